"""A night's own estimates, from random anchors and the sample, on whole monitors."""

import numpy as np
import pandas as pd
import pytest

from cppol.evidence.estimates import covered_share
from cppol.records.estimates import NightEstimates
from tests.evidence.simulated import Misses, width
from tests.monitors import CLASSES, Site, traffic

NO_LABELS = {"monthly_budget": 0}


def predicted(frame):
    return frame.filter(regex="^p_").idxmax(axis=1).str[2:]


def night(folder, anchors, pool, **sections):
    site = Site(folder, "random", **sections)
    site.write_anchors(1, anchors)
    site.write_pool(1, pool)
    return site, site.run(1)


def holds(found, true):
    return found["lower"] <= true <= found["upper"]


def test_no_usable_label_gives_nothing(tmp_path):
    site = Site(tmp_path)
    site.add_day(1, pool=300)
    record = site.run(1)
    assert site.requests("audit")
    assert record["novel_mass"]["labeled"] is None
    assert NightEstimates.model_validate(record["estimates"]) == NightEstimates()


def test_five_anchors_that_are_all_right_leave_room_for_error(tmp_path):
    rng = np.random.default_rng(0)
    anchors = traffic(rng, 5, prefix="anchor")
    _, record = night(
        tmp_path, anchors.assign(label=predicted(anchors)), traffic(rng, 2000), labeling=NO_LABELS
    )
    novel, accuracy, coverage = (
        record["novel_mass"]["labeled"],
        *map(record["estimates"].get, ("accuracy", "coverage")),
    )
    assert (novel["lower"], novel["estimate"], novel["labels"]) == (0, 0, 5)
    assert novel["upper"] > 1 / 3
    assert accuracy["lower"] < 2 / 3 < accuracy["estimate"] == 1
    assert coverage["upper"] - coverage["lower"] > 0.95


def test_an_open_sheet_leaves_the_anchors_figures_alone_and_its_answers_join_them(tmp_path):
    rng = np.random.default_rng(0)
    anchors, pool = traffic(rng, 60, 0.03, prefix="anchor"), traffic(rng, 2000, 0.03)
    site, waiting = night(tmp_path / "asks", anchors, pool)
    _, alone = night(tmp_path / "does not", anchors, pool, labeling=NO_LABELS)
    (request,) = site.requests("audit")
    site.answer(request)
    before, after = (one["novel_mass"]["labeled"] for one in (waiting, site.run(1)))
    assert before["upper"] == pytest.approx(alone["novel_mass"]["labeled"]["upper"], rel=0.02)
    assert (before["labels"], after["labels"]) == (60, 60 + request["rows"])
    assert before["lower"] <= after["lower"] <= np.mean(pool["label"] == "crypto") < after["upper"]
    assert after["upper"] < 0.7 * before["upper"]


def test_a_whole_pool_is_certain_whatever_the_anchors_say(tmp_path):
    rng = np.random.default_rng(0)
    site, _ = night(tmp_path, traffic(rng, 20, prefix="anchor"), pool := traffic(rng, 60, 0.3))
    site.answer_all()
    record = site.run(1)
    figures = {"crypto": record["novel_mass"]["labeled"]} | record["estimates"]["class_shares"]
    assert list(figures) == ["crypto", *CLASSES]
    for name, found in figures.items():
        assert found["method"] == "census"
        assert found["lower"] == pytest.approx(np.mean(pool["label"] == name))


def test_segments_list_their_own_classes_and_unreadable_anchors_count_in_all(tmp_path):
    def split(rows):
        return rows.assign(label=predicted(rows), app=np.where(predicted(rows) < "l", "early", "late"))

    rng = np.random.default_rng(0)
    anchors, pool = split(traffic(rng, 600, prefix="anchor")), split(traffic(rng, 3000))
    anchors.loc[anchors.index[anchors["app"] == "early"][:8], "label"] = "login"
    anchors.loc[596:, "p_login"], pool.loc[:8, "app"] = np.nan, "unlabeled"
    _, record = night(tmp_path, anchors, pool, estimates={"segment": "app"}, data={"max_rejected": 0.01})
    segments = record["estimates"]["segments"]
    assert list(segments) == ["early", "late"]
    assert list(segments["early"]["class_shares"]) == ["billing", "delivery", "login"]
    assert [one["novel_mass"]["gaps"] for one in segments.values()] == [4, 4]
    assert segments["early"]["accuracy"]["estimate"] < segments["late"]["accuracy"]["estimate"] == 1


def test_metrics_come_back_in_their_own_units(tmp_path):
    rng, metrics = (
        np.random.default_rng(0),
        {"cost": {"column": "cost", "predicted": "guess", "bounds": [10, 30]}},
    )
    rows = traffic(rng, 3600).assign(guess=rng.uniform(11, 29, 3600), never=np.nan)
    rows["cost"] = rows["guess"] + rng.uniform(-1, 1, 3600)
    estimates = {"metrics": metrics | {"never": {"column": "never"}}}
    _, record = night(tmp_path, rows[:600], rows[600:].drop(columns=["cost", "never"]), estimates=estimates)
    found, epoch = record["estimates"]["metrics"], record["estimates"]["epoch"]
    assert (list(found), "metric:never" in epoch) == (["cost"], False)
    cost, alone = found["cost"], found["cost"]["labels_only"]
    assert holds(cost, rows["cost"][600:].mean())
    assert holds(epoch["metric:cost"], rows["cost"][600:].mean())
    assert cost["upper"] - cost["lower"] < 0.6 * (alone["upper"] - alone["lower"])


def covering(covered, from_pool=True):
    return pd.DataFrame({"label": 0, "covered": 1.0 * covered, "from_pool": from_pool})


def test_in_sample_coverage_pays_for_each_threshold():
    anchors = covering(np.arange(600) >= 60)
    found = [covered_share(anchors, 20_000, 0, fitted, 0.025 / 600**fitted) for fitted in (0, 1, 2)]
    assert width(found[0]) < width(found[1]) < width(found[2]) < 0.16
    assert covered_share(anchors, 20_000, 0, 500, 0.025 * (1 / 600) ** 500) is None


def test_coverage_holds_when_the_anchors_chose_the_thresholds():
    """Ten classes each take their largest score as their quantile, so every anchor is covered."""
    rng, misses = np.random.default_rng(0), {0: Misses(), 10: Misses()}
    for _ in range(15):
        truth = rng.random((10, 15)).max(axis=1).mean()
        for fitted, found in misses.items():
            found.add("", covered_share(covering(np.ones(150)), 10**6, 0, fitted, 0.05 / 150**fitted), truth)
    assert not misses[10].beyond(0.05)
    assert misses[0].beyond(0.05)


def test_added_anchors_bound_the_coverage_of_a_small_pools_own_rows():
    rng, misses = np.random.default_rng(0), {False: Misses(), True: Misses()}
    for _ in range(40):
        covered, truth = rng.random(2000) < 0.8, np.mean(rng.random(100) < 0.8)
        for taken_for_pool_rows, found in misses.items():
            found.add("", covered_share(covering(covered, taken_for_pool_rows), 100, 0, 0, 0.1), truth)
    assert not misses[False].beyond(0.1)
    assert misses[True].beyond(0.1)
