"""The rows of a request, and the answers that came back for a night."""

import datetime as dt

import numpy as np

from cppol.records.base import Frozen, RuleName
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
    night: dt.date | None = None  # if it is not its request's

    @property
    def key(self) -> RowKey:
        """Identifies the row. An id alone will not do: after a new export it may name another row."""
        return self.id, float(np.float32(self.confidence)), self.predicted


class FirstDraw(Frozen):
    """How far a night was first asked for, which no label of that night had a say in."""

    time: float = 0.0
    rows: int = 0  # in place of a time: so many first rows of a uniform sample


class Aim(Frozen):
    """The bet on a rule that the labels so far would have favoured. Windows that start later play it."""

    stake: float
    offset: float
    slope: float
    ticks: float  # the base ticks that a window would need
    rate: float  # of rows against the rule, lasting gaps included; later forecasts start from it


class OwnDraws(Frozen):
    """A sample of one night that has its own clocks, and is in no longer window."""

    ticks: tuple[float, ...]  # of the request's rows
    weights: tuple[float, ...]
    complete_to: float
    share: float  # of the night's δ


class RequestBody(Frozen):
    scan: str  # the scan that the rows were drawn from
    classes: tuple[str, ...]  # of all the nights that it has rows of
    night_classes: dict[dt.date, tuple[str, ...]] = {}  # for each night that has another list
    show: tuple[str, ...]
    rows: tuple[Row, ...]
    items: tuple[Item, ...]  # the sheet: those rows that had no answer yet
    first_draws: dict[dt.date, FirstDraw] = {}  # for each night that the sample first reaches here
    bets: dict[RuleName, Aim] = {}  # only if no later night was stored
    for_versions: tuple[str, ...] = ()  # items that only their own version's sample had come to
    own_draws: OwnDraws | None = None
    catch_all: tuple[str, ...] = ()  # classes that the team is asked not to use
    accepted: tuple[str, ...] = ()  # labels that it is offered beside the classes
    topics: tuple[str, ...] = ()  # names already given to new classes, which it is offered too
    aims: tuple[str, ...] = ()  # of a gather request: the topic that each row was chosen for, or ""

    @property
    def choices(self) -> tuple[str, ...]:
        """The labels that the team is offered."""
        return (*(name for name in self.classes if name not in self.catch_all), *self.accepted, *self.topics)

    def classes_of(self, night: dt.date) -> tuple[str, ...]:
        """The list in which that night's rows have their classes' places."""
        return self.night_classes.get(night, self.classes)

    def lines(self, night: dt.date | None = None) -> dict[RowKey, Item]:
        """The sheet's lines in order, by their row: of the request's own night, or of an earlier one."""
        keys = {row.id: row.key for row in self.rows if row.night == night}
        return {keys[item.id]: item for item in self.items if item.night == night and not item.known}


class Taken(Frozen):
    answer: Answer
    content: str  # the version of its source that first gave it
    withdrawn: bool = False  # the team has since replaced or erased it
    left: bool = False  # its source has other lines of this night, but no longer this one
    failed: str = ""  # the check that it fails, with the answers around it
    one_off: bool = False  # it misspells a class, as no other recent answer does


class Answers(Frozen):
    """Every answer ever taken in for one night, oldest first."""

    taken: tuple[Taken, ...] = ()
