"""Time MAPIE's `predict_set` on saved probabilities. This runs in the peers' environment."""

import json
import sys
import time

import numpy as np
from mapie.classification import SplitConformalClassifier
from sklearn.base import BaseEstimator, ClassifierMixin


class Scored(ClassifierMixin, BaseEstimator):
    """A model that costs nothing: its input is its output."""

    def fit(self, probabilities, labels):
        self.classes_ = np.arange(probabilities.shape[1])
        return self

    def predict_proba(self, probabilities):
        return probabilities

    def predict(self, probabilities):
        return probabilities.argmax(axis=1)


def main(path: str) -> None:
    saved = np.load(path)
    anchors, labels, pool = saved["anchors"], saved["labels"], saved["pool"]
    peer = SplitConformalClassifier(Scored().fit(anchors, labels), confidence_level=0.9, prefit=True)
    peer.conformalize(anchors, labels)
    times = []
    for _ in range(2):
        wall, cpu = time.perf_counter(), time.process_time()
        peer.predict_set(pool)
        times.append((time.perf_counter() - wall, time.process_time() - cpu))
    print(json.dumps(np.min(times, axis=0).tolist()))


if __name__ == "__main__":
    main(sys.argv[1])
