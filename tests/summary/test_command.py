"""`cppol summary` on whole monitors."""

import io
import json
import shutil

import numpy as np
import pandas as pd
import pytest

from cppol.records.cells import ACCEPTED, NOVEL_LABEL
from cppol.summary.breakdowns import confusions
from tests.monitors import CLASSES, Site, cppol, day, traffic
from tests.released.make import HERE

POOLS = {1: 300, 2: 1200, 3: 600, 5: 900, 6: 600}  # a Sunday, and then a week with a night missing


def periods(site, *args):
    return json.loads(site.command("summary", "--json", *args).out)["periods"]


def answer(site, truth):
    for request in site.requests():
        if request["status"] == "open":
            sheet = pd.read_csv(io.BytesIO(site.folder.read(request["sheet"])), dtype=str)
            site.hand_in(sheet.assign(label=sheet["id"].map(truth)), f"{request['id']}.csv")


def predicted(frame):
    return frame.filter(regex="^p_").idxmax(axis=1).str[2:]


def width(found):
    return found["upper"] - found["lower"]


def holds(found, true):
    return found["lower"] <= true <= found["upper"]


@pytest.fixture(scope="module")
def sampled(tmp_path_factory):
    """Most "refund" rows are taken for "billing". The last night's sheet is still with the team."""
    site = Site(tmp_path_factory.mktemp("sampled"), labeling={"price": 0.25}, estimates={"segment": "app"})
    rng, pools = np.random.default_rng(0), {}
    site.write_anchors(1, traffic(rng, 400, prefix="anchor").assign(app="web"))
    for number, rows in POOLS.items():
        pool = traffic(rng, rows, 0.005, prefix=f"n{number}-").assign(app=rng.choice(["web", "=ios"], rows))
        pool.loc[(pool["label"] == "billing") & (rng.random(rows) < 0.8), "label"] = "refund"
        pools[number] = pool.assign(night=number, right=pool["label"] == predicted(pool))
        site.write_pool(number, pool)
        site.run(number)
        if number < 6:
            answer(site, pd.concat(pools.values()).set_index("id")["label"])
    return site, pd.concat(pools.values())


def test_weeks_start_on_monday_and_say_which_nights_they_are_about(sampled):
    site, truth = sampled
    sunday, week = periods(site, "--by", "week")
    assert [(one["first"], one["last"], one["rows"]) for one in (sunday, week)] == [
        ("2026-03-01", "2026-03-01", 300),
        ("2026-03-02", "2026-03-06", 3300),
    ]
    assert sunday["labels"] + week["labels"] == sum(one["charged"] for one in site.requests())
    assert week["cost"] == week["labels"] / 4
    rows = truth[truth["night"].isin([2, 3, 5])]
    sets = pd.concat(map(site.predictions, (2, 3, 5)))["prediction_set"]
    covered = [
        label in s or (label == "crypto" and not len(s)) for label, s in zip(rows["label"], sets, strict=True)
    ]
    for name, true in (
        ("novel_mass", rows["label"] == "crypto"),
        ("accuracy", rows["right"]),
        ("coverage", covered),
    ):
        assert (week[name]["left_out"], week[name]["rows"]) == (["2026-03-04", "2026-03-06"], 2700)
        assert week[name]["about"] == "the pools of 3 nights within 2 to 5 March"
        assert holds(week[name], np.mean(true))
        assert week[name]["upper"] - week[name]["lower"] < 0.3


def test_classes_and_segments(sampled):
    site, truth = sampled
    (month,), rows = periods(site), truth[truth["night"] < 6]
    assert month["weak_classes"] == ["refund"] == [month["classes"][0]["name"]]
    assert [month["confusions"][0][key] for key in ("label", "predicted")] == ["refund", "billing"]
    for one in month["classes"]:
        own, called = rows["label"] == one["name"], predicted(rows) == one["name"]
        assert holds(one["share"], own.mean())
        assert holds(one["recall"], rows["right"][own].mean())
        assert holds(one["precision"], rows["right"][called].mean())
        assert one["predicted_rows"] == called.sum()
    assert (
        next(one for one in month["classes"] if one["name"] == "billing")["labels_needed"]
        > month["accuracy"]["labels"]
    )
    assert {one["name"]: one["rows"] for one in month["segments"]} == rows["app"].value_counts().to_dict()
    assert all(
        holds(one["accuracy"], rows["right"][rows["app"] == one["name"]].mean()) for one in month["segments"]
    )
    assert periods(site, "--min-recall", 0.3)[0]["weak_classes"] == []


def test_the_tables_print_and_export(sampled, tmp_path):
    site, _ = sampled
    assert "Recall is provably below 80% for: refund (at most" in site.command("summary").out
    assert "refund taken for billing" in site.command("summary", "--table", "classes").out
    assert "=ios" in site.command("summary", "--table", "segments").out
    site.command("summary", "--table", "segments", "--out", tmp_path / "segments.csv")
    assert set(pd.read_csv(tmp_path / "segments.csv")["name"]) == {"web", "'=ios"}
    assert set(pd.read_csv(tmp_path / "segments.csv")["left_out"]) == {"2026-03-04; 2026-03-06"}
    (month,) = periods(site, "--out", tmp_path / "months.parquet")
    row = pd.read_parquet(tmp_path / "months.parquet").iloc[0]
    assert (row["first"], row["accuracy_lower"], row["cost"]) == (
        day(1),
        month["accuracy"]["lower"],
        month["cost"],
    )


@pytest.mark.parametrize(
    ("args", "message"),
    [
        (("--by", "year"), "week"),
        (("--min-recall", "80"), "between 0 and 1"),
        (("--from", "2026-03-05", "--to", "2026-03-01"), "is after"),
        (("--from", "2027-01-01", "--out", "summary.txt"), ".csv or .parquet"),
    ],
)
def test_bad_usage(sampled, args, message):
    result = cppol("summary", sampled[0].location, *args)
    assert (result.status, message in result.err) == (2, True)


def test_random_anchors_give_metrics_and_each_version_its_figures(tmp_path):
    metrics = {
        "minutes": {"column": "minutes", "predicted": "guess", "bounds": [0, 60]},
        "paid": {"column": "paid"},
    }
    site = Site(tmp_path, "random", labeling={"monthly_budget": 0}, estimates={"metrics": metrics})
    assert periods(site) == []
    rng, pools = np.random.default_rng(1), []
    for number, rows, novel, name in ((2, 4000, 0.0, "old"), (3, 1000, 0.3, "old"), (4, 500, 0.0, "new")):
        frame = traffic(rng, rows + 300, novel, prefix=f"n{number}-").assign(model=name)
        frame = frame.assign(
            guess=rng.choice([5.0, 50.0], len(frame)), paid=rng.random(len(frame)) * (novel + 0.2)
        )
        frame["minutes"] = frame["guess"] + rng.uniform(0, 5, len(frame))
        site.write_anchors(number, frame[:300])
        site.write_pool(number, frame[300:].drop(columns=["minutes", "paid"]))
        site.run(number)
        pools.append(frame[300:])
    (old,), truth = periods(site, "--to", day(3)), pd.concat(pools[:2])
    (whole,) = periods(site)
    assert (whole["model"]["name"], whole["nights"], whole["labels"], whole["cost"]) == ("old", 3, 0, None)
    assert [(one["name"], one["nights"]) for one in whole["models"]] == [("old", 2), ("new", 1)]
    assert holds(whole["models"][0]["novel_mass"], np.mean(truth["label"] == "crypto"))
    # Pooled into one count, the anchors would say 15%.
    assert (
        old["novel_mass"]["lower"] < np.mean(truth["label"] == "crypto") < old["novel_mass"]["upper"] < 0.12
    )
    assert all(holds(old["metrics"][name], truth[name].mean()) for name in metrics)
    assert old["metrics"]["minutes"]["labels_saved"] > 600
    assert old["coverage"] is None
    assert "Coverage needs rows that cppol asked for" in site.command("summary").out

    site.configure(labeling={"miss_rate": 0.2, "monthly_budget": 0})
    assert periods(site, "--to", day(3))[0]["novel_mass"]["upper"] == pytest.approx(
        old["novel_mass"]["upper"] / 0.8
    )


def test_a_few_anchors_do_not_crowd_out_the_sample(tmp_path):
    site, rng, pools = Site(tmp_path, "random"), np.random.default_rng(2), []
    for number in (2, 3, 4):
        site.write_anchors(number, traffic(rng, 8, 0.01, prefix=f"a{number}-"))
        pools.append(traffic(rng, 1000, 0.01, prefix=f"n{number}-"))
        site.write_pool(number, pools[-1])
        site.run(number)
        if number == 4:
            site.configure(labeling={"monthly_budget": 0})
            (anchors_alone,) = periods(site)
            site.configure(labeling={"monthly_budget": 5000})
        answer(site, pd.concat(pools).set_index("id")["label"])
    site.command("labels")
    (month,), truth = periods(site), pd.concat(pools)
    assert holds(month["accuracy"], np.mean(truth["label"] == predicted(truth)))
    assert (month["accuracy"]["labels"] > 150, month["accuracy"]["gaps"]) == (True, 0)
    assert width(month["accuracy"]) < width(anchors_alone["accuracy"]) / 2


def test_the_audits_of_a_released_store_count(tmp_path):
    shutil.unpack_archive(HERE / "format-1.zip", tmp_path)
    result = cppol("summary", tmp_path / "monitor", "--json")
    (month,) = json.loads(result.out)["periods"]
    assert month["novel_mass"]["labels"] == 134 + 10  # the last audit has 10 answers so far
    assert month["labels"] == 134 + 123
    (settled,) = json.loads(cppol("summary", tmp_path / "monitor", "--json", "--to", day(1)).out)["periods"]
    assert (settled["novel_mass"]["labels"], settled["novel_mass"]["upper"] < 0.1) == (134, True)


def test_an_accepted_label_is_not_shown_as_a_class():
    rows = pd.DataFrame({"label": [ACCEPTED, ACCEPTED, NOVEL_LABEL], "predicted": 0, "right": False})
    assert [one.label for one in confusions(rows, ["a", "b", "c"])] == ["(accepted)", None]


def test_answers_follow_their_rows_into_new_segments(tmp_path):
    site, rng = Site(tmp_path), np.random.default_rng(3)
    pool = traffic(rng, 2000, 0.3).assign(app=rng.choice(["web", "ios"], 2000))
    pool["region"] = np.where(pool["label"] == "crypto", "new", "old")
    site.configure(estimates={"segment": "app"})
    site.write_anchors(1, traffic(rng, 400, prefix="anchor").assign(app="web", region="old"))
    site.write_pool(1, pool)
    site.run(1)
    answer(site, pool.set_index("id")["label"])
    site.run(1)
    assert {one["name"] for one in periods(site)[0]["segments"]} == {"web", "ios"}
    site.configure(estimates={"segment": "region"})
    site.run(1)
    old, new = (one["novel_mass"] for one in periods(site)[0]["segments"])
    assert (old["lower"], new["upper"]) == (0, 1)
    assert old["upper"] < 0.1 < 0.7 < new["lower"]


def test_one_night_agrees_with_show(tmp_path):
    site = Site(tmp_path, estimates={"segment": "app"})
    site.add_day(1, 0.02, app="web")
    site.run(1)
    site.answer_all()
    record, (night,) = site.run(1), periods(site)
    shown = record["estimates"] | {"novel_mass": record["novel_mass"]["labeled"]}
    pairs = [(night[rule], shown[rule]) for rule in ("novel_mass", "accuracy", "coverage")]
    pairs += [(one["share"], shown["class_shares"][one["name"]]) for one in night["classes"]]
    pairs += [(night["segments"][0]["accuracy"], shown["segments"]["web"]["accuracy"])]
    for ours, theirs in pairs:
        assert all(ours[key] == theirs[key] for key in ("estimate", "lower", "upper", "labels"))
    assert night["novel_mass"]["lower"] < night["novel_mass"]["estimate"] < night["novel_mass"]["upper"]


@pytest.mark.parametrize(
    ("healthy", "visible", "depths"),
    [(0, True, "deep, shallow"), (7, False, "further, shallow"), (None, True, "deep, deep")],
)
def test_two_breach_nights_are_no_wider_than_their_own_intervals_imply(tmp_path, healthy, visible, depths):
    """Two intervals at δ/2 imply one at δ. With a window of one night, each gets a full sheet."""
    site = Site(tmp_path, policy={"evidence_days": 1} if healthy is None else {})
    last = (healthy or 0) + 2
    for number in range(1, last + 1):
        share = 0.4 if number > last - 2 else 0.0
        site.add_day(number, share, anchors=300 * (number == 1), pool=1500, visible=visible)
        site.run(number)
        site.answer_all()
        if number == last - 1:  # its answers may raise an alarm, which takes it further
            site.run(number)
            site.answer_all()
    site.command("labels")
    assert [site.show(number)["verdict"] for number in (last - 1, last)] == ["breach"] * 2
    (pair,) = periods(site, "--from", day(last - 1))
    site.configure(novel_mass={"delta": 0.025})
    nights = [periods(site, "--from", day(number), "--to", day(number))[0] for number in (last - 1, last)]
    labels = [night["accuracy"]["labels"] for night in nights]
    assert [count > 100 for count in labels] == [depth != "shallow" for depth in depths.split(", ")]
    for rule in ("novel_mass", "accuracy"):
        assert pair[rule]["labels"] == sum(labels)
        assert width(pair[rule]) <= np.mean([width(night[rule]) for night in nights])


def test_an_accepted_row_that_goes_to_the_catch_all_is_right(tmp_path):
    columns, pool = {"catch_all": ["warranty"]}, traffic(np.random.default_rng(0), 100)
    site = Site(tmp_path, data={"columns": columns}, policy={"accepted": ["spam"]})
    site.write_pool(1, pool.assign(label=predicted(pool).replace("warranty", "spam")))
    site.run(1)
    site.answer_all()
    site.command("labels")
    (night,) = periods(site)
    assert (night["accuracy"]["lower"], night["novel_mass"]["upper"], night["confusions"]) == (1, 0, [])
    assert {one["name"] for one in night["classes"]} == set(CLASSES) - {"warranty"}


def test_anchors_that_copy_the_predictions_give_no_figure(tmp_path):
    """One night has too few to tell by. They are whole pools, so they would fill every sampled row too."""
    site = Site(tmp_path, "random", sure=False)
    for number in (1, 2, 3):
        pool = traffic(np.random.default_rng(number), 150, 0.1, prefix=f"n{number}-")
        site.write_pool(number, pool)
        site.write_anchors(number, pool[["id"]].assign(label=predicted(pool)))
        site.run(number)
    (month,) = periods(site)
    assert [month[rule] for rule in ("novel_mass", "accuracy", "coverage")] == [None] * 3
