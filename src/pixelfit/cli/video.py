"""Video files for the commands. This much loads without NumPy or PyAV."""

from pathlib import Path
from typing import Any

_SUFFIXES = {".mp4", ".m4v", ".mov", ".mkv", ".webm", ".avi", ".mxf", ".y4m", ".ogv"}
_SUFFIXES |= {".mpg", ".mpeg", ".ts", ".mts", ".m2ts", ".wmv", ".flv", ".3gp"}


def is_video(path: Path) -> bool:
    return path.suffix.lower() in _SUFFIXES


def restore_file(task: str, source: Path, output: Path, **options: Any) -> None:
    """Run upscale, denoise, fill or deblur on a video file."""
    if not is_video(source):
        raise ValueError(f"{output}: only a video can be written as one, and {source} is not")
    from .video_stream import restore

    restore(task, source, output, **options)
