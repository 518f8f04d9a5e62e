"""The settings that read a user's files, and sentences that say what was assumed."""

import posixpath
import re
from contextlib import suppress
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np

from cppol.config.patterns import has_date
from cppol.errors import InputError
from cppol.inputs.columns import timestamps
from cppol.inputs.columns.headers import is_index
from cppol.inputs.columns.values import is_text
from cppol.inputs.formats.header import listed
from cppol.inputs.guess.paths import generalised, located, partners, says_pool
from cppol.inputs.guess.probabilities import Candidate, find_probabilities, list_order
from cppol.inputs.guess.sample import Sample
from cppol.names import canonical, folded, trimmed
from cppol.phrases import plural
from cppol.store.folders import Folder

_IDS = ("id", "uuid", "request_id", "prediction_id", "row_id", "event_id", "example_id", "sample_id", "key")
_LABELS = (
    *("label", "true_label", "y_true", "ground_truth", "gold_label", "gold", "truth", "actual_label"),
    *("actual", "true_class", "target", "y"),
)
_LABELS_OR_PREDICTIONS = ("class", "category", "intent")  # labels only in a file that is given as anchors
_MODELS = ("model", "model_version", "model_name", "model_id")
_TIMES = re.compile(r"(.*[_ ])?(timestamp|time|ts|date|datetime|dt|day|at)")
# Of the prediction, unlike a signup_date.
_EVENT = (
    "created|event|logged|log|predicted|prediction|scored|received|request|requested|inference|served|sent"
)
EVENT_TIMES = re.compile(rf"(({_EVENT})[_ ])?(timestamp|time|ts|date|datetime|dt|day|at)")
_TEXTS = ("text", "utterance", "message", "query", "sentence", "content", "body", "prompt", "input", "title")


def guess_settings(
    monitor: Folder, pool: str | None, anchors: str | None
) -> tuple[dict[str, Any], tuple[str, ...]]:
    """Nested settings for files like these, and what was assumed. It never sets anchor_sampling."""
    said: list[str] = []
    found = _samples(monitor, pool, anchors, said)
    if not found:
        return {}, ()
    data: dict[str, Any] = {}
    together = len({posixpath.dirname(sample.file.name) for sample, _ in found.values()}) < len(found)
    for key, (sample, name) in found.items():
        data[key] = generalised(monitor, sample.file, name, together)
        said.append(f"The {key} are read from {data[key]}.")
        said += [f"In {sample.file.name}, {note}." for note in sample.table.notes]
    samples = {key: found[key][0] for key in sorted(found, reverse=True)}  # the pool first
    columns = _named_columns(samples, said)
    probabilities = _probabilities(samples, columns, said)
    undated = [sample for key, sample in samples.items() if not has_date(data[key])]
    if undated:
        columns |= _timestamp(undated, said)
    if "timestamp" not in columns and len(undated) == len(samples):
        said.append("The paths have no date, so the files make a single night.")
    elif "timestamp" not in columns and undated:
        said.append(f"{undated[0].file.name} has no date in its path, so every night reads it.")
    if "pools" in samples and (text := _text(samples["pools"], {*columns.values(), *probabilities.columns})):
        data["show"] = [trimmed(text)]
        said.append(f"The labeling team will see the column {text!r}.")
    data["columns"] = {key: trimmed(name) for key, name in columns.items()} | probabilities.settings
    return {"data": data}, tuple(said)


def _samples(
    monitor: Folder, pool: str | None, anchors: str | None, said: list[str]
) -> dict[str, tuple[Sample, str]]:
    given = {key: located(monitor, at) for key, at in (("pools", pool), ("anchors", anchors)) if at}
    found = {key: (Sample.of(file), name) for key, (file, name) in given.items()}
    if len(found) != 1:
        return found
    ((key, (sample, name)),) = found.items()
    # A pool's `label` may be the model's prediction, so a path that says "pool" is believed.
    if key == "pools" and _is_labeled(sample) and not says_pool(name):
        key, found = "anchors", {"anchors": (sample, name)}
        said.append(f"{sample.file.name} has labels, so it is taken for anchors.")
    other = "anchors" if key == "pools" else "pools"
    for file in partners(monitor, sample.file.name, key == "pools"):
        with suppress(InputError):  # a namesake that is no table
            partner = Sample.of(file)
            if other == "pools" or partner.first(_LABELS + _LABELS_OR_PREDICTIONS):
                said.append(f"{file.name} was found beside it, and is taken for the {other}.")
                return found | {other: (partner, file.name)}
    said.append(f"No {other} were found beside it: put them in {other}/DATE/, or set data.{other}.")
    return found


def _is_labeled(sample: Sample) -> bool:
    label = sample.first(_LABELS)
    return label is not None and len(sample.words(label)) > len(sample.columns[label]) / 2


def _named_columns(samples: dict[str, Sample], said: list[str]) -> dict[str, str]:
    first = next(iter(samples.values()))
    shared = [name for name in first.columns if all(it.headers.find(name) for it in samples.values())]
    likely = [name for wanted in _IDS if (name := first.headers.find(wanted)) in shared]
    likely += [name for name in shared if re.search(r"(?i:[_ ]id)$|[a-z]I[dD]$", name.strip())]
    likely += [name for name in shared if is_index(name)]
    # An id may come again on another day, but a user's id does so far more often.
    distinct = {name: len(set(first.words(name))) for name in likely if name}
    if not (row_id := first.headers.find("id") or max(distinct, key=distinct.__getitem__, default=None)):
        raise InputError(
            f"{first.file.name} has no column that looks like an id, in anchors and pool alike; it has "
            f"{listed(first.columns)}. Add a column 'id', or run init without --from and set data.columns.id."
        )
    columns = {"id": row_id}
    if anchors := samples.get("anchors"):
        columns["label"] = _label(anchors, samples.get("pools"), row_id)
    if model := first.first(_MODELS):
        columns["model"] = model
    said += [f"The {key} is in the column {name!r}." for key, name in columns.items()]
    if anchors and anchors is not first and first.headers.find(columns["label"]):
        rivals = [name for name in anchors.columns if not first.headers.find(name)]
        said.append(
            f"Check this: the pool has {columns['label']!r} too, so it may be the model's prediction. "
            "data.columns.label must name the true class"
            + (f", perhaps {listed(rivals)}." if rivals else ".")
        )
    return columns


def _label(anchors: Sample, pool: Sample | None, row_id: str) -> str:
    rest = [name for name in anchors.columns if folded(name) != folded(row_id) and not is_index(name)]
    names = _LABELS + _LABELS_OR_PREDICTIONS
    # A column that the pool has too is more likely the model's prediction.
    own = tuple(name for name in names if not (pool and pool.headers.find(name)))
    if label := anchors.first(own + names) or (rest[0] if len(rest) == 1 else None):
        return label
    raise InputError(
        f"{anchors.file.name} has no column that looks like a label; it has {listed(anchors.columns)}. "
        "Name it 'label', or run init without --anchors and set data.columns.label."
    )


def _probabilities(samples: dict[str, Sample], columns: dict[str, str], said: list[str]) -> Candidate:
    anchors = samples.get("anchors")
    labels = set(map(canonical, anchors.words(columns["label"]))) if anchors else set()
    found = {
        key: find_probabilities(it, {it.headers.find(name) or "" for name in columns.values()}, labels)
        for key, it in samples.items()
    }
    key, sample = next(iter(samples.items()))
    if not (best := found[key]):
        raise InputError(
            f"{sample.file.name} has no columns that look like a model's probabilities; it has "
            f"{listed(sample.columns)}. Give --from a file with a probability for every class."
        )
    classes = plural(best.values.shape[1], "class", "classes")
    where = (
        f"the columns {listed(best.columns, 3)}" if best.columns[1:] else f"the column {best.columns[0]!r}"
    )
    said.append(f"The model has {classes}, in {where}.")
    if not best.classes:
        labeled = found.get("anchors")
        ordered = (samples["anchors"], columns["label"], labeled) if labeled else (sample, None, best)
        best.settings["classes"], how = list_order(*ordered)
        said.append(f"The classes {listed(best.settings['classes'], 4)} are {how}.")
    if labels and best.classes and not labels & set(map(canonical, best.classes)):
        said.append(f"Check this: no anchor's label is among the classes, such as {best.classes[0]!r}.")
    if not best.sums_to_one and best.are_logits:
        best.settings["logits"] = True
        said.append("The numbers are not probabilities, so they are read as logits.")
    elif not best.sums_to_one:
        said.append("The numbers do not sum to 1. If they are logits, set data.columns.logits = true.")
    if "anchors" in found and not found["anchors"]:
        said.append("The anchors have no probabilities, so they take them from that day's pool, by id.")
    return best


def _timestamp(undated: list[Sample], said: list[str]) -> dict[str, str]:
    named = [name for name in undated[0].columns if _TIMES.fullmatch(folded(name))]
    for name in filter(lambda name: EVENT_TIMES.fullmatch(folded(name)), named):
        days = timestamps.days(undated[0].columns[name], ZoneInfo("UTC"), None)
        # A small number in a column such as response_time would pass for a spreadsheet's day.
        readable = (days > np.datetime64("2000")).sum() > 0.9 * len(days)
        if readable and all(it.headers.find(name) for it in undated):
            if undated[0].is_whole and len(np.unique(days)) == 1:
                return {}
            said.append(f"The column {name!r} cuts the rows into nights, in the monitor's time zone.")
            return {"timestamp": name}
    if named:
        said.append(
            f"To cut them into nights by {named[0]!r}, anchors and pool both need it: set "
            "data.columns.timestamp, and timestamp_format if it is not written as 2026-03-01."
        )
    return {}


def _text(sample: Sample, taken: set[str]) -> str | None:
    prose = (
        name
        for name, column in sample.columns.items()
        if name not in taken
        and is_text(column.type)
        and sum(len(cell.split()) > 2 for cell in sample.words(name)) > len(column) / 2
    )
    return sample.first(_TEXTS) or next(prose, None)
