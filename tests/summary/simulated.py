"""Simulated periods with a standing sample that reacts to its labels, and no store."""

import datetime as dt
from dataclasses import dataclass

import numpy as np
import pandas as pd

from cppol.config import Config
from cppol.config.data import Data
from cppol.estimates.curves import confidence_curve
from cppol.records.cells import BINS, GAP, NOVEL_LABEL
from cppol.summary.choice import POOLED_SHARE, usual_sizes
from cppol.summary.pooled import Pooled, sample_size
from cppol.summary.quantities import of_rule, unknown_rows
from cppol.summary.sample import joined_cells
from cppol.summary.weighted import Part, weighted

CONFIG = Config(name="simulated", data=Data(anchor_sampling="known-only"))
STAGES = ((187, 3), (335, 7), (584, 15))  # rows, and the novel ones or gaps with which they pass
WEEK = (2000, 2000, 2000, 2000, 2000, 600, 600)
WEAK_SHARE, WEAK_RECALL = 0.05, 0.3


@dataclass(frozen=True)
class Model:
    """A model's outputs on a table, with the true labels."""

    label: np.ndarray
    predicted: np.ndarray
    confidence_bin: np.ndarray

    def frame(self, rows):
        traits = {name: values[rows] for name, values in vars(self).items()}
        return pd.DataFrame(traits | {"segment": "", "decision": 0, "covered": np.nan})

    def draw(self, rng, rows, novel, weak=False):
        """With `weak`, class 0 has 5% of the traffic, and most of its rows get other rows' outputs."""
        known = np.flatnonzero(self.label >= int(weak))
        drawn, new = rng.choice(known, rows), rng.random(rows) < novel
        drawn[new] = rng.choice(np.flatnonzero(self.label == NOVEL_LABEL), new.sum())
        planted = weak & (rng.random(rows) < WEAK_SHARE)
        right = planted & (rng.random(rows) < WEAK_RECALL)
        drawn[right] = rng.choice(np.flatnonzero((self.label == 0) & (self.predicted == 0)), right.sum())
        label = np.where(planted, 0, self.label[drawn])
        return Model(label, self.predicted[drawn], self.confidence_bin[drawn])

    def cells(self):
        found, rows = np.unique(self.predicted * BINS + self.confidence_bin, return_counts=True)
        traits = {"predicted": found // BINS, "confidence_bin": found % BINS}
        return pd.DataFrame({"segment": "", "decision": 0, **traits, "rows": rows})


@dataclass(frozen=True)
class Period:
    pooled: Pooled
    weighted: object
    truth: Model
    quantities: dict
    asked: int

    def true(self, rule):
        return np.mean(self.truth.label == (self.truth.predicted if rule == "accuracy" else NOVEL_LABEL))

    def recall(self, index):
        return np.mean(self.truth.predicted[self.truth.label == index] == index)

    def shown(self):
        """The sample that a summary would choose."""
        found = {one: one.mean(self.quantities["accuracy"], "") for one in (self.pooled, self.weighted)}
        return min(found, key=lambda one: found[one].upper - found[one].lower)


def period(rng, model, days=30, novel=(0.01,), *, week=WEEK, skips=0.0, every=1, weak=False):
    """After a week that is not reported. `novel` and `week` repeat; the team skips only wrong predictions."""
    sizes = np.resize(week, days + 7)
    pools = [model.draw(rng, *day, weak) for day in zip(sizes, np.resize(novel, days + 7), strict=True)]
    keys = [np.sort(rng.random(size)) for size in sizes]
    given = [
        np.where((pool.label != pool.predicted) & (rng.random(len(pool.label)) < skips), GAP, pool.label)
        for pool in pools
    ]
    asked, first, stage = np.zeros(days + 7, int), np.zeros(days + 7, int), 0
    for last in [*range(6, days + 6, every), days + 6]:
        window = range(last - 6, last + 1)
        order = np.sort(np.concatenate([keys[day] for day in window]))
        for rows, allowed in STAGES[stage:]:
            reach = [np.searchsorted(keys[day], order[rows - 1], "right") for day in window]
            asked[window], first[window] = (
                np.maximum(asked[window], reach),
                np.where(first[window], first[window], reach),
            )
            against = sum((given[day][:count] < 0).sum() for day, count in zip(window, reach, strict=True))
            if against <= allowed:
                break
        stage = int(against / rows > 0.02)

    def rows_of(day, count):
        label = np.where(np.arange(count) < asked[day], given[day][:count], GAP)
        return Model(label, pools[day].predicted[:count], pools[day].confidence_bin[:count])

    def together(models):
        return Model(*(np.concatenate(one) for one in zip(*(vars(m).values() for m in models), strict=True)))

    dates, own = [dt.date(2026, 3, 2) + dt.timedelta(day) for day in range(days + 7)], range(7, days + 7)
    size = sample_size(dict(zip(dates, sizes.tolist(), strict=True)), dates[7:], CONFIG)
    truth, rate = together(pools[7:]), size / sizes[7:].sum()
    rows = together([rows_of(day, sizes[day]) for day in own]).frame(
        np.argsort(np.concatenate(keys[7:]))[:size]
    )
    cells, delta = joined_cells([truth.cells()]), CONFIG.novel_mass.delta
    parts = [
        Part(dates[day], pools[day].cells(), rows_of(day, first[day]).frame(slice(None)))
        for day in own
        if first[day]
    ]
    usual = usual_sizes([(rows, rate * rows) for rows in sizes[7:]])
    anchors = model.draw(rng, 2000, 0).frame(slice(None))
    return Period(
        Pooled(tuple(dates[7:]), cells, rows, unknown_rows(0), delta, POOLED_SHARE, anchors=False),
        weighted(parts, usual, delta, 1 - POOLED_SHARE, chosen=True),
        truth,
        {
            rule: of_rule(rule, confidence_curve(anchors, rule), cells, 0.1)
            for rule in ("novel_mass", "accuracy")
        },
        int(asked[7:].sum()),
    )
