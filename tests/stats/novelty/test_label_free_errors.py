import math

import pandas as pd
import pytest

from cppol.stats.conformal.coverage import coverage_floor, declared_detection_rate
from cppol.stats.conformal.fdp import benjamini_hochberg, false_discoveries_from_counts, fdp_bound
from cppol.stats.conformal.sets import class_quantiles, conformal_quantile, nonconformity, prediction_sets
from cppol.stats.conformal.transductive import cap_interval_length, false_coverage_bound, transductive_margin
from cppol.stats.novelty.adaptive import adaptive_scores
from cppol.stats.novelty.drift import drift_by_age, score_drift
from cppol.stats.novelty.mix_robust import mix_robust_bound, mix_robust_from_counts
from cppol.stats.novelty.novel_mass import novel_mass_bound, novel_mass_from_counts
from cppol.stats.novelty.sequential import sequential_novel_mass, sequential_rate_bound

CASES = [
    (lambda: conformal_quantile([1], 1.5), r"alpha must lie in \(0, 1\), got 1.5"),
    (lambda: conformal_quantile([math.nan], 0.1), "scores must be finite.*NaN"),
    (lambda: nonconformity([[0.5, 0.5]], [2]), r"labels .*\[0, 1\], got 2"),
    (lambda: nonconformity([[0.5, 0.5]], [-1]), "labels .*got -1"),
    (lambda: nonconformity([[3.2, -1.0]], [0]), "probabilities .*got 3.2"),
    (lambda: nonconformity([[0.5, 0.5]], [0], "raps"), "method must be one of 'lac', 'aps'"),
    (lambda: class_quantiles([1, 2], [0], 2, 0.1), "scores has 2, labels has 1"),
    (lambda: prediction_sets([[1, 0]], math.nan, 0.5), "quantile .*nan"),
    (lambda: prediction_sets([[1, 0]], [0.1] * 3, 0.5), "quantile .*2 classes"),
    (lambda: prediction_sets([[1, 0]], 0.1, math.nan), "novelty_threshold .*nan"),
    (lambda: novel_mass_bound([1], [math.nan]), "pool_scores .*NaN"),
    (lambda: novel_mass_bound([1], [1], 0), r"delta must lie in \(0, 1\), got 0"),
    (lambda: novel_mass_bound([1], [1], method="kl"), "method .*'kl'"),
    (lambda: novel_mass_from_counts([]), "counts must have one cell more"),
    (lambda: novel_mass_from_counts([1, 0.5]), "counts must hold whole numbers.*0.5"),
    (lambda: mix_robust_bound([1], [0, 0], [1], [0]), "calibration_scores has 1, calibration_groups has 2"),
    (lambda: mix_robust_bound([1], [0], [1], ["0"]), "both hold numbers or both hold text"),
    (lambda: mix_robust_bound([1], [math.nan], [1], [0]), "calibration_groups .*NaN"),
    (lambda: mix_robust_bound([1], ["a"], [1], pd.array([None], "string")), "pool_groups .*NaN"),
    (lambda: mix_robust_from_counts([9], [5], [[1, 2, 6]]), "at_or_below .*pool_sizes"),
    (lambda: sequential_rate_bound(5, 4), r"successes must lie in \[0, trials\], got 5 of 4"),
    (lambda: sequential_rate_bound([1, 2], [3, 4, 5]), "successes has 2, trials has 3"),
    (lambda: sequential_novel_mass(50, [51], [1], 9), r"ranks .*\[1, 50\], got 51"),
    (lambda: sequential_novel_mass(50, [40], [10], 9), r"above .*\[0, 9\], got 10"),
    (lambda: score_drift([1], [0], [1, 2], [0]), "newer_scores has 2, newer_groups has 1"),
    (lambda: drift_by_age([1], [0], [-1]), "age_days .*got -1"),
    (lambda: coverage_floor(0.1, 0.2, novel_lower=0.3), "novel_lower .*got 0.3"),
    (lambda: declared_detection_rate([1], math.nan, 0.05), "cut .*nan"),
    (lambda: declared_detection_rate([1], 0.5, 0.05, dominance=0.5), r"dominance must lie in \[1, inf\)"),
    (lambda: transductive_margin(-1, 5, 0.05), "n_calibration .*got -1"),
    (lambda: false_coverage_bound(9, 5, 0.1, known_at_least=6), "known_at_least .*got 6"),
    (lambda: cap_interval_length([1], 5, -2), "max_length .*got -2"),
    (lambda: fdp_bound([1], [1], 1.2), r"p_threshold must lie in \[0, 1\], got 1.2"),
    (lambda: false_discoveries_from_counts([1, -1], 0.5), "counts .*got -1"),
    (lambda: benjamini_hochberg([1], [1], 0), "fdr .*got 0"),
    (lambda: adaptive_scores([1], [[1]], [1], [[1, 2]]), "same width.*1 and 2"),
]


@pytest.mark.parametrize(("call", "message"), CASES)
def test_bad_input_names_the_argument(call, message):
    with pytest.raises(ValueError, match=message):
        call()
