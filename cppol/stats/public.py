"""The public names of `cppol.stats`."""

from cppol.stats.conformal.coverage import coverage_floor, declared_detection_rate
from cppol.stats.conformal.fdp import Flags, benjamini_hochberg, fdp_bound
from cppol.stats.conformal.ranks import conformal_p_values
from cppol.stats.conformal.sets import (
    PredictionSets,
    class_quantiles,
    conformal_quantile,
    nonconformity,
    prediction_sets,
)
from cppol.stats.conformal.transductive import (
    CappedLevel,
    cap_interval_length,
    cap_set_size,
    false_coverage_bound,
    transductive_margin,
)
from cppol.stats.conformal.urn import miscoverage_pmf, p_values_log_probability, sample_p_values
from cppol.stats.novelty.adaptive import adaptive_scores
from cppol.stats.novelty.drift import Drift, drift_by_age, score_drift
from cppol.stats.novelty.mix_robust import mix_robust_bound
from cppol.stats.novelty.novel_mass import novel_mass_bound
from cppol.stats.novelty.sequential import epoch_thresholds, sequential_novel_mass, sequential_rate_bound
from cppol.stats.ppi.crossfit import cross_fit
from cppol.stats.ppi.custom import ppi_solve
from cppol.stats.ppi.error_budget import ErrorBudget, ppi_error_budget
from cppol.stats.ppi.means import ppi_mean
from cppol.stats.ppi.quantiles import ppi_quantile
from cppol.stats.ppi.regression import ppi_logistic, ppi_ols, ppi_poisson
from cppol.stats.results import Interval, Intervals
from cppol.stats.sampling.audits import AuditDesign, audit_interval, design_audit
from cppol.stats.sampling.clocks import SampleDesign, design_sample, sample_interval
from cppol.stats.sampling.running_mean import running_mean

__all__ = [
    "AuditDesign",
    "CappedLevel",
    "Drift",
    "ErrorBudget",
    "Flags",
    "Interval",
    "Intervals",
    "PredictionSets",
    "SampleDesign",
    "adaptive_scores",
    "audit_interval",
    "benjamini_hochberg",
    "cap_interval_length",
    "cap_set_size",
    "class_quantiles",
    "conformal_p_values",
    "conformal_quantile",
    "coverage_floor",
    "cross_fit",
    "declared_detection_rate",
    "design_audit",
    "design_sample",
    "drift_by_age",
    "epoch_thresholds",
    "false_coverage_bound",
    "fdp_bound",
    "miscoverage_pmf",
    "mix_robust_bound",
    "nonconformity",
    "novel_mass_bound",
    "p_values_log_probability",
    "ppi_error_budget",
    "ppi_logistic",
    "ppi_mean",
    "ppi_ols",
    "ppi_poisson",
    "ppi_quantile",
    "ppi_solve",
    "prediction_sets",
    "running_mean",
    "sample_interval",
    "sample_p_values",
    "score_drift",
    "sequential_novel_mass",
    "sequential_rate_bound",
    "transductive_margin",
]
