"""A period's figures by class and by segment."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
import scipy

from cppol.evidence import delta
from cppol.evidence.classes import ClassCounts
from cppol.evidence.period import PeriodSample
from cppol.evidence.quantities import against
from cppol.records import cells
from cppol.records.base import RuleName
from cppol.records.estimates import FEWEST_LABELS, Estimate
from cppol.records.rules import RULES
from cppol.summary.figures import ClassFigures, Confusion, Recalls, SegmentFigures

_COMMONEST, _LIKELIEST = 5, 3
_OUT_OF_REACH = 10**6


def by_class(period: PeriodSample, classes: Sequence[str], bar: float) -> list[ClassFigures]:
    """The weak classes first, from the lowest bound on recall, and then the others from the largest."""
    counts, mistakes = ClassCounts(period, len(classes)), _mistakes(sampled_rows(period))
    involved: dict[int, Counter[tuple[int, int]]] = {}
    for pair, count in mistakes.items():
        for index in pair:
            involved.setdefault(index, Counter())[pair] = count
    figures = zip(
        counts.shares(), counts.precisions(), counts.recalls(), counts.recalls_at_most(), strict=True
    )
    alpha, found = delta.of_one_class(period.delta, len(classes)), []
    for index, (own_share, precision, own_recall, at_most) in enumerate(figures):
        if index in period.samples[0].catch_all:  # no row is of such a class
            continue
        share = period.stated(own_share, "the pools' rows")
        recall = period.stated(own_recall, "the class's rows") if own_recall.labels else None
        settled = at_most < bar or (recall is not None and recall.lower >= bar)
        found.append(
            ClassFigures(
                name=classes[index],
                predicted_rows=int(counts.predicted[index]),
                share=share,
                precision=period.stated(precision, "the rows predicted as the class")
                if precision.labels
                else None,
                recall=recall,
                confusions=_commonest(involved[index], classes) if index in involved else (),
                weak=bool(at_most < bar),
                recall_at_most=at_most,
                labels_needed=None if settled else _labels_needed(share, recall, bar, alpha),
            )
        )
    return sorted(found, key=lambda one: (one.recall_at_most if one.weak else 1, -one.predicted_rows))


def class_recalls(
    period: PeriodSample, classes: Sequence[str], bar: float, version: str | None = None, untold: bool = False
) -> Recalls:
    """The weak classes. With `untold` also those that labels leave open, which takes five times as long."""
    counts, catch_all = ClassCounts(period, len(classes), version=version), period.samples[0].catch_all
    at_most = counts.recalls_at_most()
    order = [at for at in np.argsort(at_most, kind="stable") if at not in catch_all]
    recalls = counts.recalls() if untold else []
    unsure = {classes[at]: recalls[at] for at in order if untold and recalls[at].lower < bar <= at_most[at]}
    low = [name for name, one in unsure.items() if one.estimate < bar and one.labels >= FEWEST_LABELS]
    low.sort(key=lambda name: -unsure[name].labels * _divergence(unsure[name].estimate, bar))
    return Recalls(
        weak={classes[at]: at_most[at] for at in order if at_most[at] < bar},
        untold=len(unsure),
        likeliest={name: unsure[name].estimate for name in low[:_LIKELIEST]},
    )


def _divergence(recall: float, bar: float) -> float:
    """What one label of a class with this recall says against the bar."""
    return float(scipy.special.rel_entr(recall, bar) + scipy.special.rel_entr(1 - recall, 1 - bar))


def _labels_needed(share: Estimate, recall: Estimate | None, bar: float, alpha: float) -> int | None:
    """If the class's share and recall are as estimated. It is a forecast, from Chernoff's bound."""
    guess = (recall.estimate * recall.labels + 0.5) / (recall.labels + 0.5) if recall else 1.0
    per_label = _divergence(guess, bar) * max(share.estimate, share.upper / 4)
    needed = -math.log(alpha if guess < bar else delta.of_one_end(share.delta)) / max(per_label, 1e-12)
    # The labels at hand did not do.
    return int(float(f"{max(needed, 1.5 * share.labels):.2g}")) if needed < _OUT_OF_REACH else None


def by_segment(
    periods: Mapping[RuleName, PeriodSample | None], classes: Sequence[str]
) -> list[SegmentFigures]:
    """The largest first. `periods` has each rule's samples."""
    main = periods["accuracy"]
    assert main is not None
    pools = pd.concat(pd.Series(sample.cells["rows"], sample.cells["segment"]) for sample in main.samples)
    sizes = pools.groupby(level=0).sum().sort_values(ascending=False, kind="stable")
    if list(sizes.index) == [""]:
        return []
    rows, found = sampled_rows(main), []
    for name, size in sizes.items():
        figures = {
            rule: period
            and period.estimate(
                against(rule).where("segment", name), _about(period, main), RULES[rule].bad, alone=False
            )
            for rule, period in periods.items()
            if rule in SegmentFigures.model_fields
        }
        mistakes = confusions(rows[rows["segment"] == name], classes)
        found.append(
            SegmentFigures(
                name=str(name), rows=size, share=size / sizes.sum(), confusions=mistakes, **figures
            )
        )
    return found


def _about(own: PeriodSample, main: PeriodSample) -> str:
    return "the segment's rows" + (
        "" if own.about == main.about else ", on the nights of the period's figure"
    )


def sampled_rows(period: PeriodSample) -> pd.DataFrame:
    """The labeled rows of its samples: label, predicted, segment and right."""
    names = ("label", "predicted", "segment")
    rows = pd.DataFrame({name: np.concatenate([one.rows[name] for one in period.samples]) for name in names})
    rows = rows[rows["label"] != cells.GAP]
    labels, predicted = rows["label"].to_numpy(), rows["predicted"].to_numpy()
    return rows.assign(right=cells.right(labels, predicted, period.samples[0].catch_all))


def confusions(rows: pd.DataFrame, classes: Sequence[str]) -> tuple[Confusion, ...]:
    return _commonest(_mistakes(rows), classes)


def _mistakes(rows: pd.DataFrame) -> Counter[tuple[int, int]]:
    wrong = rows[~rows["right"]]
    return Counter(zip(wrong["label"].tolist(), wrong["predicted"].tolist(), strict=True))


def _commonest(mistakes: Counter[tuple[int, int]], classes: Sequence[str]) -> tuple[Confusion, ...]:
    names = {cells.NOVEL_LABEL: None, cells.ACCEPTED: "(accepted)"}
    return tuple(
        Confusion(
            label=classes[label] if label >= 0 else names[label], predicted=classes[predicted], labels=n
        )
        for (label, predicted), n in mistakes.most_common(_COMMONEST)
    )
