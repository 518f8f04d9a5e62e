import numpy as np
import pytest

from cppol.stats.sampling.audits import audit_interval, design_audit
from cppol.stats.sampling.binomial import clopper_pearson
from tests.real_data import draw, real_table
from tests.stats.budget import uniform_labels, within_level

RNG = np.random.default_rng(0)
RISK = RNG.beta(0.15, 2.5, 20_000)
NOVEL = 1.0 * (RNG.random(20_000) < RISK)


def audits(risk, y, draws, runs, delta=0.05, answer=lambda outcomes, rng: outcomes):
    designs = (design_audit(risk, draws, seed) for seed in range(runs))
    rng = np.random.default_rng(1)
    return [audit_interval(design, answer(y[design.rows], rng), delta) for design in designs]


def saving(intervals, y, draws):
    return uniform_labels(np.mean([i.upper - i.lower for i in intervals]), y.mean()) / draws


def skip_and_stop(outcomes, rng):
    half = outcomes[: len(outcomes) // 2]
    return np.where((half == 1) & (rng.random(len(half)) < 0.8), np.nan, half)


@pytest.fixture(scope="module")
def clinc():
    table = real_table("clinc150")
    score = 1 - table.filter(regex="^p_").to_numpy(np.float64).max(axis=1)
    novel, rng = table["is_novel"].to_numpy(np.float64), np.random.default_rng(0)
    pool, earlier = draw(table, 20_000, 0.05, rng), draw(table, 3_000, 0.05, rng)
    edges = np.quantile(score[earlier], [0.3, 0.5, 0.65, 0.75, 0.82, 0.88, 0.92, 0.95, 0.975, 0.99])
    bins = np.searchsorted(edges, score)
    rates = (np.bincount(bins[earlier], novel[earlier]) + 0.5) / (np.bincount(bins[earlier]) + 1)
    return {"raw": score[pool], "fitted": rates[bins[pool]]}, novel[pool]


def test_rows_are_drawn_with_the_stated_chances():
    risk = np.array([0.0, 0.01, 0.2, 0.5, 1.0])
    doubt = np.sqrt(np.clip(risk, 0.003, 0.997) * (1 - np.clip(risk, 0.003, 0.997)))
    chances = 0.7 * doubt / doubt.sum() + 0.3 / 5
    design = design_audit(risk, 200_000, seed=1)
    assert np.allclose(design.chances, chances[design.rows], rtol=0.005)
    assert np.bincount(design.rows) / 200_000 == pytest.approx(chances, rel=0.02)
    assert np.array_equal(design.rows, design_audit(risk, 200_000, seed=1).rows)


@pytest.mark.parametrize(
    ("risk", "y"),
    [(RISK, NOVEL), (1 - RISK, NOVEL), (RISK, 1.0 * (np.quantile(RISK, 0.04) > RISK)), (RISK, RISK**0.3)],
    ids=["good", "reversed", "hidden among the safest rows", "not binary"],
)
def test_each_side_holds_whatever_the_risk(risk, y):
    intervals = audits(risk, y, 200, 150, delta=0.2)
    assert within_level([i.lower > y.mean() for i in intervals], 0.1)
    assert within_level([i.upper < y.mean() for i in intervals], 0.1)
    assert np.mean([i.estimate for i in intervals]) == pytest.approx(y.mean(), abs=0.006)


def test_reading_the_sheet_as_a_uniform_sample_would_miss():
    lowers = [
        clopper_pearson(NOVEL[design_audit(RISK, 500, s).rows].sum(), 0, 500, 0.05)[0] for s in range(20)
    ]
    assert not within_level([lower > NOVEL.mean() for lower in lowers], 0.025)


def test_dropping_the_gaps_would_miss():
    def drop(outcomes, rng):
        return np.nan_to_num(skip_and_stop(outcomes, rng))

    kept, dropped = (audits(RISK, NOVEL, 1000, 20, answer=answer) for answer in (skip_and_stop, drop))
    assert within_level([i.upper < NOVEL.mean() for i in kept], 0.025)
    assert not within_level([i.upper < NOVEL.mean() for i in dropped], 0.025)


@pytest.mark.parametrize("seed", range(12))
def test_more_answers_only_narrow_the_interval(seed):
    rng = np.random.default_rng(seed)
    y = NOVEL if seed % 2 else rng.beta(0.4, 0.6, len(RISK))
    design = design_audit(RISK, int(rng.integers(20, 400)), seed)
    outcomes, lateness = y[design.rows], rng.random(len(design.rows))
    prefixes = [outcomes[: len(outcomes) * part // 5] for part in range(6)]
    fills = [np.where(lateness <= part, outcomes, np.nan) for part in (0, 0.5, 0.9, 0.97, 0.99, 1)]
    for stages in (prefixes, fills):
        intervals = [audit_interval(design, stage) for stage in stages]
        assert (intervals[0].lower, intervals[0].upper) == (0, 1)
        assert (np.diff([[i.lower, -i.upper] for i in intervals], axis=0) >= 0).all()
        assert all(i.lower <= i.estimate <= i.upper for i in intervals)


def test_a_pool_that_was_seen_whole_is_certain():
    y = np.array([1.0, 0, 0, 0, 1, 0, 0, 0])
    design = design_audit(np.full(8, 0.3), 200, seed=0)
    interval = audit_interval(design, y[design.rows])
    assert (interval.lower, interval.estimate, interval.upper) == (0.25, 0.25, 0.25)


@pytest.mark.parametrize("kind", ["raw", "fitted"])
@pytest.mark.parametrize(("draws", "least"), [(500, 1.5), (2000, 2.0)])
def test_on_clinc150_uniform_sampling_needs_many_more_labels(clinc, kind, draws, least):
    risks, y = clinc
    intervals = audits(risks[kind], y, draws, 50)
    assert saving(intervals, y, draws) >= least
    assert within_level([not i.lower <= y.mean() <= i.upper for i in intervals], 0.05)


def test_on_clinc150_it_holds_when_the_team_skips_novel_rows_and_stops(clinc):
    risks, y = clinc
    intervals = audits(risks["raw"], y, 1000, 80, answer=skip_and_stop)
    assert within_level([not i.lower <= y.mean() <= i.upper for i in intervals], 0.05)
    assert np.mean([i.upper for i in intervals]) < 0.1


@pytest.mark.parametrize(("risk", "least"), [(np.full(20_000, 0.5), 0.85), (RISK[::-1], 0.35)])
def test_a_useless_score_costs_labels_and_not_validity(risk, least):
    intervals = audits(risk, NOVEL, 500, 50)
    assert least < saving(intervals, NOVEL, 500) < 1.05
    assert within_level([not i.lower <= NOVEL.mean() <= i.upper for i in intervals], 0.05)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: design_audit([0.1, np.nan], 5, 0), "risk .* NaN"),
        (lambda: design_audit([0.1, 3], 5, 0), "risk .* got 3"),
        (lambda: design_audit([], 5, 0), "risk .* none"),
        (lambda: design_audit([0.1], 0, 0), "draws .* got 0"),
        (lambda: audit_interval(design_audit([0.1], 2, 0), [0, 0, 0]), "outcomes .* 2 draws, got 3"),
        (lambda: audit_interval(design_audit([0.1], 2, 0), [2]), r"outcomes .* \[0, 1\]"),
        (lambda: audit_interval(design_audit([0.1], 2, 0), [0], 1), "delta .* got 1"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()
