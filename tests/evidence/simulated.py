"""Simulated pools whose every row has a known label, and samples of them, with no store."""

import datetime as dt
import math
from dataclasses import dataclass, replace
from functools import cache, cached_property

import numpy as np
import pandas as pd

from cppol.evidence.period import PeriodSample
from cppol.evidence.sample import Sample, after_anchors, doubt
from cppol.records.cells import BINS, GAP, KNOWN, NOVEL, NOVEL_LABEL, confidence_bins
from cppol.records.request_body import FirstDraw
from cppol.stats.sampling.clocks import chances
from tests.real_data import real_table
from tests.stats.budget import within_level

WEEK = (2000, 2000, 2000, 2000, 2000, 600, 600)
UNEVEN = {"week": (3000, 900, 300, 900, 900, 150, 150), "novel": (0, 0, 0.1, 0, 0.02, 0.4, 0.4)}
TICKS = 190  # of a healthy week's sample
WEAK_SHARE, WEAK_RECALL = 0.05, 0.3
SEGMENTS = np.array(["a", "b"], object)


@dataclass(frozen=True)
class Pool:
    """A model's outputs, with the true labels. Its segment "b" has the rows predicted as an odd class."""

    label: np.ndarray
    predicted: np.ndarray
    confidence_bin: np.ndarray
    unsure_below: int  # rows in a lower bin are marked NOVEL

    @classmethod
    def of(cls, label, predicted, confidence):
        bins = confidence_bins(confidence).astype(np.int64)
        return cls(label, predicted, bins, int(np.quantile(bins[label >= 0], 0.05)))

    def __getitem__(self, rows):
        return Pool(self.label[rows], self.predicted[rows], self.confidence_bin[rows], self.unsure_below)

    def __len__(self):
        return len(self.label)

    @property
    def classes(self):
        return int(self.predicted.max()) + 1

    def draw(self, rng, rows, novel, weak=False):
        """With `weak`, class 0 has 5% of the traffic, and most of its rows get other rows' outputs."""
        drawn, new = rng.choice(np.flatnonzero(self.label >= int(weak)), rows), rng.random(rows) < novel
        drawn[new] = rng.choice(np.flatnonzero(self.label == NOVEL_LABEL), new.sum())
        planted = rng.random(rows) < (WEAK_SHARE if weak else 0)
        right = planted & (rng.random(rows) < WEAK_RECALL)
        drawn[right] = rng.choice(np.flatnonzero((self.label == 0) & (self.predicted == 0)), right.sum())
        return replace(self[drawn], label=np.where(planted, 0, self.label[drawn]))

    @cached_property
    def traits(self):
        return {
            "predicted": self.predicted,
            "decision": np.where(self.confidence_bin < self.unsure_below, NOVEL, KNOWN),
            "segment": SEGMENTS[self.predicted % 2],
            "model": np.full(len(self.predicted), ""),
            "prediction": doubt(self.confidence_bin),
        }

    @cached_property
    def cells(self):
        keys = self.predicted * BINS + self.confidence_bin
        _, first, rows = np.unique(keys, return_index=True, return_counts=True)
        return self[first].traits | {"rows": rows}

    @property
    def against(self):
        """Whether each row counts against each rule. A row's set is empty or holds its top class."""
        wrong, novel = self.label != self.predicted, self.label == NOVEL_LABEL
        missed = np.where(self.traits["decision"] == NOVEL, ~novel, wrong)
        return {"novel_mass": novel, "accuracy": wrong, "coverage": missed}

    def answers(self, rng, skips):
        """The team skips only rows that the model got wrong."""
        return np.where(self.against["accuracy"] & (rng.random(len(self)) < skips), GAP, self.label)

    def anchors(self, rng, skips=0.0, from_pool=False):
        """These rows, as a night has its fair anchors."""
        own = {"label": self.answers(rng, skips), "confidence_bin": self.confidence_bin}
        own |= {"covered": 1.0 * ~self.against["coverage"], "id": "", "name": "", "from_pool": from_pool}
        return pd.DataFrame(self.traits | own)


class Clocks:
    """One night's rows in the order of their ticks. The least confident twentieth has a rate of 3."""

    def __init__(self, rng, pool, skips=0.0, number=0):
        weights = np.where(pool.confidence_bin <= np.quantile(pool.confidence_bin, 0.05), 3.0, 1.0)
        ticks = rng.exponential(size=len(pool)) / weights
        self.order = np.argsort(ticks)
        self.pool, self.ticks, self.weights = pool, ticks[self.order], weights[self.order]
        self.answers, self.date = pool.answers(rng, skips)[self.order], date(number)

    def count(self, time):
        return int(np.searchsorted(self.ticks, time, side="right"))

    def sample(self, first, reach=0.0, done=1.0):
        """First asked for to one time, and perhaps taken further. The team has done a share of it."""
        count = self.count(max(first, reach))
        drawn, reached = self.pool[self.order[:count]], np.arange(count) < done * count
        complete_to = float(self.ticks[count]) if count < len(self.pool) else math.inf
        label, weights = np.where(reached, self.answers[:count], GAP), self.weights[:count]
        rows = drawn.traits | {
            "tick": self.ticks[:count],
            "weight": weights,
            "mass": chances(np.ones(1), complete_to) / chances(weights, complete_to),
            "id": self.order[:count].astype(str).astype(object),
            "label": label,
            "first": label,
            "confirmed": np.zeros(count, bool),
            "gap": np.zeros(count, np.int64),
            "name": np.full(count, "", object),
            "covered": ~drawn.against["coverage"],
            "opinions": reached.astype(np.int64),
            "added": np.zeros(count, bool),
        }
        return Sample(self.date, rows, complete_to, self.pool.cells, 0, (), FirstDraw(time=first))


def date(number):
    return dt.date(2026, 3, 2) + dt.timedelta(number)


def anchored(rng, pool, anchors, number=0):
    """A night with these anchors, and no other label."""
    sample = Clocks(rng, pool, number=number).sample(0)
    return after_anchors(replace(sample, complete_to=0.0), anchors, rng)


@cache
def simulated_model(classes=8, rows=20_000):
    """It is wrong on about one known row in twenty, and less confident on novel rows."""
    rng = np.random.default_rng(0)
    label = np.where(rng.random(rows) < 0.2, NOVEL_LABEL, rng.integers(classes, size=rows))
    confidence = np.where(label < 0, rng.uniform(0.2, 0.8, rows), 1 - 0.9 * rng.beta(0.05, 0.8, rows))
    right = (label >= 0) & (rng.random(rows) < confidence)
    return Pool.of(
        label, np.where(right, label, (label + rng.integers(1, classes, rows)) % classes), confidence
    )


@cache
def public_model(name):
    rows = real_table(name)
    outputs = rows.filter(regex="^p_")
    label, table = pd.Index(outputs.columns.str[2:]).get_indexer(rows["label"]), outputs.to_numpy(np.float64)
    return Pool.of(np.where(label < 0, NOVEL_LABEL, label), table.argmax(axis=1), table.max(axis=1))


def joined(pools):
    names = ("label", "predicted", "confidence_bin")
    return Pool(
        *(np.concatenate([getattr(one, name) for one in pools]) for name in names), pools[0].unsure_below
    )


def period(rng, model, days=30, novel=(0.01,), *, week=WEEK, skips=0.0, done=1.0, weak=False, delta=0.05):
    """A period's sample and its rows. `week` and `novel` repeat, and the last sheet is `done` so far.

    Labels steer it. A window that is over 2% novel goes twice as far, and the next night starts further.
    """
    days = zip(np.resize(week, days), np.resize(novel, days), strict=True)
    nights = [Clocks(rng, model.draw(rng, *day, weak), skips, at) for at, day in enumerate(days)]
    usual, first, reach, short = TICKS / sum(week), [], np.zeros(len(nights)), False
    for at in range(len(nights)):
        first.append(usual * (1.5 if short else 1))
        window = slice(max(at - 6, 0), at + 1)
        seen = np.concatenate([night.answers[: night.count(usual)] for night in nights[window]])
        if short := (seen < 0).sum() > 0.02 * max(len(seen), TICKS):
            reach[window] = 2 * usual
    samples = [night.sample(*times) for night, *times in zip(nights, first, reach, strict=True)]
    samples[-1] = nights[-1].sample(first[-1], reach[-1], done)
    return PeriodSample(samples, delta, [usual] * len(nights)), joined([night.pool for night in nights])


def width(found):
    return found.upper - found.lower


class Misses(dict):
    """For each end of each figure, whether it was wrong in each run."""

    def add(self, name, found, truth):
        self.setdefault(f"{name}, lower", []).append(found.lower > truth + 1e-12)
        self.setdefault(f"{name}, upper", []).append(found.upper < truth - 1e-12)

    def beyond(self, delta):
        """The ends that were wrong too often for half of this δ."""
        return [name for name, misses in self.items() if not within_level(misses, delta / 2)]
