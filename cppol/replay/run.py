"""Runs days through a real monitor, night by night, with the team filling in its sheets."""

import datetime as dt
import io
import logging
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
import pandas as pd

from cppol import phrases
from cppol.config import Config
from cppol.config.template import config_text
from cppol.errors import InputError
from cppol.pipeline import runs
from cppol.pipeline.monitor import CONFIG_FILE, locked, open_monitor
from cppol.pipeline.steps import Steps
from cppol.records.ledger import Request
from cppol.records.night import Record
from cppol.replay.days import Day, Table
from cppol.replay.score import Claim, Conduct
from cppol.replay.team import Team
from cppol.store.folders import Folder
from cppol.store.store import Store

log = logging.getLogger(__name__)
RunNight = Callable[[str, dt.date], Record]


def run_directly(location: str, night: dt.date) -> Record:
    """With no Prefect server, and no report until the end."""
    with locked(location) as monitor:
        return runs.run_night(monitor, night, Steps(draw_report=lambda store, config: None)).store.record(
            night
        )


@dataclass(eq=False)
class Replay:
    """A monitor in a folder, and all that has been run on it."""

    folder: Folder
    table: Table
    team: Team
    seed: int = 0
    run_night: RunNight = run_directly
    days: dict[dt.date, Day] = field(default_factory=dict)
    records: list[Record] = field(default_factory=list)  # as first given, before any later answers
    filled: dict[str, tuple[dt.date, int]] = field(default_factory=dict)  # each request's night and lines

    def start(self, config: Config) -> Self:
        if self.folder.list():
            raise InputError(f"{self.folder.location()} is not empty. Give a new folder.")
        self.folder.write(CONFIG_FILE, config_text(_settings(config)).encode())
        return self

    def run(self, days: Iterable[Day]) -> Self:
        requests = self._store().manifest.requests
        for day in days:
            self.days[day.night] = day
            self._write(day)
            for place, request in enumerate(requests):
                if request.id not in self.filled and self.team.done_by(request.opened) <= day.night:
                    self.filled[request.id] = day.night, self._fill(request, place)
            self.records.append(record := self.run_night(self.folder.location(), day.night))
            before, requests = len(requests), self._store().manifest.requests
            log.info("%s", self._line(day, record, requests[before:]))
        return self

    def conduct(self) -> Conduct:
        store = self._store()
        every = (
            Claim.of(night, store.record(night, revision + 1).rules["novel_mass"])
            for night, stored in store.manifest.nights.items()
            for revision in range(len(stored.records))
        )
        given = {record.date: Claim.of(record.date, record.rules["novel_mass"]) for record in self.records}
        labels = dict.fromkeys(self.days, 0)
        for night, lines in self.filled.values():
            labels[night] += lines
        audits = [request for request in store.manifest.requests if request.purpose == "audit"]
        return Conduct(
            given=given,
            claims=frozenset(filter(None, [*every, *given.values()])),
            labels=labels,
            charged=sum(request.charged for request in store.manifest.requests),
            audits=len(audits),
            alarm_audits=sum(request.is_alarm for request in audits),
        )

    def _store(self) -> Store:
        return open_monitor(self.folder.location()).store

    def _write(self, day: Day) -> None:
        table = day.table or self.table
        for kind, rows in (("anchors", day.anchors), ("pools", day.pool)):
            if len(rows):
                frame = table.rows.drop(columns="label").iloc[rows.outputs]
                frame["id"] = day.ids(kind)
                for name in table.said:
                    frame[name] = table.rows[name].iloc[rows.truth].to_numpy()
                if kind == "anchors":
                    frame["label"] = table.rows["label"].iloc[rows.truth].to_numpy()
                self.folder.write(
                    f"{kind}/{day.night}/part-0.parquet", frame.to_parquet(index=False, use_dictionary=False)
                )

    def _fill(self, request: Request, place: int) -> int:
        rng = np.random.default_rng([self.seed, place, 0, 1])
        lines = pd.read_csv(io.BytesIO(self.folder.read(request.sheet)), dtype=str, keep_default_na=False)
        nights, places = lines["id"].str[1:9].to_numpy(), np.array(lines["id"].str[10:], np.int64)
        labels = np.empty(len(lines), object)
        for night in sorted(set(nights)):
            day, theirs = self.days[dt.date.fromisoformat(night)], nights == night
            labels[theirs] = self.team.answer(day.table or self.table, day.pool.truth, places[theirs], rng)[0]
        lines["label"] = labels
        self.folder.write(request.sheet.replace("requests/", "labels/"), lines.to_csv(index=False).encode())
        return len(lines)

    def _line(self, day: Day, record: Record, opened: Iterable[Request]) -> str:
        verdict, window = str(record.verdict), record.window
        if record.verdict != "undecided" and window:
            ends = dict.fromkeys(self.days[night].title for night in (window.first, window.last))
            verdict += f" for {' to '.join(ends)}"
        elif record.verdict == "breach":
            verdict += " from scores alone"
        if rows := sum(request.rows for request in opened):
            verdict += f"; asks for {phrases.plural(rows, 'label')}"
        true = phrases.percent(day.novel_rows(self.table) / len(day.pool))
        return f"{day.title} (truly {true} novel): {verdict}"


def _settings(config: Config) -> dict[str, Any]:
    """The policy under test. The files' layout is the replay's own, and it tells no one of anything."""
    if config.score.embedding:
        raise InputError(
            "A replay does not take the adaptive score. Leave score.embedding out of its config."
        )
    exclude: Mapping[str, Any] = {
        "compute": True,
        "expectations": True,
        "data": {"anchors", "pools", "columns", "where"},
    }
    settings = config.without_secrets().model_dump(mode="json", exclude=exclude, exclude_defaults=True)
    if config.judge and config.judge.key:  # it only names a variable or a block
        settings["judge"]["key"] = config.judge.key.get_secret_value()
    columns = config.data.columns
    settings["data"]["columns"] = {"catch_all": list(columns.catch_all)}
    if columns.partial:  # its files have a 0 for each class that was not logged
        settings["data"]["columns"] |= {"top_k": True, "classes": list(columns.classes)}
    return settings
