"""What a night's labels say about it alone, overall and by segment. Each interval holds on its own."""

from functools import partial

import numpy as np

from cppol.config import Config
from cppol.evidence import delta
from cppol.evidence.classes import ClassCounts
from cppol.evidence.intervals import Share
from cppol.evidence.metrics import metric_sample, of_metric, scanned_metrics, unscaled
from cppol.evidence.night import StoredNight
from cppol.evidence.period import Period
from cppol.evidence.quantities import Quantity, against, share_of
from cppol.evidence.spans import alone
from cppol.records.cells import ACCEPTED, GAP
from cppol.records.estimates import Estimate, NightEstimates, SegmentEstimates
from cppol.records.rules import RULES
from cppol.stats.sampling.binomial import clopper_pearson

_IN_SAMPLE = "These anchors also set the thresholds, which widens the interval. Sampled rows do not pay that."


def estimate_night(night: StoredNight, config: Config) -> tuple[Estimate | None, NightEstimates]:
    """The novel mass, and all the other figures."""
    whole, period = _estimates(night, config, None), alone(night, config)
    rows = period.samples[0].rows if period else {}
    names = set(rows["segment"][rows["label"] != GAP]) if rows else set()
    segmented = names - {""} or night.cells["segment"].ne("").any()
    accepted = share_of(lambda sample: sample.rows["label"] == ACCEPTED)
    return whole.novel_mass, NightEstimates(
        **{name: value for name, value in whole if name != "novel_mass"},
        segments={name: _estimates(night, config, name) for name in sorted(names)} if segmented else {},
        accepted=period.estimate(accepted, "the pool's rows") if period and config.policy.accepted else None,
    )


def _estimates(night: StoredNight, config: Config, segment: str | None) -> SegmentEstimates:
    def among(quantity: Quantity) -> Quantity:
        return quantity if segment is None else quantity.where("segment", segment)

    about = "the pool's rows" + ("" if segment is None else f", in the segment {segment!r}")
    found: dict[str, Estimate | None] = {}
    for rule, kind in RULES.items():
        period = alone(night, config, anchors=not kind.uses_sets)
        found[rule] = period.estimate(among(against(rule)), about, kind.bad) if period else None
    choices = filter(None, [found["coverage"], _anchors_coverage(night, config, segment, about)])
    found["coverage"] = min(choices, key=lambda one: one.upper - one.lower, default=None)
    metrics = {rule: found.pop(rule) for rule in RULES if rule not in SegmentEstimates.model_fields}
    for name, metric in scanned_metrics(night, config).items() if len(night.fair_anchors) else ():
        anchors = Period([metric_sample(night, name)], config.novel_mass.delta)
        metrics[name] = anchors.estimate(among(of_metric(metric)), about, partial(unscaled, metric))
    return SegmentEstimates(
        **found,
        class_shares=_class_shares(night, config, segment, about),
        metrics={name: estimate for name, estimate in metrics.items() if estimate},
    )


def _class_shares(night: StoredNight, config: Config, segment: str | None, about: str) -> dict[str, Estimate]:
    if (period := alone(night, config)) is None:
        return {}
    counts = ClassCounts(period, len(night.scan.classes), segment)
    return {
        name: period.stated(share, about)
        for at, (name, share) in enumerate(zip(night.scan.classes, counts.shares(), strict=True))
        if at not in night.classes.catch_all
        and (segment is None or counts.predicted[at] or counts.labeled_as[at])
    }


def thresholds_are_order_statistics(night: StoredNight) -> bool:
    """False if the pool had a say in the score or the sets."""
    return not (night.scan.learned_score or night.scan.conformal.max_mean_set_size)


def _anchors_coverage(night: StoredNight, config: Config, segment: str | None, about: str) -> Estimate | None:
    """Random anchors helped to set the thresholds, so this holds for every value that those could have had.

    A threshold is an order statistic at a fixed level. Given the earlier days, it is one of tonight's n
    values, or one of the n + 4 earlier ones that n more values can move it to. The anchors that are the
    thresholds count as gaps.
    """
    anchors, pool, fitted = night.fair_anchors, night.cells, night.scan.fitted_thresholds
    if not len(anchors) or not thresholds_are_order_statistics(night):
        return None
    values = min(len(night.scan.rank_counts) + len(anchors), 2 * len(anchors) + 4)
    level = delta.of_one_choice(delta.of_one_of_two(config.novel_mass.delta), values, fitted)
    added = not anchors["from_pool"].all()
    if segment is not None:
        anchors = anchors[(anchors["segment"] == segment) | (anchors["predicted"] < 0)]
        pool = pool[pool["segment"] == segment]
    covered = anchors["covered"].where(anchors["label"] != GAP).to_numpy(np.float64)
    count, hits, gaps, size = (
        len(covered),
        np.nansum(covered),
        int(np.isnan(covered).sum()),
        pool["rows"].sum(),
    )
    if gaps == count or not size or level < 1e-200:
        return None
    ends = np.array(clopper_pearson(hits - 2 * fitted, gaps + 4 * fitted, count, level, replaced=False))
    totals = ends * (size + count) - [hits + gaps, hits] if added else ends * size
    rejected = night.scan.rows.rejected
    lower, upper = (np.clip(totals, 0, size) + np.array([0, rejected])) / (size + rejected)
    share = Share(lower, upper, min(max(hits / (count - gaps), lower), upper), count - gaps, gaps)
    found = Period([], config.novel_mass.delta).stated(share, about)
    return found.but(method="clopper-pearson", note=_IN_SAMPLE)
