"""What the report adds to the records: topics, periods, versions, and rows to look at.

It reads the store alone, and only recent nights, so that its cost does not grow with the history.
"""

import datetime as dt
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import TypeVar

import pyarrow.compute as pc

from cppol.config import Config
from cppol.errors import DamagedStoreError, InputError
from cppol.evidence.night import StoredNight
from cppol.evidence.windows import Recent
from cppol.records.night import Record
from cppol.store.store import Store
from cppol.store.tables import SHOWN
from cppol.summary.figures import ModelFigures, Period
from cppol.summary.periods import model_figures, readable_nights, served, summarise
from cppol.topics.figures import Topic, Topics
from cppol.topics.hunches import FEWEST_ROWS, hunches
from cppol.topics.listing import list_topics, stored_groups

Value = TypeVar("Value")
_SHARES, _HUNCHES = 20, 10
_SUSPECTS, _SUSPECTS_READ = 8, 200
_WEEKS, _VERSIONS = 4, 8


@dataclass(frozen=True)
class Suspect:
    id: str
    predicted: str
    score: float
    text: str


@dataclass(frozen=True)
class Insights:
    """A part that could not be read is None."""

    topics: Topics | None = None
    suspects: Sequence[Suspect] | None = None
    predictions: str = ""  # where the newest night's rows are
    periods: dict[str, Sequence[Period] | None] = field(default_factory=dict)  # the weeks, and the months
    models: Sequence[ModelFigures] | None = None
    judge: str = ""  # its column or its model
    hunches: Sequence[tuple[str, int]] | None = None  # its names for new topics, with their rows


def insights(store: Store, config: Config) -> Insights:
    if not store.manifest.nights:
        return Insights()
    record = store.record()
    scan, date = store.manifest.nights[record.date].scan, record.date
    monday = date - dt.timedelta(date.weekday() + 7 * (_WEEKS - 1))
    last_month = (date.replace(day=1) - dt.timedelta(1)).replace(day=1)
    week = _or_none(lambda: Recent(store, config, date).week)
    return Insights(
        topics=_or_none(lambda: _topics(store, config, week)) if week else None,
        suspects=_or_none(lambda: _suspects(store, config, record)),
        predictions="" if scan in store.manifest.pruned else store.folder.location(f"{scan}/predictions"),
        periods={
            "week": _or_none(lambda: summarise(store, config, "week", monday, tables=()).periods),
            "month": _or_none(
                lambda: summarise(store, config, "month", last_month, tables=["labelers"]).periods
            ),
        },
        models=_or_none(lambda: _models(store, config, date)),
        judge=(config.judge.column or config.judge.model or "") if config.judge else "",
        hunches=_or_none(lambda: _hunches(week, config)) if week and record.judge else None,
    )


def _or_none(make: Callable[[], Value]) -> Value | None:
    """A damaged file or an ambiguous alias costs the page one part, and not its verdict."""
    with suppress(DamagedStoreError, InputError):
        return make()
    return None


def _topics(store: Store, config: Config, week: Sequence[StoredNight]) -> Topics:
    found = list_topics(store, config, week, list(stored_groups(store, config, week)), _SHARES)
    return found if config.report.text else found.but(topics=tuple(map(_without_text, found.topics)))


def _without_text(topic: Topic) -> Topic:
    """A name that was given only once may be users' text, pasted in the wrong cell."""
    name = topic.name if topic.labels > 1 or topic.status == "resolved" else None
    rows = [row.but(text="") for row in topic.example_rows]
    return topic.but(name=name, keywords=()).with_examples(rows)


def _hunches(week: Sequence[StoredNight], config: Config) -> list[tuple[str, int]]:
    counts = Counter(hunches(week, config).values() if config.report.text else ())
    return [(name, rows) for name, rows in counts.most_common(_HUNCHES) if rows >= FEWEST_ROWS]


def _suspects(store: Store, config: Config, record: Record) -> list[Suspect]:
    """The highest scores among the night's kept rows, each text once, while scores point to trouble."""
    rule, night = record.rules["novel_mass"], StoredNight.of(store, config, record.date)
    if config.scoreless or not night.candidates or not (rule.verdict == "breach" or rule.alarm):
        return []
    kept, found = night.stored.candidates, dict[str, Suspect]()
    column = SHOWN + (config.data.text_column or "") if config.report.text else ""
    for row in kept.take(pc.sort_indices(kept, [("score", "descending")])[:_SUSPECTS_READ]).to_pylist():
        one = Suspect(row["id"], night.scan.classes[row["predicted"]], row["score"], row.get(column) or "")
        found.setdefault(" ".join(one.text.casefold().split()) or one.id, one)
    return list(found.values())[:_SUSPECTS]


def _models(store: Store, config: Config, date: dt.date) -> list[ModelFigures]:
    """The versions that served last, if the last four weeks had several. The newest comes first."""
    briefs = store.manifest.briefs(date - dt.timedelta(7 * _WEEKS - 1), date)
    if len(versions := served(briefs)) < 2:
        return []
    nights = readable_nights(store, config, briefs, [])
    newest = sorted(versions.values(), key=lambda lines: (max(lines), lines[max(lines)].rows), reverse=True)
    return [model_figures(store, config, nights, lines) for lines in newest[:_VERSIONS]]
