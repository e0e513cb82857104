import sys

import numpy as np
import pytest
from PIL import Image

from pixelfit.cli.app import main

COMMAND = ["explain", "in.npy", "--at", "20,20", "-o", "figure.png"]


@pytest.fixture(autouse=True)
def _folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save("in.npy", np.tri(40))


def test_the_figure_is_written_once():
    assert main(COMMAND) == 0
    with Image.open("figure.png") as figure:
        assert figure.width > 1000
    assert main(COMMAND) == 1


def test_without_matplotlib_the_extra_is_named(monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "matplotlib.figure", None)
    assert main(COMMAND) == 1
    assert "[plots]" in capsys.readouterr().err
