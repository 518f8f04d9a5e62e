"""A prefix in a bucket, through obstore. A cloud needs only a function that connects to a bucket."""

import io
import posixpath
import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain, takewhile
from typing import TYPE_CHECKING, Any, BinaryIO, TypeVar

from obstore.exceptions import BaseError, InvalidPathError

from cppol.errors import CppolError, InputError, TransientError
from cppol.outside import ATTEMPTS, retried
from cppol.store.folders.folder import Entry, Folder

if TYPE_CHECKING:
    from obstore import ObjectMeta
    from obstore.store import ObjectStore

Result = TypeVar("Result")
CLIENT_OPTIONS: Any = {"allow_http": True, "connect_timeout": "10s", "read_timeout": "2m", "timeout": "1h"}
_CONTENT_TYPES = {
    ".html": "text/html; charset=utf-8",
    ".csv": "text/csv",
}
_READ_AHEAD = 2**20


@dataclass(frozen=True)
class Bucket:
    store: "ObjectStore"  # with its own retries off
    attempts: int = ATTEMPTS
    ordered: bool = True  # it lists keys in order, and can start after any key
    options: Callable[[], dict[str, str]] = dict  # those of the store that the environment does not give


@dataclass(frozen=True)
class ObjectFolder(Folder):
    scheme: str
    bucket: str
    prefix: str
    connect: Callable[[str], Bucket]

    def location(self, path: str = "") -> str:
        return f"{self.scheme}://{self.bucket}/{self._key(path)}".rstrip("/")

    def storage_options(self) -> dict[str, str]:
        client = {key: str(value).lower() for key, value in CLIENT_OPTIONS.items()}
        return client | {"max_retries": "0"} | self.connect(self.bucket).options()

    def list(self, prefix: str = "") -> list[Entry]:
        found = self._call("list", prefix, _files)
        entries = (
            Entry(item["path"].removeprefix(self._key("")), item["size"], (item["e_tag"] or "").strip('"'))
            for item in found
        )
        return sorted(entries, key=lambda entry: entry.path)

    def open(self, path: str) -> BinaryIO:
        head = self._call("read", path, lambda bucket, key: bucket.store.head(key))

        def fetch(start: int, end: int) -> bytes:
            return self._get(path, {"range": (start, end), "if_match": head["e_tag"]})

        return io.BufferedReader(_Ranges(fetch, head["size"]), _READ_AHEAD)

    def read(self, path: str) -> bytes:
        return self._get(path, {})

    def write(self, path: str, data: bytes | memoryview) -> None:
        kind = _CONTENT_TYPES.get(posixpath.splitext(path)[1])  # so that a browser shows the report
        options: Any = {"use_multipart": False, "attributes": {"Content-Type": kind} if kind else None}
        self._call("write", path, lambda bucket, key: bucket.store.put(key, data, **options))

    def create(self, path: str, data: bytes) -> bool:
        try:
            self._call("write", path, lambda bucket, key: bucket.store.put(key, data, mode="create"))
        except _PreconditionError:
            return False
        return True

    def delete(self, path: str) -> None:
        with suppress(FileNotFoundError):
            self._call("delete", path, lambda bucket, key: bucket.store.delete(key))

    def _key(self, path: str) -> str:
        return posixpath.join(self.prefix, path)

    def _get(self, path: str, options: Any) -> bytes:
        return bytes(
            self._call("read", path, lambda bucket, key: bucket.store.get(key, options=options).bytes())
        )

    def _call(self, action: str, path: str, request: Callable[[Bucket, str], Result]) -> Result:
        """Makes a request, and repeats it whole after a failure that may pass."""
        bucket = self.connect(self.bucket)

        def once() -> Result:
            try:
                return request(bucket, self._key(path))
            except (BaseError, OSError, ValueError) as cause:
                error = _explained(cause, action, self.location(path))
            raise error

        return retried(once, bucket.attempts)


def _files(bucket: Bucket, start: str) -> "list[ObjectMeta]":
    """The files whose keys start with this text. obstore itself lists only whole folders."""
    store, (folder, name) = bucket.store, posixpath.split(start)
    found: Iterable[ObjectMeta]
    if not (name := name.rstrip()):
        found = store.list(folder).collect()
    elif bucket.ordered:  # start just before the name, and stop at the first key past it
        before = name[:-1] + chr(ord(name[-1]) - 1).replace("/", ".") + "~"
        after = chain.from_iterable(store.list(folder, offset=posixpath.join(folder, before), chunk_size=1))
        found = takewhile(lambda item: item["path"][: len(start)] <= start, after)
    else:  # list one level, and open only the folders that match
        level = store.list_with_delimiter(folder)
        below = (store.list(inner).collect() for inner in level["common_prefixes"] if inner.startswith(start))
        found = chain(level["objects"], *below)
    matching = [item for item in found if item["path"].startswith(start)]
    # A console marks a folder by an empty object with a final slash, and obstore drops that slash.
    parents = {posixpath.dirname(item["path"]) for item in matching}
    return [
        item
        for item in matching
        if item["size"] or (item["path"] not in parents and _exists(store, item["path"]))
    ]


def _exists(store: "ObjectStore", key: str) -> bool:
    with suppress(FileNotFoundError):
        return bool(store.head(key))
    return False


class _PreconditionError(TransientError):
    """The object exists or has changed, so the same request would fail again."""


def _explained(error: Exception, action: str, location: str) -> Exception:
    """obstore gives the reply only as text. That can hold a key's id, so only its code is passed on."""
    failed, text = f"Cannot {action} {location}", str(error)
    reply = re.search(r"status code: (\d{3})(?:.*?<Code>(\w+)</Code>)?", text, re.DOTALL)
    if reply is None:
        if isinstance(error, ValueError | InvalidPathError):
            return InputError(f"{failed}: a key there has an empty, '.' or '..' part, as in a//b. Rename it.")
        return TransientError(f"{failed}: the storage is out of reach.")
    status, code = int(reply[1]), reply[2] or reply[1]
    if status == 404 and code not in ("NoSuchBucket", "ContainerNotFound"):
        return FileNotFoundError(location)
    if status == 412 or code == "BlobAlreadyExists":
        return _PreconditionError(f"{failed}: it changed while it was being read.")
    if status >= 500 or status in (408, 409, 429) or code == "RequestTimeout":  # S3 sends that as 400
        return TransientError(f"{failed}: the storage answered {status} {reply[2] or 'with no code'}.")
    return CppolError(f"{failed}: {code}. Check the bucket and the credentials.")


class _Ranges(io.RawIOBase):
    """One version of an object, read by ranges. obstore's own reader would mix two versions."""

    def __init__(self, fetch: Callable[[int, int], bytes], size: int) -> None:
        self._fetch, self._size, self._position = fetch, size, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self._size)[whence]
        return self._position

    def readall(self) -> bytes:
        return self._next(self._size)

    def readinto(self, buffer: Any) -> int:
        data = self._next(len(buffer))
        buffer[: len(data)] = data
        return len(data)

    def _next(self, length: int) -> bytes:
        end = min(self._position + length, self._size)
        data = self._fetch(self._position, end) if end > self._position else b""
        self._position += len(data)
        return data
