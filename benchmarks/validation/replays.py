"""Whole monitors, replayed night by night through the files, the ledger and a simulated team."""

import datetime as dt
import shutil
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from statistics import mean
from unittest.mock import patch

import numpy as np
import pyarrow as pa

from benchmarks.validation.page import real_file, table
from cppol.config import Config
from cppol.config.data import Data
from cppol.pipeline import runs
from cppol.pipeline.monitor import Monitor, open_monitor
from cppol.pipeline.steps import Steps
from cppol.records.night import Record
from cppol.records.row_keys import id_keys
from cppol.replay.days import Day, Table
from cppol.replay.periods import Periods, real_days
from cppol.replay.run import Replay
from cppol.replay.score import Claim, Conduct, Truth, nights_with
from cppol.replay.spreadsheet import spreadsheet
from cppol.replay.tables import read_table
from cppol.replay.team import Team
from cppol.replay.traffic import Story, simulated_days
from cppol.scan.lowest import sample_keys
from cppol.store.folders import open_folder

NAMES = {"clinc150": "CLINC150", "banking77": "BANKING77"}
CONFIG = Config(name="replay", data=Data(anchor_sampling="known-only"))
LIMIT, HALF_DELTA = CONFIG.policy.max_novel_mass, CONFIG.novel_mass.delta / 2
WEEKDAYS, CARELESS = Team(weekdays=True), Team(weekdays=True, false_novel_rate=0.02, skip_rate=0.01)
RUNS, NIGHTS, NVD_RUNS = 2, 42, 2
HEALTHY_RUNS = 6  # one false alarm adds 13 labels a night to its run, so these cases need more
STEP_NIGHTS = range(15, 40, 4)  # one on each day of the week
WEEKS = 2000  # for the window test alone
FOLLOWED = 14  # nights after a step, at most


class KeptOpen:
    """Runs nights on a monitor that stays open between them, as a backfill's does.

    Great Expectations takes a quarter of a night's time, so only the first night is checked.
    """

    def __init__(self) -> None:
        self._monitor: Monitor | None = None

    def __call__(self, location: str, night: dt.date) -> Record:
        monitor = self._monitor or open_monitor(location)
        unchecked = patch("cppol.scan.checks.check_night", return_value=((), {}))
        with unchecked if monitor.store.manifest.nights else nullcontext():
            self._monitor = runs.run_night(monitor, night, Steps(draw_report=lambda store, config: None))
        return self._monitor.store.record(night)


@dataclass(frozen=True)
class Run:
    days: Sequence[Day]
    truth: Truth
    ways: tuple[Conduct, Conduct]  # cppol's, and the spreadsheet's

    @classmethod
    def of(cls, replay: Replay, days: Sequence[Day]) -> "Run":
        sheet = spreadsheet(replay.table, days, replay.team, CONFIG, replay.seed)
        return cls(days, Truth(replay.table, days, LIMIT), (replay.conduct(), sheet))

    @property
    def later(self) -> list[dt.date]:
        """The nights after the first week."""
        return [day.night for day in self.days[7:]]


@cache
def labeled(name: str) -> Table:
    return read_table(str(real_file(f"{name}.parquet")), CONFIG, timed=name == "nvd")


def story(share: float, seed: int, **more: object) -> Story:
    return replace(Story(NIGHTS, 2000, 0, 2000, {1: share}, seed=seed, weekend=0.3), **more)


def days_of(name: str, told: Story) -> list[Day]:
    first = dt.date(2026, 3, 2) + dt.timedelta(3 * told.seed % 7)  # runs start on different weekdays
    return simulated_days(labeled(name), told, False, first + dt.timedelta(told.nights - 1))


@contextmanager
def started(name: str, team: Team, seed: int, config: Config = CONFIG) -> Iterator[Replay]:
    """The sample's keys come from the monitor's name, so each run has its own."""
    print(f"{name}, seed {seed}", file=sys.stderr)
    with tempfile.TemporaryDirectory() as folder:
        replay = Replay(open_folder(folder), labeled(name), team, seed, KeptOpen())
        yield replay.start(config.model_copy(update={"name": f"{name} {seed}"}))


def steady(name: str, told: Story, team: Team) -> Run:
    with started(name, team, told.seed) as replay:
        return Run.of(replay.run(days := days_of(name, told)), days)


def healthy_and_steps(name: str, seed: int) -> tuple[Run, dict[bool, list[Run]]]:
    """A run at 1%, and the steps that branch from it, by whether they are hidden from the score."""
    days, steps = days_of(name, story(0.01, seed)), {True: [], False: []}
    with started(name, WEEKDAYS, seed) as replay:
        for number, day in enumerate(days, 1):
            for hidden in steps if number in STEP_NIGHTS else ():
                rise = {"novel_mass": {1: 0.01, number: 0.12}, "hidden": {number: float(hidden)}}
                stepped = days_of(name, story(0.01, seed, nights=number + FOLLOWED, **rise))
                steps[hidden].append(branch(replay, stepped))
            replay.run([day])
        return Run.of(replay, days), steps


def branch(trunk: Replay, days: Sequence[Day]) -> Run:
    """A copy of the monitor goes on with these days and next-day answers, until its first breach."""
    with tempfile.TemporaryDirectory() as folder:
        shutil.copytree(trunk.folder.location(), folder, dirs_exist_ok=True)
        state = {name: getattr(trunk, name).copy() for name in ("days", "records", "filled")}
        replay = replace(trunk, folder=open_folder(folder), team=Team(), run_night=KeptOpen(), **state)
        for day in days[len(trunk.days) :]:
            if replay.run([day]).records[-1].verdict == "breach":
                break
        return Run.of(replay, days)


def first_marks(name: str, monitor: str, week: Sequence[Day]) -> np.ndarray:
    """Whether each of a window's rows is novel, in the order in which this monitor would ask for them."""
    keys = [sample_keys(id_keys(pa.array(day.ids("pools"))), monitor, day.night) for day in week]
    novel = np.concatenate([labeled(name).labels[day.pool.truth] < 0 for day in week])
    return novel[np.argsort(np.concatenate(keys))].astype(float)


def cleared_without_a_monitor(name: str) -> str:
    """The window test alone, on many crowded weeks at 5.2%, with every stage answered."""
    cleared, delta = 0, CONFIG.novel_mass.delta
    for seed in range(1000, 1000 + WEEKS):
        week = days_of(name, story(0.052, seed, nights=7, first_anchors=0, crowded=True))
        marks = first_marks(name, f"{name} {seed}", week)
        sizes = stage_sizes(int(LIMIT * len(marks)) + 1, len(marks), delta)
        cleared += count_bounds(marks, len(marks), sizes, delta).most <= LIMIT * len(marks)
    return out_of(cleared, WEEKS)


def nvd(seed: int) -> Run:
    periods = Periods("month", dt.date(2012, 7, 1), dt.date(2016, 6, 30), seed=seed)
    days, _ = real_days(labeled("nvd"), periods)
    with started("nvd", Team(), seed, periods.config(CONFIG)) as replay:
        return Run.of(replay.run(days), days)


def out_of(count: int, total: int) -> str:
    return f"{count} of {total} ({count / total:.1%})"


def false_claims(found: Sequence[Run], way: int) -> str:
    claims = [run.truth.is_false(claim) for run in found for claim in run.ways[way].claims]
    return f"{sum(claims)} of {len(claims)} claims false"


def nights_ok(found: Sequence[Run], way: int) -> tuple[float, float, str]:
    """The share of later nights that were ok, their labels a night, and both in words."""
    ok = [night in nights_with(run.ways[way], "ok") for run in found for night in run.later]
    labels = mean(run.ways[way].labels.get(night, 0) for run in found for night in run.later)
    return (
        mean(ok),
        labels,
        f"{out_of(sum(ok), len(ok))} ok, at {labels:.1f} labels; {false_claims(found, way)}",
    )


def ok_row(found: Sequence[Run], least: float, most: int) -> tuple[str, str, str, bool]:
    share, labels, words = nights_ok(found, 0)
    target = f"{least:.0%} ok, at {most} labels a night"
    return target, words, nights_ok(found, 1)[2], share >= least and labels <= most


def above_row(found: Sequence[Run]) -> tuple[str, str, str, bool]:
    def cleared(way: int, every: int) -> list[bool]:
        """For the seven-night windows after the first night. Every seventh is a spreadsheet's."""
        return [
            Claim("ok", day.night - dt.timedelta(6), day.night) in run.ways[way].claims
            for run in found
            for day in run.days[7:-3:every]  # the last ones' answers may not be back
        ]

    ours, apart, theirs = cleared(0, 1), cleared(0, 7), cleared(1, 7)
    return (
        f"{HALF_DELTA:.1%} of windows cleared",
        f"{out_of(sum(ours), len(ours))} cleared, and {sum(apart)} of {len(apart)} that do not overlap; "
        + nights_ok(found, 0)[2],
        f"{sum(theirs)} of {len(theirs)} cleared; {nights_ok(found, 1)[2]}",
        mean(ours) <= HALF_DELTA,
    )


def after_step(run: Run, way: int) -> list[str]:
    """The verdicts from the step's night to the first breach."""
    step, given = run.days[-FOLLOWED - 1].night, run.ways[way].given
    verdicts = [claim.verdict if claim else "undecided" for night, claim in given.items() if night >= step]
    return verdicts[: verdicts.index("breach") + 1] if "breach" in verdicts else verdicts


def hidden_row(found: Sequence[Run]) -> tuple[str, str, str, bool]:
    def figures(way: int) -> tuple[bool, str]:
        steps = [after_step(run, way) for run in found]
        ok, waits = mean(step.count("ok") for step in steps), [len(step) - 1 for step in steps]
        never = sum(step[-1] != "breach" for step in steps)
        words = f"ok for {ok:.1f} nights; breach after {mean(waits):.1f}, and within 6 in "
        words += f"{sum(wait <= 6 for wait in waits)} of {len(steps)}"
        words += f"; {never} with no breach in {FOLLOWED}, counted as {FOLLOWED}" if never else ""
        return ok <= 3 and mean(waits) <= 6 and not never, words

    return "ok for 3 more nights and breach within 6, on average", figures(0)[1], figures(1)[1], figures(0)[0]


def visible_row(found: Sequence[Run]) -> tuple[str, str, str, bool]:
    def figures(way: int) -> tuple[bool, str]:
        steps = [after_step(run, way) for run in found]
        not_ok, soon = sum(step[0] != "ok" for step in steps), sum("breach" in step[:2] for step in steps)
        words = f"Not ok in {not_ok} of {len(steps)}; breach by the next night in {soon}, and after "
        return not_ok == soon == len(steps), f"{words}{mean(len(step) - 1 for step in steps):.1f} on average"

    return "Not ok that night, and breach by the next", figures(0)[1], figures(1)[1], figures(0)[0]


def nvd_row(found: Sequence[Run]) -> tuple[str, str, str, bool]:
    def figures(way: int) -> tuple[bool, str]:
        months = [
            next(
                (day.title for day in run.days if day.night in nights_with(run.ways[way], "breach")), "never"
            )
            for run in found
        ]
        labels = [sum(run.ways[way].labels.values()) for run in found]
        words = f"First breach {', '.join(months)}; {', '.join(f'{count:,}' for count in labels)} labels"
        met = all("2014-11" <= month <= "2015-06" for month in months) and max(labels) < 5219
        return met, f"{words}; {false_claims(found, way)}"

    target = "First breach from 2014-11 to 2015-06; under 5,219 labels"
    return target, figures(0)[1], figures(1)[1], figures(0)[0]


def healthy(name: str, share: float, team: Team, seeds: range) -> list[Run]:
    return [steady(name, story(share, seed), team) for seed in seeds]


def rows_of(name: str) -> Iterator[tuple[str, tuple[str, str, str, bool]]]:
    """Each case has seeds of its own."""
    trunks = [healthy_and_steps(name, seed) for seed in range(RUNS)]
    others = healthy(name, 0.01, WEEKDAYS, range(RUNS, HEALTHY_RUNS))
    yield "1% novel", ok_row([run for run, _ in trunks] + others, 0.97, 42)
    yield "Step to 12%, hidden", hidden_row([run for _, steps in trunks for run in steps[True]])
    yield "Step to 12%, visible", visible_row([run for _, steps in trunks for run in steps[False]])
    yield "2% novel", ok_row(healthy(name, 0.02, WEEKDAYS, range(100, 100 + HEALTHY_RUNS)), 0.9, 90)
    careless = healthy(name, 0.01, CARELESS, range(200, 200 + HEALTHY_RUNS))
    yield "1% novel, careless team", ok_row(careless, 0.9, 60)
    above = [steady(name, story(0.052, 300 + n, crowded=True), WEEKDAYS) for n in range(RUNS)]
    yield "5.2% novel, crowded", above_row(above)


def section(figures: Path) -> str:
    rows = [(case, title, *row) for name, title in NAMES.items() for case, row in rows_of(name)]
    cases = [row[0] for row in rows]
    rows.sort(key=lambda row: cases.index(row[0]))
    rows.append(("By month, 2012-07 to 2016-06", "NVD", *nvd_row([nvd(seed) for seed in range(NVD_RUNS)])))
    header = ("Case", "Table", "Target", "cppol", "Spreadsheet", "Met")
    return f"""## Whole monitors

These are [replays](reference/commands.md#replay) with the default config and a simulated team.
Each night goes through the files, the store and the sheets.
To save time the monitor stays open between nights, and the Great
Expectations suites run on the first night only. The spreadsheet is 231 uniform rows every seven nights, from
the same team. Labels count every line that the team fills in, second opinions too. A claim is a distinct
window with a verdict, and it is false if it is wrong about that window's own traffic.

{table(header, [(*row[:-1], "Yes" if row[-1] else "**No**") for row in rows])}

- **Steady cases** are runs of {NIGHTS} simulated nights: on each table {HEALTHY_RUNS} of each healthy
  case, and {RUNS} at 5.2%. Nights are counted after the first week.
  Weekdays have 2,000 rows, and Saturdays and Sundays 600. The first night has 2,000
  `known-only` anchors, and later ones none. The team works on weekdays. Neighbouring nights share their
  labels, so a share of nights is much less precise than its count suggests.
- **The careless team** wrongly calls 2% of rows new and skips 1%, afresh each time.
- **At 5.2%** all novel rows come on weekdays, so every seven-night window is over the limit, and a weekend by
  itself is not. So few windows can show a gross fault, but cannot resolve a rate of {HALF_DELTA:.1%}.
  The window test alone, with a monitor's keys and every stage answered, cleared
  {cleared_without_a_monitor("banking77")} independent weeks of this kind.
- **Steps** branch from {RUNS} of the runs at 1%, once on each day of the week, and then have
  next-day answers. A hidden novel row has the model's outputs for a known one. The step's own night counts
  as ok if it was, and a breach on it is a breach after 0 nights.
- **NVD** is a real stream of vulnerability reports (NIST National Vulnerability Database, with CVE and CWE by
  The MITRE Corporation), scored by a TF-IDF model from before 2012. A month is a night, so the spreadsheet
  goes out every seven months. The {NVD_RUNS} runs differ only in the rows that are sampled. The novel
  share first passes 5% in 2014-11. The target for labels is what audits alone cost, with no standing sample.
"""
