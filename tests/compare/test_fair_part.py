"""Random and chosen parts of simulated nights."""

import numpy as np
import pandas as pd
import pytest

from cppol.compare.fair_part import why_chosen
from tests.stats.budget import within_level


def why(seed, chance, level=0.001, rows=3000, classes=150):
    rng = np.random.default_rng(seed)
    pool = pd.DataFrame({"confidence": rng.beta(8, 1, rows), "predicted": rng.zipf(1.3, rows) % classes})
    pool = pool.assign(scored=rng.random(rows) < chance(pool)).astype({"predicted": str})
    return why_chosen([pool[:1000], pool[1000:]], level)


@pytest.mark.parametrize("share", [0.02, 0.5])
def test_a_random_part_is_refused_within_the_level(share):
    assert within_level([bool(why(seed, lambda pool: share, 0.05)) for seed in range(40)], 0.05)


@pytest.mark.parametrize(
    ("chance", "cause"),
    [
        (lambda pool: pool["confidence"] < 0.6, "confidence up to"),
        (lambda pool: pool["confidence"] > 0.7, "confidence up to"),
        (lambda pool: np.where(pool["confidence"] < 0.8, 0.3, 0.1), "confidence up to"),
        (lambda pool: pool["predicted"] != 3, "predicted as '3'"),
    ],
)
def test_a_chosen_part_is_named(chance, cause):
    assert all(cause in why(seed, chance) for seed in range(5))


@pytest.mark.parametrize("confidence", [1.0, np.nan])
def test_a_log_with_no_confidence_is_judged_by_its_classes(confidence):
    pool = pd.DataFrame({"confidence": confidence, "predicted": ["a", "b"] * 100})
    assert not why_chosen([pool.assign(scored=pool.index < 100)], 0.001)
    assert "predicted as" in why_chosen([pool.assign(scored=pool["predicted"] == "a")], 0.001)
