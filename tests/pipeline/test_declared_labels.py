"""Simulated traffic with a catch-all class, and with accepted labels."""

import numpy as np
import pytest

from cppol.quality.trust import PREDICTION_CHECK
from tests.monitors import CLASSES, Site, cppol, traffic

CATCH_ALL = {"columns": {"catch_all": ["Out of scope"]}}
NO_LABELS = {"monthly_budget": 0}


def with_catch_all(seed, rows, share, prefix="row", name="out_of_scope"):
    """New topics go to the catch-all class, for the model and the labelers alike."""
    frame = traffic(np.random.default_rng(seed), 6 * rows, classes=[*CLASSES, name], prefix=prefix)
    new, count = frame["label"] == name, round(rows * share)
    return frame.loc[[*frame.index[new][:count], *frame.index[~new][: rows - count]]]


def test_declaring_a_catch_all_turns_earlier_answers_into_a_breach(tmp_path):
    site = Site(tmp_path, data={"show": ["text"]})
    site.write_anchors(1, with_catch_all(0, 200, 0.15, "anchor"))
    site.write_pool(1, with_catch_all(1, 600, 0.15))
    assert 'data.columns.catch_all = ["out_of_scope"]' in site.command("check").out
    site.run(1)
    site.answer_all()
    site.command("labels")
    assert site.show(1)["verdict"] == "undecided"

    site.configure(data=CATCH_ALL)
    site.command("labels")
    record = site.show(1)
    assert (record["verdict"], record["new_classes"]) == ("breach", {})
    assert record["novel_mass"]["labeled"]["lower"] < 0.15 < record["novel_mass"]["labeled"]["upper"]
    assert set(record["estimates"]["class_shares"]) == set(CLASSES)
    epoch = record["estimates"]["epoch"]["novel_mass"]
    assert epoch["lower"] < 0.15 < epoch["upper"]
    assert "Warning: labelers" not in site.command("check").out

    site.write_pool(2, with_catch_all(2, 600, 0.15))
    assert site.run(2)["verdict"] == "breach"
    record, rows = site.show(1), site.predictions(1)
    assert (record["rules"]["novel_mass"]["basis"], record["rows"]["calibration"]) == ("labels", 170)
    assert 0.05 < record["novel_mass"]["label_free"]["exact"] <= 0.15
    assert "out_of_scope" not in set(rows["prediction_set"].explode())
    assert set(rows["decision"][rows["predicted"] == "out_of_scope"]) == {"novel"}
    page = site.folder.read(site.requests()[-1]["sheet"].replace(".csv", ".html")).decode()
    assert 'Do not write "<bdi>out_of_scope</bdi>": name the topic.' in page
    assert '"name": "out_of_scope"' not in page


def test_a_catch_all_called_none_is_no_missing_value(tmp_path):
    site = Site(tmp_path, "random", data={"columns": {"catch_all": ["None"]}}, labeling=NO_LABELS)
    site.write_anchors(1, with_catch_all(0, 100, 0.6, "anchor", "None"))
    site.write_pool(1, with_catch_all(1, 200, 0.6, name="None"))
    record = site.run(1)
    assert (record["verdict"], record["rules"]["novel_mass"]["basis"], record["warnings"]) == (
        "breach",
        "labels",
        [],
    )


@pytest.mark.parametrize("nights", [1, 3])
def test_predictions_for_labels_are_caught_despite_a_catch_all(tmp_path, nights):
    columns = {"predicted": "intent", "classes": [*CLASSES, "other"], "catch_all": ["other"]}
    site, rng = (
        Site(tmp_path, "random", sure=False, data={"columns": columns}, labeling=NO_LABELS),
        np.random.default_rng(0),
    )
    for number in range(1, nights + 1):
        pool = traffic(rng, 400, prefix=f"n{number}-")[["id", "label"]]
        pool = pool.assign(label=pool["label"].mask(pool.index < 1, "other"))
        site.write_pool(number, pool.assign(intent=pool["label"]))
        site.write_anchors(number, pool[: 160 // nights])
        record = site.run(number)
    assert record["verdict"] == "undecided"
    assert PREDICTION_CHECK in record["reason"] + " ".join(record["warnings"])


def test_init_points_out_a_catch_all_and_a_misspelt_one_is_refused(tmp_path):
    with_catch_all(0, 50, 0.1).drop(columns="label").to_csv(tmp_path / "pool.csv", index=False)
    assert "data.columns.catch_all" in cppol("init", tmp_path / "m", "--from", tmp_path / "pool.csv").out
    site = Site(tmp_path / "other", data={"columns": {"catch_all": ["out_of_scop"]}})
    site.write_pool(1, with_catch_all(0, 50, 0.1))
    result = site.try_run(1)
    assert result.status == 2
    assert "catch_all names 'out_of_scop'" in result.err


def with_chat(seed, rows, chat, novel=0.0, prefix="row"):
    """Chit-chat scores as novel rows do."""
    rng = np.random.default_rng(seed)
    frame = traffic(rng, rows, chat + novel, prefix=prefix)
    is_chat = (frame["label"] == "crypto") & (rng.random(rows) < chat / (chat + novel))
    return frame.assign(label=frame["label"].mask(is_chat, "Chit-chat"))


def test_accepting_a_label_restates_the_window_as_ok(tmp_path):
    site = Site(tmp_path, "random", labeling=NO_LABELS)
    for number in (1, 2):
        site.write_anchors(number, with_chat(number, 150, 0.04, prefix="anchor"))
        site.write_pool(number, with_chat(10 + number, 500, 0.04))
        before = site.run(number)
    assert before["verdict"] == "undecided"
    assert before["estimates"]["accepted"] is None

    site.configure(policy={"accepted": ["chit_chat"]})
    record = site.run(2)
    assert (site.show(1)["verdict"], record["verdict"], record["next_action"]) == (
        "ok",
        "ok",
        "Nothing to do before the next night's `cppol run DIR`.",
    )
    assert (record["new_classes"], record["novel_mass"]["labeled"]["estimate"]) == ({}, 0)
    assert record["estimates"]["accepted"] == before["novel_mass"]["labeled"]
    assert record["coverage_floor"]["floor"] <= 0.9 * (1 - record["estimates"]["accepted"]["upper"])
    assert record["rows"] == before["rows"]
    assert record["novel_mass"]["label_free"]["exact"] == before["novel_mass"]["label_free"]["exact"]
    assert all(record["estimates"][name] == before["estimates"][name] for name in ("accuracy", "coverage"))


@pytest.mark.parametrize("report", [True], indirect=True)
@pytest.mark.parametrize(("novel", "verdict"), [(0, "ok"), (0.15, "breach")])
def test_with_accepted_labels_only_answers_give_a_breach(tmp_path, novel, verdict):
    site = Site(tmp_path, policy={"accepted": ["chit_chat"]})
    site.write_anchors(1, traffic(np.random.default_rng(0), 300, prefix="anchor"))
    site.write_pool(1, with_chat(1, 800, 0.3, novel))
    record = site.run(1)
    assert record["novel_mass"]["label_free"]["mix_robust"] > 0.05
    assert (record["verdict"], record["rules"]["novel_mass"]["alarm"]) == ("undecided", True)
    assert b'"name": "chit_chat"' in site.folder.read(site.requests()[0]["sheet"].replace(".csv", ".html"))
    site.answer_all()
    site.command("labels")
    record = site.show(1)
    assert record["verdict"] == verdict
    assert record["estimates"]["accepted"]["lower"] < 0.3 < record["estimates"]["accepted"]["upper"]
    assert "stale" not in record["reason"]
    assert b"Accepted labels" in site.folder.read("report.html")


@pytest.mark.parametrize("name", ["NOVEL", "out_of_scope"])
def test_a_label_for_any_new_topic_cannot_be_accepted(tmp_path, name):
    result = Site(tmp_path, data=CATCH_ALL, policy={"accepted": [name]}).try_run(1)
    assert result.status == 2
    assert "stands for any new topic" in result.err
