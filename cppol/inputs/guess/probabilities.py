"""Which of a sample's columns hold the probabilities."""

import re
from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np

from cppol.inputs.columns import nested
from cppol.inputs.columns.values import Reals, texts
from cppol.inputs.guess.sample import Sample
from cppol.names import canonical, folded, trimmed

_LIKELY = re.compile(r"^p[_.: -]|prob|logit|score|softmax|pred|conf|class")
_CLASS_LISTS = ("classes", "class_names", "labels", "class_labels", "label_names")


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
    found = [*_by_prefix(sample, taken), *_in_one_column(sample, taken)]
    found = [it for it in found if it.sums_to_one or _LIKELY.search(folded(it.columns[0]))]

    def rank(it: Candidate) -> tuple[bool, int, int]:
        return it.sums_to_one, it.values.shape[1], len(labels.intersection(map(canonical, it.classes)))

    return max(found + _bare(sample, taken), key=rank, default=None)


def _by_prefix(sample: Sample, taken: set[str]) -> list[Candidate]:
    groups: dict[str, list[str]] = {}
    for name in (name for name in sample.columns if name not in taken):
        for joint in re.finditer(r"[_.: -]+(?=.)|(?<=[^\W\d_])(?=\d+$)", trimmed(name)):
            groups.setdefault(trimmed(name)[: joint.end()].lower(), []).append(name)
    found = []
    for prefix in sorted(groups, key=lambda prefix: (prefix != "p_", -len(prefix))):
        members = [name for name in groups[prefix] if name in sample.numeric]
        if len(members) > 1:
            found.append(_of_columns(sample, _summing(sample, members), prefix, set(groups[prefix])))
    return found


def _bare(sample: Sample, taken: set[str]) -> list[Candidate]:
    """Columns named by their classes alone, as pandas writes the result of predict_proba."""
    numeric = sample.numeric
    names = [name for name in numeric if name not in taken and np.nanmax(np.abs(numeric[name])) <= 1.001]
    found = _of_columns(sample, _summing(sample, names), "", set()) if len(names) > 1 else None
    return [found] if found and found.sums_to_one else []


def _summing(sample: Sample, names: list[str]) -> list[str]:
    """Leaves out a column such as p_value or confidence, if the rest then sum to 1."""
    excess = sum(sample.numeric[name].clip(-9, 9) for name in names) - 1
    if len(names) > 2 and np.mean(np.abs(excess) < 1e-3) < 0.5:
        for name in names:
            if np.mean(np.abs(excess - sample.numeric[name]) < 1e-3) > 0.9:
                return [other for other in names if other != name]
    return names


def _of_columns(sample: Sample, names: list[str], prefix: str, matching: set[str]) -> Candidate:
    classes = tuple(trimmed(name)[len(prefix) :] for name in names)
    settings = {"prefix": prefix} | ({} if set(names) == matching else {"classes": list(classes)})
    return Candidate(settings, tuple(names), np.stack([sample.numeric[name] for name in names], 1), classes)


def _in_one_column(sample: Sample, taken: set[str]) -> list[Candidate]:
    found = []
    for name in sorted(sample.columns.keys() - taken - sample.numeric.keys()):
        column = nested.unwrapped(sample.columns[name])
        width, classes = nested.usual_width(column), nested.keys_of(column)
        if max(width, len(classes)) > 1:
            values = (
                nested.vectors(column, width)[0] if width else nested.by_class(column, classes, float)[0].T
            )
            if np.isfinite(values).mean() > 0.5:
                found.append(Candidate({"probabilities": name}, (name,), values, tuple(classes)))
    return found


def list_order(sample: Sample, label: str | None, found: Candidate) -> tuple[list[str], str]:
    """The classes of a list column, and how they were found."""
    width = found.values.shape[1]
    if name := sample.first(_CLASS_LISTS):
        first = sample.columns[name][0].as_py()
        names = _listed_classes(first)
        if len(names) == width:
            return names, f"taken from the column {name!r}"
    written = texts(sample.columns[label]).to_pylist() if label else []
    labels = list(map(canonical, written))
    spelled = dict(zip(labels, written, strict=True))
    votes = Counter(zip(np.nan_to_num(found.values).argmax(axis=1).tolist(), labels, strict=False))
    chosen: dict[int, str] = {}
    for (place, key), _ in votes.most_common():
        if key and place not in chosen and key not in chosen.values():
            chosen[place] = key
    if sum(key == str(place) for place, key in chosen.items()) > len(chosen) / 2:
        return list(map(str, range(width))), "numbered from 0, as the labels are"
    if len(chosen) == width:
        names = [spelled[chosen[place]] for place in range(width)]
        return names, "matched to the labels that each place mostly predicts; check their order"
    return list(map(str, range(width))), "numbered from 0; write the real names in data.columns.classes"


def _listed_classes(cell: object) -> list[str]:
    if isinstance(cell, str):
        return [name.strip(" '\"") for name in cell.strip("[] ").split(",")]
    return list(map(str, cell)) if isinstance(cell, list) else []
