"""The counts that a scan keeps. They add up, so batches, files and machines give the same total."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa

from cppol.night import cells
from cppol.night.calibration import Calibration
from cppol.night.row_keys import row_keys
from cppol.stats.results import Ints

# Metric predictions are summed as whole steps, because float sums depend on their order.
METRIC_STEPS = 2**16


@dataclass(frozen=True, eq=False)
class Summary:
    cells: pd.DataFrame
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

    def __add__(self, other: "Summary") -> "Summary":
        return Summary(
            cells.merged(pd.concat([self.cells, other.cells])),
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


def summarise(rows: pa.RecordBatch, metric_steps: dict[str, Ints], calibration: Calibration) -> Summary:
    """Count per-row predictions, as `cppol.steps.scan` lays them out."""
    n_classes, size = len(calibration.group_thresholds), len(calibration.scores) + 1
    predicted, decision, segment = (rows[c].indices.to_numpy() for c in ("predicted", "decision", "segment"))
    score, p_value, confidence = (rows[c].to_numpy() for c in ("score", "p_value", "confidence"))
    segments = np.array(rows["segment"].dictionary.to_pylist())
    traits = (segment, predicted, decision, cells.confidence_bins(confidence), cells.risk_bins(p_value))
    shape = (len(segments), n_classes, len(cells.DECISIONS), cells.BINS, cells.BINS)
    found, counts = np.unique(np.ravel_multi_index(traits, shape), return_counts=True)
    table = pd.DataFrame(dict(zip(cells.TRAITS, np.unravel_index(found, shape), strict=True)))
    sums = {name: np.bincount(segment, steps, len(segments)) for name, steps in metric_steps.items()}
    free, novel = ~rows["anchor"].to_numpy(zero_copy_only=False), decision == cells.NOVEL
    groups, free_scores = predicted[free], score[free]
    below = [groups[free_scores <= level[groups]] for level in calibration.group_thresholds.T]
    return Summary(
        cells=cells.merged(table.assign(segment=segments[table["segment"]], rows=counts)),
        metric_steps=pd.DataFrame(sums, index=segments, dtype=np.int64),
        set_sizes=np.bincount(np.diff(rows["prediction_set"].offsets.to_numpy()), minlength=n_classes + 1),
        scores=calibration.histogram(score),
        rows_key=int(row_keys(rows["id_key"].to_numpy(), confidence, predicted).sum()),
        rank_counts=np.bincount(size - np.rint(p_value[free] * size).astype(np.int64), minlength=size),
        group_sizes=np.bincount(groups, minlength=n_classes),
        group_counts=np.column_stack([np.bincount(level, minlength=n_classes) for level in below]),
        novel_p_value=float(p_value[novel & free].max(initial=0)),
        novel_anchors=int((novel & ~free).sum()),
    )
