"""Simulations of the night's intervals, at a large δ so that few runs can see a fault."""

from collections import defaultdict
from dataclasses import replace

import numpy as np
import pytest

from cppol.config import Metric
from cppol.estimates.intervals import estimate_night, estimate_rules
from cppol.records.cells import NOVEL_LABEL
from cppol.requests.audit_plan import plan_audit
from tests.estimates.labeled_nights import (
    NO_PAST,
    anchors_of,
    audit_of,
    picked,
    pool_of,
    simulated_table,
    traffic,
    traffic_truths,
    truths,
    with_gaps,
)
from tests.stats.budget import within_level

TABLE = simulated_table(classes=3, segments=("a", "a", "b"), rows=6000)
EARLIER = traffic(TABLE, 2000, 0.15, np.random.default_rng(1))


class Misses(defaultdict):
    def __init__(self):
        super().__init__(list)

    def add(self, name, interval, truth):
        assert interval.lower <= interval.estimate <= interval.upper
        for kind, span in (("", interval), (" alone", interval.labels_only)):
            self[f"{name}{kind} lower"].append(span.lower > truth + 1e-12)
            self[f"{name}{kind} upper"].append(span.upper < truth - 1e-12)

    def add_night(self, found, rows):
        novel, rest = found
        part = rest.segments["b"]
        for name, mass, each, kept in (
            ("all", novel, rest, rows),
            ("b", part.novel_mass, part, rows[rows["segment"] == "b"]),
        ):
            for (rule, truth), interval in zip(
                truths(kept).items(), (mass, each.accuracy, each.coverage), strict=True
            ):
                self.add(f"{name} {rule}", interval, truth)
            self.add(f"{name} class", each.class_shares["c1"], (kept["label"] == 1).mean())

    def beyond(self, level):
        return [name for name, misses in self.items() if not within_level(misses, level)]


@pytest.mark.parametrize("careless", [False, True])
def test_an_audit_holds_overall_and_by_segment(careless):
    rng, misses = np.random.default_rng(0), Misses()
    rows = traffic(TABLE, 5000, 0.15, rng)
    pool = pool_of(rows, 3)
    for seed in range(30):
        plan = plan_audit(pool.cells, NO_PAST, 200, seed)
        answers = picked(rows, plan)
        skipped = (answers["label"] != answers["predicted"]) & (rng.random(len(answers)) < 0.7)
        answers = with_gaps(answers, careless & (skipped | (answers.index > 100)))
        misses.add_night(estimate_night(pool, None, audit_of(pool, plan, answers, 0.2), {}, 0.2), rows)
    assert not misses.beyond(0.1)


def test_anchors_from_the_pool_hold_for_its_rows():
    rng, misses = np.random.default_rng(0), Misses()
    rows = traffic(TABLE, 1200, 0.15, rng)
    pool = pool_of(rows, 3)
    for _ in range(30):
        anchors = anchors_of(rows.sample(600, random_state=rng), EARLIER, 0.2, from_pool=True)
        found = estimate_night(pool, anchors, None, {}, 0.2)
        misses.add_night(found, rows)
    assert found[0].method == "ppi-betting"
    assert not misses.beyond(0.1)


def test_anchors_hold_for_the_traffic_beside_a_small_pool():
    rng, misses, truth = np.random.default_rng(0), Misses(), traffic_truths(TABLE, 0.4)
    for _ in range(60):
        pool, anchors = pool_of(traffic(TABLE, 300, 0.4, rng), 3), traffic(TABLE, 300, 0.4, rng)
        found = estimate_rules(pool, anchors_of(anchors, EARLIER, 0.2), None, 0.2)
        for rule, interval in found.items():
            misses.add(rule, interval, truth[rule])
    assert found["novel_mass"].method == "ppi-betting"
    assert not misses.beyond(0.1)


@pytest.mark.parametrize("from_pool", [False, True])
def test_an_accurate_model_narrows_the_anchors_class_shares(from_pool):
    rng, misses = np.random.default_rng(0), Misses()
    rows = TABLE[(TABLE["label"] == TABLE["predicted"]) | (TABLE.index < 150)].assign(segment="")
    pool, truth = pool_of(rows, 3), rows["label"].value_counts(normalize=True)
    pool = replace(pool, cells=pool.cells.assign(rows=pool.cells["rows"] * 100))
    for _ in range(12):
        anchors = anchors_of(rows.sample(600, replace=True, random_state=rng), rows, 0.2, from_pool)
        shares = estimate_night(pool, anchors, None, {}, 0.2)[1].class_shares
        for index, share in enumerate(shares.values()):
            misses.add("class", share, truth[index])
    assert share.upper - share.lower < 0.8 * (share.labels_only.upper - share.labels_only.lower)
    assert not misses.beyond(0.1)


def test_with_an_audit_the_anchors_hold_for_a_small_pools_own_rows():
    rng, both, alone = np.random.default_rng(0), Misses(), Misses()
    for seed in range(40):
        rows, anchors = traffic(TABLE, 100, 0.15, rng), anchors_of(traffic(TABLE, 2000, 0.15, rng))
        pool, truth = pool_of(rows, 3), truths(rows)["novel_mass"]
        plan = plan_audit(pool.cells, NO_PAST, 10, seed)
        audit = audit_of(pool, plan, picked(rows, plan))
        both.add("novel", estimate_rules(pool, anchors, audit, 0.1)["novel_mass"], truth)
        alone.add("novel", estimate_rules(pool, anchors, None, 0.1)["novel_mass"], truth)
    assert not both.beyond(0.05)
    assert alone.beyond(0.05)


def test_a_predicted_metric_holds_when_only_the_pools_sum_is_known():
    rng, misses = np.random.default_rng(0), Misses()
    rows, metrics = TABLE.head(100).assign(segment=""), {"m": Metric(column="a", predicted="b")}
    pool = pool_of(TABLE.head(2000).assign(segment=""), 3)
    for _ in range(40):
        guesses = 1.0 * (rng.random(2100) < 0.4)
        pool.metric_sums["m"] = {"": guesses[100:].sum()}
        anchors = anchors_of(
            rows.assign(**{"metric:m": 0.9 * guesses[:100], "predicted:m": guesses[:100]}), delta=0.2
        )
        interval = estimate_night(pool, anchors, None, metrics, 0.2)[1].metrics["m"]
        misses.add("m", interval, 0.36)
    assert interval.method == "ppi-betting"
    assert not misses.beyond(0.1)


def test_coverage_holds_when_the_anchors_chose_the_thresholds():
    """Ten classes each take their largest score as their quantile, so every anchor is covered."""
    rng, misses = np.random.default_rng(0), {0: Misses(), 10: Misses()}
    rows = TABLE[TABLE["label"] != NOVEL_LABEL].head(150).assign(covered=1.0)
    pool = pool_of(rows, 3)
    for _ in range(15):
        truth = rng.random((10, 15)).max(axis=1).mean()
        for fitted, found in misses.items():
            found.add(
                "", estimate_rules(pool, anchors_of(rows, fitted=fitted), None, 0.05)["coverage"], truth
            )
    assert not misses[10].beyond(0.025)
    assert misses[0].beyond(0.025)
