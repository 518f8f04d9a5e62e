import numpy as np
import pytest
from scipy import stats

from cppol.stats.conformal import envelopes
from cppol.stats.conformal.envelopes import dkw_envelope, exact_envelope, simulated_envelope
from cppol.stats.conformal.fdp import METHODS, benjamini_hochberg, false_discoveries_from_counts, fdp_bound
from cppol.stats.conformal.ranks import conformal_p_values, rank_counts
from cppol.stats.conformal.transductive import transductive_margin
from tests.stats.outputs import allowed, beta_night


def urn(rng, m, known, runs):
    """Known rows per cell, with the smallest p-value first."""
    return rng.multinomial(known, rng.dirichlet(np.ones(m + 1), runs))


def test_dkw_equals_the_papers_formula_written_out():
    calibration, pool, _ = beta_night(np.random.default_rng(0), 0.5, m=300, n=400)
    p_values, grid = conformal_p_values(calibration, pool), np.arange(301) / 301
    slack = np.maximum.accumulate([u * transductive_margin(300, u, 0.2) for u in range(401)])
    above = (p_values > grid[:, None]).sum(axis=1)
    known = max(r for r in range(401) if np.min((above + slack[r]) / (1 - grid)) >= r)
    assert known < 300
    for threshold in (0.01, 0.1, 0.5):
        expected = (known * int(301 * threshold) / 301 + slack[known]) / (p_values <= threshold).sum()
        assert fdp_bound(calibration, pool, threshold, 0.2) == pytest.approx(expected)


@pytest.mark.parametrize("envelope", [dkw_envelope, exact_envelope])
@pytest.mark.parametrize(("m", "known", "novel"), [(100, 300, 0), (60, 150, 150)])
def test_envelopes_hold_at_all_thresholds(envelope, m, known, novel):
    wrong = []
    for cells in urn(np.random.default_rng(1), m, known, 300):
        counts = cells[::-1] + novel * (np.arange(m + 1) == m)
        wrong.append((cells.cumsum() > envelope(counts, 0.3)).any())
    assert 0 < np.mean(wrong) <= allowed(0.3, 300)


@pytest.mark.parametrize(("m", "known"), [(2000, 500), (2000, 10**9), (20, 10**4)])
def test_simulated_envelope_meets_its_level_and_the_exact_one_is_safe(m, known):
    paths = urn(np.random.default_rng(2), m, known, 1000).cumsum(axis=1)
    counts = np.r_[known, np.zeros(m, dtype=np.int64)]
    assert 0.05 < (paths > simulated_envelope(counts, 0.1, 500, 3)).any(axis=1).mean() < 0.15
    assert 0.01 < (paths > exact_envelope(counts, 0.1)).any(axis=1).mean() <= 0.1
    cells = np.arange(1, m + 1, m // 20)
    planted_pointwise = known * stats.beta.ppf(0.9, cells, m + 1 - cells)
    assert (paths[:, cells - 1] > planted_pointwise).any(axis=1).mean() > 0.2


def test_the_exact_lines_are_the_quantiles_and_tail_means_of_the_urn():
    starts, slopes = envelopes._lines(400, 3000, 0.05)
    weights = 1 / np.sqrt(np.arange(1, len(starts) + 1))
    values = np.arange(3001)
    for start, slope, chance in zip(starts, slopes, 0.05 * weights / weights.sum(), strict=True):
        pmf = stats.betabinom.pmf(values, 3000, start, 401 - start)
        quantile = np.argmax(1 - pmf.cumsum() <= chance)
        tail_mean = quantile + pmf @ np.maximum(values - quantile, 0) / chance
        assert slope * start == pytest.approx(quantile if start <= 4 else tail_mean)


@pytest.mark.parametrize("method", METHODS)
def test_the_bound_holds_on_tied_scores_at_the_worst_of_several_thresholds(method):
    rng = np.random.default_rng(3)
    wrong = []
    for seed in range(60):
        calibration, pool, novel = beta_night(rng, 0.3, m=100, n=200)
        calibration, pool = calibration.round(1), pool.round(1)
        p_values, thresholds = conformal_p_values(calibration, pool), (0.02, 0.1, 0.4)
        truth = [(~novel[p_values <= t]).sum() / max(1, (p_values <= t).sum()) for t in thresholds]
        bounds = [fdp_bound(calibration, pool, t, 0.2, method=method, runs=99, seed=seed) for t in thresholds]
        wrong.append((np.array(truth) > bounds).any())
    assert np.mean(wrong) <= allowed(0.2, 60)


def test_sharp_methods_vouch_for_the_most_novel_rows_where_dkw_cannot():
    calibration, pool, _ = beta_night(np.random.default_rng(4), 0.05)
    dkw, simulated, exact = (fdp_bound(calibration, pool, 0.001, method=method) for method in METHODS)
    assert dkw > 0.8
    assert max(simulated, exact) < 0.2
    flagged = (conformal_p_values(calibration, pool) <= 0.001).sum()
    assert false_discoveries_from_counts(rank_counts(calibration, pool), 0.001) == round(exact * flagged)


def test_false_rows_grow_with_the_threshold_and_never_faster_than_the_flagged_rows():
    counts = rank_counts(*beta_night(np.random.default_rng(5), 0.3, m=80, n=400)[:2])
    false = [false_discoveries_from_counts(counts, cells / 81) for cells in range(82)]
    assert false[0] == 0
    assert (np.diff(false) >= 0).all()
    assert (np.diff(false) <= counts[::-1]).all()


@pytest.mark.parametrize("method", METHODS)
def test_too_little_data_vouches_for_nothing(method):
    assert fdp_bound([], [1, 2], 1.0, method=method) == 1
    assert fdp_bound([0] * 5, [0] * 5, 1.0, method=method) == 1
    assert fdp_bound([0] * 5, [], 0.5, method=method) == 0
    assert fdp_bound([0] * 5, [1] * 5, 0.01, method=method) == 0


def test_too_few_runs_for_delta_vouch_for_nothing():
    assert fdp_bound(np.arange(500), [900] * 90, 0.01, 0.01, method="simulated", runs=50) == 1


def test_benjamini_hochberg_equals_scipys():
    calibration, pool, _ = beta_night(np.random.default_rng(6), 0.2, m=996, n=500)
    expected = stats.false_discovery_control(conformal_p_values(calibration, pool)) <= 0.1
    assert expected.any()
    assert benjamini_hochberg(calibration, pool, 0.1).flagged.tolist() == expected.tolist()


@pytest.mark.parametrize("decimals", [1, 9])
def test_false_discovery_rate_is_held_and_storey_spends_more_of_it(decimals):
    rng = np.random.default_rng(7)
    rates = []
    for _ in range(400):
        calibration, pool, novel = beta_night(rng, 0.5, m=200, n=200)
        scores = calibration.round(decimals), pool.round(decimals)
        flags = [benjamini_hochberg(*scores, 0.2, storey=storey).flagged for storey in (False, True)]
        rates.append([(flagged & ~novel).sum() / max(1, flagged.sum()) for flagged in flags])
    plain, storey = np.mean(rates, axis=0)
    assert plain <= 0.105
    assert plain + 0.04 < storey <= 0.21


@pytest.mark.parametrize("storey", [False, True])
@pytest.mark.parametrize(("m", "n"), [(0, 0), (0, 9), (5, 9)])
def test_too_few_anchors_flag_nothing_and_say_so(storey, m, n):
    flags = benjamini_hochberg(np.zeros(m), np.zeros(n), storey=storey)
    assert flags.flagged.tolist() == [False] * n
    assert "more calibration rows" in flags.note
