"""A night's figures, from its scan and its labels."""

import math
from collections import Counter
from typing import Literal

import numpy as np
import pandas as pd

from cppol.cell_text import without_cells
from cppol.config import Config
from cppol.evidence import delta as shares
from cppol.evidence.detection import detection
from cppol.evidence.estimates import estimate_night
from cppol.evidence.fits import fit_all
from cppol.evidence.label_free import from_scores, known_scores, sets_are_current
from cppol.evidence.metrics import scanned_metrics
from cppol.evidence.night import LIKE_POOL_CHECK, StoredNight
from cppol.labels.resolve import tidy_name
from cppol.quality.trust import decide_nothing
from cppol.records import cells
from cppol.records.estimates import Detection, Estimate, Fitted
from cppol.records.manifest import Epoch
from cppol.records.night import Conformal, CoverageFloor, Group, Measures
from cppol.records.rows import Check
from cppol.stats.conformal.coverage import coverage_floor, declared_detection_rate

_LISTED = 20
_VOUCH = ' These anchors prove nothing, unless you add "{}" to data.vouch.'
_UNSAMPLED = (
    "The anchors cannot have been drawn from {:,} of the pool's rows, so they only calibrate. Draw them "
    "again from the whole pool."
)
_PRUNED = (
    "`cppol prune` freed this night's rows, so the sequential bound leaves them out and is lower than it "
    "could be. `cppol backfill --redo` makes them again."
)
_UNLIKE = "The pool scores higher than its `random` anchors, so they are no random sample of it."
_LATE = "The anchors came after the team's answers to this night's sample, so its figures stay with those."


def measure(
    night: StoredNight, epoch: Epoch, config: Config, same_scores: Measures | None = None
) -> Measures:
    """`same_scores` is an earlier measurement that only answers have outdated."""
    scan = night.scan
    # With no other labels, anchors that failed a check still give figures, which decide nothing.
    for_show = (
        night.has_random_anchors and decide_nothing(night.doubts) and not night.sample(anchors=False).labels
    )
    labeled, estimates = estimate_night(night.trusting() if for_show else night, config)
    conformal, novel_mass = (
        (same_scores.conformal, same_scores.novel_mass) if same_scores else from_scores(night, epoch, config)
    )
    checks = tuple(c.but(vouched=not c.passed and c.name in config.data.vouch) for c in scan.checks)
    doubted: dict[Literal["labels", "scores"], bool] = {
        "labels": for_show and labeled is not None,
        "scores": "scores" in night.doubts.values(),
    }
    caught, fits = (
        detection(night, config),
        same_scores.estimates.fits if same_scores else _fits(night, config),
    )
    measures = Measures(
        date=night.date,
        model=scan.model,
        models=tuple(one.line for one in scan.models),
        rows=scan.rows,
        conformal=conformal,
        novel_mass=novel_mass.but(labeled=labeled),
        estimates=estimates.but(detection_rate=caught, fits=fits),
        coverage_floor=_floor(night, conformal, labeled, caught, config)
        if labeled and not for_show and sets_are_current(scan, config)
        else None,
        new_classes=_new_classes(night),
        gathering={
            "predicted": _most_novel(night.cells, np.array(scan.classes)[night.cells["predicted"]]),
            "segment": _most_novel(night.cells, night.cells["segment"].to_numpy()),
        },
        scores=scan.scores,
        checks=checks,
        rejected=scan.rejected,
        warnings=_warnings(night, checks, epoch),
        doubted=tuple(kind for kind, holds in doubted.items() if holds),
        accepted_labels=config.policy.accepted,
    )
    return _floor_without_accepted(measures)


def _warnings(night: StoredNight, checks: tuple[Check, ...], epoch: Epoch) -> tuple[str, ...]:
    found = [
        f"Data check failed: {check.detail}."
        + (_VOUCH.format(check.name) if check.name in night.doubts else "")
        for check in checks
        if not check.passed and not check.vouched
    ]
    if LIKE_POOL_CHECK in night.doubts:
        found.append(_UNLIKE + _VOUCH.format(LIKE_POOL_CHECK))
    found += night.scan.warnings
    if night.has_random_anchors and night.scan.unsampled:
        found.append(_UNSAMPLED.format(night.scan.unsampled))
    if len(night.fair_anchors) and not night.anchors_lead:
        found.append(_LATE)
    if night.stored.pruned and night.stored.rows_above(epoch.thresholds) is None:
        found.append(_PRUNED)
    return (*found, *map(without_cells, night.labels.problems))


def _new_classes(night: StoredNight) -> dict[str, int]:
    """The novel labels of the night's anchors and of its answers, the commonest first."""
    age, label, names = (night.anchors[column].to_numpy() for column in ("age", "label", "name"))
    novel = names[(age == 0) & (label == cells.NOVEL_LABEL)]
    counts = Counter(tidy_name(name) for name in novel if not night.classes.is_unnamed(name))
    rows = night.labels.rows.values()
    counts.update(row.name for row in rows if row.measured and row.label == cells.NOVEL_LABEL and row.name)
    # These are classes of the night, which a row's own version lacks.
    sample = night.sample(anchors=False).rows
    counts.update(
        name for name in sample["name"][sample["label"] == cells.NOVEL_LABEL] if name in night.scan.classes
    )
    return dict(sorted(counts.items(), key=lambda item: (-item[1], item[0])))


def _fits(night: StoredNight, config: Config) -> dict[str, Fitted]:
    if not config.estimates.fits:
        return {}
    anchors = night.fair_anchors if len(night.fair_anchors) and "novel" not in night.doubts.values() else None
    return fit_all(config, scanned_metrics(night, config), anchors, night.stored.fit_rows())


def _floor_without_accepted(night: Measures) -> Measures:
    """The floor takes every row that is not novel for one of a known class."""
    floor, accepted = night.coverage_floor, night.estimates.accepted
    if floor is None or accepted is None:
        return night
    # Under a cap the floor counts the missed rows apart, and so all of these as covered.
    counted = 1 if night.conformal.max_mean_set_size else 1 - night.conformal.alpha
    lowered = max(0.0, floor.floor - counted * accepted.upper)
    said = "Accepted rows are at their upper end, which adds δ/2 to the chance of error, and none is covered."
    return night.but(coverage_floor=floor.but(floor=lowered, assumptions=(*floor.assumptions, said)))


def _floor(
    night: StoredNight,
    conformal: Conformal,
    novel: Estimate,
    caught: Detection | None,
    config: Config,
) -> CoverageFloor:
    scan, declared = night.scan, config.assumptions
    assumptions = ["Rows of known classes look like the anchors.", "It is an average over calibration sets."]
    rate, delta_spent = 0.0, False
    # Only then does a score above both thresholds mean an empty set, and so a NOVEL answer.
    if conformal.sets == "lac" and not scan.own_score and len(scan.models) == 1:
        scores = known_scores(night, scan.models[0])["score"].to_numpy()
        cut = max(
            math.inf if value is None else value
            for value in (conformal.quantile, conformal.novelty_threshold)
        )
        rate = declared_detection_rate(
            scores, cut, shares.of_one_end(config.novel_mass.delta), **declared.model_dump()
        )
        if declared.margin is not None:
            assumptions.append(f"Declared: every novel row scores at least {declared.margin:g}.")
        if declared.dominance is not None:
            delta_spent = True
            assumptions.append(
                f"Declared: from {declared.dominance_from:g} up, novel scores are at least "
                f"{declared.dominance:g} times as dense as known ones."
            )
    elif declared != type(declared)():
        assumptions.append(
            "The declared assumptions are not used: they need one version, with the default sets and score."
        )
    if caught and caught.upper < rate:
        rate = caught.lower
        assumptions.append("The labels contradict what is declared, so the detection rate is theirs.")
    elif caught and not delta_spent:  # the better of two bounds that may each be wrong would cost more δ
        rate = max(rate, caught.lower)
    floor = coverage_floor(conformal.alpha, novel.upper, novel_lower=novel.lower, detection_rate=rate)
    if conformal.max_mean_set_size:  # a level that the pool chose has no average, so take the batch's bound
        missed = 1 if conformal.miscovered is None else conformal.miscovered / scan.rows.pool
        floor = max(0.0, 1 - missed - novel.upper * (1 - rate))
        assumptions[1] = "It rests on the bound on miscovered rows too, so its chance of error is twice δ."
    return CoverageFloor(floor=floor, detection_rate=rate, assumptions=tuple(assumptions))


def _most_novel(pool: pd.DataFrame, names: np.ndarray) -> tuple[Group, ...]:
    codes, distinct = pd.factorize(names, sort=True)
    if not any(distinct):
        return ()
    sizes, is_novel = pool["rows"].to_numpy(), pool["decision"].to_numpy() == cells.NOVEL
    rows, novel = np.bincount(codes, sizes), np.bincount(codes, sizes * is_novel)
    most = np.argsort(-novel, kind="stable")[:_LISTED]
    return tuple(
        Group(name=str(distinct[at]), rows=int(rows[at]), novel=int(novel[at])) for at in most if novel[at]
    )
