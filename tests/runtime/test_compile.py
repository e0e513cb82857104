import os
import subprocess
import sys

import pytest

HELPER = "from pixelfit.runtime.compile import helper\n@helper\ndef step(): return {}\n"
KERNEL = """
from pixelfit.runtime.compile import kernel, on_first_compile
from steps import step
@kernel
def loop(): return step()
on_first_compile(lambda: print("compiling"))
print(loop())
"""


@pytest.fixture
def run(tmp_path):
    def run(value):
        (tmp_path / "steps.py").write_text(HELPER.format(value))
        environment = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}
        command = [sys.executable, "-B", tmp_path / "loops.py"]
        return subprocess.check_output(command, env=environment, text=True).split()

    (tmp_path / "loops.py").write_text(KERNEL)
    return run


def test_kernels_come_from_disk_until_a_helper_in_another_file_changes(run):
    assert [run(1), run(1), run(2)] == [["compiling", "1"], ["1"], ["compiling", "2"]]


@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
def test_a_truncated_file_in_the_cache_is_replaced(run, tmp_path, suffix):
    run(1)
    os.truncate(next(tmp_path.rglob(f"*.{suffix}")), 100)
    assert [run(1), run(1)] == [["compiling", "1"], ["1"]]
