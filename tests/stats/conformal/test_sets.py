import math
import tracemalloc
from decimal import Decimal

import numpy as np
import pytest

from cppol.stats.conformal.ranks import cells_up_to, conformal_p_values, rank_counts
from cppol.stats.conformal.sets import (
    class_quantiles,
    conformal_quantile,
    nonconformity,
    prediction_sets,
    set_membership,
)
from tests.real_data import real_table
from tests.stats.outputs import Outputs


def naive_quantile(scores, alpha):
    rank = math.ceil((len(scores) + 1) * (1 - Decimal(alpha)))
    return [*sorted(scores), math.inf][rank - 1]


def naive_score(row, label, method):
    if method == "lac":
        return 1 - row[label]
    return sum(sorted((p for p in row if p >= row[label]), reverse=True)) if row[label] > 0 else 2.0


def naive_decision(row, quantile, threshold, method):
    members = [label for label in range(len(row)) if naive_score(row, label, method) <= quantile]
    if members:
        return members, "known"
    return ([], "novel") if 1 - max(row) > threshold else ([row.index(max(row))], "fallback")


def decisions(result):
    kinds = np.select([result.novel, result.fallback], ["novel", "fallback"], "known")
    return [(np.flatnonzero(row).tolist(), kind) for row, kind in zip(result.sets, kinds, strict=True)]


@pytest.mark.parametrize(
    ("scores", "alpha", "expected"),
    [
        (np.arange(1, 20) / 100, 0.1, 0.18),
        (np.arange(149, 0, -1), 0.18, 123),
        (np.arange(1, 150), np.float32(0.18), 123),
        (np.arange(9), 0.1, 8),
        (np.arange(8), 0.1, math.inf),
        ([], 0.5, math.inf),
    ],
)
def test_quantile_takes_the_exact_rank(scores, alpha, expected):
    assert conformal_quantile(scores, alpha) == expected


def test_quantile_covers_from_both_sides_where_numpys_falls_short():
    samples = np.random.default_rng(0).random((3000, 25))
    assert np.mean([conformal_quantile(row, 0.1) for row in samples]) == pytest.approx(24 / 26, abs=0.004)
    assert np.quantile(samples, 0.9, axis=1).mean() < 0.88


@pytest.mark.parametrize("method", ["lac", "aps"])
def test_sets_equal_a_naive_version_on_tied_rows(method):
    rng = np.random.default_rng(1)
    seen = set()
    for _ in range(20):
        table = (rng.multinomial(10, rng.dirichlet(np.full(5, 0.5), 80)) / 10).astype(np.float32)
        labels, rows = table.argmax(axis=1), table.tolist()
        labels[::7] = rng.integers(0, 5, 12)
        scores = nonconformity(table, labels, method)
        assert scores.tolist() == [naive_score(*pair, method) for pair in zip(rows, labels, strict=True)]
        quantile = conformal_quantile(scores, rng.uniform(0.05, 0.9))
        expected = [naive_decision(row, quantile, 0.55, method) for row in rows]
        assert decisions(prediction_sets(table, quantile, 0.55, method=method)) == expected
        seen |= {kind for _, kind in expected}
    assert seen == {"known", "novel", "fallback"}


def test_quantile_and_sets_equal_a_naive_version_on_clinc150():
    data, rng = Outputs.of(real_table("clinc150")), np.random.default_rng(2)
    anchors, pool = data.draw(rng, 3520), data.probabilities[data.draw(rng, 2000, 0.12)]
    table, labels = data.probabilities[anchors], data.labels[anchors]
    quantile = conformal_quantile(nonconformity(table, labels), 0.1)
    assert quantile == naive_quantile(
        [1 - float(row[y]) for row, y in zip(table, labels, strict=True)], "0.1"
    )
    expected = [naive_decision(row, quantile, 0.5, "lac") for row in pool.tolist()]
    assert decisions(prediction_sets(pool, quantile, 0.5)) == expected


@pytest.mark.parametrize("method", ["lac", "aps"])
@pytest.mark.parametrize("order", ["C", "F"])
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_a_row_is_in_at_its_own_score_and_out_just_below(method, order, dtype):
    rng = np.random.default_rng(3)
    table = np.asarray(rng.dirichlet(np.full(6, 0.1), 25), dtype=dtype, order=order)
    table[0] = [1.00001, 0, 0, 0, 0, 0]
    labels = np.r_[0, rng.integers(0, 6, 24)]
    for row, score in enumerate(nonconformity(table, labels, method)):
        members = set_membership(table, score, method)
        assert members[row, labels[row]]
        assert members.flags[f"{order}_CONTIGUOUS"]
        assert not set_membership(table, np.nextafter(score, -1), method)[row, labels[row]]


def test_float32_membership_matches_float64_arithmetic_for_each_class():
    quantiles = np.array([-np.inf, -1e-5, 0, 1e-9, 0.3, 1 - 1e-9, 1 - 2e-16, 1, 2, np.inf])
    centres = np.clip(1 - quantiles, 0, 1.1).astype(np.float32)
    near = [np.nextafter(centres, np.float32(side)) for side in (-1, 2)]
    values = np.concatenate([centres, *near, np.geomspace(1e-18, 1e-7, 500, dtype=np.float32)])
    table = np.tile(values, (len(quantiles), 1)).T
    members = set_membership(table, quantiles)
    assert (members == (1 - table.astype(np.float64) <= quantiles)).all()
    assert members.flags.f_contiguous


def test_float32_membership_allocates_only_its_answer():
    table = np.zeros((50, 20_000), dtype=np.float32).T
    tracemalloc.start()
    set_membership(table, 0.3)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2 * table.size


@pytest.mark.parametrize(("quantile", "size"), [(0.95, 1), (1.0, 2), (math.inf, 5)])
def test_aps_keeps_tied_zeros_out(quantile, size):
    assert prediction_sets([[0.9, 0.1, 0, 0, 0]], quantile, 1.0, method="aps").sets.sum() == size


@pytest.mark.parametrize("method", ["lac", "aps"])
def test_class_quantiles_cover_a_rare_class_that_one_quantile_neglects(method):
    rng = np.random.default_rng(4)
    covered = []
    for _ in range(40):
        table = rng.dirichlet([6, 3, 0.5], 8000)
        labels = (rng.random((8000, 1)) > table.cumsum(axis=1)).sum(axis=1)
        scores, own, other = nonconformity(table[:4000], labels[:4000], method), labels[:4000], labels[4000:]
        for quantile in (class_quantiles(scores, own, 3, 0.1), conformal_quantile(scores, 0.1)):
            hit = set_membership(table[4000:], quantile, method)[np.arange(4000), other]
            covered.append(np.bincount(other, hit) / np.bincount(other))
    by_class = np.mean(covered[::2], axis=0)
    assert by_class[:2] == pytest.approx([0.9, 0.9], abs=0.01)
    # APS scores the least likely class 1, so the rare class's scores tie and it is covered more often.
    assert by_class[2] >= 0.885
    assert np.mean(covered[1::2], axis=0)[2] < 0.6


def test_no_anchor_and_no_pool_row_are_ordinary():
    assert class_quantiles([], [], 2, 0.1).tolist() == [math.inf] * 2
    assert nonconformity(np.empty((0, 3)), [], "aps").shape == (0,)
    assert prediction_sets(np.empty((0, 3)), 0.5, 0.5).sets.shape == (0, 3)
    assert prediction_sets([[0.5, 0.5]], math.inf, math.inf).sets.all()


def test_the_users_score_decides_novel():
    result = prediction_sets([[0.5, 0.5]] * 2, 0.1, 3.0, scores=[3.0, 3.5])
    assert decisions(result) == [([0], "fallback"), ([], "novel")]


def test_rank_counts_agree_with_p_values_and_add_over_batches():
    rng = np.random.default_rng(5)
    calibration, pool = rng.integers(0, 12, 30), rng.integers(-1, 14, 200)
    below = (calibration < pool[:, None]).sum(axis=1)
    assert conformal_p_values(calibration, pool).tolist() == ((31 - below) / 31).tolist()
    merged = rank_counts(calibration, pool[:70]) + rank_counts(calibration, pool[70:])
    assert merged.tolist() == np.bincount(below, minlength=31).tolist()


def test_cells_up_to_agrees_with_comparing_p_values():
    for m in (0, 48, 149, 999):
        grid = np.arange(1, m + 2) / (m + 1)
        for threshold in (0, 0.18, *grid, *np.nextafter(grid, 0)):
            assert cells_up_to(m, threshold) == (grid <= threshold).sum()
