"""The sample, through whole monitors on simulated traffic."""

import shutil

import numpy as np
import pandas as pd
import pytest

from tests.monitors import Site, day, traffic
from tests.services.receivers import http_receiver

QUIET = 400  # rows on a weekend's day


def next_day(site, number, novel=0.0, **options):
    """The team answers all that it has, and then the night runs."""
    if number > 1:
        site.answer_all()
    site.add_day(
        number, novel, **{"anchors": 0, "pool": 1500 if day(number).weekday() < 5 else QUIET} | options
    )
    return site.run(number)


def rule(record):
    return record["rules"]["novel_mass"]


@pytest.fixture(scope="module")
def nine_nights(tmp_path_factory):
    """A healthy monitor with no anchors, whose logs are deleted each day."""
    with http_receiver() as hook:
        site = Site(tmp_path_factory.mktemp("nine"), data={"show": ["text"]}, notify={"urls": [hook.url]})
        site.records = []
        for number in range(1, 10):
            site.records.append(next_day(site, number))
            shutil.rmtree(site.folder.location("pools"))
    site.titles = [message["title"].removeprefix("cppol test: ") for message in hook.messages]
    site.configure(notify={"urls": []})
    return site


@pytest.fixture
def site(nine_nights, tmp_path):
    shutil.copytree(nine_nights.location, tmp_path / "copy")
    site = Site(tmp_path / "copy", data={"show": ["text"]})
    site.truth = dict(nine_nights.truth)
    return site


def test_a_healthy_monitor_is_proved_ok_for_a_few_labels_a_night(nine_nights):
    records = nine_nights.records
    assert [record["verdict"] for record in records] == ["undecided"] * 2 + [
        "ok"
    ] * 7  # the first is a Sunday
    window = rule(records[-1])["window"]
    assert (window["first"], window["last"], window["rows"]) == (
        str(day(2)),
        str(day(8)),
        5 * 1500 + 2 * QUIET,
    )
    assert (rule(records[-1])["basis"], records[-1]["carried_from"]) == ("carried", str(day(8)))
    assert rule(nine_nights.show(1))["basis"] == "labels"
    assert all(request["rows"] < 55 for request in nine_nights.requests()[6:])
    assert "From 2 to 8 March" in nine_nights.command("show").out
    assert "2 to 8 March" in nine_nights.command("status").out


def test_daily_sheets_send_no_notice_and_show_text_whose_logs_are_gone(nine_nights):
    assert [title.split()[0] for title in nine_nights.titles] == ["new", "night", "night"]
    sheets = pd.concat(map(nine_nights.filled, nine_nights.requests()))
    assert (sheets["text"] == sheets["id"].str.replace("row", "message ")).all()


def test_the_sample_calibrates_later_nights_and_a_late_answer_scans_nothing(nine_nights, site):
    sizes = [record["rows"]["calibration"] for record in nine_nights.records]
    assert (sizes[0], 150 < sizes[1] <= 220, sorted(set(sizes))) == (0, True, sizes)
    site.add_day(9, anchors=0, pool=1500)
    site.add_day(10, anchors=0, pool=1500)
    site.run(10)
    site.answer_all()
    assert "scan" not in site.backfill(10, 10, "--dry-run").out


def test_an_ok_lapses_when_its_window_is_too_old(site):
    for number in (13, 14):
        site.add_day(number, anchors=0, pool=QUIET)
    assert [site.run(number)["verdict"] for number in (13, 14)] == ["ok", "undecided"]


def test_contrary_answers_withdraw_the_ok_and_an_audit_proves_the_breach(site):
    assert next_day(site, 10, 0.25, visible=False)["verdict"] == "ok"
    site.hand_in(
        site.filled(site.requests()[-1]).assign(
            label=lambda s: ["crypto"] * 4 + [*s["label"][4:].replace("crypto", "login")]
        )
    )
    site.add_day(11, 0.25, anchors=0, pool=1500, visible=False)
    record = site.run(11)
    assert (record["verdict"], "withdrawn" in record["reason"]) == ("undecided", True)
    assert site.requests("audit")[-1]["sample"] is False
    assert rule(next_day(site, 12, 0.25, visible=False))["verdict"] == "breach"


def test_a_rise_in_the_scores_withdraws_the_ok_that_night_and_may_spend_the_reserve(site):
    spent = sum(request["charged"] for request in site.requests())
    site.configure(labeling={"monthly_budget": spent + 200})
    assert next_day(site, 10, 0.2)["verdict"] != "ok"
    assert [r["rows"] > 30 for r in site.requests("audit") if not r["sample"]] == [True]
    assert rule(next_day(site, 11, 0.2))["verdict"] == "breach"


def test_a_late_pool_file_joins_its_windows_as_rows_that_nobody_has_seen(site):
    site.add_day(8, anchors=0, pool=QUIET)
    site.write_pool(8, traffic(np.random.default_rng(0), 3000, 0.6, visible=False, prefix="late"), "late")
    site.run(8)
    assert site.show(9)["carried_from"] < str(day(8))
    next_day(site, 10)
    assert next_day(site, 11)["verdict"] == "breach"


def test_a_wrong_answer_is_overturned_by_a_second_and_a_third_opinion(site):
    sheet = site.filled(last := site.requests()[-1])
    site.hand_in(sheet.assign(label=["crypto", *sheet["label"][1:]]), f"{last['id']}.csv")
    seen = []
    for number in (10, 11, 12):
        next_day(site, number) if number > 10 else (site.add_day(10, anchors=0, pool=1500), site.run(10))
        seen.append(site.show(9)["novel_mass"]["labeled"])
    again = site.requests("follow-up")
    assert [(r["rows"], r["charged"], site.filled(r)["id"][0]) for r in again] == [(1, 0, sheet["id"][0])] * 2
    assert [(one["estimate"] > 0, one["gaps"]) for one in seen] == [(True, 0), (False, 1), (False, 0)]


def test_without_second_opinions_only_gaps_are_asked_again(site):
    site.configure(labeling={"second_opinions": False})
    sheet = site.filled(site.requests()[-1])
    site.hand_in(sheet.assign(label=["crypto", *sheet["label"][1:-1], "?"]))
    site.add_day(10, anchors=0, pool=1500)
    site.run(10)
    assert [site.filled(request)["id"].tolist() for request in site.requests("follow-up")] == [
        [sheet["id"].iloc[-1]]
    ]


def test_declared_errors_widen_the_window_and_are_printed(site):
    site.configure(labeling={"miss_rate": 0.2, "false_novel_rate": 0.01})
    for number in (10, 11, 12):
        record = next_day(site, number)
    assert (record["verdict"], "miss 20% of novel rows" in record["reason"]) == ("ok", True)
    assert record["carried_from"] == str(day(11))
    site.configure(labeling={"miss_rate": 0, "false_novel_rate": 0})
    assert rule(record)["window"]["upper"] == pytest.approx(
        rule(site.run(12))["window"]["upper"] / 0.8 / 0.96
    )


def test_a_weekly_team_gets_one_sheet_a_week_but_an_alarm_does_not_wait(tmp_path):
    site = Site(tmp_path, labeling={"days": ["mon"]}, policy={"max_lag_days": 9})
    verdicts = [next_day(site, n, anchors=1000 * (n == 1), pool=600)["verdict"] for n in range(1, 10)]
    assert [request["night"] for request in site.requests()] == [str(day(1)), str(day(8))]  # run on Mondays
    assert verdicts[1:] == ["ok"] * 8
    next_day(site, 10, 0.3, pool=600)
    assert site.requests("audit")[-1]["night"] == str(day(10))


def test_a_few_random_anchors_a_day_prove_a_window_with_no_request(tmp_path):
    site = Site(tmp_path, "random", labeling={"monthly_budget": 0})
    for number in range(1, 8):
        site.add_day(number, 0.005, anchors=43, pool=1000)
    site.backfill(1, 7)
    window = rule(site.show(7))["window"]
    assert (site.show(1)["verdict"], site.show(7)["verdict"], window["first"]) == (
        "undecided",
        "ok",
        str(day(1)),
    )
    site.configure(labeling={"monthly_budget": 5000})
    site.add_day(8, 0.005, anchors=43, pool=1000)
    assert (site.run(8)["verdict"], site.requests()) == ("ok", [])


def test_small_daily_anchors_that_are_the_models_predictions_prove_nothing(tmp_path):
    site, rng = Site(tmp_path, "random", sure=False, labeling={"monthly_budget": 0}), np.random.default_rng(0)
    for number in (1, 2, 3):
        site.add_day(number, 0.1, anchors=0, pool=1000)
        anchors = traffic(rng, 120, 0.1)
        site.write_anchors(number, anchors.assign(label=anchors.filter(like="p_").idxmax(axis=1).str[2:]))
    site.backfill(1, 3)
    record = site.show(3)
    assert (record["verdict"], "data.vouch" in record["reason"]) == ("undecided", True), record["reason"]


def test_anchors_that_come_after_the_sample_do_not_draw_its_windows_again(site):
    site.configure(data={"anchor_sampling": "random"})
    before = rule(site.run(9))["window"]
    site.add_day(8, anchors=30, pool=QUIET)
    site.write_anchors(8, traffic(np.random.default_rng(0), 30, 0.1, prefix="anchor"))
    assert site.run(8)["rows"]["anchors"] == 30
    assert rule(site.show(9))["window"] == before


def test_every_rule_rests_on_the_same_rows(tmp_path):
    site = Site(tmp_path, policy={"min_accuracy": 0.9, "min_coverage": 0.85})
    records = [next_day(site, number, anchors=1000 * (number == 1), pool=1500) for number in range(1, 6)]
    rules = records[-1]["rules"]
    assert {(r["verdict"], r["window"]["last"]) for r in rules.values()} == {("ok", str(day(4)))}
    assert "of traffic was predicted right" in rules["accuracy"]["reason"]
    assert records[-1]["rows"]["calibration"] == 1000  # no night's sets may depend on its window's sample


@pytest.mark.parametrize("alarm", [False, True])
@pytest.mark.parametrize("change", ["model column", "renamed class"])
def test_answers_outlive_a_new_export_or_the_night_says_why_not(tmp_path, change, alarm):
    site, rng = Site(tmp_path), np.random.default_rng(0)
    anchors, pool = traffic(rng, 600, prefix="anchor"), traffic(rng, 2000, 0.2 * alarm)
    site.write_anchors(1, anchors)
    site.write_pool(1, pool)
    site.run(1)
    site.answer(audit := site.requests("audit")[0])
    before = site.run(1)["novel_mass"]["labeled"]
    for write, frame in ((site.write_anchors, anchors), (site.write_pool, pool)):
        renamed = frame.rename(columns={"p_billing": "p_payments"}).replace(
            {"label": {"billing": "payments"}}
        )
        write(1, frame.assign(model="v1") if change == "model column" else renamed)
    record = site.run(1)
    if change == "model column":
        assert record["novel_mass"]["labeled"] == before
    else:
        assert record["novel_mass"]["labeled"] is None
        assert f"The answers to {audit['id']} do not count" in " ".join(record["warnings"])
        again = site.requests("audit")[-1]
        assert (again["id"], again["charged"] < again["rows"]) == (f"{audit['id']}-2", True)


def test_random_anchors_that_come_before_any_answer_lead_the_sample(tmp_path):
    site = Site(tmp_path, "random")
    site.add_day(1, anchors=0)
    assert site.run(1)["verdict"] == "undecided"
    site.add_day(1, anchors=600)
    assert (site.run(1)["verdict"], site.show(1)["novel_mass"]["labeled"]["labels"]) == ("ok", 600)


def test_random_anchors_that_score_unlike_their_pool_prove_nothing(tmp_path):
    site, rng = Site(tmp_path, "random"), np.random.default_rng(0)
    site.write_anchors(1, traffic(rng, 600, prefix="anchor"))
    site.write_pool(1, traffic(rng, 3000, 0.2))
    record = site.run(1)
    assert (record["verdict"], record["doubted"]) == ("breach", ["labels"])
    assert "no random sample" in record["warnings"][0]
