"""What a night rests on, and so what a change makes stale."""

import datetime as dt
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from cppol.config import Config
from cppol.inputs.night_files import NightFiles, list_files
from cppol.records.base import digest
from cppol.records.keys import epoch_number
from cppol.records.manifest import Basis, Manifest
from cppol.store.store import Store
from cppol.verdict import evidence

_SCAN_CHANGES = {
    "method": "cppol's method changed",
    "settings": "scan settings changed",
    "pool": "its pool changed",
    "anchors": "anchors in its window changed",
}
_BASIS_CHANGES = {
    "measuring": "measurement settings changed",
    "answers": "answers or aliases changed",
    "epoch": "an earlier night of its epoch changed",
    "policy": "the policy changed",
    "evidence": "labels that it may carry changed",
}


@dataclass(frozen=True)
class Scope:
    """What a run is asked to do. Any run also restates the nights whose answers or earlier nights changed."""

    tonight: dt.date | None = None  # a nightly run's own night
    read: frozenset[dt.date] = frozenset()  # nights to scan if they are missing, or their input changed
    ask: frozenset[dt.date] = frozenset()  # nights that may open requests; in a backfill, if redone
    follow: bool = False  # also scan the later nights that a scanned night's anchors calibrate

    def reads(self, night: dt.date, done: Sequence["Work"], config: Config) -> bool:
        """Whether to look at this night's files, after the work on the nights before it."""
        days = config.data.calibration_days
        reached = (work.action == "scan" and (night - work.night).days < days for work in done)
        return night in self.read or (self.follow and any(reached))


@dataclass(frozen=True)
class Work:
    night: dt.date
    action: Literal["scan", "measure", "judge"]
    reason: str


def basis(night: dt.date, manifest: Manifest, config: Config) -> Basis:
    previous, answers = manifest.previous(night), manifest.answers.get(night)
    in_epoch = previous and epoch_number(previous.brief.date, config) == epoch_number(night, config)
    earlier = manifest.briefs(evidence.first_current_night(night, config.policy), night - dt.timedelta(1))
    audited = any(request.purpose == "audit" for request in manifest.requests_of(night))
    return Basis(
        measuring=digest(
            config.novel_mass.model_dump(exclude={"method"}, exclude_defaults=True),
            config.assumptions.model_dump(exclude_defaults=True),
            config.data.anchor_sampling,
            config.data.anchor_sampling == "random" and config.labeling.monthly_budget > 0,
        ),
        answers=digest(answers, config.labeling.aliases, audited) if answers else "",
        epoch=digest(previous.epoch) if previous and in_epoch else "",
        policy=digest(config.policy.model_dump(exclude_defaults=True), config.novel_mass.method),
        evidence=digest([(b.date, b.model, b.sets, b.labeled, b.label_free) for b in earlier if b.labeled]),
    )


def changes(old: Basis, new: Basis) -> list[str]:
    return [field for field in _BASIS_CHANGES if getattr(old, field) != getattr(new, field)]


def needs_measuring(changed: list[str]) -> bool:
    return bool({"measuring", "answers", "epoch"} & set(changed))


def work(night: dt.date, files: NightFiles | None, scope: Scope, store: Store, config: Config) -> Work | None:
    """What this night needs, given the nights before it as they stand. `files` is None if not looked at."""
    stored = store.manifest.nights.get(night)
    if stored is None:
        return Work(
            night, "scan", "missing" if files and files.pools[night] else "missing, and it has no pool files"
        )
    if files and (files.pools[night] or night == scope.tonight):
        now = files.fingerprint(config, stored.reach)
        causes = [
            field for field in _SCAN_CHANGES if getattr(now, field) != getattr(stored.fingerprint, field)
        ]
        if causes and (night in scope.read or "anchors" in causes):
            return Work(night, "scan", ", ".join(_SCAN_CHANGES[cause] for cause in causes))
    changed = changes(stored.basis, basis(night, store.manifest, config))
    if night not in scope.read | scope.ask:
        # Labels that tonight may carry must hold under tonight's settings. Older nights await a backfill.
        current = night >= evidence.first_current_night(scope.tonight or dt.date.max, config.policy)
        ignored = {"policy"} if current else {"policy", "measuring"}
        changed = [] if ignored.issuperset(changed) else changed
    reason = ", ".join(_BASIS_CHANGES[field] for field in changed)
    return Work(night, "measure" if needs_measuring(changed) else "judge", reason) if changed else None


def plan(scope: Scope, store: Store, config: Config) -> list[Work]:
    """The work that a run would do, with that which would follow from it."""
    planned: list[Work] = []
    measured: dt.date | None = None
    for night in sorted(scope.read | store.manifest.nights.keys()):
        files = list_files(store, config, night) if scope.reads(night, planned, config) else None
        carried = epoch_number(evidence.first_current_night(night, config.policy), config)
        if own := work(night, files, scope, store, config):
            planned.append(own)
            fails = own.action == "scan" and not (files and files.pools[night])
            measured = measured if own.action == "judge" or fails else night
        elif measured and epoch_number(measured, config) == epoch_number(night, config):
            planned.append(Work(night, "measure", f"it shares an epoch with {measured}"))
        elif measured and carried <= epoch_number(measured, config):
            planned.append(Work(night, "judge", f"it may carry labels that depend on {measured}"))
    return planned
