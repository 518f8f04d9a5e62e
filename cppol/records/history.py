"""A monitor's history, as the report, `status` and `export` read it."""

import datetime as dt

from cppol.records.base import Frozen, RuleName, Verdict
from cppol.records.ledger import Request
from cppol.records.night import LabelFree, Model, Record, Window


class Figure(Frozen):
    estimate: float
    lower: float
    upper: float
    labels: int


class Brief(Frozen):
    """The few figures of a night that are drawn over time, so that a year needs one read."""

    date: dt.date
    revision: int
    verdict: Verdict
    carried_from: dt.date | None
    model: Model
    sets: str  # what its coverage is the coverage of
    pool: int
    rejected: int
    label_free: LabelFree
    label_free_method: str
    labeled: dict[RuleName, Figure]  # from this night's own labels
    limits: dict[RuleName, float]  # those that decided this night's verdict
    mean_set_size: float
    windows: dict[RuleName, Window] = {}  # behind each rule's verdict
    scores_refuted_on: dt.date | None = None
    failure: str | None = None  # as in a record
    accepts: bool = False  # the policy has accepted labels
    # These three are empty in a night of the first release.
    reason: str = ""
    verdicts: dict[RuleName, Verdict] = {}
    bases: dict[RuleName, str] = {}

    @property
    def scores_include(self) -> str:
        """What the label-free bounds are known to count beside novel rows, if anything."""
        return "accepted labels" if self.accepts else "drift" if self.scores_refuted_on else ""

    def interval(self, rule: RuleName) -> Figure | Window | None:
        """Of the window that ends on this night, or else of the night's own labels."""
        window = self.windows.get(rule)
        return window if window and window.last == self.date else self.labeled.get(rule)

    @property
    def earlier_end(self) -> dt.date | None:
        return None if self.carried_from == self.date else self.carried_from

    @classmethod
    def of(cls, record: Record) -> "Brief":
        labeled = {
            name: Figure(estimate=e.estimate, lower=e.lower, upper=e.upper, labels=e.labels)
            for name, e in record.labeled().items()
        }
        members = sum(size * rows for size, rows in record.conformal.set_sizes.items())
        return cls(
            date=record.date,
            revision=record.revision,
            verdict=record.verdict,
            carried_from=record.carried_from,
            model=record.model,
            sets=record.conformal.recipe(),
            pool=record.rows.pool,
            rejected=record.rows.rejected,
            label_free=record.novel_mass.label_free,
            label_free_method=record.label_free_method,
            labeled=labeled,
            limits={name: rule.limit for name, rule in record.rules.items()},
            mean_set_size=members / record.rows.pool,
            windows={name: rule.window for name, rule in record.rules.items() if rule.window},
            scores_refuted_on=record.scores_refuted_on,
            reason=record.reason,
            verdicts={name: rule.verdict for name, rule in record.rules.items()},
            bases={name: rule.basis for name, rule in record.rules.items()},
            accepts=bool(record.accepted_labels),
        )


class Budget(Frozen):
    month: str  # such as "2026-03"
    limit: int
    spent: int


class Overview(Frozen):
    """All that the report shows."""

    name: str
    timezone: str
    drawn: dt.datetime  # with its zone
    expires: dt.datetime  # when the next night is due to run
    due: dt.date  # the newest night that should exist by `drawn`
    nights: tuple[Brief, ...]  # oldest first; a date that is absent is a missing night
    newest: Record | None
    requests: tuple[Request, ...]  # all of them, oldest first
    budget: Budget
    failures: dict[dt.date, str] = {}  # the cause, for each night whose last run failed
    sheet_problems: tuple[str, ...] = ()  # with files in labels/
    breach_since: dt.date | None = None  # the first night of the run of breaches that the newest is in
