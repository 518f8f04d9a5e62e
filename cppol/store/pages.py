"""The manifest's long lists, cut into files of their own, so that a commit writes only those that changed.

Each list's full pages of entries are files, and the entries after them stay in the manifest.
"""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

from cppol.records.base import digest
from cppol.records.manifest import Manifest
from cppol.store.folders import Folder

PREFIX = "results/manifests/pages/"
PAGE_ENTRIES = 32
_LISTS = ("nights", "folders", "pruned", "requests", "answers", "sources", "announced")
_READERS = 8  # a bucket's reader mostly waits


@dataclass(frozen=True)
class Page:
    name: str
    entries: list[Any]


Pages = dict[str, list[Page]]  # by the manifest's field


def _entries(manifest: Manifest, field: str) -> list[Any]:
    value = getattr(manifest, field)
    return list(value.items() if isinstance(value, dict) else value)


def _with(manifest: Manifest, lists: dict[str, Sequence[Any]]) -> Manifest:
    return manifest.model_copy(update={name: type(getattr(manifest, name))(lists[name]) for name in lists})


def split(manifest: Manifest, before: Pages) -> tuple[Manifest, Pages, dict[str, bytes]]:
    """The manifest as it is stored, its pages, and the content of each new one by its path."""
    pages, rest, files = dict[str, list[Page]](), dict[str, Sequence[Any]](), dict[str, bytes]()
    for field in _LISTS:
        entries, old = _entries(manifest, field), before.get(field, [])
        full, pages[field] = len(entries) // PAGE_ENTRIES, []
        for number in range(full):
            own = entries[number * PAGE_ENTRIES : (number + 1) * PAGE_ENTRIES]
            if number < len(old) and old[number].entries == own:
                pages[field].append(old[number])
                continue
            content = _with(manifest, {field: own}).model_dump_json(include={field})
            # Named for its content too, so that a second try at a commit cannot change the first one's page.
            pages[field].append(page := Page(f"{manifest.stamp}-{field}-{digest(content)[:8]}.json", own))
            files[PREFIX + page.name] = content.encode()
        rest[field] = entries[full * PAGE_ENTRIES :]
    names = {field: tuple(page.name for page in found) for field, found in pages.items() if found}
    return _with(manifest, rest).but(pages=names), pages, files


def joined(folder: Folder, stored: Manifest) -> tuple[Manifest, Pages]:
    """The whole manifest."""
    with ThreadPoolExecutor(_READERS) as threads:
        contents = dict(zip(paths(stored), threads.map(folder.read, paths(stored)), strict=True))
    pages = {
        field: [
            Page(name, _entries(Manifest.model_validate_json(contents[PREFIX + name]), field))
            for name in names
        ]
        for field, names in stored.pages.items()
    }
    if not all(page.entries for found in pages.values() for page in found):
        raise ValueError("a page is empty")
    lists: dict[str, Sequence[Any]] = {
        field: [*(entry for page in found for entry in page.entries), *_entries(stored, field)]
        for field, found in pages.items()
    }
    return _with(stored, lists).but(pages={}), pages


def paths(stored: Manifest) -> Iterator[str]:
    return (PREFIX + name for names in stored.pages.values() for name in names)


def sweep(folder: Folder, kept: Sequence[Manifest]) -> None:
    """Delete the pages that none of the kept manifests names. A later commit's may be about to be."""
    named, newest = {path for stored in kept for path in paths(stored)}, max(one.commit for one in kept)
    for entry in folder.list(PREFIX):
        commit = entry.path.removeprefix(PREFIX).partition("-")[0]
        if entry.path not in named and commit.isdigit() and int(commit) <= newest:
            folder.delete(entry.path)
