"""What cppol needs from storage."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import BinaryIO


@dataclass(frozen=True)
class Entry:
    path: str  # relative to the folder, with forward slashes
    size: int
    version: str  # changes when the file does


class Folder(ABC):
    """Can be pickled, and shared between threads.

    A missing file raises FileNotFoundError, a failure that may pass raises TransientError, and any
    other raises CppolError. A write publishes the whole file or nothing.
    """

    @abstractmethod
    def location(self, path: str = "") -> str:
        """The absolute path or URL, to show to people or to give to `open_folder`."""

    def storage_options(self) -> dict[str, str]:
        """What deltalake needs to reach the same storage in the same way. It may hold secrets."""
        return {}

    @abstractmethod
    def list(self, prefix: str = "") -> list[Entry]:
        """Every file, at any depth, whose path starts with this text; sorted by path."""

    @abstractmethod
    def open(self, path: str) -> BinaryIO:
        """A seekable reader that fetches only what is read."""

    @abstractmethod
    def read(self, path: str) -> bytes: ...

    @abstractmethod
    def write(self, path: str, data: bytes | memoryview) -> None: ...

    @abstractmethod
    def create(self, path: str, data: bytes) -> bool:
        """Write only if no such file exists, and say whether this call made it."""

    @abstractmethod
    def delete(self, path: str) -> None:
        """Remove a file, if it is there."""
