"""A night's calibration, for the serving process. It imports only NumPy."""

import datetime as dt
import json
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from cppol.errors import InputError
from cppol.stats.conformal.sets import PROBABILITY_RANGE, final_sets, row_maxima, row_slices
from cppol.stats.results import Bools, Floats, Ints

FORMAT = 1
_CELLS_AT_ONCE = 1 << 18
_DECISIONS = np.array(["known", "novel", "fallback"], object)
_BITS = {4: (np.uint32, np.float32(1).view(np.uint32)), 8: (np.uint64, np.float64(1).view(np.uint64))}


@dataclass(frozen=True, eq=False)
class Prediction:
    """For one row, each field lacks the first dimension."""

    decision: NDArray[np.object_]  # "known", "novel" or "fallback"
    sets: Bools  # rows by classes; a NOVEL row has none
    p_value: Floats


@dataclass(frozen=True, repr=False)
class Predictor:
    """Gives a live row the decision, set and p-value that its night would store for it."""

    model: str | None  # the version's name
    classes: tuple[str, ...]  # in the order of the log's columns or list
    night: dt.date
    method: str
    quantiles: tuple[float | None, ...]  # one, or one for each class; None is infinite
    threshold: float | None
    anchor_scores: tuple[float, ...]  # sorted
    precedence: tuple[int, ...]  # the classes' places; of two that tie, the earlier here is the better
    catch_all: tuple[int, ...]
    logged: int | None  # of a partial log: the classes a row; 0 is only a name
    float32: bool
    own_score: str | None  # the log's column with it

    @property
    def age(self) -> dt.timedelta:
        """Since its night."""
        return dt.datetime.now(dt.UTC).date() - self.night

    def __repr__(self) -> str:
        return f"Predictor(model={self.model!r}, classes={len(self.classes)}, night={self.night})"

    @classmethod
    def load(cls, path: str | os.PathLike[str], model: str | None = None) -> Self:
        """`model` names the version that this process serves. A file with several needs it."""
        try:
            return cls.from_json(Path(path).read_bytes(), model)
        except OSError as error:
            raise InputError(f"Cannot read the predictor {path}: {error.strerror}.") from None

    @classmethod
    def from_json(cls, text: str | bytes, model: str | None = None) -> Self:
        try:
            found = json.loads(text)
            if found["format"] != FORMAT:
                raise InputError(f"The predictor has format {found['format']}. Upgrade cppol to read it.")
            versions = {one["model"]: one for one in found["versions"]}
            if model not in versions and (model is not None or len(versions) > 1):
                raise InputError(
                    f"The predictor has the versions {list(versions)}. Give one of them as `model`."
                )
            fields = versions[model] if model in versions else found["versions"][0]
            if "refusal" in fields:
                raise InputError(fields["refusal"])
            fields |= {name: tuple(one) for name, one in fields.items() if isinstance(one, list)}
            fields["night"] = dt.date.fromisoformat(fields["night"])
            return cls(**fields)
        except (ValueError, LookupError, TypeError):
            raise InputError("That is not a predictor's file, or it is cut off. Copy it again.") from None

    def save(self, path: str | os.PathLike[str]) -> None:
        Path(path).write_bytes(as_json([self]))

    def predict(self, probabilities: Any, scores: ArrayLike | None = None) -> Prediction:
        """For rows by `classes`, or one row. A frame's columns, or a dict's keys, are matched by name.

        With a log of the top classes, a class that is left out or 0 was not among them.
        """
        table = self._table(probabilities)
        rows = table.reshape(-1, len(self.classes))
        own = self._own_scores(scores, len(rows))
        sets, codes, found = np.empty(rows.shape, np.bool_), np.empty(len(rows), np.int8), np.empty(len(rows))
        for part in row_slices(rows, _CELLS_AT_ONCE):
            some = self._as_logged(rows[part])
            top = _checked_tops(some)
            if self.catch_all:
                top = np.delete(some, self.catch_all, axis=1).max(axis=1, initial=0)
            found[part] = 1 - top.astype(np.float64) if own is None else own[part]
            beyond = found[part] > (np.inf if self.threshold is None else self.threshold)
            sets[part], codes[part] = final_sets(
                some, self._limits, self.method, beyond, self.catch_all, self._order
            )
        size, one = len(self._scores) + 1, 0 if table.ndim == 1 else slice(None)
        return Prediction(_DECISIONS[codes[one]], sets[one], (size - self._below(found)[one]) / size)

    def _below(self, scores: Floats) -> Ints:
        """The anchors below each score. To sort many scores first takes half the time in all."""
        if len(scores) == 1:
            return self._scores.searchsorted(scores)
        below = np.empty(len(scores), np.int64)
        for part in row_slices(scores[:, None]):
            order = scores[part].argsort()
            below[part][order] = self._scores.searchsorted(scores[part][order])
        return below

    def _table(self, given: Any) -> NDArray[np.floating[Any]]:
        rows = [given] if isinstance(given, Mapping) else given
        if isinstance(rows, Sequence) and rows and isinstance(rows[0], Mapping):
            table = np.array([self._by_name(row) for row in rows])
            given = table[0] if isinstance(given, Mapping) else table
        elif names := [name for name in getattr(given, "columns", ()) if isinstance(name, str)]:
            prefix = "" if set(names) >= set(self.classes) else "p_"
            if lacking := [name for name in self.classes if prefix + name not in names]:
                raise InputError(f"The frame has no column for the class {lacking[0]!r}.")
            given = given[[prefix + name for name in self.classes]]
        try:
            table = np.asarray(given)
            table = table.astype(
                np.float32 if self.float32 or table.dtype == np.float32 else float, copy=False
            )
        except (TypeError, ValueError):
            raise InputError("The probabilities must be numbers, in rows of one length.") from None
        if table.ndim not in (1, 2) or table.shape[-1] != len(self.classes):
            raise InputError(
                f"The probabilities have the shape {table.shape}. Give rows of {len(self.classes):,}, in the "
                "order of `classes`."
            )
        return table

    def _by_name(self, row: Mapping[Any, float]) -> list[float]:
        found = dict.fromkeys(self.classes, np.nan if self.logged is None else 0.0)
        for name, chance in row.items():
            if str(name) in found:
                found[str(name)] = chance
            elif self.logged is not None and self.catch_all:
                found[self.classes[self.catch_all[0]]] += chance
            else:
                raise InputError("A row names a class that is not among the predictor's `classes`.")
        return list(found.values())

    def _own_scores(self, scores: ArrayLike | None, rows: int) -> Floats | None:
        if self.own_score is None and scores is None:
            return None
        if self.own_score is None or scores is None:
            wanted = f"each row's `{self.own_score}` as" if self.own_score else "no"
            raise InputError(f"This predictor takes {wanted} `scores`.")
        found = np.atleast_1d(np.asarray(scores, np.float32 if self.float32 else float)).astype(np.float64)
        if found.shape != (rows,) or not np.isfinite(found).all():
            raise InputError(f"`scores` must have a finite number for each of the {rows:,} rows.")
        return found

    def _as_logged(self, rows: NDArray[np.floating[Any]]) -> NDArray[np.floating[Any]]:
        """The anchors were cut to the log's few classes, so a live row must be too."""
        if self.logged is None or not np.isfinite(rows).all() or rows.min() < PROBABILITY_RANGE[0]:
            return rows
        best = self._order[np.argsort(-rows[:, self._order], axis=1, kind="stable")[:, : max(self.logged, 1)]]
        cut = np.zeros_like(rows)
        np.put_along_axis(cut, best, np.take_along_axis(rows, best, 1) if self.logged else 1, 1)
        return cut

    @cached_property
    def _limits(self) -> tuple[float, ...]:
        return tuple(np.inf if value is None else value for value in self.quantiles)

    @cached_property
    def _order(self) -> Ints:
        return np.array(self.precedence)

    @cached_property
    def _scores(self) -> Floats:
        return np.array(self.anchor_scores)


def _checked_tops(rows: NDArray[np.floating[Any]]) -> NDArray[np.floating[Any]]:
    """Each row's greatest probability.

    Read as unsigned integers, floats from 0 to 1 keep their order, and all others and NaN come after them.
    So one pass finds the tops and checks the range.
    """
    bits, one = _BITS[rows.itemsize]
    if (highest := row_maxima(rows.view(bits))).max() <= one:
        return highest.view(rows.dtype)
    top: NDArray[np.floating[Any]] = rows[np.arange(len(rows)), rows.argmax(axis=1)]
    if not (top.max() <= PROBABILITY_RANGE[1] and rows.min() >= PROBABILITY_RANGE[0]):
        raise InputError("A probability is NaN, or outside [0, 1]. For logits, give their softmax.")
    return top


def as_json(versions: Sequence[Predictor | Mapping[str, object]], source: str = "") -> bytes:
    """A version with no predictor has its `model` and a `refusal`."""
    lines = [
        {name: getattr(one, name) for name in one.__dataclass_fields__} if isinstance(one, Predictor) else one
        for one in versions
    ]
    return json.dumps({"source": source, "format": FORMAT, "versions": lines}, default=str).encode()
