"""Whole monitors with a judge, on the rows that a large language model has answered."""

import datetime as dt
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from statistics import mean
from unittest.mock import patch

import numpy as np
import pandas as pd

from benchmarks.validation import replays
from benchmarks.validation.page import real_file, real_table, table
from benchmarks.validation.replays import NAMES, WEEKDAYS, KeptOpen, Run, nights_ok, out_of, story
from cppol.config.data import Data
from cppol.config.judge import Judge
from cppol.judge.protocol import Question, Reply
from cppol.labels.resolve import tidy_name
from cppol.records.screening import JudgeFigures
from cppol.replay.days import Day, Table
from cppol.replay.run import Replay
from cppol.replay.traffic import Story, simulated_days
from cppol.store.folders import open_folder
from tests.judge import simulated
from tests.monitors import Site
from tests.services.language_model import mock_endpoint
from tests.topics.simulated import topics_of

# No call is made: `Replayed` stands in for the endpoint.
JUDGED = replays.CONFIG.model_copy(
    update={
        "data": Data(anchor_sampling="known-only", show=("said",)),
        "judge": Judge(url="http://127.0.0.1:1/v1", model="replayed"),
    }
)
TARGETS = {"clinc150": {0.01: 21, 0.02: 34}, "banking77": {0.01: 26, 0.02: 41}}  # labels a night
LEAST_OK = {0.01: 0.97, 0.02: 0.93}
POOR = ("is random", "flags all", "flags none", "is blind to one topic", "dies in mid-night")
MOST_WHEN_POOR = 1.3 * 36  # labels a night at 1% novel, where a uniform sample's prototype took 36
RUNS, POOR_RUNS, STEP_RUNS, TOPIC_RUNS, WINDOWS = 6, 2, 4, 10, 4000
STEP_NIGHTS = range(10, 23, 3)
_RUNS_FROM = dt.date(2026, 3, 2)


def with_answers(name: str) -> pd.DataFrame:
    answers = pd.read_parquet(real_file(f"{name}_judge.parquet"))
    return answers.assign(said=answers["judge"].mask(answers["unsure"], "?")).set_index("id")


@cache
def judged(name: str, kind: str = "good") -> Table:
    """The rows that have a model-labelled answer, with that answer or a worse judge's in `said`."""
    whole, answers = replays.labeled(name), with_answers(name)
    kept = whole.rows["id"].isin(answers.index).to_numpy()
    rows, labels = whole.rows[kept].reset_index(drop=True), whole.labels[kept]
    good, known = answers["said"].loc[rows["id"]].to_numpy(object), whole.classes[0]
    luck = np.random.default_rng(0).random(len(rows))
    said = {
        "is random": np.where(luck < 0.2, "something new", known),
        "flags all": "something new",
        "flags none": known,
        "is blind to one topic": np.where((labels < 0) & (luck < 0.5), known, good),
    }
    return Table(rows.assign(said=said.get(kind, good)), whole.classes, labels, said=("said",))


@dataclass
class Replayed:
    """In place of an endpoint: it repeats each row's `said`, until it dies."""

    calls_left: int
    problem: str = ""

    def ask(self, questions: Sequence[Question]) -> list[Reply]:
        replies = [Reply(question.cells["said"]) for question in questions[: self.calls_left]]
        self.calls_left -= len(replies)
        self.problem = "" if self.calls_left else "it died"
        return replies


@contextmanager
def answering(dies: bool = False) -> Iterator[None]:
    """No one reads the labeling pages, so they are left blank to save time."""
    rng = np.random.default_rng(0)
    with (
        patch(
            "cppol.judge.screening.Endpoint", lambda *_: Replayed(rng.integers(200, 450) if dies else 10**9)
        ),
        patch("cppol.views.labeling.labeling_page", lambda *_: b""),
    ):
        yield


def days_of(rows: Table, told: Story) -> list[Day]:
    first = _RUNS_FROM + dt.timedelta(3 * told.seed % 7)
    return simulated_days(rows, told, False, first + dt.timedelta(told.nights - 1))


@contextmanager
def started(name: str, kind: str, seed: int) -> Iterator[Replay]:
    print(f"{name}, judge {kind}, seed {seed}", file=sys.stderr)
    with tempfile.TemporaryDirectory() as folder, answering(kind == "dies in mid-night"):
        replay = Replay(open_folder(folder), judged(name, kind), WEEKDAYS, seed, KeptOpen())
        yield replay.start(JUDGED.model_copy(update={"name": f"{name} {seed}"}))


def steady(name: str, kind: str, told: Story) -> tuple[Run, list[JudgeFigures]]:
    with started(name, kind, told.seed) as replay:
        run = Run.of(replay.run(days := days_of(replay.table, told)), days)
        return run, [record.judge for record in replay.records[7:] if record.judge]


def saving(figures: Sequence[Sequence[JudgeFigures]]) -> str:
    nights = [night for run in figures for night in run]
    saved = mean(night.labels_saved for night in nights if night.labels_saved is not None)
    return f"{mean(night.rows for night in nights):.0f} rows sent; the records claim {saved:.1f} saved"


def healthy_rows(name: str, first_seed: int = 1000) -> Iterator[tuple]:
    for share, most in TARGETS[name].items():
        stories = [story(share, first_seed + round(share * 1000) + run) for run in range(RUNS)]
        found, figures = zip(*(steady(name, "good", told) for told in stories), strict=True)
        target, words, sheet, met = replays.ok_row(found, LEAST_OK[share], most)
        yield f"{share:.0%} novel", target, f"{words}; {saving(figures)}", sheet, met


def step_rows(name: str, first_seed: int = 1100) -> Iterator[tuple]:
    found = []
    for seed in range(first_seed, first_seed + STEP_RUNS):
        with started(name, "good", seed) as replay:
            for number, one in enumerate(days_of(replay.table, story(0.01, seed))[: STEP_NIGHTS[-1]], 1):
                if number in STEP_NIGHTS:
                    step = {"novel_mass": {1: 0.01, number: 0.12}, "hidden": {number: 1.0}}
                    told = story(0.01, seed, nights=number + replays.FOLLOWED, **step)
                    found.append(replays.branch(replay, days_of(replay.table, told)))
                replay.run([one])
    steps = [replays.after_step(run, 0) for run in found]
    noticed, next_night = sum(step[0] != "ok" for step in steps), sum(len(step) <= 2 for step in steps)
    _, wait, labels, _ = replays.step_figures(found, 0)
    case = "Step to 12%, hidden"
    yield (
        case,
        "Not ok that night, in 19 of 20",
        out_of(noticed, len(steps)),
        "",
        noticed >= 0.95 * len(steps),
    )
    words = (
        f"A breach with the next answers in {out_of(next_night, len(steps))}, and after {wait:.2f} nights "
    )
    words += f"on average, for {labels:.0f} labels"
    met = labels <= 120 and next_night >= 0.95 * len(steps)
    yield case, "A breach with the next answers, for 120 labels", words, "", met


def poor_rows(name: str, first_seed: int = 1200) -> Iterator[tuple]:
    for kind in POOR:
        runs = (steady(name, kind, story(0.01, first_seed + run)) for run in range(POOR_RUNS))
        found, figures = zip(*runs, strict=True)
        _, labels, words = nights_ok(found, 0)
        words += f"; {saving(figures)}"
        yield f"A judge that {kind}", f"{MOST_WHEN_POOR:.1f} labels", words, "", labels <= MOST_WHEN_POOR


def limit_rows(name: str, first_seed: int = 1300) -> Iterator[tuple]:
    stories = (story(0.052, seed, crowded=True) for seed in range(first_seed, first_seed + len(POOR)))
    found = [steady(name, kind, told)[0] for kind, told in zip(POOR, stories, strict=True)]
    target, words, _, met = replays.above_row(found)
    yield "5.2% novel, once with each poor judge", target, words, "", met


def topic_rows(name: str, first_seed: int = 1400) -> Iterator[tuple]:
    named, same, pairs = [], 0, Counter[tuple[str, str]]()
    rows = real_table(name).merge(with_answers(name)[["said"]], on="id")
    sizes = rows["label"][rows["is_novel"] & (rows["label"] != "oos")].value_counts()
    for seed in range(first_seed, first_seed + TOPIC_RUNS):
        rng, known = np.random.default_rng(seed), rows[~rows["is_novel"]].drop(columns="is_novel")
        new = rng.choice(sorted(sizes.index[sizes >= 5]), 4, replace=False).tolist()
        parts = [rows[rows["label"] == one].sample(50, replace=True, random_state=rng) for one in new]
        pool = pd.concat([known.sample(1800, random_state=rng), *parts])[known.columns]
        with tempfile.TemporaryDirectory() as folder, answering():
            settings = {"judge": {"url": JUDGED.judge.url, "model": "replayed"}}
            site = Site(folder, sure=False, data={"show": ["text", "said"]}, **settings)
            site.write_pool(1, pool.assign(id=[f"row{number}" for number in range(len(pool))]))
            site.run(1)
            found = {}
            for topic in reversed([topic for topic in topics_of(site) if topic["judge_name"]]):
                label, count = Counter(map(site.truth[1].get, topic["examples"])).most_common(1)[0]
                if label in new and count >= 0.7 * len(topic["examples"]):
                    found[label] = topic["judge_name"]
        named.append(len(found))
        same += sum(tidy_name(label) == own for label, own in found.items())
        pairs.update(pair for pair in found.items() if tidy_name(pair[0]) != pair[1])
    others = ", ".join(f"`{own}` for `{label}`" for (label, own), _ in pairs.most_common(4))
    words = f"{mean(named):.1f} on average, and {min(named)} at least. {same} of {sum(named)} names are the "
    words += f"data set's own; others are such as {others}"
    yield "Four new topics at 2.5% each", "3 named before any label", words, "", min(named) >= 3


def seconds_of_a_slow_night() -> float:
    """From the start of the command to its end, for 300 rows, with a mock whose replies take a second."""
    with (
        tempfile.TemporaryDirectory() as folder,
        mock_endpoint(lambda row: time.sleep(1) or "refund") as mock,
    ):
        site = Site(
            folder,
            sure=False,
            data={"show": ["text"]},
            judge={"url": mock.url, "model": "mock", "max_rows": 300},
        )
        site.add_day(1)
        start = time.monotonic()
        assert site.run(1)["judge"]["rows"] == len(mock.answered) == 300
        return time.monotonic() - start


PARTS: tuple[Callable[[str], Iterator[tuple]], ...] = (
    healthy_rows,
    step_rows,
    poor_rows,
    limit_rows,
    topic_rows,
)


def rows_of(part: Callable[[str], Iterator[tuple]], name: str) -> list[tuple]:
    return list(part(name))


def section(figures: Path) -> str:
    rows = [
        (case, title, *rest, "Yes" if met else "**No**")
        for part in PARTS
        for both in zip(*(rows_of(part, name) for name in NAMES), strict=True)
        for title, (case, *rest, met) in zip(NAMES.values(), both, strict=True)
    ]
    kinds = [(judge, None) for judge in simulated.JUDGES] + [(POOR[-1], fault) for fault in simulated.FAULTS]
    claims = [
        (
            f"A planted fault: it {fault}" if fault else judge.capitalize(),
            *(out_of(count, WINDOWS) for count in simulated.false_claims(judge, WINDOWS, fault)),
            f"{simulated.weighted_count(judge, WINDOWS, fault):.1f}",
        )
        for judge, fault in kinds
    ]
    return f"""## With a judge

These are [whole monitors](#whole-monitors) again, with the same team, on the 2,400 rows of each table that a
large language model has answered. Its answers are model-labelled: it saw the class names and a few examples
of each, and may have met these public texts in training. They are replayed in place of an endpoint's, with
the default settings, and `?` where it was unsure. Labels count every line that the team fills in.

{table(("Case", "Table", "Target", "cppol", "Spreadsheet", "Met"), rows)}

- **Steady cases** are runs of {replays.NIGHTS} simulated nights: {RUNS} of each healthy case,
  and {POOR_RUNS} at 1% novel with each poor judge. The poor judges share their nights, and a run's
  cost varies by about a fifth, so those figures are rough.
- **The random judge** flags a fifth of all rows. The blind one's topic is half of the novel rows. The one
  that dies does so on every night, between its 200th and its 450th call.
- **Steps** branch from {STEP_RUNS} runs at 1%, and then have next-day answers. A hidden novel row has the
  model's outputs for a known one, and its own text.
- **Topics** are those of {TOPIC_RUNS} first nights of 2,000 rows, with no anchors. A topic counts as named if
  70% of the examples under one of the judge's names are of it.
- **Time.** With a mock whose replies take 1 s, a night that sends 300 rows took
  {seconds_of_a_slow_night():.0f} s in all.

The window test alone, on simulated windows of three nights that are exactly at the limit. Each end may be
wrong {replays.HALF_DELTA:.1%} of the time. The last column is a sharper test: the standard score of the novel
rows' draws, over their weights, against their time at risk. It is near 0 only if the weights are right.
A share near 2.5% has a standard error of 0.25 points. The faults are planted in the judge that dies.

{table(("The judge", "Cleared", "Breached", "Weights"), claims)}
"""
