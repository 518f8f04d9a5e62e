"""The level and the power of a period's intervals. δ is large, so that few runs can see a fault."""

from dataclasses import replace

import numpy as np
import pytest

from cppol.config import Metric
from cppol.evidence.metrics import of_metric
from cppol.evidence.period import PeriodSample
from cppol.evidence.quantities import against
from cppol.records.cells import GAP
from cppol.stats.sampling import series
from cppol.stats.sampling.bet import LOWER, UPPER, Bets, Draws, Guess
from cppol.stats.sampling.binomial import clopper_pearson
from tests.evidence.simulated import UNEVEN, Clocks, Misses, anchored, joined, period, simulated_model, width

MODEL, DELTA = simulated_model(), 0.6
NOVEL, WRONG = against("novel_mass"), against("accuracy")


def add(misses, sample, rows):
    for rule in ("novel_mass", "accuracy"):
        marked = rows.against[rule]
        misses.add(rule, sample.share(against(rule)), marked.mean())
    in_b = rows.traits["segment"] == "b"
    misses.add("segment", sample.share(WRONG.where("segment", "b")), rows.against["accuracy"][in_b].mean())


def counted(found):
    """The width of Clopper-Pearson on as many uniform labels."""
    return np.ptp(clopper_pearson(found.estimate * found.labels, 0, found.labels, 0.05))


@pytest.mark.parametrize("days", [1, 2, 7])
@pytest.mark.parametrize("team", [{}, {"skips": 0.6, "done": 0.5}], ids=["careful", "careless"])
def test_it_holds_with_uneven_days_and_top_ups_that_labels_steer(days, team):
    rng, misses = np.random.default_rng(0), Misses()
    traffic = UNEVEN if days == 7 else {"week": (500, 1500), "novel": (0.4, 0.05)}
    for _ in range(25):
        add(misses, *period(rng, MODEL, days, **traffic, **team, delta=DELTA))
    assert not misses.beyond(DELTA)


def test_it_holds_when_most_rows_are_drawn():
    """A drawn row stops earning, which matters most here."""
    rng, misses = np.random.default_rng(0), Misses()
    for _ in range(25):
        add(misses, *period(rng, MODEL, 3, (0.4,), week=(100, 60, 40), delta=DELTA))
    assert not misses.beyond(DELTA)


def test_a_nights_factor_has_a_mean_of_one_at_most_however_far_its_labels_take_it():
    rng, values = np.random.default_rng(0), 1.0 * (np.arange(40) < 12)
    for end in (LOWER, UPPER):
        bets, factors = Bets.of(end, Guess(), [0.05, 0.15]), []
        for _ in range(1500):
            weights = np.where(np.arange(40) % 3, 1.0, 3.0)
            order = np.argsort(ticks := rng.exponential(size=40) / weights)
            reach = 3.0 if end * (values[ticks < 0.25].sum() - 4) < 0 else 0.25
            drawn = order[ticks[order] <= reach]
            draws = Draws(ticks[drawn], weights[drawn], values[drawn], 0 * ticks[drawn], reach, 40, 0)
            wealth = series.wealth_of_series([series.Planned(draws, 0.25)], bets)
            factors.append(np.exp(wealth.gains[0] - wealth.exposures * end * 12))
        assert (np.mean(factors, axis=0) < 1).all()
        assert (np.mean(factors, axis=0) > 0.3).all()  # the share of its own time


@pytest.mark.parametrize("end", [LOWER, UPPER])
def test_a_pair_holds_if_each_nights_bound_is_exactly_at_its_level(end):
    """Each total is 0. A bound that is wrong at all is wrong by far, so no other can make up for it."""
    draws = np.random.default_rng(0).random((2, 20_000))
    first, second = (lambda alpha, own=own: end * np.where(own < alpha, 1.0, 0.0) for own in draws)
    assert np.mean(end * series.bound_of_pair(first, second, end, 0.2) > 0) == pytest.approx(0.15, abs=0.05)


def test_first_draws_that_follow_their_own_labels_would_break_it():
    rng, misses = np.random.default_rng(0), Misses()
    for _ in range(12):
        nights = [Clocks(rng, MODEL.draw(rng, 500, 0.3), number=at) for at in range(20)]
        times = np.linspace(0.01, 0.06, 11)
        cleanest = [min(times, key=lambda t, n=n: (n.answers[: n.count(t)] < 0).sum() / t) for n in nights]
        samples = [night.sample(time) for night, time in zip(nights, cleanest, strict=True)]
        add(misses, PeriodSample(samples, DELTA, [0.02] * 20), joined([night.pool for night in nights]))
    assert "novel_mass, upper" in misses.beyond(DELTA)


@pytest.mark.parametrize("from_pool", [False, True], ids=["added", "pool rows"])
@pytest.mark.parametrize(("days", "count"), [(1, 450), (2, 60), (3, 150)])
def test_anchors_hold_for_the_pools_own_rows(from_pool, days, count):
    rng, misses = np.random.default_rng(0), Misses()
    for _ in range(20):
        pools, samples = [], []
        for at, (size, novel) in enumerate([(500, 0.4), (3000, 0.05), (200, 0.3)][:days]):
            pools.append(MODEL.draw(rng, size, novel))
            anchors = pools[-1][:count] if from_pool else MODEL.draw(rng, count, novel)
            samples.append(anchored(rng, pools[-1], anchors.anchors(rng, from_pool=from_pool), at))
        add(misses, PeriodSample(samples, DELTA, [one.first_time for one in samples]), joined(pools))
    assert not misses.beyond(DELTA)


def test_a_month_is_little_wider_than_counting_all_its_labels():
    rng = np.random.default_rng(0)
    found = [period(rng, MODEL)[0].share(WRONG) for _ in range(5)]
    assert np.mean([width(one) / counted(one) for one in found]) < 1.3


def test_many_anchors_are_little_wider_than_counting_and_the_model_helps():
    rng = np.random.default_rng(0)
    pool = MODEL.draw(rng, 20_000, 0.12)
    night = PeriodSample([anchored(rng, pool, pool[:2000].anchors(rng, from_pool=True))], 0.05)
    accuracy, novel = night.estimate(WRONG, ""), night.share(NOVEL)
    assert width(accuracy) < 0.8 * width(accuracy.labels_only)
    assert width(accuracy) < 1.2 * counted(accuracy)
    assert width(novel) < 1.4 * counted(novel)


@pytest.mark.parametrize("reach", [(0.12, 0.12), (0.12, 0.015), (0.015, 0.12), (0.03, 0.25)])
def test_a_pair_is_no_wider_than_its_nights_imply(reach):
    """Each was first asked for a few rows. Their own intervals imply a pair's only at half of δ each."""
    rng, ratios = np.random.default_rng(0), []
    for _ in range(8):
        samples = [Clocks(rng, MODEL.draw(rng, 2000, 0.15)).sample(0.015, time) for time in reach]
        for quantity in (NOVEL, WRONG):
            own = np.mean([width(PeriodSample([one], 0.025).share(quantity)) for one in samples])
            ratios.append(width(PeriodSample(samples, 0.05).share(quantity)) / own)
    assert np.mean(ratios) < 0.99
    assert max(ratios) < 1.01


@pytest.mark.parametrize("days", [1, 2, 7])
def test_gaps_and_rejected_rows_only_widen_it(days):
    whole, _ = period(np.random.default_rng(0), MODEL, days, (0.1,), week=(700,))
    labels = [np.where(np.arange(len(one.rows["id"])) % 9, one.rows["label"], GAP) for one in whole.samples]
    gappy = [one.with_rows(label=label) for one, label in zip(whole.samples, labels, strict=True)]
    full, gaps, rejected = (
        replace(whole, samples=samples).share(NOVEL)
        for samples in (whole.samples, gappy, [replace(one, rejected=70) for one in whole.samples])
    )
    assert gaps.lower <= full.lower < full.upper < gaps.upper
    assert gaps.gaps == sum((label == GAP).sum() for label in labels)
    assert (rejected.lower, rejected.upper) == pytest.approx((full.lower / 1.1, (full.upper + 0.1) / 1.1))


@pytest.mark.parametrize("days", [1, 2, 3])
def test_whole_pools_are_a_census_and_no_label_gives_nothing(days):
    rng = np.random.default_rng(0)
    nights = [Clocks(rng, MODEL.draw(rng, 100, 0.1), number=at) for at in range(days)]
    whole, undone = (
        PeriodSample([n.sample(20, done=done) for n in nights], 0.05, [3] * days) for done in (1, 0)
    )
    found, truth = (
        whole.estimate(WRONG, ""),
        joined([night.pool for night in nights]).against["accuracy"].mean(),
    )
    assert (found.method, found.lower, found.upper) == ("census", truth, truth)
    assert undone.estimate(WRONG, "") is None


def test_every_answer_narrows_a_night_down_to_its_census():
    rng = np.random.default_rng(0)
    night = Clocks(rng, MODEL.draw(rng, 300, 0.05))
    found = [
        PeriodSample([night.sample(20, done=done)], 0.05).share(NOVEL) for done in np.linspace(0.02, 1, 50)
    ]
    assert np.diff([(one.lower, -one.upper) for one in found], axis=0).min() >= 0
    assert width(found[24]) < 0.1


@pytest.mark.parametrize("biased", [0.0, 0.3])
def test_a_predicted_metric_holds_and_a_good_prediction_narrows_it(biased):
    rng, misses, quantity = np.random.default_rng(0), Misses(), of_metric(Metric(column="a", predicted="b"))
    for _ in range(20):
        pool, anchors = MODEL.draw(rng, 1000, 0.5), MODEL.draw(rng, 300, 0.5)
        true, values = (
            np.clip(rows.traits["prediction"] + biased + rng.normal(0, 0.05, len(rows)), 0, 1)
            for rows in (pool, anchors)
        )
        night = PeriodSample([anchored(rng, pool, anchors.anchors(rng)).with_rows(value=values)], DELTA)
        misses.add("metric", found := night.estimate(quantity, ""), true.mean())
    assert not misses.beyond(DELTA)
    assert biased or width(found) < 0.6 * width(found.labels_only)
