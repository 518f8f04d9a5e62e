"""A version's own breach, on simulated nights with no store."""

import datetime as dt
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from cppol.config import Config
from cppol.evidence import versions
from cppol.evidence.sample import Sample
from cppol.records.cells import NOVEL_LABEL
from tests.stats.budget import within_level

LIMIT, DELTA, ROWS = 0.15, 0.2, 400
CONFIG = Config(name="-", data={"anchor_sampling": "random"}, novel_mass={"delta": DELTA})


class Night:
    """Versions of equal size, each with exactly its share of novel rows. A fifth of the rows are favoured."""

    def __init__(self, rng, shares):
        self.date, self.drawn, self.reach = dt.date.min, {}, 0
        models = [SimpleNamespace(key=at, name=at, rows=ROWS) for at in range(len(shares))]
        self.scan = SimpleNamespace(models=models, version=models.__getitem__)
        for name, share in enumerate(shares):
            weights = 1 + 2.0 * (rng.random(ROWS) < 0.2)
            ticks = rng.exponential(size=ROWS) / weights
            order = np.argsort(ticks)
            self.drawn[name] = ticks[order], weights[order], order < share * ROWS

    def sample(self, anchors, name):
        ticks, weights, novel = (values[: self.reach] for values in self.drawn[name])
        zeros = dict.fromkeys(("predicted", "prediction", "gap"), np.zeros(self.reach))
        rows = zeros | {"tick": ticks, "weight": weights, "mass": 1 / weights, "label": NOVEL_LABEL * novel}
        rows |= {"model": np.full(self.reach, name), "opinions": ticks > 0, "added": ticks < 0}
        cells = {"rows": np.array([ROWS]), "model": np.array([name]), "prediction": np.zeros(1)}
        return Sample(self.date, rows, self.drawn[name][0][self.reach], cells, 0, ())


def named(seed, shares):
    """The versions that are ever in breach, as each one's sample is doubled twice."""
    night, found = Night(np.random.default_rng(seed), shares), set()
    recent = SimpleNamespace(
        ends=lambda rule: [night],
        window_to=lambda date, rule: [night],
        uses_anchors=lambda rule: True,
        window=lambda nights, share, *rest: share,
    )
    for night.reach in (25, 50, 100):
        for version in night.scan.models:
            if next(versions._windows(recent, version, "novel_mass", CONFIG)).lower > LIMIT:
                found.add(version.name)
    return found


def false_breaches(runs):
    return [bool(named(seed, [LIMIT] * 12)) for seed in range(runs)]


def test_versions_at_the_limit_share_half_of_delta():
    assert within_level(false_breaches(80), DELTA / 2)


def test_a_delta_for_each_version_is_caught(monkeypatch):
    monkeypatch.setattr(versions.delta, "of_one_version", lambda delta, count: delta)
    assert not within_level(false_breaches(80), DELTA / 2)


@pytest.mark.parametrize("others", [1, 11])
def test_a_version_that_is_far_worse_is_named(others):
    assert sum(0 in named(seed, [0.4] + [0.1] * others) for seed in range(20)) >= 18


def is_held(seed, rows, *, lost=0, since=1, shares=None, recall=0.9, answers=20, canary=0):
    """A week of top-1 logs, with so many answers a night. The last `since` lack the first `lost` classes."""
    rng, shares = np.random.default_rng(seed), np.full(150, 1 / 150) if shares is None else shares
    classes, week = [f"class {at}" for at in range(len(shares))], []
    for age in reversed(range(7)):
        recalls = recall * (np.arange(len(shares)) >= lost * (age < since))
        labels, guesses = (rng.choice(len(shares), rows, p=p / p.sum()) for p in (shares, shares * recalls))
        top = np.where(rng.random(rows) < recalls[labels], labels, guesses)
        served = {"main": rows - canary, "canary": canary}
        of = rng.permutation(np.repeat([*served], [*served.values()])) if canary else np.full(rows, "main")
        sample = SimpleNamespace(
            rows={"label": labels[:answers], "mass": np.ones(answers), "model": of[:answers]}
        )
        models = [SimpleNamespace(name=name, rows=n, classes=classes) for name, n in served.items() if n]
        scan = SimpleNamespace(models=models, logged=1, classes=classes, rows=SimpleNamespace(pool=rows))
        cells = pd.DataFrame({"predicted": top, "rows": 1, "model": of})
        week.append(SimpleNamespace(scan=scan, cells=cells, sample=lambda sample=sample: sample))
    return bool(versions._missing_classes(SimpleNamespace(tonight=week[-1], nights=week), CONFIG))


ZIPF = 1 / np.arange(1, 1001)


@pytest.mark.parametrize(("rows", "since"), [(6000, 1), (6000, 7), (600, 2), (200, 7)])
def test_many_small_classes_that_the_model_lacks_hold_the_night(rows, since):
    assert sum(is_held(seed, rows, lost=15, since=since) for seed in range(30)) >= 27


@pytest.mark.parametrize(("rows", "canary"), [(200, 0), (600, 0), (600, 10), (2000, 100)])
@pytest.mark.parametrize(
    "model",
    [{}, {"shares": ZIPF}, {"shares": np.ones(10), "recall": np.array([0.04] + [0.9] * 9)}],
    ids=["150 classes", "a long tail", "a class that is seldom predicted"],
)
def test_classes_that_go_unpredicted_by_chance_hold_no_night(rows, canary, model):
    assert within_level([is_held(seed, rows, canary=canary, **model) for seed in range(40)], 0.01)
