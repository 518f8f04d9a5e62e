import numpy as np
import pytest

from cppol.stats.sampling.binomial import clopper_pearson
from cppol.stats.sampling.running_mean import running_mean
from tests.stats.budget import within_level

STEPS = np.arange(1, 1501)


@pytest.mark.parametrize(
    "rates", [np.full(1500, 0.3), np.where(STEPS > 700, 0.6, 0.02)], ids=["still", "moving"]
)
def test_whole_paths_are_crossed_within_delta(rates):
    rng, target = np.random.default_rng(0), rates.cumsum() / STEPS
    below, above = [], []
    for _ in range(100):
        predicted = rng.beta(rates, 1 - rates)
        path = running_mean(
            rng.random(1500) < predicted, 0.3, predicted=predicted, predicted_mean=rates, planned=1500
        )
        below.append((path.lower > target).any())
        above.append((path.upper < target).any())
    assert within_level(below, 0.15)
    assert within_level(above, 0.15)


def test_looking_at_a_fixed_size_interval_after_each_label_would_miss():
    hits = (np.random.default_rng(0).random((40, 1500)) < 0.3).cumsum(axis=1)
    lowers = np.array([clopper_pearson(hits[:, n - 1], 0, n, 0.3)[0] for n in STEPS[::10]])
    assert not within_level((lowers > 0.3).any(axis=0), 0.15)


def test_it_costs_less_than_twice_the_fixed_width_and_predictions_win_that_back():
    rng = np.random.default_rng(0)
    predicted = rng.beta(0.06, 0.14, 5000)
    y = rng.random(5000) < predicted
    lower, upper = clopper_pearson(y.sum(), 0, 5000, 0.05)
    alone, helped = running_mean(y), running_mean(y, predicted=predicted, predicted_mean=0.3)
    assert alone.upper[-1] - alone.lower[-1] < 1.8 * (upper - lower)
    assert helped.upper[-1] - helped.lower[-1] < upper - lower


def test_later_labels_leave_earlier_intervals_alone():
    y = np.random.default_rng(0).uniform(-5, 5, 400)
    short, long = running_mean(y[:150], bounds=(-5, 5)), running_mean(y, bounds=(-5, 5))
    assert np.array_equal(short.lower, long.lower[:150])
    assert np.array_equal(short.upper, long.upper[:150])
    assert -1 < long.lower[-1] < long.estimate[-1] < long.upper[-1] < 1


def test_gaps_may_hide_anything():
    path = running_mean(np.where(np.random.default_rng(0).random(3000) < 0.2, np.nan, 0.0))
    assert path.lower[-1] == 0
    assert 0.2 < path.upper[-1] < 0.25


def test_no_labels_give_no_intervals():
    assert running_mean([]).lower.shape == (0,)


def test_predictions_need_their_mean():
    with pytest.raises(ValueError, match="predicted and predicted_mean go together"):
        running_mean([0, 1], predicted=[0, 1])
