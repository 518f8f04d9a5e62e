"""Whole monitors, replayed night by night through the files, the ledger and a simulated team."""

import datetime as dt
import tempfile
from collections.abc import Iterable
from concurrent.futures import ProcessPoolExecutor
from functools import cache
from multiprocessing import get_context
from pathlib import Path

from benchmarks.validation.page import real_file, table
from cppol.config import Config
from cppol.replay.run import Replay, Score, run_directly, run_replay
from cppol.replay.tables import read_table
from cppol.replay.team import Team
from cppol.replay.traffic import Story, Table
from cppol.store.folders import open_folder

NAMES = {"clinc150": "CLINC150", "banking77": "BANKING77"}
JUST_ABOVE = 0.052
REPLAYS = 100


@cache
def labeled(name: str) -> Table:
    return read_table(str(real_file(f"{name}.parquet")), settings("known-only"))


def settings(sampling: str, **sections: object) -> Config:
    return Config.model_validate({"name": "replay", "data": {"anchor_sampling": sampling}, **sections})


def replay(name: str, config: Config, story: Story, team: Team) -> Replay:
    # An audit's draws are seeded by the monitor's name and the date, so each replay needs its own.
    config = config.model_copy(update={"name": f"replay {story.seed}"})
    last = dt.date(2026, 3, 1) + dt.timedelta(story.nights - 1)
    with tempfile.TemporaryDirectory() as folder:
        return run_replay(open_folder(folder), config, labeled(name), story, team, run_directly, last)


def replays(cases: Iterable[tuple[str, Config, Story, Team]]) -> list[Replay]:
    with ProcessPoolExecutor(mp_context=get_context("spawn")) as pool:
        return list(pool.map(replay, *zip(*cases, strict=True)))


def scores_of(name: str, sampling: str, stories: Iterable[Story]) -> list[Score]:
    return [found.score for found in replays((name, settings(sampling), story, Team()) for story in stories)]


def out_of(count: int, total: int) -> str:
    return f"{count} of {total} ({count / total:.1%})"


def just_above_the_limit() -> str:
    rows = []
    for name, sampling, anchors in (("banking77", "known-only", 0), ("clinc150", "random", 300)):
        stories = (Story(2, 2000, anchors, 1000, {1: JUST_ABOVE}, seed=seed) for seed in range(REPLAYS))
        scores = scores_of(name, sampling, stories)
        labeled_nights = REPLAYS * (2 if anchors else 1)
        own, carried = (
            sum(getattr(s, f) for s in scores) for f in ("false_ok_own_labels", "false_ok_carried")
        )
        rows.append((NAMES[name], sampling, out_of(own, labeled_nights), out_of(carried, REPLAYS)))
    return table(("Table", "Anchors", "Falsely ok on own labels", "Falsely ok, carried"), rows)


def after_a_step() -> str:
    rows = []
    for share in (JUST_ABOVE, 0.08):
        stories = (Story(4, 5000, 0, 3000, {1: 0.01, 2: share}, seed=seed) for seed in range(10))
        scores = scores_of("banking77", "known-only", stories)
        rows.append(
            (f"{share:.1%}", out_of(sum(score.false_ok_carried for score in scores), 3 * len(scores)))
        )
    return table(("True novel mass from night 2", "Falsely ok, carried"), rows)


def sixty_nights() -> str:
    cases = [
        ("clinc150", "none", {}, Team(), "by-risk"),
        ("clinc150", "15% from night 10", {10: 0.15}, Team(), "by-risk"),
        ("clinc150", "none", {}, Team(), "uniform"),
        ("banking77", "none", {}, Team(), "by-risk"),
        ("banking77", "15% from night 10", {10: 0.15}, Team(), "by-risk"),
        ("banking77", "none", {}, Team(delay=3, skip_rate=0.02), "by-risk"),
    ]
    runs = replays(
        (
            name,
            settings("known-only", labeling={"sampling": sampling}),
            Story(60, 5000, 100, 2000, {1: 0.01}, schedule),
            team,
        )
        for name, _, schedule, team, sampling in cases
    )
    rows = []
    for (name, surge, _, team, sampling), found in zip(cases, runs, strict=True):
        later = found.records[team.delay :]
        ok = out_of(sum(record.verdict == "ok" for record in later), len(later))
        pace = f"{team.delay}, {team.skip_rate:.0%}"
        rows.append(
            (NAMES[name], surge, pace, sampling, ok, found.score.audits, f"{found.score.labels_spent:,}")
        )
    header = (
        "Table",
        "Surge",
        "Delay, skips",
        "Sampling",
        "Nights ok after the first answers",
        "Audits",
        "Labels",
    )
    return table(header, rows)


def section(figures: Path) -> str:
    return f"""## Whole monitors

These are `cppol replay` runs with the default config and a simulated team. Each night goes through the
files, the store and the sheets, as a real one does.

**Just above the limit.** The true novel mass is {JUST_ABOVE:.1%} against a limit of 5%, so every `ok` is
false. Each row is {REPLAYS} seeded replays of two nights, with pools of 2,000. The first night's audit is
answered before the second. On a night's own labels the nominal rate is δ/2 = 2.5%.

{just_above_the_limit()}

**A carried verdict has no such guarantee.** Here BANKING77 is cleared at 1% on night 1, and then steps up.
A small step raises no lower bound, so the `ok` is carried until the next audit. Each row is 10 replays of
four nights, with pools of 5,000.

{after_a_step()}

**A healthy monitor.** Each row is one replay of 60 nights at 1% novel, with pools of 5,000 and
`known-only` anchors: 2,000 on the first night and 100 on each later one. In a surge the hardest known class
takes that share of the pool for good. The two months allow 10,000 labels.

{sixty_nights()}

A slow team that skips rows leaves many nights `undecided`. Each skipped row counts as novel in the upper
end, so even 2% of them can block an `ok` until a follow-up sheet is back. By then the labels have nearly
expired.
"""
