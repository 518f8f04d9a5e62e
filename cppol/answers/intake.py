"""Store the answers that have come back, by the night that they belong to."""

import datetime as dt
import hashlib
from collections.abc import Sequence
from dataclasses import dataclass

from cppol.answers import labels as ledger
from cppol.answers.history import with_answers
from cppol.config import Config
from cppol.errors import InputError
from cppol.labeling.projects import pull_answers
from cppol.labeling.returned import is_sheet, read_answers
from cppol.limits import MAX_SHEET_BYTES
from cppol.records.base import digest
from cppol.records.ledger import Answer, Request
from cppol.records.manifest import Intake
from cppol.records.request_body import Taken
from cppol.store.store import Store

LABELS = "labels/"
_PROBLEMS_PER_SOURCE = 10


@dataclass(frozen=True)
class _Reading:
    name: str
    version: str
    content: str
    answers: Sequence[Answer]
    problems: Sequence[str]


def take_answers(store: Store, config: Config, today: dt.date | None = None) -> tuple[Store, list[str]]:
    """The store with the new answers, and the problems to tell of. No night is restated."""
    before = store.manifest
    sheets = [entry for entry in store.folder.list(LABELS) if is_sheet(entry.path)]
    listed = {entry.path for entry in sheets}
    sources = {name: s for name, s in before.sources.items() if name in listed or not name.startswith(LABELS)}
    readings = []
    for entry in sheets:
        if entry.path not in sources or sources[entry.path].version != entry.version:
            readings.append(_read_sheet(store, entry.path, entry.version, entry.size))
    pulled, unreached = pull_answers(store, config, today)
    readings += [_Reading(name, "", digest(answers), answers, []) for name, answers in pulled.items()]

    items = _Items(store)
    new: dict[dt.date, list[Taken]] = {}
    for reading in readings:
        found, problems = set(), list(reading.problems)
        for answer in reading.answers:
            try:
                night = items.night_of(answer)
            except InputError as error:
                problems.append(f"{reading.name}, row {answer.row}: {error}")
                continue
            found.add(night)
            new.setdefault(night, []).append(Taken(answer=answer, content=reading.content))
        if len(problems) > _PROBLEMS_PER_SOURCE:
            problems[_PROBLEMS_PER_SOURCE:] = [
                f"{reading.name}: {len(problems) - _PROBLEMS_PER_SOURCE:,} more problems."
            ]
        sources[reading.name] = Intake(
            version=reading.version,
            content=reading.content,
            nights=tuple(sorted(found)),
            problems=tuple(problems),
        )

    store = store.but(sources=sources)
    contents = {name: source.content for name, source in sources.items()}
    touched = {
        night
        for name, old in before.sources.items()
        if contents.get(name) != old.content
        for night in old.nights
    }
    for night in sorted(touched | set(new)):
        old = store.answers(night)
        if (answers := with_answers(old, new.get(night, []), contents)) != old:
            store, path = store.put(night, "answers.json", answers)
            store = store.but(answers={**store.manifest.answers, night: path})
    return store, [*unreached, *store.manifest.sheet_problems(), *_filled_in_place(store)]


def _read_sheet(store: Store, name: str, version: str, size: int) -> _Reading:
    if size > MAX_SHEET_BYTES:
        return _Reading(
            name,
            version,
            "",
            [],
            [f"{name} is larger than {MAX_SHEET_BYTES >> 20} MB, the limit for a sheet."],
        )
    data = store.folder.read(name)
    answers, problems = read_answers(name, data)
    if not answers and not problems:
        problems = [f"{name} has no answer in its `label` column."]
    return _Reading(name, version, hashlib.sha256(data).hexdigest()[:16], answers, problems)


def _filled_in_place(store: Store) -> list[str]:
    """Sheets that someone has filled in where cppol wrote them."""
    waiting = {r.sheet for r in store.manifest.requests if r.status == "open" and not r.answered}
    sheets = (
        [entry.path for entry in store.folder.list("requests/") if entry.path in waiting] if waiting else []
    )
    filled = [sheet for sheet in sheets if read_answers(sheet, store.folder.read(sheet))[0]]
    return [f"{sheet} has answers in it. They count once it is copied into {LABELS}." for sheet in filled]


class _Items:
    """Finds an answer's night, reading only the requests that its key points to."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._unread: dict[str, list[Request]] = {}
        self._found: dict[str, tuple[dt.date, str, set[str]]] = {}  # its night, its id, and its sheet's ids
        for request in store.manifest.requests:
            self._unread.setdefault(ledger.key_prefix(request.night), []).append(request)

    def night_of(self, answer: Answer) -> dt.date:
        for request in self._unread.pop(answer.item.split("-")[0], []):
            lines = self._store.body(request).items
            ids = {line.id for line in lines}
            self._found |= {line.item: (request.night, line.id, ids) for line in lines}
        if answer.item not in self._found:
            raise InputError(f"unknown item {answer.item[:40]!r}: no request has it.")
        night, own_id, ids = self._found[answer.item]
        if answer.id != own_id and answer.id in ids:
            raise InputError(
                f"the item {answer.item} stands beside another row's id, so its label does not count. "
                "Was one column sorted or moved alone?"
            )
        return night
