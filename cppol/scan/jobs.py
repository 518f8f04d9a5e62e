"""The one pass over the pool. A job writes its rows' predictions, and returns counts and a few rows."""

import logging
from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from cppol import inputs
from cppol.anchors.decisions import decide
from cppol.anchors.rows import scaled
from cppol.config import Compute
from cppol.errors import InputError
from cppol.inputs import Batch, Version
from cppol.inputs.ahead import ahead
from cppol.inputs.versions import by_version, refuse_many_versions
from cppol.limits import MAX_SEGMENTS
from cppol.quality import set_aside
from cppol.records.cells import DECISIONS
from cppol.records.row_keys import id_keys
from cppol.records.rows import Rejected
from cppol.scan import suite_rows
from cppol.scan.candidates import Candidates
from cppol.scan.duplicates import KeyFile, KeyWriter
from cppol.scan.fit_rows import FitRows
from cppol.scan.prepare import Job, ScanSetup
from cppol.scan.summary import METRIC_STEPS, Summary, summarise
from cppol.scan.workers import has_spare_core, workers
from cppol.store.tables import PartWriter

Group = tuple[pa.RecordBatch, tuple[Version, ...]]  # predictions, and the versions that `model` counts

log = logging.getLogger(__name__)
_GROUP_BYTES = 12 * 2**20  # of predictions, counted and written at once
_PROGRESS_ROWS = 500_000


@dataclass(eq=False)
class Scanned:
    summaries: dict[Version, Summary] = field(default_factory=dict)
    candidates: dict[tuple[str, ...], Candidates] = field(default_factory=dict)  # by their list of classes
    fit_rows: pa.Table | None = None
    parts: list[str] = field(default_factory=list)
    keys: list[KeyFile] = field(default_factory=list)
    rejected: list[Rejected] = field(default_factory=list)
    left_out: Counter[inputs.LeftOut] = field(default_factory=Counter)
    suite_rows: list[pd.DataFrame] = field(default_factory=list)
    batches: list[dict[str, float]] = field(default_factory=list)


def scan_in_threads(jobs: Sequence[Job], compute: Compute) -> list[Scanned]:
    """Arrow and NumPy release the interpreter's lock, so threads use every core."""
    with ThreadPoolExecutor(workers(compute, jobs)) as pool:
        return list(pool.map(scan_job, jobs))


def scan_job(job: Job) -> Scanned:
    setup, scanned = job.setup, Scanned()
    writer, keys = PartWriter(setup.folder, setup.workspace, job.number), KeyWriter(setup, job.number)
    done = 0
    overlap = has_spare_core(job)  # it looks at every shard, so it is asked once
    groups = _groups(job, scanned, overlap)
    for rows, versions in ahead(groups) if overlap else groups:
        steps = {
            name: np.rint(rows[f"metric:{name}"].to_numpy() * METRIC_STEPS).astype(np.int64)
            for name, metric in setup.config.estimates.metrics.items()
            if metric.predicted
        }
        rows = rows.drop_columns([f"metric:{name}" for name in steps])
        for version, at in by_version(versions, rows["model"].indices.to_numpy()):
            summary = summarise(rows, at, steps, version, setup)
            refuse_many_segments(len(summary.counts), setup)
            before = scanned.summaries.get(version)
            scanned.summaries[version] = before + summary if before else summary
        refuse_many_versions(len(scanned.summaries), setup.config)
        writer.write(rows if setup.has_model else rows.drop_columns("model"))
        keys.write(rows["id_key"].to_numpy())
        if (done + len(rows)) // _PROGRESS_ROWS > done // _PROGRESS_ROWS:
            log.info(
                "Scanning part %d of %d: %s rows so far", job.number + 1, job.of, f"{done + len(rows):,}"
            )
        done += len(rows)
    writer.flush()
    keys.flush()
    scanned.parts, scanned.keys = writer.parts, keys.files
    if job.of > 1:
        log.info("Scanned part %d of %d: %s rows", job.number + 1, job.of, f"{done:,}")
    return scanned


def refuse_many_segments(found: int, setup: ScanSetup) -> None:
    if found > MAX_SEGMENTS:
        raise InputError(
            f"The column `{setup.config.estimates.segment}` (estimates.segment) has more than "
            f"{MAX_SEGMENTS} distinct values. Choose a coarser one."
        )


def _groups(job: Job, scanned: Scanned, overlap: bool) -> Iterator[Group]:
    """Predictions for one list of classes, in groups large enough that counting and writing cost little."""
    setup, waiting = job.setup, dict[tuple[str, ...], list[Group]]()
    size, fit_rows = 0, FitRows(setup.config, setup.night)
    for shard in job.shards:
        batches = setup.batches(shard, setup.show)
        for batch in ahead(batches) if overlap else batches:
            scanned.left_out += batch.left_out
            if batch.rejected:
                found = set_aside.describe(shard.checked.file.name, batch.rejected)
                scanned.rejected = set_aside.combine(scanned.rejected + found)
                if setup.rows is not None:
                    set_aside.refuse_if_too_many(scanned.rejected, setup.rows, setup.config)
            if not len(batch.ids):
                continue
            extremes = {"min_top": float(batch.top.min()), "max_top": float(batch.top.max())}
            scanned.batches.append({"rows": len(batch.ids), **extremes})
            classes = setup.classes(batch.versions[0])
            rows = _predictions(batch, setup, names := pa.array(classes, pa.string()))
            waiting.setdefault(classes, []).append((rows, batch.versions))
            if classes not in scanned.candidates:
                scanned.candidates[classes] = Candidates(
                    setup.config, setup.night, setup.judged, setup.least_rows
                )
            scanned.candidates[classes].add(rows, batch)
            if setup.config.expectations.pool:
                found_rows = [*scanned.suite_rows, suite_rows.of_pool(rows, batch, setup)]
                scanned.suite_rows = suite_rows.sample(found_rows, setup)
            fit_rows.add(batch, rows["id_key"].to_numpy())
            if (size := size + rows.nbytes - 2 * names.nbytes) >= _GROUP_BYTES:
                yield from map(_joined, waiting.values())
                waiting, size = {}, 0
    scanned.fit_rows = fit_rows.rows
    yield from map(_joined, waiting.values())


def _joined(groups: Sequence[Group]) -> Group:
    rows = pa.concat_batches([rows for rows, _ in groups])
    by_name = {version.name: version for _, versions in groups for version in versions}
    return rows, tuple(by_name[name] for name in rows["model"].dictionary.to_pylist())


def _predictions(batch: Batch, setup: ScanSetup, classes: pa.Array) -> pa.RecordBatch:
    assert batch.probabilities is not None
    keys = id_keys(batch.ids)
    scores = setup.scores(batch, keys)
    predicted, segments = batch.predicted, batch.segments
    if segments is None:
        segments = pa.DictionaryArray.from_arrays(np.zeros(len(keys), np.int32), [""], safe=False)
    refuse_many_segments(len(pc.unique(segments.indices)) if len(segments.dictionary) > 1 else 1, setup)
    calibrations, p_values = list(map(setup.calibration, batch.versions)), np.empty(len(keys))
    for version, at in by_version(batch.versions, batch.version):
        p_values[at] = setup.calibration(version).p_values(scores[at])
    names = pa.array([version.name for version in batch.versions], pa.string())
    decided = decide(calibrations, batch.probabilities, predicted, scores, batch.version)
    members = pa.DictionaryArray.from_arrays(decided.members, classes, safe=False)
    columns = {
        "id": batch.ids,
        "decision": pa.DictionaryArray.from_arrays(decided.decision, pa.array(DECISIONS), safe=False),
        "prediction_set": pa.ListArray.from_arrays(decided.offsets, members),
        "predicted": pa.DictionaryArray.from_arrays(predicted.astype(np.int16), classes, safe=False),
        "confidence": batch.top.astype(np.float64),
        "score": scores,
        "p_value": p_values,
        "segment": segments,
        "anchor": pc.is_in(keys, pa.array(setup.anchor_keys))
        if len(setup.anchor_keys)
        else pa.repeat(False, len(keys)),
        "id_key": keys,
        "model": pa.DictionaryArray.from_arrays(batch.version, names, safe=False),
    }
    if setup.config.conformal.false_discovery_rate:
        highest = np.array([one.flag_threshold for one in calibrations], float)[batch.version]
        columns["flagged"] = pc.and_not(p_values <= highest, columns["anchor"])
    for name, metric in setup.config.estimates.metrics.items():
        if metric.predicted:
            columns[f"metric:{name}"] = scaled(batch.numbers[metric.predicted], metric.bounds)
    return pa.record_batch(columns)
