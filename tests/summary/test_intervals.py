"""The level and the power of a period's intervals, on simulated periods with no store."""

from dataclasses import replace

import numpy as np
import pytest

from cppol.estimates.curves import confidence_curve
from cppol.records.cells import GAP, NOVEL_LABEL, confidence_bins
from cppol.stats.sampling.binomial import clopper_pearson
from cppol.summary.breakdowns import recall_at_most
from cppol.summary.quantities import of_class, of_rule, unknown_rows
from cppol.summary.weighted import Part, weighted
from tests.stats.budget import within_level
from tests.summary.simulated import Model, period

CLASSES = 8
SMALL_WEEK = (900, 600, 300, 600, 600, 100, 100)


@pytest.fixture(scope="module")
def model():
    rng = np.random.default_rng(0)
    label = rng.integers(NOVEL_LABEL, CLASSES, 20_000)
    confidence = np.where(label < 0, rng.uniform(0.2, 0.6, 20_000), 1 - 0.9 * rng.beta(0.05, 0.8, 20_000))
    right = (label >= 0) & (rng.random(20_000) < confidence)
    other = (label + rng.integers(1, CLASSES, 20_000)) % CLASSES
    return Model(label, np.where(right, label, other), confidence_bins(confidence).astype(np.int64))


def holds(found, true):
    return found.lower <= true <= found.upper


def test_both_samples_hold_with_uneven_days_skips_and_top_ups(model):
    rng, misses = np.random.default_rng(1), []
    for _ in range(10):
        one = period(rng, model, 14, (0, 0, 0.1, 0, 0, 0.3, 0.3), week=SMALL_WEEK, skips=0.1)
        assert one.asked > 1.3 * len(one.pooled.rows)
        for sample in (one.pooled, one.weighted):
            misses += [not holds(sample.mean(q, ""), one.true(rule)) for rule, q in one.quantities.items()]
            misses.append(not holds(sample.recall(1), one.recall(1)))
    assert within_level(misses, 0.05)


def test_a_month_is_narrower_than_counting_and_names_the_weak_class_alone(model):
    rng, ratios, named = np.random.default_rng(2), [], []
    for _ in range(4):
        one = period(rng, model, week=SMALL_WEEK, weak=True)
        sample = one.shown()
        found = sample.mean(one.quantities["accuracy"], "")
        lower, upper = clopper_pearson(found.estimate * found.labels, 0, found.labels, 0.05)
        ratios.append((found.upper - found.lower) / (upper - lower))
        named.append([index for index in range(CLASSES) if recall_at_most(sample, index, CLASSES) < 0.8])
    assert np.mean(ratios) < 1
    assert named == [[0]] * 4


def test_rows_that_count_as_they_are_give_the_exact_figures(model):
    """A whole pool, however it is split into draws, added anchors and rows set apart."""
    rng = np.random.default_rng(3)
    pool, anchors = model.draw(rng, 200, 0.1), model.draw(rng, 50, 0.5).frame(slice(None))
    rows = pool.frame(slice(None))
    draws = rows.iloc[np.r_[30:200, :50]].reset_index(drop=True)
    draws.iloc[170:] = anchors.to_numpy()
    part = Part(None, pool.cells(), draws, added=anchors, apart=rows[:30])
    sample = weighted([part], (1, 200), 0.05, 1, chosen=True)
    accuracy = of_rule("accuracy", confidence_curve(anchors, "accuracy"), pool.cells(), 0.1)
    right = pool.label == pool.predicted
    for found, true in (
        (sample.mean(accuracy, ""), right.mean()),
        (sample.mean(accuracy.only("predicted", 2, 0.1), ""), right[pool.predicted == 2].mean()),
        (sample.mean(of_class(2, 0.1), ""), np.mean(pool.label == 2)),
        (sample.recall(2), right[pool.label == 2].mean()),
    ):
        assert (found.lower, found.upper) == pytest.approx((true, true))


def test_gaps_and_unreadable_rows_only_widen(model):
    one = period(np.random.default_rng(4), model, 14, week=SMALL_WEEK)
    accuracy = one.quantities["accuracy"]
    for sample in (one.pooled, one.weighted):
        rows = sample.rows.copy()
        rows.loc[::40, "label"] = GAP
        rows.loc[rows.index[-3:], list(unknown_rows(0))] = unknown_rows(3).to_numpy()
        for measure in (
            lambda s: s.mean(accuracy, ""),
            lambda s: s.mean(accuracy.only("predicted", 1, 0.1), ""),
            lambda s: s.mean(of_class(1, 0.02), ""),
            lambda s: s.recall(1),
        ):
            whole, gappy = measure(sample), measure(replace(sample, rows=rows))
            assert gappy.lower < whole.lower
            assert gappy.upper >= whole.upper
