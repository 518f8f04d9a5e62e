"""What a night rests on, and so what a change makes stale."""

import datetime as dt
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from typing import Literal

from cppol.config import Config
from cppol.errors import InputError
from cppol.inputs.night_files import NightFiles, list_files, require_input
from cppol.pipeline.basis import BASIS_CHANGES, basis, changes
from cppol.pipeline.second_look import nights_to_read_again
from cppol.records.keys import epoch_number
from cppol.store.store import Store

_SCAN_CHANGES = {
    "method": "cppol's method changed",
    "settings": "scan settings changed",
    "pool": "its pool changed",
    "anchors": "anchors that calibrate it changed",
    "suites": "its expectations changed",
}
_MOVED = "its pool now comes from elsewhere"


@dataclass(frozen=True)
class Scope:
    """What a run is asked to do. Any run also restates the nights whose answers or earlier nights changed."""

    tonight: dt.date | None = None  # a nightly run's own night
    read: frozenset[dt.date] = frozenset()  # nights to scan if they are missing, or their input changed
    ask: frozenset[dt.date] = frozenset()  # nights that may open requests; in a backfill, only if redone
    follow: bool = False  # also scan the later nights that a scanned night's anchors calibrate
    redo: bool = False  # scan the nights in `read` from the files that are there now, changed or not
    again: frozenset[dt.date] = frozenset()  # other nights to read, because a window holds them

    def with_second_look(self, store: Store, config: Config, answered: Collection[dt.date] = ()) -> "Scope":
        newest = [max(store.manifest.nights)] if store.manifest.nights and not self.read else []
        judged = {*self.read, *self.ask, *answered, *newest}
        return replace(self, again=nights_to_read_again(store, config, judged, self.read))

    def reads(self, night: dt.date, done: Sequence["Work"], config: Config) -> bool:
        """Whether to look at this night's files, after the work on the nights before it."""
        days = config.data.calibration_days
        reached = (work.action == "scan" and (night - work.night).days < days for work in done)
        return night in self.read | self.again or (self.follow and any(reached))

    def with_redo(self, files: NightFiles) -> NightFiles:
        return replace(files, redo=self.redo and files.night in self.read)


@dataclass(frozen=True)
class Work:
    night: dt.date
    action: Literal["scan", "measure", "judge"]
    reason: str


def work(night: dt.date, files: NightFiles | None, scope: Scope, store: Store, config: Config) -> Work | None:
    """What this night needs, given the nights before it as they stand. `files` is None if not looked at."""
    stored = store.manifest.nights.get(night)
    if stored is None:
        return Work(
            night, "scan", "missing" if files and files.pools[night] else "missing, and it has no pool files"
        )
    if files and files.redo:
        return Work(night, "scan", "asked for by --redo")
    if files:
        now = files.fingerprint(config, stored.reach)
        causes = [
            field for field in _SCAN_CHANGES if getattr(now, field) != getattr(stored.fingerprint, field)
        ]
        if not stored.fingerprint.is_of(now.source):
            causes.insert(0, "source")
        if causes and (night in scope.read | scope.again or "anchors" in causes):
            return Work(night, "scan", ", ".join(_SCAN_CHANGES.get(cause, _MOVED) for cause in causes))
    changed = changes(stored.basis, basis(night, store, config))
    newest = max(*store.manifest.nights, scope.tonight or night)
    if night not in scope.read | scope.ask | {newest}:
        # Labels that the newest night may carry must hold under today's settings. The rest await a backfill.
        current = night >= config.policy.first_night(scope.tonight or newest)
        ignored = {"policy"} if current else {"policy", "measuring"}
        changed = [] if ignored.issuperset(changed) else changed
    reason = ", ".join(BASIS_CHANGES[field] for field in changed)
    measure = {"measuring", "answers", "epoch"}.intersection(changed)
    return Work(night, "measure" if measure else "judge", reason) if changed else None


def plan(scope: Scope, store: Store, config: Config) -> list[Work]:
    """The work that a run would do, including the later nights that this work would make stale."""
    scope, planned = scope.with_second_look(store, config), list[Work]()
    measured: dt.date | None = None
    for night in sorted(scope.read | scope.again | store.manifest.nights.keys()):
        files = None
        if scope.reads(night, planned, config):
            files = scope.with_redo(list_files(store, config, night))
            if night in store.manifest.nights:
                try:
                    require_input(store, config, files)
                except InputError:
                    files = None
        carried = epoch_number(config.policy.first_night(night), config)
        if own := work(night, files, scope, store, config):
            planned.append(own)
            fails = own.action == "scan" and not (files and files.pools[night])
            measured = measured if own.action == "judge" or fails else night
        elif measured and epoch_number(measured, config) == epoch_number(night, config):
            planned.append(Work(night, "measure", f"it shares an epoch with {measured}"))
        elif measured and carried <= epoch_number(measured, config):
            planned.append(Work(night, "judge", f"its windows may depend on {measured}"))
    return planned
