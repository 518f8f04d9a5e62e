"""Folders of whole files, on a disk or on S3."""

import posixpath
from pathlib import Path

from cppol.errors import InputError
from cppol.store.folders.folder import Entry, Folder
from cppol.store.folders.local import LocalFolder
from cppol.store.folders.s3 import S3Folder

__all__ = ["Entry", "Folder", "open_folder", "split_location"]


def open_folder(location: str) -> Folder:
    """The folder at a path, a `file://` URL or an `s3://` URL. It need not exist yet."""
    scheme, is_url, rest = location.partition("://")
    if not is_url:
        return LocalFolder(Path(location).expanduser().absolute())
    if scheme == "file":
        return LocalFolder(Path(rest))
    if scheme == "s3":
        bucket, _, prefix = rest.partition("/")
        return S3Folder(bucket, prefix.strip("/"))
    raise InputError(f"cppol cannot read {scheme}:// locations. Use a path or an s3:// URL.")


def split_location(location: str) -> tuple[Folder, str]:
    """A file's folder, and its name there."""
    folder, name = posixpath.split(location)
    return open_folder(folder or "."), name
