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
    settings = scan_settings_key(config, stored.reach)
    errors = [labeling.lasting_misses, labeling.false_marks]
    unclear = [] if config.policy.max_unclear is None else ["unclear"]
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
        answers=_answers_key(night, manifest.answer_files(night), manifest, config),
        policy=digest(
            config.policy.model_dump(exclude_defaults=True),
            config.novel_mass.method,
            *(errors if any(errors) else []),
        ),
        evidence=_evidence_key(night, manifest, config),
    )


def _answers_key(night: dt.date, files: list[str], manifest: Manifest, config: Config) -> str:
    # An alarm's sheet may list only rows that have their answers already.
    alarmed = any(request.is_alarm for request in manifest.requests_of(night))
    reading = sorted({PREDICTION_CHECK, FILLED_DOWN_CHECK}.intersection(config.data.vouch))
    unclear = [] if config.policy.max_unclear is None else ["unclear"]
    return digest(*files, config.labeling.aliases, alarmed, *reading, *unclear) if files else ""


def _awaits_restating(night: dt.date, manifest: Manifest, config: Config) -> bool:
    """Whether its answers have changed. A request that was opened since may add later nights' files."""
    files = manifest.answer_files(night)
    needed = {manifest.answers.get(date) for date in (night, *manifest.failures)}  # no other key shows them
    least = max((count for count, file in enumerate(files, 1) if file in needed), default=0)
    keys = (_answers_key(night, files[:count], manifest, config) for count in range(least, len(files) + 1))
    return night not in manifest.failures and manifest.nights[night].basis.answers not in keys


def _evidence_key(night: dt.date, manifest: Manifest, config: Config) -> str:
    """Changes with what the earlier nights of its windows and its epoch say, and with the night before it."""
    first, epoch = config.policy.first_night(night), night - dt.timedelta(days_into_epoch(night, config))
    before = manifest.previous(night)
    recent = manifest.between(first, night - dt.timedelta(1)) or ([before] if before else [])
    keys: list[object] = [one.key for one in recent if one.key]
    keys += [one.brief.date for one in recent if one.brief.date in manifest.failures]
    keys += [one.tallies for one in manifest.between(epoch, first - dt.timedelta(1)) if one.tallies]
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
    recent = manifest.briefs(config.policy.first_night(night), night)
    if any(_awaits_restating(one.date, manifest, config) for one in recent):
        return True
    if manifest.commit == manifest.migrated:  # an older format has no such key
        now = now.but(evidence=stored.basis.evidence)
    then = stored.basis.but(epoch="", holds="")
    if now != then or stored.fingerprint.settings != scan_settings_key(config, stored.reach):
        return True
    with suppress(DamagedStoreError):  # a night that was held says so already
        return not stored.basis.holds and bool(holds(store, config, night, store.scan(stored.scan)))
    return True
