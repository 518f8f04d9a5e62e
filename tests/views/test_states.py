"""What the pages and the terminal say in each state of a monitor whose traffic has a tail of strays."""

import datetime as dt
import re
import shutil

import numpy as np
import pytest

from cppol import Monitor
from cppol.pipeline.monitor import open_monitor
from cppol.pipeline.runs import run_answers
from cppol.pipeline.steps import Steps
from cppol.records.estimates import says_little
from cppol.verdict.settings import is_outdated
from tests.clock import LAST
from tests.monitors import CLASSES, Site, cppol, day, traffic
from tests.services.receivers import http_receiver

pytestmark = pytest.mark.parametrize("report", [True], indirect=True)
STRAYS = ["weather", "jobs", "parking", "poetry", "taxes", "visas", "chess", "flowers", "lottery", "piano"]


def monitor(folder, name="test", **sections):
    return Site(folder, name=name, **sections)


def die(*_):
    raise KeyboardInterrupt


def add_day(site, number, topic=0.0, *, anchors=0, pool=1000, visible=True, change=lambda rows: rows):
    """One row in 150 is a stray, and `topic` is the share of one new class."""
    rng = np.random.default_rng([LAST - number, round(100 * topic)])
    rows = traffic(rng, pool, topic, visible=visible)
    rows.loc[::150, "label"] = rng.choice(STRAYS, len(rows[::150]))
    site.write_pool(number, change(rows))
    if anchors:
        site.write_anchors(number, traffic(rng, anchors, prefix="anchor"))


def labeled(site, number, topic=0.0, **shape):
    """Runs the night, and answers its sheets until it is settled."""
    add_day(site, number, topic, **{"anchors": 600} | shape)
    for _ in range(3):
        site.run(number)
        site.answer_all()
        site.command("labels")
        if site.show(number)["rules"]["novel_mass"]["window"]:
            return site
    raise AssertionError(site.show(number)["reason"])


def follow(page, site):
    """Runs the last command of the page's action, and draws the page again."""
    _, command, _, *flags = page.locator("#verdict .action code").last.inner_text().split()
    site.command(command, *flags, *["--direct"] * (command in ("run", "backfill")))


def break_pool(site, number):
    site.folder.write(f"pools/{day(number)}/late.parquet", b"cut")
    assert site.try_run(number).status == 2


@pytest.fixture
def index(phone, tmp_path):
    """Opens the index on a phone, and returns each monitor's row as text."""
    page = phone

    def rows():
        page.goto((tmp_path / "index.html").as_uri())
        assert page.evaluate("document.documentElement.scrollWidth") == 390
        return [" ".join(row.split()) for row in page.locator("#monitors tbody tr").all_inner_texts()]

    rows.page = page
    return rows


def test_a_carried_night_says_so_with_its_window_on_screen_and_in_print(tmp_path, look):
    site = labeled(monitor(tmp_path / "monitor"), LAST - 3)
    for number in range(LAST - 2, LAST + 1):
        add_day(site, number)
        site.run(number)
    page, window = look(site), f"for {day(LAST - 3).day} {day(LAST - 3):%B}"
    for media in "screen", "print":
        page.emulate_media(media=media)
        *later, first = (
            " ".join(row.split()) for row in page.locator("#nights details details summary").all_inner_texts()
        )
        assert len(later) == 3
        assert all("ok, carried" in row and row.endswith(window) for row in later)
        assert re.fullmatch(r"\S+ ok novel mass [\d.]+% to [\d.]+%", first)


def test_no_verdict_is_current_under_a_tighter_limit_until_labels_has_judged_it(tmp_path, look):
    site = labeled(monitor(tmp_path / "monitor"), LAST)
    site.configure(policy={"max_novel_mass": 0.001})
    site.command("report")
    page = look(site)
    assert (page.inner_text("#verdict h2"), page.locator(".icon.ok:visible").count()) == ("outdated", 0)
    shown = cppol("show", site.location, "--fail-on", "undecided")
    assert (shown.status, shown.out.splitlines()[0].endswith(": outdated")) == (3, True)
    assert (site.show(LAST)["verdict"], site.show(LAST)["outdated"]) == ("undecided", True)
    assert site.command("status").out.splitlines()[1].split()[1] == "outdated"
    assert Monitor(site.location).night().state == "outdated"
    assert page.locator("#verdict .action code").first.inner_text() == "cppol labels DIR"
    site.command("labels")
    record = site.show(LAST)
    assert (record["outdated"], record["rules"]["novel_mass"]["limit"]) == (False, 0.001)
    assert look(site).inner_text("#verdict h2") == record["verdict"] != "ok"


def test_only_settings_that_a_verdict_rests_on_make_it_outdated(tmp_path, report):
    site = labeled(monitor(tmp_path / "monitor"), LAST)
    settings, found = site.settings, []
    for section, change in (
        ("labeling", {"aliases": {"jobs": "login"}}),
        ("labeling", {"miss_rate": 0.1}),
        ("novel_mass", {"delta": 0.01}),
        ("conformal", {"alpha": 0.2}),
        ("data", {"pools": "other/{date}/*.parquet"}),
        ("expectations", {"pool": "suite.json"}),
        ("labeling", {"monthly_budget": 900, "price": 1}),
        ("schedule", {"cron": "0 3 * * *"}),
    ):
        site.settings = dict(settings)
        site.configure(**{section: change})
        found.append(site.show(LAST)["outdated"])
    assert found == [True] * 6 + [False] * 2


def test_a_carried_ok_is_outdated_by_an_alias_of_the_answers_that_it_carries(tmp_path):
    site = labeled(monitor(tmp_path, labeling={"aliases": {"crypto": "login"}}), LAST - 1, 0.3, visible=False)
    add_day(site, LAST)
    assert site.run(LAST)["verdict"] == "ok"
    site.configure(labeling={"aliases": {}})
    opened = open_monitor(site.location)
    manifest = opened.store.manifest  # as a migration leaves it, with no keys of evidence
    nights = {date: one.but(basis=one.basis.but(evidence="")) for date, one in manifest.nights.items()}
    assert is_outdated(opened.store.but(nights=nights, migrated=manifest.commit), opened.config)
    assert Monitor(tmp_path).history()["state"].tolist() == ["ok", "outdated"]
    assert Monitor(tmp_path).answer().state == "breach"


@pytest.mark.parametrize("late", [LAST - 2, LAST], ids=["before restating", "after restating"])
def test_a_run_that_dies_with_new_answers_for_an_earlier_night_leaves_no_carried_ok(tmp_path, late):
    site = labeled(monitor(tmp_path), LAST - 2)
    for number in LAST - 1, LAST:
        add_day(site, number, 0.4, visible=False)
        assert site.run(number)["verdict"] == "ok"
    site.answer(next(one for one in site.requests() if one["night"] == str(day(LAST - 1))))
    site.write_pool(late, traffic(np.random.default_rng(1), 300, prefix="late"), "late")
    with pytest.raises(KeyboardInterrupt):
        run_answers(open_monitor(site.location), Steps(scan=die))
    assert Monitor(tmp_path).night().state == "outdated"


def test_answers_that_are_filed_under_a_failed_night_outdate_an_ok_that_they_bear_on(tmp_path):
    site = Site(tmp_path)
    for number in 1, 2, 3:
        site.add_day(number, pool=1000)
        site.run(number)
        if number == 1:
            site.answer_all()
    requests = open_monitor(site.location).store.manifest.requests
    request = next(one for one in requests if one.status == "open" and day(1) in one.earlier)
    sheet = site.filled(request.model_dump()).assign(label="crypto")
    site.folder.write(f"pools/{request.night}/late.parquet", b"cut")
    site.try_run(request.night.day)
    site.add_day(4, pool=1000)
    assert site.run(4)["verdict"] == "ok"
    site.hand_in(sheet, f"{request.id}.csv")
    site.write_pool(1, traffic(np.random.default_rng(1), 5, prefix="late"), "late")
    with pytest.raises(KeyboardInterrupt):
        run_answers(open_monitor(site.location), Steps(scan=die))
    assert Monitor(tmp_path).night().state == "outdated"


def test_a_follow_up_on_an_earlier_nights_rows_outdates_nothing(tmp_path):
    site = Site(tmp_path)
    for number in 1, 2, 3:
        site.add_day(number, pool=1000)
        site.run(number)
        if number == 1:
            site.answer_all()
    for request in (one for one in site.requests() if one["status"] == "open"):
        sheet = site.filled(request)
        if request["night"] == str(day(2)):
            sheet.loc[:2, "label"] = "skip"
        site.hand_in(sheet, f"{request['id']}.csv")
    assert Monitor(tmp_path).answer().state == "ok"
    assert site.requests()[-1]["purpose"] == "follow-up"


def test_a_labeling_page_that_cannot_be_drawn_hides_no_breach(tmp_path, monkeypatch):
    site = labeled(monitor(tmp_path), LAST - 1)
    add_day(site, LAST, 0.5)
    monkeypatch.setattr("cppol.views.labeling.labeling_page", lambda *_: 1 / 0)
    with http_receiver() as receiver:
        site.configure(notify={"urls": [receiver.url]})
        with pytest.raises(ZeroDivisionError):
            Monitor(tmp_path).run(day(LAST))
    assert f"cppol test: night {day(LAST)} is breach" in [one["title"] for one in receiver.messages]
    assert re.search("<title>.*breach", (tmp_path / "report.html").read_text())


def test_a_night_whose_scan_is_lost_is_not_current(tmp_path):
    site = labeled(monitor(tmp_path), LAST)
    site.folder.delete(f"{open_monitor(site.location).store.manifest.nights[day(LAST)].scan}/scan.json")
    assert Monitor(tmp_path).night().state == "outdated"


def test_a_changed_scan_setting_keeps_a_night_outdated_until_it_is_scanned_again(tmp_path):
    site = labeled(monitor(tmp_path), LAST)
    site.configure(conformal={"alpha": 0.2})
    night = Monitor(tmp_path).answer()
    assert (night.state, night.record.conformal.alpha) == ("ok", 0.2)
    site.configure(conformal={"alpha": 0.3})
    site.folder.delete(f"pools/{day(LAST)}/pool.parquet")
    assert Monitor(tmp_path).answer().state == "outdated"


def test_a_new_doubt_about_its_rows_makes_a_night_outdated(tmp_path):
    site = monitor(tmp_path, data={"columns": {"catch_all": []}})
    labeled(
        site,
        LAST,
        anchors=0,
        change=lambda rows: rows.rename(columns={"p_login": "p_other"}).replace({"login": "other"}),
    )
    assert Monitor(tmp_path).night().state == "ok"
    site.configure(data={"columns": {}})
    assert (Monitor(tmp_path).night().state, Monitor(tmp_path).answer().state) == ("outdated", "undecided")


def test_no_output_bounds_the_known_rows_once_labels_have_shown_drift(tmp_path, look):
    site = monitor(tmp_path / "monitor", conformal={"false_discovery_rate": 0.1, "false_positive_rate": 0.02})
    add_day(site, LAST, 0.3, anchors=600, change=lambda rows: rows.replace({"crypto": CLASSES[0]}))
    sets = site.run(LAST)["conformal"]
    assert sets["false_novel"] < sets["novel"] / 2
    assert f"At most {sets['false_novel']} of the NOVEL rows" in look(site).inner_text("#bounds")
    site.configure(data={"vouch": ["some answer names a new class"]})
    site.answer_all()
    site.command("labels")
    record, page = site.show(LAST), look(site)
    assert (record["verdict"], "Drift: at least" in page.inner_text("#rules")) == ("ok", True)
    for said in page.text_content("body"), site.command("show").out:
        assert not re.search(r"[Aa]t most \d+ |false discovery rate|Coverage is at least|built to hold", said)
    for one in record, site.show(LAST, "--revision", record["revision"]):
        sets = one["conformal"]
        assert (sets["false_novel"], sets["flagged"]["false"]) == (sets["novel"], sets["flagged"]["rows"])
        assert (sets["miscovered"], one["coverage_floor"]) == (None, None)


def test_a_night_is_missing_only_once_it_is_due(tmp_path, look, index):
    sites = [labeled(monitor(tmp_path / "a", schedule={"cron": "0 20 * * *"}), LAST - 1)]
    sites.append(Site(shutil.copytree(tmp_path / "a", tmp_path / "b"), **sites[0].settings))
    cppol("report", *(site.location for site in sites), "--out", tmp_path / "index.html")
    assert (len(index()), index.page.title()) == (2, "2 of 2 monitors ok")
    page = look(sites[0])
    assert (page.inner_text("#verdict h2"), page.is_visible("#stale")) == ("ok", False)
    assert "missing" not in page.inner_text("#nights") + sites[0].command("status").out
    assert sites[0].command("show", "--fail-on", "undecided").err == ""
    assert look(sites[0], dt.datetime.now(dt.UTC) + dt.timedelta(hours=9)).is_visible("#stale")
    sites[0].configure(schedule={"cron": "0 2 * * *"})
    sites[0].command("report")
    assert f"1 night is missing: {day(LAST)}." in look(sites[0]).inner_text("#verdict")
    gates = [cppol("show", sites[0].location, "--fail-on", level).status for level in ("breach", "undecided")]
    assert gates == [0, 3]


def test_a_first_breach_from_scores_leads_to_its_sheet(tmp_path):
    site = monitor(tmp_path)
    site.add_day(LAST - 1)
    site.run(LAST - 1)
    site.answer_all()
    add_day(site, LAST, 0.3)
    record = site.run(LAST)
    assert ("data.vouch" in record["reason"], "audit.csv" in record["next_action"]) == (True, True)


def test_a_raised_budget_is_one_figure_and_its_command_opens_the_sheet(tmp_path, look):
    site = monitor(tmp_path / "monitor", labeling={"monthly_budget": 40})
    add_day(site, LAST, anchors=600)
    site.run(LAST)
    site.answer_all()
    site.run(LAST)
    assert "budget of 40 rows is spent" in look(site).inner_text("#verdict .action")
    site.configure(labeling={"monthly_budget": 5000})
    site.command("report")
    page = look(site)
    assert "is spent" not in page.inner_text("main") + site.command("show").out
    assert ("budget spent" in page.inner_text("main"), "4,960 left" in page.inner_text("#requests")) == (
        False,
        True,
    )
    follow(page, site)
    assert "Have the team label" in look(site).inner_text("#verdict .action")


@pytest.mark.parametrize("run", ["rerun", "later night", "only night"])
def test_a_failed_run_is_failed_everywhere_and_keeps_no_figure(tmp_path, look, index, run):
    site = monitor(tmp_path / "monitor")
    if run != "only night":
        labeled(site, LAST - (run == "later night"))
    break_pool(site, LAST)
    cppol("report", site.location, tmp_path / "none", "--out", tmp_path / "index.html")
    page, status = look(site), site.command("status").out
    assert (page.inner_text("#verdict h2"), page.title().split()[0]) == ("failed", "failed")
    assert "late.parquet is cut off" in page.inner_text("#verdict .reason")
    (row,) = (row for row in index() if row.startswith("test"))
    assert re.match(rf"test failed {day(LAST)} .*late.parquet is cut off", row)
    assert [line.split() for line in status.splitlines() if line.startswith(str(day(LAST)))] == [
        [str(day(LAST)), "failed"]
    ]
    last = Monitor(site.location).history().iloc[-1]
    assert (last["date"], last["state"], last.filter(regex="lower$|upper$").isna().all()) == (
        day(LAST),
        "failed",
        True,
    )
    assert not re.search("missing|undecided|%", page.inner_text("#verdict") + row)
    if run != "only night":
        assert re.search(rf"{day(LAST)}\s+failed", page.inner_text("#nights"))
        assert "missing" not in page.inner_text("#nights")
    if run == "rerun":
        assert (page.locator("#rules, #estimates").count(), page.locator(".icon.ok:visible").count()) == (
            0,
            0,
        )
        assert site.command("show").out.splitlines()[0].endswith(": failed")
    site.folder.delete(f"pools/{day(LAST)}/late.parquet")
    add_day(site, LAST, anchors=600)
    follow(page, site)
    states = look(site).inner_text("#verdict h2").split()[0], index()[-1].split()[1].rstrip(",")
    assert states == (site.show(LAST)["verdict"],) * 2


def test_two_broken_rules_have_a_figure_each_and_the_breach_has_one_action(tmp_path, look):
    site = labeled(monitor(tmp_path / "monitor", policy={"min_accuracy": 0.9}), LAST, 0.3, visible=False)
    page, rules = look(site), site.show(LAST)["rules"]
    found = re.findall(r"(novel mass|accuracy) ([\d.]+)% to", page.inner_text(f"#n{day(LAST)} summary"))
    assert [(name, float(lower)) for name, lower in found] == [
        (name.replace("_", " "), np.floor(1000 * rule["window"]["lower"]) / 10)
        for name, rule in rules.items()
    ]
    action = page.locator("#verdict .action")
    assert action.inner_text().startswith("Retrain the model on the new topics, such as crypto")
    assert (action.locator("code").all_inner_texts(), "`" in page.inner_text("body")) == (
        ["cppol gather DIR"],
        False,
    )
    assert int(action.evaluate("one => getComputedStyle(one).fontWeight")) <= 400
    spans = re.findall(r"([\d.]+)% to ([\d.]+)% of the (?:novel|NOVEL) rows", page.text_content("body"))
    assert not any(says_little(float(lower) / 100, float(upper) / 100) for lower, upper in spans)


@pytest.mark.parametrize("strays", [True, False])  # with none, the team has never named a new class
def test_the_pages_own_backfill_leads_on_to_an_open_sheet(tmp_path, look, strays):
    def change(rows):
        return rows if strays else rows[rows["label"].isin(CLASSES)]

    site = labeled(monitor(tmp_path / "monitor"), LAST - 2, change=change)
    for number in LAST - 1, LAST:
        add_day(site, number, 0.3)
    site.command("report")
    assert "cppol backfill" in look(site).inner_text("#verdict .action")
    follow(look(site), site)
    assert [one for one in site.requests() if one["status"] == "open"] == []
    follow(look(site), site)
    assert "audit.csv" in look(site).inner_text("#verdict .action")


def test_a_first_night_leads_to_its_page_and_counts_only_the_rows_that_are_left(tmp_path, phone):
    site, page = monitor(tmp_path / "monitor"), phone

    def action(file=tmp_path / "monitor/report.html"):
        page.goto(file.as_uri())
        box = page.locator("#verdict .action").bounding_box()
        assert box["y"] + box["height"] < 700
        return page.inner_text("#verdict .action")

    add_day(site, LAST, anchors=600)
    site.run(LAST)
    (request,) = site.requests()
    assert re.search(rf"\({request['rows']} rows\).*cppol labels DIR", action())
    site.command("report", "--out", tmp_path / "else where/copy.html")
    action(tmp_path / "else where/copy.html")
    page.click("text=Open the labeling page")
    assert f"{request['rows']} rows to label" in page.inner_text("body")

    sheet = site.filled(request)[:40]
    site.folder.write(request["sheet"], sheet.to_csv(index=False).encode())
    site.command("report")
    assert f"{request['sheet']} has answers in it" in action()
    site.hand_in(sheet)
    site.command("labels")
    assert f"({request['rows'] - 40} rows left)" in action()


def test_the_index_tells_monitors_apart_and_each_run_redraws_it(tmp_path, index):
    proved = labeled(monitor(tmp_path / "eu/bot", "bot"), LAST, 0.3)
    scores, failed = (
        monitor(tmp_path / "us/bot", "bot"),
        labeled(monitor(tmp_path / "mail", "mail"), LAST - 1),
    )
    add_day(scores, LAST, 0.3, anchors=600)
    scores.run(LAST)
    break_pool(failed, LAST)
    locations = [site.location for site in (proved, scores, failed)]
    cppol("report", *locations, "--out", tmp_path / "index.html")
    us, eu, mail = index()
    assert re.match(r"bot \(eu/bot\) breach \S+ novel mass [\d.]+% to", eu)
    assert re.match(r"bot \(us/bot\) breach \S+ novel mass from scores alone", us)
    assert (mail.split()[:2], "%" in mail) == (["mail", "failed"], False)
    assert [
        index.page.locator(f"#monitors .icon.{kind}").count() for kind in ("breach", "breach-carried")
    ] == [1, 1]
    assert "bot (us/bot)" in index.page.inner_text("#queue")
    assert "from scores alone" in cppol("status", *locations).out

    failed.folder.delete(f"pools/{day(LAST)}/late.parquet")
    add_day(failed, LAST, 0.3)
    failed.run(LAST)
    scores.answer_all()
    scores.command("labels")
    assert not re.search("failed|bot.*from scores", "\n".join(rows := index()))
    assert any(row.startswith("mail breach") for row in rows)
    assert not index.page.is_visible("#stale")
    index.page.clock.set_system_time(dt.datetime.now(dt.UTC) + dt.timedelta(days=1))
    assert (len(index()), index.page.is_visible("#stale")) == (3, True)

    for replace in (
        lambda: cppol("report", *locations[:2], "--out", tmp_path / "index.html"),
        lambda: (tmp_path / "index.html").write_text("mine"),
    ):
        replace()
        before = (tmp_path / "index.html").read_text()
        failed.configure(policy={"max_novel_mass": len(before) / 10**6})
        failed.command("labels")
        assert (tmp_path / "index.html").read_text() == before


def test_rows_that_are_left_out_are_counted_by_cause(tmp_path, look):
    site = monitor(tmp_path / "monitor", data={"where": {"app": "cards"}})
    add_day(
        site, LAST, change=lambda rows: rows.assign(app=np.resize(["cards"] * 7 + ["loans"] * 2 + [""], 1000))
    )
    assert site.run(LAST)["holds"]
    page = look(site)
    assert " ".join(page.locator("#checks .facts").first.inner_text().split()) == (
        "Rows read 1,000 Measured 700 Rejected 0 Left out: not chosen by data.where 200 "
        "Left out: blank in a column of data.where 100"
    )
    assert "100 rows left out" in page.inner_text("#flags")
