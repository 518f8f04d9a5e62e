"""Measure and judge stored scans, redoing only what a change has touched."""

import datetime as dt

from cppol.answers import labels as ledger
from cppol.estimates import epochs
from cppol.estimates.measure import measure
from cppol.estimates.stored_night import StoredNight
from cppol.pipeline import staleness
from cppol.pipeline.monitor import Monitor
from cppol.records.history import Brief
from cppol.records.manifest import Night
from cppol.records.night import Measures
from cppol.records.scan import Scan
from cppol.scan.merge import NewScan
from cppol.store.tables import read_frame, write_frame
from cppol.verdict import advice, evidence
from cppol.verdict.judge import judge

_NEW_CLASSES_KEPT = 50


def judge_night(monitor: Monitor, night: dt.date, new: NewScan | None) -> Monitor:
    """Bring one night up to date, from a new scan or from its stored one."""
    store, stored = monitor.store, monitor.store.manifest.nights.get(night)
    if new is None:
        return restate(monitor, night)
    inputs = {"fingerprint": new.fingerprint, "reach": new.reach}
    if stored and stored.fingerprint.method == new.fingerprint.method and _same_scan(monitor, stored, new):
        # The files were only copied or touched.
        store.discard(night)
        nights = {**store.manifest.nights, night: stored.but(**inputs)}
        return restate(monitor.with_store(store.but(nights=nights)), night)
    path = store.workspace(night)
    write_frame(store.folder, f"{path}/cells.parquet", new.cells)
    write_frame(store.folder, f"{path}/anchors.parquet", new.anchors)
    store.folder.write(f"{path}/expectations.json", new.expectations)
    store, _ = store.put(night, "scan.json", new.scan)
    return _measured(monitor.with_store(store), night, {"scan": path, **inputs})


def restate(monitor: Monitor, night: dt.date) -> Monitor:
    stored = monitor.store.manifest.nights[night]
    changed = staleness.changes(stored.basis, staleness.basis(night, monitor.store.manifest, monitor.config))
    if staleness.needs_measuring(changed):
        return _measured(monitor, night, vars(stored))
    return _judged(monitor, monitor.store.record(night), vars(stored)) if changed else monitor


def restate_dependents(monitor: Monitor, first: dt.date = dt.date.min) -> Monitor:
    """Restate, oldest first, the nights from `first` on whose answers or earlier nights have changed."""
    current = evidence.first_current_night(monitor.today or dt.date.max, monitor.config.policy)
    for night in sorted(date for date in monitor.store.manifest.nights if date >= first):
        manifest = monitor.store.manifest
        changed = staleness.changes(
            manifest.nights[night].basis, staleness.basis(night, manifest, monitor.config)
        )
        # Labels that tonight may carry must hold under tonight's settings. Older nights await a backfill.
        if {"answers", "epoch", "evidence"} & set(changed) or ("measuring" in changed and night >= current):
            monitor = restate(monitor, night)
    return monitor


def advise(monitor: Monitor, night: dt.date, held: str = "") -> Monitor:
    """Rewrite a night's next action from the ledger as it now stands."""
    store, record = monitor.store, monitor.store.record(night)
    record = record.but(next_action=advice.next_action(record, store.manifest.requests, held))
    return monitor.with_store(store.with_night(record, store.manifest.nights[night]))


def _same_scan(monitor: Monitor, stored: Night, new: NewScan) -> bool:
    old = monitor.store.read(Scan, f"{stored.scan}/scan.json")
    return (
        old.but(parts=(), anchors_key="") == new.scan.but(parts=(), anchors_key="")
        and read_frame(monitor.folder, f"{stored.scan}/cells.parquet").equals(new.cells)
        and read_frame(monitor.folder, f"{stored.scan}/anchors.parquet").equals(new.anchors)
    )


def _measured(monitor: Monitor, night: dt.date, entry: dict[str, object]) -> Monitor:
    stored, previous = StoredNight(monitor, night, str(entry["scan"])), monitor.store.manifest.previous(night)
    known = stored.evidence()
    epoch = epochs.advance(
        previous.epoch if previous else None, known, stored.stored.scores(), monitor.config
    )
    measures = measure(known, epoch, monitor.config)
    return _judged(monitor, measures, {**entry, "epoch": epoch}, stored)


def _judged(
    monitor: Monitor, measures: Measures, entry: dict[str, object], stored: StoredNight | None = None
) -> Monitor:
    store, config, night = monitor.store, monitor.config, measures.date
    record = judge(
        measures, store.manifest.briefs(evidence.first_current_night(night, config.policy), night), config
    )
    if store.manifest.requests_of(night):
        stored, answers = stored or StoredNight(monitor, night), store.answers(night)
        settled = evidence.settled(record.labeled(), config.policy)
        today = monitor.today or max(store.manifest.nights)
        for one in stored.asked:
            store = store.with_request(ledger.progress(one, answers, stored.labels, settled, today))
    record = record.but(next_action=advice.next_action(record, store.manifest.requests))
    entry = entry | {
        "brief": Brief.of(record),
        "records": (),
        "basis": staleness.basis(night, store.manifest, config),
        "new_classes": dict(list(record.new_classes.items())[:_NEW_CLASSES_KEPT]),
    }
    return monitor.with_store(store.with_night(record, Night.model_validate(entry)))
