"""Store the answers that have come back, by the night that they belong to."""

import datetime as dt
import hashlib
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from cppol.cell_text import without_cells
from cppol.config import Config
from cppol.errors import CppolError, TransientError
from cppol.labels.history import Said, with_answers, without_version
from cppol.labels.matching import Items, Matched, damage
from cppol.labels.projects import pull_answers
from cppol.labels.returned import is_sheet, read_answers
from cppol.labels.review import review
from cppol.limits import MAX_SHEET_BYTES
from cppol.names import trimmed
from cppol.phrases import plural
from cppol.records.base import digest
from cppol.records.ledger import Answer
from cppol.records.manifest import Intake
from cppol.records.request_body import Answers
from cppol.store.store import Store

LABELS = "labels/"
_PROBLEMS_PER_SOURCE = 10


@dataclass(frozen=True)
class _Reading:
    name: str
    version: str
    content: str
    lines: Sequence[Answer]  # with blank labels too
    problems: Sequence[str]


def take_answers(store: Store, config: Config, today: dt.date | None = None) -> tuple[Store, list[str]]:
    """The store with the new answers, and the problems to tell of. No night is restated."""
    before = store.manifest
    sheets = [entry for entry in store.folder.list(LABELS) if is_sheet(entry.path)]
    listed = {entry.path for entry in sheets}
    sources = {name: s for name, s in before.sources.items() if name in listed or not name.startswith(LABELS)}
    readings = []
    for entry in sheets:
        if not _is_current(sources.get(entry.path), entry.version):
            readings.append(_read_sheet(store, entry.path, entry.version, entry.size))
    pulled, unreached = pull_answers(store, config, today)
    readings += [_Reading(name, "", digest(answers), answers, []) for name, answers in pulled.items()]

    store, notes = _store_readings(store, readings, sources)
    if changed := dict(store.manifest.answers.items() - before.answers.items()):
        store = review(store, config, changed)
    return store, [*unreached, *notes, *filled_in_place(store)]


def _is_current(intake: Intake | None, version: str) -> bool:
    """A sheet with problems is read again, since the store keeps none of the cells that they quote."""
    return intake is not None and intake.version == version and not intake.problems


def _store_readings(
    store: Store, readings: Sequence[_Reading], sources: Mapping[str, Intake]
) -> tuple[Store, list[str]]:
    """Only the nights whose lines changed are read, and only those whose answers changed are written."""
    items, matched, notes = Items(store), {}, []
    for one in readings:
        known = sources[one.name].digests if one.name in sources else {}
        matched[one.name] = items.match(one.name, one.lines, known)
    nights = {name: intake.nights for name, intake in sources.items()}
    nights |= {name: tuple(found.digests) for name, found in matched.items()}
    for night in sorted({night for found in matched.values() for night in (*found.lines, *found.refused)}):
        said = {
            r.name: Said(r.content, lines) for r in readings if (lines := matched[r.name].lines.get(night))
        }
        try:
            old = answers = store.answers(night)
        except TransientError:
            raise
        except CppolError as error:
            for name in said:
                matched[name].damaged.add(night)
                matched[name].problems.append(damage(name, night, error))
            continue
        for one in readings:
            if night in matched[one.name].refused:
                answers = without_version(answers, one.name, one.content)
        answers = with_answers(answers, said, {name for name in nights if night in nights[name]})
        if answers != old:
            store, path = store.put(night, "answers.json", answers)
            store = store.but(answers={**store.manifest.answers, night: path})
            notes += _erased(old, answers)
    intakes = {**sources, **{one.name: _intake(one, matched[one.name]) for one in readings}}
    problems = [problem for intake in intakes.values() for problem in intake.problems]
    stored = {
        name: intake.but(problems=tuple(map(without_cells, intake.problems))) if intake.problems else intake
        for name, intake in intakes.items()
    }
    return store.but(sources=stored), problems + notes


def _intake(reading: _Reading, found: Matched) -> Intake:
    problems = [*reading.problems, *found.problems]
    if len(problems) > _PROBLEMS_PER_SOURCE:
        problems[_PROBLEMS_PER_SOURCE:] = [
            f"{reading.name}: {len(problems) - _PROBLEMS_PER_SOURCE:,} more problems."
        ]
    again = found.faulty | found.damaged  # their problems must be found again at the next reading
    return Intake(
        version="" if found.damaged else reading.version,  # try again, in case the store is restored
        content=reading.content,
        nights=tuple(sorted(found.digests)),
        problems=tuple(problems),
        digests={night: key for night, key in found.digests.items() if night not in again},
    )


def _erased(old: Answers, new: Answers) -> list[str]:
    """Tell of the items that had an answer and now have none, in case that was an accident."""
    answered = {taken.answer.item for taken in new.taken if not taken.withdrawn}
    lost = [t.answer for t in old.taken if not t.withdrawn and t.answer.item not in answered]
    return [
        f"{source}: cppol has withdrawn {plural(count, 'earlier answer')} that it no longer gives."
        for source, count in Counter(answer.source for answer in lost).items()
    ]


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
    lines, problems = read_answers(name, data, blanks=True)
    if not any(trimmed(line.label) for line in lines) and not problems:
        problems = [f"{name} has no answer in its `label` column."]
    return _Reading(name, version, hashlib.sha256(data).hexdigest()[:16], lines, problems)


def filled_in_place(store: Store) -> list[str]:
    """Sheets that someone has filled in where cppol wrote them."""
    waiting = {r.sheet for r in store.manifest.requests if r.status == "open" and not r.answered}
    sheets = (
        [entry.path for entry in store.folder.list("requests/") if entry.path in waiting] if waiting else []
    )
    filled = [sheet for sheet in sheets if read_answers(sheet, store.folder.read(sheet))[0]]
    return [f"{sheet} has answers in it. They count once it is copied into {LABELS}." for sheet in filled]
