import numpy as np
import pytest
from scipy import stats

from cppol.stats.novelty.drift import drift_by_age, score_drift
from tests.real_data import real_table
from tests.stats.outputs import Outputs, allowed


def mix_change(rng, rows, decimals):
    """Newer days hold more of the harder groups, but no group's scores move."""
    ages = rng.integers(0, 10, rows)
    groups = rng.binomial(3, 0.8 - 0.06 * ages)
    return (groups + rng.random(rows) ** 8).round(decimals), groups, ages


@pytest.mark.parametrize(("rows", "decimals", "runs"), [(40, 0, 400), (300, 9, 400), (21_000, 1, 40)])
def test_a_change_of_mix_is_drift_within_delta(rows, decimals, runs):
    rng = np.random.default_rng(0)
    alarms = np.mean([drift_by_age(*mix_change(rng, rows, decimals), 0.1).drifted for _ in range(runs)])
    assert alarms <= allowed(0.1, runs)
    assert rows != 300 or alarms > 0.05


def test_planted_fault_ignoring_the_groups_is_caught():
    scores, groups, ages = mix_change(np.random.default_rng(1), 300, 9)
    assert drift_by_age(scores, 0 * groups, ages).p_value < 0.01


@pytest.mark.parametrize(
    ("rows", "tolerance", "guarantee"), [(200, 0.02, "finite-sample"), (15_000, 1e-6, "asymptotic")]
)
def test_one_group_gives_the_mann_whitney_p_value(rows, tolerance, guarantee):
    rng = np.random.default_rng(2)
    older = rng.normal(size=rows)
    older, newer = older.round(1), (older + 2.7 / rows**0.5).round(1)
    expected = stats.mannwhitneyu(newer, older, alternative="greater", use_continuity=False).pvalue
    drift = score_drift(older, ["a"] * rows, newer, ["a"] * rows)
    assert drift.p_value == pytest.approx(expected, abs=tolerance)
    assert drift.guarantee == guarantee
    assert not score_drift(newer, ["a"] * rows, older, ["a"] * rows).drifted


@pytest.mark.parametrize(
    "warming", [lambda age: 0.1 * (1 - age / 27), lambda age: 0.1 * (age == 0)], ids=["creep", "step"]
)
def test_a_temperature_change_on_clinc150_is_seen(warming):
    data, rng = Outputs.of(real_table("clinc150")), np.random.default_rng(3)
    for _ in range(5):
        rows, ages = data.draw(rng, 5000), rng.integers(0, 28, 5000)
        assert drift_by_age(data.warmed(rows, 1 + warming(ages)), data.predicted[rows], ages).drifted


def test_row_order_and_days_without_anchors_change_nothing():
    rng = np.random.default_rng(4)
    scores, groups, ages = mix_change(rng, 300, 1)
    order = rng.permutation(300)
    assert drift_by_age(scores, groups, ages) == drift_by_age(scores[order], groups[order], ages[order] + 3)


@pytest.mark.parametrize(
    ("scores", "groups", "ages"),
    [
        ([], [], []),
        ([1, 2, 3], [0, 0, 0], [4, 4, 4]),
        ([1, 1, 1], [0, 0, 0], [0, 1, 2]),
        ([3, 2, 1], ["a", "b", "c"], [0, 1, 2]),
    ],
)
def test_nothing_to_compare_gives_one_and_a_note(scores, groups, ages):
    drift = drift_by_age(scores, groups, ages)
    assert (drift.p_value, drift.drifted) == (1, False)
    assert drift.note
