"""Summaries, topics and comparisons over nights of several versions. All data is simulated."""

import json

import numpy as np
import pandas as pd
import pytest

from tests.compare.test_command import compare, outputs
from tests.monitors import CLASSES, Site, cppol, day
from tests.pipeline.test_versions import MORE, night, rows_of
from tests.summary.test_command import holds, periods, predicted
from tests.topics.simulated import messages, topics_of
from tests.topics.test_commands import copied

ADDED = ["account", *CLASSES]  # the new class comes first, so every other one moves


def truth(frames):
    rows = pd.concat([one.assign(right=predicted(one) == one["label"]) for one in frames])
    return rows.assign(novel=(rows["label"] == "crypto") & rows["p_crypto"].isna())


@pytest.fixture(scope="module")
def released(tmp_path_factory):
    """v1 alone; then v2, which has the new class; then v2 beside a poor v3."""
    site, frames = Site(tmp_path_factory.mktemp("released"), policy={"min_accuracy": 0.7}), []
    for number in range(2, 8):
        if number < 4:
            own = [rows_of("v1", 1000, 0.03, number=number)]
        else:
            own = [rows_of("v2", 1000 if number < 6 else 600, 0.03, number=number, classes=MORE)]
        if number >= 6:
            own.append(rows_of("v3", 400, 0.03, number=number, classes=MORE, wrong=0.7))
        night(site, number, *own)
        frames += own
    site.command("labels")
    site.rows = truth(frames)
    return site


def test_a_period_has_one_figure_for_the_traffic_and_one_for_each_version(released, tmp_path):
    (month,), rows = periods(released), released.rows
    assert (month["nights"], month["model"]["name"], month["accuracy"]["left_out"]) == (6, "v2", [])
    assert holds(month["accuracy"], rows["right"].mean())
    assert month["accuracy"]["upper"] - month["accuracy"]["lower"] < 0.25
    assert [one["name"] for one in month["models"]] == ["v1", "v2", "v3"]
    for one, (_, own) in zip(month["models"], rows.groupby("model"), strict=True):
        assert one["rows"] == one["accuracy"]["rows"] == len(own)
        assert holds(one["accuracy"], own["right"].mean())
        assert holds(one["novel_mass"], own["novel"].mean())
    v1, v2, v3 = month["models"]
    assert v3["accuracy"]["upper"] < 0.7 < min(v1["accuracy"]["lower"], v2["accuracy"]["lower"])
    assert "v3: 400 rows, novel mass 0.0% to" in released.command("show").out
    assert "3 versions" in released.command("summary").out
    released.command("summary", "--table", "models", "--out", tmp_path / "models.csv")
    table = pd.read_csv(tmp_path / "models.csv")
    assert table["model"].tolist() == ["v1", "v2", "v3"]
    assert table["accuracy_lower"].tolist() == pytest.approx(
        [one["accuracy"]["lower"] for one in month["models"]]
    )


def test_classes_keep_their_names_over_nights_with_other_lists(tmp_path):
    site, rng, frames = Site(tmp_path), np.random.default_rng(0), []
    for number, classes in ((2, CLASSES), (3, ADDED), (4, ADDED)):
        labels = pd.Series(rng.choice(classes, 150))
        answers = labels.replace("refund", "login")
        frames.append(
            outputs(answers, classes).assign(id=[f"{number}-{n}" for n in range(150)], label=labels)
        )
        night(site, number, frames[-1])
    site.command("labels")
    (month,), rows = periods(site), pd.concat(frames)
    assert (month["weak_classes"], [one["classes"] for one in month["models"]]) == (["refund"], [5, 6])
    assert [one["weak_classes"] for one in month["models"]] == [["refund"]] * 2
    assert [(one["label"], one["predicted"]) for one in month["confusions"]] == [("refund", "login")]
    assert {one["name"] for one in month["classes"]} == set(ADDED)
    for one in month["classes"]:
        assert one["predicted_rows"] == (rows["label"].replace("refund", "login") == one["name"]).sum()
        assert holds(one["share"], np.mean(rows["label"] == one["name"]))


def versions(site, name, *flags):
    return json.loads(site.command("compare", "--candidate", name, "--json", *flags).out)


def test_two_live_versions_are_compared_by_their_own_rows_of_their_shared_nights(released):
    found = versions(released, "v3")
    assert (found["verdict"], found["present"]["name"], found["present"]["rows"]) == ("worse", "v2", 1200)
    assert found["candidate"]["accuracy"]["delta"] == 0.025
    assert versions(released, "v2")["verdict"] == "better"
    apart = versions(released, "v2", "--to", day(5))
    assert (apart["verdict"], "different nights" in apart["notes"][0]) == ("undecided", True)
    assert released.command("compare", "--candidate", "v3").out.startswith("worse: The version 'v3' is less")
    for flags, cause in ((["--ask"], "need a file"), (["--to", day(3)], "has not served")):
        refused = cppol("compare", released.location, "--candidate", "v3", *flags)
        assert (refused.status, cause in refused.err) == (2, True)


def test_a_candidate_meets_the_present_version_and_not_its_poor_canary(released, tmp_path):
    """It gives the answers of v2 on that version's rows, and is right on all the others."""
    site, rows = copied(released, tmp_path), released.rows.reset_index(drop=True)
    answers = predicted(rows).where(rows["model"] == "v2", rows["label"])
    file = outputs(answers).assign(id=rows["id"])
    plain, asked = compare(site, file), compare(site, file, "--ask")
    assert (plain["present"]["name"], plain["holdout"]["rows"] > 20, plain["holdout"]["fixed"]) == (
        "v2",
        True,
        0,
    )
    assert plain["traffic"]["accuracy_difference"]["estimate"] == 0
    assert (asked["trial"]["differing"], 2500 < asked["trial"]["rows"] < 3200) == (0, True)


def test_after_a_rollback_a_topic_has_the_rows_of_the_version_that_knew_it(tmp_path):
    site, rng = Site(tmp_path, data={"show": ["text"]}), np.random.default_rng(0)
    for number, name in enumerate(("v1", "v2", "v2", "v1"), 1):
        classes, new = (MORE, {}) if name == "v2" else (CLASSES, {"crypto": 1 / 6})
        night(site, number, messages(rng, 600, new, classes, f"{number}-").assign(model=name))
    site.command("labels", "--export", file := tmp_path / "labels.parquet")
    (topic,) = (one for one in topics_of(site) if one["name"])
    have = (pd.read_parquet(file)["label"] == "crypto").sum()
    assert (topic["name"], topic["status"], topic["labels"]) == ("crypto", "named", have)
    assert holds(topic["share"], 1 / 6)
    site.command("gather", "--examples", have + 40)
    (request,) = site.requests("gather")
    site.answer(request)
    assert "There are enough" in site.command("gather", "--examples", have + 40).out
    assert not any("do not count" in line for number in range(1, 5) for line in site.show(number)["warnings"])


def test_a_class_that_only_a_canary_has_is_still_a_topic(tmp_path):
    site, rng = Site(tmp_path, data={"show": ["text"]}), np.random.default_rng(0)
    old = messages(rng, 900, {"crypto": 1 / 6}, CLASSES, "old").assign(model="v1")
    night(site, 1, old, messages(rng, 100, {}, MORE, "new").assign(model="v2"))
    site.command("labels")
    (topic,) = (one for one in topics_of(site) if one["name"])
    assert (topic["name"], topic["status"], holds(topic["share"], 1 / 6)) == ("crypto", "named", True)


def test_the_sample_goes_no_further_while_a_breach_stands(tmp_path):
    site = Site(tmp_path, labeling={"discovery_rows": 0})
    for number in range(1, 13):
        record = night(site, number, rows_of("v1", 2000, 0.13 if number > 6 else 0.005, number=number))
        if record["verdict"] == "breach":
            routine = [one for one in site.requests("audit") if one["night"] == str(day(number))]
            assert sum(one["rows"] for one in routine if "by itself" not in one["why"]) < 60
    assert record["verdict"] == "breach"
