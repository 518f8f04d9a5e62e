"""The pool, reduced to counts of rows that look alike.

Whatever predicts a label is a function of a row's cell. So the pool's mean of any prediction is
exact, even for one that is fitted after the scan, and no estimate reads the rows again.

A *cells* frame has the columns in `TRAITS` and `rows`, sorted by the traits:

- segment: text, "" without a segment column
- predicted: the top class's index
- decision: KNOWN, NOVEL or FALLBACK
- confidence_bin: a bin of the top probability, with fixed edges
"""

import math
from collections.abc import Collection
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cppol.stats.conformal import sets
from cppol.stats.results import Bools, Floats

TRAITS = ["segment", "predicted", "decision", "confidence_bin"]
KNOWN, NOVEL, FALLBACK = sets.KNOWN, sets.NOVEL, sets.FALLBACK
DECISIONS = ("known", "novel", "fallback")

# Outcomes of a labeled row, beside the indices of the known classes.
NOVEL_LABEL, GAP, ACCEPTED = -1, -2, -3
NO_CLASS = (NOVEL_LABEL, ACCEPTED)
# What is known of a GAP: nothing; that most answers give it some class; or that nobody can answer it.
OPEN, SOME_CLASS, UNCLEAR = 0, 1, 2

BINS = 48
_CONFIDENCE_LOGITS = np.linspace(-3.5, 8.25, BINS)
CONFIDENCES: Floats = np.array([1 / (1 + math.exp(-logit)) for logit in _CONFIDENCE_LOGITS])  # mid-bin


def confidence_bins(top_probabilities: Floats) -> NDArray[np.uint8]:
    inside, logits = np.clip(top_probabilities, 1e-9, 1 - 1e-9), _CONFIDENCE_LOGITS
    steps = (np.log(inside / (1 - inside)) - logits[0]) / (logits[1] - logits[0])
    return np.asarray(np.clip(np.rint(steps), 0, BINS - 1), np.uint8)


def right(labels: NDArray[Any], predicted: NDArray[Any], catch_all: Collection[int]) -> Bools:
    """Whether each answer is right. A catch-all class is the right answer for an accepted label."""
    return np.asarray((labels == predicted) | ((labels == ACCEPTED) & np.isin(predicted, list(catch_all))))


def covered(label: int, members: Collection[int]) -> float:
    """Whether a row's final set holds its label. A label with no class is covered by an empty set: NOVEL."""
    if label == GAP:
        return np.nan
    return float(len(members) == 0 if label in NO_CLASS else label in members)
