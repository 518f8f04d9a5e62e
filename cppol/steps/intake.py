"""Take in returned answers, and restate the nights that they belong to."""

import datetime as dt
import hashlib
from collections.abc import Sequence
from dataclasses import dataclass

from cppol.errors import CppolError, TransientError
from cppol.labeling.label_studio import Studio
from cppol.labeling.returned import is_sheet, read_answers
from cppol.limits import MAX_SHEET_BYTES
from cppol.night import ledger
from cppol.records.base import digest
from cppol.records.ledger import Answer, Request
from cppol.records.manifest import Source
from cppol.records.request_body import Taken
from cppol.steps.monitor import Monitor
from cppol.steps.restate import restate_dependents

LABELS = "labels/"
_PROBLEMS_PER_SOURCE = 10


@dataclass(frozen=True)
class _Reading:
    name: str
    version: str
    content: str
    answers: Sequence[Answer]
    problems: Sequence[str]


def take_answers(monitor: Monitor) -> Monitor:
    before = monitor.store.manifest
    sheets = [entry for entry in monitor.folder.list(LABELS) if is_sheet(entry.path)]
    listed = {entry.path for entry in sheets}
    sources = {name: s for name, s in before.sources.items() if name in listed or not name.startswith(LABELS)}
    readings = []
    for entry in sheets:
        if entry.path not in sources or sources[entry.path].version != entry.version:
            readings.append(_read_sheet(monitor, entry.path, entry.version, entry.size))
    for project in _projects(monitor):
        try:
            readings.append(_pull(monitor, project))
        except CppolError as error:
            monitor = monitor.with_problems(f"Answers in Label Studio were not taken in: {error}")
            if isinstance(error, TransientError):  # the server is down, for the other projects too
                break

    nights = _Nights(monitor)
    new: dict[dt.date, list[Taken]] = {}
    for reading in readings:
        found, problems = set(), list(reading.problems)
        for answer in reading.answers:
            if (night := nights.of(answer.item)) is None:
                problems.append(
                    f"{reading.name}, row {answer.row}: unknown item {answer.item[:40]!r}: no request has it."
                )
                continue
            found.add(night)
            new.setdefault(night, []).append(Taken(answer=answer, content=reading.content))
        if len(problems) > _PROBLEMS_PER_SOURCE:
            problems[_PROBLEMS_PER_SOURCE:] = [
                f"{reading.name}: {len(problems) - _PROBLEMS_PER_SOURCE:,} more problems."
            ]
        sources[reading.name] = Source(
            version=reading.version,
            content=reading.content,
            nights=tuple(sorted(found)),
            problems=tuple(problems),
        )

    store = monitor.store.but(sources=sources)
    contents = {name: source.content for name, source in sources.items()}
    touched = {
        night
        for name, old in before.sources.items()
        if contents.get(name) != old.content
        for night in old.nights
    }
    for night in sorted(touched | set(new)):
        old = store.answers(night)
        if (answers := ledger.with_answers(old, new.get(night, []), contents)) != old:
            store, path = store.put(night, "answers.json", answers)
            store = store.but(answers={**store.manifest.answers, night: path})
    monitor = restate_dependents(monitor.with_store(store))
    after = monitor.store.manifest
    restated = [
        night
        for night in after.answers
        if after.nights[night].basis.answers != before.nights[night].basis.answers
    ]
    return monitor.with_problems(
        *(problem for source in sources.values() for problem in source.problems),
        *(problem for night in restated for problem in monitor.store.record(night).warnings),
    )


def _read_sheet(monitor: Monitor, name: str, version: str, size: int) -> _Reading:
    if size > MAX_SHEET_BYTES:
        return _Reading(
            name,
            version,
            "",
            [],
            [f"{name} is larger than {MAX_SHEET_BYTES >> 20} MB, the limit for a sheet."],
        )
    data = monitor.folder.read(name)
    return _Reading(name, version, hashlib.sha256(data).hexdigest()[:16], *read_answers(name, data))


def _projects(monitor: Monitor) -> list[int]:
    """Those in Label Studio that may still get answers."""
    manifest, days = monitor.store.manifest, monitor.config.labeling.expire_days
    today = monitor.today or max(manifest.nights, default=dt.date.min)
    live = [request for request in manifest.requests if (today - (request.closed or today)).days <= days]
    return [
        request.project for request in live if request.project is not None and monitor.config.label_studio
    ]


def _pull(monitor: Monitor, project: int) -> _Reading:
    assert monitor.config.label_studio is not None
    with Studio(monitor.config.label_studio) as studio:
        answers = studio.pull(project)
    return _Reading(f"label-studio:{project}", "", digest(answers), answers, [])


class _Nights:
    """Finds an item's night, reading only the requests that its key points to."""

    def __init__(self, monitor: Monitor) -> None:
        self._store = monitor.store
        self._unread: dict[str, list[Request]] = {}
        self._items: dict[str, dt.date] = {}
        for request in monitor.store.manifest.requests:
            self._unread.setdefault(ledger.key_prefix(request.night), []).append(request)

    def of(self, item: str) -> dt.date | None:
        for request in self._unread.pop(item.split("-")[0], []):
            self._items |= {line.item: request.night for line in self._store.body(request).items}
        return self._items.get(item)
