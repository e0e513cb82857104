"""Video files for the commands. This much loads without NumPy or PyAV."""

from pathlib import Path
from typing import Any

_SUFFIXES = frozenset(
    ".mp4 .m4v .mov .mkv .webm .avi .mpg .mpeg .ts .m2ts .wmv .flv .ogv .3gp .mxf .y4m .mts".split()
)


def is_video(path: Path) -> bool:
    return path.suffix.lower() in _SUFFIXES


def restore_file(task: str, source: Path, output: Path, **options: Any) -> None:
    """Run upscale, denoise, fill or deblur on a video file."""
    from .video_stream import restore

    restore(task, source, output, **options)
