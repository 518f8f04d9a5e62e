"""How far a verdict carries, what an alarm asks for, and what a rule costs: whole monitors, simulated."""

import re

import numpy as np
import pytest

from cppol.evidence.windows import Recent
from cppol.pipeline.basis import key_of
from cppol.pipeline.monitor import open_monitor
from cppol.records.labelers import LIST_CHECK
from tests.monitors import CLASSES, Site, cppol, day, traffic
from tests.requests.test_sample import next_day, rule

SMALL_DAYS = {"vouch": ["small days are whole"]}


def proved_week(tmp_path, **sections):
    """Monday 2 March to Friday 6 March, healthy and answered."""
    site = Site(tmp_path, **sections)
    for number in range(2, 7):
        next_day(site, number, anchors=1000 * (number == 2))
    assert site.show(6)["verdict"] == "ok"
    return site


def test_five_labeled_rows_do_not_clear_the_next_full_night(tmp_path):
    site = Site(tmp_path, data=SMALL_DAYS)
    site.add_day(2, pool=5, anchors=1000)
    site.run(2)
    record = next_day(site, 3, 0.12, visible=False)
    assert (site.show(2)["verdict"], site.show(2)["novel_mass"]["labeled"]["labels"]) == ("ok", 5)
    assert (record["verdict"], "cannot speak for this night" in record["reason"]) == ("undecided", True)


def test_a_quiet_weekends_ok_is_not_carried_into_the_week(tmp_path):
    site = Site(tmp_path)
    for number in (7, 8):
        next_day(site, number, anchors=1000 * (number == 7), pool=300)
    assert site.show(8)["verdict"] == "ok"
    assert next_day(site, 9, 0.12, visible=False)["verdict"] == "undecided"


@pytest.mark.parametrize("between", [{"pool": 40_000, "anchors": 0}, {"pool": 800}], ids=["spike", "smaller"])
def test_an_old_breach_is_not_forgotten_behind_a_spike_or_a_smaller_breach(tmp_path, between):
    site = Site(tmp_path, "random", data=SMALL_DAYS)
    for number, shape in ((1, {}), (7, {"anchors": 0}), (9, between)):
        site.add_day(number, 0.2, visible=False, **shape)
        site.run(number)
    site.add_day(10, pool=800)
    record = site.run(10)
    assert (record["verdict"], rule(record)["uncleared"]["last"]) == ("breach", str(day(1)))


def test_an_ok_is_not_carried_past_a_newer_breach_however_small(tmp_path, monkeypatch):
    monkeypatch.setattr("cppol.verdict.alarms.contrary", lambda *_: ())  # as when the CUSUM falls just short
    site = Site(tmp_path, "random", data=SMALL_DAYS)
    site.add_day(1)
    assert site.run(1)["verdict"] == "ok"
    site.add_day(2, 0.3, visible=False, pool=200, anchors=200)
    assert site.run(2)["verdict"] == "breach"
    site.add_day(3, anchors=0)
    assert site.run(3)["verdict"] == "undecided"


def test_a_change_in_the_uncleared_breach_makes_later_nights_stale(tmp_path):
    site = Site(tmp_path, "random")
    site.add_day(1, 0.2, visible=False)
    site.run(1)
    night = open_monitor(site.location).store.manifest.nights[day(1)]
    assert key_of(night) != key_of(night.but(brief=night.brief.but(uncleared={})))


def test_anchors_that_prove_to_be_predictions_label_no_sampled_row(tmp_path):
    site, columns, verdicts = Site(tmp_path, "random", sure=False), [f"p_{name}" for name in CLASSES], []
    for number in range(1, 7):
        pool = traffic(np.random.default_rng(number), 150, 0.2, visible=False, prefix=f"d{number}-")
        pool.loc[:6, columns] = np.float32([[0.5, 0.3, 0.1, 0.05, 0.05]] * 7)  # too few close calls to tell
        site.write_pool(number, pool)
        site.write_anchors(
            number, pool[["id"]].assign(label=np.take(CLASSES, pool[columns].to_numpy().argmax(1)))
        )
        verdicts.append(site.run(number)["verdict"])
    assert verdicts[2:] == ["undecided"] * 4
    site.answer_all()
    assert site.run(6)["verdict"] == "breach"


def test_a_night_that_its_many_anchors_leave_undecided_gets_a_sheet(tmp_path):
    site = Site(tmp_path, "random", data={"vouch": ["random anchors score like the pool", LIST_CHECK]})
    site.write_anchors(1, traffic(np.random.default_rng(0), 600))
    site.add_day(1, 0.3, anchors=0)
    assert (site.run(1)["verdict"], len(site.requests("audit"))) == ("undecided", 1)


def test_a_new_rule_on_coverage_pools_no_nights_that_calibrated_each_other(tmp_path):
    site = proved_week(tmp_path)
    site.configure(policy={"min_coverage": 0.8})
    next_day(site, 7)
    monitor = open_monitor(site.location)
    recent = Recent(monitor.store, monitor.config, day(7))
    lengths = [len(recent.window_to(day(6), name)) for name in ("novel_mass", "coverage")]
    assert lengths == [5, 1]


def test_a_quiet_weekend_does_not_end_a_breach_of_the_weekdays(tmp_path):
    site = Site(tmp_path)
    site.add_day(6, 0.2, anchors=1000, pool=1500)
    site.run(6)
    next_day(site, 7, pool=150, anchors=0)
    site.configure(labeling={"max_per_request": 150})
    truth = traffic(np.random.default_rng(0), 150)
    site.configure(data={"anchor_sampling": "random"})
    site.write_pool(8, truth)
    site.write_anchors(8, truth[["id", "label"]])
    assert site.run(8)["novel_mass"]["labeled"]["upper"] == 0
    assert (site.show(8)["verdict"], next_day(site, 9, 0.2, visible=False)["verdict"]) == ("breach", "breach")


def test_a_breach_with_no_more_labels_stands_with_its_first_night(tmp_path):
    site = Site(tmp_path)
    site.add_day(1, 0.25, visible=False, pool=1000)
    site.run(1)
    site.answer_all()
    for number in range(2, 10):
        site.add_day(number, 0.25, visible=False, pool=1000, anchors=0)
        assert site.try_run(number, "--fail-on", "breach").status == 3
    assert "first found on 2026-03-01" in site.command("show").out
    assert len(site.requests("discovery")) == 1


def test_a_breach_ends_once_a_window_that_starts_no_earlier_is_ok(tmp_path):
    site = Site(tmp_path, policy={"evidence_days": 3})
    site.add_day(2, 0.25, visible=False, pool=1500)
    site.run(2)
    verdicts = [next_day(site, number, pool=1500)["verdict"] for number in range(3, 8)]
    assert (verdicts[:3], verdicts[-1]) == (["breach"] * 3, "ok")


def test_blanks_on_the_hardest_rows_give_no_breach(tmp_path):
    site, hardest = Site(tmp_path, policy={"max_novel_mass": 0.02}), {}
    for number in range(1, 6):
        pool = traffic(np.random.default_rng(number), 4000, prefix=f"d{number}-")
        top = pool.filter(like="p_").max(axis=1)
        hardest |= dict.fromkeys(pool["id"][top < top.quantile(0.1)])
        site.write_pool(number, pool)
        record = site.run(number)
        assert record["novel_mass"]["label_free"]["exact"] < 0.02
        for request in site.requests():
            sheet = site.filled(request)
            site.hand_in(
                sheet.assign(label=sheet["label"].mask(sheet["id"].isin(hardest), "")), request["id"] + ".csv"
            )
    assert (record["verdict"], record["rows"]["calibration"] > 500) == ("undecided", True)


@pytest.mark.parametrize("written", ["crypto", "?"])
def test_question_marks_on_novel_rows_withdraw_an_ok_as_names_do(tmp_path, written):
    site, verdicts = proved_week(tmp_path), []
    for number in (9, 10, 11):
        site.answer_all()
        site.add_day(number, 0.2, anchors=0, pool=1500, visible=False)
        site.truth[number] = {
            row: written if label == "crypto" else label for row, label in site.truth[number].items()
        }
        verdicts.append(site.run(number)["verdict"])
    assert (verdicts[0], "ok" in verdicts[1:]) == ("ok", False)
    assert not all(request["sample"] for request in site.requests("audit"))


def test_an_alarm_takes_one_nights_sample_further_in_steps(tmp_path):
    site = proved_week(tmp_path)
    for number in (9, 10, 11):
        record = next_day(site, number, 0.06 if number == 9 else 0.07, pool=6000)
        known = {row: label.replace("crypto", "login") for row, label in site.truth[number].items()}
        site.truth[number] = known | dict.fromkeys(list(known)[::20], "crypto")
    steps = [request for request in site.requests("audit") if not request["sample"]]
    assert [request["night"] for request in steps] == [str(day(9))] * len(steps)
    assert [request["rows"] for request in steps[:2]] == [165, 165]
    assert rule(record)["verdict"] != "ok"


def forecast(site):
    out = site.command("check").out
    return int(re.search(r"Sample: about ([\d,]+) labels", out)[1].replace(",", "")), out


def with_errors(site, number, rows, anchors=0):
    """A model that is wrong on a tenth of the rows, whatever its confidence."""
    rng = np.random.default_rng(number)
    for write, count, prefix in ((site.write_pool, rows, "row"), (site.write_anchors, anchors, "anchor")):
        frame = traffic(rng, count, prefix=prefix)
        top = frame.filter(like="p_").idxmax(axis=1).str[2:] if count else frame["label"]
        wrong = top.map({"billing": "login"}).fillna("billing")
        if count:
            write(number, frame.assign(label=top.mask(np.arange(count) % 10 == 0, wrong)))


def test_the_forecast_covers_every_rule_and_offers_a_longer_window(tmp_path):
    site = Site(tmp_path)
    with_errors(site, 1, 3000, 2000)
    usual, out = forecast(site)
    assert (20 < usual < 35, "evidence_days" in out) == (True, False)
    site.configure(policy={"min_accuracy": 0.84})
    assert 2 * usual < forecast(site)[0]
    site.configure(policy={"min_accuracy": 0.5, "max_novel_mass": 0.01})
    strict, out = forecast(site)
    days, cheaper = map(int, re.search(r"evidence_days = (\d+) that would be about (\d+)", out).groups())
    assert (strict > 100, days > 7, cheaper <= 40) == (True, True, True)


def test_a_rule_that_the_budget_cannot_settle_says_so_and_stops_growing_the_sample(tmp_path):
    site = Site(tmp_path, policy={"min_accuracy": 0.885})
    for number in range(1, 10):
        site.answer_all() if number > 1 else None
        with_errors(site, number, 2000, 2000 * (number == 1))
        record = site.run(number)
    assert "Warning: The accuracy looks to be about" in cppol("check", tmp_path).out
    assert record["verdict"] == "undecided"
    assert re.search(r"settling policy.min_accuracy takes|too near policy.min_accuracy", record["reason"])
    assert [request["rows"] < 60 for request in site.requests("audit")[-2:]] == [True, True]


def test_an_accepted_row_that_goes_to_the_catch_all_is_answered_rightly(tmp_path):
    site = Site(
        tmp_path, "random", data={"columns": {"catch_all": ["warranty"]}}, policy={"accepted": ["hello"]}
    )
    pool = traffic(np.random.default_rng(0), 200)
    top = pool.filter(like="p_").idxmax(axis=1).str[2:]
    pool["label"] = top.replace("warranty", "hello").mask(pool.index < 10, "crypto")
    site.write_pool(1, pool)
    site.write_anchors(1, pool[["id", "label"]])
    assert site.run(1)["estimates"]["accuracy"]["estimate"] == 0.95


def test_show_and_status_give_the_same_intervals(tmp_path):
    site = proved_week(tmp_path, policy={"min_accuracy": 0.9})
    shown = re.findall(r"(?:Novel mass|Accuracy): +[\d.]+% \(([\d.]+% to [\d.]+%)", site.command("show").out)
    assert len(shown) == 2
    assert re.findall(r"[\d.]+% to [\d.]+%", site.command("status").out.splitlines()[5]) == shown
