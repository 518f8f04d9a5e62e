"""Simulated problems with known answers and a biased imputer, shared with the benchmarks."""

import numpy as np
from scipy.special import expit, ndtri

COEFFICIENTS = np.array([0.3, 0.6, -0.5, 0.2, 0.0])
Q = 0.75
KINDS = ("mean", "quantile", "ols", "logistic", "poisson")


def truth(kind, columns=3):
    return {"mean": 0.0, "quantile": ndtri(Q)}.get(kind, COEFFICIENTS[:columns])


def population(kind, rows, rng, columns=3):
    """Features with an intercept, labels and predictions."""
    x = np.column_stack([np.ones(rows), rng.normal(size=(rows, columns - 1))])
    eta = x @ COEFFICIENTS[:columns]
    if kind == "logistic":
        y = rng.random(rows) < expit(eta)
        return x, y * 1.0, (y ^ (rng.random(rows) < 0.07)) * 1.0
    if kind == "poisson":
        y = rng.poisson(np.exp(eta)) * 1.0
        return x, y, y + rng.poisson(0.3, rows)
    if kind == "ols":
        y = eta + rng.normal(size=rows) * (1 + np.abs(x[:, 1]))
        return x, y, y + 0.5 + 0.3 * x[:, 2] + rng.normal(0, 0.6, rows)
    y = rng.normal(size=rows)
    return x, y, y + 0.1 + rng.normal(0, 0.3, rows)


def arguments(kind, x, y, predicted, labeled, pool):
    """The positional arguments, up to delta, of our estimator and of ppi-python's."""
    if kind == "mean":
        return y[labeled], predicted[labeled], predicted[pool]
    if kind == "quantile":
        return y[labeled], predicted[labeled], predicted[pool], Q
    return x[labeled], y[labeled], predicted[labeled], x[pool], predicted[pool]


def problem(kind, labels, pool_rows, rng, columns=3):
    """Arguments for labeled rows that are separate from the pool."""
    rows = population(kind, labels + pool_rows, rng, columns)
    return arguments(kind, *rows, slice(labels), slice(labels, None))


def reference_problem(kind):
    """The data on which we are compared with ppi-python."""
    return problem(kind, 1_000, 10_000, np.random.default_rng(2026))
