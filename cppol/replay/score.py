"""Marks verdicts of the novel-mass rule against the truth."""

import datetime as dt
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import pandas as pd

from cppol.records.base import Frozen, Verdict
from cppol.records.night import Rule
from cppol.replay.days import Day, Table


@dataclass(frozen=True)
class Claim:
    """A verdict of `ok` or `breach` on the traffic from one night to another, both included."""

    verdict: Verdict
    first: dt.date
    last: dt.date

    @classmethod
    def of(cls, night: dt.date, rule: Rule) -> "Claim | None":
        """A breach from scores alone is about its own night."""
        if rule.verdict == "undecided":
            return None
        return cls(rule.verdict, *((rule.window.first, rule.window.last) if rule.window else (night, night)))


@dataclass(frozen=True)
class Conduct:
    """What a monitor, or the spreadsheet, said and what it cost."""

    given: Mapping[dt.date, Claim | None]  # each night's verdict as first given; None for undecided
    claims: frozenset[Claim]  # in every revision of every night
    labels: Mapping[dt.date, int]  # the lines that the team filled in, by the night that found them
    charged: int
    audits: int
    alarm_audits: int = 0


class Score(Frozen):
    """A night is over the limit if its own pool's true novel share is."""

    nights: int
    ok: int
    undecided: int
    breach: int
    false_ok_own_labels: int  # nights over the limit that their own labels cleared, at once or later
    false_ok_carried: int  # nights over the limit that showed a window's ok, which may itself be true
    false_breach: int  # nights within the limit that showed a breach, likewise
    nights_to_detection: int | None  # from the first night over the limit to the first breach; None: never
    labels_spent: int  # rows charged to the budget
    audits: int  # sheets, the routine ones too
    alarm_audits: int
    labels: int  # lines that the team filled in, second opinions too
    claims: int  # distinct windows with a verdict
    false_claims: int  # those whose verdict is wrong about the window's own traffic


class Truth:
    def __init__(self, table: Table, days: Iterable[Day], limit: float) -> None:
        self._counts = {day.night: (day.novel_rows(table), len(day.pool)) for day in days}
        self._limit = limit

    def share(self, first: dt.date, last: dt.date) -> float:
        inside = [counts for night, counts in self._counts.items() if first <= night <= last]
        return sum(novel for novel, _ in inside) / sum(rows for _, rows in inside)

    def is_false(self, claim: Claim) -> bool:
        return (self.share(claim.first, claim.last) > self._limit) != (claim.verdict == "breach")

    def score(self, conduct: Conduct) -> Score:
        over = [night for night, (novel, rows) in self._counts.items() if novel / rows > self._limit]
        ok, breach = (nights_with(conduct, verdict) for verdict in ("ok", "breach"))
        false = [claim for claim in conduct.claims if self.is_false(claim)]
        detected = sorted(set(breach).intersection(over))
        return Score(
            nights=len(conduct.given),
            ok=len(ok),
            undecided=len(conduct.given) - len(ok) - len(breach),
            breach=len(breach),
            false_ok_own_labels=sum(claim.verdict == "ok" and claim.first == claim.last for claim in false),
            false_ok_carried=sum(
                conduct.given[night] != Claim("ok", night, night) for night in set(ok).intersection(over)
            ),
            false_breach=len(set(breach).difference(over)),
            nights_to_detection=(detected[0] - over[0]).days if detected else None,
            labels_spent=conduct.charged,
            audits=conduct.audits,
            alarm_audits=conduct.alarm_audits,
            labels=sum(conduct.labels.values()),
            claims=len(conduct.claims),
            false_claims=len(false),
        )


def nights_with(conduct: Conduct, verdict: str) -> Sequence[dt.date]:
    return [night for night, claim in conduct.given.items() if claim and claim.verdict == verdict]


def night_by_night(table: Table, days: Sequence[Day], ways: Mapping[str, Conduct]) -> pd.DataFrame:
    """Each period, the monitor's date for it, the truth, and each way's verdict as first given."""
    columns: dict[str, list[object]] = {
        "period": [day.title for day in days],
        "night": [day.night for day in days],
        "rows": [len(day.pool) for day in days],
        "novel_rows": [day.novel_rows(table) for day in days],
    }
    for name, conduct in ways.items():
        columns[name] = [claim.verdict if claim else "undecided" for claim in conduct.given.values()]
    return pd.DataFrame(columns)
