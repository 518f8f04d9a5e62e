"""The judge's clock keeps the bet valid, whatever the judge does; and the alarm's rates."""

import numpy as np
import pytest

from cppol.judge.alarm import has_risen, pooled
from cppol.judge.clock import Clocks, rate_for
from cppol.records.screening import Poll
from cppol.stats.sampling.clocks import masses
from tests.judge.simulated import FAULTS, JUDGES, false_claims, weighted_count

WINDOWS = 400


def test_suspects_are_drawn_by_the_third_clock_until_it_stops_and_high_scores_from_then():
    clocks = Clocks(
        base=np.array([9, 9, 9, 0.5, 0.5, 2]),
        second=np.array([9, 0.2, 0.2, 9, 0.1, 9]),
        third=np.array([0.3, 0.3, 6, 6, 6, 6]),
        second_rate=np.array([0, 2, 0, 0, 2, 2]),
    )
    ticks, weights = clocks.draws(np.array([1, 0, 1, 1, 0, 1], bool), rate=3, until=1)
    assert ticks.tolist() == pytest.approx([0.1, 1.1, 9, 0.5, 0.5, 2])
    assert weights.tolist() == [4, 3, 1, 4, 1, 3]
    assert clocks.questions(rate=3, until=1)[0].tolist() == [0, 1, 3, 4]


def test_a_judge_that_flags_many_rows_adds_few():
    assert [rate_for(share, risen=False) for share in (0, 0.02, 0.2, 1)] == pytest.approx([3, 3, 0.75, 0.15])


@pytest.mark.parametrize("judge", JUDGES)
def test_the_weights_match_the_draws(judge):
    """The bet needs each novel row's draws, over their weight, to keep pace with its time at risk."""
    assert abs(weighted_count(judge, 4000)) < 3.5


@pytest.mark.parametrize("fault", FAULTS)
def test_they_do_not_with_a_planted_fault(fault):
    assert abs(weighted_count("dies in mid-night", 4000, fault)) > 3.5


@pytest.mark.parametrize("judge", JUDGES)
def test_windows_at_the_limit_are_seldom_cleared_or_breached(judge):
    assert max(false_claims(judge, WINDOWS)) <= 19  # exceeded with a chance of 0.3% at δ/2


def test_a_good_judge_clears_healthy_windows_more_often_than_none():
    good, none = (false_claims(judge, 200, share=0.02)[0] for judge in ("good", "flags none"))
    assert good > 1.25 * none


@pytest.mark.parametrize("time", [0.5, 1, np.inf])
def test_the_estimate_is_unbiased_where_a_small_pool_is_read_far_past_the_stop(time):
    rng, shares = np.random.default_rng(3), []
    for _ in range(200):
        high, suspects = rng.random((2, 2000)) < [[0.2], [0.05]]
        ticks, weights = Clocks(*rng.exponential(size=(3, 2000)), 2.0 * high).draws(suspects, 3, 0.2)
        drawn = ticks < time
        mass = masses(ticks[drawn], weights[drawn], time, 0.2)
        shares.append([np.average(kind[drawn], weights=mass) - kind.mean() for kind in (high, suspects)])
    assert np.abs(np.mean(shares, axis=0)).max() < 0.002


def alarms(before, now, nights=2000):
    rng, like = np.random.default_rng(1), Poll(judge="", rows=300, suspects=0)
    polls = (
        (like.but(suspects=rng.binomial(300, now)), like.but(rows=2100, suspects=rng.binomial(2100, before)))
        for _ in range(nights)
    )
    return sum(has_risen(*pair, margin=0.02) for pair in polls) / nights


@pytest.mark.parametrize("share", [0.01, 0.04, 0.2, 1])
def test_the_alarm_is_seldom_false(share):
    assert alarms(share, share) <= 0.004


def test_the_alarm_sees_a_step():
    assert alarms(0.04, 0.14, 500) >= 0.99


def test_another_judges_polls_are_no_baseline():
    now = Poll(judge="new", rows=300, suspects=90)
    assert not has_risen(now, pooled([Poll(judge="old", rows=2100, suspects=20), None], now), 0.02)
