"""What shows that a folder must not be read as it lies: Spark's `_temporary`, or a table's own log."""

import datetime as dt
import os
import posixpath
import re
from collections.abc import Iterator, Sequence
from functools import cache, partial

from cppol.config.patterns import Pattern
from cppol.errors import CppolError, InputError, MissingInputError, TransientError
from cppol.store.folders import open_folder

_TEMPORARY, _LOG = "_temporary", "_delta_log"
_INSIDE = re.compile(rf"(.*?)/({_TEMPORARY}|{_LOG})/.*")
_HUDI = re.compile(r".*_\d+-\d+-\d+_\d{14,17}\.parquet")  # a file's group, its writer and its commit's time
_UUID = r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}"
_DELTA, _ICEBERG = re.compile(rf".*/part-\d+-{_UUID}[^/]*"), re.compile(rf".*/data/.*{_UUID}[^/]*")
_NO_TABLE = "the files are not of a Delta or Iceberg table"
EXPORT = "Export a snapshot of the table as plain Parquet into another folder, and point the pattern there."


class Markers:
    """The marker folders around a pattern's files. Every location is absolute."""

    def __init__(self, pattern: Pattern, vouched: Sequence[str]) -> None:
        self._pattern = pattern
        self._listed: list[str] = []  # prefixes
        self._found: dict[tuple[str, str], list[str] | None] = {}  # the files in each folder's marker
        self._hidden: set[str] = set()  # markers that could not be listed
        self._metadata = cache(partial(self._visible, marker="metadata"))
        self._vouched = _NO_TABLE in vouched

    def add_listing(self, prefix: str, locations: Sequence[str]) -> None:
        """Notes what a listing showed, which spares asking for it again."""
        self._listed.append(prefix)
        found: dict[tuple[str, str], list[str]] = {}
        for match in filter(None, map(_INSIDE.fullmatch, locations)):
            found.setdefault((match[1], match[2]), []).append(match[0][len(match[1]) + 1 :])
        self._found |= found

    def tables(self, files: Sequence[str], day: dt.date | None) -> list[str]:
        """The Delta tables that a pattern reaches into, even if it matches none of their files."""
        parquet = [file for file in files if file.endswith(".parquet")]
        logs = (at for (at, marker), paths in self._found.items() if paths and marker == _LOG)
        folders = {at for at in logs if self._pattern.starts_in(at, day)}
        folders.update(*map(_above, parquet if files else [self._pattern.prefix(day)]))
        return sorted(folder for folder in folders if self._inside(folder, _LOG))

    def refusals(self, files: Sequence[str], day: dt.date | None) -> dict[str, InputError]:
        """Why a day's files cannot be read, by the marker that shows it."""
        parents = set(map(posixpath.dirname, files))
        seen = {folder for (folder, marker), paths in self._found.items() if paths and marker == _TEMPORARY}
        refused: dict[str, InputError] = {}
        for folder in sorted(seen.union(*map(_partitioned, parents))):
            has_files = any(f"{parent}/".startswith(f"{folder}/") for parent in parents)
            if self._unfinished(folder, has_files, day):
                refused[f"{folder}/{_TEMPORARY}"] = MissingInputError(
                    f"{folder} is not complete yet: it has {_TEMPORARY} and no _SUCCESS. Wait for the job "
                    f"that writes it, or run that job again. If the files are whole, delete {_TEMPORARY}."
                )
        parquet = [file for file in files if file.endswith(".parquet")]
        for folder in sorted({folder for file in parquet for folder in _above(file)}):
            holds_data = any(file.startswith(f"{folder}/data/") for file in parquet)
            if holds_data and any(".metadata.json" in path for path in self._metadata(folder)):
                refused[f"{folder}/metadata"] = InputError(
                    f"{folder} is an Iceberg table, so its folder can hold deleted and replaced rows. "
                    f"{EXPORT} With pyiceberg: "
                    "pyarrow.parquet.write_table(table.scan().to_arrow(), FILE)."
                )
        if hudi := next(filter(_HUDI.fullmatch, parquet), None):
            refused[posixpath.dirname(hudi)] = InputError(
                f"{hudi} is of a Hudi table, so its folder can hold deleted and replaced rows. {EXPORT}"
            )
        if not self._vouched and (log := next(filter(None, map(self._unseen_log, parquet)), None)):
            refused[log] = InputError(
                f"cppol may not list {log}/, so it cannot tell whether the files beside it hold a table's "
                f'deleted rows. Allow that listing, or add "{_NO_TABLE}" to data.vouch.'
            )
        return refused

    def _unfinished(self, folder: str, has_files: bool, day: dt.date | None) -> bool:
        """Whether a job that may write this day's files has started in the folder and not succeeded."""
        if (staged := self._inside(folder, _TEMPORARY)) is None:
            return False
        targets = [_target(folder, path) for path in staged]
        if not any(map(self._pattern.regex(day).fullmatch, targets)):
            any_day = self._pattern.regex(None).fullmatch
            elsewhere = [any_day(it) or posixpath.dirname(it) != folder for it in targets]
            if not has_files or (elsewhere and all(elsewhere)):
                return False
        return not any(entry.path == "_SUCCESS" for entry in open_folder(folder).list("_SUCCESS"))

    def _inside(self, folder: str, marker: str) -> list[str] | None:
        """The files in a folder's marker; None if it has no such marker."""
        if (folder, marker) not in self._found:
            self._found[folder, marker] = self._look(folder, marker)
        return self._found[folder, marker]

    def _look(self, folder: str, marker: str) -> list[str] | None:
        place = f"{folder}/{marker}/"
        if "://" not in folder:  # on a disk a marker may be empty, which no listing shows
            there = os.access(place, os.F_OK)
            return [entry.path for entry in open_folder(folder).list(f"{marker}/")] if there else None
        if place.startswith(tuple(self._listed)):
            return None
        return self._visible(folder, marker) or None

    def _visible(self, folder: str, marker: str) -> list[str]:
        """The files in a folder's marker; none if listing it is refused."""
        try:
            return [entry.path for entry in open_folder(folder).list(f"{marker}/")]
        except TransientError:
            raise
        except CppolError:  # a role may be allowed to list the pattern's prefix only
            self._hidden.add(f"{folder}/{marker}")
            return []

    def _unseen_log(self, file: str) -> str | None:
        """Where the log would be of a table that names its files so, if cppol may not look there."""
        places = [f"{file.rpartition('/data/')[0]}/metadata"] if _ICEBERG.fullmatch(file) else []
        if _DELTA.fullmatch(file):
            places += [f"{folder}/{_LOG}" for folder in _partitioned(posixpath.dirname(file))]
        return next(filter(self._hidden.__contains__, places), None)


def _above(location: str) -> Iterator[str]:
    """Every folder that holds it, up to the bucket or the disk's root."""
    while (location := location.rpartition("/")[0]) and not location.endswith(":/"):
        yield location


def _partitioned(folder: str) -> Iterator[str]:
    """The folder, and each above it that it is a partition of, as `dt=2026-03-01` is of its parent."""
    yield folder
    if "=" in posixpath.basename(folder):
        yield from _partitioned(posixpath.dirname(folder))


def _target(folder: str, staged: str) -> str:
    """Where a file in `_temporary` will be moved to."""
    *parents, name = staged.split("/")
    return "/".join([folder, *(parent for parent in parents if "=" in parent), name])
