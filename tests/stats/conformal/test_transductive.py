import itertools
import math
from collections import Counter

import numpy as np
import pytest
from scipy import stats

from cppol.stats.conformal.ranks import conformal_p_values
from cppol.stats.conformal.sets import nonconformity, set_membership
from cppol.stats.conformal.transductive import (
    cap_interval_length,
    cap_set_size,
    false_coverage_bound,
    transductive_margin,
)
from cppol.stats.conformal.urn import miscoverage_pmf, p_values_log_probability, sample_p_values
from tests.stats.outputs import allowed


@pytest.mark.parametrize(
    ("delta", "n", "m", "expected"),
    [(0.2, 75, 75, 0.200498), (0.05, 1000, 1000, 0.067538), (0.05, 2000, 10**6, 0.028518)],
)
def test_reference_margins(delta, n, m, expected):
    assert transductive_margin(n, m, delta) == pytest.approx(expected, abs=1e-6)


@pytest.mark.parametrize(("n", "delta"), [(3, 0.5), (75, 0.2), (5000, 0.001)])
def test_the_margin_shrinks_as_a_share_and_grows_as_a_count(n, delta):
    rows = np.r_[1:300, 300 : 10**6 : 9973]
    margins = np.array([transductive_margin(n, size, delta) for size in rows])
    assert (np.diff(margins) <= 0).all()
    assert (np.diff(rows * margins) >= 0).all()


def test_the_joint_law_matches_every_ordering_and_the_sampler():
    orderings = list(itertools.permutations(range(5)))
    law = Counter(tuple(conformal_p_values(scores[:2], scores[2:])) for scores in orderings)
    chances = np.array([math.exp(p_values_log_probability(p_values, 2)) for p_values in law])
    assert chances == pytest.approx(np.array(list(law.values())) / len(orderings))
    sampled = Counter(tuple(sample_p_values(2, 3, seed)) for seed in range(2000))
    assert stats.chisquare([sampled[p_values] for p_values in law], 2000 * chances).pvalue > 0.001
    assert p_values_log_probability([0.5], 2) == -math.inf


def test_miscoverage_follows_the_beta_binomial():
    assert miscoverage_pmf(75, 40, 0.1) == pytest.approx(stats.betabinom.pmf(np.arange(41), 40, 7, 69))
    assert miscoverage_pmf(5, 2, 0.1).tolist() == [1, 0, 0]


def test_the_margin_holds_at_all_levels_where_plain_dkw_fails():
    rng = np.random.default_rng(0)
    counts = rng.multinomial(400, rng.dirichlet(np.ones(76), 3000))
    missed, levels = counts.cumsum(axis=1) / 400, np.arange(1, 77) / 76
    bounds = [false_coverage_bound(75, 400, level, 0.2).upper for level in levels]
    assert 0.02 < (missed > bounds).any(axis=1).mean() <= allowed(0.2, 3000)
    assert (missed > levels + math.sqrt(math.log(5) / 800)).any(axis=1).mean() > 0.5


def test_capped_intervals_hold_with_novel_rows_present():
    rng = np.random.default_rng(1)
    wrong = []
    for _ in range(300):
        residuals, known = rng.standard_t(3, 2000), rng.standard_t(3, 50)
        capped = cap_interval_length(residuals, 2000, 2.0, 0.1, known_at_least=50)
        batch = cap_interval_length(residuals, 2000, 2.0, 0.1).false_coverage.upper
        assert capped.quantile == np.abs(residuals)[np.abs(residuals) <= 1].max()
        missed = np.abs(known) > capped.quantile
        wrong.append(
            [missed.mean() > capped.false_coverage.upper, missed.sum() / 2000 > batch, missed.mean() > batch]
        )
    among_known, among_all, planted_fault = np.mean(wrong, axis=0)
    assert max(among_known, among_all) <= allowed(0.1, 300) < planted_fault


@pytest.mark.parametrize("method", ["lac", "aps"])
def test_capped_sets_are_as_large_as_the_cap_allows_and_hold_their_bound(method):
    rng = np.random.default_rng(2)
    wrong = []
    for _ in range(60):
        table = rng.dirichlet(np.full(8, 0.2), 1000)
        labels = np.minimum((rng.random((1000, 1)) > table.cumsum(axis=1)).sum(axis=1), 7)
        scores = nonconformity(table[:500], labels[:500], method)
        capped = cap_set_size(scores, table[500:], 3, 0.1, method=method)
        sets = set_membership(table[500:], capped.quantile, method)
        assert sets.sum(axis=1).max() <= 3
        assert (
            set_membership(table[500:], scores[scores > capped.quantile].min(), method).sum(axis=1).max() > 3
        )
        assert capped.alpha < capped.false_coverage.upper < capped.alpha + 0.1
        wrong.append(1 - sets[np.arange(500), labels[500:]].mean() > capped.false_coverage.upper)
    assert np.mean(wrong) <= allowed(0.1, 60)


def test_too_few_rows_give_wide_valid_answers():
    assert transductive_margin(0, 10, 0.05) == transductive_margin(10, 0, 0.05) == 1
    few = false_coverage_bound(5, 5, 0.5)
    assert few.upper == 1
    assert "calibration rows" in few.note
    empty = cap_interval_length([], 10, 1.0)
    assert (empty.alpha, empty.quantile, empty.false_coverage.upper) == (1, -math.inf, 1)
    whole = cap_set_size([0.3], [[0.5, 0.5]], 2)
    assert (whole.alpha, whole.quantile, whole.false_coverage.upper) == (0, math.inf, 0)
