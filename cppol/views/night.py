"""The one view of a night, which the terminal, notices, the artifact and the pages only print.

A night whose last run failed says so first, and is never ok.
"""

import datetime as dt

from cppol import phrases
from cppol.records.base import RuleName
from cppol.records.history import Brief
from cppol.records.manifest import Manifest
from cppol.records.night import Record, Window


class NightView(Brief):
    failure: str | None = None  # why its last run failed

    @classmethod
    def of_brief(cls, brief: Brief, manifest: Manifest) -> "NightView":
        failure = manifest.failures.get(brief.date)
        changes = {"failure": failure.cause, **_not_ok(brief)} if failure else {}
        return cls.model_validate(vars(brief) | changes)

    @classmethod
    def of_record(cls, record: Record) -> "NightView":
        """Of a record as `shown_record` gives it, or of an earlier revision."""
        return cls(**vars(Brief.of(record)), failure=record.failure)

    @property
    def earlier_end(self) -> dt.date | None:
        """When the labels behind the verdict end, if that is before this night."""
        return None if self.carried_from == self.date else self.carried_from

    @property
    def title(self) -> str:
        """The verdict, and where it is carried from. A breach outlasts a failure."""
        failed = self.failure and self.verdict != "breach"
        return "failed" if failed else phrases.verdict(self.verdict, self.earlier_end)

    def figure(self, rule: RuleName) -> Window | None:
        """The interval behind the rule's verdict, or the nearest to one, or else the night's own."""
        if self.failure and self.verdicts.get(rule) != "breach":
            return None
        return self.of_traffic.get(rule) or self.nearest.get(rule) or self._own(rule)

    @property
    def of_traffic(self) -> dict[RuleName, Window]:
        """The windows behind its verdicts, but for one that has only a version's rows."""
        return {rule: window for rule, window in self.windows.items() if window.model is None}

    def figure_to_date(self, rule: RuleName) -> Window | None:
        """For a chart of the nights: that figure if it ends on this night, or else the night's own."""
        found = self.figure(rule)
        return found if found is None or found.last == self.date else self._own(rule)

    def span(self, rule: RuleName) -> str:
        found = self.figure(rule)
        return phrases.span(found.lower, found.upper) if found else "-"

    def nights(self, rule: RuleName) -> str:
        """Those that the rule's figure is about."""
        found = self.figure(rule)
        return phrases.dates(found.first, found.last) if found else "-"

    @property
    def scores_bound(self) -> float | None:
        """The label-free bound that the policy read."""
        bound: float | None = getattr(self.label_free, self.label_free_method)
        return bound

    @property
    def scores_include(self) -> str:
        """What the label-free bounds are known to count beside novel rows, if anything."""
        return "accepted labels" if self.accepts else "drift" if self.scores_refuted_on else ""

    def _own(self, rule: RuleName) -> Window | None:
        own = self.labeled.get(rule)
        return Window(first=self.date, last=self.date, rows=self.pool, **dict(own)) if own else None


def views(manifest: Manifest) -> list[NightView]:
    """Oldest first."""
    return [NightView.of_brief(brief, manifest) for brief in manifest.briefs()]


def shown_record(record: Record, manifest: Manifest) -> Record:
    if (failure := manifest.failures.get(record.date)) is None:
        return record
    withdrawn = {
        "verdict": "undecided",
        "basis": "none",
        "carried_from": None,
        "window": None,
        "reason": "The last run failed.",
    }
    return record.but(
        failure=failure.cause,
        reason=f"This night's last run failed: {failure.cause} "
        f"Before that it was {record.verdict}: {record.reason}",
        next_action=f"Mend the cause, and run `cppol run DIR --date {record.date}` again.",
        rules={name: r.but(**withdrawn) if r.verdict == "ok" else r for name, r in record.rules.items()},
        **_not_ok(record),
    )


def failures_after(night: dt.date, manifest: Manifest, due: dt.date) -> dict[dt.date, str]:
    """The causes of later nights that are due, and have no record because they failed."""
    return {date: failure.cause for date, failure in sorted(manifest.failures.items()) if night < date <= due}


def _not_ok(night: Record | Brief) -> dict[str, object]:
    return {"verdict": "undecided", "carried_from": None} if night.verdict == "ok" else {}
