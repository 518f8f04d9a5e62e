import math

import numpy as np
import pytest
from scipy import stats

from cppol.stats.conformal.ranks import rank_counts
from cppol.stats.conformal.urn import below_rank_cdf
from cppol.stats.novelty import novel_mass
from cppol.stats.novelty.novel_mass import most_known_rows, novel_mass_bound, novel_mass_from_counts
from tests.real_data import real_table
from tests.stats.outputs import NONE, Outputs, allowed, beta_night


def naive_known_rows(calibration, pool, delta, simes=True):
    m = len(calibration)
    ranks = np.array(sorted({math.ceil(level * m / 1000) for level in novel_mass._RANKS_PER_MILLE}))
    below = np.array([(pool <= np.sort(calibration)[rank - 1]).sum() for rank in ranks])
    limits = delta / len(ranks) * (np.arange(1, len(ranks) + 1) if simes else 1)
    for known in range(len(pool), 0, -1):
        pmf = stats.betabinom.pmf(np.arange(known + 1)[:, None], known, ranks, m + 1 - ranks)
        p_values = pmf.cumsum(axis=0)[np.minimum(below, known), np.arange(len(ranks))]
        if (np.sort(p_values) > limits).all():
            return known
    return 0


def urn_counts(rng, m, known, novel):
    """The hardest case for validity: every novel row outscores all the calibration rows."""
    counts = rng.multinomial(known, rng.dirichlet(np.ones(m + 1)))
    counts[-1] += novel
    return counts


@pytest.mark.parametrize(("m", "n"), [(1, 1), (5, 40), (300, 7), (5000, 10_000), (40, 10**6), (10**6, 500)])
def test_urn_tail_equals_the_beta_binomial(m, n):
    ranks = np.unique(np.ceil(m * np.array([0.001, 0.2, 0.9, 1]))).astype(np.int64)
    for rank in ranks:
        law = stats.betabinom(n, rank, m + 1 - rank)
        cdf = law.pmf(np.arange(n + 1)).cumsum()
        counts = np.unique(np.r_[0, n, np.searchsorted(cdf, [1e-6, 0.003, 0.05, 0.5, 0.99])])
        ours = below_rank_cdf(counts, n, np.full(len(counts), rank), m)
        assert ours == pytest.approx(cdf[counts], rel=1e-6, abs=1e-13)


def test_urn_tail_at_a_billion_rows_is_the_beta_law():
    count = round(stats.beta.ppf(0.004, 900, 101) * 1e9)
    assert below_rank_cdf(np.array([count]), 10**9, np.array([900]), 1000) == pytest.approx(0.004, rel=1e-3)


def test_exact_equals_a_naive_search_and_never_trails_splitting_delta():
    rng = np.random.default_rng(0)
    gains = []
    for _ in range(12):
        calibration, pool, _ = beta_night(rng, rng.uniform(0, 0.9), m=rng.integers(3, 200), n=90)
        calibration, pool = calibration.round(2), pool.round(2)
        known = most_known_rows(rank_counts(calibration, pool), 0.1)
        assert known == naive_known_rows(calibration, pool, 0.1)
        assert novel_mass_bound(calibration, pool, 0.1).lower == (90 - known) / 90
        gains.append(naive_known_rows(calibration, pool, 0.1, simes=False) - known)
    assert min(gains) >= 0
    assert max(gains) > 0


def test_dkw_equals_a_naive_version_on_tied_scores():
    calibration, pool, _ = beta_night(np.random.default_rng(1), 0.3, m=800, n=1500)
    calibration, pool = calibration.round(2), pool.round(2)
    slack_m, slack_n = (math.sqrt(math.log(4 / 0.05) / (2 * size)) for size in (800, 1500))
    pairs = [
        ((pool <= u).mean() + slack_n, (calibration <= u).mean() - slack_m) for u in np.arange(101) / 100
    ]
    expected = max(1 - mixed / known for mixed, known in pairs if known > 0)
    assert novel_mass_bound(calibration, pool, method="dkw").lower == pytest.approx(expected)
    assert 0.1 < expected < 0.3


@pytest.mark.parametrize(("m", "known", "novel"), [(500, 2000, 0), (200, 900, 100), (30, 10**7, 10**7)])
def test_exact_is_wrong_within_delta_and_uses_much_of_it(m, known, novel):
    rng = np.random.default_rng(2)
    wrong = np.mean([most_known_rows(urn_counts(rng, m, known, novel), 0.2) < known for _ in range(400)])
    assert 0.06 < wrong <= allowed(0.2, 400)


def test_planted_fault_not_paying_for_the_ranks_is_caught():
    rng, ranks = np.random.default_rng(2), np.array(novel_mass._RANKS_PER_MILLE) // 2
    below = [np.cumsum(urn_counts(rng, 500, 2000, 0))[ranks - 1] for _ in range(400)]
    assert np.mean([below_rank_cdf(k, 2000, ranks, 500).min() <= 0.2 for k in below]) > allowed(0.2, 400)


@pytest.mark.parametrize("method", ["exact", "dkw"])
@pytest.mark.parametrize("decimals", [0, 1, 12])
def test_no_novelty_alarms_within_delta_on_tied_scores_too(method, decimals):
    rng = np.random.default_rng(3)
    nights = (beta_night(rng, 0, m=1000, n=2000) for _ in range(300))
    bounds = [novel_mass_bound(a.round(decimals), b.round(decimals), method=method) for a, b, _ in nights]
    assert np.mean([bound.lower > 0 for bound in bounds]) <= allowed(0.05, 300)


def test_power_on_the_strong_separation_design():
    rng = np.random.default_rng(4)
    faint = [novel_mass_bound(*beta_night(rng, 0.01)[:2]).lower for _ in range(100)]
    assert np.mean(np.array(faint) > 0) >= 0.85
    nights = [rank_counts(*beta_night(rng, 0.05)[:2]) for _ in range(100)]
    assert 0.033 <= np.mean([novel_mass_from_counts(counts).lower for counts in nights]) < 0.05
    dkw = [novel_mass_from_counts(counts, method="dkw").lower for counts in nights]
    assert np.mean(dkw) == pytest.approx(0.013, abs=0.003)


def test_novel_rows_that_score_like_known_ones_stay_unseen():
    rng = np.random.default_rng(5)
    bounds = [novel_mass_bound(*beta_night(rng, 0.15, NONE, 1000, 2000)[:2]) for _ in range(100)]
    assert np.mean([bound.lower > 0 for bound in bounds]) <= allowed(0.05, 100)
    assert {bound.upper for bound in bounds} == {1}


def test_exact_proves_seven_of_twelve_percent_on_clinc150():
    data, rng = Outputs.of(real_table("clinc150")), np.random.default_rng(6)
    for _ in range(10):
        anchors, pool = data.draw(rng, 4000, 0.12), data.draw(rng, 20_000, 0.12)
        calibration = anchors[data.labels[anchors] >= 0]
        assert 0.07 <= novel_mass_bound(data.scores[calibration], data.scores[pool]).lower <= 0.12


def test_a_billion_rows_give_a_sharp_valid_bound():
    counts = urn_counts(np.random.default_rng(7), 10**6, 9 * 10**8, 10**8)
    assert 0.0995 < novel_mass_from_counts(counts).lower <= 0.1


@pytest.mark.parametrize("method", ["exact", "dkw"])
@pytest.mark.parametrize(
    ("m", "n", "side"), [(0, 0, "pool"), (0, 9000, "calibration"), (5, 9000, "calibration")]
)
def test_too_few_rows_give_zero_and_say_how_many_more(method, m, n, side):
    bound = novel_mass_bound(np.zeros(m), np.zeros(n), method=method)
    assert (bound.lower, bound.upper, bound.guarantee) == (0, 1, "finite-sample")
    assert f"more {side} rows" in bound.note


@pytest.mark.parametrize("method", ["exact", "dkw"])
def test_the_rows_that_the_note_asks_for_are_enough(method):
    rows = 5 + int(novel_mass_bound([0] * 5, [0] * 5, method=method).note.split("about ")[1].split()[0])
    known = rows - math.ceil(rows / 10)
    bound = novel_mass_bound(
        np.linspace(0, 1, rows), np.r_[np.linspace(0, 1, known), [2] * (rows - known)], 0.05, method
    )
    assert bound.lower > 0
    assert not bound.note
