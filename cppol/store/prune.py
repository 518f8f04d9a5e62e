"""Frees per-row predictions that nothing needs any more. Records, answers, requests and counts stay."""

import datetime as dt
from collections.abc import Sequence
from dataclasses import dataclass

from cppol.config import Config
from cppol.errors import InputError
from cppol.store.store import Store
from cppol.store.workspaces import named_by, workspaces

_FREED = ("predictions/",)  # how the names of a scan's per-row files start
_DEFAULT_DAYS = 90


@dataclass(frozen=True)
class Prunable:
    scan: str
    sizes: dict[str, int]  # by each file's name within the scan's folder


def plan(store: Store, config: Config, keep_days: int | None, today: dt.date) -> list[Prunable]:
    """What can go. Days count back from the newest night, so a monitor that has stopped loses no more."""
    manifest = store.manifest
    least = config.policy.evidence_days + config.policy.max_lag_days + config.labeling.expire_days
    days = max(_DEFAULT_DAYS, least) if keep_days is None else keep_days
    if days < least:
        raise InputError(
            f"--keep-days must be at least {least}, not {days}: verdicts and requests can need the nights "
            f"within policy.evidence_days + policy.max_lag_days + labeling.expire_days."
        )
    newest = min(today, max(manifest.nights, default=today))
    needed = {night.scan for date, night in manifest.nights.items() if (newest - date).days <= days}
    for request in manifest.requests:
        current, drawn_from = manifest.nights[request.night].scan, store.body(request).scan
        live = request.status == "open" or (newest - request.opened).days <= days
        # An audit of a night that was scanned again is measured by matching the rows of the two scans.
        if live or (request.purpose == "audit" and not request.sample and drawn_from != current):
            needed |= {current} if request.sample else {current, drawn_from}
    free = (named_by(manifest) - needed) | set(manifest.pruned)  # a prune may have been cut short
    found = (
        Prunable(scan.path, {name: size for name, size in scan.sizes.items() if name.startswith(_FREED)})
        for scan in workspaces(store.folder)
        if scan.path in free
    )
    return [scan for scan in found if scan.sizes]


def carry_out(store: Store, scans: Sequence[Prunable]) -> Store:
    """The commit comes first, so that no later run counts on a file that is about to go."""
    store = store.but(pruned=tuple(sorted({*store.manifest.pruned, *(scan.scan for scan in scans)}))).commit()
    for scan in scans:
        for name in scan.sizes:
            store.folder.delete(f"{scan.scan}/{name}")
    return store
