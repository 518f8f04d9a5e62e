"""The one table of labels: for each row that a sheet lists, what the team's answers come to.

Estimates, exports, topics and comparisons all read it, so they agree on every row.
"""

import datetime as dt
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from cppol.config import Config
from cppol.labels.resolve import Resolution, resolve
from cppol.names import ClassIndex, canonical
from cppol.phrases import plural
from cppol.quality.trust import PREDICTION_CHECK
from cppol.records.base import FOR_RETRAINING
from cppol.records.cells import GAP, NOVEL_LABEL, OPEN, SOME_CLASS, UNCLEAR
from cppol.records.ledger import Answer, Item, Request
from cppol.records.manifest import Manifest
from cppol.records.request_body import RequestBody, RowKey, Taken
from cppol.scan.stored_pool import StoredPool
from cppol.store.store import Store

# A sheet is worked from the top, so an answer this near its end means that the blanks above are skips.
_DONE_FROM = 0.95
_PROBLEMS_KEPT = 20


@dataclass(frozen=True, eq=False)
class Sheet:
    """A request with the answers that stand. Its status may have changed since."""

    request: Request
    body: RequestBody
    answers: Mapping[str, Sequence[Answer]]  # by item
    classes: ClassIndex  # those that the team chose from
    one_offs: Collection[str]  # misspellings that count as their class
    refused: Sequence[Taken]  # they fail a check, and count as not given

    def lines(self, night: dt.date) -> dict[RowKey, Item]:
        return self.body.lines(None if night == self.request.night else night)

    @cached_property
    def passed(self) -> set[str]:
        """The items down to the last that the team has answered; all of them, if that is near the end."""
        items = [item.item for item in self.body.items]
        last = max((line for line, item in enumerate(items, 1) if item in self.answers), default=0)
        return set(items if last >= _DONE_FROM * len(items) else items[:last])

    def opinion(self, item: Item, classes: ClassIndex) -> Resolution | None:
        """What this sheet says of a line; a gap if it was passed over, and None if it was not reached."""
        if item.item in self.answers:
            return resolve(self.answers[item.item], classes, item.show.values(), self.one_offs)
        return Resolution(GAP) if item.item in self.passed else None

    @property
    def known(self) -> list[Resolution]:
        """The answers to its known rows."""
        said = (self.opinion(item, self.classes) for item in self.body.items if item.known)
        return list(filter(None, said))


class Label(NamedTuple):
    night: dt.date
    id: str
    confidence: float
    predicted: str
    show: Mapping[str, str]  # as the sheet showed it
    request: Request  # the first that listed it
    label: int  # the place of a class that the team chose from, NOVEL_LABEL, ACCEPTED or GAP
    name: str  # the class, known or new; "" for a gap, and for a new class with no name
    # It may enter an estimate. A gathered row may not, since its sheet suggested the answer.
    measured: bool
    opinions: tuple[Resolution, ...]  # from each sheet that measures, oldest first
    unclear: bool  # it has no answer but `?`, and that twice

    @property
    def confirmed(self) -> bool:
        """Whether two answers give its label."""
        return self.measured and sum(one.label == self.label for one in self.opinions) > 1

    @property
    def of_some_class(self) -> bool:
        """Whether most answers say that it is not novel, though they may differ on its class."""
        labels = [one.label for one in self.opinions if one.label != GAP]
        return 2 * labels.count(NOVEL_LABEL) < len(labels)


@dataclass(frozen=True, eq=False)
class NightLabels:
    date: dt.date
    rows: dict[RowKey, Label]
    every_sheet: list[Sheet]
    sheets: list[Sheet]  # those on which the team saw the night's rows and classes as they are now
    problems: list[str]  # they may quote cells
    refusals: list[str]  # those of them that tell of answers which fail a check
    sets_unclear_aside: bool

    def usable(self) -> list[Label]:
        """Each row with a label, once. A row's class number may have changed since it was first listed."""
        return list({key[:2]: row for key, row in self.rows.items() if row.label != GAP}.values())

    def measured(self, key: RowKey) -> int:
        """The label that estimates take."""
        row = self.rows.get(key)
        return row.label if row and row.measured else GAP

    def gap(self, key: RowKey) -> int:
        """What is known of a row that has no such label."""
        if (row := self.rows.get(key)) and row.unclear and self.sets_unclear_aside:
            return UNCLEAR
        return SOME_CLASS if row and row.of_some_class else OPEN


def labels_of(store: Store, config: Config, date: dt.date) -> NightLabels:
    return store.remembered(
        ("labels", id(config), state(store.manifest, date)), lambda: _read(store, config, date)
    )


def state(manifest: Manifest, date: dt.date) -> tuple[str, ...]:
    """The stored files that a night's labels depend on."""
    bodies = (request.body for request in manifest.requests_about(date))
    return (manifest.nights[date].scan, *bodies, *manifest.answer_files(date))


def sheet_of(store: Store, config: Config, request: Request) -> Sheet:
    def read() -> Sheet:
        body, answers, refused = store.body(request), dict[str, list[Answer]](), []
        items = {item.item for item in body.items}
        own = [t for t in store.answers(request.night).taken if not t.withdrawn and t.answer.item in items]
        for taken in own:
            if taken.failed and taken.failed not in config.data.vouch:
                refused.append(taken)
            else:
                answers.setdefault(taken.answer.item, []).append(taken.answer)
        one_offs = {taken.answer.label for taken in own if taken.one_off}
        return Sheet(request, body, answers, config.class_index(body.classes), one_offs, refused)

    return store.remembered((request.body, id(config), store.manifest.answers.get(request.night)), read)


def _read(store: Store, config: Config, date: dt.date) -> NightLabels:
    every = [sheet_of(store, config, request) for request in store.manifest.requests_about(date)]
    pool = StoredPool.of(store, date)
    faults = {sheet: fault for sheet in every if (fault := _why_outdated(sheet, date, pool))}
    current, rows = [sheet for sheet in every if sheet not in faults], dict[RowKey, Label]()
    # Each answer is read against the classes that the team chose from, and the newest list wins.
    for classes in dict.fromkeys(sheet.body.classes for sheet in faults):
        theirs = [sheet for sheet in faults if sheet.body.classes == classes]
        rows |= _labels(theirs, [], date, config.class_index(classes), rows)
    measuring = [sheet for sheet in current if sheet.request.purpose not in FOR_RETRAINING]
    rows |= _labels(current, measuring, date, config.class_index(pool.scan.classes), rows)
    problems = _grouped(_agreed(row.opinions).problem for row in rows.values() if row.opinions)
    problems += [
        f"The answers to {sheet.request.id} do not count: {fault}. Its rows may be asked for again."
        for sheet, fault in faults.items()
        if any(item.item in sheet.answers for item in sheet.lines(date).values())
    ]
    refusals = _refusals([taken for sheet in current for taken in sheet.refused])
    aside = config.policy.max_unclear is not None
    return NightLabels(date, rows, every, current, [*refusals, *problems], refusals, aside)


def _refusals(refused: Sequence[Taken]) -> list[str]:
    said = []
    for (source, check), count in Counter((t.answer.source, t.failed) for t in refused).items():
        what = "repeats the model's predictions" if check == PREDICTION_CHECK else "has one class filled down"
        said.append(
            f"{plural(count, 'answer')} in {source} cannot count, being in a run that {what}. Have those "
            f'rows labeled again; or, if they are true labels, add "{check}" to data.vouch.'
        )
    return said


def _labels(
    sheets: Sequence[Sheet],
    measuring: Sequence[Sheet],
    date: dt.date,
    index: ClassIndex,
    before: Mapping[RowKey, Label],
) -> dict[RowKey, Label]:
    """Label each row from the sheets that measure. Failing those, use the other sheets, or its old label."""
    lines: dict[RowKey, list[tuple[Sheet, Item]]] = {}
    for sheet in sheets:
        for key, item in sheet.lines(date).items():
            lines.setdefault(key, []).append((sheet, item))
    found = {}
    for key, listed in lines.items():
        said = [(sheet, item, opinion) for sheet, item in listed if (opinion := sheet.opinion(item, index))]
        opinions = tuple(opinion for sheet, _, opinion in said if sheet in measuring)
        label, name, _ = _agreed(opinions)
        if not (measured := label != GAP):
            label, name, _ = _agreed([opinion for sheet, _, opinion in said if sheet not in measuring])
        if label == GAP and key in before:
            label, name = before[key].label, before[key].name
        first, item = listed[0]
        predicted = first.body.classes_of(date)[key[2]]
        asked = [opinion for sheet, it, opinion in said if sheet in measuring and it.item in sheet.answers]
        unclear = asked.count(Resolution(GAP)) > 1 and all(one.label == GAP for one in opinions)
        found[key] = Label(
            date, *key[:2], predicted, item.show, first.request, label, name, measured, opinions, unclear
        )
    return found


def _agreed(opinions: Sequence[Resolution]) -> Resolution:
    """The label that most opinions give. A first one counts until another contradicts it; a tie is a gap."""
    real = [opinion for opinion in opinions if opinion.label != GAP]
    if len(real) < 2:
        return next(
            (one for one in (*real, *opinions[::-1]) if one.label != GAP or one.problem), Resolution(GAP)
        )
    label, votes = Counter(opinion.label for opinion in real).most_common(1)[0]
    if 2 * votes <= len(real):
        return Resolution(GAP)
    return max((one for one in real if one.label == label), key=lambda opinion: bool(opinion.name))


def _why_outdated(sheet: Sheet, date: dt.date, pool: StoredPool) -> str:
    then, now = sheet.body.classes_of(date), pool.scan.classes
    if then != now and list(map(canonical, then)) != list(map(canonical, now)):
        return "the night's classes have changed since the team chose among them"
    # Without confidences a new row can look like an old one, so one changed row outdates the whole sheet.
    if pool.scan.logged == 0:
        keys = {key[0]: key for key in pool.keys}
        if any(keys.get(key[0], key) != key for key in sheet.lines(date)):
            return "the pool's ids no longer name the rows that the team saw"
    return ""


def _grouped(problems: Iterable[str]) -> list[str]:
    """One line for a fault that many rows share. Each problem reads "place: fault"."""
    places: dict[str, list[str]] = {}
    for problem in filter(None, problems):
        place, _, fault = problem.partition(": ")
        places.setdefault(fault, []).append(place)
    lines = [
        f"{rows[0]}{f' and {len(rows) - 1:,} more' if rows[1:] else ''}: {fault}."
        for fault, rows in places.items()
    ]
    if len(lines) > _PROBLEMS_KEPT:
        lines[_PROBLEMS_KEPT:] = [f"{len(lines) - _PROBLEMS_KEPT:,} more faults hold answers as gaps."]
    return lines
