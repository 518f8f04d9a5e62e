"""What a night's answers say about each of its rows, and how far each request has come."""

import datetime as dt
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from cppol.answers.resolve import Resolution, resolve
from cppol.config import Labeling
from cppol.names import ClassIndex
from cppol.records.base import seed
from cppol.records.cells import GAP
from cppol.records.ledger import Answer, Request, Status
from cppol.records.request_body import Answers, RequestBody, RowKey

_KEY_LETTERS = "bcdfghjkmnpqrstvwxz"
_KEY_LENGTH = 7
# A sheet is worked from the top, so an answer this near its end means that the blanks above are skips.
_DONE_FROM = 0.95


@dataclass(frozen=True)
class Asked:
    request: Request
    body: RequestBody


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


def row_labels(asked: Sequence[Asked], answers: Answers, classes: ClassIndex) -> dict[RowKey, Resolution]:
    """For each row that came back. A follow-up's answer settles what the first sheet left open."""
    by_item: dict[str, list[Answer]] = {}
    for taken in answers.taken:
        if not taken.withdrawn:
            by_item.setdefault(taken.answer.item, []).append(taken.answer)
    rounds: dict[str, dict[RowKey, list[Answer]]] = {"": {}}
    for one in asked:
        by_row = rounds.setdefault(one.request.id if one.request.purpose == "follow-up" else "", {})
        for row, item in one.body.lines().items():
            if item.item in by_item:
                by_row.setdefault(row, []).extend(by_item[item.item])
    labels: dict[RowKey, Resolution] = {}
    for by_row in rounds.values():
        for row, given in by_row.items():
            found = resolve(given, classes)
            if found.label != GAP or row not in labels or (found.problem and labels[row].label == GAP):
                labels[row] = found
    return labels


def reached(one: Asked, answers: Answers) -> int:
    """How far down its own sheet the team has worked."""
    seen = {taken.answer.item for taken in answers.taken}
    return max((line for line, item in enumerate(one.body.items, 1) if item.item in seen), default=0)


def progress(
    one: Asked, answers: Answers, labels: Mapping[RowKey, Resolution], settled: bool, today: dt.date
) -> Request:
    """The request with its counts and status brought up to date."""
    request, lines = one.request, reached(one, answers)
    usable = [row in labels and labels[row].label != GAP for row in one.body.lines()]
    status: Status = "answered" if all(usable) or lines >= _DONE_FROM * request.rows else "open"
    if request.status in ("cancelled", "expired"):
        status = request.status
    elif settled and request.purpose != "discovery":
        status = "settled"
    closed = request.closed if status == request.status else None if status == "open" else today
    return request.but(answered=sum(usable), gaps=usable[:lines].count(False), status=status, closed=closed)


def aged(request: Request, today: dt.date, settings: Labeling) -> Request:
    days = (today - request.opened).days
    if request.status != "open" or days < min(settings.overdue_days, settings.expire_days):
        return request
    if days >= settings.expire_days:
        return request.but(status="expired", closed=today)
    return request.but(overdue=True)
