"""Predictions of a row's outcomes from its cell, learned from earlier labels."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import expit, logit

from cppol.records.base import RuleName
from cppol.records.cells import BINS, CONFIDENCES, FALLBACK, KNOWN, NOVEL, P_VALUES
from cppol.records.rules import RULES
from cppol.stats.results import Floats, Ints
from cppol.stats.sampling.weighted_draws import RISK_RANGE

_PLACES = np.linspace(-1, 1, BINS)
# A level, a slope and a few bumps, each scaled by how far it may plausibly stray from the prior curve.
_BASIS = np.column_stack(
    [
        np.full(BINS, 1.5),
        2.0 * _PLACES,
        0.6 * np.exp(-(((_PLACES[:, None] - np.linspace(-1, 1, 7)) / 0.35) ** 2)),
    ]
)
_EASY_P_VALUE = 0.3  # few novel rows have a p-value above this
_LEAST_PRIOR_SHARE = 0.02
_LEAST_TO_JUDGE = 100


def column(frame: pd.DataFrame, name: str) -> Ints:
    """An integer column. An empty frame need not have it."""
    return frame[name].to_numpy(np.int64) if len(frame) else np.zeros(0, np.int64)


def outcomes(rows: pd.DataFrame, rule: RuleName) -> Floats:
    """Each labeled row's outcome for a rule; NaN for a gap."""
    return RULES[rule].outcomes(rows)


def confidence_curve(earlier: pd.DataFrame, rule: RuleName) -> Floats:
    """The chance of a right (or of a novel) label, by confidence bin."""
    prior = logit(CONFIDENCES) if rule == "accuracy" else -logit(CONFIDENCES) - 0.5
    weights = earlier["weight"].to_numpy(np.float64) if "weight" in earlier else 1.0
    return _fit(prior, column(earlier, "confidence_bin"), outcomes(earlier, rule), weights)


@dataclass(frozen=True, eq=False)
class Forecast:
    """What earlier anchors say to expect of a rule's outcomes."""

    curve: Floats  # by confidence bin
    mean: float
    explained: float  # the share of their variance that the curve removes

    @classmethod
    def learned(cls, earlier: pd.DataFrame, rule: RuleName) -> "Forecast":
        curve, y = confidence_curve(earlier, rule), outcomes(earlier, rule)
        known = ~np.isnan(y)
        if known.sum() < _LEAST_TO_JUDGE:
            return cls(curve, 0.85 if rule == "accuracy" else 0.05, 0.3)  # as on the public tables
        y, f = y[known], curve[column(earlier, "confidence_bin")[known]]
        return cls(curve, float(y.mean()), float(1 - (y - f).var() / y.var()) if y.var() else 0.0)

    def of(self, rows: pd.DataFrame) -> Floats:
        """Each anchor's prediction; NaN for an unreadable one."""
        readable = column(rows, "predicted") >= 0
        return np.where(readable, self.curve[column(rows, "confidence_bin") * readable], np.nan)


def risk_curve(rows_by_bin: Floats, past: pd.DataFrame) -> Floats:
    """The chance of a novel label, by risk bin. With no past, the pool's excess of small p-values sets it."""
    easy = P_VALUES > _EASY_P_VALUE
    edge = expit(logit(P_VALUES[easy.sum() - 1 : easy.sum() + 1]).mean())
    excess = 1 - rows_by_bin[easy].sum() / rows_by_bin.sum() / (1 - edge)
    shifts = np.linspace(-14, 6, 81)
    means = np.average(expit(shifts - logit(P_VALUES)[:, None]), axis=0, weights=rows_by_bin)
    prior = np.interp(np.clip(excess, _LEAST_PRIOR_SHARE, 0.9), means, shifts) - logit(P_VALUES)
    # Audits choose rows by this very bin, so their weights would only add noise.
    return _fit(prior, column(past, "risk_bin"), outcomes(past, "novel_mass"), 1.0)


def coverage_curve(risk: Floats, past: pd.DataFrame) -> Floats:
    """The chance of being covered, by decision and then risk bin."""
    priors = {KNOWN: 0.97 * (1 - risk), NOVEL: risk, FALLBACK: 0.7 * (1 - risk)}
    decision, bins, covered = column(past, "decision"), column(past, "risk_bin"), outcomes(past, "coverage")
    return np.concatenate(
        [_fit(logit(priors[d]), bins, covered, 1.0 * (decision == d)) for d in sorted(priors)]
    )


def _fit(prior: Floats, bins: Ints, y: Floats, weights: Floats | float) -> Floats:
    """A smooth logistic curve, shrunk toward the `prior` logits."""
    known = ~np.isnan(y)
    mass = np.broadcast_to(weights, y.shape)[known]
    trials, hits = np.bincount(bins[known], mass, BINS), np.bincount(bins[known], mass * y[known], BINS)
    coefficients = np.zeros(_BASIS.shape[1])
    for _ in range(25):
        chance = expit(prior + _BASIS @ coefficients)
        curvature = _BASIS.T * (trials * chance * (1 - chance)) @ _BASIS + np.eye(len(coefficients))
        step = np.linalg.solve(curvature, _BASIS.T @ (hits - trials * chance) - coefficients)
        # Newton's method overshoots when it starts far from the data.
        coefficients += step / max(1.0, np.abs(_BASIS @ step).max() / 2)
        if np.abs(step).max() < 1e-4:
            break
    return np.asarray(np.clip(expit(prior + _BASIS @ coefficients), *RISK_RANGE))
