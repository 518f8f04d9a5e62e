import math

import numpy as np
import pytest

from cppol.stats.sampling.class_shares import ClassDraws, constant_stakes, corrections, unaided_shares
from tests.stats.budget import within_level

STAKES, GUESSES = np.array([0.1, 0.3, 0.2]), np.array([0.5, 0.1, 0.3])


def naive_bounds(draws, prediction):
    """Bounds on the mean of each class's weighted residual, one draw at a time."""
    ends = np.full((2, 3), math.log(0.05))
    for label, gap, guess, weight in zip(
        draws.labels, draws.gaps, draws.predicted, draws.weights, strict=True
    ):
        for k in range(3):
            possible = [
                weight * (y - prediction(k, p))
                for y in ((0, 1) if gap else (label == k,))
                for p in (range(3) if guess < 0 else (guess,))
            ]
            ends[:, k] += np.log1p(STAKES[k] * np.array([min(possible), -max(possible)]))
    return ends * [[1], [-1]] / (len(draws.labels) * STAKES)


@pytest.mark.parametrize("seed", range(5))
def test_the_closed_forms_equal_a_naive_product(seed):
    rng = np.random.default_rng(seed)
    labels = rng.integers(-2, 3, 60)
    predicted = np.where((labels == -2) & (rng.random(60) < 0.3), -1, rng.integers(3, size=60))
    draws = ClassDraws(labels, labels == -2, predicted, rng.choice([0.3, 1, 2.5], 60), 2.5)
    assert np.allclose(corrections(draws, STAKES, 0.05)[:2], naive_bounds(draws, lambda k, p: 1.0 * (k == p)))
    unaided = GUESSES + naive_bounds(draws, lambda k, p: GUESSES[k])
    assert np.allclose(unaided_shares(draws, GUESSES, STAKES, 0.05), unaided)


def test_they_hold_where_the_predicted_shares_are_wrong():
    rng, below, above = np.random.default_rng(0), [], []
    predicted = rng.integers(3, size=3000)
    labels = np.where((predicted == 0) & (rng.random(3000) < 0.3), 1, predicted)
    chances = np.array([0.5, 1.0, 1.5])[predicted]
    truth = (np.bincount(labels) - np.bincount(predicted)) / 3000
    for rows in rng.choice(3000, (200, 400), p=chances / chances.sum()):
        draws = ClassDraws(
            labels[rows], labels[rows] < 0, predicted[rows], chances.mean() / chances[rows], 2.1
        )
        lower, upper, _ = corrections(draws, constant_stakes(np.full(3, 0.2), draws, 400, 0.1), 0.1)
        below.extend(lower > truth)
        above.extend(upper < truth)
        assert upper[0] < 0 < lower[1]
    assert within_level(below, 0.1)
    assert within_level(above, 0.1)
