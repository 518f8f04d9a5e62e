"""`cppol summary`: the level and width of a period's intervals, and the naming of weak classes."""

import datetime as dt
import io
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.validation.page import real_table, table
from benchmarks.validation.replays import CONFIG, NAMES, WEEKDAYS, labeled, started, story
from cppol.pipeline.monitor import open_monitor
from cppol.records.cells import NOVEL_LABEL, confidence_bins
from cppol.records.estimates import Estimate
from cppol.replay.days import Day, Rows
from cppol.replay.traffic import simulated_days
from cppol.stats.sampling.binomial import clopper_pearson
from cppol.summary.breakdowns import recall_at_most
from cppol.summary.periods import MIN_RECALL, summarise
from tests.summary import simulated
from tests.summary.simulated import WEAK_RECALL, WEAK_SHARE, Model

RUNS = 100
UNEVEN = {"week": (6000, 2000, 1000, 2000, 2000, 300, 300), "novel": (0.06, 0, 0, 0.01, 0, 0, 0.2)}
CASES = (
    ("clinc150", "A month at 1% novel", {}),
    ("clinc150", "The same, with a weekly sheet", {"every": 7}),
    ("clinc150", "A week at 1% novel", {"days": 7}),
    ("banking77", "A month at 1% novel", {}),
    ("banking77", "A month of uneven days, with skips", UNEVEN | {"skips": 0.05}),
)
MONITORS = (
    ("clinc150", "1% novel", {1: 0.01}, WEEKDAYS, False),
    ("clinc150", "1% novel, and the weak class", {1: 0.01}, WEEKDAYS, True),
    ("banking77", "2.5% novel, 1% skipped", {1: 0.025}, replace(WEEKDAYS, skip_rate=0.01), False),
    ("banking77", "From 1% to 12% novel on the 15th", {1: 0.01, 15: 0.12}, WEEKDAYS, False),
)


@cache
def model(name: str) -> Model:
    rows = real_table(name)
    outputs = rows.filter(regex="^p_")
    label = pd.Index(outputs.columns.str[2:]).get_indexer(rows["label"])
    bins = confidence_bins(outputs.to_numpy().max(axis=1).astype(float)).astype(np.int64)
    return Model(np.where(label < 0, NOVEL_LABEL, label), outputs.to_numpy().argmax(axis=1), bins)


def missed(found: Estimate, true: float) -> bool:
    return not found.lower <= true <= found.upper


def ratio(found: Sequence[Estimate], true: Sequence[float], labels: Sequence[int]) -> str:
    """The mean width, over that of Clopper-Pearson on so many uniform labels at the true rate."""
    plain = [
        np.diff(clopper_pearson(rate * n, 0, n, 0.05), axis=0)[0]
        for rate, n in zip(true, labels, strict=True)
    ]
    return f"{np.mean([one.upper - one.lower for one in found]) / np.mean(plain):.2f}"


def periods() -> str:
    rows = []
    for seed, (name, title, case) in enumerate(CASES):
        rng, misses, found, true, asked = np.random.default_rng(seed), [], [], [], []
        for _ in range(RUNS):
            one = simulated.period(rng, model(name), **case)
            sample = one.shown()
            figures = {rule: sample.mean(quantity, "") for rule, quantity in one.quantities.items()}
            misses.append([missed(figure, one.true(rule)) for rule, figure in figures.items()])
            found, true, asked = (
                [*found, figures["accuracy"]],
                [*true, one.true("accuracy")],
                [*asked, one.asked],
            )
        used = [one.labels for one in found]
        rows.append(
            (
                NAMES[name],
                title,
                " / ".join(f"{rate:.0%}" for rate in np.mean(misses, axis=0)),
                f"{100 * np.mean([one.upper - one.lower for one in found]):.1f}",
                f"{np.mean(used):,.0f} of {np.mean(asked):,.0f}",
                ratio(found, true, used),
                ratio(found, true, asked),
            )
        )
    widths = ("Accuracy's width, points", "Labels used", "Ratio, same labels", "Ratio, all labels")
    return table(("Table", "Period", "Missed: novel mass / accuracy", *widths), rows)


def weak_classes() -> str:
    rows, classes = [], int(model("clinc150").label.max()) + 1
    for title, case in (
        ("A month, planted", {"weak": True}),
        ("A week, planted", {"weak": True, "days": 7}),
        ("A month, as trained", {}),
    ):
        rng, first, others = np.random.default_rng(len(rows)), 0, 0
        for _ in range(RUNS // 2):
            sample = simulated.period(rng, model("clinc150"), **case).shown()
            named = [recall_at_most(sample, index, classes) < MIN_RECALL for index in range(classes)]
            first, others = first + named[0], others + any(named[1:])
        rows.append(
            (
                title,
                f"{first} of {RUNS // 2}" if case else "",
                f"{others + first * (not case)} of {RUNS // 2}",
            )
        )
    return table(("Period", "The planted class is named", "Another is named"), rows)


def planted(day: Day, name: str, rng: np.random.Generator) -> Day:
    found, rows = model(name), len(day.pool)
    theirs = rng.choice(np.flatnonzero((found.label == 0) & (found.predicted == 0)), rows)
    chosen = rng.random(rows) < WEAK_SHARE
    outputs = np.where(chosen & (rng.random(rows) < WEAK_RECALL), theirs, day.pool.outputs)
    return replace(day, pool=Rows(outputs, np.where(chosen, theirs, day.pool.truth)))


def outcomes(location: str, name: str, day: Day) -> dict[str, np.ndarray]:
    """Each pool row's true outcomes. Coverage is read from the night's stored sets."""
    store, label = open_monitor(location).store, model(name).label[day.pool.truth]
    parts = store.folder.list(f"{store.manifest.nights[day.night].scan}/predictions/")
    sets = pd.concat(pd.read_parquet(io.BytesIO(store.folder.read(part.path))) for part in parts)
    names = labeled(name).rows["label"].to_numpy()[day.pool.truth]
    covered = [
        len(members) == 0 if code < 0 else text in members
        for members, code, text in zip(sets["prediction_set"], label, names, strict=True)
    ]
    right = label == model(name).predicted[day.pool.outputs]
    return {"novel_mass": label < 0, "accuracy": right, "coverage": np.array(covered)}


def monitors() -> str:
    rows = []
    for seed, (name, title, novel, team, weak) in enumerate(MONITORS):
        told = story(0, seed, nights=33, novel_mass=novel)
        days = simulated_days(labeled(name), told, False, dt.date(2026, 4, 2))
        days = [planted(day, name, np.random.default_rng(n)) if weak else day for n, day in enumerate(days)]
        with started(name, team, seed) as replay:
            location = replay.run(days).folder.location()
            truth, store = (
                {day.night: outcomes(location, name, day) for day in days},
                open_monitor(location).store,
            )
            config = CONFIG.model_copy(update={"name": f"{name} {seed}"})
            (month,) = summarise(store, config, "month", last=dt.date(2026, 3, 31)).periods
            weeks = summarise(store, config, "week", dt.date(2026, 3, 2), dt.date(2026, 3, 29)).periods
        misses, true = [], {}
        for period in (*weeks, month):
            for rule, found in period.figures():
                dates = [d for d in truth if period.first <= d <= period.last and d not in found.left_out]
                true[rule] = np.concatenate([truth[date][rule] for date in dates]).mean()
                misses.append(missed(found, true[rule]))
        accuracy, coverage = month.accuracy, month.coverage
        rows.append(
            (
                NAMES[name],
                title,
                f"{sum(misses)} of {len(misses)}",
                " / ".join(f"{100 * (one.upper - one.lower):.1f}" for one in (accuracy, coverage)),
                f"{accuracy.labels:,} of {month.labels:,}",
                ratio([accuracy], [true["accuracy"]], [accuracy.labels]),
                ", ".join(f"`{one}`" for one in month.weak_classes) or "None",
            )
        )
    widths = ("Month's width: accuracy / coverage", "Labels used", "Ratio, same labels")
    return table(("Table", "Traffic", "Intervals missed", *widths, "Named weak"), rows)


def section(figures: Path) -> str:
    return f"""## Weeks and months

Each row is {RUNS} simulated periods through the summary's statistics, with no store. Weekdays have 2,000 rows
and weekend days 600, and the standing sample is topped up whenever a window's labels fail a stage. The uneven
days have 300 to 6,000 rows and 0% to 20% novel, and their team skips 5% of the rows that the model got wrong.
Each interval may miss 5% of the time.

A ratio is accuracy's mean width over that of Clopper-Pearson with no gaps. "Same labels" are those that the
interval uses. "All labels" adds those asked for beyond them, as if they had been one uniform sample.

{periods()}

**Weak classes.** One of CLINC150's 120 classes gets {WEAK_SHARE:.0%} of the traffic and a recall of
{WEAK_RECALL}. The bar is {MIN_RECALL}.

{weak_classes()}

**Whole monitors.** Each row is one replay of March with a weekday team, from the monitor's first night. Its
intervals are novel mass, accuracy and coverage, for four weeks and the month. So few runs can show only a
gross fault; the level is measured above.

{monitors()}
"""
