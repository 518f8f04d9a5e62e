"""The level and power of a comparison's intervals, on simulated nights with no store."""

import datetime as dt

import numpy as np
import pandas as pd
import pytest

from cppol.compare.rows import Unseen
from cppol.compare.traffic import UnseenSample
from cppol.records.cells import GAP, NOVEL_LABEL
from cppol.records.split import held_out
from tests.evidence.simulated import Clocks, Misses, Pool, date

ROWS, DELTA, NEW = 4000, 0.1, 1
IDS = np.arange(ROWS).astype(str).astype(object)
HELD = held_out(IDS)


def judged(rng, number, broken):
    """The candidate adds one of two new classes, and has learned every training row by heart."""
    truth = rng.choice([0, NEW, NOVEL_LABEL], ROWS, p=[0.88 - 0.03 * number, 0.08 + 0.03 * number, 0.04])
    wrong = HELD & (rng.random(ROWS) < np.where(truth == NEW, 0.2, broken))
    top = np.where(wrong, 2, truth.clip(0))
    columns = {"night": date(number), "id": IDS, "truth": truth, "top": top, "scored": True}
    rows = pd.DataFrame(columns | {"was_right": truth == 0, "is_right": top == truth})
    return rows.assign(change=rows["is_right"].astype(float) - rows["was_right"])


def clocks(rng, rows, number, skips):
    """The present model doubts the new class most. The team skips rows that the candidate gets wrong."""
    label = np.where(rows["truth"], NOVEL_LABEL, 0)
    doubted = (rows["truth"] == NEW) & (np.arange(ROWS) % 4 > 0)
    night = Clocks(rng, Pool.of(label, 0 * label, np.where(doubted, 0.3, 0.9)), number=number)
    skipped = ~rows["is_right"].to_numpy() & (rng.random(ROWS) < skips)
    night.answers = np.where(skipped[night.order], GAP, night.answers)
    return night


def run(rng, pools, *, start=None, skips=0.0, weights=True):
    """A night starts further if the last one's holdout flattered the candidate, or else goes further."""
    samples, lucky = [], True
    for number, rows in enumerate(pools):
        night, first = clocks(rng, rows, number, skips), 0.1 if lucky else 0.05
        drawn = night.order[: night.count(first)]
        lucky = (rows["is_right"] & ~rows["was_right"])[drawn[HELD[drawn]]].mean() > 0.15
        sample = night.sample(first, 0 if lucky else 0.15)
        samples.append(sample if weights else sample.with_rows(weight=sample.rows["weight"] ** 0))
    everything = pd.concat(pools).astype({"id": str})
    found = UnseenSample(samples, everything, Unseen(start), DELTA, "")
    held = everything[np.tile(HELD, len(pools))]
    return {
        "gain": (found.accuracy_difference(), held["is_right"].mean() - held["was_right"].mean()),
        "novel": (found.novel_mass(), np.mean(held["truth"] == NOVEL_LABEL)),
        "recall": (found.recall(NEW), held["is_right"][held["truth"] == NEW].mean()),
    }


def runs(count, broken, nights=3, **how):
    rng = np.random.default_rng(0)
    pools = [judged(rng, number, broken) for number in range(nights)]
    return [run(rng, pools, **how) for _ in range(count)]


def beyond(found):
    misses = Misses()
    for one in found:
        for name, pair in one.items():
            misses.add(name, *pair)
    return misses.beyond(DELTA)


@pytest.mark.parametrize("how", [{}, {"skips": 0.7}, {"nights": 1}, {"nights": 2}], ids=str)
def test_the_intervals_hold_though_labels_steer_the_sizes_and_the_skips(how):
    assert not beyond(runs(15, 0.1, **how))


@pytest.mark.parametrize("fault", [{"start": dt.date.min}, {"weights": False}], ids=str)
def test_training_rows_or_a_sample_taken_as_uniform_would_break_them(fault):
    assert beyond(runs(10, 0.1, **fault))


def test_a_better_and_a_worse_candidate_are_told():
    assert np.mean([one["gain"][0].lower > 0 for one in runs(10, 0.0)]) >= 0.8
    assert np.mean([one["gain"][0].upper < 0 for one in runs(10, 0.4)]) >= 0.8


def test_an_alarms_night_weighs_no_more_than_its_traffic():
    """It has three quarters of the labels, and a gain of 30 points. Six thin nights lose 5 points each."""
    rng, places = np.random.default_rng(0), np.arange(ROWS)
    pools = [
        judged(rng, 0, 0).assign(
            night=date(n), change=-1.0 * (places % 20 == 0) if n else 1.0 * (places % 10 < 3)
        )
        for n in range(7)
    ]
    for _ in range(3):
        samples = [clocks(rng, rows, n, 0).sample(0.01 if n else 0.18) for n, rows in enumerate(pools)]
        found = UnseenSample(samples, pd.concat(pools).astype({"id": str}), Unseen(date(0)), DELTA, "")
        change = found.accuracy_difference()
        assert change.lower < 0 < change.upper < 0.15
        assert abs(change.estimate) < 0.06
