"""The numbered manifests. Creating the next number is the commit, and only one run can."""

import re
from contextlib import suppress

from pydantic import ValidationError

from cppol.errors import BusyError, CppolError
from cppol.records.base import Frozen
from cppol.records.manifest import FORMAT, Manifest
from cppol.store.folders import Entry, Folder

_PREFIX = "results/manifests/"
_KEPT = 3


class _Header(Frozen):
    format: int = FORMAT
    superseded: bool = False


_BLANK = _Header(superseded=True).model_dump_json().encode()


def _path(commit: int) -> str:
    return f"{_PREFIX}{commit:010d}.json"


def _entries(folder: Folder) -> list[Entry]:
    return [entry for entry in folder.list(_PREFIX) if re.fullmatch(_PREFIX + r"\d{10}\.json", entry.path)]


def newest_manifest(folder: Folder) -> Manifest:
    paths = [entry.path for entry in _entries(folder)]
    if not paths:
        return Manifest()
    data, location = folder.read(paths[-1]), folder.location(paths[-1])
    with suppress(ValidationError):
        header = _Header.model_validate_json(data)
        if header.format > FORMAT:
            raise CppolError(
                f"{location} has store format {header.format}, from a newer release of cppol. "
                f"This one reads up to format {FORMAT}: upgrade cppol."
            )
        if header.superseded:
            raise BusyError(f"Another run is committing to {folder.location()}. Try again.")
        manifest = Manifest.model_validate_json(data)
        if _path(manifest.commit) == paths[-1]:
            return manifest
    raise CppolError(f"{location} is damaged. Restore it from a backup.")


def publish(folder: Folder, manifest: Manifest) -> None:
    path, data = _path(manifest.commit), manifest.model_dump_json().encode()
    # A write can land though its reply is lost, so only the file itself tells whose commit it is.
    try:
        if folder.create(path, data):
            return
    except CppolError:
        if not is_taken(folder, manifest.commit):
            raise
    if folder.read(path) != data:
        raise overtaken(folder)


def is_taken(folder: Folder, commit: int) -> bool:
    """False, too, when storage cannot say."""
    with suppress(CppolError):
        return bool(folder.list(_path(commit)))
    return False


def overtaken(folder: Folder) -> BusyError:
    return BusyError(f"Another run committed to {folder.location()} first. Run again.")


def blank_old_manifest(folder: Folder, commit: int) -> None:
    """Free its space but keep its name, so that a slow run can never commit under an old number."""
    if commit > _KEPT:
        folder.write(_path(commit - _KEPT), _BLANK)


def blank_missed_manifests(folder: Folder) -> None:
    for entry in _entries(folder)[:-_KEPT]:
        if entry.size > len(_BLANK):
            folder.write(entry.path, _BLANK)
