import numpy as np
import pytest

from cppol.stats.novelty.adaptive import adaptive_scores
from cppol.stats.novelty.novel_mass import novel_mass_bound
from tests.real_data import real_file, real_table
from tests.stats.outputs import Outputs, allowed, clustered_night


def test_it_equals_a_naive_neighbour_mean():
    rng = np.random.default_rng(0)
    scores, points = rng.random(60), rng.normal(size=(60, 3))
    nearest = np.linalg.norm(points[:, None] - points, axis=2).argsort(axis=1)[:, :5]
    ours = adaptive_scores(scores[:20], points[:20], scores[20:], points[20:], neighbours=5)
    assert np.concatenate(ours) == pytest.approx(np.log(scores)[nearest].mean(axis=1))


@pytest.mark.parametrize("width", [2, 30])
def test_a_row_keeps_its_score_on_either_side_despite_duplicates_ties_and_zeros(width):
    rng = np.random.default_rng(1)
    points = rng.integers(-2, 3, (40, width))[rng.integers(0, 40, 150)] * rng.choice([-1.0, 1.0], (150, 1))
    scores = rng.choice([-1e-5, 0, 0.1, 0.3, 0.7], 150)
    first = np.concatenate(adaptive_scores(scores[:50], points[:50], scores[50:], points[50:], 4))
    assert np.isfinite(first).all()
    assert len(set(first)) > 10
    for split in (0, 90, 150):
        order = rng.permutation(150)
        a, b = order[:split], order[split:]
        assert (
            np.concatenate(adaptive_scores(scores[a], points[a], scores[b], points[b], 4)).tolist()
            == first[order].tolist()
        )


def test_no_novelty_alarms_within_delta_where_smoothing_each_side_alone_does_not():
    rng = np.random.default_rng(2)
    alarms = []
    for _ in range(100):
        points = rng.random((560, 2))
        scores = np.exp(-6 * points[:, 0] + rng.normal(0, 0.1, 560))
        sides = (scores[:60], points[:60]), (scores[60:], points[60:])
        apart = [adaptive_scores(*side, [], [])[0] for side in sides]
        together = adaptive_scores(*sides[0], *sides[1])
        alarms.append([novel_mass_bound(*pair, 0.1).lower > 0 for pair in (together, apart)])
    ours, planted_fault = np.mean(alarms, axis=0)
    assert ours <= allowed(0.1, 100) < planted_fault


def test_it_proves_more_of_three_novel_clinc150_intents():
    table, rng = real_table("clinc150"), np.random.default_rng(3)
    plain, embeddings = Outputs.of(table).scores, np.load(real_file("clinc150_emb.npy"))
    bounds = []
    for _ in range(6):
        a, b = clustered_night(table, rng, 0.05)
        learned = np.concatenate(adaptive_scores(plain[a], embeddings[a], plain[b], embeddings[b]))
        # The score ignores sides, so dealing the known rows again is another night at no cost.
        for _ in range(15):
            own, other = np.split(np.r_[rng.permutation(8700), 8700:9000], [3000])
            bounds.append([novel_mass_bound(s[own], s[other]).lower for s in (plain[np.r_[a, b]], learned)])
    before, after = np.mean(bounds, axis=0)
    assert 1.4 * before <= after < 0.05


def test_few_rows_are_ordinary():
    assert [len(side) for side in adaptive_scores([], [], [], [])] == [0, 0]
    assert [side.tolist() for side in adaptive_scores([0], [[1]], [0], [[1]])] == [[0], [0]]
