"""The level and the power of a topic's share."""

import numpy as np
import pandas as pd

from cppol.names import ClassIndex
from cppol.records.cells import ACCEPTED, BINS, GAP, NOVEL_LABEL
from cppol.topics.names import near_names
from cppol.topics.shares import only
from tests.estimates.labeled_nights import simulated_table
from tests.stats.budget import within_level
from tests.summary.simulated import Model
from tests.topics.simulated import audit_intervals, misses, week_intervals


def test_an_audits_shares_hold_and_tell_a_topic_from_none_but_not_if_its_chances_are_ignored():
    rng = np.random.default_rng(0)
    found = [one for _ in range(7) for one in audit_intervals(rng, simulated_table(), rows=2000)]
    assert within_level(misses(found), 0.05)
    assert min(share.lower for share, _ in found[::3]) > 0.02

    def as_if_uniform(plan):
        return plan.but(weights=(1.0,) * BINS, risk=(0.1,) * BINS)

    spoilt = [audit_intervals(rng, simulated_table(), rows=2000, spoil=as_if_uniform)[0] for _ in range(4)]
    assert not within_level(misses(spoilt), 0.05)


def test_a_weeks_shares_hold_when_the_topics_come_on_its_quiet_days():
    table, rng = simulated_table(), np.random.default_rng(1)
    model = Model(*(table[name].to_numpy(np.int64) for name in ("label", "predicted", "confidence_bin")))
    week = {"novel": (0.1,) * 5 + (0.6, 0.6), "week": (900, 600, 300, 600, 600, 100, 100)}
    found = [one for _ in range(6) for one in week_intervals(rng, model, **week)]
    assert within_level(misses(found), 0.05)
    assert min(share.lower for share, _ in found[::3]) > 0.01


def test_aliases_merge_names_and_a_novel_row_with_no_name_may_be_of_any_topic():
    names = ["Crypto coins", "btc", "travel", "", "NOVEL", "billing"]
    rows = pd.DataFrame({"label": [NOVEL_LABEL] * 5 + [0], "name": names})
    found = only(rows, "crypto_coins", ClassIndex(["billing"], {"BTC": "crypto coins"}))["label"]
    assert found.tolist() == [NOVEL_LABEL, NOVEL_LABEL, ACCEPTED, GAP, GAP, 0]


def test_near_names_merge_into_the_commoner_one():
    counts = {"crypto": 9, "cryto": 1, "crypto_wallet": 2, "tier_1": 3, "tier_2": 3, "travel": 5}
    assert near_names(counts) == {"crypto_wallet": "crypto", "cryto": "crypto"}
