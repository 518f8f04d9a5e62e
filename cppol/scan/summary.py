"""The counts that a scan keeps. They add up, so batches, files and machines give the same total."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd
import pyarrow as pa

from cppol.anchors.thresholds import Calibration
from cppol.records import cells
from cppol.records.row_keys import row_keys
from cppol.stats.results import Ints

# Metric predictions are summed as whole steps, because float sums depend on their order.
METRIC_STEPS = 2**16
_BINS_SHAPE = (len(cells.DECISIONS), cells.BINS, cells.BINS)
Counts = tuple[Ints, Ints]  # cells, each as one number, and their rows


@dataclass(frozen=True, eq=False)
class Summary:
    counts: dict[str, Counts]  # by segment; far cheaper to add than frames
    metric_steps: pd.DataFrame  # by segment
    set_sizes: Ints
    scores: Ints
    rows_key: int
    # These leave out pool rows that are anchors too.
    rank_counts: Ints
    group_sizes: Ints
    group_counts: Ints
    novel_p_value: float
    novel_anchors: int

    @cached_property
    def cells(self) -> pd.DataFrame:
        shape, frames = (len(self.group_sizes), *_BINS_SHAPE), []
        for segment, (found, rows) in self.counts.items():
            traits = dict(zip(cells.TRAITS[1:], np.unravel_index(found, shape), strict=True))
            frames.append(pd.DataFrame({"segment": segment, **traits, "rows": rows}))
        return cells.merged(pd.concat(frames))

    def __add__(self, other: "Summary") -> "Summary":
        shared = self.counts.keys() & other.counts.keys()
        return Summary(
            self.counts
            | other.counts
            | {name: _added(self.counts[name], other.counts[name]) for name in shared},
            pd.concat([self.metric_steps, other.metric_steps]).groupby(level=0).sum(),
            self.set_sizes + other.set_sizes,
            self.scores + other.scores,
            (self.rows_key + other.rows_key) % 2**64,
            self.rank_counts + other.rank_counts,
            self.group_sizes + other.group_sizes,
            self.group_counts + other.group_counts,
            max(self.novel_p_value, other.novel_p_value),
            self.novel_anchors + other.novel_anchors,
        )


def _added(one: Counts, other: Counts) -> Counts:
    found, places = np.unique(np.concatenate([one[0], other[0]]), return_inverse=True)
    return found, np.bincount(places, np.concatenate([one[1], other[1]])).astype(np.int64)


def summarise(rows: pa.RecordBatch, metric_steps: dict[str, Ints], calibration: Calibration) -> Summary:
    """Count per-row predictions, as `cppol.scan.jobs` lays them out."""
    n_classes, size = len(calibration.group_thresholds), len(calibration.scores) + 1
    predicted, decision, segment = (rows[c].indices.to_numpy() for c in ("predicted", "decision", "segment"))
    score, p_value, confidence = (rows[c].to_numpy() for c in ("score", "p_value", "confidence"))
    segments = rows["segment"].dictionary.to_pylist()
    cell = segment.astype(np.int64)
    traits = (predicted, decision, cells.confidence_bins(confidence), cells.risk_bins(p_value))
    for trait, values in zip(traits, (n_classes, *_BINS_SHAPE), strict=True):
        cell *= values
        cell += trait
    found, counts = np.unique(cell, return_counts=True)
    owner, found = np.divmod(found, n_classes * np.prod(_BINS_SHAPE))
    sums = {name: np.bincount(segment, steps, len(segments)) for name, steps in metric_steps.items()}
    free, novel = ~rows["anchor"].to_numpy(zero_copy_only=False), decision == cells.NOVEL
    groups, free_scores = predicted[free].astype(np.intp), score[free]
    below = [
        np.bincount(groups, free_scores <= level.take(groups), n_classes)
        for level in calibration.group_thresholds.T
    ]
    return Summary(
        counts={name: (found[owner == at], counts[owner == at]) for at, name in enumerate(segments)},
        metric_steps=pd.DataFrame(sums, index=segments, dtype=np.int64),
        set_sizes=np.bincount(np.diff(rows["prediction_set"].offsets.to_numpy()), minlength=n_classes + 1),
        scores=calibration.histogram(score),
        rows_key=int(row_keys(rows["id_key"].to_numpy(), confidence, predicted).sum()),
        rank_counts=np.bincount(size - np.rint(p_value[free] * size).astype(np.int64), minlength=size),
        group_sizes=np.bincount(groups, minlength=n_classes),
        group_counts=np.column_stack(below).astype(np.int64),
        novel_p_value=float(p_value[novel & free].max(initial=0)),
        novel_anchors=int((novel & ~free).sum()),
    )
