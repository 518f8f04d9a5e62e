"""Frees the predictions and shown text that nothing needs any more. Records, sheets and labels stay."""

import datetime as dt
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from cppol.config import Config
from cppol.errors import InputError
from cppol.store.store import Store
from cppol.store.tables import ASKED_FILE, SAMPLE_FILE, SHOWN, write_table
from cppol.store.workspaces import named_by, workspaces

_FREED = ("predictions/", SAMPLE_FILE)  # how the names of a scan's per-row files start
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
        if request.status == "open" or (newest - request.opened).days <= days:
            needed |= {manifest.nights[date].scan for date in request.nights}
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
    dates = {night.scan: date for date, night in store.manifest.nights.items()}
    for scan in scans:
        if SAMPLE_FILE in scan.sizes and scan.scan in dates:
            _keep_asked_rows(store, scan.scan, dates[scan.scan])
        for name in scan.sizes:
            store.folder.delete(f"{scan.scan}/{name}")
    return store


def _keep_asked_rows(store: Store, scan: str, date: dt.date) -> None:
    """The candidates as far as the sample has come, and the next. Their text is on their sheets."""
    table = store.table(f"{scan}/{SAMPLE_FILE}")
    requests = [request for request in store.manifest.requests_about(date) if request.purpose == "audit"]
    bodies = [(request, store.body(request)) for request in requests]
    ids = {row.id for request, body in bodies for row in body.rows if (row.night or request.night) == date}
    first = max((body.first_draws[date].time for _, body in bodies if date in body.first_draws), default=0)
    asked = np.isin(table["id"].to_numpy(), list(ids)) | (table["tick"].to_numpy() <= first)
    free = np.flatnonzero(
        ~table["anchor"].to_numpy() & (np.arange(len(table)) > np.flatnonzero(asked).max(initial=-1))
    )
    table = table[: free[0] + 1] if len(free) else table
    columns = [name for name in table.column_names if not name.startswith(SHOWN)]
    write_table(store.folder, f"{scan}/{ASKED_FILE}", table.select(columns))
