"""A row's other numbers: its score, its metrics, the columns of fits, and its embedding."""

import numpy as np
import pyarrow as pa

from cppol.cell_text import quoted
from cppol.config import Config
from cppol.errors import InputError
from cppol.inputs.checked import EMBEDDING, SCORE, CheckedFile, fit_key, metric_key
from cppol.inputs.columns import nested
from cppol.inputs.columns.values import Reals, numbers, texts, unreadable
from cppol.inputs.formats.table import Chunk
from cppol.inputs.rejects import Rejects
from cppol.stats.results import Floats


def number_columns(checked: CheckedFile, config: Config) -> dict[str, str]:
    """The config's name of each column of numbers to read, by its key."""
    found = {SCORE: config.score.column} if checked.classes else {}
    for name, metric in config.estimates.metrics.items():
        found[metric_key(name, "predicted")] = metric.predicted if checked.classes else None
        found[metric_key(name, "column")] = metric.column if checked.role == "anchors" else None
    of_fits = config.estimates.features if checked.classes else []
    of_fits += config.estimates.inclusions if checked.role == "anchors" else []
    found |= {fit_key(name): name for name in of_fits if fit_key(name) in checked.columns}
    return {key: name for key, name in found.items() if name}


def read_numbers(
    chunk: Chunk, checked: CheckedFile, config: Config, rejects: Rejects, float32: bool
) -> dict[str, Floats]:
    bounds = {metric_key(name, "column"): metric.bounds for name, metric in config.estimates.metrics.items()}
    found: dict[str, Floats] = {}
    for key, name in number_columns(checked, config).items():
        column = chunk.columns[checked.columns[key]]
        values = numbers(column, checked.table.decimal_comma)
        with np.errstate(over="ignore"):
            values = values.astype(np.float32) if key == SCORE and float32 else values
        if key == fit_key(name):  # a row with no number here stays, since a fit decides nothing
            found.setdefault(name, np.where(np.isfinite(values), values, np.nan).astype(np.float64))
            continue
        if key in bounds:
            found[name] = _outcomes(chunk, checked, key, values, bounds[key])
            continue
        rejects.add(~np.isfinite(values), f"{name!r} ({key}) is blank or not a finite number: fill it in")
        found[name] = values.astype(np.float64)
    return found


def _outcomes(
    chunk: Chunk, checked: CheckedFile, key: str, values: Reals, bounds: tuple[float, float]
) -> Floats:
    """Setting aside the rows that break the bounds would hide that the bounds are wrong."""
    column = chunk.columns[checked.columns[key]]
    low, high = np.array(bounds, values.dtype)  # in float32, 0.1 is above the bound 0.1
    bad = (values < low) | (values > high) | unreadable(column, values)
    if bad.any():
        cell = texts(column.filter(bad))[0].as_py()
        raise InputError(
            f"{checked.file.name}: {checked.columns[key]!r} is {quoted(repr(cell[:40]))} "
            f"in row {chunk.rows[bad][0]}, which is not a number from {bounds[0]:g} to {bounds[1]:g}. "
            f"Correct it, or widen {key.removesuffix('column')}bounds."
        )
    return np.clip(values.astype(np.float64), *bounds)


def read_embeddings(column: pa.Array, checked: CheckedFile, rejects: Rejects) -> Reals:
    values, misfits = nested.vectors(nested.unwrapped(column), checked.embedding_width)
    with np.errstate(over="ignore"):
        values = values.astype(np.float32, copy=False)
    rejects.add(
        misfits | ~np.isfinite(values).all(axis=1),
        f"{checked.columns[EMBEDDING]!r} ({EMBEDDING}) is not a list of {checked.embedding_width:,} numbers",
    )
    return values
