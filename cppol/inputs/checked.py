"""A file whose header has been checked against the config."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import Literal

import pyarrow as pa

from cppol.cell_text import quoted
from cppol.config import Config
from cppol.config.data import Columns
from cppol.config.patterns import is_daily
from cppol.errors import InputError
from cppol.inputs.columns import nested, timestamps
from cppol.inputs.columns.classes import ClassLayout, find_classes
from cppol.inputs.columns.headers import Headers, header_fit
from cppol.inputs.columns.partial import find_partial
from cppol.inputs.columns.values import texts
from cppol.inputs.files import InputFile
from cppol.inputs.formats import open_table
from cppol.inputs.formats.json_lines import JsonLinesTable
from cppol.inputs.formats.requests import BATCHED, Requests
from cppol.inputs.formats.table import HEAD_ROWS, ROW_NAME, Table
from cppol.inputs.guess.probabilities import candidates
from cppol.inputs.guess.sample import Sample
from cppol.limits import MAX_ANCHOR_ROWS, MAX_POOL_ROWS
from cppol.names import folded
from cppol.phrases import listed
from cppol.stats.results import Ints

Role = Literal["anchors", "pool"]


@dataclass(frozen=True)
class CheckedFile:
    file: InputFile
    role: Role
    notes: tuple[str, ...]  # what was assumed
    table: Table = field(repr=False)
    layout: ClassLayout = field(repr=False)  # with the classes of every version
    lists: Mapping[str, tuple[str, ...]] = field(repr=False, hash=False)  # as `Data.class_lists`
    # The file's spelling of each column that the config names and the file has, by the config's key.
    columns: dict[str, str] = field(repr=False, hash=False)
    float_ids: bool = field(repr=False)  # the ids are written 1.0, 2.0, …
    embedding_width: int = field(repr=False)
    is_shared: bool = field(repr=False)  # some of its rows may be of another night or monitor
    bare_uuids: bool = field(repr=False)  # binary ids are spelled without dashes
    # The numbers of the rows that repeat an earlier one of the night, and are left out.
    repeats: Ints | None = field(default=None, repr=False, compare=False)

    @property
    def classes(self) -> tuple[str, ...]:
        """In an order that the file's does not change. Empty if it has no probabilities."""
        return self.layout.names

    @property
    def float32(self) -> bool:
        """Whether it stores its probabilities, or its score, in single or half precision."""
        return self.layout.float32 or self.table.is_float32(self.columns.get(SCORE, ""))

    @property
    def has_model(self) -> bool:
        return MODEL in self.columns

    @property
    def rows(self) -> int | None:
        """Of all days, bad ones too; None if only reading the file would tell."""
        return None if self.table.requests and self.table.known_rows else self.table.known_rows


ID, LABEL, MODEL = "data.columns.id", "data.columns.label", "data.columns.model"
TIMESTAMP, SEGMENT = "data.columns.timestamp", "estimates.segment"
SCORE, EMBEDDING = "score.column", "score.embedding"


def own_rows(file: InputFile, config: Config, role: Role) -> Table:
    """The file's table, with `data.where`. Anchors are filtered by those of its columns that they have."""
    table = open_table(file, header_fit(config.data.columns), config.data.csv)
    if not config.data.where:
        return table
    headers = Headers(table)
    where = {
        headers.require(name, "data.where"): values
        for name, values in config.data.where.items()
        if role == "pool" or headers.find(name)
    }
    return replace(table, where=where)


def inspect(file: InputFile, config: Config, role: Role) -> CheckedFile:
    """Reads the header and a few rows, and checks that the file has what the config asks of it."""
    settings = config.data.columns
    table = own_rows(file, config, role)
    headers = Headers(table)
    named = _named(config)
    columns = {key: found for key, name in named.items() if (found := headers.find(name)) is not None}
    others = (*config.data.show, *config.data.where, *config.judge_columns)
    shown = {found for name in others if (found := headers.find(name))}
    columns[ID] = headers.require(settings.id, ID) if settings.id else ROW_NAME
    table = replace(table, row_prefix=_row_prefix(file, role, TIMESTAMP in columns))
    if settings.batched and (outputs := headers.find(settings.outputs or "")):
        width = None if settings.predicted else 0 if settings.top_k else len(settings.classes)
        names = headers.find(settings.class_names) if settings.class_names else None
        table = replace(table, requests=Requests(outputs, width, columns[ID], columns.get(LABEL), names))
    lists = config.data.class_lists
    if settings.partial:  # a pool's `label` may be the prediction, but never the anchors'
        every = settings.listing(dict.fromkeys(chain(settings.classes, *lists.values())))
        layout = find_partial(table, headers, every, ([columns.get(LABEL, "")] if role == "anchors" else []))
    else:
        layout = find_classes(table, headers, settings, lists.values(), shown.union(columns.values()))
    if settings.predicted and role == "pool":
        headers.require(settings.predicted, "data.columns.predicted")
    if not layout.columns and role == "pool":
        raise InputError(
            f"{file.name} has no probability column {_wanted(settings)}; it has "
            f"{quoted(listed(table.columns))}. Set data.columns.prefix, or data.columns.probabilities for "
            "one list, map or struct column. `cppol init --from FILE` works these out."
        )
    if not layout.columns and not settings.id:
        raise InputError(f"{file.name} has no probabilities, and no id to find them by. Set {ID}.")
    for key in _required(config, role, bool(layout.columns)):
        headers.require(named[key], key)
    # Anchors without probabilities are looked up in the monitor's own rows, so they cannot be another's.
    if role == "anchors" and layout.columns and config.data.anchor_sampling == "random":
        for name in config.data.where:
            if headers.find(name) is None:
                raise InputError(
                    f"{file.name} has no column {name!r} (data.where), so its rows may be a sample of "
                    "other traffic. Add that column, or keep only the ids and labels."
                )
    for name in config.data.show if role == "pool" else ():
        headers.require(name, "data.show")
    if isinstance(table, JsonLinesTable):
        table = replace(table, unexpected=_meaningful_keys(settings, list(named.values())))
    if not layout.columns:
        _refuse_overlooked(table, settings, shown.union(columns.values()))
    head = table.head([columns[key] for key in (ID, TIMESTAMP, EMBEDDING) if key in columns])
    float_ids = _has_float_ids(file, head[columns[ID]])
    width = _embedding_width(file, head[columns[EMBEDDING]]) if EMBEDDING in columns else 0
    notes = [*table.notes, "ids such as 7.0 are read as whole numbers" if float_ids else None]
    if TIMESTAMP in columns:
        time = columns[TIMESTAMP]
        notes.append(timestamps.note(head[time], time, config.zone, settings.timestamp_format))
    if not layout.columns:
        notes.append("it has no probabilities, so they are taken from the pool by id")
    shared = bool(settings.timestamp or table.where)
    said = tuple(filter(None, notes))
    bare = settings.bare_uuids and bytes in map(type, head[columns[ID]].to_pylist())
    checked = CheckedFile(file, role, said, table, layout, lists, columns, float_ids, width, shared, bare)
    limit = MAX_POOL_ROWS if role == "pool" else MAX_ANCHOR_ROWS
    if (checked.rows or 0) > limit and not checked.is_shared:
        raise too_many_rows(file, limit)
    return checked


def _row_prefix(file: InputFile, role: Role, has_timestamp: bool) -> str:
    """Without the day, so that a file that is delivered again shows by its ids."""
    if role == "anchors" or has_timestamp or not (day := file.day):
        return file.name if role == "pool" else "anchor"
    return re.sub(rf"{day.year}\D{{0,7}}0?{day.month}\D{{0,5}}0?{day.day}", "DATE", file.name)


def too_many_rows(file: InputFile, limit: int) -> InputError:
    return InputError(f"{file.name} has more than the limit of {limit:,} rows in a day. Sample them.")


def metric_key(name: str, part: str) -> str:
    return f"estimates.metrics.{name}.{part}"


def fit_key(column: str) -> str:
    return f"estimates.fits: {column}"


def _named(config: Config) -> dict[str, str]:
    settings = config.data.columns
    named = {ID: settings.id, LABEL: settings.label, MODEL: settings.model, TIMESTAMP: settings.timestamp}
    named |= {SCORE: config.score.column, EMBEDDING: config.score.embedding}
    named[SEGMENT] = config.estimates.segment
    for name, metric in config.estimates.metrics.items():
        named |= {metric_key(name, "column"): metric.column, metric_key(name, "predicted"): metric.predicted}
    named |= {fit_key(name): name for name in config.estimates.features + config.estimates.inclusions}
    return {key: name for key, name in named.items() if name}


def _required(config: Config, role: Role, has_probabilities: bool) -> list[str]:
    outcomes = [LABEL, *(metric_key(name, "column") for name in config.estimates.metrics)]
    by_path = is_daily(config.data.pools if role == "pool" else config.data.anchors)
    optional = {MODEL, *outcomes, *([TIMESTAMP] if by_path else [])}
    # A fit decides nothing, so a column that it lacks silences the fit and does not fail the night.
    optional |= set(map(fit_key, config.estimates.features + config.estimates.inclusions))
    features = [key for key in _named(config) if key not in optional]
    return (outcomes if role == "anchors" else []) + (features if has_probabilities else [])


def _has_float_ids(file: InputFile, head: pa.Array) -> bool:
    if head.type.num_fields and not isinstance(head, pa.ExtensionArray):
        raise InputError(
            f"{file.name} has several values in one id. Write a record for each row; "
            f'in pandas, to_json(orient="records", lines=True). Or, {BATCHED}.'
        )
    ids = [text for text in texts(head).to_pylist() if text]
    return bool(ids) and all(re.fullmatch(r"-?\d+[.,]0", text) for text in ids)


def _embedding_width(file: InputFile, head: pa.Array) -> int:
    width = nested.usual_width(nested.unwrapped(head))
    if len(head) and not width:
        raise InputError(
            f"{file.name}: the column that {EMBEDDING} names holds no lists of numbers. Correct it."
        )
    return width


def _refuse_overlooked(table: Table, settings: Columns, taken: set[str]) -> None:
    """Anchors that are taken for ids and labels alone would get other rows' numbers where ids repeat."""
    if set(table.columns) - taken:
        found = next(iter(candidates(Sample(table, HEAD_ROWS), taken, set())), None)
        if found and (found.sums_to_one or "logit" in folded(found.columns[0])):
            raise InputError(
                f"{table.file.name} seems to hold probabilities in {listed(found.columns, 3)}, and the "
                f"config looks for {_wanted(settings)}. Name them as the pool does, or delete them to use "
                "the pool's."
            )


def _wanted(settings: Columns) -> str:
    return repr(settings.outputs) if settings.outputs else f"{settings.prefix}<class>{settings.suffix}"


def _meaningful_keys(settings: Columns, named: list[str]) -> re.Pattern[str]:
    keys = [re.escape(folded(name)) for name in (*named, settings.outputs, settings.confidence) if name]
    of_class = re.escape(folded(settings.prefix)) + ".+" + re.escape(folded(settings.suffix))
    by_prefix = not settings.probabilities and not settings.classes
    return re.compile("|".join(keys + ([of_class] if by_prefix else [])))
