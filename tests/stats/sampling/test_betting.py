import math
from itertools import pairwise

import numpy as np
import pytest
from scipy.stats import binomtest, hypergeom

from cppol.stats.sampling import betting
from cppol.stats.sampling.binomial import clopper_pearson
from tests.stats.budget import within_level

TOPS = np.linspace(0.1, 1, 10)


def coin_bound(y, alpha=0.05, horizon=None):
    def game(zones):
        return betting.Game(y[:, None], np.zeros(1), np.full(len(zones), 0.4))

    return betting.lower_bound(game, TOPS, horizon or len(y), alpha)


def naive_ruled_out(y, mean, alpha):
    wealth, top = 1.0, TOPS[np.searchsorted(TOPS, mean)]
    for start, end in pairwise(betting.rounds(len(y))):
        wished = betting.stake(math.log(1 / alpha / wealth), len(y) - start, 0.4)
        for value in y[start:end]:
            wealth *= 1 + min(wished, betting.MOST_AT_STAKE / top) * (value - mean)
            if wealth >= 1 / alpha:
                return True
    return False


@pytest.mark.parametrize("seed", range(4))
def test_the_search_finds_the_first_value_that_a_naive_gambler_cannot_rule_out(seed):
    y = np.random.default_rng(seed).beta(0.5, 0.7, 80)
    first = next(mean for mean in np.arange(0, 1, 0.002) if not naive_ruled_out(y, mean, 0.05))
    assert first - 0.0025 <= coin_bound(y) <= first


def test_the_bound_spends_most_of_its_level_and_no_more():
    rng = np.random.default_rng(0)
    misses = [coin_bound(1.0 * (rng.random(100) < 0.25), alpha=0.2) > 0.25 for _ in range(600)]
    assert within_level(misses, 0.2)
    assert np.mean(misses) > 0.12


def test_a_horizon_that_follows_the_data_breaks_the_level():
    rng = np.random.default_rng(0)
    paths = 1.0 * (rng.random((200, 160)) < 0.25)
    misses = [any(coin_bound(y[:n], 0.2) > 0.25 for n in (4, 7, 12, 20, 35, 60, 100, 160)) for y in paths]
    assert not within_level(misses, 0.2)


def test_the_search_is_the_same_in_pieces(monkeypatch):
    y = np.random.default_rng(0).random(200)
    whole = coin_bound(y)
    monkeypatch.setattr(betting, "_TABLE_CELLS", 600)
    assert coin_bound(y) == whole > 0.4


def test_terms_without_replacement_have_the_pools_mean_at_every_step():
    pool = np.array([0.0, 1.0, 0.25, 0.0, 0.5])
    for seen in range(5):
        terms = [betting.as_if_replaced(np.append(pool[:seen], last), 5)[-1] for last in pool[seen:]]
        assert np.mean(terms) == pytest.approx(pool.mean())


@pytest.mark.parametrize("hits", [0, 1, 7, 40])
def test_clopper_pearson_equals_scipys(hits):
    assert clopper_pearson(hits, 0, 40, 0.05) == pytest.approx(binomtest(hits, 40).proportion_ci(), abs=1e-9)


@pytest.mark.parametrize("delta", [0.05, 0.4, 0.9])
@pytest.mark.parametrize(("size", "drawn"), [(12, 11), (79, 2), (200, 5), (60, 30)])
def test_clopper_pearson_holds_exactly_without_replacement(size, drawn, delta):
    counts, positives = np.arange(drawn + 1), np.arange(size + 1)[:, None]
    lower, upper = clopper_pearson(counts, 0, drawn, delta, replaced=False)
    chances = hypergeom.pmf(counts, size, positives, drawn)
    for missed in (lower > positives / size + 1e-12, upper < positives / size - 1e-12):
        assert (chances * missed).sum(axis=1).max() <= delta / 2 + 1e-12
