"""The end of a scan: merge the jobs' counts, check the night as a whole, and keep what measuring needs."""

import math
import operator
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import reduce
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa

from cppol.anchors.decisions import decide
from cppol.anchors.new_classes import lacking_classes
from cppol.anchors.rows import as_written, score_name
from cppol.config import Config
from cppol.errors import CppolError, InputError
from cppol.inputs.pool import main_model
from cppol.names import canonical
from cppol.names.near_misses import NearMisses
from cppol.quality import set_aside
from cppol.records import cells
from cppol.records.base import digest
from cppol.records.fingerprint import Fingerprint, Reach
from cppol.records.keys import outputs_key, score_key
from cppol.records.night import Conformal, Flagged, Scores
from cppol.records.rows import Rows
from cppol.records.scan import Scan
from cppol.scan.candidates import merge_candidates
from cppol.scan.checks import run_checks
from cppol.scan.duplicates import refuse_duplicates
from cppol.scan.fit_rows import merge_fit_rows
from cppol.scan.jobs import Scanned, refuse_many_segments
from cppol.scan.prepare import Prepared, ScanSetup
from cppol.scan.summary import METRIC_STEPS, Summary
from cppol.stats.conformal.ranks import cells_up_to
from cppol.store.tables import SHOWN


@dataclass(frozen=True, eq=False)
class NewScan:
    scan: Scan
    cells: pd.DataFrame
    anchors: pd.DataFrame
    lowest: pa.Table
    fit_rows: pa.Table | None
    expectations: bytes
    fingerprint: Fingerprint
    reach: Reach
    redo: bool
    config: Config


def validate_night(prepared: Prepared, jobs: Sequence[Scanned], docs: Path | None = None) -> NewScan:
    """Merge the jobs' results into one scan, or raise InputError if the night fails a check."""
    setup, anchors, config = prepared.setup, prepared.anchors, prepared.setup.config
    other_model = _other_model(prepared, jobs)
    summaries = [job.summary for job in jobs if job.summary]
    from_pool = [*prepared.pool.rejected, *(group for job in jobs for group in job.rejected)]
    left_out = sum((job.left_out for job in jobs), prepared.pool.left_out)
    rejected = set_aside.combine(from_pool + anchors.rejected)
    tonight = anchors.rows[anchors.rows["age"] == 0]
    pool_rows = sum(int(summary.set_sizes.sum()) for summary in summaries)
    set_aside.refuse_if_too_many(rejected, pool_rows + len(tonight) + set_aside.count(rejected), config)
    if not summaries:
        names = ", ".join(checked.file.name for checked in prepared.pool.checked_files[:3])
        raise InputError(f"The pool is empty: {names} has no rows for {setup.night}. Export that day again.")
    summary, parts = reduce(operator.add, summaries), [part for job in jobs for part in job.parts]
    refuse_many_segments(len(summary.counts), setup)
    keys = [file for job in jobs for file in job.keys]
    refuse_duplicates(prepared, keys, parts)
    kept = merge_candidates([job.candidates for job in jobs if job.candidates], config)
    batches = pd.DataFrame([batch for job in jobs for batch in job.batches])
    checks, expectations = run_checks(
        prepared, batches, [rows for job in jobs for rows in job.suite_rows], docs
    )
    shown = {SHOWN + name for name in config.data.show if config.labeling.monthly_budget}
    kept = kept.select([name for name in kept.column_names if name in shown or not name.startswith(SHOWN)])
    calibration, unreadable = setup.calibration, set_aside.count(anchors.rejected)
    fit_rows, fit_rows_key = merge_fit_rows(job.fit_rows for job in jobs)
    lacking = lacking_classes(anchors.rows["label"], summary.cells, prepared.gained, setup.classes)
    scan = Scan(
        model=prepared.pool.model,
        classes=setup.classes,
        rows=Rows(
            pool=pool_rows,
            calibration=int((anchors.rows["label"] >= 0).sum()),
            rejected=set_aside.count(from_pool),
            anchors=len(tonight),
            other_model=other_model,
            left_out={cause.value: rows for cause, rows in sorted(left_out.items())},
            rejected_anchors=unreadable,
        ),
        rows_key=f"{summary.rows_key:016x}",
        score_key=score_key(config, setup.float32),
        anchors_key=anchors.tonight_key,
        random_anchors=anchors.sample,
        learned_score=bool(config.score.embedding),
        own_score=bool(config.score.column or config.score.embedding),
        fitted_thresholds=np.size(calibration.quantile) + (config.conformal.novelty_threshold is None),
        conformal=_conformal(summary, setup),
        rank_counts=summary.rank_counts.tolist(),
        group_sizes=summary.group_sizes.tolist(),
        group_counts=summary.group_counts.tolist(),
        novel_p_value=summary.novel_p_value,
        novel_anchors=summary.novel_anchors,
        metrics={name: digest(metric) for name, metric in config.estimates.metrics.items()},
        metric_sums={
            name: {segment: total / METRIC_STEPS for segment, total in sorted(steps.items())}
            for name, steps in summary.metric_steps.items()
        },
        scores=Scores(
            name=score_name(config),
            edges=calibration.score_edges.tolist(),
            calibration=calibration.histogram(calibration.scores).tolist(),
            pool=summary.scores.tolist(),
        ),
        checks=checks,
        rejected=tuple(rejected[:50]),
        warnings=(*anchors.warnings, *lacking, *_likely_typos(tonight, setup), *_unseen(config)),
        parts=tuple(parts),
        files=prepared.files.versions(),
        lowest_rows=len(kept),
        unsampled=anchors.unsampled,
        logged=setup.logged,
        fit_rows_key=fit_rows_key,
        above=tuple(zip(setup.epoch_thresholds, summary.above.tolist(), strict=True)),
        sketch=summary.sketch.tolist(),
        alike=_alike(kept),
    )
    files = replace(prepared.files, pools={**prepared.files.pools, **anchors.pools})
    inexact = sorted({canonical(name) for name in set(anchors.rows["name"]) - set(setup.classes)})
    reach = Reach(
        pools=tuple(sorted(anchors.pools)),
        labels=tuple(inexact) if len(inexact) <= 50 else None,
        outputs=outputs_key(config),
    )
    labeled = _labeled_frame(anchors.rows, unreadable, setup)
    with suppress(CppolError):  # litter does no harm, and a retry would need them all
        for file in keys:
            setup.folder.delete(file.path)
    return NewScan(
        scan,
        summary.cells,
        labeled,
        kept,
        fit_rows,
        expectations,
        files.fingerprint(config, reach),
        reach,
        files.redo,
        config,
    )


def _other_model(prepared: Prepared, jobs: Sequence[Scanned]) -> int:
    if not prepared.pool.guessed:
        return prepared.pool.other_model
    name, others = main_model(sum((job.models for job in jobs), Counter()))
    if not prepared.pool.agrees(name, others):
        raise InputError("The pool names other models than its first rows do.")
    return others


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
    return [
        f"The log has no confidence, so {what} rise goes unseen until its rows are labeled."
    ] * config.scoreless


def _likely_typos(tonight: pd.DataFrame, setup: ScanSetup) -> list[str]:
    """An anchor with an unknown label is novel, so a misspelt class would pass for a new one."""
    written = as_written(tonight, setup.config.class_index(setup.classes))["label"]
    novel = tonight["name"][written == cells.NOVEL_LABEL].map(canonical).value_counts().sort_index()
    aliased, near = set(map(canonical, setup.config.labeling.aliases)), NearMisses(setup.classes)
    pairs = ((name, near.nearest(name)) for name in novel.nlargest(50).index if name not in aliased)
    close = [f"{name!r} ({novel[name]:,}) is close to {known!r}" for name, known in pairs if known]
    remedy = "If it is a typo, or to silence this, give its meaning in labeling.aliases."
    return [f"Among the anchors counted as novel, {', and '.join(close[:5])}. {remedy}"] if close else []


def _finite(value: float) -> float | None:
    return value if math.isfinite(value) else None


def _conformal(summary: Summary, setup: ScanSetup) -> Conformal:
    decided = np.bincount(summary.cells["decision"], summary.cells["rows"], len(cells.DECISIONS)).astype(int)
    quantile, settings = setup.calibration.quantile, setup.config.conformal
    by_class = (
        {} if isinstance(quantile, float) else dict(zip(setup.classes, map(_finite, quantile), strict=True))
    )
    return Conformal(
        quantile=_finite(quantile) if isinstance(quantile, float) else None,
        known=decided[cells.KNOWN],
        novel=decided[cells.NOVEL],
        fallback=decided[cells.FALLBACK],
        alpha=settings.alpha,
        sets=settings.sets,
        novelty_threshold=_finite(setup.calibration.threshold),
        class_quantiles=by_class,
        set_sizes={size: rows for size, rows in enumerate(summary.set_sizes.tolist()) if rows},
        false_novel=decided[cells.NOVEL],
        max_mean_set_size=settings.max_mean_set_size,
        level=setup.calibration.capped_level,
        flagged=_flagged(summary, setup),
    )


def _flagged(summary: Summary, setup: ScanSetup) -> Flagged | None:
    highest, rate = setup.calibration.flag_threshold, setup.config.conformal.false_discovery_rate
    if highest is None or rate is None:
        return None
    rows = int(summary.rank_counts[::-1][: cells_up_to(len(summary.rank_counts) - 1, highest)].sum())
    return Flagged(false_discovery_rate=rate, p_value=highest, rows=rows, false=rows)


def _labeled_frame(anchors: pd.DataFrame, unreadable: int, setup: ScanSetup) -> pd.DataFrame:
    """The calibration set with their traits; tonight's also with their sets' outcome."""
    calibration, tonight = setup.calibration, anchors[anchors["age"] == 0]
    rows = anchors.drop(columns=["probabilities", "embedding", "file"], errors="ignore").assign(
        confidence_bin=cells.confidence_bins(anchors["confidence"].to_numpy()).astype(int),
        decision=cells.KNOWN,
        covered=np.nan,
    )
    rows.loc[rows["age"] > 0, ["id", "name"]] = ""
    if len(tonight):
        labels, probabilities = (
            tonight["label"].to_numpy(),
            np.stack(tonight["probabilities"].tolist(), axis=1),
        )
        decided = decide(
            calibration, probabilities, tonight["predicted"].to_numpy(), tonight["score"].to_numpy()
        )
        sets = np.split(decided.members, decided.offsets[1:-1])
        rows.loc[tonight.index, "decision"] = decided.decision.astype(int)
        rows.loc[tonight.index, "covered"] = [cells.covered(*pair) for pair in zip(labels, sets, strict=True)]
    # An anchor that could not be read was still drawn, so it stays in the sample as a gap.
    gap = {"id": "", "name": "", "segment": "", "label": cells.GAP, "predicted": -1, "from_pool": False}
    gap |= dict.fromkeys(["age", "decision", "confidence_bin"], 0)
    gaps = pd.DataFrame([gap] * unreadable).assign(id_key=np.arange(unreadable, dtype=np.uint64))
    return pd.concat([rows, gaps], ignore_index=True) if unreadable else rows
