"""A window at the limit is cleared δ/2 of the time at most, and each trap of the method would be seen."""

from dataclasses import replace

import numpy as np
import pytest

from cppol.evidence import intervals
from cppol.records.request_body import Aim
from tests.evidence.simulated_weeks import AIM, LIMIT, NOVEL, Night, cleared, false_clearances, week
from tests.stats.budget import within_level


@pytest.mark.parametrize("skips", [0, 0.3])
def test_uneven_days_gaps_top_ups_and_any_score_keep_the_level(skips):
    assert within_level(false_clearances(400, skips=skips), 0.025)


def test_a_healthy_week_is_cleared_by_few_labels():
    weeks = [week(np.random.default_rng(seed), 0.01) for seed in range(100)]
    assert np.mean([cleared(nights, most=151) for nights in weeks]) > 0.7
    assert all(cleared(nights) for nights in weeks)


def test_the_simulation_sees_nights_that_are_read_past_their_common_time(monkeypatch):
    merged = intervals._merged

    def furthest(nights):
        return merged([replace(one, complete_to=max(one.complete_to for one in nights)) for one in nights])

    monkeypatch.setattr(intervals, "_merged", furthest)
    assert not within_level(false_clearances(60), 0.025)


def test_the_simulation_sees_a_rate_that_follows_the_answers():
    def favour_what_was_found(nights):
        """As if the classes that a window's labels showed had been favoured all along."""
        return [replace(night, weights=np.where(night.novel, 3, night.weights)) for night in nights]

    weeks = (week(np.random.default_rng(seed), score=0) for seed in range(60))
    assert not within_level([cleared(favour_what_was_found(nights)) for nights in weeks], 0.025)


def test_the_simulation_sees_a_bet_that_is_aimed_by_the_windows_own_labels():
    aims = [
        AIM,
        *(Aim(stake=s, offset=g, slope=0, ticks=1, rate=0) for s in (0.96, 0.45, 0.2) for g in (0, 0.5)),
    ]
    weeks = (week(np.random.default_rng(seed), score=0) for seed in range(150))
    assert not within_level([any(cleared(nights, aim=aim) for aim in aims) for nights in weeks], 0.025)


def missed_with_anchors(change=lambda sample: sample):
    found = []
    for seed in range(300):
        rng = np.random.default_rng(seed)
        night = Night.drawn(rng, 1000, 51, score=seed % 3 - 1)
        share = intervals.window_share([change(night.after_anchors(rng, 120, 0.2))], NOVEL, 0.05)
        found.append((share.upper <= LIMIT, share.lower > 0.051))
    return np.array(found).T


def test_random_anchors_and_the_rows_after_them_are_one_sample():
    assert all(within_level(end, 0.025) for end in missed_with_anchors())


def test_the_simulation_sees_anchors_in_the_order_of_their_labels():
    def novel_last(sample):
        labels = sample.rows["label"]
        return sample.with_rows(label=np.r_[np.sort(labels[:120])[::-1], labels[120:]])

    assert not within_level(missed_with_anchors(novel_last)[0], 0.025)


def test_the_simulation_sees_second_clocks_that_are_taken_to_run_among_the_anchors():
    def favoured(sample):
        return sample.with_rows(weight=np.where(sample.rows["prediction"] > 0.3, 3.0, 1))

    assert not within_level(missed_with_anchors(favoured)[0], 0.025)
