"""Which of a sample's columns hold the probabilities."""

import re
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pyarrow as pa

from cppol.inputs.columns import nested
from cppol.inputs.columns.cells import CLASS_NUMBERS
from cppol.inputs.columns.classes import CLASS_LISTS
from cppol.inputs.columns.values import Reals
from cppol.inputs.guess.sample import Sample, last_name
from cppol.names import canonical, folded, loose, trimmed
from cppol.stats.results import Ints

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

    @property
    def logged(self) -> Ints:
        """How many numbers each row has."""
        return np.asarray(np.isfinite(self.values).sum(axis=1))

    @cached_property
    def is_top_k(self) -> bool:
        """Named numbers that add up to 1 at most, of which each row lacks some, or spells a class twice."""
        shares = np.exp(self.values.clip(max=9)) if (self.values < 0).any() else self.values
        twice = len(set(map(loose, self.classes))) < len(self.classes)
        short = (twice | (self.logged < len(self.classes))) & (np.nansum(shares, axis=1) < 1.05)
        answered = self.logged > 0
        # In a record such as {"name": …, "confidence": …}, one field has all the numbers.
        varied = twice or np.isfinite(self.values).any(axis=0).sum() > self.logged.max(initial=0)
        return bool(varied and not self.sums_to_one and short[answered].sum() > 0.9 * answered.sum())


def candidates(sample: Sample, taken: set[str], labels: set[str]) -> list[Candidate]:
    """The likeliest first. The labels tell whether `prob_class_0` is of the class `0` or `class_0`."""

    def is_likely(it: Candidate) -> bool:
        marked = any(it.settings.get(key) for key in ("prefix", "suffix", "probabilities"))
        return it.sums_to_one or bool(marked and _LIKELY.search(folded(it.columns[0])))

    def rank(it: Candidate) -> tuple[bool, bool, int, int, bool, bool]:
        matches = len(labels.intersection(map(canonical, it.classes)))
        usual = it.settings.get("prefix") == "p_"
        return it.sums_to_one, it.is_top_k, it.logged.max(), matches, usual, bool(it.classes)

    found = [
        it
        for it in _in_one_column(sample, taken)
        if it.values.shape[1] > 1 and (it.is_top_k or (is_likely(it) and np.isfinite(it.values).mean() > 0.5))
    ]
    return sorted([*found, *filter(is_likely, _by_name(sample, taken))], key=rank, reverse=True)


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
    # Columns named by their classes alone, as pandas writes the result of predict_proba.
    groups["", ""] = [it for it in groups.get(("", ""), ()) if np.nanmax(np.abs(sample.numeric[it])) <= 1.001]

    def order(affixes: tuple[str, str]) -> tuple[bool, bool, int, int]:
        prefix, suffix = affixes
        marks = suffix in (")", "]") or _LIKELY.search(suffix)  # else it may be the classes' last word
        return prefix != "p_", not prefix + suffix, -len(suffix) if marks else len(suffix), -len(prefix)

    found = []
    for prefix, suffix in sorted((key for key in groups if groups[key][1:]), key=order):
        names = _summing(sample, groups[prefix, suffix])
        classes = tuple(trimmed(name)[len(prefix) : -len(suffix) or None] for name in names)
        settings: dict[str, Any] = {"prefix": prefix} | ({"suffix": suffix} if suffix else {})
        matching = {name for _, name in sample.headers.between(prefix, suffix, taken)}
        settings |= {} if set(names) == matching and prefix + suffix else {"classes": list(classes)}
        found.append(
            Candidate(settings, tuple(names), np.stack([sample.numeric[it] for it in names], 1), classes)
        )
    return found


def _summing(sample: Sample, names: list[str]) -> list[str]:
    """Leaves out a column such as p_value or confidence, if the rest then sum to 1."""
    excess = sum(sample.numeric[name].clip(-9, 9) for name in names) - 1
    if len(names) > 2 and np.mean(np.abs(excess) < 1e-3) < 0.5:
        for name in names:
            if np.mean(np.abs(excess - sample.numeric[name]) < 1e-3) > 0.9:
                return [other for other in names if other != name]
    return names


def _in_one_column(sample: Sample, taken: set[str]) -> list[Candidate]:
    found = []
    for name in sorted(sample.columns.keys() - taken - sample.numeric.keys()):
        column, settings = nested.unwrapped(sample.columns[name]), {"probabilities": name}
        if (width := nested.usual_width(column)) < 2:
            found.append(_named(column, settings))
        elif np.isfinite(values := nested.vectors(column, width)[0]).mean() > 0.5:
            found += [
                _named(nested.paired(sample.columns[names], column), settings | {"class_names": names})
                for names in _lists_of_names(sample, name, width, taken)
            ] or [Candidate(settings, (name,), values, ())]
    return found


def _lists_of_names(sample: Sample, numbers: str, width: int, taken: set[str]) -> list[str]:
    """Columns beside a list of numbers that list as many names, or class numbers, in each row."""
    parent, found = numbers.rpartition(".")[0], []
    for name in sorted(sample.columns.keys() - taken - sample.numeric.keys() - {numbers}):
        usual = last_name(name) in CLASS_LISTS
        record, _, field = parent.rpartition(".")
        in_one_record = record and not field.isdecimal() and name.startswith(f"{record}.")
        if usual or in_one_record or name.rpartition(".")[0] == parent:
            rows = [row for row in nested.names_in(sample.columns[name]) if len(set(row)) == width]
            names = set[str]().union(*rows)
            few = usual or len(names) <= max(width, len(rows) * width // 2)
            no_name = r"-?\d+\.\d+(e.*)?" if CLASS_NUMBERS.search(last_name(name)) else r"-?[\d.]+(e.*)?"
            numbered = any(re.fullmatch(no_name, it) for it in names)
            if few and not numbered and len(rows) > 0.9 * len(sample.columns[name]):
                found.append(name)
    return found


def _named(column: pa.Array, settings: dict[str, Any]) -> Candidate:
    """Leaves out an entry that a system adds to some rows, such as Rasa's nlu_fallback."""
    classes = nested.keys_of(column)
    values = nested.by_class(column, classes, float)[0].T
    for at, name in enumerate(classes):
        has = np.isfinite(values[:, at])
        if has.any() and not has.all():
            own, rest = values[has, at], np.nansum(values[has], axis=1) - values[has, at]
            extra = (np.abs(rest - 1) < 1e-3).all() and own.min() > 0.01
            if extra or ("fallback" in name.lower() and np.ptp(own) == 0):
                settings, values = settings | {"ignore": [classes.pop(at)]}, np.delete(values, at, 1)
                break
    return Candidate(settings, (settings["probabilities"],), values, tuple(classes))
