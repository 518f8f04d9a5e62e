"""Quantiles and regressions of the user's metrics, from tonight's random anchors and the pool's predictions.

They are asymptotic, so they are withheld on few labels, and decide nothing.
"""

import math
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd
import scipy

from cppol import phrases
from cppol.config import INTERCEPT, Config, Fit, Metric
from cppol.records.estimates import Estimate, Fitted, Span
from cppol.stats.ppi.glm import LEAST_SQUARES, LOGISTIC, POISSON, fit_glm
from cppol.stats.ppi.quantiles import ppi_quantile
from cppol.stats.results import Bools, Floats

_FAMILIES = {"least-squares": LEAST_SQUARES, "logistic": LOGISTIC, "poisson": POISSON}
_FEWEST = 50  # effective labels
_BEYOND_QUANTILE, _PER_TERM, _UNUSUAL_PER_TERM = 5, 25, 10
_LUCK = 5  # standard errors by which Σ 1/π may miss the number of anchors
_UNLIKELY = 0.001


class _RefusedError(Exception):
    """Why a fit gives no figure, as a sentence for the user."""


@dataclass(frozen=True, eq=False)
class _Rows:
    """In the metric's own units. The first column of each design is the intercept."""

    x: Floats
    y: Floats  # NaN for a gap
    predicted: Floats
    chances: Floats
    pool_x: Floats
    pool_predicted: Floats  # empty, to use the labels alone

    def alone(self) -> "_Rows":
        return replace(self, pool_x=self.pool_x[:0], pool_predicted=self.pool_predicted[:0])

    def only(self, kept: Bools) -> "_Rows":
        return replace(
            self, x=self.x[kept], y=self.y[kept], predicted=self.predicted[kept], chances=self.chances[kept]
        )


def fit_all(
    config: Config, metrics: Mapping[str, Metric], anchors: pd.DataFrame | None, pool: pd.DataFrame
) -> dict[str, Fitted]:
    """`metrics` are those that the scan has, and `pool` is as in `cppol.scan.fit_rows`."""
    found = {}
    for name, fit in config.estimates.fits.items():
        title = (
            f"the {fit.q:g} quantile of {fit.metric}" if fit.q else f"{fit.kind} regression of {fit.metric}"
        )
        try:
            terms = _terms(fit, metrics.get(fit.metric), anchors, pool, config.novel_mass.delta)
            found[name] = Fitted(title=title, terms=terms)
        except _RefusedError as refusal:
            found[name] = Fitted(title=title, refused=str(refusal))
    return found


def _terms(
    fit: Fit, metric: Metric | None, anchors: pd.DataFrame | None, pool: pd.DataFrame, delta: float
) -> dict[str, Estimate]:
    if anchors is None:
        raise _RefusedError("It needs `random` anchors of this night that passed the data checks.")
    needed = {f"feature:{name}" for name in fit.features}
    needed |= {f"inclusion:{fit.inclusion}"} if fit.inclusion else set()
    if metric is None or not needed.issubset(anchors):
        raise _RefusedError("The night was scanned without its columns: `cppol backfill` reads them.")
    rows, blanks, notes = _rows(fit, metric, anchors[anchors["predicted"] >= 0], pool)
    gaps = np.isnan(rows.y)
    _require_enough(fit, rows.only(~gaps))
    solve = _quantile if fit.kind == "quantile" else _regression
    ends = solve(fit, rows, metric.bounds, delta)
    alone = solve(fit, rows.alone(), metric.bounds, delta) if len(rows.pool_predicted) else ends
    if gaps.any():
        notes.append(f"{phrases.plural(int(gaps.sum()), 'blank value')} took the worst case.")
    names = ["quantile"] if fit.kind == "quantile" else [INTERCEPT, *fit.features]
    about = "the pool's rows" if anchors["from_pool"].all() else "the day's traffic"
    return {
        name: Estimate(
            estimate=min(max(estimate, lower), upper),
            lower=lower,
            upper=upper,
            labels=int((~gaps).sum()),
            gaps=int(gaps.sum()),
            guarantee="asymptotic",
            method=f"ppi-{fit.kind}" if len(rows.pool_predicted) else fit.kind,
            delta=delta,
            about=about + (", where every feature has a number" if blanks else ""),
            labels_only=Span(lower=alone_lower, upper=alone_upper),
            note=" ".join(notes),
        )
        for name, (lower, upper, estimate), (alone_lower, alone_upper, _) in zip(
            names, ends.T.tolist(), alone.T.tolist(), strict=True
        )
    }


def _rows(
    fit: Fit, metric: Metric, anchors: pd.DataFrame, pool: pd.DataFrame
) -> tuple[_Rows, bool, list[str]]:
    """The rows that have every feature, whether any lacks one, and notes."""
    low, high = metric.bounds
    digits = 12 - math.ceil(math.log10(max(abs(low), abs(high))))

    def values(frame: pd.DataFrame, name: str) -> Floats:
        """Stored values are scaled to [0, 1]. Rounding makes a whole number whole again."""
        stored = frame[name].to_numpy(np.float64) if name in frame else np.zeros(len(frame))
        return np.clip((low + (high - low) * stored).round(digits), low, high)

    def design(frame: pd.DataFrame) -> Floats:
        features = frame.reindex(columns=[f"feature:{name}" for name in fit.features])
        return np.column_stack([np.ones(len(frame)), features.to_numpy(np.float64)])

    y, x, predicted = values(anchors, f"metric:{fit.metric}"), design(anchors), f"predicted:{fit.metric}"
    for name, feature in zip(fit.features, x.T[1:], strict=True):
        if np.isnan(feature).all():
            raise _RefusedError(f"No anchor has a number in the column {name!r}.")
    chances = _chances(fit.inclusion, anchors, y) if fit.inclusion else np.ones(len(y))
    pool = pool if predicted in pool else pool[:0]
    pool_x = design(pool)
    whole, pool_whole = (np.isnan(table).sum(axis=1) == 0 for table in (x, pool_x))
    rows = _Rows(
        x, y, values(anchors, predicted), chances, pool_x[pool_whole], values(pool, predicted)[pool_whole]
    ).only(whole & ~np.isnan(chances))
    if _differ(whole, pool_whole):
        note = "The features are blank more often in the pool or in the anchors, so the pool is not used."
        return rows.alone(), not whole.all(), [note]
    return rows, not (whole.all() and pool_whole.all()), []


def _differ(one: Bools, other: Bools) -> bool:
    """Whether the two shares differ by more than luck, by Fisher's test."""
    if one.all() and other.all():
        return False
    law = len(one) + len(other), int(one.sum() + other.sum()), len(one)
    return bool(
        min(scipy.stats.hypergeom.cdf(one.sum(), *law), scipy.stats.hypergeom.sf(one.sum() - 1, *law))
        < _UNLIKELY
    )


def _chances(column: str, anchors: pd.DataFrame, y: Floats) -> Floats:
    """NaN for an anchor that was not picked. Weights that are scaled to sum to 1 would hide wrong chances."""
    chances = anchors[f"inclusion:{column}"].to_numpy(np.float64)
    picked = chances[~np.isnan(chances)]
    if lacking := int((np.isnan(chances) & ~np.isnan(y)).sum()):
        count = phrases.plural(lacking, "anchor has", "anchors have")
        raise _RefusedError(f"{count} a value of the metric, and no chance in the column {column!r}.")
    if len(bad := picked[(picked < 1e-9) | (picked > 1)]):
        raise _RefusedError(f"The column {column!r} must hold chances above 0 and up to 1, not {bad[0]:g}.")
    reached, luck = np.sum(1 / picked), math.sqrt(np.sum((1 - picked) / picked**2))
    if len(picked) and abs(reached - len(y)) > _LUCK * luck + 1:
        raise _RefusedError(
            f"By the chances in {column!r}, the picked anchors stand for {reached:,.0f} of {len(y):,}. Every "
            "anchor needs some chance, and the column must be blank for those that were not picked."
        )
    return chances


def _require_enough(fit: Fit, rows: _Rows) -> None:
    """Unequal weights count as the uniform sample that is as informative (Kish)."""
    weights, terms = 1 / rows.chances, rows.x.shape[1]
    effective = round(weights.sum() ** 2 / (weights @ weights), 6) if len(weights) else 0
    needed = math.ceil(round(_BEYOND_QUANTILE / min(fit.q, 1 - fit.q), 6)) if fit.q else _PER_TERM * terms
    if effective < (needed := max(needed, _FEWEST)):
        weighted = f", which count as {effective:,.0f} by their weights" if effective < len(weights) else ""
        raise _RefusedError(
            f"Too few labels: it has {len(weights):,}{weighted}, and needs {needed:,} in one night."
        )
    usual = np.unique(rows.y, return_counts=True)[1].max()
    if (unusual := len(rows.y) - usual) < (needed := 1 if fit.q else _UNUSUAL_PER_TERM * terms):
        raise _RefusedError(
            f"Too few labels differ from the commonest value: it has {unusual:,}, and needs {needed:,}."
        )


def _quantile(fit: Fit, rows: _Rows, bounds: tuple[float, float], delta: float) -> Floats:
    """Lower end, upper end and estimate, as a column. An end that no label bounds is the metric's own."""

    def solve(rows: _Rows) -> Floats:
        assert fit.q
        found = ppi_quantile(
            rows.y, rows.predicted, rows.pool_predicted, fit.q, delta, inclusion=rows.chances
        )
        if found.estimate is None:
            raise _RefusedError("The labels, with their gaps, show too little spread.")
        return np.clip([[found.lower], [found.upper], [found.estimate]], *bounds)

    return _with_gaps(solve, rows, bounds, lambda _: np.ones((1, len(rows.y)), np.bool_))


def _regression(fit: Fit, rows: _Rows, bounds: tuple[float, float], delta: float) -> Floats:
    """Lower ends, upper ends and estimates, with a column for each term."""
    family = _FAMILIES[fit.kind]

    def solve(rows: _Rows) -> Floats:
        data = rows.x, rows.y, rows.predicted, rows.pool_x, rows.pool_predicted
        try:
            found = fit_glm(family, *data, delta, from_pool=False, inclusion=rows.chances, weight=None)
        except ValueError:
            raise _RefusedError(
                "A feature is constant among the labeled anchors or in the pool, or the others determine it."
            ) from None
        if found.estimate is None or not np.isfinite([found.lower, found.upper]).all():
            raise _RefusedError(
                "A coefficient has no bounds: a feature separates the labels, or too few rows have it."
            )
        return np.array([found.lower, found.upper, found.estimate])

    def rises(coefficients: Floats) -> Bools:
        """The sign of each label's pull on each coefficient; exact for least squares on the labels alone."""
        x = rows.x / np.abs(rows.x).max(axis=0)
        with np.errstate(over="ignore"):
            slopes = np.minimum(family.curvature(family.mean(rows.x @ coefficients)), 1e100) / rows.chances
        pull: Floats = np.linalg.pinv(np.sqrt(slopes)[:, None] * x)
        return pull > 0

    return _with_gaps(solve, rows, bounds, rises)


def _with_gaps(
    solve: Callable[[_Rows], Floats],
    rows: _Rows,
    bounds: tuple[float, float],
    rises: Callable[[Floats], Bools],
) -> Floats:
    """Moves each end out to where the gaps, each at one of the metric's bounds, push it furthest.

    `rises` gives, from the estimates, whether each term rises with each row's label.
    """
    gaps = np.isnan(rows.y)
    ends = solve(rows.only(~gaps))
    for term, up in enumerate(rises(ends[2]) if gaps.any() else ()):
        for side, outer, high in ((0, min, ~up), (1, max, up)):
            filled = replace(rows, y=np.where(gaps, np.where(high, bounds[1], bounds[0]), rows.y))
            ends[side, term] = outer(ends[side, term], solve(filled)[side, term])
    return ends
