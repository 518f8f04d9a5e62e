"""What a night's labels say about its NOVEL rows: how many of the novel rows they hold, and how purely."""

import math
from dataclasses import replace

from cppol.config import Config
from cppol.evidence import delta
from cppol.evidence.estimates import thresholds_are_order_statistics
from cppol.evidence.intervals import Share
from cppol.evidence.night import StoredNight
from cppol.evidence.quantities import against
from cppol.evidence.spans import alone
from cppol.records.cells import GAP, NOVEL, NOVEL_LABEL
from cppol.records.estimates import Detection, Span
from cppol.stats.sampling.bet import Guess

_MARKED = {Guess(0.5): 0.4, Guess(0.0): 0.3, Guess(0.9): 0.3}  # the NOVEL rows may be mostly novel, or hardly
_UNKNOWN = Share(0, 1, 0, 0, 0)


def detection(night: StoredNight, config: Config) -> Detection | None:
    """From the sampled rows or the anchors, whichever have more novel labels; None if neither has one."""
    found = _of_pool(night, config), _of_anchors(night, config.novel_mass.delta)
    return max(filter(None, found), key=lambda one: one.novel_labels, default=None)


def _of_pool(night: StoredNight, config: Config) -> Detection | None:
    """Bounds the novel rows among the NOVEL rows, and those among the rest."""
    period = alone(night, config, anchors=False)
    if period is None or not (novel_labels := int((period.samples[0].rows["label"] == NOVEL_LABEL).sum())):
        return None
    sample, sets, novel = period.samples[0], night.scan.conformal, against("novel_mass")
    period = replace(period, samples=[replace(sample, rejected=0)]).halved()
    marked = period.share(replace(novel, guesses=_MARKED).where("decision", NOVEL)) or _UNKNOWN
    others = period.share(novel.where("decision", NOVEL, equal=False)) or _UNKNOWN
    caught = marked.turned(lambda share: share * sets.novel)
    missed = others.turned(lambda share: share * (sample.pool - sets.novel))
    lower = caught.lower / max(caught.lower + missed.upper + sample.rejected, 1)
    upper = caught.upper / (caught.upper + missed.lower) if caught.upper else 0.0
    return Detection(
        estimate=min(max(caught.estimate / ((caught.estimate + missed.estimate) or 1), lower), upper),
        lower=lower,
        upper=upper,
        precision=Span(lower=marked.lower, upper=marked.upper) if sets.novel else None,
        novel_labels=novel_labels,
        method="two-strata",
        delta=config.novel_mass.delta,
        about="the pool's novel rows",
    )


def _of_anchors(night: StoredNight, level: float) -> Detection | None:
    """By DKW, which holds at every threshold: an anchor that is a gap may be novel, and helped to set it."""
    if not len(anchors := night.fair_anchors) or not thresholds_are_order_statistics(night):
        return None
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
