"""What a night's record rests on beside its scan, and which parts of that have changed."""

import datetime as dt

from cppol.config import Config
from cppol.errors import DamagedStoreError
from cppol.records.base import digest
from cppol.records.keys import epoch_number
from cppol.records.manifest import Basis, Night
from cppol.scan.stored_pool import StoredPool
from cppol.scan.whole import holds
from cppol.store.store import Store
from cppol.verdict.settings import own_basis

BASIS_CHANGES = {
    "measuring": "measurement settings changed",
    "answers": "answers or aliases changed",
    "epoch": "an earlier night of its epoch changed",
    "policy": "the policy changed",
    "evidence": "the labels of its windows or its epoch changed",
    "holds": "the doubts about its input changed",
}


def basis(night: dt.date, store: Store, config: Config) -> Basis:
    """Keys of what a night's record rests on."""
    previous = store.manifest.previous(night)
    in_epoch = previous and epoch_number(previous.brief.date, config) == epoch_number(night, config)
    return own_basis(night, store.manifest, config).but(
        epoch=digest(previous.epoch) if previous and in_epoch else "",
        holds=_holds_key(night, store, config),
    )


def _holds_key(night: dt.date, store: Store, config: Config) -> str:
    """Only the nights that a verdict can still rest on are looked at again, since each look reads a file."""
    stored = store.manifest.nights[night]
    if night < config.policy.first_night(max(store.manifest.nights)):
        return stored.basis.holds
    try:
        found = holds(store, config, night, StoredPool.of(store, night).scan)
    except DamagedStoreError:
        return stored.basis.holds
    return digest(found) if found else ""


def key_of(night: Night) -> str:
    """Changes with all that later nights read from this one."""
    brief, basis = night.brief, night.basis
    read = brief.labeled, brief.label_free, brief.scores_refuted_on, brief.windows, brief.verdicts
    own = night.scan, basis.answers, basis.measuring, basis.holds, night.tallies, night.team
    return digest(*own, *read, brief.uncleared, *(line.breaches for line in brief.models if line.breaches))


def changes(old: Basis, new: Basis) -> list[str]:
    return [field for field in BASIS_CHANGES if getattr(old, field) != getattr(new, field)]
