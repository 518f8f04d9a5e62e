"""What a night rests on, and so what a change makes stale."""

import datetime as dt
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from cppol.config import Config
from cppol.records.base import digest
from cppol.records.manifest import Basis, Fingerprint, Manifest
from cppol.verdict import evidence

# Raise this when a change to the code alters a night's figures, so that a backfill redoes them.
METHOD_VERSION = 1
_FIRST_EPOCH = dt.date(2024, 1, 1)

_SCAN_CHANGES = {
    "method": "cppol's method changed",
    "settings": "scan settings changed",
    "pool": "its pool changed",
    "anchors": "anchors in its window changed",
}
_BASIS_CHANGES = {
    "measuring": "measurement settings changed",
    "answers": "answers or aliases changed",
    "epoch": "an earlier night of its epoch changed",
    "policy": "the policy changed",
    "evidence": "labels that it may carry changed",
}


@dataclass(frozen=True)
class Work:
    night: dt.date
    action: Literal["scan", "measure", "judge"]
    reason: str


def settings_key(config: Config) -> str:
    """Settings at their default are left out, so that a new setting makes no night stale."""
    data = config.data.model_dump(exclude={"anchors", "pools", "show"}, exclude_defaults=True)
    zone = config.timezone if config.data.columns.timestamp else None
    sections = (config.conformal, config.score, config.estimates)
    return digest(data, zone, [section.model_dump(exclude_defaults=True) for section in sections])


def score_key(config: Config, float32: bool) -> str:
    """What an epoch's counts mean; when it changes, they cannot be added to."""
    return digest(
        config.score.model_dump(exclude_defaults=True),
        config.estimates.metrics,
        config.data.anchor_sampling,
        float32,
    )


def epoch_number(night: dt.date, config: Config) -> int:
    return (night - _FIRST_EPOCH).days // config.novel_mass.epoch_days


def basis(night: dt.date, manifest: Manifest, config: Config) -> Basis:
    previous, answers = manifest.previous(night), manifest.answers.get(night)
    in_epoch = previous and epoch_number(previous.brief.date, config) == epoch_number(night, config)
    earlier = manifest.briefs(evidence.first_current_night(night, config.policy), night - dt.timedelta(1))
    audited = any(request.purpose == "audit" for request in manifest.requests_of(night))
    return Basis(
        measuring=digest(
            config.novel_mass.model_dump(exclude={"method"}, exclude_defaults=True),
            config.assumptions.model_dump(exclude_defaults=True),
            config.data.anchor_sampling,
            config.data.anchor_sampling == "random" and config.labeling.monthly_budget > 0,
        ),
        answers=digest(answers, config.labeling.aliases, audited) if answers else "",
        epoch=digest(previous.epoch) if previous and in_epoch else "",
        policy=digest(config.policy.model_dump(exclude_defaults=True), config.novel_mass.method),
        evidence=digest([(b.date, b.model, b.sets, b.labeled, b.label_free) for b in earlier if b.labeled]),
    )


def changes(old: Basis, new: Basis) -> list[str]:
    return [field for field in _BASIS_CHANGES if getattr(old, field) != getattr(new, field)]


def needs_measuring(changed: list[str]) -> bool:
    return bool({"measuring", "answers", "epoch"} & set(changed))


def plan(
    last: dt.date, found: Mapping[dt.date, Fingerprint | None], manifest: Manifest, config: Config
) -> list[Work]:
    """The missing and stale nights of a range, and the later ones that depend on them, oldest first.

    `found` has every date of the range and every stored night after it; None means no pool files.
    """
    work: list[Work] = []
    measured: dt.date | None = None
    for night in sorted(found):
        stored, fingerprint = manifest.nights.get(night), found[night]
        if stored is None:
            work.append(
                Work(night, "scan", "missing" if fingerprint else "missing, and it has no pool files")
            )
            measured = night if fingerprint else measured
            continue
        causes = [
            f
            for f in _SCAN_CHANGES
            if fingerprint and getattr(fingerprint, f) != getattr(stored.fingerprint, f)
        ]
        changed = changes(stored.basis, basis(night, manifest, config))
        if night > last:
            reached = any(
                w.action == "scan" and (night - w.night).days < config.data.calibration_days for w in work
            )
            causes = causes if reached and "anchors" in causes else []
            changed = [field for field in changed if field in ("epoch", "evidence")]
        if causes:
            work.append(Work(night, "scan", ", ".join(_SCAN_CHANGES[cause] for cause in causes)))
        elif changed:
            reason = ", ".join(_BASIS_CHANGES[field] for field in changed)
            work.append(Work(night, "measure" if needs_measuring(changed) else "judge", reason))
        elif measured and epoch_number(measured, config) == epoch_number(night, config):
            work.append(Work(night, "measure", f"it shares an epoch with {measured}"))
            continue
        elif measured and _may_carry_from_epoch_of(night, measured, config):
            work.append(Work(night, "judge", f"it may carry labels that depend on {measured}"))
        else:
            continue
        measured = measured if work[-1].action == "judge" else night
    return work


def _may_carry_from_epoch_of(night: dt.date, measured: dt.date, config: Config) -> bool:
    return epoch_number(evidence.first_current_night(night, config.policy), config) <= epoch_number(
        measured, config
    )
