"""Topics, periods, versions, labelers and the judge on the page of a real monitor, in a browser."""

import json
import re
from collections import Counter

import numpy as np
import pandas as pd
import pytest

from cppol import Monitor
from cppol.pipeline.monitor import open_monitor
from cppol.requests import budget
from cppol.views.insights import insights
from cppol.views.overview import overview
from cppol.views.page import render
from tests.clock import LAST
from tests.monitors import CLASSES, Site, day, traffic
from tests.pipeline.test_versions import MORE, rows_of
from tests.pipeline.test_versions import night as served
from tests.topics.simulated import STRAYS, WORDS, messages, topics_of, with_tail
from tests.topics.test_commands import copied

LONG = "a_class_whose_name_goes_on_and_on_and_has_no_space_in_it_at_all_to_break_at"


@pytest.fixture
def look(visit):
    """Only the page that a test looks at is drawn."""

    def open_report(site, width=360):
        monitor = open_monitor(site.location)
        page = visit(
            shown := overview(monitor.store, monitor.config, monitor.folder.location()),
            render(shown, insights(monitor.store, monitor.config)),
        )
        page.set_viewport_size({"width": width, "height": 700})
        return page

    return open_report


def headings(page):
    return page.locator("#topics .topic h3").all_inner_texts()


def answer(site, change=lambda sheet: sheet):
    for request in site.requests():
        if request["status"] == "open":
            sheet = site.filled(request)
            site.hand_in(
                change(sheet.assign(labeler=np.resize(["ana", "bo"], len(sheet)))), f"{request['id']}.csv"
            )
    site.command("labels")


@pytest.fixture(scope="module")
def unnamed(tmp_path_factory):
    """A tail of strays that the team has named, and then a topic at 12% that it has not."""
    site = Site(tmp_path_factory.mktemp("unnamed"), data={"show": ["text"]}, labeling={"price": 0.5})
    rng = np.random.default_rng(0)
    site.write_anchors(LAST - 3, messages(rng, 1500, {}, prefix="anchor"))
    for number in range(LAST - 3, LAST + 1):
        if number > LAST - 3:
            answer(site)
        new = {"crypto": 0.12} if number == LAST else {}
        site.write_pool(number, with_tail(rng, messages(rng, 2000, new, prefix=f"{number}-"), 0.015))
        verdict = site.run(number)["verdict"]
    assert verdict == "breach"
    return site


@pytest.fixture(scope="module")
def named(unnamed, tmp_path_factory):
    """The team has answered, and one of them now and then spells the topic in another way."""

    def misspelt(sheet):
        return sheet.assign(
            label=sheet["label"].mask(sheet.index.isin(sheet.index[sheet["label"] == "crypto"][-2:]), "cryto")
        )

    answer(site := copied(unnamed, tmp_path_factory.mktemp("named")), misspelt)
    return site


@pytest.fixture(scope="module")
def anchored(tmp_path_factory):
    """Random anchors of an id and a label. An old topic is at 5%, and the last night has one at 12%."""
    site, rng = (
        Site(tmp_path_factory.mktemp("anchored"), "random", data={"show": ["text"]}),
        np.random.default_rng(0),
    )
    site.configure(labeling={"monthly_budget": 0})
    for number in (LAST - 8, *range(LAST - 3, LAST + 1)):
        new = {"travel": 0.05} | ({"crypto": 0.12} if number == LAST else {})
        site.write_pool(number, pool := with_tail(rng, messages(rng, 1500, new, prefix=f"{number}-")))
        site.write_anchors(number, pool[:500][["id", "label"]])
        site.run(number)
    return site


def test_a_topic_with_no_label_yet_comes_first_as_a_hint_and_the_strays_are_one_line(unnamed, look):
    page = look(unnamed)
    assert headings(page)[0].startswith("Hint")
    assert not set(headings(page)) & set(STRAYS)
    first = page.locator("#topics .topic").first
    assert re.search(r"Keywords: (\w+)", first.inner_text())[1] in WORDS["crypto"]
    assert all(text.split()[0] in WORDS["crypto"] for text in first.locator("li").all_inner_texts())
    assert first.locator("li").count() == 3
    strays = [one["name"] for one in topics_of(unnamed) if one["stray"]]
    assert len(strays) > 3
    assert re.findall(r"(\w+) \(\d+\)", page.inner_text("#strays")) == strays


def test_once_it_is_named_it_keeps_its_place_and_its_keywords_and_is_no_hint(named, look):
    page = look(named)
    assert (headings(page), "Keywords: " in page.inner_text("#topics .topic")) == (["crypto"], True)
    lower, upper = map(float, re.search(r"\(([\d.]+)% to ([\d.]+)%\)", page.inner_text("#topics")).groups())
    assert 3 < lower < 12 < upper
    table = Monitor(named.location).topics()
    assert (table["name"][0], table["stray"][0]) == ("crypto", False)
    assert f"{table['labels'][0]} labels" in page.inner_text("#topics .topic")
    few = table[table["name"].notna() & (table["labels"] < 3)]
    assert (len(few) > 3, few["share_estimate"].isna().all(), few["stray"].all()) == (True, True, True)
    said = named.command("topics").out
    assert (
        re.findall(r"^\d+\. (\w+)", said, re.MULTILINE),
        f"{table['stray'].sum()} stray names" in said,
    ) == (["crypto"], True)


def test_a_topic_is_no_stray_just_because_the_team_has_paused(named, look, tmp_path):
    site = copied(named, tmp_path / "monitor")
    site.configure(policy={"evidence_days": 1})
    site.write_pool(LAST + 1, messages(np.random.default_rng(1), 300, {}))
    site.run(LAST + 1)
    page = look(site)
    assert (headings(page)[0], "Too few random labels" in page.inner_text("#topics")) == ("crypto", True)


def test_the_largest_now_comes_before_one_with_more_labels(anchored, look):
    page, (first, second, *rest) = look(anchored), topics_of(anchored)
    assert headings(page) == [first["name"], second["name"]] == ["crypto", "travel"]
    assert (first["labels"] < second["labels"], all(one["stray"] for one in rest if one["name"])) == (
        True,
        True,
    )
    new, old = page.locator("#topics .topic").all_inner_texts()
    assert ("It has grown from at most" in new, "It has" in old) == (True, False)


def test_random_anchors_are_shown_by_their_text_unless_text_is_kept_out(anchored, look, tmp_path):
    site = copied(anchored, tmp_path / "monitor")
    for entry in site.folder.list("pools/"):
        site.folder.delete(entry.path)
    examples = look(site).locator("#topics .topic").first.locator("li").all_inner_texts()
    assert [text.split()[0] in WORDS["crypto"] for text in examples] == [True] * 3
    site.configure(report={"text": False})
    everything, once = look(site).content(), [one["name"] for one in topics_of(site) if one["labels"] == 1]
    assert ("crypto" in everything, bool(once)) == (True, True)
    assert [word for word in (*WORDS["crypto"].split(), *once) if word in everything] == []


def test_three_topics_that_a_new_model_has_learned_are_resolved(anchored, look, tmp_path):
    site, rng = copied(anchored, tmp_path / "monitor"), np.random.default_rng(1)
    learned = ["travel", "crypto", [one["name"] for one in topics_of(site) if one["stray"]][-1]]
    pool = traffic(rng, 600, classes=[*CLASSES, *learned], prefix="new")
    site.write_pool(LAST + 1, pool)
    site.write_anchors(LAST + 1, pool[:300][["id", "label"]])
    site.run(LAST + 1)
    page = look(site)
    assert (re.findall(r"(\w+) \(\d+\)", page.inner_text("#resolved")), headings(page)) == (learned, [])
    assert int(page.inner_text("#strays").split()[0]) >= 10
    assert f"the model now has the class: {', '.join(learned)}." in site.command("topics").out


def test_the_page_offers_the_merge_and_it_works(named, look, tmp_path):
    line = look(named).locator("#merges code").last.inner_text()
    assert (line, line in named.command("topics").out) == ('"cryto" = "crypto"', True)
    site = copied(named, tmp_path / "monitor")
    site.configure(labeling={"aliases": {"cryto": "crypto"}})
    site.command("labels")
    assert "cryto" not in look(site).inner_text("#topics")
    labels = {one["name"]: one["labels"] for one in topics_of(named)}
    assert topics_of(site)[0]["labels"] == labels["crypto"] + labels["cryto"]


def test_too_few_labels_for_a_weak_class_are_said_to_be_so_with_the_likeliest(tmp_path, look):
    site, rng = Site(tmp_path / "monitor", "random", labeling={"monthly_budget": 0}), np.random.default_rng(0)
    pool = with_tail(rng, traffic(rng, 3000))
    pool.loc[(pool["label"] == "billing") & (rng.random(3000) < 0.45), "label"] = "refund"
    site.write_pool(LAST, pool)
    site.write_anchors(LAST, pool[:100][["id", "label"]])
    site.run(LAST)
    said, table = look(site).inner_text(".recalls"), Monitor(site.location).summary()
    assert re.search(r"labels are too few to tell for \d classes\. The likeliest, as hints: refund \(", said)
    assert (table["weak_classes"][0], table["likeliest_weak"][0], table["untold_classes"][0] > 1) == (
        "",
        "refund",
        True,
    )
    assert "The likeliest, as hints: refund (about" in site.command("summary").out


def test_a_closed_month_costs_what_the_budget_says_and_stays_so(tmp_path, look):
    site = Site(tmp_path / "monitor", labeling={"price": 0.5, "expire_days": 3})
    site.write_anchors(29, traffic(np.random.default_rng(0), 600, prefix="anchor"))

    def run(number, novel=0.01):
        site.add_day(number, novel, anchors=0, pool=1000)
        site.run(number)

    def march():
        month = json.loads(site.command("summary", "--json").out)["periods"][0]
        requests = open_monitor(site.location).store.manifest.requests
        assert month["labels"] == budget.spent(requests, day(1))
        return month["labels"], month["cost"]

    run(29)
    site.command("requests", "--cancel", (cancelled := site.requests()[0])["id"])
    for number in (30, 31, 32):
        run(number)
    rows, cost = closed = march()
    assert 0 < rows == 2 * cost < sum(one["charged"] for one in site.requests() if one["opened"] < "2026-04")
    site.configure(labeling={"price": 2})
    before = len(site.requests())
    run(31, 0.3)
    assert (len(site.requests()) > before, march()) == (True, closed)
    site.answer(cancelled)
    run(35)
    assert "expired" in {one["status"] for one in site.requests() if one["opened"] < "2026-04"}
    assert (site.requests()[0]["answered"] > 0, march()) == (True, closed)
    months = look(site).locator("#periods table").last.locator("tbody tr").all_inner_texts()
    assert f"{rows:,} rows, costing {cost:,.2f}" in months[-1]


def test_rows_to_look_at_are_novel_and_differ_and_have_room_beside_a_long_class_name(tmp_path, look):
    site, rng = Site(tmp_path / "monitor", data={"show": ["text"]}), np.random.default_rng(0)
    long = {f"p_{name}": f"p_{LONG}_{name}" for name in CLASSES}
    anchors, pool = (
        messages(rng, 600, {}, prefix="anchor"),
        with_tail(rng, messages(rng, 500, {"crypto": 0.25})),
    )
    site.write_anchors(LAST, anchors.assign(label=f"{LONG}_" + anchors["label"]).rename(columns=long))
    site.write_pool(LAST, pd.concat(pool.assign(id=pool["id"] + copy) for copy in "abc").rename(columns=long))
    site.run(LAST)
    page = look(site, 720)
    texts, ids = (page.locator(f"#suspects tbody th {tag}").all_inner_texts() for tag in ("bdi", "code"))
    assert len(set(texts)) == len(texts) == 8
    assert Counter(site.truth[LAST][name] for name in ids)["crypto"] >= 6
    assert len(pd.read_parquet(page.locator("#suspects > p code").last.inner_text())) == 1500
    assert page.locator("#suspects tbody th").first.bounding_box()["width"] > 350
    assert page.evaluate("document.documentElement.scrollWidth") <= 720


def test_a_phone_tells_weeks_from_months(named, look):
    assert look(named, 390).locator("#periods h3:visible").all_inner_texts() == ["Weeks", "Months"]


def test_a_breach_from_scores_says_when_it_began(unnamed, look, tmp_path):
    site = copied(unnamed, tmp_path / "monitor")
    site.write_pool(LAST + 1, messages(np.random.default_rng(1), 1500, {"crypto": 0.25}))
    assert site.run(LAST + 1)["rules"]["novel_mass"]["basis"] == "label-free"
    page = look(site)
    assert f"first found on {day(LAST)}, so this is its night 2" in page.inner_text("#verdict")
    assert headings(page)[0].startswith("Hint")
    site.configure(report={"text": False})
    assert [word for word in WORDS["crypto"].split() if word in look(site).content()] == []


def test_versions_have_their_weak_classes_and_no_interval_that_says_nothing(tmp_path, look):
    site = Site(tmp_path / "monitor", "random", labeling={"price": 0.5, "monthly_budget": 0})
    for number, model in ((LAST - 1, "<b>v1"), (LAST, "v2")):
        rng = np.random.default_rng(number)
        rows = with_tail(rng, traffic(rng, 3000)).assign(model=model)
        if model == "v2":
            rows.loc[148:190, "model"] = "v3"
        else:
            rows.loc[rows["label"] == "refund", "label"] = "login"
        site.write_pool(number, rows)
        site.write_anchors(number, rows[: 150 if model == "v2" else 1500][["id", "label"]])
        site.run(number)
    page = look(site)
    new, canary, old = page.locator("#models tbody tr").all_inner_texts()
    assert [words in old for words in ("<b>v1", "Weak: login", "no longer serving")] == [True] * 3
    assert [words in new for words in ("v2", "Weak", "no longer serving")] == [True, False, False]
    assert ("too few labels" in canary, "%" in canary) == (True, False)
    assert "%" not in next(line for line in site.command("summary").out.splitlines() if line.startswith("v3"))


def test_a_canary_with_more_classes_has_its_line(tmp_path, look):
    site = Site(tmp_path / "monitor")
    for number in (LAST - 2, LAST - 1, LAST):
        canary = [rows_of("<b>v2", 60, number=number, classes=MORE)] if number > LAST - 2 else []
        served(site, number, rows_of("v1", 300, number=number), *canary)
    page = look(site)
    assert [row.split()[0] for row in page.locator("#models tbody tr").all_inner_texts()] == ["v1", "<b>v2"]
    assert "60 rows" in page.inner_text("#checks").partition("<b>v2")[2]
    assert f"New model on {day(LAST - 1)}: <b>v2" in page.inner_text("#nights")


def test_labelers_have_a_line_each_and_no_count_of_nothing(named, look):
    rows = look(named, 1280).locator("#labelers tbody tr").all_inner_texts()
    (team, *members) = [row.split("\t") for row in rows]
    assert [row[0] for row in (team, *members)] == ["Whole team", "ana", "bo"]
    assert int(team[1].replace(",", "")) == sum(int(row[1]) for row in members)
    assert " of 0" not in "".join(rows)


def test_the_judge_has_its_night_and_its_names_as_hints(tmp_path, look):
    site, rng = (
        Site(tmp_path / "monitor", data={"show": ["text"]}, judge={"column": "verdict_of_llm"}),
        np.random.default_rng(0),
    )
    pool = with_tail(rng, messages(rng, 1500, {"crypto": 0.04}))
    site.write_anchors(LAST, messages(rng, 600, {}, prefix="anchor"))
    site.write_pool(LAST, pool.assign(verdict_of_llm=pool["label"]))
    site.run(LAST)
    said = look(site).inner_text("#judge")
    assert re.search(rf"on {day(LAST)}.*verdict_of_llm.*are hints\.[^(]*: crypto \(\d+\)", said, re.DOTALL)
