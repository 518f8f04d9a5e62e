"""Requests for labels, the answers to them, and notices."""

import datetime as dt
from collections.abc import Iterable
from typing import Literal

from cppol.labeling_tools.protocol import ProjectId
from cppol.records.base import Frozen, Purpose, Verdict

# settled: labels decided the night. answered: the team is done, and they did not.
Status = Literal["open", "settled", "answered", "cancelled", "expired"]

WORKSHEET_STEP = 10**12


class Item(Frozen):
    """One line of a sheet."""

    item: str
    id: str
    show: dict[str, str] = {}
    charged: bool = True  # False when an earlier request already paid for this row
    night: dt.date | None = None  # the row's, if that is not the request's
    known: bool = False  # a row that is known to be novel. It checks the team, and labels nothing


class Hint(Frozen):
    """One of the largest groups of unfamiliar rows, when a discovery request was opened."""

    predicted: str  # the class that the model gives most of them
    keywords: tuple[str, ...]  # from users' text, so no record or log repeats them
    predicted_share: float = 0  # of its rows, those that get that class
    night: dt.date | None = None
    ids: tuple[str, ...] = ()  # its rows for that night's sheet, whose labels may name it
    rows: int = 0
    size: float = 0  # its part of that night's rows


class Request(Frozen):
    id: str
    purpose: Purpose
    night: dt.date  # whose pool the rows come from, with those of `earlier`
    opened: dt.date  # the night being run when it was opened; its month pays
    model: str  # a digest of the sheet's classes
    rows: int
    charged: int  # rows that count against the budget
    sheet: str  # relative to the monitor
    why: str
    body: str  # where the store keeps its items
    sample: bool = False  # a routine sheet of the sample, and not an alarm's
    status: Status = "open"
    answered: int = 0  # rows with a usable label
    gaps: int = 0  # rows that came back skipped, disputed or misspelt
    late: int = 0  # of those two, the rows that came back after its month
    price: float | None = None  # of a row, when it was opened
    closed: dt.date | None = None
    overdue: bool = False
    earlier: tuple[dt.date, ...] = ()  # other nights that it has rows of
    delivered: bool = False  # the sheet has been written
    project: ProjectId | None = None  # in the labeling tool, once pushed
    form: str = ""  # a digest of what the tool's form offers
    hints: tuple[Hint, ...] = ()
    checks: int = 0  # lines that check the team: known rows and spot checks
    known: tuple[dt.date, ...] = ()  # the night of each known row
    trial: str = ""  # of a compare request: a digest of the candidate's answers and of the rows to judge on

    def is_paid_in(self, day: dt.date) -> bool:
        """Whether that day's month pays for it."""
        return self.opened.replace(day=1) == day.replace(day=1)

    @property
    def paid(self) -> int:
        """The rows that its month pays for. Nothing that happens after that month changes them."""
        if self.status in ("cancelled", "expired") and self.is_paid_in(self.closed or self.opened):
            return min(self.charged, self.answered + self.gaps - self.late)
        return self.charged

    @property
    def is_alarm(self) -> bool:
        """Whether it takes one night's sample further than the routine sheets do."""
        return self.purpose == "audit" and not self.sample

    @property
    def left(self) -> int:
        """The rows that the team has yet to reach."""
        return self.rows - self.answered - self.gaps

    @property
    def state(self) -> str:
        return "overdue" if self.status == "open" and self.overdue else self.status

    @property
    def page(self) -> str:
        return self.sheet.removesuffix(".csv") + ".html"

    @property
    def nights(self) -> tuple[dt.date, ...]:
        return (*self.earlier, self.night)


def cost(requests: Iterable[Request], price: float | None) -> float | None:
    """Each at the price when it was opened, or at today's if it had none. None with no price today."""
    if price is None:
        return None
    return round(sum(one.paid * (price if one.price is None else one.price) for one in requests), 6)


class Answer(Frozen):
    """What one line of a returned sheet, or one annotation in a labeling tool, says."""

    item: str
    label: str  # as typed
    source: str
    row: int  # in a workbook, plus WORKSHEET_STEP for each worksheet before its own
    id: str = ""  # as it came back, which a spreadsheet may have mangled
    labeler: str = ""

    @property
    def place(self) -> str:
        return f"task {self.row}" if self.source.startswith("label-studio:") else row_name(self.row)


def row_name(row: int) -> str:
    earlier, own = divmod(row, WORKSHEET_STEP)
    return f"worksheet {earlier + 1}, row {own}" if earlier else f"row {row}"


class Notice(Frozen):
    key: str  # the change of state that it announces; no key is queued twice
    kind: Literal["request", "verdict", "budget", "overdue", "failed"]
    title: str
    body: str
    night: dt.date | None = None  # these two only for a verdict
    verdict: Verdict | None = None
    received: tuple[str, ...] = ()  # receivers that have it, by a digest of their URL
