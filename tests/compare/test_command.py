"""The training file, `cppol compare` and the change of model, on whole monitors."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest

from cppol.records.split import held_out
from cppol.store.store import Store
from tests.monitors import CLASSES, Site, cppol, day, traffic
from tests.topics.simulated import site_with_topics

MORE = [*CLASSES, "crypto"]


def outputs(labels, classes=MORE):
    """A model that is right on every row of these classes, and takes the rest for the first."""
    top = pd.Index(classes).get_indexer(labels).clip(0)
    sure = np.random.default_rng(0).uniform(0.6, 0.99, (len(top), 1))
    table = np.where(np.arange(len(classes)) == top[:, None], sure, (1 - sure) / (len(classes) - 1))
    return pd.DataFrame(table, columns=[f"p_{name}" for name in classes])


def scored(rows, classes=MORE):
    return rows.reset_index(drop=True).join(outputs(rows["label"], classes))


@pytest.fixture(scope="module")
def breach(tmp_path_factory):
    """Three nights, whose ids are numbered afresh. The first has an audit, and an open discovery sheet."""
    site = Site(tmp_path_factory.mktemp("breach"), data={"show": ["text"]})
    rng = np.random.default_rng(0)
    site.write_anchors(1, traffic(rng, 600, prefix="anchor"))
    for number in (1, 2, 3):
        pool = traffic(rng, 2000, 0.3, prefix="=")
        pool.loc[(pool["label"] == "crypto") & (pool.index % 6 == 0), "label"] = "pets"
        site.write_pool(number, pool)
        site.run(number)
        for request in site.requests("audit"):
            site.answer(request)
    site.command("labels", "--export", file := f"{site.location}/labels.parquet")
    site.labels = pd.read_parquet(file)
    site.holdout = site.labels[site.labels["split"] == "holdout"]
    return site


@pytest.fixture
def site(breach, tmp_path):
    shutil.copytree(breach.location, tmp_path / "copy")
    site = Site(tmp_path / "copy", data={"show": ["text"]})
    site.truth, site.labels, site.holdout = dict(breach.truth), breach.labels, breach.holdout
    return site


def attempt(site, frame, *args):
    frame.to_csv(file := f"{site.location}/candidate.csv", index=False)
    return cppol("compare", site.location, "--candidate", file, *args)


def compare(site, frame, *args):
    result = attempt(site, frame, "--json", *args)
    assert result.status == 0, result.err
    return json.loads(result.out)


def ship(site, number, **columns):
    labels = np.random.default_rng(number).choice(MORE, 1500)
    frame = outputs(labels).assign(id=[f"new{n}" for n in range(1500)], label=labels, text="", **columns)
    site.write_pool(number, frame)
    return site.run(number)


def test_the_holdout_is_a_fifth_and_never_moves():
    assert held_out(map(str, range(50_000))).mean() == pytest.approx(0.2, abs=0.005)
    assert np.flatnonzero(held_out(map(str, range(30)))).tolist() == [4, 9, 16, 20, 21, 22, 27]


def test_the_export_has_each_rows_prediction_and_one_split_for_each_id(breach):
    labels = breach.labels
    assert list(labels)[-3:] == ["text", "predicted", "split"]
    assert labels["id"].duplicated().any()
    assert (labels["split"] == np.where(held_out(labels["id"]), "holdout", "train")).all()
    first = labels[labels["night"] == day(1)]
    stored = breach.predictions(1).set_index("id")["predicted"]
    assert first["predicted"].tolist() == stored[first["id"]].tolist()


def test_a_candidate_with_the_new_class_is_better(breach):
    before = breach.files("results/")
    found, holdout = compare(breach, scored(breach.holdout)), breach.holdout
    counts, right = holdout["label"].value_counts(), (holdout["label"] == holdout["predicted"]).sum()
    assert found["verdict"] == "better"
    assert (found["holdout"]["rows"], found["holdout"]["present_right"]) == (len(holdout), right)
    assert found["holdout"]["candidate_right"] == len(holdout) - counts["pets"]
    assert found["holdout"]["still_novel"] == {"pets": counts["pets"]}
    (new,) = found["new_classes"]
    assert (new["name"], new["rows"], new["recall"]) == ("crypto", counts["crypto"], 1)
    assert new["training_rows"] == (breach.labels["label"] == "crypto").sum() - counts["crypto"]
    change, novel = found["traffic"]["accuracy_difference"], found["traffic"]["novel_mass"]
    assert 0 < change["lower"] < 0.25 < change["upper"]
    assert found["traffic"]["nights"] == pytest.approx({str(day(n)): 1 / 3 for n in (1, 2, 3)})
    deepest = compare(breach, scored(breach.holdout), "--to", day(1))["traffic"]["accuracy_difference"]
    assert 0 < deepest["lower"] < 0.25 < deepest["upper"] < 0.6
    assert novel["lower"] < 0.05 < novel["upper"] < 0.25
    assert "not about traffic" in attempt(breach, scored(breach.holdout)).out
    assert breach.files("results/") == before


def test_training_rows_and_discovery_rows_say_nothing_about_traffic(site):
    found = compare(site, scored(site.holdout))
    assert compare(site, scored(site.labels)) == found
    site.answer(site.requests("discovery")[0])
    site.command("labels", "--export", file := f"{site.location}/labels.parquet")
    more = compare(site, scored(pd.read_parquet(file)))
    assert more["holdout"]["rows"] > found["holdout"]["rows"]
    assert more["traffic"] == found["traffic"]


def test_a_candidate_that_forgets_classes_is_worse(breach):
    found = compare(breach, scored(breach.holdout, ["billing", "parrots"]))
    assert found["verdict"] == "worse"
    assert set(found["holdout"]["broken_classes"]) == set(CLASSES[1:])
    assert found["traffic"]["novel_mass"]["lower"] > 0.5
    assert any("No label names 'parrots'" in note for note in found["notes"])


def test_one_night_is_too_small_to_tell_and_later_nights_count_in_full(breach):
    few = compare(breach, scored(breach.labels, CLASSES), "--from", day(3))
    assert (few["verdict"], list(few["traffic"]["nights"])) == ("undecided", [str(day(3))])
    assert "too small to tell" in few["reason"]
    full = compare(breach, scored(breach.labels), "--unseen-from", day(3))
    assert full["verdict"] == "better"
    assert full["holdout"]["rows"] == (breach.labels["night"] == day(3)).sum()


@pytest.mark.parametrize("flags", [[], ["--unseen-from", day(1)]], ids=["holdout", "unseen"])
def test_a_small_night_that_is_labeled_whole_tells_no_equal_models_apart(tmp_path, flags):
    def guesses(seed):
        rng = np.random.default_rng(seed)
        return outputs(np.where(rng.random(70) < 0.75, labels, rng.choice(CLASSES, 70)), CLASSES).assign(
            id=ids
        )

    site, labels, ids = Site(tmp_path), CLASSES * 14, [f"row{number}" for number in range(70)]
    site.write_pool(1, guesses(0).assign(label=labels))
    site.run(1)
    site.answer_all()
    site.command("labels")
    for found in (compare(site, guesses(seed), *flags) for seed in range(1, 11)):
        change = found["traffic"]["accuracy_difference"]
        assert (found["verdict"], change["upper"] - change["lower"] > 0.2) == ("undecided", True)
        assert found["traffic"]["novel_mass"]["upper"] > 0.03


def test_leaving_out_the_wrong_rows_gains_nothing(breach):
    rows = scored(breach.holdout, ["billing", "delivery", "login", "crypto"])
    whole, picked = compare(breach, rows), compare(breach, rows[~rows["label"].isin(["refund", "warranty"])])
    assert picked["holdout"]["unscored"] == rows["label"].isin(["refund", "warranty"]).sum()
    assert (
        picked["traffic"]["accuracy_difference"]["lower"] <= whole["traffic"]["accuracy_difference"]["lower"]
    )


def test_a_csv_export_finds_its_rows_again(site):
    site.command("labels", "--export", file := f"{site.location}/labels.csv")
    rows = pd.read_csv(file)
    assert rows["id"].str.startswith("'=").all()
    assert compare(site, scored(rows)) == compare(site, scored(site.labels))


def test_a_log_of_the_top_class_takes_the_candidates_classes(site):
    full = compare(site, scored(site.holdout))
    site.configure(data={"columns": {"predicted": "intent", "classes": CLASSES}})
    rows = site.holdout.assign(intent=site.holdout["label"].replace("pets", "billing"))
    assert "--classes" in attempt(site, rows).err
    assert compare(site, rows, "--classes", *MORE)["holdout"] == full["holdout"]


def test_a_novel_row_with_no_name_proves_no_gain(site):
    site.configure(labeling={"aliases": {"crypto": "NOVEL"}})
    found = compare(site, scored(site.holdout))
    assert found["holdout"]["unnamed"] == (site.holdout["label"] == "crypto").sum()
    assert (found["verdict"], found["new_classes"][0]["recall"]) == ("undecided", None)
    assert found["traffic"]["novel_mass"]["upper"] > 0.3


def test_a_row_that_recurs_counts_once_and_a_copy_of_a_training_row_never(tmp_path):
    site = Site(tmp_path, data={"show": ["text"], "vouch": ["nights may share rows"]})
    rows = traffic(np.random.default_rng(0), 20, 0.3)
    held, again = held_out(rows["id"]), rows.assign(id="again" + rows["id"])
    site.write_pool(1, rows)
    site.write_pool(2, pd.concat([rows, again[~held]]))
    for number in (1, 2):
        site.run(number)
        site.answer_all()
    site.command("labels", "--export", tmp_path / "labels.parquet")
    found = compare(site, scored(pd.read_parquet(tmp_path / "labels.parquet")))["holdout"]
    assert found["rows"] == held.sum() > 0
    assert found["copies"] == held_out(again["id"][~held]).sum() > 0


def twice(rows):
    return pd.concat([rows, scored(rows[["night", "id"]].assign(label="login"))])


@pytest.mark.parametrize(
    ("change", "flags", "cause"),
    [
        (lambda rows: rows.assign(id="x" + rows["id"]), [], "none of the holdout's rows"),
        (lambda rows: twice(rows).drop(columns="night"), [], "needs its `night`"),
        (lambda rows: rows.iloc[:0], [], "has no rows"),
        (lambda rows: rows.assign(id=rows["id"].mask(rows.index == 3, "")), [], "is blank"),
        (twice, [], "predicts two classes"),
        (lambda rows: rows.drop(columns="p_crypto"), [], "sum"),
        (lambda rows: rows[["id", "night"]], [], "no probability column"),
        (lambda rows: rows.assign(model=rows.index % 2), [], "several models"),
        (lambda rows: scored(rows[["id", "night", "label"]], CLASSES), ["--calibrate"], "a new name"),
        (lambda rows: rows, ["--from", day(4)], "No night is stored from"),
    ],
)
def test_a_bad_candidate_is_refused_with_its_cause(breach, change, flags, cause):
    result = attempt(breach, change(scored(breach.holdout)), *flags)
    assert (result.status, cause in result.err) == (2, True), result.err


def test_with_no_label_it_says_so(tmp_path):
    site = Site(tmp_path)
    site.add_day(1, pool=300)
    site.run(1)
    found = compare(site, outputs(["crypto"]).assign(id="row0"), "--calibrate")
    change = found["traffic"]["accuracy_difference"]
    assert (found["verdict"], change["lower"], change["upper"]) == ("undecided", -1, 1)
    assert found["calibration_rows"] == ship(site, 2)["rows"]["calibration"] == 0


def test_the_uniform_holdout_calibrates_that_model_alone_and_the_old_discovery_closes(site):
    site.configure(data={"anchor_sampling": "random"})
    alarms_night = compare(site, scored(site.labels).assign(model="v2"), "--calibrate", "--to", day(1))
    assert alarms_night["calibration_rows"] > 15
    found = compare(site, scored(site.labels).assign(model="v2"), "--calibrate")
    # Only the rows that a base clock drew are uniform, and a novel label never calibrates.
    assert 30 < found["calibration_rows"] < (site.holdout["label"] != "pets").sum()
    assert site.requests("discovery")[0]["status"] == "open"
    record = ship(site, 4, model="v2")
    assert (record["rows"]["calibration"], record["rows"]["anchors"]) == (found["calibration_rows"], 0)
    assert (record["verdict"], record["novel_mass"]["labeled"]) == ("undecided", None)
    assert 0.8 < record["conformal"]["known"] / 1500 < 0.99
    assert not any("few or no rows" in warning for warning in record["warnings"])
    assert site.requests("discovery")[0]["status"] == "cancelled"
    assert "discovery" not in record["next_action"] + site.show(1)["next_action"]
    assert ship(site, 5, model="v3")["rows"]["calibration"] == 0
    assert len(Store.open(site.folder).manifest.candidates) == 1


@pytest.mark.parametrize("given", ["?", "", None])
def test_sampled_rows_with_no_answer_keep_their_scores_in_the_calibration(tmp_path, given):
    """The team leaves the hardest sixth, or lines of theirs go missing. Nothing is ever novel."""
    site, rng = Site(tmp_path, policy={"max_novel_mass": 0.02}), np.random.default_rng(0)
    site.write_pool(1, pool := traffic(rng, 3000))
    site.run(1)
    sheet = site.filled(site.requests("audit")[0])
    sure = pool.set_index("id").filter(regex="^p_").max(axis=1)
    hard = sheet["id"].map(sure < sure.quantile(1 / 6))
    site.hand_in(sheet[~hard] if given is None else sheet.assign(label=sheet["label"].mask(hard, given)))
    site.command("labels")
    flags, candidate = ("--calibrate", "--unseen-from", day(1)), pool.assign(model="v2")
    refused = attempt(site, candidate[~pool["id"].isin(sheet["id"][hard])], *flags)
    assert (refused.status, "Rows with no answer count too" in refused.err) == (2, True)
    assert not Store.open(site.folder).manifest.candidates

    site.command("labels", "--export", file := tmp_path / "labels.parquet")
    export = pd.read_parquet(file)
    assert set(export["id"][export["split"] == "unanswered"]) <= set(sheet["id"][hard])
    found = compare(site, candidate[pool["id"].isin(export["id"])], *flags)
    assert found["calibration_rows"] < found["holdout"]["rows"] == (~hard).sum()
    site.write_pool(2, traffic(rng, 3000, prefix="new").assign(model="v2"))
    record = site.run(2)
    assert record["rows"]["calibration"] >= found["calibration_rows"] > 250
    assert max(filter(None, record["novel_mass"]["label_free"].values()), default=0) < 0.02


def test_the_export_has_every_row_that_is_compared_when_a_gathered_answer_differs(tmp_path):
    site = site_with_topics(tmp_path, 600, labeling={"discovery_rows": 0})
    site.run(1)
    (audit,) = site.requests("audit")
    sheet = site.filled(audit)
    site.hand_in(sheet[:12], "audit.csv")
    site.command("labels")
    site.command("requests", "--cancel", audit["id"])  # which frees its other rows
    site.command("gather", "--examples", 200)
    gathered = site.filled(site.requests("gather")[0])
    site.hand_in(gathered.assign(label="login"), "gathered.csv")
    site.hand_in(sheet, "audit.csv")
    site.command("labels", "--export", file := tmp_path / "labels.parquet")
    labels, both = (
        pd.read_parquet(file),
        sheet[sheet["id"].isin(gathered["id"]) & (sheet["label"] != "login")],
    )
    assert held_out(both["id"]).any()
    assert labels.set_index("id")["label"][both["id"]].tolist() == both["label"].tolist()
    found = compare(site, scored(labels[labels["split"] == "holdout"]))
    assert (found["holdout"]["unscored"], found["traffic"]["accuracy_difference"]["gaps"]) == (0, 0)


def test_an_accepted_row_that_goes_to_the_catch_all_is_right_for_both_models(tmp_path):
    site = Site(tmp_path, data={"columns": {"catch_all": ["warranty"]}}, policy={"accepted": ["spam"]})
    labels = pd.Series(CLASSES * 20)
    pool = outputs(labels, CLASSES).assign(id=range(100), label=labels.replace("warranty", "spam"))
    site.write_pool(1, pool.astype({"id": str}))
    site.run(1)
    site.answer_all()
    site.command("labels")
    same, blind = (
        compare(site, outputs(chosen, CLASSES).assign(id=range(100)), "--unseen-from", day(1))
        for chosen in (labels, labels.replace("warranty", "login"))
    )
    assert [same["holdout"][key] for key in ("rows", "present_right", "candidate_right")] == [100] * 3
    assert (same["traffic"]["novel_mass"]["estimate"], same["holdout"]["still_novel"]) == (0, {})
    assert (blind["verdict"], blind["holdout"]["broken_classes"]) == ("worse", {"spam": 20})


@pytest.mark.parametrize(("rows", "warned"), [(0, True), (5, True), (100, False)])
def test_anchors_that_lack_a_new_class_get_a_warning(site, rows, warned):
    labels = CLASSES * 100 + ["crypto"] * rows
    site.write_anchors(4, outputs(labels).assign(id=range(len(labels)), label=labels))
    assert any("few or no rows of 'crypto'" in warning for warning in ship(site, 4)["warnings"]) == warned
