"""Parts of a file that can be read apart, and the rows of them that belong to a night."""

import datetime as dt
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from cppol.config import Config
from cppol.inputs.ahead import ahead
from cppol.inputs.checked import ID, MODEL, TIMESTAMP, CheckedFile
from cppol.inputs.columns import timestamps
from cppol.inputs.columns.headers import Headers
from cppol.inputs.columns.values import Mask, categories, mask, texts, whole_numbers
from cppol.inputs.formats.parquet import ParquetTable
from cppol.inputs.formats.table import Chunk, Selection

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
    """The rows that may belong to the night, and which of them have no readable timestamp."""
    repeats = shard.checked.repeats
    for chunk, undated in _dated_chunks(shard, config, day, selection):
        first = np.ones_like(undated) if repeats is None else ~np.isin(chunk.rows, repeats)
        yield chunk.keep(first), undated[first]


def _dated_chunks(
    shard: Shard, config: Config, day: dt.date, selection: Selection
) -> Iterator[tuple[Chunk, Mask]]:
    table, column = shard.checked.table, shard.checked.columns.get(TIMESTAMP)
    if column is None:
        for chunk in table.read(replace(selection, groups=shard.groups)):
            yield chunk, np.zeros(len(chunk.rows), np.bool_)
        return
    night, form = np.datetime64(day), config.data.columns.timestamp_format
    groups = shard.groups
    if isinstance(table, ParquetTable):
        candidates = range(len(table.group_rows)) if groups is None else groups
        extremes = zip(candidates, table.extremes(column, candidates), strict=True)
        groups = tuple(group for group, ends in extremes if _may_hold(ends, night, config))
    for chunk in table.read(replace(selection, columns=(*selection.columns, column), groups=groups)):
        days = timestamps.days(chunk.columns[column], config.zone, form)
        keep = (days == night) | np.isnat(days)
        if keep.any() or chunk.broken:
            yield chunk.keep(keep), np.isnat(days[keep])


def _may_hold(extremes: pa.Array | None, night: np.datetime64, config: Config) -> bool:
    if extremes is None:
        return True
    if pa.types.is_integer(extremes.type):
        low, high = extremes.to_pylist()
        if config.data.columns.timestamp_format or high > 2 * low:  # the units may differ
            return True
    first, last = timestamps.days(extremes, config.zone, None)
    return not (night < first or night > last) or bool(np.isnat(first) or np.isnat(last))


def read_ids(chunk: Chunk, checked: CheckedFile) -> pa.StringArray:
    ids = texts(chunk.columns[checked.columns[ID]])
    return whole_numbers(ids) if checked.float_ids else ids


def of_model(
    chunk: Chunk, undated: Mask, checked: CheckedFile, model: str | None
) -> tuple[Mask, Counter[str | None]]:
    """The rows that do not name another model; and the dated rows, counted by the model that they name."""
    if not checked.has_model:
        return np.ones(len(undated), np.bool_), +Counter[str | None]({None: int((~undated).sum())})
    found = categories(chunk.columns[checked.columns[MODEL]])
    names, at = [name or None for name in found.dictionary.to_pylist()], found.indices.to_numpy()
    ours = np.array([model is None or name in (model, None) for name in names], np.bool_)
    counts = np.bincount(at[~undated], minlength=len(names)).tolist()
    return ours[at], +Counter(dict(zip(names, counts, strict=True)))


def count_models(
    checked: CheckedFile, config: Config, day: dt.date, glance: bool = False
) -> Counter[str | None]:
    """The night's rows, good or bad, by the model that they name. A glance counts only the first few."""
    counts: Counter[str | None] = Counter()
    if checked.rows is not None and not checked.has_model and not checked.is_shared:
        counts[None] = checked.rows
        return +counts
    column = checked.columns.get(MODEL)
    # A column that only a folder's name gives needs a stored one beside it, to count the rows.
    stored = column if column in checked.table.columns else checked.columns[ID]
    selection = Selection(
        (stored, column or stored),
        rows=2**11 if glance else 2**16,
        glance=glance and not checked.is_shared,
    )
    for chunk, undated in night_chunks(Shard(checked, checked.rows), config, day, selection):
        counts += of_model(chunk, undated, checked, None)[1]
        if glance and counts:
            break
    return counts


def look_up(
    shards: Sequence[Shard], config: Config, day: dt.date, ids: Collection[str], columns: Sequence[str]
) -> dict[str, dict[str, str]]:
    """Some columns of a few rows, as text, by id. An id that the night lacks is left out."""
    wanted = pa.array(set(ids), pa.string())

    def search(shard: Shard) -> dict[str, dict[str, str]]:
        found: dict[str, dict[str, str]] = {}
        headers = Headers(shard.checked.table)
        names = {name: headers.require(name, "data.show") for name in columns}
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
