"""The end of a scan: merge the jobs' counts, check the night as a whole, and keep what measuring needs."""

from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from cppol.anchors.decisions import decide
from cppol.anchors.rows import as_written, in_night_classes, score_name
from cppol.config import Config
from cppol.errors import CppolError, InputError
from cppol.inputs import Version
from cppol.names import ClassIndex, canonical
from cppol.names.near_misses import NearMisses
from cppol.quality import set_aside
from cppol.quality.agreement import refuse_chance_agreement
from cppol.records import cells
from cppol.records.base import digest
from cppol.records.fingerprint import Fingerprint, Reach
from cppol.records.keys import outputs_key, score_key
from cppol.records.night import Scores
from cppol.records.night_classes import NightClasses
from cppol.records.rows import Rows
from cppol.records.scan import Scan
from cppol.scan.candidates import Kept, merge_candidates
from cppol.scan.checks import run_checks
from cppol.scan.duplicates import refuse_duplicates
from cppol.scan.fit_rows import merge_fit_rows
from cppol.scan.jobs import Scanned, refuse_many_segments
from cppol.scan.prepare import Prepared
from cppol.scan.summary import METRIC_STEPS, SKETCH_KEYS, Summary
from cppol.scan.versions import Served, merge_versions, night_classes, unsampled_versions, version_warnings


@dataclass(frozen=True, eq=False)
class NewScan:
    scan: Scan
    cells: pd.DataFrame
    anchors: pd.DataFrame
    kept: Kept
    lowest: pa.Table  # the candidates
    fit_rows: pa.Table | None
    expectations: bytes
    fingerprint: Fingerprint
    reach: Reach
    redo: bool
    config: Config


def validate_night(prepared: Prepared, jobs: Sequence[Scanned], docs: Path | None = None) -> NewScan:
    """Merge the jobs' results into one scan, or raise InputError if the night fails a check."""
    setup, anchors, config = prepared.setup, prepared.anchors, prepared.setup.config
    from_pool = [*prepared.pool.rejected, *(group for job in jobs for group in job.rejected)]
    left_out = sum((job.left_out for job in jobs), prepared.pool.left_out)
    versions = [version for job in jobs for version in job.summaries] or prepared.pool.versions
    from_anchors = [group for theirs, group in anchors.rejected if _may_be_among(theirs, versions)]
    rejected = set_aside.combine(from_pool + from_anchors)
    read = pool_rows = sum(one.rows for job in jobs for one in job.summaries.values())
    read += int((anchors.rows["age"] == 0).sum()) + set_aside.count(rejected)
    set_aside.refuse_if_too_many(rejected, read, config)
    if not pool_rows:
        names = ", ".join(checked.file.name for checked in prepared.pool.checked_files[:3])
        raise InputError(f"The pool is empty: {names} has no rows for {setup.night}. Export that day again.")
    served = merge_versions(prepared, jobs)
    classes, summaries, largest = night_classes(prepared, served), [one.summary for one in served], served[0]
    index = config.class_index(classes)
    places = NightClasses(index, {one.scan.name: one.scan.classes for one in served})
    rows = pd.concat([one.anchors for one in served if len(one.anchors)] or [largest.anchors]).sort_index()
    tonight = in_night_classes(rows[rows["age"] == 0], places)
    refuse_chance_agreement(tonight, classes, config)
    refuse_many_segments(len({segment for summary in summaries for segment in summary.counts}), setup)
    parts = [part for job in jobs for part in job.parts]
    keys = [file for job in jobs for file in job.keys]
    refuse_duplicates(prepared, keys, parts)
    kept = merge_candidates([pair for job in jobs for pair in job.candidates.items()], classes, config)
    batches = pd.DataFrame([batch for job in jobs for batch in job.batches])
    checks, expectations = run_checks(
        prepared, tonight, index, batches, [rows for job in jobs for rows in job.suite_rows], docs
    )
    lowest = kept.by_score()
    calibration, unreadable = largest.calibration, set_aside.count(from_anchors)
    fit_rows, fit_rows_key = merge_fit_rows(job.fit_rows for job in jobs)
    scan = Scan(
        models=tuple(one.scan for one in served),
        classes=classes,
        rows=Rows(
            pool=pool_rows,
            calibration=sum(one.scan.calibration for one in served),
            rejected=set_aside.count(from_pool),
            anchors=len(tonight),
            left_out={cause.value: rows for cause, rows in sorted(left_out.items())},
            rejected_anchors=unreadable,
        ),
        rows_key=f"{sum(summary.rows_key for summary in summaries) % 2**64:016x}",
        score_key=score_key(config, setup.float32),
        anchors_key=anchors.tonight_key,
        random_anchors=anchors.sample,
        learned_score=bool(config.score.embedding),
        float32=setup.float32,
        own_score=bool(config.score.column or config.score.embedding),
        fitted_thresholds=sum(
            np.size(one.calibration.quantile) + (config.conformal.novelty_threshold is None) for one in served
        ),
        metrics={name: digest(metric) for name, metric in config.estimates.metrics.items()},
        metric_sums=_metric_sums(summaries),
        scores=Scores(
            name=score_name(config),
            edges=calibration.score_edges.tolist(),
            calibration=calibration.histogram(calibration.scores).tolist(),
            pool=largest.summary.scores.tolist(),
        ),
        checks=checks,
        rejected=tuple(rejected[:50]),
        warnings=(
            *anchors.warnings,
            *version_warnings(prepared, served),
            *_likely_typos(tonight, index, config),
            *_unseen(config),
        ),
        parts=tuple(parts),
        files=prepared.files.versions(),
        lowest_rows=len(lowest),
        unsampled=anchors.unsampled or unsampled_versions(tonight, served),
        logged=setup.logged,
        fit_rows_key=fit_rows_key,
        above=tuple(zip(setup.counted_above(largest.version), largest.summary.above.tolist(), strict=True)),
        sketch=np.unique(np.concatenate([summary.sketch for summary in summaries]))[:SKETCH_KEYS].tolist(),
        alike=_alike(lowest),
    )
    files = replace(prepared.files, pools={**prepared.files.pools, **anchors.pools})
    inexact = sorted(
        {canonical(name) for one in served for name in {*one.anchors["name"]} - {*one.scan.classes}}
    )
    reach = Reach(
        pools=tuple(sorted(anchors.pools)),
        labels=tuple(inexact) if len(inexact) <= 50 else None,
        outputs=outputs_key(config),
        lists=scan.lists,
    )
    with suppress(CppolError):  # litter does no harm, and a retry would need them all
        for file in keys:
            setup.folder.delete(file.path)
    return NewScan(
        scan,
        _cells(served, places),
        _labeled_frame(rows, served, unreadable),
        kept,
        lowest,
        fit_rows,
        expectations,
        files.fingerprint(config, reach),
        reach,
        files.redo,
        config,
    )


def _may_be_among(theirs: Sequence[Version], serving: Sequence[Version]) -> bool:
    """Bad anchors of a version that does not serve yet are no fault of tonight's."""
    return not theirs or any(
        one.class_key in ((), other.class_key) and (one.name == other.name or not (one.name and other.name))
        for one, other in product(theirs, serving)
    )


def _cells(served: Sequence[Served], places: NightClasses) -> pd.DataFrame:
    table = pd.concat([one.summary.cells.assign(model=one.scan.name) for one in served], ignore_index=True)
    return table.assign(predicted=places.from_own(table["predicted"].to_numpy(), table["model"].to_numpy()))


def _metric_sums(summaries: Sequence[Summary]) -> dict[str, dict[str, float]]:
    totals = {name: Counter[str]() for name in summaries[0].metric_steps}
    for summary in summaries:
        for name, steps in summary.metric_steps.items():
            totals[name].update(steps)
    return {name: {key: steps[key] / METRIC_STEPS for key in sorted(steps)} for name, steps in totals.items()}


def _alike(sample: pa.Table) -> float:
    """A row counts as alike to itself, which errs on the high side."""
    counts = sample.group_by(["predicted", "confidence"]).aggregate([([], "count_all")])["count_all"]
    return float(np.square(counts.to_numpy()).sum() / len(sample) ** 2)


def _unseen(config: Config) -> list[str]:
    """What a log with no confidence cannot show."""
    what = (
        "the label-free bounds and NOVEL rows show only what goes to a catch-all class, and any other"
        if config.data.columns.catch_all
        else "the label-free bounds stay at 0, no row is marked NOVEL, and a sudden"
    )
    unseen = f"The log has no confidence, so {what} rise goes unseen until its rows are labeled."
    return [unseen] if config.scoreless else []


def _likely_typos(tonight: pd.DataFrame, index: ClassIndex, config: Config) -> list[str]:
    """An anchor with an unknown label is novel, so a misspelt class would pass for a new one."""
    written = as_written(tonight, index)["label"]
    novel = tonight["name"][written == cells.NOVEL_LABEL].map(canonical).value_counts().sort_index()
    aliased, near = set(map(canonical, config.labeling.aliases)), NearMisses(index.classes)
    pairs = (
        (name, near.nearest(name))
        for name in novel.nlargest(50).index
        if name not in aliased and index.find(name) is None
    )
    close = [f"{name!r} ({novel[name]:,}) is close to {known!r}" for name, known in pairs if known]
    remedy = "If it is a typo, or to silence this, give its meaning in labeling.aliases."
    return [f"Among the anchors counted as novel, {', and '.join(close[:5])}. {remedy}"] if close else []


def _labeled_frame(anchors: pd.DataFrame, served: Sequence[Served], unreadable: int) -> pd.DataFrame:
    """The calibration set with their traits; tonight's also with their sets' outcome."""
    rows = anchors.drop(columns=["probabilities", "embedding", "file", "logged"], errors="ignore").assign(
        confidence_bin=cells.confidence_bins(anchors["confidence"].to_numpy()).astype(int),
        decision=cells.KNOWN,
        covered=np.nan,
    )
    rows.loc[rows["age"] > 0, ["id", "name"]] = ""
    for one in served:
        if not len(tonight := one.anchors[one.anchors["age"] == 0]):
            continue
        labels, probabilities = (
            tonight["label"].to_numpy(),
            np.stack(tonight["probabilities"].tolist(), axis=1),
        )
        decided = decide(
            [one.calibration],
            probabilities,
            tonight["predicted"].to_numpy(),
            tonight["score"].to_numpy(),
        )
        sets = np.split(decided.members, decided.offsets[1:-1])
        rows.loc[tonight.index, "decision"] = decided.decision.astype(int)
        rows.loc[tonight.index, "covered"] = [cells.covered(*pair) for pair in zip(labels, sets, strict=True)]
    # An anchor that could not be read was still drawn, so it stays in the sample as a gap.
    gap = dict.fromkeys(["id", "name", "version", "model", "segment"], "") | {
        "label": cells.GAP,
        "predicted": -1,
        "from_pool": False,
    }
    gap |= dict.fromkeys(["age", "decision", "confidence_bin"], 0)
    gaps = pd.DataFrame([gap] * unreadable).assign(id_key=np.arange(unreadable, dtype=np.uint64))
    return pd.concat([rows, gaps], ignore_index=True) if unreadable else rows.reset_index(drop=True)
