"""The rows of a request, and the answers that came back for a night."""

import datetime as dt

import numpy as np

from cppol.records.audit import AuditPlan
from cppol.records.base import Frozen
from cppol.records.ledger import Answer, Item

RowKey = tuple[str, float, int]


class Row(Frozen):
    """A pool row as it was scanned; see `cppol.records.cells` for the traits."""

    id: str
    confidence: float
    members: tuple[int, ...]
    segment: str
    predicted: int
    decision: int
    confidence_bin: int
    risk_bin: int
    night: dt.date | None = None  # if it is not its request's

    @property
    def key(self) -> RowKey:
        """Identifies the row. An id alone will not do: after a new export it may name another row."""
        return self.id, float(np.float32(self.confidence)), self.predicted


class RequestBody(Frozen):
    scan: str  # the scan that the rows were drawn from
    classes: tuple[str, ...]
    show: tuple[str, ...]
    rows: tuple[Row, ...]  # an audit's are in the order of `plan.picks`
    items: tuple[Item, ...]  # the sheet: those rows that had no answer yet
    plan: AuditPlan | None = None
    uniform: bool = False  # the audit put every row in one risk bin
    # For each night that the standing sample first reaches here: the stages of that night's own estimates.
    own_sizes: dict[dt.date, tuple[int, ...]] = {}
    anchored: tuple[dt.date, ...] = ()  # its nights whose random anchors were there already
    catch_all: tuple[str, ...] = ()  # classes that the team is asked not to use
    accepted: tuple[str, ...] = ()  # labels that it is offered beside the classes
    topics: tuple[str, ...] = ()  # names already given to new classes, which it is offered too
    aims: tuple[str, ...] = ()  # of a gather request: the topic that each row was chosen for, or ""

    @property
    def choices(self) -> tuple[str, ...]:
        """The labels that the team is offered."""
        return (*(name for name in self.classes if name not in self.catch_all), *self.accepted, *self.topics)

    def lines(self, night: dt.date | None = None) -> dict[RowKey, Item]:
        """The sheet's lines in order, by their row: of the request's own night, or of an earlier one."""
        keys = {row.id: row.key for row in self.rows if row.night == night}
        return {keys[item.id]: item for item in self.items if item.night == night}


class Taken(Frozen):
    answer: Answer
    content: str  # the version of its source that first gave it
    withdrawn: bool = False  # the team has since replaced or erased it
    left: bool = False  # its source has other lines of this night, but no longer this one


class Answers(Frozen):
    """Every answer ever taken in for one night, oldest first."""

    taken: tuple[Taken, ...] = ()
