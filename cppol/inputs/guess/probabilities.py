"""Which of a sample's columns hold the probabilities."""

import re
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pyarrow as pa

from cppol.inputs.columns import nested
from cppol.inputs.columns.classes import CLASS_LISTS
from cppol.inputs.columns.values import Reals
from cppol.inputs.guess.sample import Sample, last_name
from cppol.names import canonical, folded, trimmed

_LIKELY = re.compile(r"^p[_.: -]|prob|logit|score|softmax|pred|conf|class")
_JOINT = re.compile(r"[_.: =(\[-]+(?=.)|(?<=[^\W\d_])(?=\d+$)")  # a prefix ends with it
_END = re.compile(r"(?<=[^_.: (\[-])[_.: ()\[\]-]+")  # a suffix begins with it


@dataclass(frozen=True, eq=False)
class Candidate:
    settings: dict[str, Any]  # for [data.columns]
    columns: tuple[str, ...]
    values: Reals  # rows × classes
    classes: tuple[str, ...]  # empty for a list column

    @property
    def sums_to_one(self) -> bool:
        near = (np.abs(self.values.clip(-9, 9).sum(axis=1) - 1) < 0.05) & (self.values >= -1e-5).all(axis=1)
        return bool(near.sum() > len(near) / 2)

    @property
    def are_logits(self) -> bool:
        """By negative values. Others outside [0, 1] may as well be percentages or counts."""
        return bool((self.values < -1e-3).any(axis=1).mean() > 0.1) or "logit" in folded(self.columns[0])


def find_probabilities(sample: Sample, taken: set[str], labels: set[str]) -> Candidate | None:
    """The labels, in canonical form, tell whether `prob_class_0` is of the class `0` or `class_0`."""
    return next(iter(candidates(sample, taken, labels)), None)


def candidates(sample: Sample, taken: set[str], labels: set[str]) -> list[Candidate]:
    """The likeliest first."""
    found = [*_in_one_column(sample, taken), *_by_name(sample, taken)]
    found = [it for it in found if it.sums_to_one or _LIKELY.search(folded(it.columns[0]))]

    def rank(it: Candidate) -> tuple[bool, int, int, bool, bool]:
        matches = len(labels.intersection(map(canonical, it.classes)))
        return (
            it.sums_to_one,
            it.values.shape[1],
            matches,
            it.settings.get("prefix") == "p_",
            bool(it.classes),
        )

    return sorted(found + _bare(sample, taken), key=rank, reverse=True)


def one_number(sample: Sample, taken: set[str]) -> str | None:
    """The only column that could be a binary model's probability."""
    fractions = [
        name
        for name, values in sample.numeric.items()
        if name not in taken and 0 <= np.nanmin(values) <= np.nanmax(values) <= 1 and np.nansum(values % 1)
    ]
    likely = [name for name in fractions if _LIKELY.search(folded(name))] or fractions
    return likely[0] if len(likely) == 1 else None


def _by_name(sample: Sample, taken: set[str]) -> list[Candidate]:
    """Columns of numbers whose names begin or end alike."""
    groups: dict[tuple[str, str], list[str]] = {}
    for name in (name for name in sample.numeric if name not in taken):
        tidy = trimmed(name).lower()
        starts = [0, *(joint.end() for joint in _JOINT.finditer(tidy))]
        if name not in sample.table.columns:  # the prefix holds the whole path
            starts = [start for start in starts if start > tidy.rfind(".")]
        for start in starts:
            for end in (len(tidy), *(joint.start() for joint in _END.finditer(tidy, start + 1))):
                groups.setdefault((tidy[:start], tidy[end:]), []).append(name)
    groups.pop(("", ""), None)

    def order(affixes: tuple[str, str]) -> tuple[bool, int, int]:
        prefix, suffix = affixes
        marks = suffix in (")", "]") or _LIKELY.search(suffix)  # else it may be the classes' last word
        return prefix != "p_", -len(suffix) if marks else len(suffix), -len(prefix)

    found = []
    for prefix, suffix in sorted((key for key in groups if groups[key][1:]), key=order):
        matching = {name for _, name in sample.headers.between(prefix, suffix, taken)}
        found.append(_of_columns(sample, _summing(sample, groups[prefix, suffix]), prefix, suffix, matching))
    return found


def _bare(sample: Sample, taken: set[str]) -> list[Candidate]:
    """Columns named by their classes alone, as pandas writes the result of predict_proba."""
    numeric = sample.numeric
    free = [name for name in sample.table.columns if name in numeric and name not in taken]
    names = [name for name in free if np.nanmax(np.abs(numeric[name])) <= 1.001]
    found = _of_columns(sample, _summing(sample, names), "", "", set()) if len(names) > 1 else None
    return [found] if found and found.sums_to_one else []


def _summing(sample: Sample, names: list[str]) -> list[str]:
    """Leaves out a column such as p_value or confidence, if the rest then sum to 1."""
    excess = sum(sample.numeric[name].clip(-9, 9) for name in names) - 1
    if len(names) > 2 and np.mean(np.abs(excess) < 1e-3) < 0.5:
        for name in names:
            if np.mean(np.abs(excess - sample.numeric[name]) < 1e-3) > 0.9:
                return [other for other in names if other != name]
    return names


def _of_columns(sample: Sample, names: list[str], prefix: str, suffix: str, matching: set[str]) -> Candidate:
    classes = tuple(trimmed(name)[len(prefix) : -len(suffix) or None] for name in names)
    settings: dict[str, Any] = {"prefix": prefix} | ({"suffix": suffix} if suffix else {})
    settings |= {} if set(names) == matching else {"classes": list(classes)}
    return Candidate(settings, tuple(names), np.stack([sample.numeric[name] for name in names], 1), classes)


def _in_one_column(sample: Sample, taken: set[str]) -> list[Candidate]:
    found = []
    for name in sorted(sample.columns.keys() - taken - sample.numeric.keys()):
        column, settings = nested.unwrapped(sample.columns[name]), {"probabilities": name}
        if (width := nested.usual_width(column)) < 2:
            found.append(_named(column, settings))
        elif np.isfinite(values := nested.vectors(column, width)[0]).mean() > 0.5:
            found += [
                _named(nested.paired(sample.columns[names], column), settings | {"class_names": names})
                for names in lists_of_names(sample, name, width, taken)
            ] or [Candidate(settings, (name,), values, ())]
    return [it for it in found if it.values.shape[1] > 1 and np.isfinite(it.values).mean() > 0.5]


def lists_of_names(sample: Sample, numbers: str, width: int, taken: set[str]) -> list[str]:
    """Columns beside a list of numbers that list as many names, or class numbers, in each row."""
    parent, found = numbers.rpartition(".")[0], []
    for name in sorted(sample.columns.keys() - taken - sample.numeric.keys() - {numbers}):
        usual = last_name(name) in CLASS_LISTS
        if usual or name.rpartition(".")[0] == parent:
            rows = [row for row in nested.names_in(sample.columns[name]) if len(set(row)) == width]
            names = set[str]().union(*rows)
            few = usual or len(names) <= max(width, len(rows) * width // 2)
            fractions = any(re.fullmatch(r"-?\d+\.\d+(e.*)?", it) for it in names)
            if few and not fractions and len(rows) > 0.9 * len(sample.columns[name]):
                found.append(name)
    return found


def _named(column: pa.Array, settings: dict[str, Any]) -> Candidate:
    """Leaves out an entry that a system adds to some rows, such as Rasa's nlu_fallback."""
    classes = nested.keys_of(column)
    values = nested.by_class(column, classes, float)[0].T
    found = Candidate(settings, (settings["probabilities"],), values, tuple(classes))
    for at, name in enumerate(classes):
        has = np.isfinite(values[:, at])
        if has.any() and not has.all():
            own, rest = values[has, at], np.nansum(values[has], axis=1) - values[has, at]
            extra = (np.abs(rest - 1) < 1e-3).all() and own.min() > 0.01
            if extra or ("fallback" in name.lower() and np.ptp(own) == 0):
                kept = (*classes[:at], *classes[at + 1 :])
                return replace(
                    found,
                    settings=settings | {"ignore": [name]},
                    values=np.delete(values, at, 1),
                    classes=kept,
                )
    return found
