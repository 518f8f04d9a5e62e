from functools import partial

import numpy as np
import pandas as pd
import pytest

from cppol.config import Metric
from cppol.estimates.anchor_readings import AnchorReader
from cppol.estimates.curves import Forecast
from cppol.estimates.intervals import estimate_night, estimate_rules
from cppol.records.cells import GAP, NOVEL_LABEL
from cppol.records.estimates import NightEstimates
from cppol.requests.audit_plan import plan_audit
from cppol.stats.sampling.binomial import clopper_pearson
from tests.estimates.labeled_nights import (
    NO_PAST,
    anchors_of,
    audit_of,
    picked,
    pool_of,
    simulated_table,
    traffic,
    truths,
    with_gaps,
)

TABLE = simulated_table()
RNG = np.random.default_rng(0)
ROWS, ANCHORS, EARLIER = (traffic(TABLE, size, 0.1, RNG) for size in (20_000, 600, 3000))
POOL = pool_of(ROWS)
PLAN = plan_audit(POOL.cells, NO_PAST, 500, seed=0)
ANSWERS = picked(ROWS, PLAN)


def width(interval):
    return interval.upper - interval.lower


def test_no_usable_label_gives_nothing():
    unanswered = audit_of(POOL, PLAN, with_gaps(ANSWERS, True))
    for anchors, audit in [
        (None, None),
        (anchors_of(with_gaps(ANCHORS, True)), unanswered),
        (anchors_of(NO_PAST), None),
    ]:
        assert estimate_night(POOL, anchors, audit, {}, 0.05) == (None, NightEstimates())


def test_an_unanswered_audit_leaves_the_anchors_intervals_alone():
    anchors, audit = anchors_of(ANCHORS), audit_of(POOL, PLAN, with_gaps(ANSWERS, True))
    assert estimate_night(POOL, anchors, audit, {}, 0.05) == estimate_night(POOL, anchors, None, {}, 0.05)


def test_the_quick_rules_are_the_nights():
    samples = POOL, anchors_of(ANCHORS, fitted=2), audit_of(POOL, PLAN, ANSWERS)
    novel, rest = estimate_night(*samples, {}, 0.1)
    assert estimate_rules(*samples, 0.1) == {
        "novel_mass": novel,
        "accuracy": rest.accuracy,
        "coverage": rest.coverage,
    }
    assert NightEstimates.model_validate_json(rest.model_dump_json()) == rest
    assert (novel.labels, novel.delta, rest.segments) == (600 + len(PLAN.picks), 0.1, {})


def test_five_anchors_give_clopper_pearson():
    five = ANCHORS[ANCHORS["label"] >= 0].head(5)
    novel, rest = estimate_night(POOL, anchors_of(five, fitted=2), None, {}, 0.05)
    assert (novel.lower, novel.estimate, novel.upper) == pytest.approx((0, 0, 1 - 0.025**0.2))
    assert width(rest.coverage) > 0.95


@pytest.mark.parametrize("earlier", [NO_PAST, EARLIER])
def test_anchors_all_of_one_class_and_all_correct_leave_room_for_error(earlier):
    same = ANCHORS.assign(label=3, predicted=3, covered=1.0)
    novel, rest = estimate_night(POOL, anchors_of(same, earlier), None, {}, 0.05)
    assert 0.98 < rest.accuracy.lower <= clopper_pearson(600, 0, 600, 0.05)[0]
    assert rest.accuracy.estimate == rest.accuracy.upper == 1
    assert novel.lower == 0 < 0.006 < novel.upper < 0.02


def test_predictions_beat_the_labels_alone_and_step_aside_when_useless():
    helped = estimate_rules(POOL, anchors_of(ANCHORS, EARLIER), None, 0.05)["novel_mass"]
    assert width(helped) < 0.8 * width(helped.labels_only)
    noise = EARLIER.assign(confidence_bin=EARLIER["confidence_bin"].to_numpy()[::-1])
    plain = estimate_rules(POOL, anchors_of(ANCHORS, noise), None, 0.05)["novel_mass"]
    assert (plain.method, width(plain)) == ("clopper-pearson", width(plain.labels_only))


def test_anchors_are_never_predicted_from_what_their_own_labels_set():
    scrambled = ANCHORS.assign(risk_bin=0, decision=2)
    first, second = (
        estimate_night(POOL, anchors_of(a, EARLIER), None, {}, 0.05) for a in (ANCHORS, scrambled)
    )
    assert first == second


def test_in_sample_coverage_pays_for_each_threshold():
    found = [estimate_rules(POOL, anchors_of(ANCHORS, fitted=k), None, 0.05) for k in (0, 1, 2, 500, None)]
    assert width(found[0]["coverage"]) < width(found[1]["coverage"]) < width(found[2]["coverage"]) < 0.16
    assert "coverage" not in found[3]
    assert "coverage" not in found[4]


def test_rejected_removed_and_added_rows_take_their_worst_case():
    plain = estimate_rules(POOL, None, audit_of(POOL, PLAN, ANSWERS), 0.05)["novel_mass"]
    changed = audit_of(POOL, PLAN, ANSWERS, removed=300, added=100)
    wide = estimate_rules(pool_of(ROWS, rejected=20), None, changed, 0.05)["novel_mass"]
    assert wide.lower == pytest.approx((plain.lower * 20_000 - 300) / 19_820)
    assert wide.upper == pytest.approx((plain.upper * 20_000 + 120) / 19_820)
    gone = estimate_rules(POOL, None, audit_of(POOL, PLAN, ANSWERS, removed=20_000, added=5), 0.05)
    assert (gone["novel_mass"].lower, gone["novel_mass"].upper) == (0, 1)
    few, many = (
        estimate_rules(pool_of(ROWS, rejected=r), anchors_of(ANCHORS), None, 0.05) for r in (0, 2000)
    )
    assert many["novel_mass"].upper >= (few["novel_mass"].upper * 20_000 + 2000) / 22_000 - 0.005


def test_filling_gaps_only_narrows_the_rules():
    lateness = np.random.default_rng(0).random(len(ANSWERS))
    stages = [with_gaps(ANSWERS, lateness > part) for part in (0.5, 0.9, 0.98, 1)]
    found = [estimate_rules(POOL, None, audit_of(POOL, PLAN, stage), 0.05) for stage in stages]
    for rule in found[0]:
        assert (np.diff([[f[rule].lower, -f[rule].upper] for f in found], axis=0) > 0).all()
    assert found[1]["novel_mass"].gaps == (lateness > 0.9).sum()


def test_samples_that_disagree_span_both():
    clean = anchors_of(ANCHORS[ANCHORS["label"] != NOVEL_LABEL])
    novel = estimate_rules(POOL, clean, audit_of(POOL, PLAN, ANSWERS), 0.05)["novel_mass"]
    assert novel.lower == 0 < truths(ROWS)["novel_mass"] < novel.upper
    assert "disagree" in novel.note


def test_a_whole_pool_is_certain_whatever_the_anchors_say():
    rows = ROWS.head(200)
    pool = pool_of(rows)
    plan = plan_audit(pool.cells, NO_PAST, 500, seed=0)
    answers, truth = picked(rows, plan), truths(rows)["novel_mass"]
    novel, rest = estimate_night(pool, anchors_of(ANCHORS), audit_of(pool, plan, answers), {}, 0.05)
    assert novel.lower == novel.upper == truth
    assert rest.class_shares["c2"].lower == rest.class_shares["c2"].upper == (rows["label"] == 2).mean()
    assert "anchors" in novel.note
    few, half = (
        estimate_rules(pool, None, audit_of(pool, plan, with_gaps(answers, np.arange(200) >= n)), 0.05)[
            "novel_mass"
        ]
        for n in (196, 100)
    )
    assert width(few) == pytest.approx(0.02)
    assert half.lower < truth < half.upper < 0.3


def test_segments_list_their_own_classes_and_unreadable_anchors_count_in_all():
    def split(rows):
        return rows.assign(segment=np.where(rows["predicted"] < 3, "low", "high"))

    pool = pool_of(pd.concat([split(ROWS), ROWS.head(9).assign(segment="unlabeled")]))
    unreadable = ANCHORS.head(4).assign(label=GAP, predicted=-1, confidence_bin=255, covered=np.nan)
    anchors = anchors_of(pd.concat([split(ANCHORS), unreadable], ignore_index=True))
    segments = estimate_night(pool, anchors, None, {}, 0.05)[1].segments
    assert list(segments) == ["high", "low"]
    assert list(segments["low"].class_shares) == ["c0", "c1", "c2", "c3"]
    assert [segment.novel_mass.gaps for segment in segments.values()] == [4, 4]


def test_metrics_come_back_in_their_own_units():
    def guess(rows):
        return rows["confidence_bin"] / 47

    noise = np.random.default_rng(0).normal(0, 0.02, 600)
    rows = ROWS.head(600)
    rows = rows.assign(**{"metric:cost": np.clip(guess(rows) + noise, 0, 1), "predicted:cost": guess(rows)})
    rows["metric:never"] = np.nan
    pool = pool_of(ROWS, metric_sums={"cost": {"": guess(ROWS).sum()}})
    metrics = {"cost": Metric(column="a", predicted="b", bounds=(10, 30)), "never": Metric(column="c")}
    found = estimate_night(pool, anchors_of(rows, from_pool=True), None, metrics, 0.05)[1].metrics
    assert list(found) == ["cost"]
    assert found["cost"].lower < 10 + 20 * guess(ROWS).mean() < found["cost"].upper
    assert width(found["cost"]) < 0.6 * width(found["cost"].labels_only)


def test_a_census_of_a_pool_that_has_since_grown_leaves_the_anchors_their_say():
    rows = ROWS.head(200)
    then = pool_of(rows)
    plan = plan_audit(then.cells, NO_PAST, 500, seed=0)
    audit = audit_of(then, plan, picked(rows, plan), added=len(ROWS) - 200)
    novel = estimate_rules(POOL, anchors_of(ANCHORS), audit, 0.05)["novel_mass"]
    assert novel.lower < truths(ROWS)["novel_mass"] < novel.upper < 0.15


def test_an_audit_says_nothing_of_segments_that_were_cut_anew():
    new = ROWS["label"] == NOVEL_LABEL
    then, now = (ROWS.assign(segment=np.where(side, "yes", "no")) for side in (new, ~new))
    audit = audit_of(pool_of(then), PLAN, picked(then, PLAN))
    before, after = (estimate_night(pool_of(rows), None, audit, {}, 0.05) for rows in (then, now))
    assert before[1].segments["no"].novel_mass.upper < 0.1
    assert after[1].segments == {}
    assert after[0] == before[0]


def test_one_novel_anchor_proves_no_novel_pool_row_too_soon():
    """If one of these 200 rows is novel, it is an anchor 22% of the time: more than δ/2."""
    rows = ANCHORS.head(44).assign(label=[NOVEL_LABEL] + [0] * 43)
    cells, forecast = pool_of(ROWS.head(156)).cells, partial(Forecast.learned, NO_PAST)
    reader = AnchorReader(anchors_of(rows, delta=0.42), rows, cells, forecast, 0, False, "")
    assert reader.rule("novel_mass", for_pool=True).ends[0, 0] == 0
