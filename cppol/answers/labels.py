"""What a night's answers say about each of its rows, and how far each request has come."""

import datetime as dt
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from cppol.answers.resolve import Resolution, resolve
from cppol.config import Labeling
from cppol.names import ClassIndex
from cppol.records.base import UNMEASURED, seed
from cppol.records.cells import GAP
from cppol.records.ledger import Answer, Item, Request, Status
from cppol.records.request_body import Answers, RequestBody, RowKey

_KEY_LETTERS = "bcdfghjkmnpqrstvwxz"
_KEY_LENGTH = 7
# A sheet is worked from the top, so an answer this near its end means that the blanks above are skips.
_DONE_FROM = 0.95


@dataclass(frozen=True)
class Asked:
    request: Request
    body: RequestBody
    answers: Mapping[str, Sequence[Answer]]  # by item

    def lines(self, night: dt.date) -> dict[RowKey, Item]:
        return self.body.lines(None if night == self.request.night else night)


def item_keys(
    monitor: str, request_id: str, night: dt.date, rows: Iterable[RowKey], taken: set[str]
) -> list[str]:
    """Keys such as r260301-kqzbtmd: no spreadsheet reads one as a number, and a typo hits no other."""
    keys, taken = [], set(taken)
    for row in rows:
        attempt = 0
        while (key := _key(night, seed(monitor, request_id, row, attempt))) in taken:
            attempt += 1
        taken.add(key)
        keys.append(key)
    return keys


def _key(night: dt.date, number: int) -> str:
    base = len(_KEY_LETTERS)
    return f"r{night:%y%m%d}-" + "".join(
        _KEY_LETTERS[number // base**place % base] for place in range(_KEY_LENGTH)
    )


def key_prefix(night: dt.date) -> str:
    return _key(night, 0).split("-")[0]


def by_item(answers: Answers) -> dict[str, list[Answer]]:
    """The answers that stand."""
    found: dict[str, list[Answer]] = {}
    for taken in answers.taken:
        if not taken.withdrawn:
            found.setdefault(taken.answer.item, []).append(taken.answer)
    return found


def opinions(asked: Sequence[Asked], night: dt.date, classes: ClassIndex) -> dict[RowKey, list[Resolution]]:
    """For each of a night's rows that came back, what each sheet that listed it says, oldest first."""
    found: dict[RowKey, list[Resolution]] = {}
    for one in asked:
        for row, item in one.lines(night).items():
            if item.item in one.answers:
                found.setdefault(row, []).append(resolve(one.answers[item.item], classes))
    return found


def agreed(given: Sequence[Resolution]) -> Resolution:
    """The label that most opinions give. A first one counts until another contradicts it; a tie is a gap."""
    real = [opinion for opinion in given if opinion.label != GAP]
    if not real:
        return next((opinion for opinion in reversed(given) if opinion.problem), given[-1])
    label, votes = Counter(opinion.label for opinion in real).most_common(1)[0]
    if 2 * votes <= len(real):
        return Resolution(GAP)
    return max(
        (opinion for opinion in real if opinion.label == label), key=lambda opinion: bool(opinion.name)
    )


def reached(one: Asked) -> int:
    """How far down its own sheet the team has worked."""
    return max((line for line, item in enumerate(one.body.items, 1) if item.item in one.answers), default=0)


def progress(one: Asked, usable: Sequence[bool], settled: bool, today: dt.date) -> Request:
    """The request with its counts and status brought up to date. `usable` follows the sheet's lines."""
    request, lines = one.request, reached(one)
    done = all(usable) or lines >= _DONE_FROM * request.rows
    status: Status = "answered" if done else "open"
    if request.status in ("cancelled", "expired"):
        status = request.status
    elif settled and request.purpose not in UNMEASURED and (done or not request.sample):
        status = "settled"  # the sample's rows serve later windows too, so it stays open until it is done
    closed = request.closed if status == request.status else None if status == "open" else today
    return request.but(
        answered=sum(usable), gaps=list(usable[:lines]).count(False), status=status, closed=closed
    )


def aged(request: Request, today: dt.date, settings: Labeling) -> Request:
    days = (today - request.opened).days
    if request.status != "open" or days < min(settings.overdue_days, settings.expire_days):
        return request
    if days >= settings.expire_days:
        return request.but(status="expired", closed=today)
    return request.but(overdue=True)
