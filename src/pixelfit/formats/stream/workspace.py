"""The folder in which an output grows. Nothing has the output's name until all of it is there."""

import errno
import hashlib
import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import locket

from .stores import unfinished

_RECORD, _LOCK = "pixelfit-job.json", "pixelfit-job.lock"


def fingerprint(path: Path) -> str:
    """Changes with the size or the time of a file, or of any file in a folder."""
    digest = hashlib.sha256()
    for file in sorted(path.rglob("*")) if path.is_dir() else [path]:
        if file.is_file():
            status = file.stat()
            digest.update(
                ascii((file.relative_to(path), status.st_size, status.st_mtime_ns)).encode()
            )
    return digest.hexdigest()


@contextmanager
def workspace(
    output: Path, job: dict[str, str], *, resume: bool, overwrite: bool, resumable: bool
) -> Iterator[Path]:
    """Yield a folder for the job's files, holding those of an earlier run if it is to `resume`.

    `job` names everything that the result depends on. The folder is removed at the end, unless a
    `resumable` job stops with some work done.
    """
    home = unfinished(output)
    if home.is_symlink() or (home.exists() and not _is_ours(home)):
        raise FileExistsError(errno.EEXIST, "is in the way, and not pixelfit's", str(home))
    home.mkdir(exist_ok=True)
    with _locked(home, output):
        # A stopped job's last tasks may still be running on a cluster, so each job has its own.
        folder = home / hashlib.sha256(json.dumps(job).encode()).hexdigest()[:16]
        if _has_work(home) and resume:
            _check_unchanged(home, job)
        elif _has_work(home) and resumable and not overwrite:
            advice = "holds a stopped run; --resume continues it, and --overwrite starts again"
            raise FileExistsError(errno.EEXIST, advice, str(home))
        else:
            _empty(home)
            (home / _RECORD).write_text(json.dumps(job, indent=2), encoding="utf-8")
        try:
            folder.mkdir(exist_ok=True)
            yield folder
        except BaseException as error:
            hopeless = isinstance(error, ValueError) and not resume  # it would only fail again
            if hopeless or not (resumable and _has_work(home)):
                shutil.rmtree(home, ignore_errors=True)
            raise
        _empty(home)
    shutil.rmtree(home, ignore_errors=True)


def _is_ours(home: Path) -> bool:
    return home.is_dir() and ((home / _LOCK).exists() or not any(home.iterdir()))


def _has_work(home: Path) -> bool:
    return (home / _RECORD).exists() and any(home.glob("*/*/*.npy"))


def _empty(home: Path) -> None:
    (home / _RECORD).unlink(missing_ok=True)
    for folder in filter(Path.is_dir, home.iterdir()):
        shutil.rmtree(folder)


@contextmanager
def _locked(home: Path, output: Path) -> Iterator[None]:
    lock = locket.lock_file(str(home / _LOCK), timeout=0)
    try:
        lock.acquire()
    except locket.LockError:
        raise OSError(errno.EBUSY, "another run is writing it", str(output)) from None
    try:
        yield
    finally:
        lock.release()


def _check_unchanged(home: Path, job: dict[str, str]) -> None:
    before = json.loads((home / _RECORD).read_text(encoding="utf-8"))
    if changed := [name for name in job | before if job.get(name) != before.get(name)]:
        raise ValueError(
            f"cannot resume {home}: {', '.join(changed)} changed since it was started; "
            "run with --overwrite in place of --resume to start again"
        )
