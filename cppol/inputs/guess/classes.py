"""Which class each place in a list of probabilities stands for, and which column holds the true one."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from cppol.inputs.columns.values import Reals
from cppol.inputs.guess.probabilities import Candidate
from cppol.inputs.guess.sample import Sample
from cppol.missing import GAP_LABELS, looks_unanswered
from cppol.names import AmbiguousLabel, ClassIndex, canonical
from cppol.phrases import listed

_LEAST_VOTES = 3
_ASK = "Set data.columns.classes to the model's classes, in the order of the list"


def list_order(values: Reals, labels: Sequence[str]) -> tuple[list[str], str]:
    """The classes of a list column from labeled rows, and a sentence on it; no classes if in doubt.

    A novel label that the model takes for a class that no row has would pass for that class. So the
    labels must bear out one of the usual orders: by number from 0, or by name.
    """
    values, width = np.nan_to_num(values), values.shape[1]
    if len(values) >= 10 and width > 2 and (np.diff(values) <= 0).all():
        return (
            [],
            "Each list is sorted, so set data.columns.class_names to the column that names its classes.",
        )
    keys = np.array(list(map(canonical, labels)), dtype=object)
    spelled, counts = dict(zip(keys, labels, strict=True)), Counter(keys)
    real = np.array([key not in GAP_LABELS and not looks_unanswered(key) for key in keys], np.bool_)
    top = values.argmax(axis=1)
    votes = Counter(zip(top[real].tolist(), keys[real], strict=True))
    predicted = np.bincount(top[real], minlength=width)
    # Most rows of the label have this top class, and most rows of this top class have the label.
    agreed = {at: key for (at, key), rows in votes.items() if 2 * rows > max(counts[key], predicted[at])}
    firm = {at: key for at, key in agreed.items() if votes[at, key] >= _LEAST_VOTES}
    numbered = sum(rows for (at, key), rows in votes.items() if key == str(at))
    in_range = sum(counts[str(at)] for at in range(width))
    if 2 * numbered > in_range and all(key == str(at) for at, key in firm.items()):
        return list(map(str, range(width))), "The classes are numbered from 0, as the labels are."
    if len(agreed) < width:
        return [], f"The labels do not tell which class each number is of. {_ASK}."
    names = [spelled[agreed[at]] for at in range(width)]
    sure = all(values[keys == key, at].mean() > 0.5 for at, key in agreed.items())
    by_number = all(name.isdecimal() for name in names) and names == sorted(names, key=int)
    in_order = by_number or names in (sorted(names), sorted(names, key=str.casefold))
    if len(firm) == width and sure and in_order:
        return names, f"Check this: the classes are {listed(names)}, by their names and the labels alike."
    return [], f"{_ASK}; the labels suggest {listed(names, 20)}."


def named_classes(sample: Sample, column: str, classes: Sequence[str]) -> list[int | None]:
    """The class that each cell of a column names, if any."""
    index, labels = ClassIndex(classes), sample.labels(column)
    try:
        found = {label: index.find(label) for label in set(labels)}
    except AmbiguousLabel:
        return [None] * len(labels)
    return [found[label] for label in labels]


def is_prediction(sample: Sample, column: str, found: Candidate | None) -> bool:
    """Whether the column names the top class in each row."""
    if not found or not found.classes:
        return False
    values, named = np.nan_to_num(found.values), named_classes(sample, column, found.classes)
    top = [at is not None and row[at] == row.max() for at, row in zip(named, values, strict=False)]
    return sum(top) >= 0.99 * len(top)
