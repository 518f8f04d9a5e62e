"""Measures and judges one night, redoing only what a change has touched."""

import datetime as dt
from contextlib import suppress
from dataclasses import replace
from typing import Any

from cppol.config import Config
from cppol.errors import DamagedStoreError
from cppol.estimates import epochs
from cppol.estimates.epoch_sample import stage_counts, with_sample_epoch
from cppol.estimates.measure import measure
from cppol.estimates.stored_night import StoredNight
from cppol.pipeline.basis import basis as basis_of
from cppol.pipeline.basis import changes
from cppol.records.history import Brief
from cppol.records.manifest import Night
from cppol.records.night import Measures
from cppol.records.scan import SampleAnchors, Scan
from cppol.requests.progress import note_progress
from cppol.scan.merge import NewScan
from cppol.scan.saving import save_scan
from cppol.store.store import Store
from cppol.verdict import advice
from cppol.verdict.judge import judge
from cppol.windows.evidence import gather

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
        entry["sampled"] = store.read(Scan, f"{path}/scan.json").lowest_rows > 0
    if stored:  # the basis reads the new fingerprint
        store = store.but(nights={**store.manifest.nights, night: Night.model_validate(entry)})
    basis = basis_of(night, store.manifest, config)
    changed = changes(stored.basis, basis) if stored and stored.scan == entry["scan"] else None
    if changed == []:
        return store

    stored_night = (
        StoredNight.of(store, config, night) if stored else StoredNight(store, config, night, entry["scan"])
    )
    measures: Measures | None = None if changed is None else store.record(night)
    if changed is None or {"measuring", "epoch"} & set(changed):
        data, pool, previous = stored_night.data(), stored_night.stored, store.manifest.previous(night)
        entry["epoch"] = epochs.advance(previous.epoch if previous else None, data, pool.rows_above, config)
        if pool.pruned and pool.rows_above(entry["epoch"].thresholds) is None:
            data = replace(data, problems=[*data.problems, _PRUNED])
        measures = measure(data, entry["epoch"], config)
    elif "answers" in changed:
        measures = measure(stored_night.data(), entry["epoch"], config, same_scores=measures)
    assert measures is not None
    if changed is None or "answers" in changed:
        store, entry["sample_anchors"] = _save_sample_anchors(
            store, stored_night, entry.get("sample_anchors")
        )
    # A catch-all or an accepted label changes what the same answers mean.
    if changed is None or {"answers", "measuring"} & set(changed):
        entry["stage_counts"] = stage_counts(store, stored_night)
    if entry["sampled"]:
        own = entry["stage_counts"]
        measures = measures.but(
            estimates=with_sample_epoch(measures.estimates, store, config, night, entry["epoch"], own)
        )

    earlier = store.manifest.briefs(config.policy.first_night(night), night - dt.timedelta(1))
    earlier = earlier or store.manifest.briefs(last=night - dt.timedelta(1))[-1:]
    record = judge(measures, gather(store, config, stored_night, measures), earlier, config)
    store = note_progress(store, config, stored_night, record, today)
    record = record.but(next_action=advice.next_action(record, store.manifest))
    new_classes = dict(list(record.new_classes.items())[:_NEW_CLASSES_KEPT])
    entry |= {"brief": Brief.of(record), "records": (), "basis": basis, "new_classes": new_classes}
    return store.with_night(record, Night.model_validate(entry))


def _save_sample_anchors(store: Store, night: StoredNight, path: str | None) -> tuple[Store, str | None]:
    if (rows := night.sample_anchors()) is None:
        return store, None
    with suppress(DamagedStoreError):
        if path and store.read(SampleAnchors, path) == rows:
            return store, path
    return store.put(night.date, "sample-anchors.json", rows)
