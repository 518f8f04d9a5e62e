"""Whole monitors, replayed night by night through the files, the ledger and a simulated team."""

import datetime as dt
import shutil
import sys
import tempfile
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager, nullcontext
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from statistics import mean
from unittest.mock import patch

from benchmarks.validation.page import real_file, table
from cppol.config import Config
from cppol.config.data import Data
from cppol.pipeline import runs
from cppol.pipeline.monitor import OpenMonitor, open_monitor
from cppol.pipeline.steps import Steps
from cppol.records.night import Record
from cppol.replay.days import Day, Table
from cppol.replay.periods import Periods, real_days
from cppol.replay.run import Replay
from cppol.replay.score import Claim, Conduct, Truth, nights_with
from cppol.replay.spreadsheet import spreadsheet
from cppol.replay.tables import read_table
from cppol.replay.team import Team
from cppol.replay.traffic import Story, simulated_days
from cppol.store.folders import open_folder
from tests.evidence.simulated_weeks import false_clearances

NAMES = {"clinc150": "CLINC150", "banking77": "BANKING77"}
CONFIG = Config(name="replay", data=Data(anchor_sampling="known-only"))
LIMIT, HALF_DELTA = CONFIG.policy.max_novel_mass, CONFIG.novel_mass.delta / 2
WEEKDAYS, CARELESS = Team(weekdays=True), Team(weekdays=True, false_novel_rate=0.02, skip_rate=0.01)
RUNS, NIGHTS, NVD_RUNS = 2, 42, 6
HEALTHY_RUNS = 6  # one false alarm adds 5 labels a night to its run, so these cases need more
ACCURACY_RUNS, FIRST_SHEETS = 3, 50
STEP_NIGHTS = range(15, 40, 4)  # one on each day of the week
WEEKS = 2000  # for the window test alone
FOLLOWED = 14  # nights after a step, at most
SURGE, SURGE_NIGHTS = 0.15, 7  # the hardest class's share, and how long it is followed
TARGETS = {  # labels a night at 1% and 2% novel, and with a rule on accuracy; and the nights of a hidden step
    "clinc150": (31, 60, 50, (1.6, 2.9)),
    "banking77": (38, 68, 95, (1.3, 2.1)),
}
Row = tuple[str, str, str, bool]  # the target, cppol's result, the spreadsheet's, and whether it is met


class KeptOpen:
    """Runs nights on a monitor that stays open between them, as a backfill's does.

    Great Expectations takes a quarter of a night's time, so only the first night is checked.
    """

    def __init__(self) -> None:
        self._monitor: OpenMonitor | None = None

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
    verdicts: dict[dt.date, str]  # of all rules together, as first given

    @classmethod
    def of(cls, replay: Replay, days: Sequence[Day]) -> "Run":
        sheet = spreadsheet(replay.table, days, replay.team, CONFIG, replay.seed)
        verdicts = {record.date: record.verdict for record in replay.records}
        return cls(days, Truth(replay.table, days, LIMIT), (replay.conduct(), sheet), verdicts)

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


def steady(name: str, told: Story, team: Team, config: Config = CONFIG) -> Run:
    with started(name, team, told.seed, config) as replay:
        return Run.of(replay.run(days := days_of(name, told)), days)


def healthy_and_changes(name: str, seed: int) -> tuple[Run, dict[str, list[Run]]]:
    """A run at 1%, and the changes that branch from it."""
    days, changes = days_of(name, story(0.01, seed)), {"hidden": [], "visible": [], "surge": []}
    with started(name, WEEKDAYS, seed) as replay:
        for number, day in enumerate(days, 1):
            step = {"nights": number + FOLLOWED, "novel_mass": {1: 0.01, number: 0.12}}
            stories = {
                "hidden": step | {"hidden": {number: 1.0}},
                "visible": step,
                "surge": {"nights": number + SURGE_NIGHTS, "surge": {number: SURGE}},
            }
            for kind, more in stories.items() if number in STEP_NIGHTS else ():
                changes[kind].append(branch(replay, days_of(name, story(0.01, seed, **more))))
            replay.run([day])
        return Run.of(replay, days), changes


def branch(trunk: Replay, days: Sequence[Day]) -> Run:
    """A copy of the monitor goes on with these days and next-day answers, until labels prove a breach."""
    with tempfile.TemporaryDirectory() as folder:
        shutil.copytree(trunk.folder.location(), folder, dirs_exist_ok=True)
        state = {name: getattr(trunk, name).copy() for name in ("days", "records", "filled")}
        replay = replace(trunk, folder=open_folder(folder), team=Team(), run_night=KeptOpen(), **state)
        for day in days[len(trunk.days) :]:
            if (record := replay.run([day]).records[-1]).verdict == "breach" and record.window:
                break
        return Run.of(replay, days)


def first_sheet(name: str, seed: int) -> tuple[int, bool]:
    """The rows of a new monitor's first sheet, and whether their answers settle its night."""
    days = days_of(name, story(0.01, seed, nights=2, weekend=1))
    with started(name, Team(), seed) as replay:
        store = open_monitor(replay.run(days).folder.location()).store
        return store.manifest.requests[0].rows, store.record(days[0].night).verdict == "ok"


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


def ok_row(found: Sequence[Run], least: float, most: int) -> Row:
    share, labels, words = nights_ok(found, 0)
    target = f"{least:.0%} ok, at {most} labels a night"
    return target, words, nights_ok(found, 1)[2], share >= least and labels <= most


def above_row(found: Sequence[Run]) -> Row:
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


def accuracy_row(name: str, most: int) -> Row:
    rows = labeled(name)
    top = rows.rows[[f"p_{label}" for label in rows.classes]].to_numpy().argmax(axis=1)
    truth = 0.99 * (top == rows.labels)[rows.labels >= 0].mean()
    policy = CONFIG.policy.model_copy(update={"min_accuracy": round(truth - 0.04, 3)})
    config = CONFIG.model_copy(update={"policy": policy})
    found = [steady(name, story(0.01, 400 + seed), WEEKDAYS, config) for seed in range(ACCURACY_RUNS)]
    ok = [run.verdicts[night] == "ok" for run in found for night in run.later]
    labels = nights_ok(found, 0)[1]
    words = (
        f"{out_of(sum(ok), len(ok))} ok, at {labels:.1f} labels, with a minimum of {policy.min_accuracy:.1%}"
    )
    return f"90% ok, at {most} labels a night", words, "", mean(ok) >= 0.9 and labels <= most


def first_sheet_row(name: str) -> Row:
    sizes, settled = zip(*(first_sheet(name, 500 + seed) for seed in range(FIRST_SHEETS)), strict=True)
    words = f"At most {max(sizes)} rows, which settled {out_of(sum(settled), len(settled))}"
    return "220 rows, which settle 90%", words, "", max(sizes) <= 220 and mean(settled) >= 0.9


def labels_since(run: Run, way: int, night: dt.date) -> int:
    """The lines filled in after this night, until they prove a breach. cppol's branch ends there."""
    breaches = (day for day in nights_with(run.ways[way], "breach") if way and day >= night)
    breach = min(breaches, default=dt.date.max)
    return sum(lines for day, lines in run.ways[way].labels.items() if night < day <= breach)


def surge_row(found: Sequence[Run], usual: float) -> Row:
    """A surge costs what the team fills in beyond the healthy runs' labels."""
    extra = [labels_since(run, 0, run.days[-SURGE_NIGHTS - 1].night) - SURGE_NIGHTS * usual for run in found]
    breaches = sum("breach" in run.verdicts.values() for run in found)
    words = f"{mean(extra):.0f} more labels on average, and {max(extra):.0f} at most; "
    words += f"{breaches} of {len(found)} breached"
    return "250 more labels, on average", words, "", mean(extra) <= 250 and not breaches


def after_step(run: Run, way: int) -> list[str]:
    """The verdicts from the step's night to the first breach."""
    step, given = run.days[-FOLLOWED - 1].night, run.ways[way].given
    verdicts = [claim.verdict if claim else "undecided" for night, claim in given.items() if night >= step]
    return verdicts[: verdicts.index("breach") + 1] if "breach" in verdicts else verdicts


def step_figures(found: Sequence[Run], way: int) -> tuple[float, float, float, str]:
    """The mean nights that were still ok, nights until the breach, and labels until then; and in words."""
    steps = [after_step(run, way) for run in found]
    ok, wait = mean(step.count("ok") for step in steps), mean(len(step) - 1 for step in steps)
    labels = mean(labels_since(run, way, run.days[-FOLLOWED - 1].night) for run in found)
    words = f"ok for {ok:.1f} nights; breach after {wait:.1f}; proved with {labels:.0f} labels"
    if never := sum(step[-1] != "breach" for step in steps):
        words += f"; {never} of {len(steps)} with no breach in {FOLLOWED}, counted as {FOLLOWED}"
    return ok, wait, labels, words


def hidden_row(found: Sequence[Run], most_ok: float, longest: float) -> Row:
    ok, wait, _, words = step_figures(found, 0)
    met = round(ok, 1) <= most_ok and round(wait, 1) <= longest
    return f"ok for {most_ok} nights; breach after {longest}", words, step_figures(found, 1)[3], met


def visible_row(found: Sequence[Run]) -> Row:
    _, _, labels, words = step_figures(found, 0)
    return "Proved with 220 labels", words, step_figures(found, 1)[3], labels <= 220


def nvd_row(found: Sequence[Run]) -> Row:
    def figures(way: int) -> tuple[bool, str]:
        months = [
            next(
                (day.title for day in run.days if day.night in nights_with(run.ways[way], "breach")), "never"
            )
            for run in found
        ]
        labels = [sum(run.ways[way].labels.values()) for run in found]
        words = f"First breach {', '.join(months)}; {', '.join(f'{count:,}' for count in labels)} labels"
        met = all("2014-11" <= month <= "2014-12" for month in months) and max(labels) <= 4393
        return met, f"{words}; {false_claims(found, way)}"

    target = "First breach in 2014-11 or 2014-12; 4,393 labels"
    return target, figures(0)[1], figures(1)[1], figures(0)[0]


def healthy(name: str, share: float, team: Team, seeds: range) -> list[Run]:
    return [steady(name, story(share, seed), team) for seed in seeds]


def rows_of(name: str) -> list[tuple[str, Row]]:
    """Each case has seeds of its own."""
    at_one, at_two, for_accuracy, hidden = TARGETS[name]
    trunks = [healthy_and_changes(name, seed) for seed in range(RUNS)]
    changes = {kind: [run for _, found in trunks for run in found[kind]] for kind in trunks[0][1]}
    usual = [run for run, _ in trunks] + healthy(name, 0.01, WEEKDAYS, range(RUNS, HEALTHY_RUNS))
    above = [steady(name, story(0.052, 300 + n, crowded=True), WEEKDAYS) for n in range(RUNS)]
    return [
        ("0.2% novel", ok_row(healthy(name, 0.002, WEEKDAYS, range(600, 600 + HEALTHY_RUNS)), 0.97, 20)),
        ("1% novel", ok_row(usual, 0.97, at_one)),
        ("2% novel", ok_row(healthy(name, 0.02, WEEKDAYS, range(100, 100 + HEALTHY_RUNS)), 0.95, at_two)),
        (
            "1% novel, careless team",
            ok_row(healthy(name, 0.01, CARELESS, range(200, 200 + HEALTHY_RUNS)), 0.9, 60),
        ),
        ("Accuracy 4 points over its minimum", accuracy_row(name, for_accuracy)),
        ("A first sheet, at 1% novel", first_sheet_row(name)),
        ("A known class surges", surge_row(changes["surge"], nights_ok(usual, 0)[1])),
        ("Step to 12%, visible", visible_row(changes["visible"])),
        ("Step to 12%, hidden", hidden_row(changes["hidden"], *hidden)),
        ("5.2% novel, crowded", above_row(above)),
    ]


def section(figures: Path) -> str:
    with ProcessPoolExecutor(len(NAMES)) as workers:
        by_case = zip(*workers.map(rows_of, NAMES), strict=True)
    titles = NAMES.values()
    rows = [(case, title, *row) for both in by_case for title, (case, row) in zip(titles, both, strict=True)]
    rows.append(("By month, 2012-07 to 2016-06", "NVD", *nvd_row([nvd(seed) for seed in range(NVD_RUNS)])))
    cleared = false_clearances(WEEKS, skips=0.2)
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
  case, {ACCURACY_RUNS} with a rule on accuracy, and {RUNS} at 5.2%. Nights are counted after the first week.
  Weekdays have 2,000 rows, and Saturdays and Sundays 600. The first night has 2,000
  `known-only` anchors, and later ones none. The team works on weekdays. Neighbouring nights share their
  labels, so a share of nights is much less precise than its count suggests.
- **The careless team** wrongly calls 2% of rows new and skips 1%, afresh each time.
- **At 5.2%** all novel rows come on weekdays, so every seven-night window is over the limit, and a weekend by
  itself is not. So few windows can show a gross fault, but cannot resolve a rate of {HALF_DELTA:.1%}.
  The window test alone cleared {out_of(sum(cleared), WEEKS)} simulated weeks that were one row over the
  limit. They have uneven days, gaps on a fifth of the novel rows, and top-ups that favour the nights which
  look clean. The score points the right way in a third of them, and the wrong way in a third.
- **First sheets** are those of {FIRST_SHEETS} new monitors on each table.
- **A surge** gives the hardest known class {SURGE:.0%} of the traffic. Its cost is the labels of the next
  {SURGE_NIGHTS} nights, less those of as many nights at 1% novel.
- **Steps** and surges branch from {RUNS} of the runs at 1%, once on each day of the week, and then have
  next-day answers. A hidden novel row has the model's outputs for a known one. The step's own night counts
  as ok if it was, and a breach on it is a breach after 0 nights.
- **NVD** is a real stream of vulnerability reports (NIST National Vulnerability Database, with CVE and CWE by
  The MITRE Corporation), scored by a TF-IDF model from before 2012. A month is a night, so the spreadsheet
  goes out every seven months. The {NVD_RUNS} runs differ only in the rows that are sampled. The novel
  share first passes 5% in 2014-11. A breach in 2013-02 is false, and comes from scores: until an answer has
  named a new class, labels cannot show those to be drift.
"""
