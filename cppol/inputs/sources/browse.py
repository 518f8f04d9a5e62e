"""What a pattern holds on any day. A Delta table answers by its log."""

import datetime as dt
import re
from collections.abc import Sequence

from cppol.config import Config
from cppol.config.patterns import Pattern
from cppol.inputs.files import DeltaLog, InputFile, Search
from cppol.inputs.sources.delta import DeltaSource
from cppol.inputs.sources.snapshot import Snapshot
from cppol.inputs.sources.source import Run, column_of

_SAMPLE = "SELECT * FROM delta LIMIT 5000"
_DATE = re.compile(r".*=20\d\d-?\d\d-?\d\d")
_DATE_IN_PARTS = re.compile(r"year=\d+/month=\d+/day=\d+", re.IGNORECASE)


def first_file(search: Search) -> InputFile | None:
    """For a Delta table, its first rows. They are named as a pattern for one day's rows would be."""
    if not (source := _table_in(search)):
        return next(iter(search.files(None)), None)

    def folders(run: Run) -> list[str]:
        columns = source.table.metadata().partition_columns
        path = next(iter(_folders(source, run, columns)), "")
        dated = "".join([*_DATE_IN_PARTS.findall(path), *filter(_DATE.fullmatch, path.split("/"))][:1])
        others = tuple(f"{column}=" for column in columns if f"/{column}=" not in f"/{dated}")
        given = [part for part in "".join(source.below.parts).split("/") if part.startswith(others)]
        return list(filter(None, [*given, dated]))

    return Snapshot("/".join([source.name, *source.ask(folders), "*"]), "", 0, source=source, query=_SAMPLE)


def named_days(search: Search, config: Config) -> list[dt.date]:
    """The days that paths name. For a Delta table, those that its columns do, or its last timestamp's."""
    pattern, source = search.pattern, _table_in(search)
    if source and source.below.daily:
        dated = [part for part in "".join(source.below.parts).split("/") if re.search("%-?[Yymd]", part)]
        pattern, keys = Pattern.of("/".join(dated)), [part.partition("=")[0] for part in dated]
        paths = source.ask(lambda run: _folders(source, run, keys))
    elif source and not pattern.daily:
        nights = source.ask(lambda run: source.nights(run, "SELECT * FROM delta", config))
        return [nights[1]] if nights and nights[1] < dt.date.max else []
    else:
        paths = [file.path for file in search.files(None)] if pattern.dated else []
    matches = filter(None, map(pattern.regex(None).fullmatch, paths))
    return list(filter(None, map(pattern.day_of, matches)))


def _table_in(search: Search) -> DeltaSource | None:
    return next((DeltaSource.of(file) for file in search.guarded(None) if isinstance(file, DeltaLog)), None)


def _folders(source: DeltaSource, run: Run, keys: Sequence[str]) -> list[str]:
    """The values that these columns take together, written as Hive's folders are."""
    columns = [column_of(run("SELECT * FROM delta LIMIT 0").schema, key) for key in keys]
    if not (names := [source.quoted(column.name) for column in columns if column]):
        return []
    rows = run(f"SELECT DISTINCT {', '.join(names)} FROM delta").read_all().to_pylist()
    return [
        "/".join(
            f"{key}={value:02}" if type(value) is int else f"{key}={value}" for key, value in row.items()
        )
        for row in rows
    ]
