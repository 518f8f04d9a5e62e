"""One night: the record, the ordinary edge cases, and the options that change its figures."""

import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from cppol import stats
from tests.monitors import CLASSES, Site, cppol, day, traffic

COLUMNS = [f"p_{name}" for name in CLASSES]


@pytest.fixture
def rng():
    return np.random.default_rng(1)


def test_novelty_that_the_score_cannot_see_is_undecided_and_opens_one_audit(tmp_path):
    site = Site(tmp_path, data={"show": ["text"]})
    site.add_day(1, novel=0.15, visible=False)
    record = site.run(1)
    assert (record["verdict"], record["revision"]) == ("undecided", 1)
    assert record["novel_mass"]["labeled"] is record["estimates"]["accuracy"] is None
    (request,) = record["requests"]
    sheet = pd.read_csv(tmp_path / request["sheet"])
    assert (request["purpose"], request["rows"]) == ("audit", len(sheet))
    assert list(sheet) == ["item", "id", "text", "label"]
    assert (sheet["text"] == sheet["id"].str.replace("row", "message ")).all()
    assert sheet["label"].isna().all()
    assert sheet["id"].is_unique


def test_a_rerun_writes_nothing_and_touched_files_make_no_revision(tmp_path):
    site = Site(tmp_path)
    site.add_day(1)
    record, before = site.run(1), site.files()
    assert (site.run(1), site.files()) == (record, before)
    site.add_day(1)
    assert site.run(1) == record
    assert site.files("results/nights").keys() == {
        path for path in before if path.startswith("results/nights")
    }


def test_the_record_agrees_with_the_plain_functions(tmp_path, rng):
    site, anchors, pool = Site(tmp_path), traffic(rng, 800), traffic(rng, 4000, 0.2)
    site.write_anchors(1, anchors)
    site.write_pool(1, pool[:1500], "first")
    site.write_pool(1, pool[1500:], "second")
    bounds = site.run(1)["novel_mass"]["label_free"]
    known, scores = (1 - frame[COLUMNS].max(axis=1).astype(float) for frame in (anchors, pool))
    groups = [frame[COLUMNS].idxmax(axis=1) for frame in (anchors, pool)]
    ranks, thresholds = stats.epoch_thresholds(known)
    assert min(bounds.values()) > 0.1
    assert bounds == pytest.approx(
        {
            "exact": stats.novel_mass_bound(known, scores).lower,
            "dkw": stats.novel_mass_bound(known, scores, method="dkw").lower,
            "mix_robust": stats.mix_robust_bound(known, groups[0], scores, groups[1]).lower,
            "sequential": stats.sequential_novel_mass(
                800, ranks, [(scores > t).sum() for t in thresholds], 4000
            ).lower,
        }
    )


@pytest.mark.parametrize("sets", ["lac", "aps", "class-conditional"])
def test_stored_sets_equal_prediction_sets(tmp_path, rng, sets):
    site = Site(tmp_path, conformal={"sets": sets, "alpha": 0.05, "novelty_threshold": 0.4})
    anchors, pool = traffic(rng, 400), traffic(rng, 2000, 0.2)
    site.write_anchors(1, anchors)
    site.write_pool(1, pool)
    site.run(1)
    method, labels = "aps" if sets == "aps" else "lac", anchors["label"].map(CLASSES.index)
    values = stats.nonconformity(anchors[COLUMNS], labels, method)
    by_class = sets == "class-conditional"
    quantile = (
        stats.class_quantiles(values, labels, 5, 0.05) if by_class else stats.conformal_quantile(values, 0.05)
    )
    expected, stored = stats.prediction_sets(pool[COLUMNS], quantile, 0.4, method=method), site.predictions(1)
    assert [list(members) for members in stored["prediction_set"]] == [
        list(np.array(CLASSES)[s]) for s in expected.sets
    ]
    assert ((stored["decision"] == "novel") == expected.novel).all()
    assert ((stored["prediction_set"].map(len) == 0) == expected.novel).all()


def test_anchors_sorted_with_the_novel_ones_last_give_the_same_valid_interval(tmp_path, rng):
    anchors, pool, found = traffic(rng, 2000, 0.2, visible=False), traffic(rng, 3000, 0.2, visible=False), []
    for name, frame in {
        "shuffled": anchors,
        "sorted": anchors.sort_values("label", key=lambda x: x == "crypto"),
    }.items():
        site = Site(tmp_path / name, "random")
        site.write_anchors(1, frame)
        site.write_pool(1, pool)
        found.append(site.run(1)["novel_mass"]["labeled"])
    assert found[0] == found[1]
    assert 0.15 < found[0]["lower"] < 0.2 < found[0]["upper"]


def test_five_anchors_give_an_infinite_quantile_and_strict_json(tmp_path):
    site = Site(tmp_path, "random")
    site.add_day(1, anchors=5, pool=200)
    record = json.loads(site.try_run(1, "--json").out, parse_constant=pytest.fail)
    assert (record["verdict"], record["conformal"]["quantile"]) == ("undecided", None)
    assert record["conformal"]["set_sizes"] == {"5": 200}
    assert record["novel_mass"]["labeled"]["upper"] > 0.4


def test_anchors_of_one_class_that_are_all_correct(tmp_path, rng):
    site, anchors = Site(tmp_path, "random"), traffic(rng, 300)
    site.write_anchors(1, anchors[(anchors["label"] == "login") & (anchors["p_login"] > 0.5)])
    site.write_pool(1, traffic(rng, 1000))
    accuracy = site.run(1)["estimates"]["accuracy"]
    assert 0.5 < accuracy["lower"] < 0.99 <= accuracy["upper"]


def test_the_calibration_holds_its_days_or_else_the_newest_anchors(tmp_path):
    site = Site(tmp_path, "random", data={"calibration_days": 2})
    for number, anchors in enumerate([100, 200, 0, 0], 1):
        site.add_day(number, anchors=anchors, pool=300)
    records = [site.run(number) for number in (1, 2, 3, 4)]
    assert [record["rows"]["calibration"] for record in records] == [100, 300, 200, 200]
    assert records[2]["novel_mass"]["labeled"] is None
    assert ["days old" in " ".join(record["warnings"]) for record in records] == [False, False, False, True]
    assert [record["verdict"] for record in records[1:]] == ["ok"] * 3


def test_blank_labels_are_gaps_that_block_an_ok(tmp_path, rng):
    site, anchors = Site(tmp_path, "random"), traffic(rng, 1000, 0.1, visible=False)
    site.write_anchors(1, anchors.replace({"label": {"crypto": ""}}))
    site.write_pool(1, traffic(rng, 2000, 0.1, visible=False))
    record = site.run(1)
    assert (record["verdict"], record["new_classes"]) == ("undecided", {})
    assert record["novel_mass"]["labeled"]["lower"] == 0
    assert record["novel_mass"]["labeled"]["upper"] > 0.1


def test_a_score_column_sees_what_the_probabilities_cannot(tmp_path, rng):
    site = Site(tmp_path, score={"column": "energy"})
    for write, frame in (
        (site.write_anchors, traffic(rng, 800)),
        (site.write_pool, traffic(rng, 3000, 0.2, visible=False)),
    ):
        write(1, frame.assign(energy=rng.normal(-50 + 4 * (frame["label"] == "crypto"))))
    record = site.run(1)
    assert (record["verdict"], record["scores"]["name"]) == ("breach", "energy")


def test_metrics_segments_and_class_shares_hold_the_truth(tmp_path, rng):
    metric = {"column": "cost", "predicted": "expected_cost", "bounds": [0, 10]}
    site = Site(tmp_path, "random", estimates={"segment": "region", "metrics": {"cost": metric}})

    def rows(count):
        frame = traffic(rng, count).assign(region=rng.choice(["north", "south"], count))
        frame["expected_cost"] = rng.uniform(1, 5, count) + 4 * (frame["region"] == "south")
        return frame.assign(cost=frame["expected_cost"] + rng.uniform(-0.5, 0.5, count))

    site.write_anchors(1, rows(1500))
    site.write_pool(1, pool := rows(30_000).drop(columns="cost"))
    found = site.run(1)["estimates"]
    cost, south = found["metrics"]["cost"], found["segments"]["south"]["metrics"]["cost"]
    assert cost["lower"] < 5 < cost["upper"] < south["lower"] < 7 < south["upper"]
    assert cost["upper"] - cost["lower"] < cost["labels_only"]["upper"] - cost["labels_only"]["lower"]
    for name, truth in pool["label"].value_counts(normalize=True).items():
        assert (
            0.15 < found["class_shares"][name]["lower"] < truth < found["class_shares"][name]["upper"] < 0.25
        )
    assert found["epoch"]["accuracy"]["guarantee"] == "time-uniform"


def test_a_declared_margin_raises_the_coverage_floor_and_is_printed(tmp_path):
    site = Site(tmp_path, "random")
    site.add_day(1, novel=0.2)
    plain = site.run(1)
    site.configure(assumptions={"margin": 0.95})
    declared = site.run(1)["coverage_floor"]
    novel, caught = plain["novel_mass"]["labeled"]["upper"], plain["estimates"]["detection_rate"]["lower"]
    assert plain["coverage_floor"]["floor"] == pytest.approx(0.9 * (1 - novel) + novel * caught)
    assert declared["floor"] > 0.9
    assert "Declared: every novel row scores at least 0.95." in declared["assumptions"]


@pytest.mark.parametrize(
    ("policy", "verdict"),
    [
        ({"min_accuracy": 0.9, "min_coverage": 0.9}, "ok"),
        ({"min_accuracy": 0.999}, "breach"),
        ({"min_coverage": 0.975}, "undecided"),
    ],
)
def test_accuracy_and_coverage_rules(tmp_path, policy, verdict):
    site = Site(tmp_path, "random", policy=policy)
    site.add_day(1, novel=0.01, anchors=3000)
    assert site.run(1)["verdict"] == verdict


def test_a_changed_class_list_starts_a_new_calibration_and_epoch(tmp_path, rng):
    site = Site(tmp_path, "random")
    site.add_day(1)
    site.write_pool(2, traffic(rng, 1000, classes=[*CLASSES, "crypto"]))
    assert site.run(1)["verdict"] == "ok"
    record = site.run(2)
    assert (record["verdict"], record["rows"]["calibration"]) == ("ok", 0)
    assert record["novel_mass"]["epoch_start"] == str(day(2))
    assert not any(record["novel_mass"]["label_free"].values())


def test_fail_on_and_the_ten_lines(tmp_path):
    site = Site(tmp_path)
    site.add_day(1)
    site.add_day(2, novel=0.3, anchors=0)
    statuses = [
        site.try_run(n, "--fail-on", level).status for n in (1, 2) for level in ("breach", "undecided")
    ]
    assert statuses == [0, 3, 3, 3]
    shown = site.command("show").out
    assert shown == site.try_run(2).out
    assert shown.startswith("test, night 2026-03-02 (revision 1): breach\n")
    assert len(shown.splitlines()) <= 11
    assert cppol("show", tmp_path, "--date", day(3)).status == 2


@pytest.mark.parametrize("report", [True], indirect=True)
def test_the_report_draws_without_the_input_and_agrees_with_the_record(tmp_path):
    site = Site(tmp_path)
    site.add_day(1, novel=0.3)
    record = site.run(1)
    for path in [*site.files("anchors/"), *site.files("pools/"), "report.html"]:
        site.folder.delete(path)
    site.command("report")
    assert record["reason"] in (tmp_path / "report.html").read_text()


@pytest.mark.parametrize("command", ["show", "status", "requests"])
def test_the_commands_that_people_wait_for_import_no_heavy_library(tmp_path, command):
    site = Site(tmp_path)
    site.add_day(1)
    site.run(1)
    code = (
        "import sys; from flows.cli.main import main; status = main(sys.argv[1:]); "
        "print(status, {'scipy', 'pandas', 'jinja2'} & set(sys.modules))"
    )
    printed = subprocess.check_output([sys.executable, "-c", code, command, tmp_path], text=True)
    assert printed.splitlines()[-1] == "0 set()"


def test_stats_imports_only_numpy_and_scipy():
    code = "import sys, cppol.stats; print({'pandas', 'pyarrow', 'pydantic', 'sklearn'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
