import math

import numpy as np
import pytest
from scipy import stats

from cppol.stats.conformal.coverage import coverage_floor, declared_detection_rate
from cppol.stats.conformal.sets import conformal_quantile, nonconformity, prediction_sets
from tests.real_data import real_table
from tests.stats.outputs import Outputs, allowed


def test_the_floor_takes_the_worst_share_in_the_interval():
    for detected in (0, 0.5, 0.9, 1):
        shares = np.linspace(0.05, 0.3, 26)
        floor = coverage_floor(0.1, 0.3, novel_lower=0.05, detection_rate=detected)
        assert floor == pytest.approx(min((1 - shares) * 0.9 + shares * detected))
    assert coverage_floor(0.1, 1.0) == 0


def test_the_floor_needs_detection_at_the_larger_of_quantile_and_threshold():
    data, rng = Outputs.of(real_table("banking77")), np.random.default_rng(0)
    anchors, pool = data.draw(rng, 20_000), data.draw(rng, 20_000, 0.3)
    quantile = conformal_quantile(nonconformity(data.probabilities[anchors], data.labels[anchors]), 0.1)
    result = prediction_sets(data.probabilities[pool], quantile, 0.01)
    novel = data.labels[pool] < 0
    covered = np.where(novel, result.novel, result.sets[np.arange(len(pool)), data.labels[pool]]).mean()
    ours, printed = (
        coverage_floor(0.1, 0.3, novel_lower=0.3, detection_rate=(data.scores[pool][novel] > cut).mean())
        for cut in (max(quantile, 0.01), 0.01)
    )
    assert ours == pytest.approx(covered, abs=0.01)
    assert printed > covered + 0.05


def test_a_margin_counts_only_above_the_cut():
    assert declared_detection_rate([], 0.6, 0.05, margin=0.7) == 1
    assert declared_detection_rate([], 0.7, 0.05, margin=0.7) == 0
    assert declared_detection_rate([0.9] * 50, math.inf, 0.05, margin=0.7, dominance=3) == 0
    assert declared_detection_rate([0.9] * 50, 0.5, 0.05) == 0


def test_dominance_counts_only_from_where_it_is_declared():
    scores = np.linspace(0, 1, 5000)
    late = declared_detection_rate(scores, 0.5, 0.05, dominance=4, dominance_from=0.9)
    assert late == declared_detection_rate(scores, 0.9, 0.05, dominance=4)
    assert 0.3 < late < 0.4
    assert declared_detection_rate(scores, 0.5, 0.05, dominance=4) == 1


def test_dominance_holds_for_the_most_flattering_cut_where_a_fixed_cut_bound_fails():
    rng, above = np.random.default_rng(1), np.arange(199, 0, -1)
    fixed_cut = stats.beta.ppf(0.1, above, 201 - above)
    ours = [declared_detection_rate(np.arange(200), cut, 0.1, dominance=1) for cut in range(199)]
    # Uniform scores: the true rate just under the next score up is as low as that count allows.
    truth = 1 - np.sort(rng.random((2000, 200)), axis=1)[:, 1:]
    assert (ours > truth).any(axis=1).mean() <= allowed(0.1, 2000)
    assert (fixed_cut > truth).any(axis=1).mean() > 0.3
