"""A folder on a disk."""

import errno
import os
import posixpath
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from cppol.errors import CppolError, TransientError
from cppol.store.folders.folder import Entry, Folder

_MAY_PASS = {errno.EIO, errno.ESTALE, errno.EAGAIN, errno.ETIMEDOUT, errno.EBUSY}
_DRAFT = ".cppol-*.tmp"
_ABANDONED_SECONDS = 3600


@dataclass(frozen=True)
class LocalFolder(Folder):
    root: Path

    def location(self, path: str = "") -> str:
        return str(self.root / path)

    def list(self, prefix: str = "") -> list[Entry]:
        with self._explained("list", prefix):
            return sorted(self._walk(*posixpath.split(prefix)), key=lambda entry: entry.path)

    def open(self, path: str) -> BinaryIO:
        with self._explained("read", path):
            return (self.root / path).open("rb")

    def read(self, path: str) -> bytes:
        with self._explained("read", path):
            return (self.root / path).read_bytes()

    def write(self, path: str, data: bytes | memoryview) -> None:
        self._publish(path, data, os.replace)

    def create(self, path: str, data: bytes) -> bool:
        try:
            self._publish(path, data, os.link)
        except FileExistsError:
            if not (self.root / path).exists():
                raise
            return False
        return True

    def delete(self, path: str) -> None:
        with self._explained("delete", path):
            (self.root / path).unlink(missing_ok=True)
        with suppress(OSError):  # stops at the first folder that still holds something
            for parent in Path(path).parents[:-1]:
                (self.root / parent).rmdir()

    def _walk(self, folder: str, start: str = "") -> Iterator[Entry]:
        with suppress(FileNotFoundError, NotADirectoryError), os.scandir(self.root / folder) as found:
            for item in found:
                if not item.name.startswith(start):
                    continue
                path = posixpath.join(folder, item.name)
                if item.is_dir():
                    yield from self._walk(path)
                    continue
                with suppress(FileNotFoundError):  # a writer's temporary file may be gone already
                    stat = item.stat()
                    yield Entry(path, stat.st_size, f"{stat.st_size}-{stat.st_mtime_ns}")

    def _publish(self, path: str, data: bytes | memoryview, move: Callable[[Path, Path], None]) -> None:
        target = self.root / path
        draft = target.with_name(_DRAFT.replace("*", uuid.uuid4().hex))
        with self._explained("write", path):
            target.parent.mkdir(parents=True, exist_ok=True)
            _delete_abandoned_drafts(target.parent)
            try:
                with draft.open("xb") as file:
                    file.write(data)
                    file.flush()
                    os.fsync(file.fileno())
                move(draft, target)
            finally:
                draft.unlink(missing_ok=True)

    @contextmanager
    def _explained(self, action: str, path: str) -> Iterator[None]:
        try:
            yield
        except (FileNotFoundError, FileExistsError, NotADirectoryError):
            raise
        except OSError as error:
            kind = TransientError if error.errno in _MAY_PASS else CppolError
            raise kind(f"Cannot {action} {self.location(path)}: {error.strerror}.") from error


def _delete_abandoned_drafts(folder: Path) -> None:
    """A killed writer leaves its draft behind. A live one needs it for moments only."""
    for draft in folder.glob(_DRAFT):
        with suppress(OSError):
            if time.time() - draft.stat().st_mtime > _ABANDONED_SECONDS:
                draft.unlink()
