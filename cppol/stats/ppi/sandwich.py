"""Tune the imputer's weight, solve the estimating equation, and put sandwich intervals around its root."""

from dataclasses import replace

import numpy as np
import scipy

from cppol.stats.ppi.equation import Equation
from cppol.stats.ppi.sampling import ABOUT
from cppol.stats.results import Bools, Floats, Intervals


def unbounded(parameters: int, method: str, delta: float, note: str) -> Intervals:
    ends = np.full(parameters, np.inf)
    return Intervals(-ends, ends, method, "asymptotic", delta, ABOUT, note=note)


def sandwich(
    equation: Equation,
    pilot: tuple[Floats, Floats],
    basis: Floats,
    leverage: Floats,
    pull: Floats,
    method: str,
    delta: float,
) -> Intervals:
    """Intervals for `basis` @ θ, from the labels-only root and inverse Jacobian in `pilot`.

    `pull`, parameters by labeled rows, is how strongly each parameter depends on each row, in any units.
    """
    sampling = equation.sampling
    weight, note = sampling.weight, sampling.note
    if weight is None:
        weight = _tuned(equation, pilot[0], basis @ pilot[1])
    root = equation.root(pilot[0], weight) if weight else pilot
    if root is None:
        root, weight = pilot, 0.0
        note = "the equation has no root with these predictions, so the interval uses the labels alone"
    theta, inverse = root
    with_pool = weight > 0 and not sampling.from_pool
    observed, imputed, on_pool = _influence(equation, theta, basis @ inverse, with_pool=with_pool)
    pool_noise = weight**2 * sampling.pool_noise(sampling.weights @ imputed**2, on_pool)

    # A fit shrinks its own residuals (the HC3 correction); the pool takes over λ of each row's pull.
    shrinkage = 1 - (1 - weight) * leverage - weight * sampling.weights
    terms = sampling.noise[:, None] * (observed - weight * imputed) ** 2
    floor = pool_noise
    if sampling.from_pool:
        terms += sampling.weights[:, None] * observed**2 / sampling.pool_rows
        floor = sampling.weights @ observed**2 / sampling.pool_rows
    terms /= shrinkage[:, None] ** 2
    variance = terms.sum(axis=0) + pool_noise
    most = np.minimum(sampling.effective_labels - len(theta), _support(pull * sampling.weights) - 1)
    margin = -scipy.special.stdtrit(_freedom(terms, variance, np.maximum(most, 1)), delta / 2) * np.sqrt(
        variance
    )

    # n labels can all miss an error that strikes log(2/δ)/n of rows, and the pool's noise comes on top.
    unseen = weight * np.log(2 / delta) * np.sqrt(sampling.heavy_noise) * _error_size(observed, imputed)
    unseen = np.where(unseen > 0, np.hypot(unseen, scipy.special.ndtri(delta / 2) * np.sqrt(floor)), 0)
    if (unseen > margin).any():
        note = "the labels show few or no errors of the prediction, so the interval allows for unseen ones"
    margin = np.maximum(margin, unseen)
    estimate = basis @ theta
    flat = ~(margin > 1e-14 * np.abs(estimate))
    if flat.any():
        margin[flat] = np.inf
        note = f"the labels show no spread for parameter(s) {np.flatnonzero(flat).tolist()}: label more rows"
    return Intervals(estimate - margin, estimate + margin, method, "asymptotic", delta, ABOUT, estimate, note)


def free_unmeasured(fit: Intervals, pull: Floats, residuals: Floats, lone: Bools) -> Intervals:
    """Unbound the coefficients whose noise the labels cannot show; `pull` is coefficients by rows.

    Those are the ones that depend on a row that the fit must pass through, or only on rows that it does.
    """
    depends = pull > 1e-6 * pull.max(axis=1, keepdims=True)
    free = depends[:, lone].any(axis=1) | ~depends[:, residuals > 1e-9 * residuals.max()].any(axis=1)
    if not free.any():
        return fit
    return replace(
        fit,
        lower=np.where(free, -np.inf, fit.lower),
        upper=np.where(free, np.inf, fit.upper),
        note=f"coefficient(s) {np.flatnonzero(free).tolist()} rest on a single label or on equal ones: "
        "label more such rows",
    )


def _influence(
    equation: Equation, theta: Floats, inverse: Floats, *, with_pool: bool
) -> tuple[Floats, Floats, Floats]:
    """Each labeled row's centred pull on θ, by label and by prediction; and Var(Ψ̂) on the pool."""
    sampling = equation.sampling
    observed, imputed = (psi(theta) @ inverse.T for psi in (equation.observed, equation.imputed))
    observed -= sampling.weights @ observed
    imputed -= sampling.weights @ imputed
    on_pool = np.zeros(len(theta))
    if with_pool:
        on_pool = np.diag(inverse @ equation.pool_covariance(theta) @ inverse.T)
    return observed, imputed, on_pool


def _tuned(equation: Equation, theta: Floats, inverse: Floats) -> float:
    """The λ in [0, 1] that minimises the variances, each relative to the labels' own so that units cancel."""
    observed, imputed, on_pool = _influence(equation, theta, inverse, with_pool=True)
    sampling = equation.sampling
    noise, on_labels = sampling.noise, sampling.weights @ imputed**2
    # Spread that only the pool shows comes from wild predictions, whose bias no label can correct.
    unchecked = noise.sum() * np.maximum(on_pool - on_labels, 0)
    alone = noise @ observed**2
    alone[alone == 0] = np.inf
    gain = np.sum(noise @ (observed * imputed) / alone)
    cost = np.sum((noise @ imputed**2 + unchecked + sampling.pool_noise(on_labels, on_pool)) / alone)
    return float(np.clip(gain / cost, 0, 1)) if cost > 0 else 0.0


def _support(pull: Floats) -> Floats:
    """How many rows each parameter rests on. Their residuals cannot tell: a few may agree by chance."""
    squares = (pull / pull.max(axis=1, keepdims=True)) ** 2
    rows: Floats = squares.sum(axis=1) ** 2 / np.sum(squares**2, axis=1)
    return rows


def _freedom(terms: Floats, variance: Floats, most: Floats) -> Floats:
    """Satterthwaite's degrees of freedom, which are few where a few rows carry the variance."""
    shares = terms / np.where(variance > 0, variance, 1)
    freedom: Floats = 2 / np.maximum(len(terms) * shares.var(axis=0), 2 / most)
    return freedom


def _error_size(observed: Floats, imputed: Floats) -> Floats:
    """The labels' range where errors come in whole steps or none was seen, and 0 elsewhere."""
    span = np.ptp(observed, axis=0)
    two_valued = ((observed == observed.min(axis=0)) | (observed == observed.max(axis=0))).all(axis=0)
    flawless = np.ptp(observed - imputed, axis=0) <= 1e-6 * span
    return np.where(two_valued | flawless, span, 0.0)
