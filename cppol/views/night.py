"""The one view of a night, which the terminal, notices, the artifact and the pages only print.

A night whose last run failed says so first, and is never ok. Nor is the newest night, once the settings
or the evidence that judged it have changed.
"""

import datetime as dt
from typing import Literal

from cppol import phrases
from cppol.config import Config
from cppol.records.base import RuleName, Verdict
from cppol.records.history import Brief
from cppol.records.manifest import Manifest
from cppol.records.night import Record, Window
from cppol.records.rules import RULES
from cppol.store.store import Store
from cppol.verdict.settings import is_outdated
from cppol.views import advice
from cppol.views.claims import without_refuted

State = Verdict | Literal["failed", "outdated"]
SETTINGS_CHANGED = "The settings or the evidence have changed since this night was judged."


class NightView(Brief):
    failure: str | None = None  # why its last run failed
    outdated: bool = False

    @classmethod
    def of_record(cls, record: Record) -> "NightView":
        """Of a record as `shown_record` gives it."""
        return cls(**vars(Brief.of(record)), failure=record.failure, outdated=record.outdated)

    @property
    def state(self) -> State:
        return "failed" if self.failure else "outdated" if self.outdated else self.verdict

    @property
    def earlier_end(self) -> dt.date | None:
        """When the labels behind the verdict end, if that is before this night."""
        return None if self.carried_from == self.date or self.state != self.verdict else self.carried_from

    @property
    def title(self) -> str:
        """The state, and where its verdict is carried from. A breach outlasts a failure and new settings."""
        if self.state != self.verdict == "breach":
            return f"{self.state} (was breach)"
        return phrases.verdict(self.state, self.earlier_end)

    @property
    def is_from_scores(self) -> bool:
        """Whether it is a breach that no labels have confirmed."""
        return self.state == "breach" and {self.bases.get(rule) for rule in self._deciding} == {"label-free"}

    @property
    def findings(self) -> list[str]:
        """Each rule that has the night's verdict, with its own figure and the nights that this is about."""
        return [self._finding(rule) for rule in self._deciding] if self.state == self.verdict else []

    def figure(self, rule: RuleName) -> Window | None:
        """The interval behind the rule's verdict, or the nearest to one, or else the night's own."""
        if self.failure:
            return None
        return self.of_traffic.get(rule) or self.nearest.get(rule) or self._own(rule)

    @property
    def of_traffic(self) -> dict[RuleName, Window]:
        """The windows behind its verdicts, but for one that has only a version's rows."""
        return {rule: window for rule, window in self.windows.items() if window.model is None}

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

    @property
    def _deciding(self) -> list[RuleName]:
        return [name for name, verdict in self.verdicts.items() if verdict == self.verdict] or ["novel_mass"]

    def _finding(self, rule: RuleName) -> str:
        title, window = RULES[rule].title, self.windows.get(rule) or self.figure(rule)
        if self.bases.get(rule) == "label-free":
            return f"{title} from scores alone, not confirmed by labels"
        if window is None:
            return f"{title} unknown"
        whose = "" if window.model is None else f" of {phrases.version(window.model)}"
        when = "" if window.first == self.date else f" for {phrases.dates(window.first, window.last)}"
        return f"{title}{whose} {phrases.span(window.lower, window.upper)}{when}"

    def _own(self, rule: RuleName) -> Window | None:
        own = self.labeled.get(rule)
        return Window(first=self.date, last=self.date, rows=self.pool, **dict(own)) if own else None


def views(store: Store, config: Config) -> list[NightView]:
    """Oldest first."""
    manifest = store.manifest
    outdated = max(manifest.nights) if is_outdated(store, config) else None
    return [
        NightView.model_validate(vars(brief) | _doubts(brief, manifest, brief.date == outdated))
        for brief in manifest.briefs()
    ]


def shown_record(
    store: Store, config: Config, date: dt.date | None = None, revision: int | None = None
) -> Record:
    """A stored night as it stands now; by default the newest. A `revision` is as it was stored."""
    record = without_refuted(store.record(date, revision))
    if revision is not None:
        return record
    outdated = record.date == max(store.manifest.nights) and is_outdated(store, config)
    if not (doubts := _doubts(record, store.manifest, outdated)):
        return advice.advised(record, store.manifest, config)
    if failure := doubts.get("failure"):
        why, action = f"This night's last run failed: {failure}", advice.after_failure(record.date)
    else:
        why, action = SETTINGS_CHANGED, advice.when_outdated(record.date)
    withdrawn = {"verdict": "undecided", "basis": "none", "carried_from": None, "window": None, "reason": why}
    return record.but(
        reason=f"{why} Before that it was {record.verdict}: {record.reason}",
        next_action=action,
        rules={name: r.but(**withdrawn) if r.verdict == "ok" else r for name, r in record.rules.items()},
        **doubts,
    )


def _doubts(night: Record | Brief, manifest: Manifest, outdated: bool) -> dict[str, object]:
    """The changes to a night whose verdict cannot be relied on. A breach stays, so that it is not missed."""
    not_ok = {"verdict": "undecided", "carried_from": None} if night.verdict == "ok" else {}
    if failure := manifest.failures.get(night.date):
        return {"failure": failure.cause, **not_ok}
    return {"outdated": True, **not_ok} if outdated else {}
