"""The numbered manifests. Creating the next number is the commit, and only one run can."""

import re
from contextlib import suppress

from pydantic import ValidationError

from cppol.errors import BusyError, CppolError
from cppol.records.base import Frozen
from cppol.records.manifest import FORMAT, Manifest
from cppol.store import pages, workspaces
from cppol.store.folders import Entry, Folder
from cppol.store.pages import Pages
from cppol.store.workspaces import Workspace

_PREFIX = "results/manifests/"
_KEPT = 3
_LOOKS = 4


class _Header(Frozen):
    format: int = FORMAT
    superseded: bool = False


_BLANK = _Header(superseded=True).model_dump_json().encode()


def _path(commit: int) -> str:
    return f"{_PREFIX}{commit:010d}.json"


def _entries(folder: Folder) -> list[Entry]:
    return [entry for entry in folder.list(_PREFIX) if re.fullmatch(_PREFIX + r"\d{10}\.json", entry.path)]


def current_manifest(folder: Folder) -> tuple[Manifest, Pages]:
    """The newest manifest, whole. If the store shows that later ones are lost, it is refused."""
    refused = None
    for _ in range(_LOOKS):
        path = max((entry.path for entry in _entries(folder)), default="")
        manifest = _read(folder, path) if path else Manifest()
        newer = workspaces.newer_than(manifest, folder) if manifest else []
        if manifest and not newer:
            with suppress(FileNotFoundError, ValueError):
                return pages.joined(folder, manifest)
        if path == refused:  # or else another run committed between the two listings
            raise _lost(folder, manifest, path, newer)
        refused = path
    raise BusyError(f"Another run is committing to {folder.location()}. Try again.")


def _lost(folder: Folder, manifest: Manifest | None, path: str, newer: list[Workspace]) -> CppolError:
    remedy = f"Restore {folder.location(_PREFIX)} from a backup that is no older than the nights."
    if manifest is None:
        return CppolError(
            f"The newest manifests are missing: {folder.location(path)} was emptied for a later one. {remedy}"
        )
    if not newer:
        return CppolError(f"A page that {folder.location(path)} names is missing or damaged. {remedy}")
    state = f"The manifests after commit {manifest.commit} are" if path else "The manifests are"
    return CppolError(
        f"{state} missing: {folder.location(newer[-1].path)} is from a later commit. {remedy} To give those "
        f"results up instead, move every folder numbered above {manifest.commit:06d} out of the nights."
    )


def _read(folder: Folder, path: str) -> Manifest | None:
    """None for a manifest that was blanked."""
    data, location = folder.read(path), folder.location(path)
    with suppress(ValidationError):
        header = _Header.model_validate_json(data)
        if header.format > FORMAT:
            raise CppolError(
                f"{location} has store format {header.format}, from a newer release of cppol. "
                f"This one reads up to format {FORMAT}: upgrade cppol."
            )
        if header.superseded:
            return None
        manifest = Manifest.model_validate_json(data)
        if _path(manifest.commit) == path:
            return manifest
    raise CppolError(f"{location} is damaged. Restore it from a backup.")


def publish(folder: Folder, manifest: Manifest, before: Pages) -> Pages:
    stored, now, files = pages.split(manifest, before)
    for path, data in files.items():
        folder.write(path, data)
    _create(folder, stored)
    return now


def _create(folder: Folder, manifest: Manifest) -> None:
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


def sweep(folder: Folder) -> None:
    """Blank the old manifests that a crash left whole, and delete the pages that only those named."""
    entries = _entries(folder)
    for entry in entries[:-_KEPT]:
        if entry.size > len(_BLANK):
            folder.write(entry.path, _BLANK)
    if folder.list(pages.PREFIX) and (kept := [m for e in entries[-_KEPT:] if (m := _read(folder, e.path))]):
        pages.sweep(folder, kept)
