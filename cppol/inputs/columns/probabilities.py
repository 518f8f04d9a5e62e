"""A chunk's probabilities as one matrix, with every row checked."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from cppol.errors import InputError
from cppol.inputs.checked import CheckedFile
from cppol.inputs.columns import nested
from cppol.inputs.columns.extremes import Extremes, extremes
from cppol.inputs.columns.values import Mask, Reals, numbers
from cppol.inputs.formats.requests import BATCHED
from cppol.inputs.formats.table import Chunk
from cppol.inputs.rejects import Rejects

_LOWEST, _HIGHEST = -1e-5, 1.001
_SUM_TOLERANCE = 0.005  # bfloat16, the coarsest type that models serve in, is off by up to 0.004
_MOST_LOST = 0.5  # to rounding; a missing class column takes more from that class's own rows
_TILE = 2**16  # values that are transposed at once, to stay in the processor's cache

_ADDED = 1e-5  # by fastText, to each probability

_RANGE = "a probability is outside [0, 1]: "
_LOGITS = _RANGE + "if these are logits or log-probabilities, set data.columns.logits = true"
_PERCENT = _RANGE + "these look like percentages, so divide them by 100"
_NEARLY = _RANGE + "export each class's probability, not a count or a score"
_SUM_LOW = (
    "the probabilities sum to less than 1: a class column may be missing, so export every class. "
    "For a log of the best few, set data.columns.top_k = true"
)
_SUM_HIGH = (
    "the probabilities sum to more than 1: if a column is no class, list the classes in "
    "data.columns.classes. A model that scores each class by itself cannot be monitored"
)


def read_probabilities(
    chunk: Chunk, checked: CheckedFile, rejects: Rejects, *, logits: bool, float32: bool
) -> tuple[Reals, Extremes]:
    """A line for each class and a column for each row of the file."""
    with np.errstate(over="ignore", invalid="ignore"):  # the rows that this hides are rejected
        dtype = np.float32 if float32 or checked.layout.float32 else np.float64
        if len(checked.layout.columns) > 1:
            matrix: Reals = np.empty((len(checked.classes), len(chunk.rows)), dtype)
            found = extremes(_filling(matrix, chunk, checked))
        else:
            found = extremes(matrix := _from_one_column(chunk, checked, rejects, dtype))
        top, low, total = found.top, found.low, found.total
        for rows, reason in _not_numbers(matrix, ~np.isfinite(top), checked):
            rejects.add(rows, reason)
        inside = (low >= _LOWEST) & (top <= _HIGHEST)
        off = ~(np.abs(total - 1) <= _SUM_TOLERANCE)
        if logits:
            if len(top) >= 10 and (inside & ~off).all():
                raise InputError(
                    f"{checked.file.name} holds probabilities, and the config says logits. "
                    "Remove data.columns.logits, or export logits in every file."
                )
            matrix = _softmax(matrix, top)
            return matrix, extremes(matrix)
        if not inside.all():
            rejects.add(~inside & (low >= 0) & (np.abs(total - 100) <= 1), _PERCENT)
            counts = (low >= 0) & (matrix == np.rint(matrix)).all(axis=0)
            rejects.add(~inside & (counts | ((low > -0.05) & (np.abs(total - 1) < 0.05))), _NEARLY)
            rejects.add(~inside, _LOGITS)
        off &= inside
        if off.any():
            off &= ~((low >= 0.99 * _ADDED) & (np.abs(total - 1 - _ADDED * len(matrix)) <= _SUM_TOLERANCE))
            off[off] = ~_rounded(matrix[:, off])
            rejects.add(off & (total < 1), _SUM_LOW, wrong_sum=True)
            rejects.add(off, _SUM_HIGH, wrong_sum=True)
    return matrix, found


def _filling(matrix: Reals, chunk: Chunk, checked: CheckedFile) -> Iterator[Reals]:
    """Each line of the matrix, once it is filled from its column."""
    for line, name in zip(matrix, checked.layout.columns, strict=True):
        line[:] = numbers(chunk.columns[name], checked.table.decimal_comma)
        yield line


def _from_one_column(chunk: Chunk, checked: CheckedFile, rejects: Rejects, dtype: Any) -> Reals:
    layout = checked.layout
    matrix = np.empty((len(layout.names), len(chunk.rows)), dtype)
    name = layout.columns[0]
    column = layout.unwrapped(chunk.columns)
    if layout.places is None:
        matrix, strange = nested.by_class(column, layout.names, dtype, layout.ignored)
        rejects.add(
            strange,
            f"{name!r} names a class that the first rows lack, or one twice: give every class once, "
            "list an entry that is no class in data.columns.ignore, or set data.columns.top_k = true",
        )
        rejects.add(
            np.logical_and.reduce(np.isnan(matrix)), f"{name!r} is blank, or names no class: {BATCHED}"
        )
        return matrix
    values, misfits = nested.vectors(column, len(layout.names))
    rejects.add(
        misfits, f"{name!r} is not a list of {len(layout.names):,} numbers, one for each class: {BATCHED}"
    )
    step, places = max(_TILE // len(layout.names), 16), np.array(layout.places)
    for start in range(0, len(values), step):
        matrix[:, start : start + step] = values[start : start + step].T[places]
    return matrix


def _not_numbers(matrix: Reals, bad: Mask, checked: CheckedFile) -> Iterator[tuple[Mask, str]]:
    """The bad rows, by the column at fault."""
    if not bad.any():
        return
    faults = ~np.isfinite(matrix[:, bad])
    culprits = np.full(len(bad), -2)
    culprits[bad] = np.where(faults.sum(axis=0) == 1, faults.argmax(axis=0), -1)
    layout = checked.layout
    for place in np.unique(culprits[bad]):
        name = layout.columns[place] if len(layout.columns) > 1 else layout.names[place]
        what = "several probabilities are" if place < 0 else f"the probability {name!r} is"
        remedy = "fill in every class, and name no other column like one"
        yield culprits == place, f"{what} blank, NaN or not a finite number: {remedy}"


def _rounded(matrix: Reals) -> Mask:
    """Rows written with so few decimals that rounding explains their sum."""
    values = matrix.astype(np.float64)
    gap = np.ascontiguousarray(values.T).sum(axis=1) - 1  # the same sum however the rows are batched
    explained = np.zeros(len(gap), np.bool_)
    for scale in (1e2, 1e3, 1e4, 1e5):
        on_grid = (np.abs(values - np.rint(values * scale) / scale) <= values * 2e-7).all(axis=0)
        # Any class may have been rounded down, but only one that is above zero up.
        room = np.where(gap < 0, len(values), (values > 0).sum(axis=0)) * 0.5 / scale
        explained |= on_grid & (np.abs(gap) <= np.minimum(room, _MOST_LOST) + 1e-6)
    return explained


def _softmax(logits: Reals, top: Reals) -> Reals:
    weights = np.exp(np.subtract(logits, top, dtype=np.float64))
    weights /= sum(weights[1:], weights[0])  # class by class, or the last digit would depend on the batch
    return weights.astype(logits.dtype, copy=False)
