import numpy as np
import pytest

from cppol.estimates.audit_design import rows_by_bin
from cppol.records.audit import AuditPlan
from cppol.records.cells import NOVEL_LABEL
from cppol.records.history import Figure
from cppol.requests.audit_plan import Question, pick_weights, plan_audit, size_audit
from tests.estimates.labeled_nights import (
    NO_PAST,
    audited,
    picked,
    pool_of,
    public_table,
    simulated_table,
    traffic,
    truths,
    with_gaps,
)
from tests.stats.budget import uniform_labels, within_level

ROWS = traffic(simulated_table(), 20_000, 0.02, np.random.default_rng(0))
CELLS = pool_of(ROWS).cells
CLEAN = Figure(estimate=0.01, lower=0.003, upper=0.025, labels=500)


def sized(*questions, cells=CELLS, **changes):
    settings = {"cap": 2000, "chance": 0.85, "delta": 0.05, "skip_rate": 0.0} | changes
    return size_audit(cells, NO_PAST, questions, **settings)


@pytest.mark.parametrize(("size", "rows"), [(20_000, 500), (600, 500), (501, 500), (50, 1), (20_000, 15_000)])
def test_a_plan_lists_distinct_pool_rows_in_order_of_first_draw(size, rows):
    cells = pool_of(ROWS.head(size)).cells
    plan = plan_audit(cells, NO_PAST, rows, seed=3)
    assert 0.9 * rows <= len(set(plan.picks)) == len(plan.picks) <= rows
    assert all(
        0 <= place < count
        for (_, place), count in zip(plan.picks, rows_by_bin(cells)[[b for b, _ in plan.picks]], strict=True)
    )
    assert list(dict.fromkeys(plan.draws)) == list(range(len(plan.picks)))
    assert (
        AuditPlan.model_validate_json(plan.model_dump_json()) == plan == plan_audit(cells, NO_PAST, rows, 3)
    )
    assert plan.horizon == plan_audit(cells, NO_PAST, rows, seed=4).horizon >= len(plan.draws)


def test_a_pool_that_fits_the_sheet_is_asked_for_whole():
    cells = pool_of(ROWS.head(300)).cells
    sizing = sized(Question("novel_mass", 0.05), cells=cells, cap=400)
    assert (sizing.rows, sizing.chance) == (300, pytest.approx(1, abs=0.001))
    plan = plan_audit(cells, NO_PAST, 300, seed=0)
    assert plan.census
    assert len(set(plan.picks)) == 300
    assert (pick_weights(plan, cells) == 1).all()


def test_pick_weights_undo_the_design():
    plan = plan_audit(CELLS, NO_PAST, 8000, seed=0)
    weights, novel = pick_weights(plan, CELLS), picked(ROWS, plan)["label"] == NOVEL_LABEL
    assert weights.mean() == pytest.approx(1, abs=0.02)
    assert np.average(novel, weights=weights) == pytest.approx(truths(ROWS)["novel_mass"], abs=0.002)
    assert novel.mean() > 0.03


def test_earlier_labels_override_the_score():
    past = ROWS.head(4000).assign(weight=1.0)
    useless = past.assign(label=past["label"].to_numpy()[::-1])
    good, flat = (np.array(plan_audit(CELLS, p, 100, 0).weights)[[10, 40]] for p in (past, useless))
    assert good[0] / good[1] > 3 > 1.5 > flat[0] / flat[1]


def test_harder_questions_need_more_rows():
    easy = Question("novel_mass", 0.05, CLEAN)
    base = sized(easy)
    assert 100 < base.rows == base.needed < 400
    assert 0.85 <= base.chance < 0.9
    harder = [
        sized(easy, chance=0.99),
        sized(easy, skip_rate=0.01),
        sized(easy, delta=0.01),
        sized(Question("novel_mass", 0.03, CLEAN)),
        sized(Question("novel_mass", 0.05)),
        sized(Question("novel_mass", 0.05, CLEAN, at_least=0.04)),
        sized(easy, Question("accuracy", 0.85, Figure(estimate=0.89, lower=0.86, upper=0.92, labels=500))),
    ]
    assert all(sizing.rows > base.rows for sizing in harder)


def test_a_cap_that_is_too_small_says_what_would_do():
    question = Question("novel_mass", 0.05, CLEAN)
    short = sized(question, cap=120)
    assert (short.rows, short.needed) == (120, sized(question).rows)
    assert short.chance < 0.5
    assert sized(question, skip_rate=0.06).needed is None
    assert (sized(question, cap=0).rows, sized(question, cap=0).chance) == (0, 0)


def test_the_stated_chance_is_about_the_rate_of_settling():
    rng, stated, settled = np.random.default_rng(0), [], []
    for seed in range(80):
        rows = traffic(simulated_table(), 4000, np.exp(rng.uniform(np.log(0.005), np.log(0.25))), rng)
        pool = pool_of(rows)
        evidence = Figure(**audited(rows, pool, 300, 1000 + seed).model_dump())
        sizing = sized(Question("novel_mass", 0.05, evidence), cells=pool.cells, cap=600, chance=0.7)
        interval = audited(rows, pool, sizing.rows, seed)
        stated.append(sizing.chance)
        settled.append(not interval.lower <= 0.05 <= interval.upper)
    assert np.mean(settled) == pytest.approx(np.mean(stated), abs=0.13)


@pytest.mark.parametrize("earlier", [0, 2000])
@pytest.mark.parametrize(("size", "least"), [(500, 1.5), (2000, 2.0)])
def test_on_clinc150_uniform_sampling_needs_many_more_labels(earlier, size, least):
    table, rng = public_table("clinc150"), np.random.default_rng(0)
    rows, past = traffic(table, 20_000, 0.05, rng), traffic(table, earlier, 0.05, rng).assign(weight=1.0)
    pool, truth = pool_of(rows, 120), truths(rows)["novel_mass"]
    intervals = [audited(rows, pool, size, seed, past) for seed in range(25)]
    assert uniform_labels(np.mean([i.upper - i.lower for i in intervals]), truth) >= least * size
    assert within_level([not i.lower <= truth <= i.upper for i in intervals], 0.05)


def test_on_clinc150_it_holds_when_the_team_skips_novel_rows_and_stops():
    rng = np.random.default_rng(0)
    rows = traffic(public_table("clinc150"), 20_000, 0.05, rng)
    pool, truth = pool_of(rows, 120), truths(rows)["novel_mass"]

    def team(answers):
        skipped = (answers["label"] == NOVEL_LABEL) & (rng.random(len(answers)) < 0.8)
        return with_gaps(answers, skipped | (answers.index > 250))

    intervals = [audited(rows, pool, 500, seed, team=team) for seed in range(30)]
    assert within_level([not i.lower <= truth <= i.upper for i in intervals], 0.05)
    assert np.mean([i.upper for i in intervals]) < 0.13


@pytest.mark.parametrize("share", [0.0, 0.12])
def test_on_banking77_a_first_audit_of_400_settles_the_night(share):
    rows = traffic(public_table("banking77"), 10_000, share, np.random.default_rng(0))
    pool = pool_of(rows, 60)
    sizing = sized(Question("novel_mass", 0.05, None, share / 2), cells=pool.cells, cap=400)
    intervals = [audited(rows, pool, sizing.rows, seed) for seed in range(25)]
    assert all(i.lower > 0.05 if share else i.upper < 0.05 for i in intervals)


def test_on_banking77_renewals_at_1_percent_keep_settling():
    rows = traffic(public_table("banking77"), 10_000, 0.01, np.random.default_rng(0))
    pool, evidence = pool_of(rows, 60), None
    for seed in range(20):
        sizing = sized(Question("novel_mass", 0.05, evidence), cells=pool.cells, cap=500, chance=0.99)
        evidence = Figure(**audited(rows, pool, sizing.rows, seed).model_dump())
        assert evidence.upper < 0.05
