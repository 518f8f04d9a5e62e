"""Whole monitors through releases and canaries."""

from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from pathlib import Path
from statistics import mean

import numpy as np
import pandas as pd

from benchmarks.validation.page import table
from benchmarks.validation.replays import CONFIG, NIGHTS, WEEKDAYS, days_of, labeled, out_of, started, story
from cppol.config import Config
from cppol.replay.days import Day, Rows, Table
from cppol.replay.team import Team

FIRST, SECOND = "banking77", "banking77_tfidf"
STEADY_RUNS, ACCURACY_RUNS, CANARY_RUNS = 6, 3, 20
CANARY_FROM, CANARY_NIGHTS, CANARY_SHARE, WORSE = 10, 3, 0.1, 0.3
Row = tuple[str, str, str, str]


def accuracy(name: str) -> float:
    """On traffic that is 1% novel."""
    rows = labeled(name)
    top = rows.rows[[f"p_{label}" for label in rows.classes]].to_numpy().argmax(axis=1)
    return float(0.99 * (top == rows.labels)[rows.labels >= 0].mean())


def with_minimum(points: float) -> Config:
    policy = CONFIG.policy.model_copy(update={"min_accuracy": round(accuracy(FIRST) - points, 3)})
    return CONFIG.model_copy(update={"policy": policy})


def named(name: str, model: str) -> Table:
    return replace(labeled(name), rows=labeled(name).rows.assign(model=model))


def steady(number: int) -> Table:
    return named(FIRST, "v0")


def daily(number: int) -> Table:
    return named((FIRST, SECOND)[number % 2], f"v{number}")


def weekly(number: int) -> Table:
    return named(FIRST, f"v{number // 7}")


def cost(releases: Callable[[int], Table], seed: int, config: Config) -> tuple[float, float]:
    """The share of nights that were ok after the first week, and their labels a night."""
    days = [replace(day, table=releases(at)) for at, day in enumerate(days_of(FIRST, story(0.01, seed)))]
    with started(FIRST, WEEKDAYS, seed, config) as replay:
        labels, later = replay.run(days).conduct().labels, replay.records[7:]
        return mean(record.verdict == "ok" for record in later), mean(labels[record.date] for record in later)


def with_canary(day: Day, both: Table, worse: float, rng: np.random.Generator) -> Day:
    """The second model serves a share of the rows, and gives some of those another row's outputs."""
    outputs, size = day.pool.outputs.copy(), len(both.rows) // 2
    canary = rng.random(len(outputs)) < CANARY_SHARE
    spoilt = canary & (rng.random(len(outputs)) < 1 - (accuracy(FIRST) - worse) / accuracy(SECOND))
    outputs[spoilt] = rng.choice(np.flatnonzero(both.labels[:size] >= 0), spoilt.sum())
    return replace(day, pool=Rows(outputs + size * canary, day.pool.truth), table=both)


def canary(seed: int, worse: float) -> tuple[int | None, float]:
    """The nights of answers until a breach names the canary, and the labels a night until then."""
    rows = pd.concat([named(FIRST, "v0").rows, named(SECOND, "canary").rows], ignore_index=True)
    both, rng = (
        Table(rows, labeled(FIRST).classes, np.tile(labeled(FIRST).labels, 2)),
        np.random.default_rng(seed),
    )
    days = days_of(FIRST, story(0.01, seed, nights=CANARY_FROM + CANARY_NIGHTS, weekend=1))
    with started(FIRST, Team(), seed, with_minimum(0.05)) as replay:
        replay.run(replace(day, table=both) for day in days[: CANARY_FROM - 1])
        found = None
        for nights, day in enumerate(days[CANARY_FROM - 1 :]):
            record = replay.run([with_canary(day, both, worse, rng)]).records[-1]
            if record.verdict == "breach" and "canary" in record.reason:
                found = nights
                break
        return found, mean(list(replay.conduct().labels.values())[CANARY_FROM:])


def cost_row(case: str, runs: Sequence[Sequence[tuple[float, float]]], least: float, most: float) -> Row:
    (ok, labels), (steady_ok, usual) = (map(mean, zip(*found, strict=True)) for found in runs)
    target = (f"{least:.0%} ok, at " if least else "") + f"{most} times the steady labels"
    words = (
        f"{ok:.1%} ok, at {labels:.1f} labels a night: {labels / usual:.2f} times the {usual:.1f} of one "
        f"version, which was {steady_ok:.1%} ok"
    )
    return case, target, words, "Yes" if ok >= least and labels <= most * usual else "No"


def section(figures: Path, first_seed: int = 700) -> str:
    def costs(releases: Callable[[int], Table], runs: int, config: Config) -> list[tuple[float, float]]:
        return list(pool.map(cost, [releases] * runs, range(first_seed, first_seed + runs), [config] * runs))

    with ProcessPoolExecutor() as pool:
        by_day = [costs(releases, STEADY_RUNS, CONFIG) for releases in (daily, steady)]
        by_week = [costs(releases, ACCURACY_RUNS, with_minimum(0.04)) for releases in (weekly, steady)]
        seeds = range(first_seed + 10, first_seed + 10 + CANARY_RUNS)
        bad, fair = (list(pool.map(canary, seeds, [worse] * CANARY_RUNS)) for worse in (WORSE, 0.05))
    found, false = ([nights for nights, _ in runs if nights is not None] for runs in (bad, fair))
    rows = [
        cost_row("Daily releases", by_day, 0.95, 1.1),
        cost_row("Weekly releases, with accuracy 4 points over its minimum", by_week, 0, 1.3),
        (
            f"A canary that is {WORSE * 100:.0f} points worse",
            f"Named in a breach within {CANARY_NIGHTS} nights of answers, in 90% of runs",
            f"{out_of(len(found), CANARY_RUNS)}, after {mean(found):.1f} nights, at "
            f"{mean(labels for _, labels in bad):.0f} labels a night",
            "Yes" if len(found) >= 0.9 * CANARY_RUNS else "No",
        ),
        (
            "A canary at the minimum",
            "",
            f"{out_of(len(false), CANARY_RUNS)} named, at "
            f"{mean(labels for _, labels in fair):.0f} labels a night",
            "",
        ),
    ]
    return f"""## Releases and canaries

Whole monitors on BANKING77 at 1% novel, as above. Only the first version has anchors.

{table(["Case", "Target", "cppol", "Met"], rows)}

- **Daily releases** have a new name each night, and alternate between the table's two models:
  {STEADY_RUNS} runs of {NIGHTS} simulated nights, each beside the same traffic under the better model alone.
- **Weekly releases** rename that model: {ACCURACY_RUNS} runs. A night is `undecided` until its version has
  answers.
- **The canary** is the second model, with another row's outputs on some rows. From night {CANARY_FROM} it
  serves {CANARY_SHARE:.0%} of the rows. The minimum is 5 points under the first model's accuracy, and
  answers come the next day.
"""
