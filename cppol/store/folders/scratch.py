"""Temporary folders for users' rows. One that a killed process leaves is deleted by the next process."""

import shutil
import tempfile
import weakref
from contextlib import suppress
from pathlib import Path

from filelock import BaseFileLock, FileLock

_PREFIX = "cppol-scratch-"


class Scratch:
    """Its folder goes when this object does. Until then a lock, which dies with its process, protects it."""

    def __init__(self) -> None:
        root = Path(tempfile.mkdtemp(prefix=_PREFIX))
        lock = FileLock(root / "lock", thread_local=False)
        lock.acquire()
        weakref.finalize(self, _delete, root, lock)
        self.path = root / "files"
        self.path.mkdir()  # only now, so that no sweep finds it before it is locked


def sweep() -> None:
    for folder in Path(tempfile.gettempdir()).glob(f"{_PREFIX}*/files"):
        with suppress(OSError):  # it is in use, or another user's
            lock = FileLock(folder.parent / "lock")
            lock.acquire(blocking=False)
            _delete(folder.parent, lock)


def _delete(root: Path, lock: BaseFileLock) -> None:
    shutil.rmtree(root / "files", ignore_errors=True)
    lock.release()
    shutil.rmtree(root, ignore_errors=True)
