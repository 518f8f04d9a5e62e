"""Too little data gives a wide answer with a note, and bad arguments an error that names them."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

from cppol.stats.ppi.custom import ppi_solve
from cppol.stats.ppi.means import ppi_mean
from cppol.stats.ppi.quantiles import ppi_quantile
from cppol.stats.ppi.regression import ppi_logistic, ppi_ols, ppi_poisson
from cppol.stats.sampling.bounded_mean import bounded_mean
from tests.stats.ppi.problems import KINDS, arguments, population, problem
from tests.stats.ppi.support import ESTIMATORS, REGRESSIONS, ends, valid, width


def rows(kind, size=600):
    return population(kind, size, np.random.default_rng(0))


def run(kind, x, y, predicted, labels=100, **options):
    return ESTIMATORS[kind](*arguments(kind, x, y, predicted, slice(labels), slice(labels, None)), **options)


def unbounded(fit):
    return np.all(fit.lower == -np.inf) and np.all(fit.upper == np.inf)


@pytest.mark.parametrize("labels", [0, 1, 2, 9])
@pytest.mark.parametrize("kind", KINDS)
def test_a_few_labels_bound_nothing(kind, labels):
    fit = run(kind, *rows(kind), labels)
    assert unbounded(fit)
    assert f"needs at least {12 if kind in REGRESSIONS else 10}" in fit.note


def test_one_heavy_label_among_many_counts_as_few():
    fit = run("mean", *rows("mean"), inclusion=np.r_[1e-4, np.full(99, 0.5)])
    assert unbounded(fit)
    assert "100 labels count as 1.04" in fit.note


@pytest.mark.parametrize("value", [0, 1])
@pytest.mark.parametrize("kind", KINDS)
def test_constant_labels_bound_nothing(kind, value):
    x, y, predicted = rows(kind)
    fit = run(kind, x, np.full_like(y, value), predicted)
    assert unbounded(fit)
    assert "labels are equal" in fit.note


@pytest.mark.parametrize("weight", [None, 1])
@pytest.mark.parametrize("kind", KINDS)
def test_a_constant_prediction_or_no_pool_leaves_the_labels_alone(kind, weight):
    x, y, predicted = rows(kind)
    alone = ends(run(kind, x, y, predicted, weight=0))
    for fit in (
        run(kind, x, y, np.full_like(y, 0.1), weight=weight),
        run(kind, x[:100], y[:100], predicted[:100], weight=weight),
        run(kind, x[:101], y[:101], predicted[:101], weight=weight),
    ):
        assert_allclose(ends(fit), alone)
        assert "labels alone" in fit.note


def test_a_prediction_with_no_error_seen_allows_for_unseen_ones():
    _, y, _ = rows("logistic", 1_000_000)
    fit = ppi_mean(y[:100], y[:100], y[100:])
    assert_allclose(width(fit), 2 * np.log(40) / 100, rtol=0.01)
    assert "unseen" in fit.note


@pytest.mark.parametrize("kind", REGRESSIONS)
def test_a_singular_design_says_so(kind):
    x, y, predicted = rows(kind)
    with pytest.raises(ValueError, match="singular: x has 4 columns but rank 3"):
        run(kind, np.column_stack([x, x[:, 1] / 3 - x[:, 2]]), y, predicted)
    x[100:, 2] = 0
    with pytest.raises(ValueError, match="singular: pool_x has 3 columns but rank 2"):
        run(kind, x, y, predicted)


@pytest.mark.parametrize("seed", range(10))
def test_separated_labels_bound_nothing(seed):
    x, y, predicted = population("logistic", 600, np.random.default_rng(seed))
    group = np.column_stack([x, np.arange(600) % 10 == 0])
    for kind, design, labels in [
        ("logistic", x, x[:, 1] > 0),
        ("logistic", group, np.maximum(y, group[:, 3])),
        ("logistic", group, y * (1 - group[:, 3])),
        ("poisson", group, y * (1 - group[:, 3])),
    ]:
        fit = run(kind, design, labels, predicted)
        assert unbounded(fit)
        assert "separates" in fit.note


def test_a_strong_effect_and_huge_counts_are_not_taken_for_separation():
    rng = np.random.default_rng(0)
    x = np.column_stack([np.ones(6_000), rng.normal(size=6_000)])
    for kind, y, slope in [
        ("logistic", rng.logistic(size=6_000) < 30 * x[:, 1], 30),
        ("poisson", rng.poisson(np.exp(8 + 3 * x[:, 1])), 3),
    ]:
        assert run(kind, x, y, y, 3_000).estimate[1] == pytest.approx(slope, rel=0.2)


def test_predictions_that_leave_no_root_are_set_aside():
    x, y, predicted = rows("logistic")
    predicted[100:] += 5
    fit = run("logistic", x, y, predicted, weight=1)
    assert_allclose(ends(fit), ends(run("logistic", x, y, predicted, weight=0)))
    assert "no root" in fit.note


def test_an_exact_fit_and_a_column_with_one_label_are_not_certain():
    x, y, predicted = rows("ols")
    assert unbounded(run("ols", x, x @ [1, 2, 3], predicted))
    fit = run("ols", np.column_stack([x, np.arange(600) % 100 == 0]), y, predicted)
    assert np.isinf(width(fit)).tolist() == [False, False, False, True]
    assert "[3] rest on a single label" in fit.note


@pytest.mark.parametrize(("kind", "value"), [("ols", 0), ("ols", 1), ("poisson", 2)])
def test_a_group_whose_labels_are_all_equal_is_not_certain(kind, value):
    _, y, predicted = rows(kind)
    groups = np.eye(3)[np.arange(600) % 3]
    fit = run(kind, groups, np.where(groups[:, 1], value, y), predicted)
    assert np.isinf(width(fit)).tolist() == [False, True, False]


def test_a_psi_that_fits_exactly_is_not_certain():
    x, _, predicted = rows("ols")
    data = arguments("ols", x, 0.1 * (x[:, 1] + 5), predicted, slice(100), slice(100, None))
    assert unbounded(ppi_solve(lambda t, x, y: y - t * (x[:, 1] + 5), *data, start=[1]))


@settings(max_examples=150, derandomize=True, deadline=None, database=None)
@given(
    st.sampled_from(KINDS),
    st.integers(0, 40),
    st.integers(0, 40),
    st.sampled_from([None, 0, 0.5, 1]),
    st.booleans(),
    st.integers(0, 10**6),
)
def test_any_small_problem_gives_an_ordered_interval_or_a_reason(kind, labels, extra, weight, inside, seed):
    rng = np.random.default_rng(seed)
    pool = slice(0 if inside else labels, None)
    data = arguments(kind, *population(kind, labels + extra, rng), slice(labels), pool)
    fit = ESTIMATORS[kind](*data, weight=weight, from_pool=inside, inclusion=rng.uniform(0.3, 1, labels))
    assert np.all(fit.lower < fit.upper)
    assert fit.note or np.isfinite(ends(fit)).all()
    assert fit.estimate is None or np.all((fit.lower <= fit.estimate) & (fit.estimate <= fit.upper))


def test_bounds_give_the_finite_sample_interval():
    _, y, predicted = rows("logistic")
    fit = ppi_mean(y[:100], predicted[:100], predicted, 0.1, (0, 1), from_pool=True, seed=3)
    assert fit == bounded_mean(y[:100], predicted[:100], predicted, 0.1, (0, 1), from_pool=True, seed=3)
    assert fit.guarantee == "finite-sample"
    for labels in (0, 1, 100):
        fit = ppi_mean(np.ones(labels), np.ones(labels), np.ones(500), bounds=(0, 1))
        assert 0 <= fit.lower < 0.99 < fit.upper <= 1


def test_the_bounded_mean_covers_a_1_percent_rate_from_100_labels():
    rng = np.random.default_rng(1)
    fits = []
    for _ in range(100):
        risk = rng.beta(0.2, 19.8, 2_100)
        fits.append(ppi_mean(rng.random(100) < risk[:100], risk[:100], risk[100:], bounds=(0, 1)))
    assert valid(fits, 0.01)
    assert np.median([fit.upper for fit in fits]) < 0.1


Y, X = [0.0, 1.0], [[1.0], [2.0]]


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: ppi_mean([0, np.nan], Y, Y), r"y must be finite .* got NaN at index \[1\]"),
        (lambda: ppi_mean(Y, Y, [np.inf]), "pool_predicted must be finite .* got inf"),
        (lambda: ppi_mean(Y, [1], Y), "y has 2, predicted has 1"),
        (lambda: ppi_mean(Y, Y, Y, 1), r"delta must lie in \(0, 1\), got 1"),
        (lambda: ppi_mean(Y, Y, Y, weight=2), r"weight must lie in \[0, 1\], got 2"),
        (lambda: ppi_mean(Y, Y, Y, inclusion=[0, 1]), r"inclusion must lie in \(0, 1\], got 0"),
        (lambda: ppi_mean(Y, Y, Y, inclusion=[1]), "y has 2, inclusion has 1"),
        (lambda: ppi_mean(Y, Y, [1], from_pool=True), "must include the labeled rows"),
        (lambda: ppi_mean(Y, Y, Y, bounds=(1, 0)), r"bounds must be \(low, high\) .* got \(1, 0\)"),
        (lambda: ppi_mean(Y, Y, Y, bounds=(0, 0.5)), r"y must .* \[0, 0.5\], got 1"),
        (lambda: ppi_mean(Y, Y, Y, bounds=(0, 1), inclusion=[1, 1]), "design_audit and use audit_interval"),
        (lambda: ppi_mean(Y, Y, Y, bounds=(0, 1), weight=1), "weight must be None with bounds"),
        (lambda: ppi_quantile(Y, Y, Y, 50), r"q must lie in \(0, 1\), got 50"),
        (lambda: ppi_quantile(Y, Y, Y, 0.5, 0), r"delta must lie in \(0, 1\), got 0"),
        (lambda: ppi_ols(X, Y, Y, X, Y, np.nan), r"delta must lie in \(0, 1\), got nan"),
        (lambda: ppi_ols(Y, Y, Y, X, Y), r"x must have 2 dimension\(s\)"),
        (lambda: ppi_ols([[], []], Y, Y, [[], []], Y), "x must have at least 1 column"),
        (lambda: ppi_ols(X, Y, Y, X, [1]), "pool_x has 2, pool_predicted has 1"),
        (lambda: ppi_ols(X, Y, Y, np.eye(2), Y), "x has 1, pool_x has 2"),
        (lambda: ppi_logistic(X, [-1, 1], Y, X, Y), r"y must .* \[0, 1\], got -1"),
        (lambda: ppi_poisson(X, [-1, 1], Y, X, Y), r"y must .* \[0, inf\], got -1"),
    ],
)
def test_bad_arguments_are_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()


@pytest.mark.parametrize(
    ("psi", "message"),
    [
        (lambda t, x, y: x, r"psi must return shape \(100, 1\)"),
        (lambda t, x, y: y * np.nan, r"psi\(start, x, y\) must be finite"),
        (lambda t, x, y: (y <= t) - 0.5, "singular at start"),
    ],
)
def test_a_bad_psi_is_named(psi, message):
    with pytest.raises(ValueError, match=message):
        ppi_solve(psi, *problem("ols", 100, 100, np.random.default_rng(0)), start=[0])


def test_a_psi_without_a_root_or_without_labels_bounds_nothing():
    for labels, note in [(100, "no root"), (2, "too few")]:
        data = problem("ols", labels, 100, np.random.default_rng(0))
        fit = ppi_solve(lambda t, x, y: t**2 + y**2, *data, start=[1])
        assert unbounded(fit)
        assert note in fit.note
