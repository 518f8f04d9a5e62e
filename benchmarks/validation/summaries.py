"""`cppol summary`: the level and width of a period's intervals, and the naming of weak classes."""

import datetime as dt
import io
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.validation.page import table
from benchmarks.validation.replays import CONFIG, NAMES, WEEKDAYS, labeled, started, story
from cppol.evidence.classes import ClassCounts
from cppol.evidence.intervals import Share
from cppol.evidence.quantities import against
from cppol.pipeline.monitor import open_monitor
from cppol.records.estimates import Estimate
from cppol.replay.days import Day, Rows
from cppol.replay.team import Team
from cppol.replay.traffic import simulated_days
from cppol.stats.sampling.binomial import clopper_pearson
from cppol.summary.figures import Period
from cppol.summary.periods import MIN_RECALL, summarise
from tests.evidence.simulated import WEAK_RECALL, WEAK_SHARE, period, width
from tests.evidence.simulated import public_model as model

RUNS, TARGET = 200, 1.3
MARCH, APRIL = (dt.date(2026, 3, 1), dt.date(2026, 3, 31)), (dt.date(2026, 4, 1), dt.date(2026, 4, 30))
UNEVEN = {"week": (6000, 2000, 1000, 2000, 2000, 300, 300), "novel": (0.06, 0, 0, 0.01, 0, 0, 0.2)}
CASES = (
    ("clinc150", "A month at 1% novel", {}),
    ("clinc150", "A week at 1% novel", {"days": 7}),
    ("clinc150", "Two nights at 12% novel", {"days": 2, "novel": (0.12,)}),
    ("banking77", "A month at 1% novel", {}),
    ("banking77", "A month of uneven days, with skips", UNEVEN | {"skips": 0.05}),
)
MONITORS = (  # table, traffic, its novel mass from each night on, team, weak class, runs
    ("clinc150", "1% novel", {1: 0.01}, WEEKDAYS, False, 4),
    ("banking77", "1% novel", {1: 0.01}, WEEKDAYS, False, 4),
    ("clinc150", "1% novel, and the weak class", {1: 0.01}, WEEKDAYS, True, 1),
    ("banking77", "2.5% novel, 1% skipped", {1: 0.025}, replace(WEEKDAYS, skip_rate=0.01), False, 1),
    ("banking77", "1% novel, and 12% from 15 April", {1: 0.01, 46: 0.12}, WEEKDAYS, False, 1),
)


def missed(found: Estimate | Share, true: float) -> bool:
    return not found.lower <= true <= found.upper


def counted(rate: float, labels: int) -> float:
    """The width of Clopper-Pearson on so many uniform labels."""
    return float(np.ptp(clopper_pearson(rate * labels, 0, labels, 0.05)))


def periods() -> str:
    rows = []
    for seed, (name, title, case) in enumerate(CASES):
        rng, runs = np.random.default_rng(seed), []
        for _ in range(RUNS):
            sample, pools = period(rng, model(name), **case)
            truths = [pools.against[rule].mean() for rule in ("novel_mass", "accuracy")]
            found = [sample.share(against(rule)) for rule in ("novel_mass", "accuracy")]
            plain = counted(truths[1], found[1].labels)
            runs.append([*map(missed, found, truths), found[1].labels, *map(width, found), plain])
        novel_missed, missed_too, labels, novel, accuracy, plain = np.mean(runs, axis=0)
        misses, widths = f"{novel_missed:.1%} / {missed_too:.1%}", f"{100 * novel:.1f} / {100 * accuracy:.1f}"
        rows.append((NAMES[name], title, f"{labels:,.0f}", misses, widths, f"{accuracy / plain:.2f}"))
    return table(("Table", "Period", "Labels", "Missed: novel mass / accuracy", "Widths", "Ratio"), rows)


def weak_classes() -> str:
    rows, runs = [], RUNS // 2
    for title, case in (
        ("A month, planted", {"weak": True}),
        ("A week, planted", {"weak": True, "days": 7}),
        ("A month, as trained", {}),
    ):
        rng, first, others = np.random.default_rng(len(rows)), 0, 0
        for _ in range(runs):
            sample, _ = period(rng, model("clinc150"), **case)
            named = ClassCounts(sample, model("clinc150").classes).recalls_at_most() < MIN_RECALL
            first, others = first + named[0], others + named[int(bool(case)) :].any()
        rows.append((title, f"{first} of {runs}" if case else "", f"{others} of {runs}"))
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


def two_months(
    name: str, novel: dict[int, float], team: Team, weak: bool, seed: int
) -> tuple[list[bool], list[tuple[Period, float]]]:
    """Whether each interval of each week and month missed; and each month, with its true accuracy."""
    days = simulated_days(
        labeled(name), story(0, seed, nights=63, novel_mass=novel), False, dt.date(2026, 5, 2)
    )
    days = [planted(day, name, np.random.default_rng(n)) if weak else day for n, day in enumerate(days)]
    with started(name, team, seed) as replay:
        location = replay.run(days).folder.location()
        truth = {day.night: outcomes(location, name, day) for day in days}
        store, config = open_monitor(location).store, CONFIG.model_copy(update={"name": f"{name} {seed}"})
        weeks, months = (
            summarise(store, config, unit, MARCH[0], APRIL[1]).periods for unit in ("week", "month")
        )

    def true(one: Period, rule: str) -> float:
        dates = [
            day for day in truth if one.first <= day <= one.last and day not in getattr(one, rule).left_out
        ]
        return np.concatenate([truth[date][rule] for date in dates]).mean()

    misses = [missed(found, true(one, rule)) for one in (*weeks, *months) for rule, found in one.figures()]
    return misses, [(month, true(month, "accuracy")) for month in months]


def monitors() -> str:
    rows = []
    for name, title, novel, team, weak, count in MONITORS:
        misses, months = zip(
            *(two_months(name, novel, team, weak, seed) for seed in range(count)), strict=True
        )
        cells = []
        for runs in zip(*months, strict=True):
            labels, found, plain = np.mean(
                [(one.labels, width(one.accuracy), counted(true, one.labels)) for one, true in runs], axis=0
            )
            cells.append(f"{labels:,.0f}, {100 * found:.1f}, {found / plain:.2f}")
        named = sorted({f"`{one}`" for run in months for month, _ in run for one in month.weak_classes})
        missing = f"{sum(map(sum, misses))} of {sum(map(len, misses))}"
        rows.append((NAMES[name], title, count, missing, *cells, ", ".join(named) or "None"))
    header = ("Runs", "Intervals missed", "First month: labels, width, ratio", "Second month", "Named weak")
    return table(("Table", "Traffic", *header), rows)


def section(figures: Path) -> str:
    return f"""## Weeks and months

Each row is {RUNS} simulated periods through the summary's statistics, with no store. Weekdays have 2,000 rows
and weekend days 600, and a window that is over 2% novel is taken twice as far. The uneven days have 300 to
6,000 rows and 0% to 20% novel, and their team skips 5% of the rows that the model got wrong. Each interval
may miss 5% of the time.

Widths are in points. A ratio is accuracy's mean width over that of Clopper-Pearson, as if all the period's
labels had been one uniform sample with no gaps.

{periods()}

**Weak classes.** One of CLINC150's 120 classes gets {WEAK_SHARE:.0%} of the traffic and a recall of
{WEAK_RECALL}. The bar is {MIN_RECALL}.

{weak_classes()}

**Whole monitors.** Each run replays March and April with a weekday team, from the monitor's first night. Its
intervals are novel mass, accuracy and coverage, for each week and month. So few runs can show only a gross
fault; the level is measured above.
The width is accuracy's, and the target for its ratio at 1% novel is {TARGET}.

{monitors()}

A month is read about as closely as its most thinly sampled nights. So labels that go deep into one night,
as a first sheet's and an alarm's do, raise the ratio, and so do top-ups.
"""
