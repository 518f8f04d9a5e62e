"""Keeps two runs on one machine apart. Across machines, the commit does."""

import getpass
import os.path
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from cppol.errors import BusyError
from cppol.records.base import digest
from cppol.storage import Folder


@contextmanager
def held(folder: Folder, wait_seconds: float = 0) -> Iterator[None]:
    """The system frees this lock when its process dies, so there is never a stale one to clear."""
    location = folder.location()
    name = digest(getpass.getuser(), location if "://" in location else os.path.realpath(location))
    lock = FileLock(Path(tempfile.gettempdir(), f"cppol-{name}.lock"), timeout=wait_seconds)
    try:
        lock.acquire()
    except Timeout:
        raise BusyError(f"Another run holds {location}. Wait for it to end.") from None
    try:
        yield
    finally:
        lock.release()
