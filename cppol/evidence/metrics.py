"""The user's own metrics, which only random anchors carry."""

from dataclasses import replace

import numpy as np

from cppol.config import Config, Metric
from cppol.evidence.night import StoredNight
from cppol.evidence.quantities import Quantity
from cppol.evidence.sample import Sample
from cppol.records.base import digest
from cppol.stats.sampling.bet import Guess

_UNAIDED = {Guess(0.5): 0.4, Guess(0.2): 0.2, Guess(0.05): 0.2, Guess(0.85): 0.2}
_AIDED = {Guess(slope=1): 0.6, Guess(0.15, 0.5): 0.2, Guess(0.5): 0.1, Guess(0.15): 0.1}


def scanned_metrics(night: StoredNight, config: Config) -> dict[str, Metric]:
    """Those that the night's fair anchors carry. One that has changed since the scan waits for the next."""
    metrics = config.estimates.metrics.items() if len(night.fair_anchors) else ()
    return {name: metric for name, metric in metrics if night.scan.metrics.get(name) == digest(metric)}


def of_metric(metric: Metric) -> Quantity:
    """It reads a sample from `metric_sample`, and is scaled so that the metric's bounds are 0 and 1."""
    return Quantity(
        lambda sample: sample.rows["value"], _AIDED if metric.predicted else _UNAIDED, counts=False
    )


def unscaled(metric: Metric, share: float) -> float:
    low, high = metric.bounds
    return min(max(low + (high - low) * share, low), high)


def metric_sample(night: StoredNight, name: str) -> Sample:
    """The night's fair anchors, with the metric's value and its prediction in place of the model's doubt."""
    sample, anchors = night.led_by_anchors(), night.fair_anchors
    rows = {column: values[: len(anchors)] for column, values in sample.rows.items()}
    sizes, sums = night.cells.groupby("segment")["rows"].sum(), night.scan.metric_sums.get(name, {})
    predicted = anchors[f"predicted:{name}"].fillna(0).to_numpy() if sums else np.zeros(len(anchors))
    cells = {
        "segment": sizes.index.to_numpy(),
        "rows": sizes.to_numpy(),
        "prediction": np.array([sums.get(str(segment), 0) / size for segment, size in sizes.items()]),
    }
    rows |= {"value": anchors[f"metric:{name}"].to_numpy(np.float64), "prediction": predicted.clip(0, 1)}
    later = sample.rows["tick"][len(anchors) :]
    return replace(sample, rows=rows, cells=cells, complete_to=float(later.min(initial=sample.complete_to)))
