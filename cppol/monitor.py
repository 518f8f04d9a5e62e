"""`Monitor`: frames in, and verdicts and frames out. The command and the flows are layers over it."""

import datetime as dt
import os
import posixpath
from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import Any, Self, get_args

import pandas as pd

from cppol.config.file import parse_config
from cppol.config.template import config_text
from cppol.errors import InputError
from cppol.pipeline import frames, runs
from cppol.pipeline.monitor import CONFIG_FILE, OpenMonitor, locked, open_monitor, read_config
from cppol.pipeline.schedule import due_night, nights_behind
from cppol.pipeline.steps import Steps
from cppol.predictor import Predictor
from cppol.store.folders import Folder, open_folder
from cppol.summary.figures import Table
from cppol.summary.periods import MIN_RECALL, Unit, summarise
from cppol.summary.tables import flat
from cppol.topics.finding import find_topics
from cppol.views import exports
from cppol.views.outcome import Outcome
from cppol.views.predictors import predictor_file

Date = dt.date | str


class Monitor:
    """A folder, or a bucket's URL, with a `cppol.toml`. Each call reads it afresh."""

    _steps = Steps()

    def __init__(self, location: str | os.PathLike[str]) -> None:
        read_config(folder := open_folder(os.fspath(location)))
        self.location = folder.location()

    def __repr__(self) -> str:
        return f"Monitor({self.location!r})"

    @classmethod
    def create(
        cls,
        location: str | os.PathLike[str],
        *,
        anchor_sampling: str,
        name: str | None = None,
        show: Sequence[str] = (),
        **settings: Any,
    ) -> Self:
        """Writes the config. `settings` are its other keys and sections, such as `policy={...}`."""
        folder = open_folder(os.fspath(location))
        data = {"anchor_sampling": anchor_sampling, "show": show} | settings.get("data", {})
        text = config_text(settings | {"name": name or default_name(folder), "data": data}).encode()
        parse_config(text, folder.location(CONFIG_FILE))
        if not folder.create(CONFIG_FILE, text) and folder.read(CONFIG_FILE) != text:
            raise InputError(
                f"{folder.location(CONFIG_FILE)} exists, with other settings. Open it with Monitor()."
            )
        return cls(location)

    def run(
        self,
        date: Date | None = None,
        *,
        pool: Any = None,
        anchors: Any = None,
        redo: bool = False,
        catch_up: bool = False,
    ) -> Outcome:
        """Measures and judges a night; by default yesterday. A frame is stored as that night's input.

        `catch_up` first runs the recent nights that were missed.
        """
        night = _date(date) if date else due_night(self._open())
        given = {key: frame for key, frame in (("pools", pool), ("anchors", anchors)) if frame is not None}
        with self._locked(str(night)) as opened:
            runs.refuse_future(night, opened.config)
            behind = nights_behind(opened.store, opened.config, night) if catch_up else []
            with frames.as_input(opened, night, given):
                return runs.run_night(opened, night, self._steps, behind, redo).outcome(night)

    def backfill(
        self, first: Date, last: Date, *, requests: bool = False, notify: bool = False, redo: bool = False
    ) -> runs.Backfill:
        """Runs the missing and stale nights of a range. It fails at its end if any night did."""
        scope = runs.backfill_scope(_date(first), _date(last), requests, redo)
        with self._locked(f"{first}-to-{last}") as opened:
            return runs.run_backfill(opened, scope, self._steps, notify)

    def to_label(self) -> pd.DataFrame:
        """The open rows of all requests: `item`, `id` and the columns of `data.show`. Answer from the top."""
        return frames.open_rows(self._open())

    def answer(self, rows: Any = None, *, date: Date | None = None, ask: bool = False) -> Outcome:
        """Takes in these rows' `label`, and any sheets. Returns the newest night, or that of `date`.

        `ask` also opens the sheets that this night then calls for, and does not leave that to the next.
        """
        night = _date(date) if date else None
        with self._locked(f"labels-{night}" if night else "labels") as opened:
            if rows is not None:
                frames.hand_in(opened, rows)
            done = (
                runs.run_labeling(opened, self._steps, night)
                if ask
                else runs.run_answers(opened, self._steps)
            )
            return done.outcome(night)

    def gather(self, examples: int = 30, topics: Sequence[str] = ()) -> pd.DataFrame:
        """Asks for more examples of the named topics, to retrain on. Returns how far each has come."""
        with self._locked("gather") as opened:
            return pd.DataFrame(runs.run_gather(opened, self._steps, examples, topics)[1].topics)

    def night(self, date: Date | None = None, revision: int | None = None) -> Outcome:
        """A stored night; by default the newest, in its newest revision."""
        return self._open().outcome(_date(date) if date else None, revision)

    def history(self) -> pd.DataFrame:
        opened = self._open()
        return exports.history(opened.store, opened.config)

    def labels(self) -> pd.DataFrame:
        """Every labeled row, to train on those whose `split` is `train`."""
        opened = self._open()
        return exports.labels(opened.store, opened.config)

    def summary(
        self,
        by: Unit = "month",
        table: Table = "periods",
        *,
        first: Date = dt.date.min,
        last: Date = dt.date.max,
        min_recall: float = MIN_RECALL,
    ) -> pd.DataFrame:
        """A row for each week or month, or for each of its models, classes, segments or labelers."""
        for name, given, choices in (("by", by, get_args(Unit)), ("table", table, get_args(Table))):
            if given not in choices:
                raise InputError(f"`{name}` must be one of {', '.join(choices)}, not {given!r}.")
        opened = self._open()
        found = summarise(
            opened.store, opened.config, by, _date(first), _date(last), min_recall, tables=[table]
        )
        return flat(found, table)

    def topics(self, date: Date | None = None) -> pd.DataFrame:
        """What the new traffic is about, the largest first."""
        opened = self._open()
        return exports.topics(find_topics(opened.store, opened.config, _date(date) if date else None))

    def predictor(self, model: str | None = None, *, date: Date | None = None) -> Predictor:
        """The calibration of a night, by default the newest. A night with several versions needs `model`."""
        opened = self._open()
        night = opened.store.record(_date(date) if date else None).date
        return Predictor.from_json(predictor_file(opened.store, opened.config, night), model)

    def _open(self) -> OpenMonitor:
        return open_monitor(self.location)

    def _locked(self, about: str) -> AbstractContextManager[OpenMonitor]:
        """The flows replace this and `_steps`. `about` names their run."""
        return locked(self.location)


def default_name(folder: Folder) -> str:
    return posixpath.basename(posixpath.normpath(folder.location()))[:100]


def _date(given: Date) -> dt.date:
    try:
        return given.date() if isinstance(given, dt.datetime) else dt.date.fromisoformat(str(given))
    except ValueError:
        raise InputError(f"{given!r} is no date. Write it as 2026-03-01.") from None
