"""Measures and judges one night, redoing only what a change has touched."""

import datetime as dt
from dataclasses import replace
from typing import Any

from cppol.answers import labels as ledger
from cppol.config import Config
from cppol.estimates import epochs
from cppol.estimates.measure import measure
from cppol.estimates.stored_night import StoredNight
from cppol.pipeline import staleness
from cppol.records.history import Brief
from cppol.records.manifest import Night
from cppol.scan.merge import NewScan
from cppol.scan.saving import save_scan
from cppol.store.store import Store
from cppol.verdict import advice, evidence
from cppol.verdict.judge import judge

_NEW_CLASSES_KEPT = 50
_PRUNED = (
    "`cppol prune` freed this night's rows, so the sequential bound leaves them out and is lower than it "
    "could be. `cppol backfill --redo` makes them again."
)


def judge_night(store: Store, config: Config, night: dt.date, new: NewScan | None, today: dt.date) -> Store:
    """Bring one night's record up to date, from a new scan or from its stored one."""
    stored = store.manifest.nights.get(night)
    entry: dict[str, Any] = dict(stored or {})
    if new:
        store, path = save_scan(store, night, new)
        entry |= {"scan": path, "fingerprint": new.fingerprint, "reach": new.reach}
    if stored:  # the basis reads the new fingerprint
        store = store.but(nights={**store.manifest.nights, night: Night.model_validate(entry)})
    basis = staleness.basis(night, store.manifest, config)
    changed = staleness.changes(stored.basis, basis) if stored and stored.scan == entry["scan"] else None
    if changed == []:
        return store

    found = StoredNight(store, config, night, entry["scan"])
    if changed is None or staleness.needs_measuring(changed):
        known, previous = found.evidence(), store.manifest.previous(night)
        if changed is None or {"measuring", "epoch"} & set(changed):
            before, pruned = previous.epoch if previous else None, found.stored.pruned
            entry["epoch"] = epochs.advance(before, known, None if pruned else found.stored.scores(), config)
            known = replace(known, problems=[*known.problems, _PRUNED]) if pruned else known
        measures = measure(known, entry["epoch"], config)
    else:
        measures = store.record(night)
    record = judge(
        measures, store.manifest.briefs(evidence.first_current_night(night, config.policy), night), config
    )

    settled = evidence.settled(record.labeled(), config.policy)
    for one in found.asked:
        store = store.with_request(ledger.progress(one, store.answers(night), found.labels, settled, today))
    record = record.but(next_action=advice.next_action(record, store.manifest.requests))
    new_classes = dict(list(record.new_classes.items())[:_NEW_CLASSES_KEPT])
    entry |= {"brief": Brief.of(record), "records": (), "basis": basis, "new_classes": new_classes}
    return store.with_night(record, Night.model_validate(entry))
