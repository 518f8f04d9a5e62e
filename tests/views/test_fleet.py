"""`status` and `report` of several monitors."""

import json
import re
from pathlib import Path

import pytest

from tests.clock import LAST
from tests.monitors import Site, cppol, day


@pytest.fixture(scope="module")
def monitors(tmp_path_factory):
    root = tmp_path_factory.mktemp("fleet")
    cases = {
        "ok": (0, "random"),
        "undecided": (0, "known-only"),
        "<i>breach": (0.3, "random"),
        "failed": (0, "random"),
    }
    for name, (novel, sampling) in (cases | {"missing": (0, "random")}).items():
        site, night = Site(root / name, sampling, name=name), LAST - 3 * (name == "missing")
        site.add_day(night, novel, pool=1000)
        site.run(night)
        if name == "failed":
            site.folder.write(f"pools/{day(night)}/late.parquet", b"cut")
            assert site.try_run(night).status == 2
    return [root / name for name in (*cases, "missing", "unreadable")]


def test_status_has_a_line_for_each_with_the_worst_first(monitors):
    result = cppol("status", *monitors)
    lines = [line.split() for line in result.out.splitlines()[1:7]]
    assert [line[1] for line in lines] == ["breach", "unreadable", "failed", "missing", "undecided", "ok"]
    waiting = sum(one["rows"] for one in Site(monitors[1], name="undecided").requests())
    assert (result.status, lines[4][-1], waiting > 100) == (0, str(waiting), True)
    assert "late.parquet is cut off" in result.out


@pytest.mark.parametrize("report", [True], indirect=True)
def test_the_index_leads_to_each_report(monitors, phone, report):
    index = monitors[0].parent / "site/index.html"
    assert cppol("report", *monitors, "--out", index).status == 0
    page = phone
    page.goto(index.as_uri())
    assert (page.title(), page.locator(".rules a").count(), page.locator("i").count()) == (
        "1 of 6 monitors ok",
        5,
        0,
    )
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    page.click("text=<i>breach")
    assert page.inner_text("#verdict h2") == "breach"


def test_another_index_is_not_replaced(monitors, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert [cppol("report", *monitors[:2]).status for _ in range(2)] == [0, 0]
    (tmp_path / "index.html").write_text("mine")
    assert (cppol("report", *monitors[:2]).status, (tmp_path / "index.html").read_text()) == (2, "mine")


def test_several_monitors_share_one_queue_with_links_and_the_months_cost(tmp_path):
    sites = [Site(tmp_path / name, name=name, labeling={"price": 0.5}) for name in ("calm", "loud")]
    for site, night, novel in zip(sites, (1, 2), (0, 0.3), strict=True):
        site.add_day(night, novel, pool=1000)
        site.run(night)
    locations = [site.location for site in sites]
    queue = json.loads(cppol("requests", *locations, "--json").out)
    assert [(one["monitor"], one["purpose"]) for one in queue] == [
        ("loud", "audit"),
        ("calm", "audit"),
        ("loud", "discovery"),
    ]
    listed, rows = cppol("requests", *locations, tmp_path / "none"), sum(one["charged"] for one in queue)
    assert (listed.status, "none" in listed.err, queue[0]["page"] in listed.out.splitlines()[1]) == (
        0,
        True,
        True,
    )
    assert cppol("requests", *locations, "--expire").status == 2
    cppol("report", *locations, "--out", tmp_path / "index.html")
    index = (tmp_path / "index.html").read_text()
    links = [tmp_path / link for link in re.findall(r'href="([^"]*/requests/[^"]*)"', index)]
    assert (list(map(str, links)), all(map(Path.exists, links))) == ([one["page"] for one in queue], True)
    assert all(
        f"Spent in 2026-03: {rows} rows, costing {rows / 2:.2f}." in text for text in (listed.out, index)
    )
