"""Measures and judges one night, redoing only what a change has touched."""

import datetime as dt
from contextlib import suppress

from cppol.config import Config
from cppol.errors import DamagedStoreError
from cppol.evidence import epochs, versions
from cppol.evidence.calibration import sample_anchors
from cppol.evidence.judge_figures import judge_figures
from cppol.evidence.measure import measure
from cppol.evidence.night import StoredNight
from cppol.evidence.running import running_estimates, tallies
from cppol.evidence.windows import Recent
from cppol.pipeline.basis import basis, changes, key_of
from cppol.records.history import Brief
from cppol.records.manifest import Basis, Epoch, Night
from cppol.records.night import Measures
from cppol.records.rules import limits
from cppol.records.scan import SampleAnchors
from cppol.requests.progress import note_progress
from cppol.scan.merge import NewScan
from cppol.scan.saving import save_scan
from cppol.scan.whole import holds
from cppol.store.store import Store
from cppol.verdict.judge import judge
from cppol.views.advice import advised

_NEW_CLASSES_KEPT = 50


def judge_night(store: Store, config: Config, date: dt.date, new: NewScan | None, today: dt.date) -> Store:
    """Bring one night's record up to date, from a new scan or from its stored one."""
    before = store.manifest.nights.get(date)
    store = _with_scan(store, config, date, new) if new else store
    entry, now = store.manifest.nights[date], basis(date, store, config)
    changed = changes(before.basis, now) if before and before.scan == entry.scan else None
    if changed == []:
        return store

    recent = Recent(store, config, date)
    night = recent.tonight
    measures: Measures
    if changed is None or {"measuring", "epoch"} & set(changed):
        previous = store.manifest.previous(date)
        entry = entry.but(epoch=epochs.advance(previous.epoch if previous else None, night, config))
        measures = measure(night, entry.epoch, config)
    elif "answers" in changed:
        measures = measure(night, entry.epoch, config, same_scores=store.record(date))
    else:
        measures = store.record(date)
    if changed is None or "answers" in changed:
        # Novel rows that were forced into a class would make the next nights' scores look usual.
        unlike = measures.novel_mass.label_free.mix_robust > config.policy.max_novel_mass
        rows = None if unlike and recent.team.only_chooses(config) else sample_anchors(night)
        store, path = _save_sample_anchors(store, date, rows, entry.sample_anchors)
        entry = entry.but(sample_anchors=path)
    entry = entry.but(tallies=tallies(night, config), team=recent.team)
    epoch = {one.brief.date: one.tallies for one in store.manifest.between(entry.epoch.start, date)}
    running = running_estimates(epoch | {date: entry.tallies}, config)
    measures = measures.but(
        estimates=measures.estimates.but(epoch=running), judge=judge_figures(recent, config)
    )

    yesterday = date - dt.timedelta(1)
    evidence = {
        rule: versions.with_versions(recent.evidence(rule, measures), recent, rule, store, config)
        for rule in limits(config.policy)
    }
    measures = measures.but(models=versions.lines(recent, config))
    earlier = store.manifest.briefs(config.policy.first_night(date), yesterday)
    earlier = earlier or store.manifest.briefs(last=yesterday)[-1:]
    record = judge(measures, evidence, earlier, holds(store, config, date, night.scan), config)
    new_classes = dict(list(record.new_classes.items())[:_NEW_CLASSES_KEPT])
    entry = entry.but(brief=Brief.of(record), basis=now, new_classes=new_classes)
    store = note_progress(store, config, record, today)
    entry = entry.but(key=key_of(entry))
    manifest = store.manifest.but(nights={**store.manifest.nights, date: entry})
    return store.with_night(advised(record, manifest, config), entry)


def _with_scan(store: Store, config: Config, date: dt.date, new: NewScan) -> Store:
    """The store with the night's new scan. A new night has no verdict yet."""
    before = store.manifest.nights.get(date)
    store, path = save_scan(store, date, new)
    read = {"scan": path, "fingerprint": new.fingerprint, "reach": new.reach}
    if before:
        entry = before.but(
            **read, late_anchors=before.late_anchors or _anchors_come_late(store, config, date)
        )
    else:
        brief, epoch = Brief.unjudged(date, store.scan(path)), Epoch(key="", start=date)
        entry = Night(**read, brief=brief, records=(), basis=Basis(), epoch=epoch, new_classes={})
    return store.but(nights={**store.manifest.nights, date: entry})


def _anchors_come_late(store: Store, config: Config, date: dt.date) -> bool:
    """Whether the stored night was judged on sampled rows with no random anchors before them."""
    with suppress(DamagedStoreError):
        night = StoredNight(store, config, date)
        sampled = store.manifest.answer_files(date) and store.manifest.nights[date].brief.labeled
        return bool(sampled) and not len(night.fair_anchors)
    return False


def _save_sample_anchors(
    store: Store, date: dt.date, rows: SampleAnchors | None, path: str | None
) -> tuple[Store, str | None]:
    if rows is None:
        return store, None
    with suppress(DamagedStoreError):
        if path and store.read(SampleAnchors, path) == rows:
            return store, path
    return store.put(date, "sample-anchors.json", rows)
