"""Agreement with ppi-python, with naive implementations, and between our own estimators."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.optimize import minimize
from scipy.special import expit
from scipy.stats import norm

from cppol.stats.ppi.custom import ppi_solve
from cppol.stats.ppi.means import ppi_mean
from cppol.stats.ppi.quantiles import ppi_quantile
from cppol.stats.ppi.regression import ppi_ols
from tests.stats.ppi.problems import KINDS, population, problem, reference_problem, truth
from tests.stats.ppi.support import ESTIMATORS, REGRESSIONS, at_level, ends, width

# ppi-python 0.2.3 on `reference_problem` at alpha=0.05, by lam. benchmarks/peers.py compares them live.
PEER = {
    ("mean", None): [[-0.018737], [0.03146]],
    ("mean", 1): [[-0.024105], [0.030784]],
    ("quantile", 1): [[0.577859], [0.739242]],
    ("ols", None): [[0.269047, 0.54031, -0.540846], [0.373295, 0.676185, -0.425964]],
    ("ols", 1): [[0.244734, 0.551768, -0.532487], [0.358892, 0.704845, -0.400961]],
    ("logistic", None): [[0.281161, 0.494346, -0.589941], [0.434971, 0.656035, -0.421329]],
    ("logistic", 1): [[0.259714, 0.434276, -0.560454], [0.422865, 0.602998, -0.379487]],
    ("poisson", None): [[0.237217, 0.578773, -0.522311], [0.307664, 0.633228, -0.472692]],
    ("poisson", 1): [[0.237276, 0.574162, -0.52195], [0.323699, 0.639757, -0.460952]],
}
MEANS = {"ols": lambda eta: eta, "logistic": expit, "poisson": np.exp}
LOSSES = {"ols": lambda eta: eta**2 / 2, "logistic": lambda eta: np.logaddexp(0, eta), "poisson": np.exp}


@pytest.mark.parametrize(("kind", "weight"), PEER)
def test_intervals_agree_with_ppi_python(kind, weight):
    ours, theirs = (
        ends(ESTIMATORS[kind](*reference_problem(kind), weight=weight)),
        np.array(PEER[kind, weight]),
    )
    span = theirs[1] - theirs[0]
    assert_allclose(ours[1] - ours[0], span, rtol=0.04)
    # Its least squares subtracts two fits, and its tuned weight is another estimate of the same optimum.
    allowed = 0.25 if kind == "ols" else 0.1 if weight is None else 0.01
    assert (np.abs(ours.mean(axis=0) - theirs.mean(axis=0)) < allowed * span).all()


@pytest.mark.parametrize("kind", REGRESSIONS)
def test_regression_matches_a_general_optimiser_and_a_textbook_sandwich(kind):
    x, y, predicted, pool_x, pool_predicted = data = problem(kind, 3_000, 6_000, np.random.default_rng(0))

    def loss(theta, rows, outcome):
        return np.mean(LOSSES[kind](rows @ theta) - outcome * (rows @ theta))

    def gradients(theta, rows, outcome):
        return rows * (MEANS[kind](rows @ theta) - outcome)[:, None]

    def rectified(f, theta):
        return f(theta, x, y) - 0.7 * f(theta, x, predicted), 0.7 * f(theta, pool_x, pool_predicted)

    def gradient(theta):
        return sum(part.mean(axis=0) for part in rectified(gradients, theta))

    theta = minimize(lambda t: sum(rectified(loss, t)), np.zeros(3), tol=1e-9).x
    bread = np.linalg.inv([(gradient(theta + h) - gradient(theta)) / 1e-6 for h in 1e-6 * np.eye(3)])
    meat = sum(np.cov(part.T) / len(part) for part in rectified(gradients, theta))
    fit = ESTIMATORS[kind](*data, weight=0.7)
    assert_allclose(fit.estimate, theta, atol=1e-5)
    assert_allclose(width(fit), 2 * norm.isf(0.025) * np.sqrt(np.diag(bread @ meat @ bread)), rtol=0.03)


def test_the_mean_with_inclusion_matches_the_papers_row_by_row_terms():
    rng = np.random.default_rng(1)
    _, y, predicted = population("mean", 20_000, rng)
    chance = np.where(predicted > 0, 0.5, 0.1)
    picked = rng.random(20_000) < chance
    terms = predicted + picked / chance * (y - predicted)
    fit = ppi_mean(
        y[picked], predicted[picked], predicted, from_pool=True, inclusion=chance[picked], weight=1
    )
    assert abs(fit.estimate - terms.mean()) < 0.1 * width(fit)
    assert_allclose(width(fit), 2 * 1.96 * terms.std() / np.sqrt(20_000), rtol=0.03)


def test_the_quantile_matches_a_test_at_every_value():
    y, predicted, pool, q = problem("quantile", 1_500, 2_000, np.random.default_rng(2))
    kept = []
    for t in np.sort(np.concatenate([y, predicted, pool])):
        fix, imputed = 1.0 * (y <= t) - (predicted <= t), pool <= t
        if abs(fix.mean() + imputed.mean() - q) <= 1.96 * np.sqrt(fix.var() / 1_500 + imputed.var() / 2_000):
            kept.append(t)
    fit = ppi_quantile(y, predicted, pool, q, weight=1)
    assert_allclose([fit.lower, fit.upper], [kept[0], kept[-1]], atol=0.04 * width(fit)[0])
    assert ppi_quantile(y, predicted, pool, q, weight=0).estimate == np.quantile(y, q, method="inverted_cdf")


@pytest.mark.parametrize("kind", REGRESSIONS)
def test_the_users_psi_reproduces_each_regression(kind):
    data = reference_problem(kind)
    own = ppi_solve(lambda t, x, y: x * (y - MEANS[kind](x @ t))[:, None], *data, start=np.zeros(3))
    built_in = ESTIMATORS[kind](*data)
    assert_allclose(own.estimate, built_in.estimate, atol=1e-6)
    assert_allclose(width(own), width(built_in), rtol=0.01)


def test_the_users_psi_covers_a_mean_and_a_variance():
    def moments(theta, _x, y):
        return np.column_stack([y - theta[0], (y - theta[0]) ** 2 - theta[1]])

    rng = np.random.default_rng(3)
    fits = []
    for _ in range(250):
        x, y, predicted = population("mean", 1_400, rng, columns=1)
        fits.append(
            ppi_solve(moments, x[:400], y[:400], predicted[:400], x[400:], predicted[400:], 0.2, start=[1, 2])
        )
    assert at_level(fits, [truth("mean"), 1])


def test_least_squares_on_a_constant_is_the_mean():
    y, predicted, pool = reference_problem("mean")
    fit = ppi_ols(np.ones((len(y), 1)), y, predicted, np.ones((len(pool), 1)), pool)
    assert_allclose(ends(fit), ends(ppi_mean(y, predicted, pool)), atol=1e-10)


@pytest.mark.parametrize("kind", KINDS)
def test_a_smaller_delta_widens_the_interval_around_the_same_estimate(kind):
    strict, loose = (ESTIMATORS[kind](*reference_problem(kind), delta) for delta in (0.01, 0.2))
    assert np.array_equal(strict.estimate, loose.estimate)
    assert np.all(strict.lower < loose.lower)
    assert np.all(loose.upper < strict.upper)


@pytest.mark.parametrize("kind", REGRESSIONS)
def test_the_units_of_a_column_change_only_its_coefficient(kind):
    x, y, predicted, pool_x, pool = data = reference_problem(kind)
    units = np.array([1, 1e9, 1e-9])
    rescaled = ESTIMATORS[kind](x * units, y, predicted, pool_x * units, pool)
    assert_allclose(ends(rescaled) * units, ends(ESTIMATORS[kind](*data)), rtol=1e-6)


def test_a_raw_timestamp_beside_an_intercept_is_not_singular():
    x, y, predicted, pool_x, pool = data = reference_problem("ols")
    shift = np.array([0, 1.7e7, 0])
    shifted = ppi_ols(x + shift, y, predicted, pool_x + shift, pool, weight=1)
    assert_allclose(ends(shifted)[:, 1:], ends(ppi_ols(*data, weight=1))[:, 1:], rtol=1e-5)
