import numpy as np
import pytest

from cppol.estimates.detection import detection
from cppol.estimates.samples import OwnSample
from cppol.records.cells import NOVEL, NOVEL_LABEL
from cppol.requests.audit_plan import plan_audit
from tests.estimates import labeled_nights as nights
from tests.monitors import Site
from tests.stats.budget import within_level

ROWS = nights.traffic(nights.simulated_table(rows=4000), 4000, 0.2, np.random.default_rng(0))
POOL = nights.pool_of(ROWS)
IS_NOVEL, MARKED = ROWS["label"] == NOVEL_LABEL, ROWS["decision"] == NOVEL
RATE, PRECISION = MARKED[IS_NOVEL].mean(), IS_NOVEL[MARKED].mean()


def found(kind, seed, team=lambda rows: rows, delta=0.2):
    if kind == "audit":
        plan = plan_audit(POOL.cells, nights.NO_PAST, 400, seed)
        audit = nights.audit_of(POOL, plan, team(nights.picked(ROWS, plan)), delta)
        return detection(POOL, None, audit, delta)
    rows = team(ROWS.sample(400, random_state=seed, replace=kind == "anchors", ignore_index=True))
    if kind == "anchors":
        return detection(POOL, nights.anchors_of(rows, delta=delta), None, delta)
    return detection(POOL, None, OwnSample(rows, rows, (400,), delta), delta)


@pytest.mark.parametrize("kind", ["audit", "sample", "anchors"])
def test_the_rate_holds_and_is_narrow_enough_to_act_on(kind):
    runs = [found(kind, seed) for seed in range(30)]
    assert within_level([run.lower > RATE for run in runs], 0.1)
    assert within_level([run.upper < RATE for run in runs], 0.1)
    assert np.mean([run.upper - run.lower for run in runs]) < 0.27
    if kind != "anchors":
        assert within_level(
            [not run.precision.lower <= PRECISION <= run.precision.upper for run in runs], 0.1
        )


@pytest.mark.parametrize("kind", ["audit", "sample", "anchors"])
def test_a_team_that_skips_the_missed_rows_cannot_raise_it(kind):
    def team(rows):
        return nights.with_gaps(rows, (rows["label"] == NOVEL_LABEL) & (rows["decision"] != NOVEL))

    assert found(kind, 0, team).lower < RATE


@pytest.mark.parametrize("visible", [True, False])
def test_routing_is_advised_only_where_the_novel_rows_are_caught(tmp_path, visible):
    site = Site(tmp_path, conformal={"false_positive_rate": 0.05})
    site.add_day(1, 0.3, visible=visible)
    site.run(1)
    assert "No labels of this night show" in site.command("show").out
    site.answer_all()
    record, rows = site.run(1), site.predictions(1)
    rate = record["estimates"]["detection_rate"]
    true = (rows["decision"][rows["id"].map(site.truth[1]) == "crypto"] == "novel").mean()
    assert record["verdict"] == "breach"
    assert rate["lower"] <= true <= rate["upper"]
    assert record["coverage_floor"]["detection_rate"] == rate["lower"]
    assert ("route the NOVEL rows" in record["next_action"]) == visible
    assert "of the novel rows" in record["next_action"]
    assert "of the novel rows" in site.command("show").out.partition("Next:")[0]
