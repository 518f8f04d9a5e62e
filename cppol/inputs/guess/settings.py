"""The settings that read a user's files, and sentences that say what was assumed."""

import posixpath
import re
from contextlib import suppress
from typing import Any
from zoneinfo import ZoneInfo

import numpy as np

from cppol.config.data import UNDECIDED
from cppol.config.patterns import has_date
from cppol.errors import InputError
from cppol.inputs.columns import timestamps
from cppol.inputs.columns.fields import field_names
from cppol.inputs.columns.headers import is_index
from cppol.inputs.columns.values import Reals, is_text, texts
from cppol.inputs.formats.delimited import DelimitedTable
from cppol.inputs.guess.classes import is_prediction, list_order, named_classes
from cppol.inputs.guess.partial import guess_partial
from cppol.inputs.guess.paths import generalised, located, partners, says_pool
from cppol.inputs.guess.probabilities import Candidate, candidates, one_number
from cppol.inputs.guess.sample import Sample, last_name
from cppol.names import canonical, folded, trimmed
from cppol.phrases import listed, plural
from cppol.store.folders import Folder

_IDS = ("id", "uuid", "request_id", "prediction_id", "row_id", "event_id", "example_id", "sample_id", "key")
_LABELS = (
    *("label", "true_label", "y_true", "ground_truth", "gold_label", "gold", "truth", "actual_label"),
    *("actual", "true_class", "target", "y"),
)
_LABELS_OR_PREDICTIONS = ("class", "category", "intent")  # labels only in a file that is given as anchors
_MODELS = ("model", "model_version", "model_name", "model_id")
# As in v2, intents-v1.3, 7, 1.4.0, a date or a commit.
_VERSION = re.compile(r"(^|[\W_])v\d|^\d[\d.]*$|\d\.\d+\.\d|20\d\d-?\d\d-?\d\d|\b[0-9a-f]{7,}$")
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
    if any(isinstance(it.table, DelimitedTable) and it.table.backslash for it in samples.values()):
        data["csv"] = {"backslash": True}
        said.append("A backslash escapes a quote or a delimiter inside a cell.")
    for key in [key for key, it in samples.items() if it.table.headless and not it.first(_IDS)]:
        said.append(f"{samples.pop(key).file.name} has no header row: name its columns in data.csv.header.")
    if not samples:
        return {"data": data}, tuple(said)
    columns = _named_columns(samples, said)
    probabilities, used = _probabilities(samples, columns, said)
    undated = [sample for key, sample in samples.items() if not has_date(data[key])]
    if undated:
        columns |= _timestamp(undated, said)
    if "timestamp" not in columns and len(undated) == len(samples):
        said.append("The paths have no date, so the files make a single night.")
    elif "timestamp" not in columns and undated:
        said.append(f"{undated[0].file.name} has no date in its path, so every night reads it.")
    if "pools" in samples and (text := _text(samples["pools"], {*columns.values(), *used})):
        data["show"] = [trimmed(text)]
        said.append(f"The labeling team will see the column {text!r}.")
    data["columns"] = {key: trimmed(name) for key, name in columns.items()} | probabilities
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
    row_id = first.headers.find("id") or _row_id(first, shared)
    columns = {"id": row_id}
    if anchors := samples.get("anchors"):
        columns["label"] = _label(anchors, samples.get("pools"), row_id)
    if model := first.first(_MODELS):
        values = list(dict.fromkeys(first.words(model)))
        is_clear = len(values) < 2 or "version" in folded(model) or all(map(_VERSION.search, values))
        columns["model"] = model if is_clear else UNDECIDED
        if not is_clear:
            said.append(
                f"The column {model!r} holds {listed(values, 3)}. Are those versions of your model? If so, "
                f'set data.columns.model = "{model}"; if not, set it to "".'
            )
    named = {key: name for key, name in columns.items() if key != "label" and name not in ("", UNDECIDED)}
    said += [f"The {key} is in the column {name!r}." for key, name in named.items()]
    said += [] if row_id else ["No column looks like an id (data.columns.id), so rows go by their numbers."]
    return columns


def _row_id(sample: Sample, shared: list[str]) -> str:
    """By its name, or else by its values; "" if there is none."""
    likely = [name for wanted in _IDS for name in shared if last_name(name) == wanted]
    likely += [name for name in shared if last_name(name).endswith("_id")]
    likely += [name for name in shared if is_index(name) and sample.words(name)]
    # An id may come again on another day, but a user's id does so far more often.
    distinct = {name: len(set(sample.words(name))) for name in likely}
    best = max(distinct, key=distinct.__getitem__, default="")
    if best and (last_name(best) in _IDS or is_index(best) or distinct[best] == len(sample.words(best))):
        return best
    for name in shared:
        words, values = sample.words(name), sample.numeric.get(name)
        if len(set(words)) == len(sample.columns[name]) > 1 and not _TIMES.fullmatch(last_name(name)):
            counts = values is None or (np.diff(values) > 0).all() or values.min() > 1e6
            if counts and all(re.fullmatch(r"[\w-]*\d[\w-]*|[\w-]{16,}", word) for word in words):
                return name
    return ""


def _label(anchors: Sample, pool: Sample | None, row_id: str) -> str:
    """By its name; "" if that does not tell."""
    rest = [name for name in anchors.columns if folded(name) != folded(row_id) and not is_index(name)]
    names = _LABELS + _LABELS_OR_PREDICTIONS
    # A column that the pool has too is more likely the model's prediction.
    own = tuple(name for name in names if not (pool and pool.first((name,))))
    return anchors.first(own) or anchors.first(names) or (rest[0] if len(rest) == 1 else "")


def _probabilities(
    samples: dict[str, Sample], columns: dict[str, str], said: list[str]
) -> tuple[dict[str, Any], tuple[str, ...]]:
    """Their settings and columns. It also settles the label, which the classes help to tell."""
    anchors, sample = samples.get("anchors"), next(iter(samples.values()))
    label = columns.get("label")
    labels = set(map(canonical, anchors.labels(label))) if anchors and label else set()
    taken = {
        it: {it.headers.find(name) or "" for name in columns.values() if name} for it in samples.values()
    }
    ranked = {it: candidates(it, taken[it], labels) for it in samples.values()}
    found = {it: ranked[it][0] for it in ranked if ranked[it]}
    if partial := guess_partial(sample, taken[sample], found.get(sample), labels, sample is not anchors):
        said.append(partial[2])
        if anchors and not anchors.headers.find(partial[1][0]):
            _refuse_row_numbers(anchors, columns["id"])
        if anchors and (not label or label in partial[1]):
            columns["label"] = ""
            said.append("Set data.columns.label to the anchors' column of the true class.")
        return partial[:2]
    if not (best := found.get(sample)):
        if not (single := one_number(sample, taken[sample])):
            said.append(f"No column looks like probabilities, among {listed(sample.columns, 20)}.")
            return {"probabilities": ""}, ()
        said.append(f"The only probability is in {single!r}: name the two classes in data.columns.classes.")
        return {"probabilities": single}, (single,)
    said.append(f"The model has {plural(best.values.shape[1], 'class', 'classes')}, in {_where(best)}.")
    if anchors:
        columns["label"] = label = _true_label(samples, columns, found, said)
    if anchors and anchors not in found:
        _refuse_row_numbers(anchors, columns["id"])
        said.append("The anchors have no probabilities, so they take them from that day's pool, by id.")
    settings = dict(best.settings)
    if "probabilities" in settings and any(it.batched for it in found):
        settings["batched"] = True
        said.append("Some rows hold several inputs, and each input is read as a row.")
    if rival := next((it for it in ranked[sample] if _rivals(best, it)), None):
        said.append(
            f"There are probabilities in {_where(rival)} too. Set data.columns.probabilities to the column "
            "of the model to monitor, or remove it and set data.columns.prefix."
        )
        return {"probabilities": ""}, best.columns
    if not best.classes:
        classes, how = list_order(*_labeled_rows(samples, columns, found))
        settings |= {"classes": classes} if classes else {}
        said.append(how)
    if ignored := next(filter(None, (it.settings.get("ignore") for it in found.values())), None):
        settings["ignore"] = ignored
        said.append(f"{listed(ignored)} stands among the probabilities of some rows, and is no class.")
    if labels and best.classes and label and not labels & set(map(canonical, best.classes)):
        said.append(f"Check this: no anchor's label is among the classes, such as {best.classes[0]!r}.")
    if not best.sums_to_one and best.are_logits:
        settings["logits"] = True
        said.append("The numbers are not probabilities, so they are read as logits.")
    return settings, best.columns


def _where(found: Candidate) -> str:
    names = found.columns
    return f"the columns {listed(names, 3)}" if names[1:] else f"the column {names[0]!r}"


def _rivals(best: Candidate, other: Candidate) -> bool:
    """Whether these are the probabilities of a second model. The default prefix marks the one that counts."""
    if (
        best.settings.get("prefix") == "p_"
        or other.values.shape != best.values.shape
        or not other.sums_to_one
    ):
        return False
    ours, theirs = (np.sort(np.nan_to_num(it.values)) for it in (best, other))
    one_hot = np.isin(theirs, (0, 1)).all()
    return not one_hot and np.isclose(ours, theirs, atol=0.01).all(axis=1).mean() < 0.5


def _true_label(
    samples: dict[str, Sample], columns: dict[str, str], found: dict[Sample, Candidate], said: list[str]
) -> str:
    """The column of the true class; "" where the model's own prediction could be taken for it."""
    anchors, pool, label = samples["anchors"], samples.get("pools"), columns["label"]
    classes = next(iter(found.values())).classes

    def in_pool(name: str) -> str | None:
        there = pool.headers.find(name) if pool else None
        return there if pool and there in pool.columns and pool.words(there) else None

    def predicts(name: str) -> bool:
        if pool and (there := in_pool(name)):
            return is_prediction(pool, there, found.get(pool))
        return is_prediction(anchors, name, found.get(anchors))

    def names_classes(name: str) -> bool:
        named = named_classes(anchors, name, classes)
        return 2 * named.count(None) < len(named) and len(set(named) - {None}) > 1

    used = {*columns.values(), *(found[anchors].columns if anchors in found else ())}
    others = [name for name in anchors.columns if name not in used and not is_index(name)]
    rivals = [name for name in others if classes and not in_pool(name) and names_classes(name)]
    rivals = [name for name in rivals if not label.startswith(f"{name}.") and not predicts(name)]
    # A record around one field reads as that field does.
    rivals = [name for name in rivals if not any(it.startswith(f"{name}.") for it in rivals)]
    if label and not any(anchors.labels(label)):  # a record, one of whose fields may be the class
        label, rivals = "", [name for name in rivals if name.startswith(f"{label}.")] or rivals
    if label and not classes and in_pool(label):
        rivals = [name for name in others if not in_pool(name) and name not in anchors.numeric]
    signs = [in_pool(label), predicts(label), rivals] if label else []
    if not label and len(rivals) == 1 and rivals[0] not in anchors.numeric:
        label = rivals[0]
    elif not label or sum(map(bool, signs)) > 1:
        why = f"{label!r} may be the model's prediction" if label else "No column is plainly the label"
        perhaps = f", perhaps {listed(rivals)}" if rivals else ""
        said.append(f"{why}. Set data.columns.label to the column of the true class{perhaps}.")
        return ""
    said.append(f"The label is in the column {label!r}.")
    if in_pool(label):
        said.append(
            f"Check this: the pool has {label!r} too, and it must be the true class, not a prediction."
        )
    return label


def _labeled_rows(
    samples: dict[str, Sample], columns: dict[str, str], found: dict[Sample, Candidate]
) -> tuple[Reals, list[str]]:
    """The probabilities and labels of the anchors, whose own they are or the pool's."""
    anchors, first = samples.get("anchors"), next(iter(samples.values()))
    if not anchors or not columns["label"] or not (anchors in found or columns["id"]):
        return found[first].values[:0], []
    labels = anchors.labels(columns["label"])
    if anchors in found:
        return found[anchors].values, labels
    by_id = dict(zip(_ids(anchors, columns["id"]), labels, strict=True))
    return found[first].values, [by_id.get(row, "") for row in _ids(first, columns["id"])]


def _ids(sample: Sample, column: str) -> list[str]:
    return list(texts(sample.columns[sample.headers.find(column) or column]).to_pylist())


def _refuse_row_numbers(anchors: Sample, column: str) -> None:
    if column and is_index(column) and (ids := _ids(anchors, column)) == list(map(str, range(len(ids)))):
        raise InputError(
            f"{anchors.file.name} has no probabilities, and only its row numbers to find them by. Add an id "
            "column, or, if the numbers are those of the pool's rows, run init without --anchors."
        )


def _timestamp(undated: list[Sample], said: list[str]) -> dict[str, str]:
    named = [name for name in undated[0].columns if _TIMES.fullmatch(last_name(name))]
    for name in filter(lambda name: EVENT_TIMES.fullmatch(last_name(name)), named):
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
        if not any(f"{it}.".startswith(f"{name}.") for it in taken)
        and is_text(column.type)
        and not field_names(column)
        and sum(len(cell.split()) > 2 for cell in sample.words(name)) > len(column) / 2
    )
    return sample.first(_TEXTS) or next(prose, None)
