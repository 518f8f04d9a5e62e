"""Logs that hold only a row's best few classes, its top class, or just that class's name."""

from collections.abc import Collection
from dataclasses import replace
from typing import Any

import numpy as np

from cppol.config.data import Columns
from cppol.errors import InputError
from cppol.inputs.columns import nested
from cppol.inputs.columns.classes import ClassLayout, sorted_classes
from cppol.inputs.columns.extremes import Extremes, extremes
from cppol.inputs.columns.headers import Headers
from cppol.inputs.columns.labels import read_labels
from cppol.inputs.columns.values import Mask, Reals, numbers, unreadable
from cppol.inputs.formats.header import listed
from cppol.inputs.formats.table import Chunk, Table
from cppol.inputs.rejects import Rejects
from cppol.names import AmbiguousLabel, class_index, trimmed

_ROUNDING = 0.005  # of each probability, as two decimals give
_WHOLE = 0.9999  # a row with this much logged has left nothing out
_NOT_ZERO = 1e-4  # stands in for a top probability of 0, so that the row keeps its top class
_NAMES_SHOWN = 3


def find_partial(table: Table, headers: Headers, settings: Columns, taken: Collection[str]) -> ClassLayout:
    """The config gives the classes. An empty layout if the file has no outputs of the model."""
    names, keys, _ = sorted_classes(table, [trimmed(name) for name in settings.classes])
    layout = ClassLayout(names, keys, decimal_comma=table.decimal_comma)
    if settings.predicted:
        if (predicted := headers.find(settings.predicted)) is None or predicted in taken:
            return ClassLayout()
        if not settings.confidence:
            return replace(layout, columns=(predicted,), logged=0)
        columns = (headers.require(settings.confidence, "data.columns.confidence"),)
        layout = replace(layout, columns=columns, class_names=predicted, logged=1)
    elif settings.probabilities:
        if (column := headers.find(settings.probabilities)) is None:
            return ClassLayout()
        key, ignored = "data.columns.class_names", tuple(map(trimmed, settings.ignore))
        class_names = headers.require(settings.class_names, key) if settings.class_names else None
        layout = replace(layout, columns=(column,), class_names=class_names, ignored=ignored)
        if nested.usual_width(layout.unwrapped(table.head(layout.sources))):
            raise InputError(
                f"{table.file.name}: {column!r} holds lists of bare numbers, and with data.columns.top_k "
                f"each needs its class. Name the column that lists each row's classes in {key}."
            )
    else:
        found = [headers.find(settings.prefix + name + settings.suffix) for name in names]
        if not any(found):
            return ClassLayout()
        # An export may have no column for a class that was never among the best.
        places = tuple(place for place, column in enumerate(found) if column)
        layout = replace(layout, columns=tuple(filter(None, found)), places=places)
    return replace(layout, float32=any(map(table.is_float32, layout.columns)))


def logged_in(chunk: Chunk, layout: ClassLayout, settings: Columns) -> int:
    """How many classes all of these rows log. A row whose few classes add up to 1 lacks none."""
    matrix = _matrix(chunk, layout, settings, np.float64)[0]
    counts, total = np.isfinite(matrix).sum(axis=0), np.nansum(matrix, axis=0)
    most = int(counts.max(initial=0)) or len(matrix)
    return int(counts[(counts > 0) & (total < _WHOLE)].min(initial=most))


def read_partial(
    chunk: Chunk, layout: ClassLayout, settings: Columns, rejects: Rejects, float32: bool, keep: int | None
) -> tuple[Reals, Extremes]:
    """As `read_probabilities`, with 0 for each class that is not among a row's best `keep`.

    A class that is logged with no confidence gets 1.
    """
    matrix, faults = _matrix(chunk, layout, settings, np.float32 if float32 or layout.float32 else np.float64)
    for rows, reason in faults:
        rejects.add(rows, reason)
    logged = ~np.isnan(matrix)
    matrix[~logged] = 0
    with np.errstate(over="ignore", invalid="ignore"):  # the rows that this hides are rejected
        counts, total = logged.sum(axis=0), matrix.sum(axis=0, dtype=np.float64)
    where = listed(layout.columns, _NAMES_SHOWN)
    rejects.add(counts == 0, f"there is no probability in {where}: give every row its top class's")
    remedy = (
        "a few logits do not give probabilities, so log those or their logarithms"
        if settings.logits
        else "divide percentages by 100, and for log-probabilities set data.columns.logits = true"
    )
    outside = np.logical_or.reduce((matrix < -1e-5) | (matrix > 1.001))
    rejects.add(outside, f"a probability in {where} is outside [0, 1]: {remedy}")
    rejects.add(
        total > 1 + _ROUNDING * counts,
        "the probabilities sum to more than 1: a model that scores each class by itself can be monitored "
        "by its top class, with data.columns.predicted and data.columns.confidence",
    )
    rejects.add(
        (counts < (layout.logged or 0)) & (total < _WHOLE),
        f"it has fewer than the {layout.logged} classes of the night's first rows: log as many in each row",
    )
    matrix[logged & (matrix.max(axis=0) <= 0)] = _NOT_ZERO
    if keep and len(longer := np.flatnonzero(counts > keep)):
        matrix[np.argsort(-matrix[:, longer], axis=0, kind="stable")[keep:], longer] = 0
    return matrix, extremes(matrix)


def _matrix(
    chunk: Chunk, layout: ClassLayout, settings: Columns, dtype: Any
) -> tuple[Reals, list[tuple[Mask, str]]]:
    """Classes × rows, with NaN for what was not logged; and the rows at fault, with their reasons."""
    size, faults = len(chunk.rows), []
    matrix = np.full((len(layout.names), size), np.nan, dtype)
    if layout.places:
        for place, name in zip(layout.places, layout.columns, strict=True):
            matrix[place] = values = numbers(chunk.columns[name], layout.decimal_comma)
            faults.append((unreadable(chunk.columns[name], values), f"the probability {name!r} is no number"))
    else:
        source = layout.class_names or layout.columns[0]
        if settings.predicted:
            encoded = read_labels(chunk.columns[source], source).dictionary_encode()
            names, codes, rows = encoded.dictionary.to_pylist(), np.asarray(encoded.indices), np.arange(size)
            confidence = chunk.columns[layout.columns[0]]
            values = numbers(confidence, layout.decimal_comma) if layout.logged else np.ones(size)
        else:
            names, codes, rows, values = nested.entries(layout.unwrapped(chunk.columns))
        known = np.array([_place(name, layout) for name in names], np.intp)
        places = known[codes]
        matrix[places[places >= 0], rows[places >= 0]] = values[places >= 0]
        if strange := [names[code] for code in np.unique(codes[places < 0])]:
            reason = (
                f"{source!r} names a class that data.columns.classes lacks, such as "
                f"{listed(strange, _NAMES_SHOWN)}: list all of the model's classes there"
            )
            faults.append((np.isin(np.arange(size), rows[places < 0]), reason))
    with np.errstate(over="ignore"):
        return (np.exp(matrix) if settings.logits and layout.logged != 0 else matrix), faults


def _place(name: str, layout: ClassLayout) -> int:
    try:
        found = class_index(layout.names, {}).find(name)
    except AmbiguousLabel:
        return -1
    return -1 if found is None else found
