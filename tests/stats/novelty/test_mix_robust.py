import math

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

from cppol.stats.novelty import mix_robust
from cppol.stats.novelty.mix_robust import mix_robust_bound, mix_robust_from_counts
from cppol.stats.novelty.novel_mass import novel_mass_bound
from tests.real_data import real_table
from tests.stats.outputs import Outputs, allowed


def exact_log_mgf(tilts, m, rank, n):
    """log E exp(λ(N − k/c)), summed over the Beta-Binomial law of k."""
    below = np.arange(n + 1)
    exponents = np.outer(tilts, n - below * (m + 1) / rank)
    return special.logsumexp(exponents + stats.betabinom.logpmf(below, n, rank, m + 1 - rank), axis=1)


def naive_bound(calibration, own, pool, other, delta):
    tilts, most = np.geomspace(0.005, 2, 300), len(pool)
    for percent in (60, 80, 93):
        estimate, psi = 0.0, 0.0
        for group in set(other):
            anchors, rows = np.sort(calibration[own == group]), pool[other == group]
            rank = math.ceil(percent * len(anchors) / 100)
            if rank < 3:
                estimate += len(rows)
                continue
            estimate += (rows <= anchors[rank - 1]).sum() * (len(anchors) + 1) / rank
            psi += exact_log_mgf(tilts, len(anchors), rank, len(rows))
        most = min(most, estimate + np.min((psi + math.log(3 / delta)) / tilts))
    return 1 - most / len(pool)


def shifted_night(rng, groups, novel):
    """Groups differ in score, the pool's mix is another, and novel rows outscore everything."""
    own = rng.integers(0, groups, 400)
    other = rng.choice(groups + 1, 1500, p=rng.dirichlet(np.ones(groups + 1)))
    pool = other + rng.random(1500)
    pool[:novel] += 1000
    return own + rng.random(400), own, pool, other


@pytest.mark.parametrize(("m", "rank", "n"), [(3, 3, 1), (5, 3, 900), (42, 40, 170), (5000, 3000, 20_000)])
def test_closed_form_errs_on_the_safe_side_of_the_exact_moment(m, rank, n):
    tilts = np.geomspace(1e-3, 30, 40) / math.sqrt(n * (1 + n / m))
    ours = mix_robust._log_mgf(tilts, np.array(m), np.array(rank), np.array(n))
    exact = exact_log_mgf(tilts, m, rank, n)
    assert (ours >= exact - 1e-9).all()
    assert ours[20] <= exact[20] * (1 + 1.2 / m) + 1e-9


@pytest.mark.parametrize("groups", [1, 4, 12])
def test_bound_is_just_under_a_naive_one_with_exact_moments(groups):
    night = shifted_night(np.random.default_rng(groups), groups, novel=700)
    expected = naive_bound(*night, 0.05)
    assert expected > 0.05
    assert expected - 0.003 <= mix_robust_bound(*night).lower <= expected + 1e-4


def wrong_share(groups, novel):
    rng = np.random.default_rng(0)
    bounds = [mix_robust_bound(*shifted_night(rng, groups, novel), 0.2).lower for _ in range(200)]
    return np.mean(np.array(bounds) > novel / 1500)


@pytest.mark.parametrize(("groups", "novel"), [(1, 0), (10, 0), (10, 300), (80, 300)])
def test_bound_is_wrong_within_delta_under_any_mix(groups, novel):
    assert wrong_share(groups, novel) <= allowed(0.2, 200)


def test_planted_fault_a_bound_without_its_margin_is_caught(monkeypatch):
    monkeypatch.setattr(mix_robust, "_chernoff_margin", lambda *_: 0.0)
    assert wrong_share(10, 0) > allowed(0.2, 200)


def test_a_surge_of_a_hard_known_class_on_clinc150_fools_only_the_exact_bound():
    data, rng = Outputs.of(real_table("clinc150")), np.random.default_rng(1)

    def bounds(share, surge):
        for _ in range(40):
            a, b = data.draw(rng, 5000), data.draw(rng, 20_000, share, surge)
            robust = mix_robust_bound(data.scores[a], data.predicted[a], data.scores[b], data.predicted[b])
            yield robust.lower, novel_mass_bound(data.scores[a], data.scores[b]).lower

    robust_alarms, exact_alarms = (np.array(list(bounds(0, data.hardest_classes()[0]))) > 0).mean(axis=0)
    assert robust_alarms <= 0.1
    assert exact_alarms >= 0.9
    assert 0.055 <= np.mean(list(bounds(0.1, None)), axis=0)[0] <= 0.1


def test_groups_may_be_text_in_any_container():
    calibration, own, pool, other = shifted_night(np.random.default_rng(2), 4, novel=700)
    expected = mix_robust_bound(calibration, own, pool, other).lower
    names = np.array(["NA", "None", "nan", "01", "1"])
    for container in (list, pd.Series, pd.Categorical):
        bound = mix_robust_bound(calibration, container(names[own]), pool, names[other])
        assert bound.lower == pytest.approx(expected)


@pytest.mark.parametrize(("groups", "anchors"), [(1000, 1000), (1, 10**6)])
def test_a_billion_rows_give_a_sharp_bound(groups, anchors):
    rows = 10**9 // groups
    below = [[rows * percent * 9 // 1000 for percent in (60, 80, 93)]] * groups
    assert 0.097 < mix_robust_from_counts([anchors] * groups, [rows] * groups, below).lower < 0.1


@pytest.mark.parametrize(("m", "n"), [(0, 0), (0, 50), (5, 50), (50, 0)])
def test_too_few_rows_give_zero_and_a_note(m, n):
    bound = mix_robust_bound(np.zeros(m), ["a"] * m, np.zeros(n), ["a"] * n)
    assert (bound.lower, bound.upper) == (0, 1)
    assert bound.note
