"""What a night's labels say about it alone, overall and by segment. Each interval holds on its own."""

from collections.abc import Sequence
from functools import partial

import numpy as np
import pandas as pd

from cppol.config import Config
from cppol.evidence import delta
from cppol.evidence.classes import ClassCounts, in_segment
from cppol.evidence.intervals import Share
from cppol.evidence.metrics import metric_sample, of_metric, scanned_metrics, unscaled
from cppol.evidence.night import StoredNight
from cppol.evidence.period import PeriodSample
from cppol.evidence.quantities import against, share_of
from cppol.evidence.spans import alone
from cppol.records.cells import ACCEPTED, GAP
from cppol.records.estimates import Estimate, NightEstimates, SegmentEstimates
from cppol.records.rules import RULES, measured_rules
from cppol.stats.sampling.binomial import clopper_pearson

_IN_SAMPLE = "These anchors also set the thresholds, which widens the interval. Sampled rows do not pay that."


def estimate_night(night: StoredNight, config: Config) -> tuple[Estimate | None, NightEstimates]:
    """The novel mass, and all the other figures."""
    main, of_sets = (alone(night, config, anchors) for anchors in (True, False))
    periods = {
        rule: of_sets if kind.uses_sets else main for rule, kind in measured_rules(config.policy).items()
    }
    metrics = {
        name: (metric, PeriodSample([metric_sample(night, name)], config.novel_mass.delta))
        for name, metric in scanned_metrics(night, config).items()
    }

    def estimates(segment: str | None) -> SegmentEstimates:
        about = "the pool's rows" + ("" if segment is None else f", in the segment {segment!r}")
        found = {
            rule: period.estimate(in_segment(against(rule), segment), about, RULES[rule].bad)
            for rule, period in periods.items()
            if period
        }
        choices = filter(None, [found.get("coverage"), _anchors_coverage(night, config, segment, about)])
        found["coverage"] = min(choices, key=lambda one: one.upper - one.lower, default=None)
        others = {rule: found.pop(rule, None) for rule in RULES if rule not in SegmentEstimates.model_fields}
        for name, (metric, anchors) in metrics.items():
            quantity = in_segment(of_metric(metric), segment)
            others[name] = anchors.estimate(quantity, about, partial(unscaled, metric))
        return SegmentEstimates(
            **found,
            class_shares=_class_shares(main, night.scan.classes, segment, about) if main else {},
            metrics={name: estimate for name, estimate in others.items() if estimate},
        )

    whole, segments, accepted = estimates(None), set(), None
    if main and night.cells["segment"].ne("").any():
        rows = main.samples[0].rows
        segments = set(rows["segment"][rows["label"] != GAP])
    if main and config.policy.accepted:
        accepted = main.estimate(share_of(lambda sample: sample.rows["label"] == ACCEPTED), "the pool's rows")
    return whole.novel_mass, NightEstimates(
        **{name: value for name, value in whole if name != "novel_mass"},
        segments={name: estimates(name) for name in sorted(segments)},
        accepted=accepted,
    )


def _class_shares(
    night: PeriodSample, classes: Sequence[str], segment: str | None, about: str
) -> dict[str, Estimate]:
    """A segment lists only the classes that it is known to have."""
    counts = ClassCounts(night, len(classes), segment)
    return {
        name: night.stated(share, about)
        for at, (name, share) in enumerate(zip(classes, counts.shares(), strict=True))
        if at not in night.samples[0].catch_all
        and (segment is None or counts.predicted[at] or counts.labeled_as[at])
    }


def thresholds_are_order_statistics(night: StoredNight) -> bool:
    """False if the pool had a say in the score or the sets."""
    return not (night.scan.learned_score or night.scan.models[0].conformal.max_mean_set_size)


def _anchors_coverage(night: StoredNight, config: Config, segment: str | None, about: str) -> Estimate | None:
    anchors, pool, fitted = night.fair_anchors, night.cells, night.scan.fitted_thresholds
    if not len(anchors) or not thresholds_are_order_statistics(night):
        return None
    # Given the earlier days, a threshold is one of tonight's n values, or one of the n + 4 earlier ones that
    # n more values can move it to.
    values = min(max(len(one.rank_counts) for one in night.scan.models) + len(anchors), 2 * len(anchors) + 4)
    level = delta.of_one_choice(delta.of_one_of_two(config.novel_mass.delta), values, fitted)
    if segment is not None:
        anchors = anchors[(anchors["segment"] == segment) | (anchors["predicted"] < 0)]
        pool = pool[pool["segment"] == segment]
    share = covered_share(anchors, pool["rows"].sum(), night.scan.rows.rejected, fitted, level)
    if share is None:
        return None
    found = PeriodSample([], config.novel_mass.delta).stated(share, about)
    return found.but(method="clopper-pearson", note=_IN_SAMPLE)


def covered_share(anchors: pd.DataFrame, size: int, rejected: int, fitted: int, level: float) -> Share | None:
    """Of a pool, from anchors that set `fitted` thresholds. Those that are the thresholds count as gaps."""
    gap = anchors["label"] == GAP
    count, hits, gaps = len(anchors), anchors["covered"][~gap].sum(), int(gap.sum())
    if gaps == count or not size or level < 1e-200:
        return None
    ends = np.array(clopper_pearson(hits - 2 * fitted, gaps + 4 * fitted, count, level, replaced=False))
    totals = ends * size if anchors["from_pool"].all() else ends * (size + count) - [hits + gaps, hits]
    lower, upper = (np.clip(totals, 0, size) + np.array([0, rejected])) / (size + rejected)
    return Share(lower, upper, min(max(hits / (count - gaps), lower), upper), count - gaps, gaps)
