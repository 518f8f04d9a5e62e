import math

import numpy as np
import pytest

from cppol.stats.ppi.error_budget import ppi_error_budget

METHODS = ("hoeffding", "freedman", "freedman-uniform")
CLEAN = {"psi_bound": 1, "min_inclusion": 0.1, "model_error": 0, "novel_mass_upper": 0}


def budget(rows, delta=0.05, **changes):
    return ppi_error_budget(rows, delta, **CLEAN | changes)


def running_errors(rng, paths, rows, novel_mass=0.0):
    """The error of Eq. 4.1 for a known-class rate of 0.2, when every novel row has y = 1."""
    y = (rng.random((paths, rows)) < 0.2) | (rng.random((paths, rows)) < novel_mass)
    terms = 0.2 + (rng.random((paths, rows)) < 0.1) / 0.1 * (y - 0.2)
    return np.abs(terms.cumsum(axis=1) / np.arange(1, rows + 1) - 0.2)


def test_the_batch_terms_by_hand():
    result = budget(10**6, psi_bound=2, model_error=0.01, novel_mass_upper=0.05, kappa=3, parameters=5)
    assert result.sampling == pytest.approx(6 * 66 * math.sqrt(2 * math.log(200) / 10**6))
    assert (result.model, result.novel) == pytest.approx((0.06, 0.6))
    assert result.total == pytest.approx(result.sampling + 0.66)
    assert budget(10**6).sampling == pytest.approx(0.179, abs=5e-4)


@pytest.mark.parametrize("method", METHODS[1:])
@pytest.mark.parametrize("rows", [1, 30, 10**3, 10**6])
@pytest.mark.parametrize("variance", [0.01, 1.6, 82])
def test_freedmans_tail_at_the_bound_is_within_its_share_of_delta(method, rows, variance):
    result = budget(rows, method=method, variance=variance, parameters=2)
    total_variance, increment = variance * rows, 30
    u = increment * (result.sampling / 2 * rows) / total_variance
    exponent = total_variance / increment**2 * ((1 + u) * math.log1p(u) - u)
    share = 0.05 * (6 / (math.pi * rows) ** 2 if result.guarantee == "time-uniform" else 1)
    assert exponent >= math.log(4 / share)
    if rows == 10**6 and variance > 1:
        assert exponent < 1.01 * math.log(4 / share)


def test_the_default_variance_is_reached_by_the_worst_imputer():
    # Ψ = 1 against an imputed −2, the farthest that the assumptions allow, plus Ψ's own variance of 1.
    values, chances = np.array([-2 + 3 / 0.1, -2]), np.array([0.1, 0.9])
    worst = chances @ (values - chances @ values) ** 2 + 1
    assert budget(500, method="freedman").total == pytest.approx(
        budget(500, method="freedman", variance=worst).total
    )


def test_whole_paths_stay_inside_the_uniform_bound_but_not_one_that_forgets_the_weights():
    errors = running_errors(np.random.default_rng(0), 300, 3_000)

    def crossed(**changes):
        # For a mean the Jacobian is known, so the factor 2 is slack: hold the bound to half its size.
        bound = [budget(t, method="freedman-uniform", **changes).total / 2 for t in range(1, 3_001)]
        return (errors > bound).any(axis=1).mean()

    assert crossed(variance=1.6) <= 0.05
    assert crossed(variance=0.16, min_inclusion=1) > 0.05


@pytest.mark.parametrize("method", METHODS)
def test_novel_rows_need_their_term(method):
    errors = running_errors(np.random.default_rng(1), 3, 1_000_000, novel_mass=0.3)[:, -1]
    assert errors.max() < budget(10**6, method=method, novel_mass_upper=0.3).total < 0.8
    assert errors.min() > budget(10**6, method=method).total


@pytest.mark.parametrize("method", METHODS)
def test_no_rows_bound_nothing(method):
    assert budget(0, method=method).total == math.inf


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"delta": 0}, r"delta must lie in \(0, 1\), got 0"),
        ({"min_inclusion": 0}, r"min_inclusion must .* \(0, 1\], got 0"),
        ({"psi_bound": math.inf}, "psi_bound must be finite"),
        ({"kappa": math.nan}, "kappa must be finite"),
        ({"model_error": 2}, r"model_error must .* \[0, 1\], got 2"),
        ({"novel_mass_upper": 5}, r"novel_mass_upper must lie in \[0, 1\], got 5"),
        ({"method": "batch"}, "method must be one of"),
        ({"variance": 1}, "variance must be None"),
    ],
)
def test_bad_arguments_are_named(changes, message):
    with pytest.raises(ValueError, match=message):
        budget(100, **changes)
