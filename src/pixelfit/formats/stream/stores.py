"""Zarr stores as folders: recognising one, and putting one in place. This imports no library."""

import errno
import json
import os
from pathlib import Path

from ..atomic import check_free


def is_store(path: Path) -> bool:
    return any((path / name).is_file() for name in ("zarr.json", ".zarray", ".zgroup"))


def is_group(path: Path) -> bool:
    about = path / "zarr.json"
    if about.is_file():
        return json.loads(about.read_bytes()).get("node_type") == "group"
    return (path / ".zgroup").is_file()


def names_store(path: Path) -> bool:
    return path.suffix.lower() == ".zarr"


def unfinished(output: Path) -> Path:
    """The folder in which an output grows."""
    return output.resolve().with_name(f"{output.resolve().name}.unfinished")


def size_on_disk(path: Path) -> int:
    return sum(file.stat().st_size for file in (path, *path.rglob("*")) if file.is_file())


def check_store_free(path: Path, overwrite: bool) -> None:
    """`check_free` for a store. No other folder is ever replaced, unless it is empty."""
    if not path.is_dir():
        check_free(path, overwrite)
    elif not is_store(path) and any(path.iterdir()):
        raise FileExistsError(errno.EEXIST, "is a folder but no Zarr store, so it stays", str(path))
    elif not overwrite:
        raise FileExistsError(errno.EEXIST, "exists already; --overwrite replaces it", str(path))


def put_in_place(draft: Path, path: Path, overwrite: bool) -> None:
    """Rename a finished store to `path`; what was there goes beside the draft, to be removed."""
    check_store_free(path, overwrite)
    target, old = path.resolve(), draft.with_name("replaced")
    try:
        if os.path.lexists(target):
            target.rename(old)
        draft.rename(target)
    except BaseException:
        if old.exists() and not target.exists():
            old.rename(target)
        raise
