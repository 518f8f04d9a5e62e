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
from cppol.records.estimates import Estimate
from cppol.records.ledger import Hint
from cppol.records.night import Record
from cppol.store.store import Store
from cppol.store.tables import SHOWN
from cppol.summary.figures import ModelFigures, Period
from cppol.summary.periods import MIN_RECALL, model_figures, readable_nights, served, summarise
from cppol.topics.hunches import FEWEST_ROWS, hunches
from cppol.topics.labeled import Labeled, known_classes, labeled_rows
from cppol.topics.listing import open_and_resolved
from cppol.topics.shares import topic_shares
from cppol.verdict.advice import hints_of

Value = TypeVar("Value")
_TOPICS, _EXAMPLES, _SUSPECTS = 10, 3, 8
_WEEKS, _TREND_WEEKS = 4, 3
_VERSIONS = 8


@dataclass(frozen=True)
class TopicLine:
    name: str
    labels: int
    first_seen: dt.date  # within the last three months
    resolved: bool
    shares: tuple[Estimate, ...]  # week by week, the newest last
    examples: tuple[str, ...]  # texts, or else ids


@dataclass(frozen=True)
class Suspect:
    id: str
    predicted: str
    score: float
    text: str


@dataclass(frozen=True)
class Insights:
    topics: Sequence[TopicLine] = ()
    hints: Sequence[Hint] = ()
    suspects: Sequence[Suspect] = ()
    predictions: str = ""  # where the newest night's rows are
    periods: dict[str, Sequence[Period]] = field(default_factory=dict)  # the weeks, and the months
    models: Sequence[ModelFigures] = ()
    min_recall: float = MIN_RECALL
    judge: str = ""  # its column or its model
    hunches: Sequence[tuple[str, int]] = ()  # its names for new topics, with their rows


def insights(store: Store, config: Config) -> Insights:
    if not store.manifest.nights:
        return Insights()
    record = store.record()
    scan, date = store.manifest.nights[record.date].scan, record.date
    monday = date - dt.timedelta(date.weekday() + 7 * (_WEEKS - 1))
    last_month = (date.replace(day=1) - dt.timedelta(1)).replace(day=1)
    hints = hints_of(record, store.manifest) if record.verdict == "breach" else ()
    return Insights(
        topics=_or_none(lambda: _topics(store, config, date)),
        hints=[hint if config.report.text else hint.but(keywords=()) for hint in hints],
        suspects=_or_none(lambda: _suspects(store, config, record)),
        predictions="" if scan in store.manifest.pruned else store.folder.location(f"{scan}/predictions"),
        periods={
            "week": _or_none(lambda: summarise(store, config, "week", monday, breakdowns=False).periods),
            "month": _or_none(
                lambda: summarise(store, config, "month", last_month, breakdowns=False).periods
            ),
        },
        models=_or_none(lambda: _models(store, config, date)),
        judge=(config.judge.column or config.judge.model or "") if config.judge else "",
        hunches=_or_none(lambda: _hunches(store, config, date)) if record.judge else (),
    )


def _or_none(make: Callable[[], Sequence[Value]]) -> Sequence[Value]:
    """A damaged file or an ambiguous alias costs the page one part, and not its verdict."""
    with suppress(DamagedStoreError, InputError):
        return make()
    return ()


def _topics(store: Store, config: Config, date: dt.date) -> list[TopicLine]:
    week = Recent(store, config, date).week
    rows = [row for row in labeled_rows(store, config, week) if row.topic]
    counts = Counter(str(row.topic) for row in rows)
    still_new, resolved = open_and_resolved(counts, known_classes(week[-1], config))
    # A name that was given only once may be users' text, pasted in the wrong cell.
    names = [name for name in (*still_new, *resolved) if config.report.text or counts[name] > 1][:_TOPICS]
    trend, nights = list[dict[str, Estimate]](), week
    while names and len(trend) < _TREND_WEEKS:
        new_then, _ = open_and_resolved(counts, known_classes(nights[-1], config))
        trend.insert(0, topic_shares(store, config, nights, [name for name in names if name in new_then]))
        before = store.manifest.previous(nights[0].date)
        if before is None or before.brief.date in store.manifest.failures:
            break
        nights = Recent(store, config, before.brief.date).week
    return [
        TopicLine(
            name,
            counts[name],
            min(row.night for row in rows if row.topic == name),
            name in resolved,
            tuple(shares[name] for shares in trend if name in shares),
            _examples([row for row in rows if row.topic == name], config),
        )
        for name in names
    ]


def _hunches(store: Store, config: Config, date: dt.date) -> list[tuple[str, int]]:
    counts = Counter(hunches(Recent(store, config, date).week, config).values() if config.report.text else ())
    return [(name, rows) for name, rows in counts.most_common(_TOPICS) if rows >= FEWEST_ROWS]


def _examples(rows: Sequence[Labeled], config: Config) -> tuple[str, ...]:
    texts = [row.text for row in reversed(rows) if row.text and config.report.text]
    return tuple(dict.fromkeys(texts or [f"id {row.id}" for row in reversed(rows)]))[:_EXAMPLES]


def _suspects(store: Store, config: Config, record: Record) -> list[Suspect]:
    """The highest scores among the rows that the night kept, while scores point to trouble."""
    rule, night = record.rules["novel_mass"], StoredNight.of(store, config, record.date)
    if config.scoreless or not night.candidates or not (rule.verdict == "breach" or rule.alarm):
        return []
    kept = night.stored.candidates
    column = SHOWN + (config.data.text_column or "") if config.report.text else ""
    best = kept.take(pc.sort_indices(kept, [("score", "descending")])[:_SUSPECTS]).to_pylist()
    return [
        Suspect(row["id"], night.scan.classes[row["predicted"]], row["score"], row.get(column) or "")
        for row in best
    ]


def _models(store: Store, config: Config, date: dt.date) -> list[ModelFigures]:
    """The versions that served last, if the last four weeks had several. The newest comes first."""
    briefs = store.manifest.briefs(date - dt.timedelta(7 * _WEEKS - 1), date)
    if len(versions := served(briefs)) < 2:
        return []
    nights = readable_nights(store, config, briefs, [])
    newest = sorted(versions.values(), key=lambda lines: (max(lines), lines[max(lines)].rows), reverse=True)
    return [model_figures(store, config, nights, lines) for lines in newest[:_VERSIONS]]
