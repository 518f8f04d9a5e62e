"""A version's counts from a scan. They add up, so batches, files and machines give the same total."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
from numpy.typing import NDArray

from cppol.compiled import compiled
from cppol.inputs import Version
from cppol.records import cells
from cppol.records.row_keys import Keys, row_keys
from cppol.scan.prepare import ScanSetup
from cppol.scan.tally import tally
from cppol.stats.results import Bools, Floats, Ints

# Metric predictions are summed as whole steps, because float sums depend on their order.
METRIC_STEPS = 2**16
SKETCH_KEYS = 256
_BINS = cells.BINS
_BINS_SHAPE = (len(cells.DECISIONS), _BINS)
Counts = tuple[Ints, Ints]  # cells, each as one number, and their rows


@dataclass(frozen=True, eq=False)
class Summary:
    counts: dict[str, Counts]  # by segment; far cheaper to add than frames
    metric_steps: dict[str, dict[str, int]]  # by metric and segment
    set_sizes: Ints
    scores: Ints
    rows_key: int
    sketch: Keys  # the lowest row keys, in order
    # These leave out pool rows that are anchors too.
    rank_counts: Ints
    group_sizes: Ints
    group_counts: Ints
    novel_p_value: float
    novel_anchors: int
    above: Ints  # each of the epoch's possible thresholds

    @property
    def rows(self) -> int:
        return int(self.set_sizes.sum())

    @cached_property
    def cells(self) -> pd.DataFrame:
        """In the order of their traits."""
        segments = sorted(self.counts)
        found, rows = (np.concatenate(part) for part in zip(*map(self.counts.get, segments), strict=True))
        traits = np.unravel_index(found, (len(self.group_sizes), *_BINS_SHAPE))
        owners = np.repeat(np.array(segments, object), [len(self.counts[name][0]) for name in segments])
        return pd.DataFrame(dict(zip(cells.TRAITS, (owners, *traits), strict=True)) | {"rows": rows})

    def __add__(self, other: "Summary") -> "Summary":
        shared = self.counts.keys() & other.counts.keys()
        return Summary(
            self.counts
            | other.counts
            | {name: _added(self.counts[name], other.counts[name]) for name in shared},
            {name: _summed(steps, other.metric_steps[name]) for name, steps in self.metric_steps.items()},
            self.set_sizes + other.set_sizes,
            self.scores + other.scores,
            (self.rows_key + other.rows_key) % 2**64,
            np.union1d(self.sketch, other.sketch)[:SKETCH_KEYS],
            self.rank_counts + other.rank_counts,
            self.group_sizes + other.group_sizes,
            self.group_counts + other.group_counts,
            max(self.novel_p_value, other.novel_p_value),
            self.novel_anchors + other.novel_anchors,
            self.above + other.above,
        )


def _added(one: Counts, other: Counts) -> Counts:
    found, rows = np.concatenate([one[0], other[0]]), np.concatenate([one[1], other[1]])
    order = np.argsort(found, kind="stable")  # it merges the two sorted runs
    firsts = np.flatnonzero(np.diff(found[order], prepend=-1))
    return found[order[firsts]], np.add.reduceat(rows[order], firsts)


def _summed(one: dict[str, int], other: dict[str, int]) -> dict[str, int]:
    return {name: one.get(name, 0) + other.get(name, 0) for name in one | other}


def count_above(scores: Floats, thresholds: Sequence[float]) -> Ints:
    return np.array([np.count_nonzero(scores > threshold) for threshold in thresholds], np.int64)


def summarise(
    rows: pa.RecordBatch, at: Ints | slice, metric_steps: dict[str, Ints], version: Version, setup: ScanSetup
) -> Summary:
    """Count one version's rows among per-row predictions, as `cppol.scan.jobs` lays them out."""
    calibration = setup.calibration(version)
    n_classes, size = len(calibration.group_thresholds), len(calibration.scores) + 1
    predicted, decision, segment = (
        rows[c].indices.to_numpy()[at] for c in ("predicted", "decision", "segment")
    )
    score, p_value, confidence = (rows[c].to_numpy()[at] for c in ("score", "p_value", "confidence"))
    segments, free = (
        rows["segment"].dictionary.to_pylist(),
        ~rows["anchor"].to_numpy(zero_copy_only=False)[at],
    )
    cell, ranks = np.empty(len(score), np.int64), np.zeros((len(cells.DECISIONS), size), np.int64)
    groups = np.zeros((n_classes, 1 + calibration.group_thresholds.shape[1]), np.int64)
    traits = segment, predicted, decision, cells.confidence_bins(confidence)
    _count(traits, score, p_value, free, calibration.group_thresholds, cell, ranks, groups)
    distinct, counts = tally(cell.view(np.uint64))
    order = np.argsort(distinct)
    counts = counts[order]
    owner, found = np.divmod(distinct[order].view(np.int64), n_classes * np.prod(_BINS_SHAPE))
    present = {segments[code]: owner == code for code in np.unique(owner)}
    sums = {name: np.bincount(segment, steps[at], len(segments)) for name, steps in metric_steps.items()}
    keys = row_keys(rows["id_key"].to_numpy()[at], confidence, predicted)
    # Keys are hashes, so this keeps about twice as many as the sketch takes, and spares a sort of them all.
    low = keys[keys <= np.uint64(min(2**64 - 1, 2**65 * SKETCH_KEYS // len(keys)))]
    return Summary(
        counts={name: (found[own], counts[own]) for name, own in present.items()},
        metric_steps={
            name: {one: int(total) for one, total in zip(segments, totals, strict=True) if one in present}
            for name, totals in sums.items()
        },
        set_sizes=np.bincount(
            np.diff(rows["prediction_set"].offsets.to_numpy())[at], minlength=n_classes + 1
        ),
        scores=calibration.histogram(score),
        rows_key=int(keys.sum()),
        sketch=np.unique(low)[:SKETCH_KEYS],
        rank_counts=ranks.sum(axis=0),
        group_sizes=groups[:, 0],
        group_counts=groups[:, 1:],
        novel_p_value=float(calibration.p_value_of_rank[ranks[cells.NOVEL] > 0].max(initial=0)),
        novel_anchors=int(np.count_nonzero(decision == cells.NOVEL) - ranks[cells.NOVEL].sum()),
        above=count_above(score if free.all() else score[free], setup.counted_above(version)),
    )


@compiled
def _count(
    traits: tuple[NDArray[Any], ...],
    scores: Floats,
    p_values: Floats,
    free: Bools,
    levels: Floats,
    cell: Ints,
    ranks: Ints,
    groups: Ints,
) -> None:
    """Gives each row its cell. Counts the free ones by decision and rank, and by class and level."""
    segment, predicted, decision, confidence_bin = traits
    size = ranks.shape[1]
    for row in range(len(cell)):
        group, rank = predicted[row], size - int(p_values[row] * size + 0.5)
        coarse = (segment[row] * len(groups) + group) * len(ranks) + decision[row]
        cell[row] = coarse * _BINS + confidence_bin[row]
        if free[row]:
            ranks[decision[row], rank] += 1
            groups[group, 0] += 1
            for level in range(levels.shape[1]):
                groups[group, level + 1] += scores[row] <= levels[group, level]
