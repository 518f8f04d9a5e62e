"""A store of each released format opens whole, and its monitor carries on."""

import json
import shutil

import pytest

from cppol.evidence.night import StoredNight
from cppol.pipeline.monitor import open_monitor
from cppol.records.manifest import FORMAT
from tests.monitors import Site, cppol, day
from tests.released.make import HERE, contents


@pytest.fixture(params=range(1, FORMAT + 1))
def monitor(request, tmp_path):
    shutil.unpack_archive(HERE / f"format-{request.param}.zip", tmp_path)
    return tmp_path / "monitor"


def cut_to(old, new):
    """Later releases may add fields. One that was always false is gone."""
    if isinstance(old, dict):
        new = {"class_shares_joint": False} | new
        return {key: cut_to(old[key], new[key]) for key in old}
    if isinstance(old, list):
        return [cut_to(*pair) for pair in zip(old, new, strict=True)]
    return new


@pytest.mark.parametrize("report", [True], indirect=True)
def test_every_record_request_and_label_reads_as_it_did(monitor):
    old = json.loads((monitor.parent / "contents.json").read_text())
    assert cut_to(old, contents(monitor)) == old
    for name in ("anchors", "pools"):
        shutil.rmtree(monitor / name)
    assert cppol("report", monitor).status == 0
    assert "crypto" in (monitor / "report.html").read_text()


def test_its_open_sheets_still_count(monitor):
    shutil.copy(monitor.parent / "other-answers.csv", monitor / "labels")
    assert cppol("labels", monitor).status == 0
    assert json.loads(cppol("show", monitor, "--json").out)["verdict"] == "breach"


def test_its_open_sheets_get_their_pages_and_its_newest_night_is_current(monitor):
    assert not open_monitor(str(monitor)).outcome().record.outdated
    assert cppol("labels", monitor).status == 0
    waiting = [one for one in open_monitor(str(monitor)).store.manifest.requests if one.status == "open"]
    assert {(monitor / one.page).exists() for one in waiting} == {True}


@pytest.mark.parametrize("monitor", [1], indirect=True)
def test_its_open_audit_still_settles_and_the_next_night_runs(monitor):
    config = (monitor / "cppol.toml").read_bytes()
    site = Site(monitor)
    (monitor / "cppol.toml").write_bytes(config)
    charged = [request["charged"] for request in site.requests("audit")]
    assert site.show(3)["verdict"] == "undecided"
    shutil.copy(monitor.parent / "other-answers.csv", monitor / "labels")
    site.add_day(4, 0.15, anchors=0, pool=400, region="north")
    assert site.run(4)["verdict"] == "breach"
    assert site.show(3)["rules"]["novel_mass"]["basis"] == "labels"
    assert [request["charged"] for request in site.requests("audit") if not request["sample"]] == charged


@pytest.mark.parametrize("monitor", [1], indirect=True)
def test_its_nights_keep_their_records_as_the_standing_sample_begins(monitor):
    config = (monitor / "cppol.toml").read_bytes()
    site = Site(monitor)
    (monitor / "cppol.toml").write_bytes(config)
    shutil.rmtree(monitor / "labels")
    old = [site.show(number) for number in (1, 2, 3)]
    site.add_day(4, anchors=0, pool=400, region="north")
    record = site.run(4)
    assert [site.show(number) for number in (1, 2, 3)] == old
    assert (old[1]["verdict"], old[1]["rules"]["novel_mass"]["window"]) == ("ok", None)
    assert [request["sample"] for request in site.requests()][-1]
    assert "The ok for 1 March is withdrawn" in record["rules"]["accuracy"]["reason"]


@pytest.mark.parametrize("monitor", [2], indirect=True)
def test_a_first_draw_by_count_is_not_read_as_uniform_once_a_scan_has_weighted_it(monitor):
    def first_draw():
        opened = open_monitor(str(monitor))
        return StoredNight(opened.store, opened.config, day(1)).first_draw

    before = first_draw()
    assert (before.rows > 0, before.time) == (True, 0)
    assert cppol("backfill", monitor, "--from", day(1), "--to", day(1), "--redo", "--direct").status == 0
    assert (first_draw().rows, first_draw().time) == (0, before.rows / 400)
