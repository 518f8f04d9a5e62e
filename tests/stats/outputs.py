"""Designs that the label-free tests and the validation page share."""

from dataclasses import dataclass

import numpy as np
from scipy import special, stats

STRONG, MODERATE, NONE = (6, 2), (4, 3), (2, 5)


def allowed(rate, runs):
    """The share of failures that a method failing at exactly `rate` exceeds once in 1,000 seeds."""
    return stats.binom.ppf(0.999, runs, rate) / runs


def beta_night(rng, share, novel=STRONG, m=5000, n=10_000):
    """CP-POL's design: calibration scores, pool scores, and which pool rows are novel."""
    is_novel = rng.random(n) < share
    pool = rng.beta(2, 5, n)
    pool[is_novel] = rng.beta(*novel, is_novel.sum())
    return rng.beta(2, 5, m), pool, is_novel


@dataclass(frozen=True)
class Outputs:
    """A public table as arrays. A label is a column of `probabilities`, or −1 if it is novel."""

    probabilities: np.ndarray
    labels: np.ndarray
    scores: np.ndarray
    predicted: np.ndarray

    @classmethod
    def of(cls, table):
        columns = table.filter(regex="^p_")
        probabilities = columns.to_numpy()
        labels = columns.columns.get_indexer("p_" + table["label"].astype(str))
        scores = 1 - probabilities.max(axis=1).astype(np.float64)
        return cls(probabilities, labels, scores, probabilities.argmax(axis=1))

    def draw(self, rng, rows, share=0.0, surge=None):
        """Rows drawn with replacement; the known class `surge` makes up 15% of the known ones."""
        weights = (self.labels >= 0).astype(float)
        if surge is not None:
            own = self.labels == surge
            weights[own] *= 0.15 / 0.85 * weights[~own].sum() / own.sum()
        weights *= (1 - share) / weights.sum()
        if share:
            weights[self.labels < 0] = share / (self.labels < 0).sum()
        return rng.permutation(np.repeat(np.arange(len(weights)), rng.multinomial(rows, weights)))

    def hardest_classes(self):
        """Known classes, from the highest mean score down."""
        known = self.labels >= 0
        return np.argsort(
            -np.bincount(self.labels[known], self.scores[known]) / np.bincount(self.labels[known])
        )

    def warmed(self, rows, temperature):
        """The rows' scores at another softmax temperature, one for all or one each."""
        logits = np.log(np.maximum(self.probabilities[rows], 1e-30), dtype=np.float64)
        return 1 - special.softmax(logits / np.reshape(temperature, (-1, 1)), axis=1).max(axis=1)


def clustered_night(table, rng, share, m=3000, n=6000):
    """Disjoint calibration and pool rows, drawn without replacement; three intents make up the novel ones."""
    novel, labels = table["is_novel"].to_numpy(), table["label"].to_numpy()
    intents = rng.choice(sorted(set(labels[novel]) - {"oos"}), 3, replace=False)
    extra = rng.choice(np.flatnonzero(np.isin(labels, intents)), round(share * n), replace=False)
    known = rng.permutation(np.flatnonzero(~novel))
    return known[:m], np.concatenate([known[m : m + n - len(extra)], extra])
