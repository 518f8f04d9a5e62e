"""Simulated weeks just over a limit, sampled as a monitor would, with no store."""

import datetime as dt
from dataclasses import dataclass

import numpy as np
import pandas as pd

from cppol.evidence import intervals
from cppol.evidence.quantities import against
from cppol.evidence.sample import Sample, after_anchors
from cppol.records.cells import GAP, NOVEL_LABEL
from cppol.records.request_body import Aim

LIMIT, NOVEL = 0.05, against("novel_mass")
AIM = Aim(stake=0.8, offset=0, slope=0.15, ticks=150, rate=0.01)


@dataclass
class Night:
    """Its rows in the order of their ticks."""

    novel: np.ndarray
    doubt: np.ndarray
    weights: np.ndarray
    ticks: np.ndarray
    skipped: np.ndarray

    @classmethod
    def drawn(cls, rng, rows, novel_rows, score, skips=0.0):
        """`score` says whether novel rows score high (1), low (−1) or like the rest (0)."""
        novel = np.arange(rows) < novel_rows
        doubt = rng.beta(1, 8, rows) ** (1 - 0.8 * score * novel)
        weights = 1 + 2.0 * (doubt > np.quantile(doubt, 0.95))
        ticks = rng.exponential(size=rows) / weights
        at = np.argsort(ticks)
        return cls(novel[at], doubt[at], weights[at], ticks[at], novel[at] & (rng.random(rows) < skips))

    def sample(self, time, without=()):
        """`without` are the places of rows that are anchors."""
        free = np.delete(np.arange(len(self.ticks)), list(without))
        at = free[self.ticks[free] <= time]
        labels = np.where(self.skipped[at], GAP, np.where(self.novel[at], NOVEL_LABEL, 0))
        zeros = dict.fromkeys(
            ("id", "name", "predicted", "decision", "segment", "model", "covered", "added", "gap"), at < 0
        )
        rows = zeros | {"tick": self.ticks[at], "weight": self.weights[at], "mass": 1 / self.weights[at]}
        rows |= {"confirmed": at < 0}
        rows |= {"prediction": self.doubt[at], "label": labels, "first": labels, "opinions": at >= 0}
        cells = {"rows": np.array([len(self.ticks)]), "prediction": np.array([self.doubt.mean()])}
        return Sample(dt.date.min, rows, np.append(self.ticks[free], np.inf)[len(at)], cells, 0, ())

    def after_anchors(self, rng, count, time):
        at = rng.choice(len(self.ticks), count, replace=False)
        blank = dict.fromkeys(("id", "name", "predicted", "decision", "segment", "model", "covered"), 0)
        anchors = pd.DataFrame(blank | {"label": -self.novel[at].astype(int), "from_pool": True})
        anchors["confidence_bin"] = 0
        led = after_anchors(self.sample(time, at), anchors, rng)
        return led.with_rows(prediction=np.r_[self.doubt[at], led.rows["prediction"][count:]])


def week(rng, share=LIMIT, score=1, skips=0.0):
    """Uneven days, with all the novel rows on the three largest. It has one more than the share allows."""
    sizes = np.sort(rng.integers(100, 1500, 7))
    novel = rng.multivariate_hypergeometric(sizes * (np.arange(7) >= 4), int(share * sizes.sum()) + 1)
    return [Night.drawn(rng, rows, count, score, skips) for rows, count in zip(sizes, novel, strict=True)]


def cleared(nights, most=1000, aim=AIM):
    """It is looked at after each sheet. While it falls short, the nights that look clean go furthest."""
    times = np.full(7, 150 / sum(len(night.ticks) for night in nights))
    while times.min() * sum(len(night.ticks) for night in nights) < most:
        samples = [night.sample(time) for night, time in zip(nights, times, strict=True)]
        if intervals.window_share(samples, NOVEL, 0.05, aim).upper <= LIMIT:
            return True
        times *= [1.5 if (sample.rows["label"] != 0).any() else 2.5 for sample in samples]
    return False


def false_clearances(weeks, **kinds):
    """A third of the weeks each have a score that points the right way, none, and the wrong way."""
    return [cleared(week(np.random.default_rng(seed), score=seed % 3 - 1, **kinds)) for seed in range(weeks)]
