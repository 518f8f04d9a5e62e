import numpy as np
import pytest

from cppol.config import Metric
from cppol.estimates.epoch_estimates import Tally, add_night, epoch_estimates
from tests.estimates.labeled_nights import anchors_of, pool_of, simulated_table, traffic, truths, with_gaps
from tests.stats.budget import within_level

TABLE = simulated_table(rows=4000)
RNG = np.random.default_rng(0)
ROWS, EARLIER = traffic(TABLE, 5000, 0.1, RNG), traffic(TABLE, 1000, 0.1, RNG)
POOL = pool_of(ROWS)
METRICS = {"m": Metric(column="a", predicted="b", bounds=(-1, 1))}


@pytest.mark.parametrize("from_pool", [False, True])
def test_whole_epochs_hold_while_the_truth_moves(from_pool):
    rng, crossed = np.random.default_rng(0), {"lower": [], "upper": []}
    sizes, rates = np.array([100, 300, 50, 200]), np.array([0.1, 0.1, 0.7, 0.4])
    for _ in range(40):
        tallies, path, means = {}, [], []
        for n, rate in zip(sizes, rates, strict=True):
            values = 1.0 * (rng.random(400 + n) < rate)
            labeled = values[:n] if from_pool else values[400:]
            rows = ROWS.head(n).assign(**{"metric:m": labeled, "predicted:m": labeled})
            pool = pool_of(ROWS.head(400), metric_sums={"m": {"": values[:400].sum()}})
            tallies = add_night(tallies, pool, anchors_of(rows, from_pool=from_pool), METRICS, 4, 0.2)
            path.append(epoch_estimates(tallies, METRICS, 0.2)["metric:m"])
            means.append(values[:400].mean() if from_pool else rate)
        targets = 2 * (sizes * means).cumsum() / sizes.cumsum() - 1
        crossed["lower"].append(([i.lower for i in path] > targets).any())
        crossed["upper"].append(([i.upper for i in path] < targets).any())
    assert within_level(crossed["lower"], 0.1)
    assert within_level(crossed["upper"], 0.1)
    assert path[-1].upper - path[-1].lower < (0.06 if from_pool else 0.2)


def test_an_epoch_narrows_and_survives_storage():
    rng, tallies, widths = np.random.default_rng(0), {}, []
    for _ in range(14):
        anchors = anchors_of(ROWS.sample(300, random_state=rng), EARLIER, from_pool=True)
        tallies = add_night(tallies, POOL, anchors, {}, 28, 0.05)
        tallies = {name: Tally.model_validate_json(t.model_dump_json()) for name, t in tallies.items()}
        found = epoch_estimates(tallies, {}, 0.05)
        widths.append(found["novel_mass"].upper - found["novel_mass"].lower)
        assert all(e.lower < truths(ROWS)[rule] < e.upper for rule, e in found.items())
    assert widths[-1] < min(0.022, widths[0] / 3)
    assert (found["accuracy"].labels, found["accuracy"].guarantee) == (4200, "time-uniform")


def test_a_night_without_anchors_changes_nothing():
    tallies = add_night({}, POOL, anchors_of(ROWS.head(50)), {}, 28, 0.05)
    assert add_night(tallies, POOL, None, {}, 28, 0.05) == tallies
    assert epoch_estimates({}, METRICS, 0.05) == {}


def test_gaps_take_their_worst_value():
    rows = ROWS.head(2000)
    tallies = add_night({}, POOL, anchors_of(with_gaps(rows, rows["label"] < 0)), {}, 28, 0.05)
    novel = epoch_estimates(tallies, {}, 0.05)["novel_mass"]
    assert novel.lower == 0 < truths(ROWS)["novel_mass"] < novel.upper
    assert novel.gaps == (rows["label"] < 0).sum()
    nothing = add_night({}, POOL, anchors_of(with_gaps(rows, True)), {}, 28, 0.05)
    assert epoch_estimates(nothing, {}, 0.05) == {}
