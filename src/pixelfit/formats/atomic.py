"""Write beside, then rename: a file appears whole or not at all."""

import errno
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


def check_free(path: Path, overwrite: bool) -> None:
    """Refuse an output that exists or cannot be made. Call it before the work starts."""
    if path.is_dir():
        raise IsADirectoryError(errno.EISDIR, "is a folder, not a file", str(path))
    if os.path.lexists(path) and not overwrite:
        advice = "exists already; --overwrite (overwrite=True in Python) replaces it"
        raise FileExistsError(errno.EEXIST, advice, str(path))
    if path.exists() and not path.is_file():
        raise OSError(errno.EINVAL, "is not a regular file", str(path))
    folder = path.resolve().parent
    if not folder.is_dir():
        raise FileNotFoundError(errno.ENOENT, "there is no such folder", str(path.parent))
    if not os.access(folder, os.W_OK):
        raise PermissionError(errno.EACCES, "the folder is not writable", str(path))


@contextmanager
def replacing(path: str | os.PathLike[str], overwrite: bool = False) -> Iterator[Path]:
    """Yield a path with the same name in a hidden folder; on success the file moves to `path`."""
    path = Path(path)
    check_free(path, overwrite)
    target = path.resolve()  # a link keeps pointing at the new file
    with (
        naming(path),
        tempfile.TemporaryDirectory(prefix=".pixelfit-", dir=target.parent) as folder,
    ):
        draft = Path(folder, path.name)
        yield draft
        with draft.open("rb+") as file:
            os.fsync(file.fileno())
        check_free(path, overwrite)
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)


@contextmanager
def naming(path: Path) -> Iterator[None]:
    """Blame `path` for a write that fails with no file's name, or with that of a draft."""
    try:
        yield
    except OSError as error:
        if error.filename is not None and ".pixelfit-" not in str(error.filename):
            raise
        if "requested and" in str(error):  # all that NumPy says of a short write
            reason = "was cut short: the disk is full, or a quota or a limit on size was reached"
            raise OSError(errno.ENOSPC, reason, str(path)) from error
        raise OSError(error.errno, error.strerror or str(error), str(path)) from error
