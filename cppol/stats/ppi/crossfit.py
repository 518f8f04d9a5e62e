"""K-fold cross-fitting, for an imputer that must be learned from the same labels."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from cppol.stats import checks
from cppol.stats.ppi.sampling import designs
from cppol.stats.results import Floats, Ints

Predict = Callable[[Floats], ArrayLike]


def cross_fit(
    fit: Callable[[Floats, Floats], Predict],
    x: ArrayLike,
    y: ArrayLike,
    pool_x: ArrayLike,
    *,
    folds: int = 5,
    labeled_rows: ArrayLike | None = None,
    seed: int = 0,
) -> tuple[Floats, Floats]:
    """Return `predicted` and `pool_predicted` for the `ppi_` estimators; no row's label is in its model.

    `fit(x, y)` trains a fresh model and returns its prediction function. Labeled and pool rows are dealt
    at random into `folds` folds, and each fold is predicted by a model of the other folds' labels. If the
    labeled rows are in the pool, give their positions as `labeled_rows`, and then use `from_pool=True`.

    Assumes that the model settles down as labels are added. The asymptotic intervals then keep their
    level. The finite-sample guarantee of `ppi_mean(bounds=...)` does not carry over: it needs a model
    that has seen none of the labels.

    >>> from cppol.stats import ppi_mean
    >>> def line(x, y):
    ...     slope = np.linalg.lstsq(x, y)[0]
    ...     return lambda rows: rows @ slope
    >>> rng = np.random.default_rng(0)
    >>> x, pool_x = rng.normal(1, 1, (200, 2)), rng.normal(1, 1, (20_000, 2))
    >>> y = x @ [1, 2] + rng.normal(0, 0.2, 200)
    >>> round(ppi_mean(y, *cross_fit(line, x, y, pool_x)).estimate, 1)
    3.0
    """
    labels = checks.numbers("y", y)
    design, pool_design = designs(x, labels, pool_x)
    folds = min(checks.count("folds", folds, least=2), len(labels))
    rng = np.random.default_rng(checks.count("seed", seed))
    positions = None if labeled_rows is None else _positions(labeled_rows, labels, len(pool_design))
    predicted, pool_predicted = np.zeros(len(labels)), np.zeros(len(pool_design))
    if folds < 2:
        return predicted, pool_predicted

    # Pool rows get one model each, in the labeled rows' proportions. An average of the models would be
    # smoother than the labeled rows' predictions, which biases a quantile or any Ψ not linear in y.
    fold = rng.permutation(len(labels)) % folds
    pool_fold = fold[rng.permutation(len(pool_design)) % len(labels)]
    for k in range(folds):
        predict = fit(design[fold != k], labels[fold != k])
        if not callable(predict):
            raise ValueError(
                f"fit must return a function such as model.predict, got {type(predict).__name__}"
            )
        predicted[fold == k] = _predictions(predict, design[fold == k])
        if (pool_fold == k).any():
            pool_predicted[pool_fold == k] = _predictions(predict, pool_design[pool_fold == k])
    if positions is not None:
        pool_predicted[positions] = predicted
    return predicted, pool_predicted


def _positions(labeled_rows: ArrayLike, y: Floats, pool_rows: int) -> Ints:
    given = checks.numbers("labeled_rows", labeled_rows, within=(0, pool_rows - 1))
    checks.same_length(y=y, labeled_rows=given)
    positions = given.astype(np.int64)
    if (positions != given).any() or len(np.unique(positions)) < len(positions):
        raise ValueError(f"labeled_rows must be distinct whole numbers in [0, {pool_rows - 1}], got {given}")
    return positions


def _predictions(predict: Predict, x: Floats) -> Floats:
    predictions = checks.numbers("the predictions of fit's model", predict(x))
    checks.same_length(x=x, predictions=predictions)
    return predictions
