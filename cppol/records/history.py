"""A monitor's history, as the report, `status` and `export` read it."""

import datetime as dt

from cppol.records.base import Frozen, RuleName, Verdict
from cppol.records.night import LabelFree, Model, ModelLine, Record, Window, serving
from cppol.records.scan import Scan
from cppol.records.screening import Poll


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
    models: tuple[ModelLine, ...] = ()  # without their figures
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
    accepts: bool = False  # the policy has accepted labels
    reason: str = ""
    verdicts: dict[RuleName, Verdict] = {}
    bases: dict[RuleName, str] = {}
    nearest: dict[RuleName, Window] = {}  # for each rule with no verdict, as in a record
    uncleared: dict[RuleName, Window] = {}
    poll: Poll | None = None  # the judge's
    judge_rose_from: Poll | None = None

    @property
    def class_keys(self) -> set[str]:
        """Of the versions that serve it."""
        return {line.class_key for line in serving(self.models)}

    @classmethod
    def unjudged(cls, date: dt.date, scan: Scan) -> "Brief":
        """Of a night that has only just been scanned."""
        return cls(
            date=date,
            revision=0,
            verdict="undecided",
            carried_from=None,
            model=scan.model,
            models=tuple(one.line for one in scan.models),
            sets=scan.recipe,
            pool=scan.rows.pool,
            rejected=scan.rows.rejected,
            label_free=LabelFree(exact=0, dkw=None, mix_robust=0, sequential=None),
            label_free_method="exact",
            labeled={},
            limits={},
            mean_set_size=0,
        )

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
            models=tuple(line.but(novel_mass=None, accuracy=None) for line in record.models),
            sets=record.conformal.recipe(),
            pool=record.rows.pool,
            rejected=record.rows.rejected,
            label_free=record.novel_mass.label_free,
            label_free_method=record.label_free_method,
            labeled=labeled,
            limits={name: rule.limit for name, rule in record.rules.items()},
            mean_set_size=members / record.rows.pool,
            windows={name: rule.window for name, rule in record.rules.items() if rule.window},
            nearest={name: rule.nearest for name, rule in record.rules.items() if rule.nearest},
            uncleared={name: rule.uncleared for name, rule in record.rules.items() if rule.uncleared},
            scores_refuted_on=record.scores_refuted_on,
            reason=record.reason,
            verdicts={name: rule.verdict for name, rule in record.rules.items()},
            bases={name: rule.basis for name, rule in record.rules.items()},
            judge_rose_from=record.judge_rose_from,
            poll=record.judge and record.judge.poll,
            accepts=bool(record.accepted_labels),
        )
