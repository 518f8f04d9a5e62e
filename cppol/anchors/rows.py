"""A batch of anchors, reduced to a frame of a few numbers a row.

Beside `_COLUMNS` a frame has `metric:NAME`, `predicted:NAME`, `inclusion:COLUMN` and `feature:COLUMN`, and,
where they are needed, an array for each row in `probabilities` and `embedding`. On their own night, novel
anchors have their `text`, to illustrate topics.
"""

import re
from collections.abc import Sequence
from functools import cache

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from cppol.anchors.thresholds import set_method
from cppol.cell_text import quoted
from cppol.config import Config
from cppol.errors import InputError
from cppol.inputs import Batch, CheckedFile, Version
from cppol.inputs.columns.values import taken, texts
from cppol.missing import DOUBTFUL_LABELS, looks_unanswered
from cppol.names import AmbiguousLabel, ClassIndex, canonical
from cppol.records.cells import ACCEPTED, GAP, NOVEL_LABEL
from cppol.records.night_classes import NightClasses
from cppol.stats.conformal.sets import RULED_OUT, class_scores
from cppol.stats.results import Floats, Ints

LONGEST_TEXT = 400  # characters; the start of a message says what it is about
_COLUMNS = {
    "id": str,
    "name": str,  # the label as written
    "version": str,  # the key of the version that scored it, whose classes `label` and `predicted` count
    "model": str,  # that version's name
    "segment": str,
    "label": int,
    "predicted": int,
    "confidence": float,
    "total": float,
    "conformity": float,
    "score": float,
    "from_pool": bool,
}


def no_anchors(config: Config) -> pd.DataFrame:
    metrics = config.estimates.metrics
    names = [f"metric:{name}" for name in metrics]
    names += [f"predicted:{name}" for name, metric in metrics.items() if metric.predicted]
    names += [f"inclusion:{name}" for name in config.estimates.inclusions]
    return _empty(*names, *(f"feature:{name}" for name in config.estimates.features))


@cache
def _empty(*numbers: str) -> pd.DataFrame:
    kinds = _COLUMNS | dict.fromkeys(numbers, float)
    return pd.DataFrame({name: pd.Series(dtype=kind) for name, kind in kinds.items()})


def stacked(frames: Sequence[pd.DataFrame], config: Config) -> pd.DataFrame:
    return pd.concat([frame for frame in frames if len(frame)] or [no_anchors(config)], ignore_index=True)


def raw_scores(batch: Batch, config: Config) -> Floats:
    column = config.score.column
    return batch.numbers[column] if column else 1 - batch.top_known.astype(np.float64)


def score_name(config: Config) -> str:
    """Stored anchors serve only nights whose score has the same name."""
    default, catch_all = "none" if config.scoreless else "1 − max p", config.data.columns.catch_all
    name = "adaptive score" if config.score.embedding else config.score.column or default
    return f"{name} (catch-all: {', '.join(catch_all)})" if catch_all else name


def scaled(values: Floats, bounds: tuple[float, float]) -> Floats:
    return np.clip((values - bounds[0]) / (bounds[1] - bounds[0]), 0, 1)


def label_codes(names: Sequence[str], index: ClassIndex, file: str) -> Ints:
    """A class's index, NOVEL_LABEL, ACCEPTED or GAP for each label."""
    try:
        found = {name: GAP if _is_gap(name, index, file) else index.find(name) for name in set(names)}
    except AmbiguousLabel as error:
        raise InputError(
            f"{file}: the label {quoted(repr(error.label))} could be the class "
            f"{' or '.join(map(repr, error.classes))}. Write it as the model does."
        ) from None
    codes = {name: NOVEL_LABEL if at is None or at in index.catch_all else at for name, at in found.items()}
    codes |= {name: ACCEPTED for name, at in found.items() if at is None and index.accepted(name)}
    return np.array([codes[name] for name in names], dtype=np.int64)


def as_written(rows: pd.DataFrame, index: ClassIndex) -> pd.DataFrame:
    """A night's own anchors, with a catch-all's class in place of NOVEL_LABEL."""
    if not index.catch_all:
        return rows
    names = rows["name"][rows["label"] == NOVEL_LABEL]
    found = names.map({name: index.find(name) for name in set(names)}).reindex(rows.index)
    found = found.where(found.isin(index.catch_all))
    return rows.assign(label=found.astype(float).fillna(rows["label"]).astype(np.int64))


def _is_gap(label: str, index: ClassIndex, file: str) -> bool:
    """Also a mark for no answer, several classes in one cell, and a class after words that may deny it.

    An alias or a class's name overrules.
    """
    if index.is_gap(label):
        return True
    if index.find(label) is not None or index.is_declared(label):
        return False
    if (key := canonical(index.meant(label))) in DOUBTFUL_LABELS:
        raise InputError(
            f'{file}: the label "{key}" could mean a row with no label, or one of no known class. '
            f'In labeling.aliases, add "{key}" = "?" for the first, or "{key}" = "NOVEL" for the second.'
        )
    parts = [index.find(part) for part in re.split("[#|;,\n]", label.strip("[]{}")) if part.strip()]
    led_in = ": " in label and index.find(label.rpartition(": ")[2]) is not None
    return looks_unanswered(key) or led_in or (len(parts) > 1 and None not in parts)


def relabeled(rows: pd.DataFrame, labels: Ints) -> pd.DataFrame:
    """Stored anchors under these labels. Their probabilities are gone, so a changed one conforms least."""
    changed = labels != rows["label"].to_numpy()
    rows = rows.assign(label=labels, conformity=rows["conformity"].mask(changed, RULED_OUT))
    return rows.assign(covered=rows["covered"].mask(changed)) if "covered" in rows else rows


def of_version(anchors: pd.DataFrame, version: Version, logged: int | None, config: Config) -> pd.DataFrame:
    """Those that this version scored, for a log of so many classes a row.

    A stored anchor has in `logged` how many its own log had. If that is more, only its top class is sure to
    be among the fewer.
    """
    rows = anchors[anchors["version"] == version.key]
    if logged is None or "logged" not in rows:
        return rows
    cut, catch_all = rows["logged"] > logged, config.class_index(version.classes).catch_all
    if logged <= len(catch_all) and not config.score.column:  # such a log may show no known class
        rows = rows.assign(score=rows["score"].mask(cut & rows["predicted"].isin(catch_all), 1.0))
    wrong = cut & (rows["label"] != rows["predicted"])
    return rows.assign(conformity=rows["conformity"].mask(wrong, RULED_OUT), logged=logged)


def in_night_classes(anchors: pd.DataFrame, classes: NightClasses) -> pd.DataFrame:
    """With `label` and `predicted` as places in the night's list of classes."""
    if classes.are_shared:
        return anchors
    models = anchors["model"].to_numpy()
    return anchors.assign(
        **{name: classes.from_own(anchors[name].to_numpy(), models) for name in ("label", "predicted")}
    )


def label_rows(batch: Batch, checked: CheckedFile, index: ClassIndex, config: Config) -> pd.DataFrame:
    """What the anchor file itself says."""
    assert batch.labels is not None
    names, file = batch.labels.to_pylist(), checked.file.name
    rows = pd.DataFrame(
        {"id": batch.ids.to_pylist(), "name": names, "label": label_codes(names, index, file)}
    )
    for name, metric in config.estimates.metrics.items():
        rows[f"metric:{name}"] = scaled(batch.numbers[metric.column], metric.bounds)
    for name in config.estimates.inclusions:
        rows[f"inclusion:{name}"] = batch.numbers_or_blanks(name)
    return rows.assign(file=file, from_pool=not checked.classes)


def scored_rows(
    labels: pd.DataFrame, batch: Batch, at: Ints, config: Config, keep_probabilities: bool
) -> pd.DataFrame:
    """Join labels to the model's outputs in these rows of a batch."""
    assert batch.probabilities is not None
    probabilities, top = batch.probabilities[:, at], batch.top[at]
    own_class = np.arange(len(labels)), np.maximum(labels["label"].to_numpy(), 0)
    columns: dict[str, object] = {
        "version": np.array([version.key for version in batch.versions], object)[batch.version[at]],
        "model": batch.names(at),
        "segment": "" if batch.segments is None else batch.segments.to_numpy(zero_copy_only=False)[at],
        "predicted": batch.predicted[at].astype(np.int64),
        "confidence": top.astype(np.float64),
        "total": probabilities.sum(axis=0, dtype=np.float64),
        "conformity": class_scores(probabilities.T, set_method(config.conformal))[own_class],
        "score": raw_scores(batch, config)[at],
    }
    for name, metric in config.estimates.metrics.items():
        if metric.predicted:
            columns[f"predicted:{name}"] = scaled(batch.numbers[metric.predicted][at], metric.bounds)
    columns |= {f"feature:{name}": batch.numbers_or_blanks(name)[at] for name in config.estimates.features}
    for column in taken(batch.shown, at).values():
        said = pc.utf8_slice_codeunits(texts(column), 0, LONGEST_TEXT).to_numpy(zero_copy_only=False)
        columns["text"] = np.where(labels["label"] == NOVEL_LABEL, said, "")
    if keep_probabilities:
        columns["probabilities"] = list(probabilities.T.copy())
    if batch.embeddings is not None:
        columns["embedding"] = list(batch.embeddings[at])
    return pd.concat([labels.reset_index(drop=True), pd.DataFrame(columns)], axis=1)
