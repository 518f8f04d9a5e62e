"""The level and power of a comparison's intervals, on simulated nights with no store."""

import datetime as dt
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from cppol.compare.calibration import thinned
from cppol.compare.rows import Unseen
from cppol.compare.traffic import draws
from cppol.records.cells import GAP, NOVEL_LABEL
from cppol.records.split import held_out
from cppol.summary.weighted import Part, weighted
from tests.monitors import day
from tests.stats.budget import within_level

ROWS, DELTA, NEW = 4000, 0.1, 1
IDS = np.array([f"row{number}" for number in range(ROWS)], object)
HELD = held_out(IDS)
CELLS = pd.DataFrame({"predicted": [0], "rows": [ROWS]})


def pool(rng, number, broken):
    """The candidate adds one of two new classes, and has learned every training row by heart."""
    truth = rng.choice([0, NEW, NOVEL_LABEL], ROWS, p=[0.88 - 0.03 * number, 0.08 + 0.03 * number, 0.04])
    wrong = HELD & (rng.random(ROWS) < np.where(truth == NEW, 0.2, broken))
    top = np.where(wrong, 2, truth.clip(0))
    columns = {"night": day(number), "id": IDS, "label": np.where(truth, NOVEL_LABEL, 0), "truth": truth}
    return pd.DataFrame(columns | {"top": top, "was_right": truth == 0, "is_right": top == truth})


def audit(rng, rows, count, date):
    """Novel rows are drawn eight times as often."""
    chances = np.where(rows["label"] < 0, 8.0, 1.0)
    weights = chances.mean() / chances
    at = rng.choice(ROWS, count, p=chances / chances.sum())
    drawn = rows.iloc[at].assign(weight=weights[at], again=pd.Series(at).duplicated().to_numpy())
    return Part(date, CELLS, drawn, weights.max())


def run(rng, pools, *, start=None, skips=0.0, weights=True):
    """An audit and then samples, which grow if the holdout so far flatters the candidate."""
    parts = [audit(rng, pools[0], 400, day(0))]
    if not weights:
        parts = [replace(parts[0], draws=parts[0].draws.assign(weight=1.0), heaviest=1.0)]
    for number, rows in enumerate(pools[1:], 1):
        last = parts[-1].draws
        lucky = (last["is_right"] & ~last["was_right"])[HELD[last.index]].mean() > 0.1
        parts.append(Part(day(number), CELLS, rows.iloc[rng.permutation(ROWS)[: 300 if lucky else 100]]))
    for at, part in enumerate(
        parts if skips else ()
    ):  # the team skips only rows that the candidate gets wrong
        skipped = ~part.draws["is_right"] & (rng.random(ROWS) < skips)[part.draws.index]
        parts[at] = replace(part, draws=part.draws.assign(label=part.draws["label"].mask(skipped, GAP)))
    rows = pd.concat([part.draws for part in parts]).drop_duplicates(["night", "id"])
    rows = rows[rows["label"] != GAP].assign(scored=True)
    sample = weighted(parts, (ROWS / 200, 600), DELTA, 1.0, chosen=True)
    sizes = dict.fromkeys(sample.dates, ROWS if start else HELD.sum())
    found = draws(sample, sizes, rows, Unseen(start), DELTA)
    arrays = [{name: rows[name].to_numpy() for name in ("truth", "is_right", "was_right")} for rows in pools]

    def true(value):
        means = [value(columns)[HELD].mean() for columns in arrays]
        return np.average(means, weights=list(found.sizes.values()))

    added = true(lambda rows: rows["truth"] == NEW)
    return [
        (found.accuracy_difference([NEW]), true(lambda rows: 1.0 * rows["is_right"] - rows["was_right"])),
        (found.novel_mass(), true(lambda rows: rows["truth"] == NOVEL_LABEL)),
        (found.recall(NEW), true(lambda rows: rows["is_right"] & (rows["truth"] == NEW)) / added),
    ]


def runs(count, broken, nights=3, **how):
    rng = np.random.default_rng(0)
    pools = [pool(rng, number, broken) for number in range(nights)]
    return [run(rng, pools, **how) for _ in range(count)]


def misses(found, figure=0):
    return [not one[figure][0].lower <= one[figure][1] <= one[figure][0].upper for one in found]


@pytest.mark.parametrize(("count", "how"), [(30, {}), (10, {"skips": 0.7}), (20, {"nights": 1})])
def test_the_intervals_hold_though_labels_steer_the_sizes_and_the_skips(count, how):
    found = runs(count, 0.1, **how)
    assert all(within_level(misses(found, figure), DELTA) for figure in range(3))


@pytest.mark.parametrize("fault", [{"start": dt.date.min}, {"weights": False}])
def test_training_rows_or_an_audit_taken_as_uniform_would_break_them(fault):
    assert not within_level(misses(runs(10, 0.1, nights=1, **fault)), DELTA)


def test_a_better_and_a_worse_candidate_are_told():
    assert np.mean([one[0][0].lower > 0 for one in runs(10, 0.0)]) >= 0.8
    assert np.mean([one[0][0].upper < 0 for one in runs(10, 0.4)]) >= 0.8


def test_a_thinned_audit_is_a_uniform_sample():
    rng = np.random.default_rng(0)
    rows = pool(rng, 0, 0)
    part = audit(rng, rows, 20_000, day(0))
    true, drawn, kept = ((frame["label"] < 0).mean() for frame in (rows, part.draws, thinned(part)))
    assert drawn > 0.45
    assert kept == pytest.approx(true, abs=0.01)
