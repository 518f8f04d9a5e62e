"""Folders of whole files, on a disk or in a cloud's bucket."""

import posixpath
from collections.abc import Callable
from pathlib import Path

from cppol.errors import InputError
from cppol.store.folders import azure, gcs, s3
from cppol.store.folders.folder import Entry, Folder
from cppol.store.folders.local import LocalFolder
from cppol.store.folders.objects import Bucket, ObjectFolder

__all__ = ["Entry", "Folder", "open_folder", "split_location"]
_CLOUDS: dict[str, Callable[[str], Bucket]] = {"s3": s3.connect, "az": azure.connect, "gs": gcs.connect}


def open_folder(location: str) -> Folder:
    """The folder at a path, or at a `file://`, `s3://`, `az://` or `gs://` URL. It need not exist yet."""
    scheme, is_url, rest = location.partition("://")
    if not is_url:
        return LocalFolder(Path(location).expanduser().absolute())
    if scheme == "file":
        return LocalFolder(Path(rest))
    if scheme in _CLOUDS:
        bucket, _, prefix = rest.partition("/")
        return ObjectFolder(scheme, bucket, prefix.strip("/"), _CLOUDS[scheme])
    raise InputError(f"cppol cannot read {scheme}:// locations. Use a path, or an s3://, az:// or gs:// URL.")


def split_location(location: str) -> tuple[Folder, str]:
    """A file's folder, and its name there."""
    folder, name = posixpath.split(location)
    return open_folder(folder or "."), name
