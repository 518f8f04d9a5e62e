import math

import numpy as np
import pytest
from scipy import optimize, special, stats

from cppol.stats.novelty.novel_mass import novel_mass_bound
from cppol.stats.novelty.sequential import (
    METHODS,
    epoch_thresholds,
    sequential_novel_mass,
    sequential_rate_bound,
)
from cppol.stats.results import Interval, Intervals
from tests.stats.outputs import allowed, beta_night


def crossing_chance(bound, rate, horizon):
    """The exact chance that a path's bound ever exceeds the rate, by following every path."""
    trials, hits = np.tril_indices(horizon + 1)
    crosses = np.zeros((horizon + 1, horizon + 1), dtype=bool)
    crosses[trials[1:], hits[1:]] = bound(hits[1:], trials[1:]) > rate
    alive = np.ones(1)
    for step in range(1, horizon + 1):
        alive = np.convolve(alive, [1 - rate, rate]) * ~crosses[step, : step + 1]
    return 1 - alive.sum()


@pytest.mark.parametrize(
    ("method", "expected"),
    [("hoeffding", 0.866379), ("kl", 0.884529), ("bernstein", 0.874277), ("mixture", 0.887714)],
)
def test_reference_values(method, expected):
    bound = sequential_rate_bound(9000, 10_000, 0.05, method)
    assert bound.lower == pytest.approx(expected, abs=1e-6)
    assert isinstance(bound, Interval)
    assert (bound.upper, bound.method, bound.guarantee) == (1, method, "time-uniform")


@pytest.mark.parametrize(("hits", "trials"), [(1, 1), (3, 40), (40, 40), (10**6, 10**9)])
def test_mixture_is_where_the_martingale_reaches_one_over_delta(hits, trials):
    def log_wealth(rate):
        mixed = special.betaln(hits + 0.5, trials - hits + 0.5) - special.betaln(0.5, 0.5)
        return mixed - hits * math.log(rate) - (trials - hits) * math.log1p(-rate)

    expected = optimize.brentq(lambda rate: log_wealth(rate) + math.log(0.05), 1e-30, hits / trials - 1e-9)
    assert sequential_rate_bound(hits, trials).lower == pytest.approx(expected, abs=1e-9)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("rate", [0.02, 0.5, 0.9])
def test_whole_paths_cross_within_delta(method, rate):
    assert crossing_chance(lambda s, t: sequential_rate_bound(s, t, 0.1, method).lower, rate, 250) <= 0.1


def test_planted_fault_a_fixed_time_bound_read_at_every_step_is_caught():
    assert crossing_chance(lambda s, t: np.nan_to_num(stats.beta.ppf(0.1, s, t - s + 1)), 0.5, 120) > 0.2


@pytest.mark.parametrize("method", METHODS)
def test_running_counts_give_each_nights_own_bound(method):
    hits, trials = [0, 0, 1, 300, 9000], [0, 1, 2, 400, 10_000]
    path = sequential_rate_bound(hits, trials, method=method)
    assert isinstance(path, Intervals)
    singles = [sequential_rate_bound(*pair, method=method).lower for pair in zip(hits, trials, strict=True)]
    assert path.lower == pytest.approx(singles, abs=1e-12)
    assert singles[:2] == [0, 0]
    assert (np.diff(sequential_rate_bound(np.arange(2001), 2000, method=method).lower) >= 0).all()


def epoch(rng, shares, m=2000, n=5000, delta=0.05):
    """Each night's bound; known scores are uniform, and novel rows outscore them all."""
    ranks, thresholds = epoch_thresholds(rng.random(m))
    above = np.zeros(len(ranks))
    for night, share in enumerate(shares, 1):
        novel = rng.binomial(n, share)
        cells = rng.multinomial(n - novel, np.diff(thresholds, prepend=0, append=1))
        above += n - np.cumsum(cells)[:-1]
        yield sequential_novel_mass(m, ranks, above, night * n, delta).lower


@pytest.mark.parametrize("share", [0, 0.1])
def test_an_epoch_overstates_on_any_night_within_delta(share):
    rng = np.random.default_rng(0)
    peaks = np.array([max(epoch(rng, [share] * 6, m=300, n=10**5, delta=0.2)) for _ in range(120)])
    assert np.mean(peaks > share) <= allowed(0.2, 120)
    assert peaks.mean() >= 0.7 * share


def test_the_bound_equals_the_formula_with_delta_split_over_sides_and_thresholds():
    stream = sequential_rate_bound(3800, 20_000, 0.05 / 4).lower
    known = stats.beta.isf(0.05 / 4, 501, 4500)
    bound = sequential_novel_mass(5000, [2500, 4500], [10_000, 3800], 20_000)
    assert bound.lower == pytest.approx((stream - known) / (1 - known))


def test_quiet_nights_dilute_a_spike_that_the_exact_bound_sees():
    rng = np.random.default_rng(1)
    assert list(epoch(rng, [0] * 20 + [0.3]))[-1] < 0.02
    assert novel_mass_bound(*beta_night(rng, 0.3)[:2]).lower > 0.2


@pytest.mark.parametrize("m", [0, 5])
def test_too_few_anchors_freeze_nothing_and_say_so(m):
    ranks, thresholds = epoch_thresholds(np.zeros(m))
    bound = sequential_novel_mass(m, ranks, [], 1000)
    assert (len(thresholds), bound.lower, bound.upper) == (0, 0, 1)
    assert f"{20 - m} more" in bound.note


def test_tied_scores_and_an_empty_stream_give_zero():
    ranks, thresholds = epoch_thresholds(np.zeros(500))
    assert sequential_novel_mass(500, ranks, (np.zeros((900, 1)) > thresholds).sum(axis=0), 900).lower == 0
    assert sequential_novel_mass(500, ranks, 0 * ranks, 0).note
