"""What a scan found for each version that served the night."""

import datetime as dt
import math
import operator
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np
import pandas as pd
import scipy

from cppol import phrases
from cppol.anchors.new_classes import lacking_classes
from cppol.anchors.rows import of_version
from cppol.anchors.thresholds import Calibration
from cppol.config import Config
from cppol.errors import InputError
from cppol.inputs import Version
from cppol.inputs.columns.classes import sorted_classes
from cppol.inputs.pool import distinct
from cppol.inputs.versions import refuse_many_versions
from cppol.names import places_of, trimmed
from cppol.phrases import listed
from cppol.records import cells
from cppol.records.night import Conformal, Flagged
from cppol.records.scan import VersionScan
from cppol.scan.jobs import Scanned
from cppol.scan.prepare import Prepared
from cppol.scan.summary import Summary
from cppol.stats.conformal.ranks import cells_up_to

_BY_CHANCE = 0.001


@dataclass(frozen=True, eq=False)
class Served:
    version: Version
    summary: Summary
    anchors: pd.DataFrame
    calibration: Calibration
    scan: VersionScan


def merge_versions(prepared: Prepared, jobs: Sequence[Scanned]) -> list[Served]:
    """The largest first."""
    setup, config, found = prepared.setup, prepared.setup.config, []
    versions = distinct(version for job in jobs for version in job.summaries)
    refuse_many_versions(len(versions), config)
    for version in versions:
        summary = reduce(operator.add, filter(None, (job.summaries.get(version) for job in jobs)))
        anchors = of_version(prepared.anchors.rows, version, setup.logged, config).assign(model=version.name)
        calibration, classes = setup.calibration(version), setup.classes(version)
        scan = VersionScan(
            name=version.name,
            key=version.key,
            classes=classes,
            listed=version.listed,
            order=version.order,
            rows=summary.rows,
            calibration=int((anchors["label"] >= 0).sum()),
            conformal=_conformal(summary, calibration, classes, config),
            rank_counts=summary.rank_counts.tolist(),
            group_sizes=summary.group_sizes.tolist(),
            group_counts=summary.group_counts.tolist(),
            novel_p_value=summary.novel_p_value,
            novel_anchors=summary.novel_anchors,
        )
        found.append(Served(version, summary, anchors, calibration, scan))
    return sorted(found, key=lambda one: (-one.scan.rows, one.scan.name))


def night_classes(prepared: Prepared, served: Sequence[Served]) -> tuple[str, ...]:
    """Those of all its versions. A misspelt catch-all would leave that class known, and its rows unseen."""
    config, names = prepared.setup.config, dict.fromkeys(name for one in served for name in one.scan.classes)
    classes = sorted_classes(prepared.pool.checked_files[0].table, list(names))[0]
    for name in config.data.columns.catch_all:
        if not places_of(name, classes):
            raise InputError(
                f"data.columns.catch_all names {name!r}, which is none of the model's classes: "
                f"{listed(classes)}. Correct it, or remove it if the model no longer has that class."
            )
    if len(config.class_index(classes).catch_all) == len(classes):
        raise InputError(
            "data.columns.catch_all names every class of the model. Keep only those like `other`."
        )
    return classes


def unsampled_versions(tonight: pd.DataFrame, served: Sequence[Served]) -> int:
    """The rows of versions that anchors with their own probabilities cannot have been drawn from.

    A sample of the traffic has each row once, as the version that served it scored it.
    """
    if len(served) == 1 or tonight["from_pool"].all():
        return 0
    pool, counts = sum(one.scan.rows for one in served), tonight["model"].value_counts()
    if tonight["id"].duplicated().any():
        return pool
    return sum(
        one.scan.rows
        for one in served
        if scipy.special.bdtr(counts.get(one.scan.name, 0), len(tonight), one.scan.rows / pool)
        < _BY_CHANCE / len(served)
    )


def version_warnings(prepared: Prepared, served: Sequence[Served]) -> Iterator[str]:
    config, rows = prepared.setup.config, prepared.anchors.rows
    column, names = config.data.columns.model, [one.scan.name for one in served]
    idle = rows[~rows["version"].isin([one.scan.key for one in served]) & rows["id"].ne("")]
    if any(names) and "" not in names and idle["model"].eq("").any():
        yield f"Some anchors name no model, so they are left out. Give them the `{column}` column."
    elif not any(names) and idle["model"].ne("").any():
        yield f"The pool names no model, so some anchors are left out. Give it the `{column}` column."
    elif count := int((idle["age"] == 0).sum()):
        yield f"Another model scored {count:,} of tonight's anchors, or one with other classes."
    if any(names) and "" in names:
        count = served[names.index("")].scan.rows
        yield f"{phrases.plural(count, 'row has', 'rows have')} no `{column}`: that is a version of its own."
    if served[1:] and (bare := [one.scan.name for one in served if not one.scan.calibration]):
        yield (
            f"No anchors calibrate {listed(bare, 3)}, so those rows' sets hold every class, and their scores "
            "show nothing. They count in the labels."
        )
    for one in served:
        name, age = (
            phrases.version(one.scan.name) if one.scan.name else "the model",
            int(one.anchors["age"].min()) if len(one.anchors) else 0,
        )
        if age >= config.data.calibration_days:
            yield (
                f"The newest anchors of {name} are {phrases.plural(age, 'day')} old, from "
                f"{prepared.setup.night - dt.timedelta(age)}. They calibrate until newer ones come."
            )
        if one.scan.name in config.data.class_lists.keys() - set(map(trimmed, config.data.models)):
            remedy = "list them in data.models" if one.scan.name else "run this night with --redo"
            yield (
                f"As when it first ran, {name} has {len(one.scan.listed):,} classes. If data.columns.classes "
                f"is right for it too, {remedy}."
            )
        if old := next((classes for key, classes in prepared.earlier.items() if key != one.scan.key), None):
            index = config.class_index(one.scan.classes)
            yield from lacking_classes(one.anchors["label"], one.summary.cells, index, old)


def _finite(value: float) -> float | None:
    return value if math.isfinite(value) else None


def _conformal(
    summary: Summary, calibration: Calibration, classes: Sequence[str], config: Config
) -> Conformal:
    decided = np.bincount(summary.cells["decision"], summary.cells["rows"], len(cells.DECISIONS)).astype(int)
    quantile, settings = calibration.quantile, config.conformal
    by_class = {} if isinstance(quantile, float) else dict(zip(classes, map(_finite, quantile), strict=True))
    return Conformal(
        quantile=_finite(quantile) if isinstance(quantile, float) else None,
        known=decided[cells.KNOWN],
        novel=decided[cells.NOVEL],
        fallback=decided[cells.FALLBACK],
        alpha=settings.alpha,
        sets=settings.sets,
        novelty_threshold=_finite(calibration.threshold),
        class_quantiles=by_class,
        set_sizes={size: rows for size, rows in enumerate(summary.set_sizes.tolist()) if rows},
        false_novel=decided[cells.NOVEL],
        max_mean_set_size=settings.max_mean_set_size,
        level=calibration.capped_level,
        flagged=_flagged(summary, calibration, config),
    )


def _flagged(summary: Summary, calibration: Calibration, config: Config) -> Flagged | None:
    highest, rate = calibration.flag_threshold, config.conformal.false_discovery_rate
    if highest is None or rate is None:
        return None
    rows = int(summary.rank_counts[::-1][: cells_up_to(len(summary.rank_counts) - 1, highest)].sum())
    return Flagged(false_discovery_rate=rate, p_value=highest, rows=rows, false=rows)
