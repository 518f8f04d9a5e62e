"""Which files hold a day's anchors or pool."""

import datetime as dt
import posixpath
import re
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import BinaryIO
from urllib.parse import unquote

from cppol.config.patterns import Pattern
from cppol.config.queries import query_of
from cppol.errors import InputError, MissingInputError
from cppol.inputs.markers import EXPORT, Markers
from cppol.store.folders import Entry, Folder, open_folder

_NO_DATA = re.compile(
    r"\..*|~\$.*|.*\.crc|.*_\$folder\$|__MACOSX|Thumbs\.db|desktop\.ini"
    r"|_(SUCCESS|temporary|delta_log|spark_metadata|(common_)?metadata|(committed|started)_\w+)",
    re.IGNORECASE,
)
_NO_PARQUET = re.compile(r"\.(csv|tsv|jsonl?|ndjson|xlsx|gz|zstd?)$", re.IGNORECASE)
_OWN = ("cppol.toml", "results", "requests", "labels")


@dataclass(frozen=True)
class InputFile:
    name: str  # relative to the monitor if inside it, or else an absolute path or URL
    version: str
    size: int
    folder: Folder = field(repr=False)
    path: str = field(repr=False)
    _: KW_ONLY
    day: dt.date | None = field(default=None, compare=False)  # the day that its path names
    skipped: int = field(default=0, compare=False)  # rows that its source kept back, for `where`
    # A refusal stands first among a day's files if they must not be read, so only a reader of that day fails.
    refusal: InputError | None = field(default=None, compare=False)

    def open(self) -> BinaryIO:
        if self.refusal:
            raise self.refusal
        return self.folder.open(self.path)

    @property
    def awaited(self) -> bool:
        """Whether it stands for files that are still being written."""
        return isinstance(self.refusal, MissingInputError)

    @property
    def is_remote(self) -> bool:
        return "://" in self.folder.location()

    @property
    def partitions(self) -> dict[str, str]:
        """Columns that Hive and Spark keep in folder names, such as `model=v2`."""
        pairs = (folder.partition("=") for folder in self.name.split("/")[:-1])
        return {
            unquote(key): unquote(value).replace("__HIVE_DEFAULT_PARTITION__", "")
            for key, equals, value in pairs
            if key and equals
        }


@dataclass(frozen=True)
class DeltaLog(InputFile):
    """Stands for the files of a Delta table, which only its log can tell."""

    table: str  # its path or URL
    below: Pattern  # the rest of the pattern


def find_files(
    monitor: Folder, pattern: str, days: Sequence[dt.date], vouched: Sequence[str] = ()
) -> dict[dt.date, tuple[InputFile, ...]]:
    """Each day's files, in the order of their names. Only the paths that can match are listed."""
    search = Search(monitor, pattern, vouched)
    if not search.pattern.dated:
        return dict.fromkeys(days, search.guarded(None))
    return {day: search.guarded(day) for day in days}


class Search:
    """A pattern, and the folder that it starts from."""

    def __init__(self, monitor: Folder, pattern: str, vouched: Sequence[str] = ()) -> None:
        self._home = normalised(monitor.location()) + "/"
        self._folder, rest = _start(monitor, pattern)
        self.pattern = Pattern.parse(rest)
        self._named = set(rest.split("/"))
        self._listings: dict[str, list[InputFile]] = {}
        self._base = normalised(self._folder.location()).rstrip("/") + "/"
        self._whole = self.pattern.under(self._base)
        self._markers = Markers(self._whole, vouched)

    def files(self, day: dt.date | None) -> tuple[InputFile, ...]:
        """The files of one day, or of every day."""
        prefix, regex = self.pattern.prefix(day), self.pattern.regex(day)
        if prefix not in self._listings:
            entries = self._folder.list(prefix)
            self._markers.add_listing(self._base + prefix, [self._base + entry.path for entry in entries])
            self._listings[prefix] = self._with_data(entries)
        found = (file for file in self._listings[prefix] if regex.fullmatch(file.path))
        return tuple(replace(file, day=day) for file in found) if self.pattern.daily else tuple(found)

    def guarded(self, day: dt.date | None) -> tuple[InputFile, ...]:
        """The day's files, after a refusal if a marker shows that they are incomplete or outdated."""
        files = {self._base + file.path: file for file in self.files(day)}
        tables = self._markers.tables(list(files), day)
        tables = [] if _NO_PARQUET.search(self.pattern.parts[-1]) else tables
        inside = tuple(f"{table}/" for table in tables)
        files = {at: file for at, file in files.items() if not at.startswith(inside)}
        refusals = (
            InputFile(at.removeprefix(self._home), type(error).__name__, 0, self._folder, "", refusal=error)
            for at, error in self._markers.refusals(list(files), day).items()
        )
        return (*refusals, *map(self._log_of, tables), *files.values())

    def _log_of(self, table: str) -> DeltaLog:
        error = InputError(f"{table} is a Delta table, so its folder holds other rows than it does. {EXPORT}")
        name = f"{table}/_delta_log".removeprefix(self._home)
        return DeltaLog(name, "", 0, self._folder, "", table, self._whole.below(table), refusal=error)

    def _with_data(self, entries: list[Entry]) -> list[InputFile]:
        paths = {entry.path for entry in entries}
        found = []
        for entry in entries:
            name = normalised(self._folder.location(entry.path)).removeprefix(self._home)
            parent, base = posixpath.split(entry.path)
            unnamed = set(entry.path.split("/")) - self._named
            finished_part = base.startswith("part-") and posixpath.join(parent, "_SUCCESS") in paths
            if not (
                any(map(_NO_DATA.fullmatch, unnamed))
                or name.partition("/")[0] in unnamed.intersection(_OWN)
                or (finished_part and entry.size == 0)  # Spark writes these for empty partitions
            ):
                found.append(InputFile(name, entry.version, entry.size, self._folder, entry.path))
        return found


def normalised(location: str) -> str:
    return location if "://" in location else posixpath.normpath(location)


def _start(monitor: Folder, pattern: str) -> tuple[Folder, str]:
    """Splits off the leading folders that lie outside the monitor."""
    scheme, is_url, rest = pattern.strip().replace("\\", "/").rpartition("://")
    rest = posixpath.normpath(rest)
    if not is_url and not rest.startswith(("/", "~/", "../")):
        return monitor, rest
    fixed = posixpath.dirname(re.split(r"[*?\[{]", rest)[0])
    if scheme not in ("", "file") and not fixed:
        fixed = rest.partition("/")[0]
    below = rest[len(fixed) :].lstrip("/") or "*"
    if fixed.startswith("..") and not is_url:
        scheme, is_url, home = monitor.location().rpartition("://")
        fixed = posixpath.normpath(posixpath.join(home, fixed))
    return open_folder(scheme + is_url + fixed), below


def is_input(monitor: Folder, pattern: str, location: str) -> bool:
    """Whether the pattern matches this existing file, on any day."""
    target = normalised(location)
    return not query_of(pattern) and any(
        normalised(file.folder.location(file.path)) == target for file in Search(monitor, pattern).files(None)
    )
