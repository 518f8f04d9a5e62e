"""The rows of a request, and the answers that came back for a night."""

from cppol.records.audit import AuditPlan
from cppol.records.base import Frozen
from cppol.records.ledger import Answer, Item


class Row(Frozen):
    """A pool row as it was scanned; see `cppol.night.cells` for the traits."""

    id: str
    confidence: float
    members: tuple[int, ...]
    segment: str
    predicted: int
    decision: int
    confidence_bin: int
    risk_bin: int


class RequestBody(Frozen):
    scan: str  # the scan that the rows were drawn from
    classes: tuple[str, ...]
    show: tuple[str, ...]
    rows: tuple[Row, ...]  # an audit's are in the order of `plan.picks`
    items: tuple[Item, ...]  # the sheet: those rows that had no answer yet
    plan: AuditPlan | None = None
    uniform: bool = False  # the audit put every row in one risk bin


class Taken(Frozen):
    answer: Answer
    content: str  # the version of its source that gave it
    withdrawn: bool = False  # the team has since replaced it


class Answers(Frozen):
    """Every answer ever taken in for one night, oldest first."""

    taken: tuple[Taken, ...] = ()
