import numpy as np
import pytest

from cppol.evidence.detection import of_anchors, of_pool
from cppol.evidence.period import PeriodSample
from cppol.records.cells import GAP, NOVEL, NOVEL_LABEL
from tests.evidence.simulated import Clocks, Misses, simulated_model, width
from tests.monitors import Site

POOL, DELTA = simulated_model().draw(np.random.default_rng(0), 4000, 0.2), 0.2
IS_NOVEL, MARKED = POOL.label == NOVEL_LABEL, POOL.traits["decision"] == NOVEL
RATE, PRECISION = MARKED[IS_NOVEL].mean(), IS_NOVEL[MARKED].mean()


def found(kind, rng, skips_missed=False):
    def given(rows):
        missed = (rows["label"] == NOVEL_LABEL) & (rows["decision"] != NOVEL)
        return np.where(missed & skips_missed, GAP, rows["label"])

    if kind == "anchors":
        anchors = POOL[rng.choice(len(POOL), 400)].anchors(rng)
        return of_anchors(anchors.assign(label=given(anchors)), DELTA)
    sample = Clocks(rng, POOL).sample(0.1)
    return of_pool(PeriodSample([sample.with_rows(label=given(sample.rows))], DELTA))


@pytest.mark.parametrize("kind", ["sample", "anchors"])
def test_the_rate_holds_and_is_narrow_enough_to_act_on(kind):
    rng, misses = np.random.default_rng(0), Misses()
    runs = [found(kind, rng) for _ in range(30)]
    for run in runs:
        misses.add("rate", run, RATE)
        if kind == "sample":
            misses.add("precision", run.precision, PRECISION)
    assert not misses.beyond(DELTA)
    assert np.mean([width(run) for run in runs]) < 0.27


@pytest.mark.parametrize("kind", ["sample", "anchors"])
def test_a_team_that_skips_the_missed_rows_cannot_raise_it(kind):
    assert found(kind, np.random.default_rng(0), skips_missed=True).lower < RATE


@pytest.mark.parametrize("visible", [True, False])
def test_routing_is_advised_only_where_the_novel_rows_are_caught(tmp_path, visible):
    site = Site(tmp_path, conformal={"false_positive_rate": 0.05})
    site.add_day(1, 0.3, visible=visible)
    site.run(1)
    assert "of the novel rows" not in site.command("show").out
    site.answer_all()
    record, rows = site.run(1), site.predictions(1)
    rate = record["estimates"]["detection_rate"]
    true = (rows["decision"][rows["id"].map(site.truth[1]) == "crypto"] == "novel").mean()
    assert record["verdict"] == "breach"
    assert rate["lower"] <= true <= rate["upper"]
    assert record["coverage_floor"]["detection_rate"] == rate["lower"]
    assert ("route the NOVEL rows" in " ".join(record["later_actions"])) == visible
    assert "of the novel rows" in site.command("show").out.partition("Next:")[0]
