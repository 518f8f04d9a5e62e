"""A prefix in an S3 bucket, through boto3 and its usual credentials."""

import io
import os
import posixpath
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING, Any, BinaryIO

from cppol.errors import CppolError, InputError, TransientError
from cppol.store.folders.folder import Entry, Folder

if TYPE_CHECKING:
    from mypy_boto3_s3 import S3Client

_READ_AHEAD = 2**20
_REREADS = 2


@cache
def _client_for(environment: frozenset[tuple[str, str]]) -> "S3Client":
    import boto3
    from botocore.config import Config

    config = Config(retries={"mode": "standard"}, connect_timeout=10, max_pool_connections=64)
    try:
        return boto3.Session().client("s3", config=config)
    except ValueError as error:
        raise InputError(f"The AWS settings are not valid: {error}") from None


def _client() -> "S3Client":
    """One client for each AWS environment, since making one costs a tenth of a second."""
    return _client_for(frozenset(item for item in os.environ.items() if item[0].startswith("AWS_")))


@dataclass(frozen=True)
class S3Folder(Folder):
    bucket: str
    prefix: str

    def location(self, path: str = "") -> str:
        return f"s3://{self.bucket}/{self.key(path)}".rstrip("/")

    def key(self, path: str) -> str:
        return posixpath.join(self.prefix, path)

    def list(self, prefix: str = "") -> list[Entry]:
        with self.explained("list", prefix):
            pages = _client().get_paginator("list_objects_v2")
            entries = [
                Entry(item["Key"].removeprefix(self.key("")), item["Size"], item["ETag"].strip('"'))
                for page in pages.paginate(Bucket=self.bucket, Prefix=self.key(prefix))
                for item in page.get("Contents", [])
                if not item["Key"].endswith("/")
            ]
        return sorted(entries, key=lambda entry: entry.path)  # directory buckets list in any order

    def open(self, path: str) -> BinaryIO:
        with self.explained("read", path):
            head = _client().head_object(Bucket=self.bucket, Key=self.key(path))
        return io.BufferedReader(_Ranges(self, path, head["ContentLength"], head["ETag"]), _READ_AHEAD)

    def read(self, path: str) -> bytes:
        return self.get(path)

    def get(self, path: str, **conditions: Any) -> bytes:
        from botocore.exceptions import IncompleteReadError, ResponseStreamingError

        def fetch() -> bytes:
            return _client().get_object(Bucket=self.bucket, Key=self.key(path), **conditions)["Body"].read()

        with self.explained("read", path):
            for _ in range(_REREADS):  # boto3 retries a request, but not a body that is cut off
                with suppress(IncompleteReadError, ResponseStreamingError):
                    return fetch()
            return fetch()

    def write(self, path: str, data: bytes) -> None:
        with self.explained("write", path):
            _client().put_object(Bucket=self.bucket, Key=self.key(path), Body=data)

    def create(self, path: str, data: bytes) -> bool:
        try:
            with self.explained("write", path):
                _client().put_object(Bucket=self.bucket, Key=self.key(path), Body=data, IfNoneMatch="*")
        except _PreconditionError:
            return False
        return True

    def delete(self, path: str) -> None:
        with self.explained("delete", path):
            _client().delete_object(Bucket=self.bucket, Key=self.key(path))

    @contextmanager
    def explained(self, action: str, path: str) -> Iterator[None]:
        from botocore import exceptions

        failed = f"Cannot {action} {self.location(path)}"
        try:
            yield
        except exceptions.ClientError as error:
            code = error.response["Error"].get("Code")
            status = error.response["ResponseMetadata"]["HTTPStatusCode"]
            if code in ("NoSuchKey", "404"):
                raise FileNotFoundError(self.location(path)) from None
            if status == 412:
                raise _PreconditionError(f"{failed}: it changed while it was being read.") from None
            if status >= 500 or status in (408, 409, 429):
                raise TransientError(f"{failed}: S3 answered {status} {code}.") from None
            raise CppolError(f"{failed}: {code}. Check the bucket and the AWS credentials.") from None
        except (
            exceptions.ConnectionError,
            exceptions.HTTPClientError,
            exceptions.IncompleteReadError,
        ) as error:
            raise TransientError(f"{failed}: S3 is out of reach ({type(error).__name__}).") from None
        except exceptions.ParamValidationError:
            raise InputError(f"{failed}: give the location as s3://BUCKET/PREFIX.") from None
        except exceptions.BotoCoreError as error:
            raise CppolError(f"{failed}: {error}.") from None


class _PreconditionError(TransientError):
    pass


class _Ranges(io.RawIOBase):
    """One version of an object, read by ranges."""

    def __init__(self, folder: S3Folder, path: str, size: int, etag: str) -> None:
        self._folder, self._path, self._size, self._etag = folder, path, size, etag
        self._position = 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._position = offset + (0, self._position, self._size)[whence]
        return self._position

    def readall(self) -> bytes:
        return self._fetch(self._size)

    def readinto(self, buffer: Any) -> int:
        data = self._fetch(len(buffer))
        buffer[: len(data)] = data
        return len(data)

    def _fetch(self, length: int) -> bytes:
        end = min(self._position + length, self._size)
        if end <= self._position:
            return b""
        data = self._folder.get(self._path, Range=f"bytes={self._position}-{end - 1}", IfMatch=self._etag)
        self._position += len(data)
        return data
