"""Releases, canaries and rollbacks, through the command. All data is simulated."""

import json
import re

import numpy as np
import pandas as pd
import pytest

from cppol.evidence.versions import LISTED_CHECK
from cppol.records.base import seed
from tests.monitors import CLASSES, Site, cppol, day, traffic

MORE = sorted([*CLASSES, "crypto"])


def rows_of(name, rows, novel=0.0, *, number=0, classes=CLASSES, wrong=0.0, prefix=None):
    """With `crypto` among its classes, a version knows the rows that are novel to the others."""
    rng = np.random.default_rng(seed(name, rows, number, prefix))
    frame = traffic(rng, rows, novel, visible=False, prefix=prefix or f"{name}-{number}-").assign(model=name)
    columns, is_new = [f"p_{one}" for one in CLASSES], frame["label"] == "crypto"
    spoilt = rng.random(rows) < wrong
    frame.loc[spoilt, columns] = np.roll(frame.loc[spoilt, columns].to_numpy(), 1, axis=1)
    if "crypto" in classes:
        frame["p_crypto"] = np.where(is_new, 0.9, 0.001).astype(np.float32)
        frame[columns] = frame[columns].mul(1 - frame["p_crypto"], axis=0)
    return frame


def top_three(frame):
    chances = frame.filter(regex="^p_").rename(columns=lambda name: name[2:])
    best = [json.dumps(row.nlargest(3).astype(float).to_dict()) for _, row in chances.iterrows()]
    return frame[["id", "label", "text", "model"]].assign(top=best)


def night(site, number, *frames, answer=True):
    """Runs a night on the answers so far, and then has the team fill in its sheets."""
    site.write_pool(number, pd.concat(frames).sample(frac=1, random_state=0))
    record = site.run(number)
    if answer:
        site.answer_all()
    return record


def settled(site, number):
    for _ in range(3):
        site.answer_all()
        site.command("labels")
    return site.show(number)


def asked(site):
    return sum(request["rows"] for request in site.requests("audit"))


@pytest.mark.parametrize("every", [1, 7, 8], ids=["daily", "weekly", "once"])
def test_the_same_model_under_new_names_costs_no_label_and_no_ok(tmp_path, every):
    found = []
    for folder, releases in (("steady", 99), ("released", every)):
        site, verdicts = Site(tmp_path / folder), []
        for number in range(1, 10):
            rows = rows_of("v", 1000, 0.005, number=number).assign(model=f"v{number // releases}")
            verdicts.append(night(site, number, rows)["verdict"])
        found.append((verdicts, asked(site)))
    assert found[0] == found[1]
    assert set(found[1][0][1:]) == {"ok"}


def test_a_split_that_flips_has_one_sample(tmp_path):
    costs = []
    for folder, names in (("one", "aa"), ("two", "ab")):
        site = Site(tmp_path / folder)
        for number in range(1, 7):
            rows, first = rows_of("v", 1000, 0.005, number=number), 480 + 40 * (number % 2)
            record = night(site, number, rows.assign(model=[names[0]] * first + [names[1]] * (1000 - first)))
            assert record["verdict"] == "ok" or number == 1
        costs.append(asked(site))
    assert costs[0] == costs[1]


def test_a_smaller_version_that_is_always_wrong_is_never_ok_and_is_named(tmp_path):
    site = Site(tmp_path, policy={"min_accuracy": 0.75})
    for number in (1, 2):
        record = night(site, number, rows_of("good", 1000, number=number))
    assert record["verdict"] == "ok"
    record = night(site, 3, rows_of("good", 540, number=3), rows_of("bad", 460, wrong=1, number=3))
    assert record["verdict"] == "undecided"
    assert "'bad'" in record["reason"]
    record = settled(site, 3)
    assert record["verdict"] == "breach"
    assert "'bad'" in record["reason"]
    good, bad = record["models"]
    assert (good["name"], good["rows"], bad["name"], bad["rows"], bad["classes"]) == (
        "good",
        540,
        "bad",
        460,
        5,
    )
    assert bad["accuracy"]["upper"] < 0.75 < good["accuracy"]["lower"]


def test_a_canary_breaches_while_the_whole_is_fine_and_only_on_nights_that_it_serves(tmp_path):
    site = Site(tmp_path, policy={"min_accuracy": 0.85})

    def run(number, canary):
        frames = [rows_of("v1", 1900, number=number), rows_of("v2", canary, wrong=0.6, number=number)]
        return night(site, number, *frames[: 2 if canary else 1])

    verdicts = [run(number, canary)["verdict"] for number, canary in enumerate([0, 0, 100, 100, 100], 1)]
    assert verdicts[:3] == ["undecided", "ok", "ok"]  # under a tenth of the rows, it holds no night back
    rule = site.show(5)["rules"]["accuracy"]
    assert (rule["verdict"], rule["window"]["model"]) == ("breach", "v2")
    lines = dict(line.strip().split(":", 1) for line in site.command("show").out.splitlines() if ":" in line)
    assert float(lines["Accuracy"].partition("%")[0]) > 90  # of the traffic, and not of the canary
    assert "Take version 'v2' out of service" in lines["Next"]
    assert [run(number, 0)["verdict"] for number in range(6, 20)][-12:] == ["ok"] * 12
    assert run(20, 100)["verdict"] == "breach"


def test_a_canary_in_breach_is_not_ok_once_it_is_promoted(tmp_path):
    site = Site(tmp_path)
    for number in (1, 2):
        night(site, number, rows_of("v1", 2940, number=number), rows_of("v2", 60, 0.9, number=number))
    assert settled(site, 2)["verdict"] == "breach"
    assert [night(site, n, rows_of("v1", 3000, number=n))["verdict"] for n in (3, 4, 5)][-1] == "ok"
    record = night(site, 6, rows_of("v2", 3000, 0.9, number=6))
    assert (record["verdict"], "'v2'" in record["reason"]) == ("undecided", True)
    assert settled(site, 6)["verdict"] == "breach"


def test_a_small_versions_breach_ends_with_its_cause(tmp_path):
    site, verdicts = Site(tmp_path), []
    for n in range(1, 12):
        frames = rows_of("v1", 988, number=n), rows_of("v2", 12, 1 if n < 3 else 0, number=n)
        verdicts.append(night(site, n, *frames)["verdict"])
    assert ("breach" in verdicts, verdicts[-1]) == (True, "ok")


def test_one_stray_row_of_a_tiny_version_is_no_breach(tmp_path):
    site = Site(tmp_path)
    night(site, 1, rows_of("v1", 190), rows_of("v2", 10).assign(label=["crypto", *["billing"] * 9]))
    record = settled(site, 1)
    assert (record["verdict"], record["models"][1]["novel_mass"]["lower"]) == ("ok", 0.1)


def test_another_versions_labels_do_not_clear_one_that_returns(tmp_path):
    site = Site(tmp_path, policy={"min_accuracy": 0.85})
    night(site, 1, rows_of("v1", 1000, wrong=0.3, number=1))
    assert settled(site, 1)["verdict"] == "breach"
    assert [night(site, n, rows_of("v2", 1000, number=n))["verdict"] for n in range(12, 18)][-1] == "ok"
    night(site, 18, rows_of("v1", 1000, wrong=0.2, number=18))
    assert settled(site, 18)["verdict"] == "breach"


def test_many_small_new_versions_wait_for_answers_as_one_would(tmp_path):
    site = Site(tmp_path, policy={"min_accuracy": 0.85})
    assert [night(site, n, rows_of("v1", 1100, number=n))["verdict"] for n in (1, 2)][-1] == "ok"
    record = night(site, 3, *(rows_of(f"region {at}", 100, wrong=1) for at in range(11)))
    assert (record["verdict"], "11 small versions" in record["reason"]) == ("undecided", True)
    assert settled(site, 3)["verdict"] == "breach"


def test_a_canary_that_lacks_a_class_is_the_one_blamed(tmp_path):
    site = Site(tmp_path)
    for n in range(1, 7):
        frames = [rows_of("v2", 950, 0.15, number=n, classes=MORE), rows_of("v1", 50, 0.15, number=n)]
        record = night(site, n, *frames[: 2 if n in (3, 4) else 1])
        assert not record["models"][0]["breaches"]
        if n in (3, 4):
            assert (record["verdict"], "'v1'" in record["reason"]) == ("breach", True)
    assert record["verdict"] == "ok"


def test_all_rows_count_when_the_commonest_version_is_small(tmp_path):
    site = Site(tmp_path)
    others = [rows_of(f"phone {at}", 85, 0.4) for at in range(10)]
    record = night(site, 1, rows_of("common", 150), *others)
    assert (record["rows"]["pool"], record["model"]["name"], len(record["models"])) == (1000, "common", 11)
    record = settled(site, 1)
    assert record["verdict"] == "breach"
    assert record["novel_mass"]["labeled"]["lower"] > 0.2


def test_a_release_with_a_rule_on_accuracy_waits_for_its_own_answers(tmp_path):
    site = Site(tmp_path, policy={"min_accuracy": 0.85})
    names = ["v1", "v1", "v1", "v2", "v2"]
    records = [night(site, n, rows_of(name, 1000, number=n)) for n, name in enumerate(names, 1)]
    assert [record["verdict"] for record in records] == ["undecided", "ok", "ok", "undecided", "ok"]
    assert records[3]["rules"]["novel_mass"]["verdict"] == "ok"
    assert records[4]["rules"]["accuracy"]["window"]["first"] < str(day(4))


@pytest.fixture
def retrained(tmp_path):
    """A top-3 log. v1 breaches on crypto, which is then added to the classes for v2."""
    site = Site(tmp_path, data={"columns": {"probabilities": "top", "top_k": True, "classes": CLASSES}})
    for number in range(1, 5):
        night(site, number, top_three(rows_of("v1", 500, 0.15, number=number)))
    assert settled(site, 4)["verdict"] == "breach"
    site.configure(data={"columns": {"probabilities": "top", "top_k": True, "classes": MORE}})
    return site


def test_added_classes_clear_a_breach_only_with_nights_of_the_new_version(retrained):
    record = night(retrained, 5, top_three(rows_of("v2", 500, 0.15, number=5, classes=MORE)))
    assert (record["verdict"], record["model"]["classes"]) == ("undecided", 6)
    assert settled(retrained, 5)["verdict"] == "ok"
    assert night(retrained, 6, top_three(rows_of("v2", 500, 0.15, number=6, classes=MORE)))["verdict"] == "ok"


def test_a_rollback_is_a_breach_that_night_from_the_labels_at_hand(retrained):
    for number in range(5, 18):  # until v1's own nights are in no window
        record = night(retrained, number, top_three(rows_of("v2", 200, 0.15, number=number, classes=MORE)))
    assert record["verdict"] == "ok"
    record = night(retrained, 18, top_three(rows_of("v1", 200, 0.15, number=18)), answer=False)
    assert (record["verdict"], record["model"]["classes"]) == ("breach", 5)
    assert record["rules"]["novel_mass"]["window"]["first"] > str(day(4))
    assert "novel to version 'v1', which serves now" in record["reason"]
    assert any("data.models" in warning for warning in record["warnings"])


def test_a_rollback_that_the_log_does_not_name_carries_no_ok(tmp_path):
    site = Site(tmp_path, data={"columns": {"probabilities": "top", "top_k": True, "classes": MORE}})

    def verdict(number, classes, answer=True):
        rows = top_three(rows_of("v", 500, 0.15, number=number, classes=classes)).drop(columns="model")
        return night(site, number, rows, answer=answer)["verdict"]

    assert [verdict(1, MORE), verdict(2, MORE)][-1] == "ok"
    assert [verdict(3, CLASSES), verdict(4, CLASSES)] == ["undecided"] * 2
    assert "no row of this night is predicted as 'crypto'" in site.show(4)["reason"]
    site.configure(data={"vouch": [LISTED_CHECK]})
    assert site.run(4)["verdict"] == "ok"


def test_a_canary_hides_no_class_that_many_small_versions_lack(tmp_path):
    site = Site(tmp_path, data=TOP_THREE)
    for number in 1, 2, 3:
        parts = [rows_of(f"v{at}", 300, 0.1, number=number) for at in range(6)]
        parts.append(rows_of("canary", 200, 0.1, number=number, classes=MORE))
        record = night(site, number, *map(top_three, parts))
    assert (record["verdict"], "predicted as 'crypto'" in record["reason"]) == ("undecided", True)


def test_a_canary_hides_no_class_that_a_version_with_no_answers_lacks(tmp_path):
    site = Site(tmp_path, data=TOP_THREE)
    for number in 1, 2:
        record = night(site, number, top_three(rows_of("v2", 1000, 0.15, number=number, classes=MORE)))
    assert record["verdict"] == "ok"
    parts = rows_of("v1", 950, 0.15, number=3), rows_of("v2", 50, 0.15, number=3, classes=MORE)
    record = night(site, 3, *map(top_three, parts), answer=False)
    assert (record["verdict"], "version 'v1' may lack" in record["reason"]) == ("undecided", True)


def test_a_class_is_missed_in_the_one_version_that_gets_its_rows(tmp_path):
    site = Site(tmp_path, data=TOP_THREE)
    for number in 1, 2, 3:
        parts = rows_of("v1", 300, 0.4, number=number), rows_of("v2", 1700, 0.01, number=number, classes=MORE)
        record = night(site, number, *map(top_three, parts))
        assert record["verdict"] == "undecided"
    assert "version 'v1' may lack" in record["reason"]


def test_a_release_that_drops_a_class_carries_no_ok(tmp_path):
    site = Site(tmp_path)
    for number in (1, 2):
        record = night(site, number, rows_of("v1", 1000, 0.15, number=number, classes=MORE))
    assert record["verdict"] == "ok"
    assert night(site, 3, rows_of("v2", 1000, 0.15, number=3))["verdict"] == "breach"


def test_one_sheet_takes_rows_of_nights_with_different_classes(tmp_path):
    site = Site(tmp_path, labeling={"days": ["thu"]})
    for number, classes in enumerate([CLASSES, CLASSES, MORE, MORE], 1):
        night(site, number, rows_of(f"v{len(classes)}", 1000, 0.005, number=number, classes=classes))
    record = settled(site, 4)
    assert (record["verdict"], record["rules"]["novel_mass"]["window"]["first"]) == ("ok", str(day(1)))
    assert site.show(1)["estimates"]["accuracy"]["estimate"] > 0.9


def test_a_backfill_after_adding_classes_keeps_the_old_models_nights(retrained):
    before = [retrained.show(number) for number in range(1, 5)]
    assert retrained.backfill(1, 4).status == 0
    for number, old in enumerate(before, 1):
        record = retrained.show(number)
        assert (record["verdict"], record["novel_mass"]) == ("breach", old["novel_mass"])
        assert not any("do not count" in warning for warning in record["warnings"])


def test_data_models_corrects_a_stored_versions_classes(retrained):
    retrained.configure(data={"models": {"v1": {"classes": MORE}}})
    assert retrained.run(4)["model"]["classes"] == 6


@pytest.mark.parametrize(
    ("policy", "fault"),
    [({}, {"novel": 0.3}), ({"min_accuracy": 0.85}, {"wrong": 0.5})],
    ids=["novel", "accuracy"],
)
def test_a_breach_stands_after_a_night_of_another_version(tmp_path, policy, fault):
    site = Site(tmp_path, policy=policy)
    night(site, 1, rows_of("v1", 1000, number=1, **fault))
    assert settled(site, 1)["verdict"] == "breach"
    night(site, 12, rows_of("v2", 1000, fault.get("novel", 0), number=12, classes=MORE))
    assert settled(site, 12)["verdict"] == "ok"
    assert night(site, 13, rows_of("v1", 1000, number=13, **fault), answer=False)["verdict"] == "breach"


def test_a_breach_of_novelty_stands_under_a_new_name(tmp_path):
    site = Site(tmp_path)
    night(site, 1, rows_of("v1", 1000, 0.3))
    assert settled(site, 1)["verdict"] == "breach"
    assert night(site, 20, rows_of("v2", 1000, 0.3), answer=False)["verdict"] == "breach"


@pytest.mark.parametrize("sets", ["lac", "aps", "class-conditional"])
@pytest.mark.parametrize("second", [CLASSES, MORE], ids=["same classes", "more classes"])
def test_each_row_gets_what_its_version_would_give_it_alone(tmp_path, sets, second):
    conformal = {"sets": sets, "false_discovery_rate": 0.2}
    pools = {"a": rows_of("a", 700, 0.1), "b": rows_of("b", 500, 0.1, classes=second), "c": rows_of("c", 90)}
    anchors = {
        "a": rows_of("a", 300, prefix="anchor"),
        "b": rows_of("b", 400, 0.1 * (second is MORE), classes=second, wrong=0.2, prefix="anchor"),
    }
    found = {}
    for names in ("abc", "a", "b", "c"):
        site = Site(tmp_path / names, conformal=conformal)
        site.write_anchors(1, pd.concat(anchors.values()))
        record = night(site, 1, *(pools[name] for name in names), answer=False)
        rows = site.predictions(1).set_index("id")
        found[names] = record, rows.assign(prediction_set=rows["prediction_set"].map(tuple)).astype(object)
    record, rows = found.pop("abc")
    assert rows.sort_index().equals(pd.concat(rows for _, rows in found.values()).sort_index())
    assert [line["calibration"] for line in record["models"]] == [300, 400, 0]
    assert record["conformal"]["novel"] == sum(alone["conformal"]["novel"] for alone, _ in found.values())
    assert any("No anchors calibrate 'c'" in warning for warning in record["warnings"])


def test_a_row_is_novel_by_its_own_versions_classes(tmp_path):
    site = Site(tmp_path)
    old, new = rows_of("old", 100, 0.3), rows_of("new", 100, 0.3, classes=MORE)
    night(site, 1, old, new)
    record = settled(site, 1)
    labeled, truth = record["novel_mass"]["labeled"], (old["label"] == "crypto").sum() / 200
    assert labeled["lower"] == labeled["upper"] == truth
    assert {line["name"]: line["novel_mass"]["upper"] for line in record["models"]} == {
        "old": 2 * truth,
        "new": 0,
    }
    assert record["new_classes"] == {"crypto": 200 * truth}


def test_versions_with_lists_of_other_lengths_share_a_column(tmp_path):
    columns = {"probabilities": "p", "classes": MORE[::-1]}
    site = Site(tmp_path, data={"columns": columns, "models": {"old": {"classes": CLASSES}}})
    frames = {
        "old": (rows_of("old", 300), CLASSES),
        "new": (rows_of("new", 200, 0.2, classes=MORE), MORE[::-1]),
    }
    listed = [
        frame[["id", "label", "model"]].assign(p=list(frame[[f"p_{name}" for name in order]].to_numpy()))
        for frame, order in frames.values()
    ]
    assert [line["classes"] for line in night(site, 1, *listed)["models"]] == [5, 6]
    rows = site.predictions(1).merge(pd.concat(listed), on="id")
    assert (rows["predicted"].astype(str) == rows["label"]).mean() > 0.97


@pytest.mark.parametrize("scored_by", [["good"], ["good", "bad"]], ids=["one", "both"])
def test_random_anchors_that_are_no_sample_of_the_versions_prove_nothing(tmp_path, scored_by):
    site = Site(tmp_path, "random", policy={"min_accuracy": 0.45})
    anchors = rows_of("good", 400, prefix="anchor")
    site.write_anchors(1, pd.concat(anchors.assign(model=name) for name in scored_by))
    record = night(site, 1, rows_of("good", 400), rows_of("bad", 600, wrong=1), answer=False)
    assert (record["verdict"], record["estimates"]["accuracy"]) == ("undecided", None)


def test_bare_random_anchors_take_their_version_from_the_pool(tmp_path):
    site = Site(tmp_path, "random", policy={"min_accuracy": 0.8})
    pool = pd.concat([rows_of("good", 1700), rows_of("bad", 300, wrong=0.7)])
    site.write_anchors(1, pool.sample(500, random_state=0)[["id", "label"]])
    record = night(site, 1, pool, answer=False)
    assert sum(line["calibration"] for line in record["models"]) == 500
    assert (record["verdict"], record["rules"]["accuracy"]["window"]["model"]) == ("breach", "bad")


def test_a_rollback_keeps_its_anchors_after_their_files_are_gone(tmp_path):
    site = Site(tmp_path, labeling={"monthly_budget": 0})
    site.write_anchors(1, rows_of("v1", 300, prefix="anchor"))
    night(site, 1, rows_of("v1", 500, number=1))
    site.folder.delete(f"anchors/{day(1)}/anchors.parquet")
    found = [night(site, n, rows_of(name, 500, number=n)) for n, name in ((2, "v2"), (3, "v1"))]
    assert [record["rows"]["calibration"] for record in found] == [0, 300]


def test_over_a_hundred_versions_are_refused_with_the_likely_cause(tmp_path):
    site, rows = Site(tmp_path), rows_of("v", 1010)
    site.write_pool(1, rows.assign(model=[f"device {at % 101}" for at in range(1010)]))
    assert (
        'such as a device or a time. Name the right column in data.columns.model, or set that to ""'
        in site.try_run(1).err
    )
    site.configure(data={"columns": {"model": ""}})
    assert site.run(1)["rows"]["pool"] == 1010


@pytest.mark.parametrize(
    ("values", "asks"),
    [
        (["iPhone 13", "Pixel 7", "SM-G991B", "iPhone 14"], True),
        (["iPhone14,2", "iPhone15,3"], True),
        (["v1", "v2"], False),
        (["intents-2026-03-01", "intents-2026-03-08"], False),
        (["1.4.0", "1.5.0"], False),
    ],
)
def test_init_asks_whether_a_model_column_holds_versions(tmp_path, values, asks):
    file = tmp_path / "pools" / str(day(1)) / "log.csv"
    file.parent.mkdir(parents=True)
    rows_of("v", 200).drop(columns="label").assign(model=np.resize(values, 200)).to_csv(file, index=False)
    result = cppol("init", tmp_path, "--from", file, "--anchor-sampling", "known-only")
    assert ("Are those versions of your model?" in result.out) == asks
    assert ("data.columns.model" in cppol("check", tmp_path).err) == asks


def test_check_warns_of_daily_releases_under_a_rule_on_accuracy(tmp_path):
    site = Site(tmp_path, policy={"min_accuracy": 0.85})
    for number in range(1, 5):
        night(site, number, rows_of(f"v{number}", 200, number=number), answer=False)
    assert "each waits for answers of its own" in site.command("check").out


TOP_THREE = {"columns": {"probabilities": "top", "top_k": True, "classes": MORE}}


def test_a_canary_does_not_hide_a_listed_class_that_the_main_version_lacks(tmp_path):
    site = Site(tmp_path, data=TOP_THREE)
    for number in 1, 2:
        main, canary = (
            rows_of("v1", 900, 0.15, number=number),
            rows_of("v2", 100, 0.15, number=number, classes=MORE),
        )
        record = night(site, number, top_three(main), top_three(canary))
    assert (record["verdict"], "that version 'v1' may lack" in record["reason"]) == ("undecided", True)


def test_an_unnamed_rollback_shows_by_answers_from_before_the_newest_window(tmp_path):
    site, verdicts = Site(tmp_path, data=TOP_THREE, policy={"evidence_days": 2}), []
    for number, classes in enumerate([MORE, MORE, MORE, CLASSES], 1):
        rows = top_three(rows_of("v", 500, 0.15, number=number, classes=classes)).drop(columns="model")
        verdicts.append(night(site, number, rows, answer=number == 1)["verdict"])
    assert verdicts[2:] == ["ok", "undecided"]


def test_a_sheet_goes_out_when_an_earlier_name_fits_two_new_classes(tmp_path):
    site = Site(tmp_path)
    night(site, 1, rows_of("v1", 500, 0.1, number=1))
    rows = rows_of("v2", 500, number=2).assign(p_Crypto=0.0, p_CRYPTO=0.0)
    night(site, 2, rows, answer=False)
    assert (tmp_path / site.requests()[-1]["sheet"]).with_suffix(".html").exists()


def test_the_labeling_page_names_confused_classes_by_each_versions_own_list(tmp_path):
    site = Site(tmp_path)
    anchors = rows_of("v1", 300, prefix="anchor")
    anchors.loc[anchors.index[anchors["label"] == "refund"][:15], "label"] = "warranty"
    site.write_anchors(1, anchors)
    night(site, 1, rows_of("v1", 600, number=1), rows_of("v2", 400, number=1, classes=MORE), answer=False)
    page = (tmp_path / site.requests()[0]["sheet"]).with_suffix(".html").read_text()
    assert re.search(r'"name": "warranty", "near": \["refund"', page)
