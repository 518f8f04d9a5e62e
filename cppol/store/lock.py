"""Keeps two runs on one machine apart. Across machines, the commit does."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from cppol.errors import BusyError
from cppol.records.base import digest
from cppol.store.folders import Folder


@contextmanager
def held(folder: Folder, wait_seconds: float = 0) -> Iterator[None]:
    """The system frees this lock when its process dies, so there is never a stale one to clear."""
    location = folder.location()
    # One user cannot open another's lock file. In a container the user may have no name.
    user = os.getuid() if hasattr(os, "getuid") else None
    name = digest(user, location if "://" in location else os.path.realpath(location))
    lock = FileLock(Path(tempfile.gettempdir(), f"cppol-{name}.lock"), timeout=wait_seconds)
    try:
        lock.acquire()
    except Timeout:
        raise BusyError(f"Another run holds {location}. Wait for it to end.") from None
    try:
        yield
    finally:
        lock.release()
