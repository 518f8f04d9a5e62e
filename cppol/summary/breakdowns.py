"""A period's figures by class and by segment."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
from scipy.special import rel_entr

from cppol.estimates.curves import column
from cppol.records.base import RuleName
from cppol.records.cells import ACCEPTED, GAP, NOVEL_LABEL
from cppol.records.estimates import Estimate
from cppol.summary.figures import ClassFigures, Confusion, SegmentFigures
from cppol.summary.quantities import Quantity, of_class
from cppol.summary.sample import Sample

_COMMONEST = 5
_OUT_OF_REACH = 10**6


def by_class(sample: Sample, classes: Sequence[str], accuracy: Quantity, bar: float) -> list[ClassFigures]:
    """The weak classes first, from the lowest bound on recall, and then the others from the largest."""
    counts = np.bincount(column(sample.cells, "predicted"), column(sample.cells, "rows"), len(classes))
    alpha, found = sample.delta * sample.share / len(classes), []
    label, predicted = (column(sample.labeled, name) for name in ("label", "predicted"))
    for index, name in enumerate(classes):
        # The stakes must not depend on which nights have labels, so every class gets the same.
        share = sample.mean(of_class(index, 2 * accuracy.variance / len(classes)), "the pools' rows")
        assert share is not None
        recall = sample.recall(index)
        at_most = recall_at_most(sample, index, len(classes)) if recall else 1.0
        settled = at_most < bar or (recall is not None and recall.lower >= bar)
        found.append(
            ClassFigures(
                name=name,
                predicted_rows=int(counts[index]),
                share=share,
                precision=sample.mean(
                    accuracy.only("predicted", index, 1 / len(classes)), "the rows predicted as the class"
                ),
                recall=recall,
                confusions=confusions(sample.labeled[(label == index) | (predicted == index)], classes),
                weak=at_most < bar,
                recall_at_most=at_most,
                labels_needed=None if settled else _labels_needed(share, recall, bar, alpha),
            )
        )
    return sorted(found, key=lambda one: (one.recall_at_most if one.weak else 1, -one.predicted_rows))


def recall_at_most(sample: Sample, index: int, classes: int) -> float:
    """These bounds hold for all classes at once."""
    return 1 - sample.least_recall(index, sample.delta * sample.share / classes, missed=True)


def _labels_needed(share: Estimate, recall: Estimate | None, bar: float, alpha: float) -> int | None:
    """If the class's share and recall are as estimated. It is a forecast, from Chernoff's bound."""
    guess = (recall.estimate * recall.labels + 0.5) / (recall.labels + 0.5) if recall else 1.0
    per_label = (rel_entr(guess, bar) + rel_entr(1 - guess, 1 - bar)) * max(share.estimate, share.upper / 4)
    needed = -math.log(alpha if guess < bar else share.delta / 2) / max(per_label, 1e-12)
    # The labels at hand did not do.
    return int(float(f"{max(needed, 1.5 * share.labels):.2g}")) if needed < _OUT_OF_REACH else None


def by_segment(
    sample: Sample,
    rules: Mapping[RuleName, tuple[Sample | None, Quantity]],
    classes: Sequence[str],
    count: int,
) -> list[SegmentFigures]:
    """The largest first. `count` is the number of segments in the whole period."""
    sizes, found = (
        sample.cells.groupby("segment")["rows"].sum().sort_values(ascending=False, kind="stable"),
        [],
    )
    for name, rows in sizes.items() if list(sizes.index) != [""] else ():
        figures = {
            rule: own.mean(quantity.only("segment", name, 1 / count), _about(own, sample)) if own else None
            for rule, (own, quantity) in rules.items()
            if rule in SegmentFigures.model_fields
        }
        mistakes = confusions(sample.labeled[sample.labeled["segment"] == name], classes)
        found.append(
            SegmentFigures(
                name=str(name), rows=rows, share=rows / sizes.sum(), confusions=mistakes, **figures
            )
        )
    return found


def _about(own: Sample, sample: Sample) -> str:
    return "the segment's rows" + (
        "" if own.dates == sample.dates else ", on the nights of the period's figure"
    )


def confusions(rows: pd.DataFrame, classes: Sequence[str]) -> tuple[Confusion, ...]:
    pairs = zip(column(rows, "label").tolist(), column(rows, "predicted").tolist(), strict=True)
    wrong = Counter((label, predicted) for label, predicted in pairs if label not in (GAP, predicted))
    names = {NOVEL_LABEL: None, ACCEPTED: "(accepted)", **dict(enumerate(classes))}
    return tuple(
        Confusion(label=names[label], predicted=classes[predicted], labels=n)
        for (label, predicted), n in wrong.most_common(_COMMONEST)
    )
