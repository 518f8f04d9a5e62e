"""`Predictor.predict` beside MAPIE's `predict_set`, on one array. It runs in the peers' environment.

.venv-peers/bin/python -m benchmarks.serving
"""

import datetime as dt
import sys
import time
import timeit
import tracemalloc
from collections.abc import Callable

import numpy as np
from mapie.classification import SplitConformalClassifier
from sklearn.base import BaseEstimator, ClassifierMixin

from benchmarks import performance
from cppol import Predictor
from cppol.stats.conformal.sets import conformal_quantile, nonconformity

ROWS, CLASSES, ANCHORS = 1_000_000, 100, 5000


class Scored(ClassifierMixin, BaseEstimator):
    """A model that costs nothing: its input is its output."""

    def fit(self, probabilities, labels):
        self.classes_ = np.arange(probabilities.shape[1])
        return self

    def predict_proba(self, probabilities):
        return probabilities

    def predict(self, probabilities):
        return probabilities.argmax(axis=1)


def outputs(rng: np.random.Generator, rows: int) -> tuple[np.ndarray, np.ndarray]:
    truth, weights = rng.integers(CLASSES, size=rows), 2 * rng.standard_normal((rows, CLASSES), np.float32)
    weights[np.arange(rows), truth] += rng.normal(np.log(CLASSES) + 4, 2.5, rows)
    np.exp(weights, out=weights)
    weights /= weights.sum(axis=1, keepdims=True)
    return weights, truth


def calibrated(anchors: np.ndarray, labels: np.ndarray) -> tuple[Predictor, SplitConformalClassifier]:
    scores = np.sort(1 - anchors.max(axis=1).astype(np.float64))
    ours = Predictor(
        model=None,
        classes=tuple(map(str, range(CLASSES))),
        night=dt.date(2026, 3, 1),
        method="lac",
        quantiles=(conformal_quantile(nonconformity(anchors, labels), 0.1),),
        threshold=conformal_quantile(scores, 0.05),
        anchor_scores=tuple(scores.tolist()),
        precedence=tuple(range(CLASSES)),
        catch_all=(),
        logged=None,
        float32=True,
        own_score=None,
    )
    peer = SplitConformalClassifier(Scored().fit(anchors, labels), confidence_level=0.9, prefit=True)
    return ours, peer.conformalize(anchors, labels)


def seconds(calls: list[Callable], rows: np.ndarray, number: int) -> np.ndarray:
    """The least CPU time of each call. They take turns, to share any noise."""
    rounds = [
        [
            timeit.timeit(lambda call=call: call(rows), timer=time.process_time, number=number)
            for call in calls
        ]
        for _ in range(3)
    ]
    return np.min(rounds, axis=0) / number


def megabytes(call: Callable, rows: np.ndarray) -> float:
    """The most that it allocates at once, with its result."""
    tracemalloc.start()
    call(rows)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak / 1e6


def main() -> int:
    rng = np.random.default_rng(0)
    ours, peer = calibrated(*outputs(rng, ANCHORS))
    calls, (pool, _) = [ours.predict, peer.predict_set], outputs(rng, ROWS)
    cases = (
        ("1M × 100, CPU time", "{:.2f} s", seconds(calls, pool, 1), 4),
        ("1M × 100, memory beyond the input", "{:,.0f} MB", [megabytes(call, pool) for call in calls], 2),
        ("One row, CPU time", "{:,.0f} µs", 1e6 * seconds(calls, pool[:1], 200), 10),
    )
    rows = [
        (
            name,
            form.format(own),
            form.format(other),
            f"{other / own:.1f}×",
            f"{least}×",
            bool(other >= least * own),
        )
        for name, form, (own, other), least in cases
    ]
    header = ("Case", "`Predictor.predict`", "MAPIE's `predict_set`", "Gain", "Target", "Met")
    performance.publish("serving", performance.table(header, rows), performance.machine("numpy", "mapie"))
    return 0 if all(row[-1] for row in rows) else 1


if __name__ == "__main__":
    sys.exit(main())
