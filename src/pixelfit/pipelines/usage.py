"""Wrong usage, which the command reports with a status of its own. This imports nothing heavy."""

from pathlib import Path


class UsageError(ValueError):
    """The options do not go together."""


def check_ending(option: str, path: Path, *endings: str) -> None:
    if path.suffix.lower() not in endings:
        raise UsageError(f"{option}: the name must end in {' or '.join(endings)}")
