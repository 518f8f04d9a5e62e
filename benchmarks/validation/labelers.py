"""Whole monitors with teams that miss, slip, lag or cannot answer; and honest ones, for the checks' cost."""

import re
from collections.abc import Sequence
from contextlib import nullcontext
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from statistics import mean
from unittest.mock import patch

import numpy as np

from benchmarks.validation import replays
from benchmarks.validation.page import table
from benchmarks.validation.replays import CONFIG, NAMES, days_of, out_of, started, story
from cppol.config import Config
from cppol.pipeline.monitor import open_monitor
from cppol.records.cells import NOVEL_LABEL
from cppol.records.labelers import TrackRecord
from cppol.records.manifest import Manifest
from cppol.records.night import Record
from cppol.replay.days import Table
from cppol.replay.score import Claim
from cppol.replay.team import Team

SEED = 0  # tuned on seeds from 900 up
RUNS, HONEST_RUNS, AUDITS, COPIES = 3, 4, 60, 20
TRIPPED = re.compile("cannot count|no better than chance|Labels do not refute")


@dataclass(frozen=True)
class Flawed(Team):
    miss_rate: float = 0.0  # it gives a novel row the class that the model would
    copies: bool = False  # it gives every row the class that the model would
    unanswerable: float = 0.0  # of the table's rows, always the same ones
    typos: float = 0.0  # a letter dropped, doubled or swapped with the next
    shorthand: float = 0.0  # the name's first word, or its initials

    def answer(self, table, pool, places, rng):
        names, codes = super().answer(table, pool, places, rng)
        rows = pool[places]
        tops = table.rows[[f"p_{name}" for name in table.classes]].iloc[rows].to_numpy().argmax(axis=1)
        hopeless = np.random.default_rng(0).random(len(table.rows)) < self.unanswerable
        for at, (name, chance) in enumerate(zip(names, rng.random(len(names)), strict=True)):
            if hopeless[rows[at]]:
                names[at] = "?"
            elif self.copies or (codes[at] == NOVEL_LABEL and rng.random() < self.miss_rate):
                names[at] = table.classes[tops[at]]
            elif chance < self.typos and len(name) > 2:
                n = rng.integers(len(name) - 1)
                slip = (name[n + 1], name[n] * 2 + name[n + 1], name[n + 1] + name[n])[rng.integers(3)]
                names[at] = name[:n] + slip + name[n + 2 :]
            elif chance < self.typos + self.shorthand:
                words = name.split("_")
                names[at] = words[0] if rng.random() < 0.5 else "".join(word[:1] for word in words)
        return names, codes


LATE = Flawed(delay=3, weekdays=True, skip_rate=0.03, error_rate=0.03, typos=0.03, shorthand=0.03)


@dataclass(frozen=True)
class Run:
    records: Sequence[Record]  # as first given
    labels: Sequence[int]  # for each night
    manifest: Manifest
    claims: frozenset[Claim]


def run(name: str, share: float, team: Team, seed: int, config: Config = CONFIG, **told: object) -> Run:
    unchecked = patch("cppol.scan.checks.check_night", return_value=((), {}))
    with unchecked, started(name, team, SEED + seed, config) as replay:
        conduct = replay.run(days_of(name, story(share, SEED + seed, **told))).conduct()
        manifest = open_monitor(replay.folder.location()).store.manifest
        return Run(replay.records, list(conduct.labels.values()), manifest, conduct.claims)


def setting(section: str, config: Config = CONFIG, **values: object) -> Config:
    return config.model_copy(update={section: getattr(config, section).model_copy(update=values)})


def healthy(runs: Sequence[Run], after: int) -> str:
    ok = [record.verdict == "ok" for one in runs for record in one.records[after:]]
    return (
        f"{out_of(sum(ok), len(ok))} ok, at {mean(n for one in runs for n in one.labels[after:]):.1f} labels"
    )


def naming(runs: Sequence[Run], key: str) -> str:
    undecided = [r for one in runs for r in one.records[7:] if r.verdict == "undecided"]
    named = sum(key in record.reason + record.next_action for record in undecided)
    return f"{named} of {len(undecided)} undecided nights name `{key}`"


def late(name: str) -> list[tuple[str, str]]:
    before = [run(name, 0.01, LATE, 700 + seed, nights=28) for seed in range(RUNS)]
    after, lags = [], []
    for seed, one in enumerate(before):
        named = re.findall(r"max_lag_days = (\d+)", " ".join(record.next_action for record in one.records))
        lags.append(int(named[-1]))
        after.append(run(name, 0.01, LATE, 710 + seed, setting("policy", max_lag_days=lags[-1]), nights=49))
    return [
        ("Late and careless, by default", f"{healthy(before, 14)}; {naming(before, 'policy.max_lag_days')}"),
        (
            "The same, with the lag that it names",
            f"{healthy(after, 14)}, with {', '.join(map(str, lags))} days",
        ),
    ]


def unanswerable(name: str) -> list[tuple[str, str]]:
    team, config = Flawed(weekdays=True, unanswerable=0.04), setting("policy", max_unclear=0.1)
    before = [run(name, 0.01, team, 720, nights=21)]
    after = [run(name, 0.01, team, 730 + seed, config) for seed in range(RUNS)]
    return [
        ("4% unanswerable, by default", f"{healthy(before, 7)}; {naming(before, 'policy.max_unclear')}"),
        ("The same, with `max_unclear = 0.1`", healthy(after, 7)),
    ]


def missing(name: str) -> list[tuple[str, str]]:
    team, found = Flawed(weekdays=True, miss_rate=0.3), {}
    for measured in (False, True):
        with (
            nullcontext() if measured else patch.object(TrackRecord, "allowed_for", lambda _, config: config)
        ):
            found[measured] = [run(name, 0.06, team, 740 + seed, nights=28) for seed in range(RUNS + 1)]
    noticed = [["(as measured)" in record.reason for record in one.records] for one in found[True]]
    waits = [nights.index(True) if True in nights else len(nights) for nights in noticed]
    parts = [[], []]
    for one, wait in zip(found[True], waits, strict=True):
        for at, record in enumerate(one.records):
            parts[at >= wait].append(record.verdict == "ok")
    shares = (out_of(sum(part), len(part)) for part in parts)
    words = "Noticed after {} nights; ok on {} before, and {} after".format(
        ", ".join(map(str, waits)), *shares
    )
    return [
        ("30% misses at 6% novel, never measured", healthy(found[False], 0)),
        ("The same, measured", words),
    ]


def slipping(name: str) -> list[tuple[str, str]]:
    config = setting("labeling", false_novel_rate=0.02, settle_chance=0.9999)

    def breaches(share: float, audits: int) -> str:
        runs = [
            run(name, share, Team(false_novel_rate=0.02), 1000 + n, config, nights=3, weekend=1)
            for n in range(audits)
        ]
        found = [Claim("breach", *[one.records[0].date] * 2) in one.claims for one in runs]
        return f"{out_of(sum(found), audits)} first nights breached, on sheets of {runs[0].labels[1]} rows"

    return [
        ("2% slips, declared, at 4.5% novel", breaches(0.045, AUDITS)),
        ("The same at 10%", breaches(0.1, 10)),
    ]


@cache
def accurate(name: str) -> Table:
    """The table without as many of the model's mistakes as make it 97% accurate on known rows."""
    whole = LABELED(name)
    tops = whole.rows[[f"p_{one}" for one in whole.classes]].to_numpy().argmax(axis=1)
    wrong = np.flatnonzero((whole.labels >= 0) & (tops != whole.labels))
    kept = round((whole.labels == tops).sum() * 3 / 97)
    keep = ~np.isin(np.arange(len(tops)), np.random.default_rng(0).permutation(wrong)[kept:])
    return replace(whole, rows=whole.rows[keep].reset_index(drop=True), labels=whole.labels[keep])


LABELED = replays.labeled


def honest(name: str) -> list[tuple[str, str]]:
    with patch.object(replays, "labeled", accurate):
        runs = [run(name, 0.002, replays.WEEKDAYS, 760 + seed) for seed in range(HONEST_RUNS)]
    tripped = [bool(TRIPPED.search(f"{r.reason} {r.warnings}")) for one in runs for r in one.records]
    requests = [request for one in runs for request in one.manifest.requests]
    checks = sum(request.checks for request in requests) / sum(request.rows for request in requests)
    words = (
        f"A check failed on {out_of(sum(tripped), len(tripped))} nights; {checks:.1%} of lines were checks"
    )
    return [("Honest, on a 97% accurate model at 0.2% novel", words)]


def copying(name: str) -> list[tuple[str, str]]:
    """The hardest case: nothing but the lack of mistakes gives the team away."""
    told = {"nights": 2, "weekend": 1}
    with patch.object(replays, "labeled", accurate):
        runs = [run(name, 0, Flawed(copies=True), 800 + seed, **told) for seed in range(COPIES)]
    refused = sum("cannot count" in one.records[-1].reason for one in runs)
    ok = sum(one.records[-1].verdict == "ok" for one in runs)
    return [
        (
            "Copies that model, where no row looks novel",
            f"{out_of(refused, COPIES)} first sheets refused; {ok} ok",
        )
    ]


def section(figures: Path) -> str:
    rows = [
        (case, NAMES[name], words)
        for cases in (honest, copying, late, unanswerable, missing, slipping)
        for name in (NAMES if cases not in (missing, slipping) else ["clinc150"])
        for case, words in cases(name)
    ]
    return f"""## Labelers who err

These are replays like those above, with simulated teams that work on weekdays and err afresh on each line.

{table(("Team", "Table", "Result"), rows)}

- **The honest team** has {HONEST_RUNS} runs on each table, from which some of
  the model's mistakes were removed.
- **The late team** takes three working days, and has 3% each of typos, shorthand, `?` and wrong
  classes, at 1% novel. Its nights count from the third week.
- **Unanswerable rows** are `?` every time, also at 1% novel.
- **A missed row** gets the class that the model gave it. Every `ok` at 6% is false.
- **Slips** call a known row novel. The team answers on the next day, and each monitor runs for three nights.
"""
