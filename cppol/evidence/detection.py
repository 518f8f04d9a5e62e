"""What a night's labels say about its NOVEL rows: how many of the novel rows they hold, and how purely."""

import math
from dataclasses import replace

import pandas as pd

from cppol.config import Config
from cppol.evidence import delta
from cppol.evidence.estimates import thresholds_are_order_statistics
from cppol.evidence.night import StoredNight
from cppol.evidence.period import UNKNOWN, PeriodSample
from cppol.evidence.quantities import against
from cppol.evidence.spans import alone
from cppol.records.cells import GAP, NOVEL, NOVEL_LABEL
from cppol.records.estimates import Detection, Span
from cppol.stats.sampling.bet import Guess

_MARKED = {Guess(0.5): 0.4, Guess(0.0): 0.3, Guess(0.9): 0.3}  # the NOVEL rows may be mostly novel, or hardly


def detection(night: StoredNight, config: Config) -> Detection | None:
    """From the sampled rows or the anchors, whichever have more novel labels; None if neither has one."""
    period, found = alone(night, config, anchors=False), []
    if period:
        found.append(of_pool(period))
    if len(night.fair_anchors) and thresholds_are_order_statistics(night):
        found.append(of_anchors(night.fair_anchors, config.novel_mass.delta))
    return max(filter(None, found), key=lambda one: one.novel_labels, default=None)


def of_pool(period: PeriodSample) -> Detection | None:
    """For one night. It bounds the novel rows among the NOVEL rows, and those among the rest."""
    (sample,), novel = period.samples, against("novel_mass")
    if not (novel_labels := int((sample.rows["label"] == NOVEL_LABEL).sum())):
        return None
    marked_rows = int(sample.cells["rows"][sample.cells["decision"] == NOVEL].sum())
    half = replace(period, samples=[replace(sample, rejected=0)]).halved()
    marked = half.share(replace(novel, guesses=_MARKED).where("decision", NOVEL)) or UNKNOWN
    others = half.share(novel.where("decision", NOVEL, equal=False)) or UNKNOWN
    caught = marked.turned(lambda share: share * marked_rows)
    missed = others.turned(lambda share: share * (sample.pool - marked_rows))
    lower = caught.lower / max(caught.lower + missed.upper + sample.rejected, 1)
    upper = caught.upper / (caught.upper + missed.lower) if caught.upper else 0.0
    return Detection(
        estimate=min(max(caught.estimate / ((caught.estimate + missed.estimate) or 1), lower), upper),
        lower=lower,
        upper=upper,
        precision=Span(lower=marked.lower, upper=marked.upper) if marked_rows else None,
        novel_labels=novel_labels,
        method="two-strata",
        delta=half.stated_delta or period.delta,
        about="the pool's novel rows",
    )


def of_anchors(anchors: pd.DataFrame, level: float) -> Detection | None:
    """By DKW, which holds at every threshold: an anchor that is a gap may be novel, and helped to set it."""
    novel, gaps = (int((anchors["label"] == label).sum()) for label in (NOVEL_LABEL, GAP))
    if not novel:
        return None
    caught = int(((anchors["decision"] == NOVEL) & (anchors["label"] == NOVEL_LABEL)).sum())
    margin = math.sqrt(-math.log(delta.of_one_end(delta.of_one_of_two(level))) / (2 * novel))
    return Detection(
        estimate=caught / novel,
        lower=max(0.0, caught / (novel + gaps) - margin),
        upper=min(1.0, (caught + gaps) / (novel + gaps) + margin),
        precision=None,
        novel_labels=novel,
        method="dkw",
        delta=level,
        about="the novel rows of the day's traffic",
    )
