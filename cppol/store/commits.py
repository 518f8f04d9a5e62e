"""The numbered manifests. Creating the next number is the commit, and only one run can."""

import re

from pydantic import ValidationError

from cppol.errors import BusyError, CppolError
from cppol.records.base import Frozen
from cppol.records.manifest import FORMAT, Manifest
from cppol.storage import Folder

_PREFIX = "results/manifests/"
_KEPT = 3


class _Header(Frozen):
    format: int = FORMAT
    superseded: bool = False


def _path(commit: int) -> str:
    return f"{_PREFIX}{commit:010d}.json"


def newest_manifest(folder: Folder) -> Manifest:
    paths = [entry.path for entry in folder.list(_PREFIX) if re.search(r"/\d{10}\.json$", entry.path)]
    if not paths:
        return Manifest()
    data, location = folder.read(paths[-1]), folder.location(paths[-1])
    try:
        header = _Header.model_validate_json(data)
        if header.format > FORMAT:
            raise CppolError(
                f"{location} has store format {header.format}, from a newer release of cppol. "
                f"This one reads up to format {FORMAT}: upgrade cppol."
            )
        if header.superseded:
            raise BusyError(f"Another run is committing to {folder.location()}. Try again.")
        return Manifest.model_validate_json(data)
    except ValidationError:
        raise CppolError(f"{location} is damaged. Restore it, or delete it to undo that commit.") from None


def publish(folder: Folder, manifest: Manifest) -> None:
    path, data = _path(manifest.commit), manifest.model_dump_json().encode()
    # A retry may find its own first attempt, whose reply was lost.
    if not folder.create(path, data) and folder.read(path) != data:
        raise BusyError(f"Another run committed to {folder.location()} first. Run again.")


def blank_old_manifest(folder: Folder, commit: int) -> None:
    """Free its space but keep its name, so that a slow run can never commit under an old number."""
    if commit > _KEPT:
        folder.write(_path(commit - _KEPT), _Header(superseded=True).model_dump_json().encode())
