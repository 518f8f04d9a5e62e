"""A night's rows, checked and in bounded batches."""

import datetime as dt
from collections import Counter
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from cppol.config import Config
from cppol.errors import InputError
from cppol.inputs.checked import EMBEDDING, ID, LABEL, MODEL, SEGMENT, TIMESTAMP, CheckedFile, too_many_rows
from cppol.inputs.columns.features import number_columns, read_embeddings, read_numbers
from cppol.inputs.columns.headers import Headers
from cppol.inputs.columns.labels import read_labels
from cppol.inputs.columns.partial import read_partial
from cppol.inputs.columns.probabilities import read_probabilities
from cppol.inputs.columns.values import Mask, Reals, categories, mask, taken
from cppol.inputs.formats.table import Chunk, LeftOut, Selection
from cppol.inputs.rejects import BadRow, Rejects
from cppol.inputs.shards import Shard, night_chunks, read_ids
from cppol.inputs.versions import VERSION, Part, Version, Versions
from cppol.limits import MAX_ANCHOR_ROWS
from cppol.missing import TOTALS
from cppol.stats.results import Floats, Ints

_BATCH_VALUES = 2**22
_BATCH_ROWS = 2**17


@dataclass(frozen=True, eq=False)
class Batch:
    """The good rows of a part of a file, and those that were set aside."""

    ids: pa.StringArray
    rows: Ints  # their numbers in the file
    probabilities: Reals | None  # classes × rows
    top: Reals  # each row's greatest probability; NaN without probabilities
    predicted: NDArray[np.int32]  # the first class at the top
    top_known: Reals  # as `top`, leaving out catch-all classes
    labels: pa.StringArray | None
    segments: pa.DictionaryArray | None
    numbers: dict[str, Floats]  # by the column's name in the config
    embeddings: Reals | None  # rows × width, in float32
    shown: dict[str, pa.Array]  # as the file has them, by the column's name in the config
    versions: tuple[Version, ...]  # they share a list of classes; one may have no good row
    version: NDArray[np.int32]  # each row's place among those
    rejected: list[BadRow]
    left_out: Counter[LeftOut]  # with `ids` and `rejected`, every row of this part of the file

    @property
    def classes(self) -> tuple[str, ...]:
        return self.versions[0].classes

    def names(self, at: Ints | slice) -> NDArray[np.object_]:
        """Of these rows' versions."""
        return np.array([version.name for version in self.versions], object)[self.version[at]]

    def numbers_or_blanks(self, name: str) -> Floats:
        return self.numbers[name] if name in self.numbers else np.full(len(self.ids), np.nan)


def read_batches(
    shard: Shard,
    config: Config,
    day: dt.date,
    *,
    float32: bool = False,
    logged: int | None = None,
    show: Sequence[str] = (),
) -> Iterator[Batch]:
    """The night's rows. Those of versions with different classes come in different batches.

    `float32` rounds the probabilities and a score column, so that a copy of a float32 file in a text
    format gives the same numbers. `logged` cuts each row of a partial log to its best so many classes.
    `show` names more columns to bring along, if the file has them.
    """
    checked, seen, headers = shard.checked, 0, Headers(shard.checked.table) if show else None
    shown = {name: found for name in show if (found := headers.find(name))} if headers else {}
    versions = Versions(checked, config)
    for chunk, undated in night_chunks(shard, config, day, _selection(checked, config, shown.values())):
        if checked.role == "anchors" and (seen := seen + len(undated)) > MAX_ANCHOR_ROWS:
            raise too_many_rows(checked.file, MAX_ANCHOR_ROWS)
        for part in versions.parts(chunk, undated):
            yield _batch(part, replace(checked, layout=part.layout), config, float32, logged, shown)


def _selection(checked: CheckedFile, config: Config, shown: Collection[str]) -> Selection:
    layout = checked.layout
    keys = [ID, LABEL if checked.role == "anchors" else None, MODEL]
    keys += [SEGMENT, EMBEDDING] if layout.names else []
    numbers = [checked.columns[key] for key in number_columns(checked, config)]
    if layout.columns[1:] or config.data.columns.confidence:
        numbers += layout.columns
    names = [checked.columns[key] for key in keys if key in checked.columns] + [*shown, *checked.table.where]
    width = len(layout.names) + checked.embedding_width + 1
    return Selection(
        columns=(*names, *numbers, *layout.sources),
        numbers=frozenset(numbers).difference(names),
        rows=min(_BATCH_VALUES // width, _BATCH_ROWS // (2 if shown else 1)),  # shown text may be long
    )


def _batch(
    part: Part,
    checked: CheckedFile,
    config: Config,
    float32: bool,
    logged: int | None,
    shown: Mapping[str, str],
) -> Batch:
    chunk, undated = part.chunk, part.undated
    columns = {key: chunk.columns[name] for key, name in checked.columns.items() if name in chunk.columns}
    columns[VERSION] = chunk.columns[VERSION]
    ids = read_ids(chunk, checked)
    rejects = Rejects(chunk, ids)
    rejects.add(
        pc.binary_length(ids).to_numpy() == 0,
        f"the id in {checked.columns[ID]!r} is blank: give every row one",
    )
    rejects.add(
        undated,
        f"the timestamp in {checked.columns.get(TIMESTAMP)!r} is blank or unreadable: write it as "
        "2026-03-01T12:00:00Z, or set data.columns.timestamp_format, such as %d/%m/%Y %H:%M",
    )
    probabilities, found = None, None
    if checked.classes and config.data.columns.partial:
        probabilities, found = read_partial(chunk, checked.layout, config, rejects, float32, logged)
    elif checked.classes:
        logits = config.data.columns.logits
        probabilities, found = read_probabilities(chunk, checked, rejects, logits=logits, float32=float32)
    top: Reals = found.top if found else np.full(len(ids), np.nan)
    predicted = found.predicted if found else np.full(len(ids), -1, np.int32)
    may_abstain = config.data.columns.partial and config.data.columns.catch_all  # so a total is no bad row
    if (totals := _totals(ids, None if may_abstain else probabilities, rejects)).any():
        rest = part._replace(chunk=chunk.keep(~totals, LeftOut.TOTALS), undated=undated[~totals])
        return _batch(rest, checked, config, float32, logged, shown)
    numbers = read_numbers(chunk, checked, config, rejects, float32)
    embeddings = read_embeddings(columns[EMBEDDING], checked, rejects) if EMBEDDING in columns else None
    _refuse_cut_off(chunk, checked, rejects)
    visible = {name: chunk.columns[column] for name, column in shown.items()}
    if not rejects.good.all():
        good = rejects.good
        columns, visible = taken(columns, np.flatnonzero(good)), taken(visible, np.flatnonzero(good))
        ids, top, predicted = ids.filter(good), top[good], predicted[good]
        numbers = {name: values[good] for name, values in numbers.items()}
        probabilities = None if probabilities is None else probabilities.compress(good, axis=1)
        embeddings = None if embeddings is None else embeddings[good]
    return Batch(
        ids=ids,
        rows=chunk.rows[rejects.good],
        probabilities=probabilities,
        top=top,
        predicted=predicted,
        top_known=_top_known(probabilities, top, checked, config),
        labels=read_labels(columns[LABEL], checked.file.name) if checked.role == "anchors" else None,
        segments=categories(columns[SEGMENT]) if SEGMENT in columns else None,
        numbers=numbers,
        embeddings=embeddings,
        shown=visible,
        versions=part.versions,
        version=columns[VERSION].to_numpy(),
        left_out=chunk.left_out,
        rejected=sorted(rejects.rows, key=lambda bad: bad.row),
    )


def _top_known(probabilities: Reals | None, top: Reals, checked: CheckedFile, config: Config) -> Reals:
    if probabilities is None or not config.data.columns.catch_all:
        return top
    known = np.isin(np.arange(len(probabilities)), config.class_index(checked.classes).catch_all, invert=True)
    found: Reals = probabilities.max(axis=0, where=known[:, None], initial=0)
    return found


def _totals(ids: pa.StringArray, probabilities: Reals | None, rejects: Rejects) -> Mask:
    """A spreadsheet's rows of totals: named so, or the sum of all the rows above. Neither is traffic."""
    if probabilities is not None and rejects.good.all():
        return ~rejects.good
    found = mask(pc.is_in(pc.utf8_rtrim(pc.utf8_lower(ids), ": "), pa.array(TOTALS)))
    if probabilities is None:
        return found
    if len(ids) > 2 and rejects.good[:-1].all():
        found[-1] |= np.allclose(probabilities[:, :-1].sum(axis=1), probabilities[:, -1], atol=0.01)
    return found & ~rejects.good


def _refuse_cut_off(chunk: Chunk, checked: CheckedFile, rejects: Rejects) -> None:
    """A bad last row with no line end is all that shows of the rows that never arrived."""
    last = next((bad for bad in rejects.rows if bad.row == chunk.unfinished), None)
    # If other rows have the same fault, that is the cause, and they will tell it.
    if last and (sum(bad.reason == last.reason for bad in rejects.rows) == 1 or last.row not in chunk.rows):
        raise InputError(
            f"{checked.file.name} is cut off: its last row, {last.row}, is bad and has no line end. "
            "Wait until the file is whole, or export it again."
        )
