"""Run a story night by night, and mark each verdict as it was given against the truth."""

import datetime as dt
import logging
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from cppol import phrases
from cppol.config import Config
from cppol.config.file import config_text
from cppol.errors import InputError
from cppol.pipeline import runs
from cppol.pipeline.monitor import CONFIG_FILE, locked, open_monitor
from cppol.pipeline.steps import Steps
from cppol.records.base import Frozen
from cppol.records.ledger import Request
from cppol.records.night import Record, Rule
from cppol.replay.team import Team
from cppol.replay.traffic import Story, Table, draw_day
from cppol.stats.results import Ints
from cppol.store.folders import Folder

log = logging.getLogger(__name__)
RunNight = Callable[[str, dt.date], Record]


class Score(Frozen):
    """Of the novel-mass rule. A night is over the limit if its pool's true novel share is."""

    nights: int
    ok: int
    undecided: int
    breach: int
    false_ok_own_labels: int
    false_ok_carried: int
    false_breach: int
    nights_to_detection: int | None  # from the first night over the limit to the first breach; None: never
    labels_spent: int
    audits: int


@dataclass(frozen=True, eq=False)
class Replay:
    records: list[Record]  # as first given, before any later answers
    truth: list[float]
    score: Score


def replay_settings(config: Config) -> dict[str, Any]:
    """The policy under test. The files' layout is the replay's own, and it tells no one of anything."""
    if config.score.embedding:
        raise InputError(
            "A replay draws rows with replacement, which the adaptive score (score.embedding) forbids."
        )
    unused = {"anchors", "pools", "columns"}
    exclude: Mapping[str, Any] = {"compute": True, "data": unused}
    return config.without_secrets().model_dump(mode="json", exclude=exclude, exclude_defaults=True)


def run_replay(
    folder: Folder,
    config: Config,
    table: Table,
    story: Story,
    team: Team,
    run_night: RunNight,
    last: dt.date | None = None,
) -> Replay:
    """The story ends on the night `last`: yesterday by default."""
    if folder.list():
        raise InputError(f"{folder.location()} is not empty. Give a new folder.")
    folder.write(CONFIG_FILE, config_text(replay_settings(config)).encode())
    first = (last or config.night_before()) - dt.timedelta(story.nights - 1)
    records, pools, answered = [], dict[dt.date, Ints](), set()
    requests: tuple[Request, ...] = ()
    for number in range(1, story.nights + 1):
        night = first + dt.timedelta(number - 1)
        anchors, pools[night] = draw_day(table, story, number, config.data.anchor_sampling == "random")
        _write_day(folder, night, table, anchors, pools[night])
        for place, request in enumerate(requests):
            if request.id not in answered and (night - request.opened).days >= team.delay:
                team.fill(folder, request.sheet, table, pools[request.night], [story.seed, place, 0, 1])
                answered.add(request.id)
        records.append(record := run_night(folder.location(), night))
        requests = open_monitor(folder.location()).store.manifest.requests
        asked = "".join(f"; {r.purpose} of {r.rows} rows" for r in requests if r.opened == night)
        true = phrases.percent(float(np.mean(table.labels[pools[night]] < 0)))
        log.info(
            "%s (truly %s novel): %s%s",
            night,
            true,
            phrases.verdict(record.verdict, record.carried_from),
            asked,
        )
    truth = [float(np.mean(table.labels[pool] < 0)) for pool in pools.values()]
    spent, audits = sum(r.charged for r in requests), sum(r.purpose == "audit" for r in requests)
    store = open_monitor(folder.location()).store
    final = [store.record(night).rules["novel_mass"] for night in pools]
    return Replay(records, truth, _score(records, final, truth, spent, audits))


def run_directly(location: str, night: dt.date) -> Record:
    """With no Prefect server, and no report until the end."""
    with locked(location) as monitor:
        return runs.run_night(monitor, night, Steps(draw_report=lambda store, config: None)).store.record(
            night
        )


def _write_day(folder: Folder, night: dt.date, table: Table, anchors: Ints, pool: Ints) -> None:
    for kind, rows in (("anchors", anchors), ("pools", pool)):
        if len(rows):
            frame = table.rows.iloc[rows].assign(
                id=[f"{kind[0]}{night:%y%m%d}-{row}" for row in range(len(rows))]
            )
            frame = frame.drop(columns="label") if kind == "pools" else frame
            folder.write(
                f"{kind}/{night}/part-0.parquet", frame.to_parquet(index=False, use_dictionary=False)
            )


def _score(records: list[Record], final: list[Rule], truth: list[float], spent: int, audits: int) -> Score:
    rules = [record.rules["novel_mass"] for record in records]
    over = np.array([share > rule.limit for share, rule in zip(truth, rules, strict=True)])
    verdict, basis = np.array([rule.verdict for rule in rules]), np.array([rule.basis for rule in rules])
    ok, breach = verdict == "ok", verdict == "breach"
    # An audit's own verdict arrives with its answers, so it is read from the night as finally restated.
    restated = np.array([rule.verdict == "ok" and rule.basis == "labels" for rule in final])
    detected = np.flatnonzero(breach & over)
    return Score(
        nights=len(records),
        ok=ok.sum(),
        undecided=(verdict == "undecided").sum(),
        breach=breach.sum(),
        false_ok_own_labels=((restated | ok & (basis == "labels")) & over).sum(),
        false_ok_carried=(ok & over & (basis == "carried")).sum(),
        false_breach=(breach & ~over).sum(),
        nights_to_detection=detected[0] - over.argmax() if len(detected) else None,
        labels_spent=spent,
        audits=audits,
    )
