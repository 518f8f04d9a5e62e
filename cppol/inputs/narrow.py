"""The classes of one night and model, in a file that also holds rows of others."""

import datetime as dt
from dataclasses import replace

import numpy as np

from cppol.config import Config
from cppol.inputs.checked import MODEL, CheckedFile
from cppol.inputs.columns import nested
from cppol.inputs.columns.classes import sorted_classes
from cppol.inputs.columns.partial import logged_in
from cppol.inputs.columns.values import numbers
from cppol.inputs.formats.table import Chunk, Selection
from cppol.inputs.shards import Shard, night_chunks, of_model

_ROWS = 2000


def narrowed(checked: CheckedFile, config: Config, day: dt.date, model: str | None) -> CheckedFile:
    """The file with only the classes that this night's rows of this model fill in.

    A long table's other columns are of classes that came later or went earlier. They are left out only
    if the rest sum to 1, since otherwise the blanks are a fault, and the rows should be rejected.
    A partial log keeps its classes, and learns how many of them a row has.
    """
    layout, settings = checked.layout, config.data.columns
    if settings.partial:
        if not layout.names or layout.logged is not None:
            return checked
        chunk = _first_rows(checked, config, day, model)
        logged = logged_in(chunk, layout, settings) if chunk else len(layout.names)
        return replace(checked, layout=replace(layout, logged=logged))
    mixed = checked.has_model or checked.is_shared
    if not mixed or not layout.names or layout.places or config.data.columns.logits:
        return checked
    if (chunk := _first_rows(checked, config, day, model)) is None:
        return checked
    if len(layout.columns) > 1:
        classes = list(layout.names)
        matrix = np.stack([numbers(chunk.columns[it], checked.table.decimal_comma) for it in layout.columns])
    else:
        column = layout.unwrapped(chunk.columns)
        classes = nested.keys_of(column, layout.ignored)
        matrix = nested.by_class(column, classes, np.float64, layout.ignored)[0]
    filled = np.flatnonzero(~np.isnan(matrix).all(axis=1))
    if len(filled) < 2 or {classes[place] for place in filled} == set(layout.names):
        return checked
    if np.mean(np.abs(matrix[filled].clip(-9, 9).sum(axis=0) - 1) < 0.05) < 0.9:
        return checked
    names, keys, order = sorted_classes(checked.table, [classes[place] for place in filled])
    columns = tuple(layout.columns[filled[at]] for at in order) if layout.columns[1:] else layout.columns
    return replace(checked, layout=replace(layout, names=names, keys=keys, columns=columns))


def _first_rows(checked: CheckedFile, config: Config, day: dt.date, model: str | None) -> Chunk | None:
    classes = checked.layout.columns
    columns = checked.layout.sources + ((checked.columns[MODEL],) if checked.has_model else ())
    selection = Selection(
        columns, frozenset(classes if classes[1:] else ()), _ROWS, glance=not checked.table.where
    )
    for chunk, undated in night_chunks(Shard(checked, checked.rows), config, day, selection):
        if (ours := of_model(chunk, undated, checked, model)[0] & ~undated).any():
            return chunk.keep(ours)
    return None
