"""Logs that hold only a row's best few classes, its top class, or just that class's name."""

from collections.abc import Collection
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow.compute as pc

from cppol.cell_text import quoted
from cppol.config import Config
from cppol.config.data import Columns
from cppol.errors import InputError
from cppol.inputs.columns import nested
from cppol.inputs.columns.classes import ClassLayout, of_one_column, sorted_classes
from cppol.inputs.columns.extremes import Extremes, extremes
from cppol.inputs.columns.headers import Headers
from cppol.inputs.columns.labels import read_labels
from cppol.inputs.columns.nested import Entries
from cppol.inputs.columns.values import Mask, Reals, mask, numbers, texts, unreadable
from cppol.inputs.formats.requests import BATCHED
from cppol.inputs.formats.table import Chunk, Table
from cppol.inputs.rejects import Rejects
from cppol.names import AmbiguousLabel, ClassIndex
from cppol.phrases import listed

_ROUNDING = 0.005  # of each probability, as two decimals give
_WHOLE = 0.9999  # a row with this much logged has left nothing out
_NOT_ZERO = 1e-4  # stands in for a top probability of 0, so that the row keeps its top class
_UNLISTED, _UNCLEAR = -1, -2
_SEVERAL = "\0"  # stands for a list of predictions in one cell
_CATCH_ALL = 'set data.columns.catch_all = ["other"], which takes such rows'


def find_partial(table: Table, headers: Headers, settings: Columns, taken: Collection[str]) -> ClassLayout:
    """The config gives the classes. An empty layout if the file has no outputs of the model."""
    names, keys, _ = sorted_classes(table, settings.all_classes)
    found = [headers.find(settings.outputs or settings.prefix + name + settings.suffix) for name in names]
    if not (columns := tuple(filter(None, found))) or (settings.predicted and columns[0] in taken):
        return ClassLayout()
    if settings.confidence:
        confidence = headers.require(settings.confidence, "data.columns.confidence")
        layout = ClassLayout(columns=(confidence,), class_names=columns[0], logged=1)
    elif settings.predicted:
        layout = ClassLayout(columns=columns[:1], logged=0)
    elif settings.probabilities:
        layout = of_one_column(table, headers, columns[0], settings)
        if nested.usual_width(layout.unwrapped(table.head(layout.sources))):
            raise InputError(
                f"{table.file.name}: {columns[0]!r} holds lists of bare numbers, and with data.columns.top_k "
                "each needs its class. Name the column that lists them in data.columns.class_names."
            )
    else:  # an export may have no column for a class that was never among the best
        layout = ClassLayout(columns=columns, places=tuple(at for at, column in enumerate(found) if column))
    float32 = any(map(table.is_float32, layout.columns))
    return replace(layout, names=names, keys=keys, float32=float32, decimal_comma=table.decimal_comma)


def logged_in(chunk: Chunk, layout: ClassLayout, settings: Columns) -> int:
    """How many entries all of these rows log. A row whose few add up to 1 lacks none."""
    found = _entries(chunk, layout, settings, np.float64)
    counts, total = np.bincount(found.rows, minlength=1), np.bincount(found.rows, found.values, 1)
    return int(counts[(counts > 0) & (total < _WHOLE)].min(initial=counts.max() or len(layout.names)))


def read_partial(
    chunk: Chunk, layout: ClassLayout, config: Config, rejects: Rejects, float32: bool, keep: int | None
) -> tuple[Reals, Extremes]:
    """As `read_probabilities`, from each row's best `keep` entries. Those that name one class add up.

    An answer that names no class is the catch-all's. A class that is logged with no confidence gets 1.
    """
    settings, index, size = config.data.columns, config.class_index(layout.names), len(chunk.rows)
    source, where = layout.class_names or layout.columns[0], listed(layout.columns, 3)
    names, codes, rows, values = _entries(
        chunk, layout, settings, np.float32 if float32 or layout.float32 else np.float64
    )
    places = np.array([_place(name, index) for name in names], np.intp)[codes]

    def rows_with(entries: Mask) -> Mask:
        return np.bincount(rows[entries], minlength=size) > 0

    for name in layout.columns if layout.places or settings.confidence else ():
        cells = chunk.columns[name]
        rejects.add(
            unreadable(cells, numbers(cells, layout.decimal_comma)),
            f"the probability {name!r} is no number: correct it, or, {BATCHED}",
        )
    rejects.add(rows_with(places == _UNCLEAR), f"{source!r} could name several classes: {BATCHED}")
    counts = np.bincount(rows, minlength=size)
    silent = counts == 0
    if settings.probabilities:  # a cell with a number in it is unreadable, and no abstention
        cells = texts(chunk.columns[layout.columns[0]].filter(silent))
        silent[silent] = ~mask(pc.match_substring_regex(cells, r"\d"))
    if index.catch_all:
        places[places == _UNLISTED] = index.catch_all[0]
        values[np.isnan(values) & np.isin(places, index.catch_all)] = 1
    else:
        rejects.add(silent, f"{source!r} holds no answer: if the model abstained, {_CATCH_ALL}")
        strange = places == _UNLISTED
        if strange.any():  # an entry below a known class may be any token
            best = np.full(size, -np.inf)
            np.fmax.at(best, rows[~strange], values[~strange])
            strange &= ~(values <= best[rows])
        examples = quoted(listed((names[code] for code in np.unique(codes[strange])), 3))
        rejects.add(
            rows_with(strange),
            f"{source!r} names a class that the model's list lacks, such as {examples}: list all of its "
            "classes in data.columns.classes, or in data.models for a version that has run before, or, "
            f"for a fallback or an answer outside the list, {_CATCH_ALL}",
        )
    rejects.add(
        rows_with(np.isnan(values)) | ((counts == 0) & ~silent),
        f"there is no probability in {where}: give every row its top class's, or name a fallback that has "
        f"none in data.columns.catch_all; {BATCHED}",
    )
    remedy = (
        "a few logits do not give probabilities, so log those or their logarithms"
        if settings.logits
        else "divide percentages by 100, and for log-probabilities set data.columns.logits = true"
    )
    outside = (values < -1e-5) | (values > 1.001)
    rejects.add(rows_with(outside), f"a probability in {where} is outside [0, 1]: {remedy}")
    total = np.bincount(rows, values, size) + silent
    rejects.add(
        total > 1 + _ROUNDING * counts,
        "the probabilities sum to more than 1: a model that scores each class by itself can be monitored "
        "by its top class, with data.columns.predicted and data.columns.confidence",
    )
    rejects.add(
        (counts < (layout.logged or 0)) & (total < _WHOLE),
        f"it has fewer than the {layout.logged} classes of the night's first rows: log as many in each row",
    )
    kept = (places >= 0) & rejects.good[rows]
    if keep and counts.max(initial=0) > keep:
        order = np.lexsort((places, -values, rows))
        kept[order] &= np.arange(len(rows)) - (counts.cumsum() - counts)[rows[order]] < keep
    values[(total <= 0)[rows]] = _NOT_ZERO
    matrix = np.zeros((len(layout.names), size), values.dtype)
    np.add.at(matrix.ravel(), (places * size + rows)[kept], values[kept])
    matrix[index.catch_all[0] if index.catch_all else 0, silent] = 1
    return matrix, extremes(matrix)


def _entries(chunk: Chunk, layout: ClassLayout, settings: Columns, dtype: Any) -> Entries:
    """With probabilities for values. Only a prediction with no confidence has NaN."""
    first = chunk.columns[layout.columns[0]]
    if settings.predicted:
        source = layout.sources[-1]
        encoded = read_labels(chunk.columns[source], source, _SEVERAL).dictionary_encode()
        names, codes = encoded.dictionary.to_pylist(), np.asarray(encoded.indices)
        values = numbers(first, layout.decimal_comma) if layout.logged else np.ones(len(codes))
        rows = np.flatnonzero(np.array(list(map(bool, names)), np.bool_)[codes])
        found = Entries(names, codes[rows], rows, values[rows])
    elif layout.places:
        lines = [numbers(chunk.columns[name], layout.decimal_comma) for name in layout.columns]
        found = nested.entries_of([layout.names[at] for at in layout.places], lines)
    else:
        found = nested.entries(layout.unwrapped(chunk.columns), layout.ignored)
    with np.errstate(over="ignore"):
        values = found.values.astype(dtype)
        return found._replace(values=np.exp(values) if settings.logits and layout.logged != 0 else values)


def _place(name: str, index: ClassIndex) -> int:
    try:
        found = index.find_own(name)
    except AmbiguousLabel:
        return _UNCLEAR
    return found if found is not None else _UNCLEAR if name == _SEVERAL else _UNLISTED
