"""The sample and its bet: the level, the power, and that each trap of the method would be seen."""

import math
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from cppol import stats
from cppol.stats.sampling import bet
from tests.stats.budget import within_level


def naive_log_wealth(draws, stake, guess, time, total):
    log = -stake * time * (total - guess.offset * draws.population - guess.slope * draws.predicted)
    for tick, weight, value, prediction in zip(
        draws.ticks, draws.weights, draws.values, draws.predictions, strict=True
    ):
        if tick <= time:
            d = value - guess.offset - guess.slope * prediction
            log += math.log(1 + stake * d / weight) + stake * d * (time - tick)
    return log


def drawn(values, weights, predictions, seed, rows):
    design = stats.design_sample(weights, seed)
    at, reach = design.rows[:rows], design.ticks[rows]
    return bet.Draws(
        design.ticks[:rows], weights[at], values[at], predictions[at], reach, len(values), predictions.sum()
    )


@pytest.mark.parametrize("end", [bet.LOWER, bet.UPPER])
def test_the_bound_is_where_the_written_formula_first_reaches_its_goal(end):
    rng, guess = np.random.default_rng(0), bet.Guess(0.1, 0.6)
    predictions = rng.random(800) ** 3
    draws = drawn(1.0 * (rng.random(800) < predictions), 1 + 2.0 * (predictions > 0.5), predictions, 0, 150)
    bets = bet.Bets.of(end, guess, [0.2, 0.7], [1, 3])
    total = bet.bound(draws, bets, 0.025)
    times = draws.ticks if end == bet.LOWER else np.append(draws.ticks[1:], draws.complete_to) * (1 - 1e-12)
    wealth = [
        sum(
            share * math.exp(naive_log_wealth(draws, end * stake, guess, time, total))
            for stake, share in ((0.2, 0.25), (0.7, 0.75))
        )
        for time in times
    ]
    assert max(wealth) == pytest.approx(40, rel=1e-6)


def population(kind):
    """Values, and weights that suit them, ignore them or point the wrong way."""
    rows = np.arange(400 if kind == "small" else 4000)
    values = 1.0 * (rows < 0.052 * len(rows))
    values = {"common": 1 - values, "fractions": np.linspace(0, 1, len(rows)) ** 3}.get(kind, values)
    favoured = rows >= 0.95 * len(rows) if kind == "wrong way" else rows % 2 * (rows < 0.08 * len(rows))
    return values, 1 + 2.0 * favoured


def misses(kind, runs=400, gaps=0.0, rows=350):
    """For each run, whether each end misses at any of the prefixes: the last holds them all."""
    (values, weights), found = population(kind), []
    for seed in range(runs):
        design = stats.design_sample(weights, seed)
        outcomes = values[design.rows[:rows]]
        outcomes[(outcomes == 1) & (np.random.default_rng(seed + runs).random(rows) < gaps)] = np.nan
        interval = stats.sample_interval(design, outcomes)
        found.append((interval.lower > values.mean() + 1e-12, interval.upper < values.mean() - 1e-12))
    return np.array(found)


@pytest.mark.parametrize("kind", ["rare", "wrong way", "small", "common", "fractions"])
def test_each_end_holds_at_every_prefix(kind):
    assert all(within_level(end, 0.025) for end in misses(kind).T)


def test_skipping_the_marked_rows_hides_nothing():
    assert all(within_level(end, 0.025) for end in misses("rare", gaps=0.5).T)


def test_the_simulation_sees_drawn_rows_that_keep_earning(monkeypatch):
    looks = bet._looks

    def keep_earning(draws, bets):
        gains, exposures = looks(draws, bets)
        if bets.end == bet.LOWER:
            return gains, exposures
        won, ticks = bets.capped() * draws.residuals(bets, len(gains)), draws.ticks[: len(gains), None]
        return gains - won.cumsum(axis=0) * exposures / bets.capped() + (won * ticks).cumsum(
            axis=0
        ), exposures

    assert within_level(misses("wrong way", 20, rows=2500)[:, 1], 0.025)
    monkeypatch.setattr(bet, "_looks", keep_earning)
    assert not within_level(misses("wrong way", 20, rows=2500)[:, 1], 0.025)


def test_the_simulation_sees_weights_that_are_ignored(monkeypatch):
    looks = bet._looks
    monkeypatch.setattr(
        bet, "_looks", lambda draws, bets: looks(replace(draws, weights=draws.weights**0), bets)
    )
    assert not within_level(misses("rare", 100)[:, 0], 0.025)


def test_the_simulation_sees_gaps_that_are_taken_as_known(monkeypatch):
    looks = bet._looks
    monkeypatch.setattr(
        bet, "_looks", lambda d, bets: looks(replace(d, values=np.nan_to_num(d.values)), bets)
    )
    assert not within_level(misses("rare", 100, gaps=0.5)[:, 1], 0.025)


def test_220_rows_clear_a_healthy_night_and_weights_that_suit_it_help():
    values, favoured = 1.0 * (np.arange(4000) < 40), (np.arange(4000) >= 16) & (np.arange(4000) < 216)

    def cleared(weights):
        designs = (stats.design_sample(weights, seed) for seed in range(300))
        return np.mean([stats.sample_interval(one, values[one.rows[:220]]).upper <= 0.05 for one in designs])

    assert cleared(np.ones(4000)) + 0.05 < cleared(1 + 2.0 * favoured) >= 0.88


OUTCOMES = st.lists(st.sampled_from([0, 0, 0, 1, 0.4]), min_size=1, max_size=60)


@settings(derandomize=True, deadline=None, database=None, max_examples=60)
@given(OUTCOMES, st.integers(0, 1000))
def test_an_answer_only_narrows_and_all_answers_give_the_mean(outcomes, seed):
    rng, values = np.random.default_rng(seed), np.array(outcomes, float)
    design = stats.design_sample(rng.uniform(0.5, 4, len(values)), seed)
    whole = stats.sample_interval(design, values)
    assert whole.lower == whole.upper == pytest.approx(values.mean())
    cut = rng.integers(len(values))
    holes = np.where(rng.random(len(values)) < 0.2, np.nan, values)
    wide, narrow = (stats.sample_interval(design, one) for one in (holes[:cut], values[: cut + 1]))
    if narrow.lower < values.mean() < narrow.upper:  # or else an end has missed, and gave way to certainty
        assert wide.lower - 1e-9 <= narrow.lower <= narrow.estimate <= narrow.upper <= wide.upper + 1e-9


def test_no_answer_gives_the_whole_range_and_bad_arguments_are_named():
    design = stats.design_sample([1, 2, 3], 0)
    for outcomes in ([], [np.nan]):
        found = stats.sample_interval(design, outcomes)
        assert (found.lower, found.upper, found.estimate) == (0, 1, None)
    for weights in ([], [1, 0], [1, np.nan]):
        with pytest.raises(ValueError, match="weights"):
            stats.design_sample(weights, 0)
    for outcomes in ([2], [0, 0, 0, 0]):
        with pytest.raises(ValueError, match="outcomes"):
            stats.sample_interval(design, outcomes)
