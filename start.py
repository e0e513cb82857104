"""Set up a virtual environment beside this file, then run the demo, the tests or the linters."""

import os
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parent
HOME = ROOT / ".venv"
PROGRAMS = HOME / ("Scripts" if os.name == "nt" else "bin")

# For each job, the extras that it needs and its commands. Further arguments go to the last one.
JOBS = {
    "demo": ("", [["pixelfit", "demo"]]),
    "test": ("[test]", [["pytest", "-q", "--numprocesses=auto", "--maxprocesses=4"]]),
    "lint": (
        "[test,lint]",
        [["ruff", "check"], ["ruff", "format", "--check"], ["lint-imports"], ["mypy"]],
    ),
}


def install(extras: str) -> None:
    """Install the project, unless it is there already with these extras and dependencies."""
    record, wanted = HOME / f"installed{extras}", (ROOT / "pyproject.toml").read_bytes()
    if record.exists() and record.read_bytes() == wanted:
        return
    print(f"Installing pixelfit{extras} into {HOME}", flush=True)
    if not (HOME / "pyvenv.cfg").exists():
        venv.create(HOME, with_pip=True)
    pip = [PROGRAMS / "python", "-m", "pip", "--disable-pip-version-check"]
    subprocess.run([*pip, "install", "--quiet", "--editable", f".{extras}"], cwd=ROOT, check=True)
    record.write_bytes(wanted)


def main(job: str = "", *arguments: str) -> int | str:
    if sys.version_info < (3, 11):  # noqa: UP036
        return "pixelfit needs Python 3.11 or later"
    if job not in JOBS:
        return f"usage: python start.py {'|'.join(JOBS)}"
    extras, commands = JOBS[job]
    folder = None if job == "demo" else ROOT
    try:
        install(extras)
        for program, *words in [*commands[:-1], [*commands[-1], *arguments]]:
            subprocess.run([PROGRAMS / program, *words], cwd=folder, check=True)
    except subprocess.CalledProcessError as error:
        return error.returncode
    return 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
