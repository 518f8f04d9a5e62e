"""Accidents of operation. None may give an ok, lose evidence, or go unreported."""

import json
import shutil

import numpy as np
import pandas as pd
import pytest

from tests.monitors import Site, cppol, day, traffic
from tests.services.receivers import http_receiver

NEVER_ASK = {"monthly_budget": 0}
PREDICTION_CHECK = "some label differs from the model's prediction"


@pytest.fixture
def rng():
    return np.random.default_rng(0)


def forget_file_lists(site):
    """Makes the stored scans like those of the first release."""
    for path in site.files("results/nights"):
        if path.endswith("scan.json"):
            scan = json.loads(site.folder.read(path))
            site.folder.write(path, json.dumps({k: v for k, v in scan.items() if k != "files"}).encode())


@pytest.mark.parametrize("first_release", [False, True])
@pytest.mark.parametrize("gone", ["anchors/2026-03-02/anchors.parquet", "pools/2026-03-02/bad.parquet"])
def test_a_night_stands_when_its_files_only_disappear(tmp_path, rng, gone, first_release):
    site = Site(tmp_path, "random", labeling=NEVER_ASK)
    site.add_day(1, pool=500)
    if "anchors" in gone:
        site.add_day(2, 0.3, anchors=200, pool=500, visible=False)
    else:
        site.add_day(2, anchors=0, pool=500)
        site.write_pool(2, traffic(rng, 500, 0.6, prefix="bad"), "bad")
    site.run(1)
    before = site.run(2)
    if first_release:
        forget_file_lists(site)
    site.folder.delete(gone)
    for result in (site.backfill(1, 2), site.try_run(2)):
        assert (result.status, "stands as it was" in result.err) == (0, True)
    assert (before["verdict"], site.show(2)) == ("breach", before)
    assert site.backfill(2, 2, "--redo").status == 0
    assert site.show(2)["verdict"] != "breach"


def test_a_night_that_lost_one_file_and_gained_another_is_not_ok(tmp_path, rng):
    site = Site(tmp_path, "random", labeling=NEVER_ASK)
    site.add_day(1, pool=500)
    assert site.run(1)["verdict"] == "ok"
    site.folder.delete(f"anchors/{day(1)}/anchors.parquet")
    site.write_pool(1, traffic(rng, 500, 0.6, prefix="late"), "late")
    assert site.try_run(1).status == 2
    assert site.show(1)["verdict"] == "undecided"


def test_a_late_pool_file_does_not_stand_in_for_a_deleted_one(tmp_path, rng):
    site = Site(tmp_path, labeling=NEVER_ASK)
    site.add_day(1, pool=300)
    site.write_pool(1, traffic(rng, 300, 0.6, prefix="bad"), "bad")
    assert site.run(1)["verdict"] == "breach"
    site.folder.delete(f"pools/{day(1)}/bad.parquet")
    site.write_pool(1, traffic(rng, 10, prefix="late"), "late")
    result = site.try_run(1)
    assert (result.status, "bad.parquet is gone" in result.err, site.show(1)["verdict"]) == (
        2,
        True,
        "breach",
    )


def test_anchors_that_are_deleted_after_a_day_go_on_calibrating(tmp_path):
    site = Site(tmp_path, labeling=NEVER_ASK)
    for number in (1, 2, 3):
        site.add_day(number, anchors=100, pool=200)
        record = site.run(number)
        shutil.rmtree(tmp_path / "anchors")
    assert record["rows"]["calibration"] == 300


@pytest.mark.parametrize("then", ["copy", "alias"])
def test_anchors_by_id_outlive_their_pool(tmp_path, rng, then):
    site, pool = Site(tmp_path / "first", labeling=NEVER_ASK), traffic(rng, 2000)
    site.write_pool(1, pool)
    site.write_anchors(1, pool[:1500][["id", "label"]])
    quantile = site.run(1)["conformal"]["quantile"]
    shutil.rmtree(tmp_path / "first/pools")
    if then == "copy":
        shutil.copytree(tmp_path / "first", tmp_path / "second", copy_function=shutil.copy)
        site = Site(tmp_path / "second", labeling=NEVER_ASK)
    else:
        site.configure(labeling={"aliases": {"money back": "refund"}})
    site.add_day(2, anchors=0, pool=200)
    record = site.run(2)
    assert (record["rows"]["calibration"], record["conformal"]["quantile"]) == (1500, quantile)


@pytest.mark.parametrize("case", ["after the night", "before the night", "same file", "with probabilities"])
def test_anchors_prove_nothing_of_a_pool_with_rows_that_they_could_not_have_sampled(tmp_path, rng, case):
    site, pool = Site(tmp_path, "random", labeling=NEVER_ASK), traffic(rng, 3000, 0.01, visible=False)
    late = traffic(rng, 3000, 0.6, visible=False, prefix="late")
    site.write_pool(1, pool)
    site.write_anchors(1, pool[:600] if case == "with probabilities" else pool[:600][["id", "label"]])
    if case != "before the night":
        assert site.run(1)["verdict"] == "ok"
    site.write_pool(1, *((pd.concat([pool, late]),) if case == "same file" else (late, "late")))
    record = site.run(1)
    assert (record["verdict"], record["novel_mass"]["labeled"]) == ("undecided", None)
    assert "3,000 of the pool's rows" in " ".join(record["warnings"])


@pytest.mark.parametrize("case", ["redo", "redo later", "known-only meanwhile"])
def test_late_rows_stay_unsampled_for_as_long_as_they_are_there(tmp_path, rng, case):
    site, pool = Site(tmp_path, "random", labeling=NEVER_ASK), traffic(rng, 600, visible=False)
    site.write_pool(1, pool)
    site.write_anchors(1, pool[:300])
    assert site.run(1)["verdict"] == "ok"
    site.write_pool(1, traffic(rng, 600, 0.6, visible=False, prefix="late"), "late")
    if case != "redo":
        site.configure(data={"anchor_sampling": "known-only" if "known-only" in case else "random"})
        site.run(1)
        site.configure(data={"anchor_sampling": "random"})
    assert site.try_run(1, *["--redo"] * ("redo" in case)).status == 0
    assert site.show(1)["verdict"] == "undecided"
    site.folder.delete(f"pools/{day(1)}/late.parquet")
    assert (site.try_run(1, "--redo").status, site.show(1)["verdict"]) == (0, "ok")


@pytest.mark.parametrize("replaced", [False, True])
def test_anchors_do_not_speak_for_a_pool_that_has_lost_their_rows(tmp_path, rng, replaced):
    site, pool = Site(tmp_path, "random", labeling=NEVER_ASK), traffic(rng, 600, visible=False)
    site.write_pool(1, pool)
    site.write_anchors(1, pool[:300])
    assert site.run(1)["verdict"] == "ok"
    site.folder.delete(f"pools/{day(1)}/pool.parquet")
    site.write_pool(1, traffic(rng, 300, 0.6, visible=False, prefix="new"), "pool" if replaced else "late")
    assert site.try_run(1, *["--redo"] * (not replaced)).status == 0
    assert site.show(1)["verdict"] == "undecided"


def test_anchors_that_are_drawn_again_under_the_same_ids_speak_for_late_rows(tmp_path, rng):
    site, pool = Site(tmp_path, "random", labeling=NEVER_ASK), traffic(rng, 600)
    site.write_pool(1, pool)
    site.write_anchors(1, pool[:300])
    site.run(1)
    site.write_pool(1, traffic(rng, 600, prefix="late"), "late")
    assert site.run(1)["verdict"] == "undecided"
    site.write_anchors(1, traffic(rng, 300))
    assert site.run(1)["verdict"] == "ok"


def test_anchors_drawn_from_many_small_files_speak_for_them_all(tmp_path, rng):
    site, pool = Site(tmp_path, "random", labeling=NEVER_ASK), traffic(rng, 3000)
    site.write_pool(1, pool[:2980])
    for part in range(10):
        site.write_pool(1, pool[2980 + 2 * part :][:2], f"small-{part}")
    site.write_anchors(1, pool.sample(300, random_state=0)[["id", "label"]])
    assert (site.run(1)["verdict"], site.show(1)["warnings"]) == ("ok", [])


@pytest.mark.parametrize("files_gone", [False, True])
def test_an_ok_from_a_wrong_alias_is_restated_before_it_is_carried(tmp_path, files_gone):
    site = Site(tmp_path, "random", labeling=NEVER_ASK | {"aliases": {"crypto": "billing"}})
    site.add_day(1, 0.2, pool=500, visible=False)
    assert site.run(1)["verdict"] == "ok"
    if files_gone:
        shutil.rmtree(tmp_path / "pools")
    site.configure(labeling={"aliases": {}})
    site.add_day(2, 0.2, anchors=0, pool=500, visible=False)
    assert site.run(2)["verdict"] == site.show(1)["verdict"] == "breach"


def own_predictions(frame):
    return frame.assign(label=frame.filter(like="p_").idxmax(axis=1).str[2:])


def test_labels_that_are_the_models_own_prove_nothing_until_the_user_vouches(tmp_path, rng):
    site = Site(tmp_path, "random", sure=False, labeling=NEVER_ASK)
    site.write_anchors(1, own_predictions(traffic(rng, 600, 0.3)))
    site.write_pool(1, traffic(rng, 1000, 0.3))
    assert site.try_run(1, "--fail-on", "undecided").status == 3
    assert site.show(1)["novel_mass"]["labeled"] is None
    assert f'"{PREDICTION_CHECK}" to data.vouch' in site.show(1)["warnings"][0]
    site.configure(data={"vouch": [PREDICTION_CHECK]})
    assert (site.run(1)["verdict"], site.show(1)["warnings"]) == ("ok", [])


def test_the_top_of_a_sorted_file_proves_nothing(tmp_path, rng):
    site, anchors = Site(tmp_path, "random", labeling=NEVER_ASK), traffic(rng, 3000, 0.3, visible=False)
    site.write_anchors(1, anchors.sort_values("label")[:300])
    site.write_pool(1, traffic(rng, 1000, 0.3, visible=False))
    site.add_day(2, 0.3, anchors=0, pool=500, visible=False)
    assert site.run(1)["verdict"] == site.run(2)["verdict"] == "undecided"


@pytest.mark.parametrize("dated", [True, False])
def test_yesterdays_pool_again_is_refused_as_stale(tmp_path, rng, dated):
    site, pool = Site(tmp_path, "random", labeling=NEVER_ASK), traffic(rng, 500)
    site.write_anchors(1, traffic(rng, 600, prefix="anchor"))
    site.write_pool(1, pool)
    if not dated:
        site.configure(data={"pools": f"pools/{day(1)}/*"})
    assert site.run(1)["verdict"] == "ok"
    site.write_pool(2 if dated else 1, pool.sample(frac=1, random_state=0))
    result = site.try_run(2)
    assert (result.status, "stale" in result.err) == (2, True)
    assert cppol("show", tmp_path, "--date", day(2)).status == 2


@pytest.mark.parametrize("case", ["files kept", "files deleted", "no night stored"])
def test_one_validation_set_keeps_calibrating(tmp_path, case):
    site = Site(tmp_path, labeling=NEVER_ASK)
    site.add_day(1, anchors=500, pool=200)
    if case != "no night stored":
        site.run(1)
    if case == "files deleted":
        shutil.rmtree(tmp_path / "anchors")
    for number in (29, 70):
        site.add_day(number, 0.4, anchors=0, pool=1000)
        record = site.run(number)
        assert (record["rows"]["calibration"], record["verdict"]) == (500, "breach")
        assert f"{number - 1} days old" in " ".join(record["warnings"])


@pytest.mark.parametrize("alias", [False, True])
def test_an_old_nights_lost_folder_does_not_stop_tonight(tmp_path, alias):
    site = Site(tmp_path)
    site.add_day(1, pool=600)
    site.run(1)
    site.answer(site.requests()[0])
    site.command("labels")
    shutil.rmtree(tmp_path / f"results/nights/{day(1)}")
    if alias:  # which makes the old night stale
        site.configure(labeling={"aliases": {"money back": "refund"}})
    site.add_day(90, 0.3, pool=600)
    result = site.try_run(90)
    assert (result.status, site.requests("audit")[-1]["night"]) == (0, str(day(90)))
    assert ("missing or damaged" in result.err) == alias


def test_a_rule_may_be_removed_before_the_labeling_flow(tmp_path):
    from cppol.pipeline.monitor import open_monitor
    from cppol.pipeline.runs import run_labeling
    from cppol.pipeline.steps import Steps

    site = Site(tmp_path, policy={"min_accuracy": 0.9}, labeling=NEVER_ASK)
    site.add_day(1, pool=600)
    site.run(1)
    site.settings["policy"] = {}
    site.configure(labeling={"monthly_budget": 1000})
    run_labeling(open_monitor(site.location), Steps())
    assert (list(site.show(1)["rules"]), len(site.requests())) == (["novel_mass"], 1)


@pytest.mark.parametrize("report", [True], indirect=True)
def test_a_failed_rerun_shows_wherever_the_verdict_does(tmp_path):
    site, broken = Site(tmp_path, "random", labeling=NEVER_ASK), f"pools/{day(1)}/late.parquet"
    site.add_day(1, pool=300)
    before = site.run(1)
    site.folder.write(broken, b"PAR1 and no more")
    assert (before["verdict"], site.try_run(1).status) == ("ok", 2)
    for level in ("breach", "undecided"):
        assert cppol("show", tmp_path, "--fail-on", level).status == 3
    texts = [site.command(name).out for name in ("show", "status", "export")]
    assert all(broken in text for text in [*texts, (tmp_path / "report.html").read_text()])
    assert (site.show(1)["verdict"], site.show(1, "--revision", 1)) == ("undecided", before)
    site.folder.delete(broken)
    assert site.run(1) == before


def test_a_failed_newer_night_meets_fail_on(tmp_path):
    site = Site(tmp_path, "random", labeling=NEVER_ASK)
    site.add_day(1, pool=300)
    assert (site.run(1)["verdict"], site.try_run(2).status) == ("ok", 2)
    result = cppol("show", tmp_path, "--fail-on", "breach")
    assert (result.status, "There is no pool for 2026-03-02" in result.err) == (3, True)


def test_a_backfills_failure_does_not_silence_the_next_nights(tmp_path):
    with http_receiver() as hook:
        site = Site(tmp_path, labeling=NEVER_ASK, notify={"urls": [hook.url]})
        site.add_day(1, anchors=100, pool=200)
        assert site.backfill(1, 2, "--notify").status == 2
        assert [site.try_run(number).status for number in (3, 4)] == [2, 2]
    failed = [message["title"] for message in hook.messages if "failed" in message["title"]]
    assert [title.split()[3] for title in failed] == [str(day(2)), str(day(3))]


def test_anchors_of_one_class_count_where_the_pool_is_so_too(tmp_path, rng):
    site, rows = Site(tmp_path, "random", labeling=NEVER_ASK), traffic(rng, 6000)
    rows = rows[rows["label"] == "login"]
    site.write_anchors(1, rows[:200])
    site.write_pool(1, rows[200:])
    assert site.run(1)["verdict"] == "ok"
