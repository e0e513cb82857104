import re

from PIL import Image

from pixelfit.cli.app import main


def test_the_demo_beats_its_baselines_and_picks_a_free_name(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "pixelfit-demo.png").write_text("mine")
    assert main(["demo"]) == 0
    *scores, last = capsys.readouterr().out.splitlines()
    assert [line.split()[0] for line in scores] == ["upscale", "denoise", "fill"]
    for line in scores:
        ours, plain = map(float, re.findall(r"([\d.]+) dB", line))
        assert ours > plain + 1
    assert last == "wrote pixelfit-demo-2.png"
    assert (tmp_path / "pixelfit-demo.png").read_text() == "mine"
    with Image.open("pixelfit-demo-2.png") as sheet:
        assert sheet.width > sheet.height > 500


def test_a_named_output_is_not_replaced(tmp_path, capsys):
    (tmp_path / "sheet.png").write_text("mine")
    assert main(["demo", "-o", str(tmp_path / "sheet.png")]) == 1
    assert "--overwrite" in capsys.readouterr().err
    assert (tmp_path / "sheet.png").read_text() == "mine"
