"""The level and the power of a topic's share."""

from dataclasses import replace

import numpy as np

from cppol.evidence.period import PeriodSample
from cppol.names import ClassIndex
from cppol.records.cells import GAP, NOVEL_LABEL
from cppol.topics.names import near_names
from cppol.topics.shares import of_topic
from tests.evidence.simulated import UNEVEN, Clocks, Misses, period, simulated_model
from tests.topics.simulated import topic_shares

MODEL = simulated_model()


def misses_of(runs):
    misses = Misses()
    for run in runs:
        for name, (found, true) in run.items():
            misses.add(name, found, true)
    return misses


def test_a_nights_shares_hold_and_tell_a_topic_from_none_but_not_if_its_weights_are_ignored():
    rng = np.random.default_rng(0)
    nights = [Clocks(rng, MODEL.draw(rng, 2000, 0.12)) for _ in range(20)]
    runs = [topic_shares(PeriodSample([night.sample(0.15)], 0.05), night.pool) for night in nights]
    assert not misses_of(runs).beyond(0.05)
    assert np.median([run["a"][0].lower for run in runs]) > 0.02

    def as_if_uniform(night):
        sample = night.sample(0.3)
        return PeriodSample([sample.with_rows(weight=np.ones(len(sample.rows["tick"])))], 0.05)

    assert misses_of([topic_shares(as_if_uniform(night), night.pool) for night in nights]).beyond(0.05)


def test_a_weeks_shares_hold_when_the_topics_come_on_its_quiet_days():
    rng, week = np.random.default_rng(1), UNEVEN | {"novel": (0.1,) * 5 + (0.6, 0.6)}
    weeks = [period(rng, MODEL, 7, **week, skips=0.05) for _ in range(20)]
    assert not misses_of([topic_shares(replace(one, delta=0.6), rows) for one, rows in weeks]).beyond(0.6)
    assert np.median([topic_shares(*one)["a"][0].lower for one in weeks]) > 0.01


def test_aliases_merge_names_and_a_novel_row_with_no_name_may_be_of_any_topic():
    names = np.array(["Crypto coins", "btc", "travel", "", "NOVEL", "billing", ""], object)
    sample = Clocks(np.random.default_rng(0), MODEL[:7]).sample(20)
    sample = sample.with_rows(label=np.array([NOVEL_LABEL] * 5 + [0, GAP]), name=names)
    found = of_topic("crypto_coins", ClassIndex(["billing"], {"BTC": "crypto coins"})).values(sample)
    np.testing.assert_array_equal(found, [1, 1, 0, np.nan, np.nan, 0, np.nan])


def test_near_names_merge_into_the_commoner_one():
    counts = {"crypto": 9, "cryto": 1, "crypto_wallet": 2, "tier_1": 3, "tier_2": 3, "travel": 5}
    assert near_names(counts) == {"crypto_wallet": "crypto", "cryto": "crypto"}
