"""A file whose header has been checked against the config."""

import re
from dataclasses import dataclass, field, replace
from typing import Literal

from cppol.config import Columns, Config
from cppol.errors import InputError
from cppol.inputs import nested, timestamps
from cppol.inputs.classes import ClassLayout, find_classes
from cppol.inputs.files import InputFile
from cppol.inputs.formats import open_table
from cppol.inputs.formats.json_lines import JsonLinesTable
from cppol.inputs.formats.parquet import ParquetTable
from cppol.inputs.formats.table import Table
from cppol.inputs.headers import Headers, prefix_regex
from cppol.inputs.patterns import Pattern
from cppol.inputs.values import texts
from cppol.limits import MAX_ANCHOR_ROWS, MAX_POOL_ROWS
from cppol.names import folded
from cppol.tabular.header import Fit, listed

Role = Literal["anchors", "pool"]


@dataclass(frozen=True)
class Source:
    file: InputFile
    role: Role
    notes: tuple[str, ...]  # what was assumed
    table: Table = field(repr=False)
    layout: ClassLayout = field(repr=False)
    # The file's spelling of each column that the config names and the file has, by the config's key.
    columns: dict[str, str] = field(repr=False, hash=False)
    float_ids: bool = field(repr=False)  # the ids are written 1.0, 2.0, …
    embedding_width: int = field(repr=False)

    @property
    def classes(self) -> tuple[str, ...]:
        """In an order that the file's does not change. Empty if it has no probabilities."""
        return self.layout.names

    @property
    def class_key(self) -> tuple[str, ...]:
        """Equal for two files whose classes differ at most in order, case and spacing."""
        return self.layout.keys

    @property
    def float32(self) -> bool:
        return self.layout.float32

    @property
    def has_model(self) -> bool:
        return MODEL in self.columns

    @property
    def rows(self) -> int | None:
        """Of all days, bad ones too; None if only reading the file would tell."""
        return sum(self.table.group_rows) if isinstance(self.table, ParquetTable) else None


ID, LABEL, MODEL = "data.columns.id", "data.columns.label", "data.columns.model"
TIMESTAMP, SEGMENT = "data.columns.timestamp", "estimates.segment"
SCORE, EMBEDDING = "score.column", "score.embedding"


def inspect(file: InputFile, config: Config, role: Role) -> Source:
    """Reads the header and a few rows, and checks that the file has what the config asks of it."""
    settings = config.data.columns
    table = open_table(file, header_fit(settings))
    headers = Headers(table)
    named = _named(config)
    columns = {key: found for key, name in named.items() if (found := headers.find(name)) is not None}
    shown = {found for name in config.data.show if (found := headers.find(name))}
    headers.require(settings.id, ID)
    layout = find_classes(table, headers, settings, shown.union(columns.values()))
    if not layout.columns and role == "pool":
        raise InputError(_no_probabilities(table, settings))
    for key in _required(config, role, bool(layout.columns)):
        headers.require(named[key], key)
    for name in config.data.show if role == "pool" else ():
        headers.require(name, "data.show")
    if isinstance(table, JsonLinesTable):
        table = replace(table, unexpected=_meaningful_keys(settings, list(named.values())))
    head = table.head([columns[key] for key in (ID, TIMESTAMP, EMBEDDING) if key in columns])
    ids = [text for text in texts(head[columns[ID]]).to_pylist() if text]
    float_ids = bool(ids) and all(re.fullmatch(r"-?\d+[.,]0", text) for text in ids)
    notes = [*table.notes, f"ids such as {ids[0]} are read as whole numbers" if float_ids else None]
    if TIMESTAMP in columns:
        notes.append(timestamps.note(head[columns[TIMESTAMP]], columns[TIMESTAMP], config.zone))
    if not layout.columns:
        notes.append("it has no probabilities, so they are taken from the pool by id")
    width = nested.usual_width(nested.unwrapped(head[columns[EMBEDDING]])) if EMBEDDING in columns else 0
    if EMBEDDING in columns and ids and not width:
        raise InputError(
            f"{file.name}: {columns[EMBEDDING]!r} holds no lists of numbers. Correct {EMBEDDING}."
        )
    source = Source(file, role, tuple(filter(None, notes)), table, layout, columns, float_ids, width)
    limit = MAX_POOL_ROWS if role == "pool" else MAX_ANCHOR_ROWS
    if (source.rows or 0) > limit and TIMESTAMP not in columns:
        raise InputError(
            f"{file.name} has {source.rows:,} rows, and a day's limit is {limit:,}. Sample them."
        )
    return source


def header_fit(settings: Columns) -> Fit:
    names = {folded(name) for name in (settings.id, settings.label, settings.probabilities) if name}
    prefixed = prefix_regex(settings.prefix).match
    return lambda row: 2 * len(names & row) + bool(settings.prefix and any(map(prefixed, row)))


def metric_key(name: str, part: str) -> str:
    return f"estimates.metrics.{name}.{part}"


def _named(config: Config) -> dict[str, str]:
    settings = config.data.columns
    named = {ID: settings.id, LABEL: settings.label, MODEL: settings.model, TIMESTAMP: settings.timestamp}
    named |= {SCORE: config.score.column, EMBEDDING: config.score.embedding}
    named[SEGMENT] = config.estimates.segment
    for name, metric in config.estimates.metrics.items():
        named |= {metric_key(name, "column"): metric.column, metric_key(name, "predicted"): metric.predicted}
    return {key: name for key, name in named.items() if name}


def _required(config: Config, role: Role, has_probabilities: bool) -> list[str]:
    outcomes = [LABEL, *(metric_key(name, "column") for name in config.estimates.metrics)]
    pattern = Pattern.parse(config.data.pools if role == "pool" else config.data.anchors)
    optional = {MODEL, *outcomes, *([TIMESTAMP] if pattern.daily else [])}
    features = [key for key in _named(config) if key not in optional]
    return (outcomes if role == "anchors" else []) + (features if has_probabilities else [])


def _meaningful_keys(settings: Columns, named: list[str]) -> re.Pattern[str]:
    keys = [re.escape(folded(name)) for name in (*named, settings.probabilities) if name]
    by_prefix = not settings.probabilities and not settings.classes
    return re.compile("|".join(keys + [re.escape(folded(settings.prefix)) + ".+"] * by_prefix))


def _no_probabilities(table: Table, settings: Columns) -> str:
    wanted = repr(settings.probabilities) if settings.probabilities else f"{settings.prefix}<class>"
    return (
        f"{table.file.name} has no probability column {wanted}; it has {listed(table.columns)}. Set "
        "data.columns.prefix, or data.columns.probabilities for one list, map or struct column. "
        "`cppol init --from FILE` works these out."
    )
