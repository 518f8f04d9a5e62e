"""What a night's record rests on beside its scan, and which parts of that have changed."""

import datetime as dt

from cppol.config import Config
from cppol.records.base import digest
from cppol.records.fingerprint import Reach
from cppol.records.keys import days_into_epoch, epoch_number, scan_settings_key
from cppol.records.manifest import Basis, Manifest

BASIS_CHANGES = {
    "measuring": "measurement settings changed",
    "answers": "answers or aliases changed",
    "epoch": "an earlier night of its epoch changed",
    "policy": "the policy changed",
    "evidence": "the labels of its windows or its epoch changed",
}


def basis(night: dt.date, manifest: Manifest, config: Config) -> Basis:
    """Keys of what the night's record rests on. They omit defaults, so a new setting makes none stale."""
    previous, stored, labeling = manifest.previous(night), manifest.nights.get(night), config.labeling
    in_epoch = previous and epoch_number(previous.brief.date, config) == epoch_number(night, config)
    settings = scan_settings_key(config, stored.reach if stored else Reach())
    answers = manifest.answer_files(night)
    audited = any(r.purpose == "audit" and not r.sample for r in manifest.requests_of(night))
    errors = [labeling.miss_rate, labeling.false_novel_rate]
    return Basis(
        measuring=digest(
            config.novel_mass.model_dump(exclude={"method"}, exclude_defaults=True),
            config.assumptions.model_dump(exclude_defaults=True),
            config.data.anchor_sampling,
            config.data.anchor_sampling == "random" and labeling.monthly_budget > 0,
            *config.data.vouch,
            *([settings] if stored and settings != stored.fingerprint.settings else []),
        ),
        answers=digest(*answers, labeling.aliases, audited) if answers else "",
        epoch=digest(previous.epoch) if previous and in_epoch else "",
        policy=digest(
            config.policy.model_dump(exclude_defaults=True), config.novel_mass.method, *errors * any(errors)
        ),
        evidence=_evidence_key(night, manifest, config, sampled=not stored or stored.sampled),
    )


def _evidence_key(night: dt.date, manifest: Manifest, config: Config, sampled: bool) -> str:
    """Changes with what the earlier nights' labels say. A night of the first release keeps its old key."""
    first = config.policy.first_night(night) if sampled else night - dt.timedelta(config.policy.evidence_days)
    earlier = manifest.briefs(first, night - dt.timedelta(1))
    own = [(b.date, b.model, b.sets, b.labeled, b.label_free) for b in earlier if b.labeled]
    if not sampled:
        return digest(own)
    nights = ((brief, manifest.nights[brief.date]) for brief in earlier)
    pooled = [
        (
            n.scan,
            n.basis.answers,
            n.basis.measuring,
            b.scores_refuted_on,
            b.windows,
            b.date in manifest.failures,
        )
        for b, n in nights
    ]
    start = night - dt.timedelta(days_into_epoch(night, config))
    before = manifest.between(start, first - dt.timedelta(1))
    stages = [(n.brief.date, n.stage_counts) for n in before if n.stage_counts]
    return digest(own, pooled, *stages)


def changes(old: Basis, new: Basis) -> list[str]:
    return [field for field in BASIS_CHANGES if getattr(old, field) != getattr(new, field)]


def needs_measuring(changed: list[str]) -> bool:
    return bool({"measuring", "answers", "epoch"} & set(changed))
