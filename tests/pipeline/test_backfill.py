"""What a backfill plans, and what it leaves alone."""

import io
import shutil

import numpy as np
import pandas as pd
import pytest

from cppol.inputs import night_files as sources
from tests.monitors import Site, day, figures, traffic
from tests.services.receivers import http_receiver


def five_days(folder):
    site = Site(folder, "random", data={"calibration_days": 2})
    for number in range(1, 6):
        site.add_day(number, 0.01, anchors=500 if number == 1 else 40, pool=400)
    return site


@pytest.fixture(scope="module")
def template(tmp_path_factory):
    site = five_days(tmp_path_factory.mktemp("template"))
    assert site.backfill(1, 5).status == 0
    return site


@pytest.fixture
def site(template, tmp_path):
    shutil.copytree(template.location, tmp_path / "copy")
    return Site(tmp_path / "copy", "random", data={"calibration_days": 2})


def plan(site, first=1, last=5):
    lines = site.backfill(first, last, "--dry-run").out.splitlines()[1:]
    return {int(line[8:10]): line.split()[1] for line in lines}


def scans(site):
    return {
        path: version for path, version in site.files("results/nights").items() if path.endswith(".parquet")
    }


def test_a_copied_monitor_is_up_to_date_and_new_receivers_redo_nothing(site):
    site.configure(
        notify={"urls": ["env:NOWHERE"]}, labeling={"max_per_request": 100}, data={"show": ["text"]}
    )
    before = site.files("results")
    assert (plan(site), site.backfill(1, 5).status, site.files("results")) == ({}, 0, before)


def test_a_new_policy_judges_again_with_no_input_at_all(site):
    before, old = scans(site), site.show(3)
    for path in site.files("pools"):
        site.folder.delete(path)
    site.configure(policy={"max_novel_mass": 0.001})
    assert plan(site) == dict.fromkeys(range(1, 6), "judge")
    assert site.backfill(1, 5).status == 0
    assert (old["verdict"], site.show(3)["revision"], scans(site)) == ("ok", 2, before)
    assert site.show(3)["verdict"] != "ok"
    assert site.show(3, "--revision", 1) == old


@pytest.mark.parametrize(
    ("change", "action"),
    [({"novel_mass": {"delta": 0.1}}, "measure"), ({"conformal": {"alpha": 0.2}}, "scan")],
)
def test_a_setting_redoes_what_it_touches(site, change, action):
    before = site.files()
    site.configure(**change)
    assert plan(site) == dict.fromkeys(range(1, 6), action)
    assert {**site.files(), "cppol.toml": ""} == {**before, "cppol.toml": ""}


def test_a_new_method_version_makes_every_night_stale(site, monkeypatch):
    monkeypatch.setattr(sources, "METHOD_VERSION", sources.METHOD_VERSION + 1)
    assert site.backfill(1, 5, "--dry-run").out.count("method changed") == 5


def test_late_anchors_redo_their_window_and_the_epoch_after_it(site, tmp_path):
    fresh, late = five_days(tmp_path / "fresh"), traffic(np.random.default_rng(0), 60, prefix="late")
    for monitor in (site, fresh):
        monitor.write_anchors(2, late, "late")
    assert plan(site, 2, 2) == {2: "scan", 3: "scan", 4: "measure", 5: "measure"}
    assert site.backfill(2, 2).status == fresh.backfill(1, 5).status == 0
    assert [figures(site.show(n)) for n in range(1, 6)] == [figures(fresh.show(n)) for n in range(1, 6)]
    assert (site.show(1)["revision"], plan(site)) == (1, {})


def test_one_bad_night_stops_no_other_and_shows_as_failed(tmp_path, template):
    site = five_days(tmp_path)
    good = site.folder.read(path := f"pools/{day(2)}/pool.parquet")
    site.folder.write(path, good[:100])
    result = site.backfill(1, 5)
    assert (result.status, "1 of 5 nights failed" in result.err, path in result.err) == (2, True, True)
    verdicts = [line.split()[1] for line in site.command("status").out.splitlines()[1:6]]
    assert verdicts[1] == "failed"
    assert verdicts.count("failed") == 1
    site.folder.write(path, good)
    site.run(2)
    assert [figures(site.show(n)) for n in range(1, 6)] == [figures(template.show(n)) for n in range(1, 6)]


def test_a_backfill_asks_and_tells_only_when_told_to(tmp_path):
    with http_receiver() as hook:
        site = Site(tmp_path, notify={"urls": [hook.url]})
        for number in (1, 2, 3):
            site.add_day(number, pool=300)
        site.backfill(1, 2)
        assert (site.requests(), hook.messages) == ([], [])
        site.backfill(1, 3, "--requests", "--notify")
    assert ([request["id"] for request in site.requests()], len(hook.messages)) == (["2026-03-03-audit"], 2)


def test_a_range_that_runs_backwards_is_refused(site):
    assert site.backfill(5, 1).status == 2


def test_the_history_exports_as_csv_and_parquet(site, tmp_path):
    site.command("export", "--out", tmp_path / "history.parquet")
    from_csv, from_parquet = (
        pd.read_csv(io.StringIO(site.command("export").out)),
        pd.read_parquet(tmp_path / "history.parquet"),
    )
    uppers = [site.show(number)["novel_mass"]["labeled"]["upper"] for number in range(1, 6)]
    assert from_parquet["novel_mass_upper"].tolist() == uppers
    assert from_csv["novel_mass_upper"].tolist() == pytest.approx(uppers)


def test_an_alias_rescans_only_the_nights_whose_anchors_it_renames(site):
    site.configure(labeling={"aliases": {"money back": "refund"}})
    assert plan(site) == {}
    site.configure(labeling={"aliases": {"Crypto": "billing"}})
    assert plan(site)[1] == "scan"
    assert site.show(1)["new_classes"]
    record = site.run(1)
    assert (record["new_classes"], record["rows"]["calibration"]) == ({}, 500)
