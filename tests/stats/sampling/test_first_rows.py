import numpy as np
import pytest

from cppol.stats.sampling.first_rows import predicted_bounds
from tests.stats.budget import within_level

ROWS, RATES = np.array([1600.0, 300, 100]), np.array([0.99, 0.8, 0.3])
KINDS = np.repeat([0, 1, 2], ROWS.astype(int))
Y = np.concatenate([np.arange(rows) < rows * rate for rows, rate in zip(ROWS, RATES, strict=True)]) * 1.0


def missed(predictions, answered):
    rng = np.random.default_rng(0)
    for _ in range(60):
        first = answered(rng.permutation(len(Y))[:500])
        lower, upper = predicted_bounds(ROWS, predictions, KINDS[first], Y[first], 500, 0.2)
        yield not lower <= Y.mean() <= upper


@pytest.mark.parametrize("predictions", [RATES, RATES[::-1]])
def test_the_level_holds_whatever_the_predictions(predictions):
    assert within_level(list(missed(predictions, lambda rows: rows)), 0.2)


def test_the_simulation_finds_hard_rows_that_were_dropped():
    assert not within_level(list(missed(RATES, lambda rows: rows[(Y[rows] == 1) | (rows % 2 == 0)])), 0.2)
