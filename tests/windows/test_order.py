"""A window's bounds hold with unequal days and with anchors: simulated, through the real keys."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from scipy.stats import binom

from cppol.config import Config
from cppol.records.cells import NOVEL_LABEL
from cppol.records.row_keys import id_keys
from cppol.scan.lowest import sample_keys
from cppol.windows.nights import _night_order
from cppol.windows.order import ANCHOR, merged, prove, stages
from tests.monitors import day

CONFIG = Config(name="test", data={"anchor_sampling": "random"})
SIZES = (3000, 200, 200)
KEPT, RUNS = 400, 200
IDS = id_keys(pa.array([str(row) for row in range(max(SIZES))]))  # the same ids every day


def night(name, number, novel, anchors, rng):
    """Stands in for a stored night whose lowest rows all have answers. Its first rows are the novel ones."""
    size, kind, count = SIZES[number], *anchors
    keys = sample_keys(IDS[:size], name, day(number))
    lowest, chosen = np.argsort(keys)[:KEPT], rng.choice(size, count, replace=kind == "separate")

    def labeled(rows):
        return pd.DataFrame(
            {
                "label": np.where(rows < novel, NOVEL_LABEL, 0),
                "from_pool": kind == "pool",
                "id_key": IDS[: len(rows)],
            }
        )

    return SimpleNamespace(
        date=day(number),
        scan=SimpleNamespace(rows=SimpleNamespace(pool=size), rejected_from_pool=0),
        stored=SimpleNamespace(lowest=pa.table({"key": keys[lowest], "anchor": np.isin(lowest, chosen)})),
        answered_lowest=labeled(lowest),
        usable_anchors=labeled(chosen),
    )


def cleared(novel_rows, anchors=("pool", 0), join=merged, runs=RUNS):
    rng, count = np.random.default_rng(0), 0
    for run in range(runs):
        nights = [night(f"monitor {run}", n, novel, anchors, rng) for n, novel in enumerate(novel_rows)]
        order = join([_night_order(one, "novel_mass", f"monitor {run}", True) for one in nights])
        count += prove(order, stages(order, CONFIG, 0.05), 0.05).upper <= 0.05
    return count


@pytest.mark.parametrize("anchors", [("pool", 0), ("pool", 60), ("separate", 60)])
def test_a_window_above_the_limit_is_rarely_cleared_when_novel_rows_crowd_into_the_busy_day(anchors):
    assert cleared((177, 0, 0), anchors) <= binom.ppf(0.999, RUNS, 0.025)


def test_the_simulation_finds_equal_daily_quotas():
    def by_quota(orders):
        return merged([replace(order, keys=np.arange(len(order.keys), dtype=np.uint64)) for order in orders])

    assert cleared((177, 0, 0), join=by_quota, runs=40) > binom.ppf(0.999, 40, 0.025)


def test_a_healthy_window_is_cleared():
    assert cleared((30, 2, 2), runs=60) >= 56


def test_anchors_take_their_days_first_places_and_no_others():
    rng = np.random.default_rng(0)
    order = merged(
        [_night_order(night("m", n, 0, ("pool", 60), rng), "novel_mass", "m", True) for n in range(3)]
    )
    for number in range(3):
        places = order.places[order.nights == day(number).toordinal()]
        assert (places[:60] == ANCHOR).all()
        assert (places[60:] != ANCHOR).all()
    assert (order.nights[:187] == day(0).toordinal()).mean() > 0.8
