import numpy as np
import pytest

from cppol.stats.ppi.crossfit import cross_fit
from cppol.stats.ppi.means import ppi_mean
from cppol.stats.ppi.quantiles import ppi_quantile
from tests.stats.ppi.support import at_level, valid, width


def nearest(x, y):
    """Copies the label of the next row along the first column: on its training rows it makes no error."""
    order = np.argsort(x[:, 0])
    return lambda rows: y[order][np.searchsorted(x[order, 0], rows[:, 0]).clip(max=len(y) - 1)]


def sample(rng, labels=300, pool_rows=3_000):
    x = rng.normal(size=(labels + pool_rows, 1))
    return x[:labels], x[:labels, 0] + rng.normal(0, 0.3, labels), x[labels:]


def test_cross_fitting_covers_and_gains_where_fitting_on_all_the_labels_misses():
    rng = np.random.default_rng(0)
    means, medians, overfitted, alone = [], [], [], []
    for _ in range(400):
        x, y, pool_x = sample(rng)
        predictions = cross_fit(nearest, x, y, pool_x)
        means.append(ppi_mean(y, *predictions, 0.2))
        medians.append(ppi_quantile(y, *predictions, 0.5, 0.2))
        model = nearest(x, y)
        overfitted.append(ppi_quantile(y, model(x), model(pool_x), 0.5, 0.2))
        alone.append(2 * 1.28 * y.std() / np.sqrt(len(y)))
    assert at_level(means, 0)
    assert at_level(medians, 0)
    assert not valid(overfitted, 0)
    assert np.mean([width(fit) for fit in means]) < 0.6 * np.mean(alone)


def test_no_row_is_predicted_by_a_model_that_saw_it():
    def remembers(x, _y):
        return lambda rows: np.isin(rows[:, 0], x[:, 0])

    pool_x, picked = np.arange(100.0)[:, None], np.arange(3, 100, 4)
    predicted, pool = cross_fit(remembers, pool_x[picked], picked, pool_x, labeled_rows=picked)
    assert not predicted.any()
    assert not pool.any()
    assert cross_fit(remembers, pool_x[picked], picked, pool_x)[1].any()


def test_the_seed_fixes_the_folds():
    data = sample(np.random.default_rng(1))
    first, again, other = (cross_fit(nearest, *data, seed=seed)[1] for seed in (0, 0, 1))
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


@pytest.mark.parametrize("labels", [0, 1, 2])
def test_fewer_labels_than_folds_end_in_a_wide_interval(labels):
    x, y, pool_x = sample(np.random.default_rng(2), labels)
    assert width(ppi_mean(y, *cross_fit(nearest, x, y, pool_x))) == np.inf


@pytest.mark.parametrize(
    ("fit", "options", "message"),
    [
        (nearest, {"folds": 1}, "folds must be a whole number of at least 2, got 1"),
        (nearest, {"labeled_rows": [0, 1, 1]}, "labeled_rows must be distinct"),
        (nearest, {"labeled_rows": [0, 1, 10]}, r"labeled_rows must .* \[0, 9\], got 10"),
        (lambda x, y: None, {}, "fit must return a function"),
        (lambda x, y: lambda rows: rows[:, 0] * np.nan, {}, "predictions of fit's model must be finite"),
    ],
)
def test_bad_arguments_are_named(fit, options, message):
    with pytest.raises(ValueError, match=message):
        cross_fit(fit, *sample(np.random.default_rng(3), 3, 10), **options)
