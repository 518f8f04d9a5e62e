"""The level and the power of class shares, precisions and recalls, and of naming weak classes."""

from dataclasses import replace

import numpy as np
import pytest

from cppol.evidence.classes import ClassCounts
from cppol.evidence.period import PeriodSample
from cppol.records.cells import GAP
from cppol.stats.sampling.binomial import clopper_pearson
from tests.evidence.simulated import Clocks, Misses, Pool, anchored, period, simulated_model, width
from tests.stats.budget import within_level

CLASSES, DELTA = 3, 0.6
MODEL = simulated_model(CLASSES)


def truths(rows, index):
    own, called = rows.label == index, rows.predicted == index
    return {"shares": own.mean(), "precisions": own[called].mean(), "recalls": called[own].mean()}


def add(misses, sample, rows):
    counts = ClassCounts(sample, CLASSES)
    for figure in truths(rows, 0):
        for index, found in enumerate(getattr(counts, figure)()[:2]):
            misses.add(f"{figure} of {index}", found, truths(rows, index)[figure])
    in_b = rows.label[rows.traits["segment"] == "b"]
    for index, found in enumerate(ClassCounts(sample, CLASSES, "b").shares()[:2]):
        misses.add(f"a segment's share of {index}", found, (in_b == index).mean())


@pytest.mark.parametrize("days", [1, 2, 4])
@pytest.mark.parametrize("team", [{}, {"skips": 0.7, "done": 0.5}], ids=["careful", "careless"])
def test_they_hold_with_uneven_days_and_top_ups(days, team):
    rng, misses = np.random.default_rng(0), Misses()
    for _ in range(15):
        add(misses, *period(rng, MODEL, days, (0.3, 0.02), week=(300, 700), weak=True, delta=DELTA, **team))
    assert not misses.beyond(DELTA)


@pytest.mark.parametrize("from_pool", [False, True], ids=["added", "pool rows"])
def test_they_hold_with_anchors(from_pool):
    rng, misses = np.random.default_rng(0), Misses()
    for _ in range(15):
        pool = MODEL.draw(rng, 1000, 0.3, weak=True)
        anchors = (pool[:600] if from_pool else MODEL.draw(rng, 600, 0.3, True)).anchors(rng, 0, from_pool)
        add(misses, PeriodSample([anchored(rng, pool, anchors)], DELTA), pool)
    assert not misses.beyond(DELTA)


def test_an_accurate_model_gives_narrower_shares_than_counting():
    rng = np.random.default_rng(0)
    pool = MODEL.draw(rng, 20_000, 0.01)
    night = PeriodSample([anchored(rng, pool, pool[:600].anchors(rng, from_pool=True))], 0.05)
    shares = ClassCounts(night, CLASSES).shares()
    assert max(map(width, shares)) < 0.8 * np.ptp(clopper_pearson(200, 0, 600, 0.05))
    assert [one.estimate for one in shares] == pytest.approx(
        np.bincount(pool.label + 1)[1:] / 20_000, abs=0.02
    )


def test_a_whole_pool_gives_the_exact_figures_and_gaps_or_rejected_rows_widen_them():
    rng = np.random.default_rng(0)
    sample = Clocks(rng, pool := MODEL.draw(rng, 200, 0.1)).sample(20)
    gappy = sample.with_rows(label=np.where(np.arange(200) % 20, sample.rows["label"], GAP))
    whole, gaps, rejected = (
        ClassCounts(PeriodSample([one], 0.05), CLASSES)
        for one in (sample, gappy, replace(sample, rejected=20))
    )
    for figure, true in truths(pool, 1).items():
        exact, wide = getattr(whole, figure)()[1], getattr(gaps, figure)()[1]
        assert (exact.lower, exact.upper) == pytest.approx((true, true))
        assert wide.lower < true <= wide.upper
    rows, found = (pool.label == 1).sum(), rejected.shares()[1]
    assert (found.lower, found.upper) == pytest.approx((rows / 220, (rows + 20) / 220))


def test_a_month_names_the_weak_class_alone():
    rng, model = np.random.default_rng(0), simulated_model(40)
    for _ in range(3):
        at_most = ClassCounts(period(rng, model, weak=True)[0], 40).recalls_at_most()
        assert np.flatnonzero(at_most < 0.8).tolist() == [0]


def test_the_bounds_on_recall_hold_for_all_classes_at_once():
    """Every wrong row is taken for class 0, so that the other classes' counts of right rows are exact."""
    rng, wrong = np.random.default_rng(0), []
    label = rng.integers(40, size=8000)
    pool = Pool.of(label, np.where(rng.random(8000) < 0.4, 0, label), np.full(8000, 0.6))
    true = np.bincount(label[label == pool.predicted]) / np.bincount(label)
    for _ in range(30):
        at_most = ClassCounts(PeriodSample([Clocks(rng, pool).sample(0.1)], 0.3), 40).recalls_at_most()
        wrong.append((at_most < true).any())
    assert within_level(wrong, 0.3)
