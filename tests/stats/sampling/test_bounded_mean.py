import numpy as np
import pytest
from scipy.stats import binom, hypergeom

from cppol.stats.sampling.binomial import clopper_pearson
from cppol.stats.sampling.bounded_mean import bounded_mean
from cppol.stats.sampling.uniform_draws import KnownMean, uniform_bounds
from tests.stats.budget import within_level


def sample(rng, n, rate=0.2, sharpness=0.2):
    predicted = rng.beta(sharpness * rate, sharpness * (1 - rate), n)
    return 1.0 * (rng.random(n) < predicted), predicted


def assert_both_sides_hold(intervals, truth, delta):
    assert within_level([i.lower > truth for i in intervals], delta / 2)
    assert within_level([i.upper < truth for i in intervals], delta / 2)


def against_labels_alone(predictions, n=500, runs=25):
    rng, widths = np.random.default_rng(0), []
    for _ in range(runs):
        y, predicted = sample(rng, n)
        interval = bounded_mean(
            y, predictions(predicted, rng), predictions(sample(rng, 20_000)[1], rng), 0.05, (0, 1)
        )
        lower, upper = clopper_pearson(y.sum(), 0, n, 0.05)
        widths.append((interval.upper - interval.lower) / (upper - lower))
    return np.mean(widths)


def test_it_covers_a_1_percent_rate_from_100_labels():
    rng = np.random.default_rng(0)
    intervals = [
        bounded_mean(*sample(rng, 100, 0.01, 1), sample(rng, 1000, 0.01, 1)[1], 0.05, (0, 1))
        for _ in range(200)
    ]
    assert np.mean([i.lower <= 0.01 <= i.upper for i in intervals]) >= 0.95
    assert np.mean([i.upper for i in intervals]) < 0.065


@pytest.mark.parametrize(("n", "size"), [(300, 300), (200, 1000), (400, 100)])
def test_it_pays_for_the_mean_of_a_small_separate_pool(n, size):
    rng = np.random.default_rng(0)
    intervals = [bounded_mean(*sample(rng, n), sample(rng, size)[1], 0.2, (0, 1)) for _ in range(150)]
    assert_both_sides_hold(intervals, 0.2, 0.2)


def test_taking_that_mean_as_exact_would_miss():
    rng, misses = np.random.default_rng(0), []
    for _ in range(40):
        mean = sample(rng, 100)[1].mean()
        lower, upper, _ = uniform_bounds(*sample(rng, 400), KnownMean(mean), 0.2)
        misses.append(not lower <= 0.2 <= upper)
    assert not within_level(misses, 0.2)


def test_sorted_labels_are_safe_only_because_they_are_shuffled():
    rng, intervals, unshuffled = np.random.default_rng(0), [], []
    for _ in range(100):
        y, predicted = sample(rng, 300)
        order = np.argsort(y)
        intervals.append(bounded_mean(y[order], predicted[order], sample(rng, 3000)[1], 0.05, (0, 1)))
        unshuffled.append(uniform_bounds(y[order], 0 * y, KnownMean(0), 0.05)[1])
    assert_both_sides_hold(intervals, 0.2, 0.05)
    assert not within_level([upper < 0.2 for upper in unshuffled], 0.025)


def sorted_intervals(n, counts, values=(0, 1), pool=1000, **options):
    labels = (np.repeat(values, [n - count, count]) for count in counts)
    nearly_constant = np.eye(1, n, n // 2)[0] * (n == 100) / 1000
    found = [bounded_mean(y, nearly_constant, np.zeros(pool), 0.05, (0, 1), **options) for y in labels]
    return np.array([[i.lower for i in found], [i.upper for i in found]])


@pytest.mark.parametrize(("n", "values"), [(20, (0, 1)), (100, (1, 0)), (290, (0, 1)), (60, (0.1, 0.9))])
def test_sorted_labels_with_constant_predictions_hold_at_every_rate(n, values):
    counts, rates = np.arange(min(n, 60) + 1), np.linspace(0, min(1, 30 / n), 301)[:, None]
    lower, upper = sorted_intervals(n, counts, values)
    chances, means = binom.pmf(counts, n, rates), values[0] + (values[1] - values[0]) * rates
    beyond = binom.sf(counts[-1], n, rates[:, 0])
    for missed in (lower > means + 1e-12, upper < means - 1e-12):
        assert ((chances * missed).sum(axis=1) + beyond).max() <= 0.025


def test_sorted_labels_from_the_pool_hold_for_every_pool():
    counts, positives = np.arange(51), np.arange(81)[:, None]
    lower, upper = sorted_intervals(50, counts, pool=80, from_pool=True)
    for missed in (lower > positives / 80 + 1e-12, upper < positives / 80 - 1e-12):
        assert (hypergeom.pmf(counts, 80, positives, 50) * missed).sum(axis=1).max() <= 0.025


def test_rows_from_the_pool_bound_its_own_mean_and_gain_from_its_size():
    rng = np.random.default_rng(0)
    y, predicted = sample(rng, 400, sharpness=50)
    picks = [rng.permutation(400)[:300] for _ in range(200)]
    intervals = [bounded_mean(y[p], predicted[p], predicted, 0.2, (0, 1), from_pool=True) for p in picks]
    assert_both_sides_hold(intervals, y.mean(), 0.2)
    lower, upper = clopper_pearson(300 * y.mean(), 0, 300, 0.2)
    assert np.mean([i.upper - i.lower for i in intervals]) < 0.8 * (upper - lower)
    whole = bounded_mean(y, predicted, predicted, 0.2, (0, 1), from_pool=True)
    assert whole.lower == whole.upper == y.mean()


def test_good_predictions_narrow_it():
    assert against_labels_alone(lambda predicted, rng: predicted) < 0.65


@pytest.mark.parametrize(
    "predictions",
    [
        lambda p, rng: rng.random(len(p)),
        lambda p, rng: 1 - p,
        lambda p, rng: 0 * p,
        lambda p, rng: rng.normal(0, 50, len(p)),
    ],
    ids=["noise", "reversed", "constant", "far out of bounds"],
)
def test_useless_predictions_cost_little(predictions):
    assert against_labels_alone(predictions) < 1.08


def test_labels_of_small_variance_give_a_narrow_interval_in_their_own_units():
    y = np.random.default_rng(0).normal(40, 2, 2000)
    interval = bounded_mean(y, 0 * y, [0.0], 0.05, (-100, 100))
    assert 39.3 < interval.lower < 40 < interval.upper < 40.7


@pytest.mark.parametrize("n", [0, 1, 2, 5, 100])
@pytest.mark.parametrize("value", [2.0, 3.0, 6.0])
@pytest.mark.parametrize("size", [0, 1000])
def test_constant_and_few_labels_give_a_wide_interval(n, value, size):
    interval = bounded_mean([value] * n, [value] * n, [value] * size, 0.05, (2, 6))
    assert 2 <= interval.lower <= value <= interval.upper <= 6
    # A share of rows this large could hide at the far end of the range.
    assert interval.upper - interval.lower >= 4 * (1 - 0.025 ** (1 / max(n, 1)))


def test_a_smaller_delta_is_wider():
    rng = np.random.default_rng(0)
    data = *sample(rng, 300), sample(rng, 5000)[1]
    strict, loose = (bounded_mean(*data, delta, (0, 1)) for delta in (0.01, 0.2))
    assert strict.lower < loose.lower < loose.estimate < loose.upper < strict.upper


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"y": [0, 2]}, r"y .* \[0, 1\], got 2"),
        ({"predicted": [0]}, "same length"),
        ({"pool_predicted": [np.nan]}, "pool_predicted .* NaN"),
        ({"bounds": (1, 1)}, "bounds .* low below high"),
        ({"from_pool": True}, "from_pool .* 1 rows"),
    ],
)
def test_bad_input_is_named(changes, message):
    good = {"y": [0, 1], "predicted": [0, 1], "pool_predicted": [0], "delta": 0.05, "bounds": (0, 1)}
    with pytest.raises(ValueError, match=message):
        bounded_mean(**good | changes)
