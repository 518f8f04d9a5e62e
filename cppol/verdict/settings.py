"""The settings and answers that a stored verdict rests on, and whether they have changed since."""

import datetime as dt
from contextlib import suppress

from cppol.config import Config
from cppol.errors import DamagedStoreError
from cppol.quality.trust import FILLED_DOWN_CHECK, PREDICTION_CHECK
from cppol.records.base import digest
from cppol.records.keys import days_into_epoch, scan_settings_key
from cppol.records.manifest import Basis, Manifest
from cppol.scan.whole import holds
from cppol.store.store import Store


def own_basis(night: dt.date, manifest: Manifest, config: Config) -> Basis:
    """The keys that need only the manifest. They omit defaults, so a new setting changes none."""
    stored, labeling = manifest.nights[night], config.labeling
    settings, answers = scan_settings_key(config, stored.reach), manifest.answer_files(night)
    # An alarm's sheet may list only rows that have their answers already.
    alarmed = any(request.is_alarm for request in manifest.requests_of(night))
    errors = [labeling.lasting_misses, labeling.false_marks]
    unclear = [] if config.policy.max_unclear is None else ["unclear"]
    reading = [*sorted({PREDICTION_CHECK, FILLED_DOWN_CHECK}.intersection(config.data.vouch)), *unclear]
    return Basis(
        measuring=digest(
            config.novel_mass.model_dump(exclude={"method"}, exclude_defaults=True),
            config.assumptions.model_dump(exclude_defaults=True),
            config.data.anchor_sampling,
            config.data.anchor_sampling == "random" and labeling.monthly_budget > 0,
            *config.data.vouch,
            *unclear,
            *([settings] if settings != stored.fingerprint.settings else []),
        ),
        answers=digest(*answers, labeling.aliases, alarmed, *reading) if answers else "",
        policy=digest(
            config.policy.model_dump(exclude_defaults=True),
            config.novel_mass.method,
            *(errors if any(errors) else []),
        ),
        evidence=_evidence_key(night, manifest, config),
    )


def _evidence_key(night: dt.date, manifest: Manifest, config: Config) -> str:
    """Changes with what the earlier nights of its windows and its epoch say, and with the night before it."""
    first, epoch = config.policy.first_night(night), night - dt.timedelta(days_into_epoch(night, config))
    before = manifest.previous(night)
    recent = manifest.between(first, night - dt.timedelta(1)) or ([before] if before else [])
    keys: list[object] = [one.key for one in recent if one.key]
    keys += [one.brief.date for one in recent if one.brief.date in manifest.failures]
    keys += [one.tallies for one in manifest.between(epoch, first - dt.timedelta(1)) if one.tallies]
    # Answers and aliases count as they are now, so that a change shows before those nights are restated.
    if answers := [manifest.answers[one.brief.date] for one in recent if one.brief.date in manifest.answers]:
        keys += [answers, config.labeling.aliases]
    return digest(keys) if keys else ""


def asking_key(manifest: Manifest, config: Config, night: dt.date) -> str:
    """Changes with what decides a night's requests: its evidence, the labeling settings and the ledger."""
    stored, ledger = manifest.nights[night], [(r.id, r.status) for r in manifest.requests if r.night >= night]
    return digest(stored.scan, stored.basis, config.labeling.model_dump(exclude_defaults=True), ledger)


def is_outdated(store: Store, config: Config) -> bool:
    """Whether the newest night was scanned or judged under other settings, or on other evidence."""
    if (night := max(store.manifest.nights, default=None)) is None:
        return False
    manifest = store.manifest
    stored, now = manifest.nights[night], own_basis(night, manifest, config)
    if manifest.commit == manifest.migrated:  # an older format has no such key, so look at the nights
        recent = manifest.between(config.policy.first_night(night), night)
        if any(own_basis(one.brief.date, manifest, config).answers != one.basis.answers for one in recent):
            return True
        now = now.but(evidence=stored.basis.evidence)
    then = stored.basis.but(epoch="", holds="")
    if now != then or stored.fingerprint.settings != scan_settings_key(config, stored.reach):
        return True
    with suppress(DamagedStoreError):  # a night that was held says so already
        return not stored.basis.holds and bool(holds(store, config, night, store.scan(stored.scan)))
    return True
