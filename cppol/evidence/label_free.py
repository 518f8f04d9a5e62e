"""What a night's scores show without labels. Each version's rows are compared with its own anchors."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from cppol.anchors.rows import score_name
from cppol.anchors.thresholds import reference
from cppol.config import Config
from cppol.evidence.batch import most_miscovered
from cppol.evidence.delta import of_one_version
from cppol.evidence.night import StoredNight
from cppol.records.manifest import Epoch
from cppol.records.night import Conformal, Drift, LabelFree, Method, NovelMass
from cppol.records.scan import Scan, VersionScan
from cppol.stats.conformal.fdp import false_discoveries_from_counts
from cppol.stats.novelty.drift import drift_by_age
from cppol.stats.novelty.mix_robust import mix_robust_from_counts
from cppol.stats.novelty.novel_mass import novel_mass_from_counts
from cppol.stats.novelty.sequential import sequential_novel_mass
from cppol.stats.results import Interval


def known_scores(night: StoredNight, version: VersionScan) -> pd.DataFrame:
    """The anchors that a version's scores are compared with."""
    rows = night.scanned_anchors
    return reference(rows.loc[rows["version"] == version.key, ["score", "predicted", "age", "label"]])


def sets_are_current(scan: Scan, config: Config) -> bool:
    """False from a change of catch-all or score until the next scan: a class now known may be in no set."""
    return scan.scores.name == score_name(config)


def from_scores(night: StoredNight, epoch: Epoch, config: Config) -> tuple[Conformal, NovelMass]:
    scan, settings = night.scan, config.novel_mass
    versions = [(one, known_scores(night, one)) for one in scan.models]
    calibrated = [pair for pair in versions if len(pair[1])] or versions[:1]  # the others' bounds are trivial
    delta = of_one_version(settings.delta, len(calibrated))
    trusted = {"labels", "scores"}.isdisjoint(night.doubts.values()) and sets_are_current(scan, config)
    drifts = [drift_by_age(rows["score"], rows["predicted"], rows["age"], delta) for _, rows in calibrated]

    # Rows that are left out of a bound may all be known, so they add nothing to it.
    found = [
        (sum(one.rank_counts), _bounds(one, known, scan.learned_score, delta)) for one, known in calibrated
    ]
    total = scan.rows.pool + scan.rows.rejected
    bounds = {
        name: replace(
            bound, lower=sum(own[name].lower * (rows / total) for rows, own in found), delta=settings.delta
        )
        for name, bound in found[0][1].items()
    }
    if not scan.learned_score:
        bound = sequential_novel_mass(
            epoch.calibration, epoch.ranks, epoch.above, epoch.trials, settings.delta, settings.sequence
        )
        bounds["sequential"] = replace(
            bound, lower=bound.lower * epoch.trials / max(1, epoch.trials + epoch.left_out)
        )
    lower = {"dkw": None, "sequential": None} | {name: bound.lower for name, bound in bounds.items()}
    return _added([_sets(one, known, trusted, delta) for one, known in versions]), NovelMass(
        label_free=LabelFree.model_validate(lower),
        labeled=None,
        methods={name: Method.model_validate(vars(bound)) for name, bound in bounds.items()},
        drift=Drift(
            p_value=min(1, len(drifts) * min(drift.p_value for drift in drifts)),
            drifted=any(drift.drifted for drift in drifts),
        ),
        epoch_start=epoch.start,
    )


def _bounds(version: VersionScan, known: pd.DataFrame, learned: bool, delta: float) -> dict[str, Interval]:
    sizes = np.bincount(known["predicted"], minlength=len(version.classes))
    bounds = {
        "exact": novel_mass_from_counts(version.rank_counts, delta, "exact"),
        "mix_robust": mix_robust_from_counts(sizes, version.group_sizes, version.group_counts, delta),
    }
    return bounds if learned else bounds | {"dkw": novel_mass_from_counts(version.rank_counts, delta, "dkw")}


def _sets(version: VersionScan, known: pd.DataFrame, trusted: bool, delta: float) -> Conformal:
    """With bounds on the known rows that are NOVEL, miscovered or flagged."""
    sets, ranks = version.conformal, version.rank_counts
    false_novel = false_discoveries_from_counts(ranks, version.novel_p_value, delta) + version.novel_anchors
    sets, free = sets.but(false_novel=min(false_novel, sets.novel)), sum(ranks)
    if trusted:
        labels, classes = known["label"].to_numpy(), len(version.classes)
        sets = sets.but(miscovered=most_miscovered(sets, labels, classes, free, version.rows - free, delta))
    if flagged := sets.flagged:
        false = false_discoveries_from_counts(ranks, flagged.p_value, delta)
        sets = sets.but(flagged=flagged.but(false=false))
    return sets


def _added(versions: Sequence[Conformal]) -> Conformal:
    """The counts of them all, with the first one's thresholds."""
    first, flags = versions[0], [one.flagged for one in versions if one.flagged]
    counted = [
        name
        for name in ("known", "novel", "fallback", "false_novel", "miscovered")
        if getattr(first, name) is not None
    ]
    return first.but(
        **{name: sum(getattr(one, name) for one in versions) for name in counted},
        set_sizes=dict(sorted(sum((Counter(one.set_sizes) for one in versions), Counter[int]()).items())),
        level=max((one.level for one in versions if one.level), default=None),
        flagged=first.flagged
        and first.flagged.but(rows=sum(one.rows for one in flags), false=sum(one.false for one in flags)),
    )
