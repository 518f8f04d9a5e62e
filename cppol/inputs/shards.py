"""Parts of a file that can be read apart, and the rows of them that belong to a night."""

import datetime as dt
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cppol.config import Config
from cppol.errors import InputError
from cppol.inputs.ahead import ahead
from cppol.inputs.checked import ID, MODEL, TIMESTAMP, CheckedFile
from cppol.inputs.columns import timestamps
from cppol.inputs.columns.headers import Headers, header_fit
from cppol.inputs.columns.values import Mask, categories, is_text, mask, texts, whole_numbers
from cppol.inputs.files import InputFile
from cppol.inputs.formats import open_table
from cppol.inputs.formats.parquet import ParquetTable
from cppol.inputs.formats.table import Chunk, LeftOut, Selection
from cppol.limits import MAX_VERSIONS
from cppol.stats.results import Ints

_LOOK_UP_THREADS = 4


@dataclass(frozen=True)
class Shard:
    checked: CheckedFile
    rows: int | None
    groups: tuple[int, ...] | None = None  # Parquet row groups; None for the whole file


def split(checked: CheckedFile, rows: int) -> list[Shard]:
    """Shards of about this many rows, as far as the file's row groups allow."""
    if not isinstance(checked.table, ParquetTable) or not checked.rows:
        return [Shard(checked, checked.rows)]
    shards: list[Shard] = []
    start = size = 0
    for end, group_rows in enumerate(checked.table.group_rows, 1):
        size += group_rows
        if size >= rows or end == len(checked.table.group_rows):
            shards.append(Shard(checked, size, tuple(range(start, end))))
            start, size = end, 0
    return shards


def night_chunks(
    shard: Shard, config: Config, day: dt.date, selection: Selection
) -> Iterator[tuple[Chunk, Mask]]:
    """The rows that may belong to the night, and which of them have no readable timestamp.

    A row is of its timestamp's night, or else of its path's. Each of the others is counted in some chunk.
    """
    checked, form = shard.checked, config.data.columns.timestamp_format
    column, is_neighbour = checked.columns.get(TIMESTAMP), checked.file.day not in (None, day)
    groups, skipped = _groups_to_read(shard, config, day)
    selection = replace(selection, columns=(*selection.columns, *filter(None, [column])), groups=groups)
    if skipped:
        nothing = dict.fromkeys(selection.columns, pa.nulls(0))
        yield Chunk(nothing, np.zeros(0, np.int64), left_out=skipped), np.zeros(0, np.bool_)
    for chunk, blank in checked.table.candidates(selection):
        undated, away = np.zeros_like(blank), np.full(len(blank), is_neighbour, np.int8)
        if column:
            days = timestamps.days(chunk.columns[column], config.zone, form)
            undated = np.isnat(days)
            away = np.where(undated, away, np.abs(_days_away(days, checked, day)))
        if is_neighbour:  # its own night rejects the broken rows
            broken = Counter({LeftOut.OTHER_NIGHT: len(chunk.broken)})
            chunk = replace(chunk, broken=(), left_out=chunk.left_out + broken)
        causes = {LeftOut.OTHER_NIGHT: away == 1, LeftOut.NO_NIGHT: away == 2, LeftOut.WHERE_BLANK: blank}
        if checked.repeats is not None:
            causes[LeftOut.REPEAT] = np.isin(chunk.rows, checked.repeats)
        kept = np.ones_like(blank)
        for cause, gone in causes.items():
            if gone.any():
                chunk, kept = chunk.keep(~gone[kept], cause), kept & ~gone
        yield chunk, undated[kept]


def _days_away(days: timestamps.Days, checked: CheckedFile, night: dt.date) -> Ints:
    """0 on the night and for NaT, ±1 on another, and ±2 on one that does not read this file."""
    reach = 2 if checked.file.day == night else 1
    return np.where(np.isnat(days), 0, (days - np.datetime64(night)).astype(np.int64).clip(-reach, reach))


def _groups_to_read(
    shard: Shard, config: Config, day: dt.date
) -> tuple[tuple[int, ...] | None, Counter[LeftOut]]:
    """The Parquet row groups whose statistics allow a row of the night, and the rows of the others."""
    checked, table, skipped = shard.checked, shard.checked.table, Counter[LeftOut]()
    if not isinstance(table, ParquetTable):
        return None, skipped
    groups = range(len(table.group_rows)) if shard.groups is None else shard.groups
    own = table.own_groups(groups)
    causes = dict.fromkeys(set(groups).difference(own), LeftOut.WHERE)
    if column := checked.columns.get(TIMESTAMP):
        for group, ends in zip(own, table.extremes(column, own), strict=True):
            if ends is not None and _are_ordered(ends, config):
                first, last = _days_away(timestamps.days(ends, config.zone, None), checked, day)
                if first == last != 0:
                    causes[group] = LeftOut.OTHER_NIGHT if abs(first) == 1 else LeftOut.NO_NIGHT
    for group, cause in causes.items():
        skipped[cause] += table.group_rows[group]
    return tuple(group for group in groups if group not in causes), +skipped


def _are_ordered(extremes: pa.Array, config: Config) -> bool:
    """Whether the times lie between these. Text sorts otherwise, and numbers may be in several units."""
    if not pa.types.is_integer(extremes.type):
        return not is_text(extremes.type)
    low, high = extremes.to_pylist()
    return not config.data.columns.timestamp_format and high <= 2 * low


def read_ids(chunk: Chunk, checked: CheckedFile) -> pa.StringArray:
    ids = texts(chunk.columns[checked.columns[ID]])
    ids = pc.replace_substring(ids, "-", "") if checked.bare_uuids else ids
    return whole_numbers(ids) if checked.float_ids else ids


class Survey(NamedTuple):
    models: set[str]  # that the night's rows name, good or bad; "" stands for none
    left_out: Counter[LeftOut]
    unplaced: int = 0  # broken rows and those with no readable timestamp, which a scan rejects


def survey(checked: CheckedFile, config: Config, day: dt.date, glance: bool = False) -> Survey:
    """Reads only the columns that say whose a row is. A glance stops at the night's first few rows."""
    models, left_out, unplaced = set[str](), Counter[LeftOut](), 0
    if checked.rows is not None and not checked.has_model and not checked.is_shared:
        return Survey({""} if checked.rows else set(), left_out)
    columns = (checked.columns[MODEL],) if checked.has_model else ()
    selection = Selection(columns, rows=2**11 if glance else 2**16, glance=glance and not checked.is_shared)
    for chunk, undated in night_chunks(Shard(checked, checked.rows), config, day, selection):
        if not undated.all():
            named = [categories(chunk.columns[name]).filter(~undated).unique() for name in columns]
            models.update(named[0].to_pylist() if named else [""])
        left_out += chunk.left_out
        unplaced += len(chunk.broken) + int(undated.sum())
        if (glance and models) or len(models) > MAX_VERSIONS:
            break
    return Survey(models, left_out, unplaced)


def rows_in(file: InputFile, config: Config) -> int:
    """All the rows of another monitor's file; 0 if it cannot be read, which is no fault of this one's."""
    with suppress(InputError):
        table = open_table(file, header_fit(config.data.columns), config.data.csv)
        if table.known_rows is not None:
            return table.known_rows
        return sum(len(chunk.rows) + len(chunk.broken) for chunk in table.read(Selection(())))
    return 0


def look_up(
    shards: Sequence[Shard],
    config: Config,
    day: dt.date,
    ids: Collection[str],
    columns: Sequence[str],
    setting: str = "data.show",
) -> dict[str, dict[str, str]]:
    """Some columns of a few rows, as text, by id. An id that the night lacks is left out."""
    wanted = pa.array(set(ids), pa.string())

    def search(shard: Shard) -> dict[str, dict[str, str]]:
        found: dict[str, dict[str, str]] = {}
        headers = Headers(shard.checked.table)
        names = {name: headers.require(name, setting) for name in columns}
        selection = Selection((shard.checked.columns[ID], *names.values()), rows=2**15)
        for chunk, _ in ahead(night_chunks(shard, config, day, selection)):
            row_ids = read_ids(chunk, shard.checked)
            hits = mask(pc.is_in(row_ids, wanted))
            if hits.any():
                kept = chunk.keep(hits).columns
                cells = {name: texts(kept[column]).to_pylist() for name, column in names.items()}
                for place, row_id in enumerate(row_ids.filter(hits).to_pylist()):
                    found.setdefault(row_id, {name: cells[name][place] for name in names})
        return found

    first: dict[str, dict[str, str]] = {}
    with ThreadPoolExecutor(_LOOK_UP_THREADS) as threads:
        for found in threads.map(search, shards if len(wanted) else ()):
            first = found | first
            if len(first) == len(wanted):
                threads.shutdown(cancel_futures=True)
                break
    return first
