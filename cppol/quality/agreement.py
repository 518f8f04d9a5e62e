"""Stops a night whose labels agree with the model no better than chance.

Such labels most likely number or order the classes in another way, and every figure would be wrong.
"""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import scipy

from cppol.config import Config
from cppol.errors import InputError
from cppol.phrases import some
from cppol.stats.results import Floats, Ints

AGREEMENT_CHECK = "labels agree with the model better than chance"

_LEVEL = 1e-3
_MOST_AGREEING = 0.6  # a model that always names the one common class is right only by chance, and often


def agree_by_chance(labels: Ints, predicted: Ints, confidence: Floats) -> bool:
    """Of rows of known classes: chance explains their agreement, and the model claims far more."""
    rows, agreeing = len(labels), int((labels == predicted).sum())
    if not rows or agreeing > _MOST_AGREEING * rows:
        return False
    classes = max(labels.max(), predicted.max()) + 1
    chance = np.bincount(labels, minlength=classes) @ np.bincount(predicted, minlength=classes) / rows**2
    halfway = (chance + min(confidence.mean(), 1)) / 2
    return bool(
        scipy.stats.binom.sf(agreeing - 1, rows, chance)
        > _LEVEL
        > scipy.stats.binom.cdf(agreeing, rows, halfway)
    )


def refuse_chance_agreement(anchors: pd.DataFrame, classes: Sequence[str], config: Config) -> None:
    known = anchors[(anchors["label"] >= 0) & (anchors["predicted"] >= 0)]
    labels, predicted, confidence = (known[name].to_numpy() for name in ("label", "predicted", "confidence"))
    if AGREEMENT_CHECK not in config.data.vouch and agree_by_chance(labels, predicted, confidence):
        rows, agreeing = len(known), int((labels == predicted).sum())
        raise InputError(
            f"The anchors' labels agree with the model on {agreeing:,} of {rows:,} rows of known classes, "
            f"which is no better than chance. {_likely_cause(labels, predicted, classes)} "
            f'If the model is truly that wrong, add "{AGREEMENT_CHECK}" to data.vouch.'
        )


def _likely_cause(labels: Ints, predicted: Ints, classes: Sequence[str]) -> str:
    if all(name.isdecimal() for name in classes):
        numbers = np.array([int(name) for name in classes])
        for shift in (1, -1):
            if np.mean(numbers[labels] == numbers[predicted] + shift) > 0.5:
                aliases = [f'"{int(name) + shift}" = "{name}"' for name in classes]
                return (
                    f"They seem to count from {numbers.min() + shift}, and the model's classes from "
                    f"{numbers.min()}. Renumber them, or give each class a line in labeling.aliases: "
                    f"{some(aliases, 10)}."
                )
    table = pd.crosstab(labels, predicted)
    written, meant = scipy.optimize.linear_sum_assignment(table, maximize=True)
    if table.to_numpy()[written, meant].sum() > 0.7 * len(labels):
        pairs = zip(np.unique(labels)[written], np.unique(predicted)[meant], strict=True)
        swaps = [f"{classes[label]!r} where it says {classes[top]!r}" for label, top in pairs if label != top]
        return (
            f"The classes seem to be in another order: the labels say {some(swaps, 10)}. "
            "Correct data.columns.classes, or map the labels in labeling.aliases."
        )
    return "Check that data.columns.label names the true class, and that each label is beside its own row."
