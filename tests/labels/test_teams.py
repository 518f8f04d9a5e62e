"""Whole monitors with simulated teams that copy, guess, miss, slip, lag or cannot answer."""

import io
import json
import re
from collections import Counter

import numpy as np
import pandas as pd
import pytest

from cppol.evidence.night import StoredNight
from cppol.pipeline.monitor import open_monitor
from cppol.quality.trust import FILLED_DOWN_CHECK, PREDICTION_CHECK
from cppol.records.labelers import LIST_CHECK
from cppol.requests import spot_checks
from tests.monitors import CLASSES, Site, day, traffic, with_mistakes

NEXT_CLASS = dict(zip(CLASSES, np.roll(CLASSES, 1), strict=True))


class Desk(Site):
    """A monitor of a model that is wrong on about one known row in 14, and a team that writes `fill`."""

    def __init__(self, location, fill=None, classes=CLASSES, delay=1, **sections):
        super().__init__(location, sure=False, **{"data": {"show": ["text"]}} | sections)
        self.fill, self.classes, self.delay, self.rng = fill, classes, delay, np.random.default_rng(0)
        self.done, self.tops = set(), {}

    def rows(self, count, novel, visible, prefix):
        frame = traffic(self.rng, count, novel, visible=visible, classes=self.classes, prefix=prefix)
        return with_mistakes(self.rng, frame, self.classes).assign(text=f"{prefix} " + frame["text"])

    def night(self, number, novel=0.0, visible=True):
        self.work(number)
        pool = self.rows(1000, novel, visible, f"d{number}-")
        self.tops |= dict(zip(pool["id"], pool.filter(like="p_").idxmax(axis=1).str[2:], strict=True))
        self.write_pool(number, pool)
        if number == 1:
            self.write_anchors(1, self.rows(1000, 0, True, "anchor"))
        return self.run(number)

    def work(self, number):
        for request in self.store.manifest.requests:
            if request.id not in self.done and (day(number) - request.opened).days >= self.delay:
                sheet = self.filled(request.model_dump())
                labels = (
                    self.fill(sheet.assign(top=sheet["id"].map(self.tops))) if self.fill else sheet["label"]
                )
                self.hand_in(sheet.assign(label=labels), f"{request.id}.csv")
                self.done.add(request.id)

    @property
    def store(self):
        return open_monitor(self.location).store

    def exported(self):
        self.command("labels", "--export", file := self.folder.location("export.csv"))
        return pd.read_csv(file).query("split != 'unanswered'")


def filled_down(sheet):
    return "login"


def copied(sheet):
    return sheet["top"]


def from_the_list(sheet):
    return sheet["label"].mask(sheet["label"] == "crypto", np.resize(CLASSES, len(sheet)))


def half_filled_down(sheet):
    return from_the_list(sheet).mask(sheet.index >= len(sheet) // 4, "login")


@pytest.mark.parametrize(("fill", "check"), [(filled_down, FILLED_DOWN_CHECK), (copied, PREDICTION_CHECK)])
def test_answers_that_are_no_labels_prove_nothing_and_the_night_says_why(tmp_path, fill, check):
    desk = Desk(tmp_path, fill)
    first, second = desk.night(1, 0.3), desk.night(2, 0.3)
    assert [r["verdict"] for r in (first, desk.show(1), second)] == ["breach"] * 3
    assert (second["scores_refuted_on"], desk.show(1)["estimates"]["accuracy"]) == (None, None)
    assert f'add "{check}" to data.vouch' in second["reason"]
    assert (len(desk.exported()), second["rows"]["calibration"]) == (0, 1000)
    desk.fill, desk.done = None, set()
    assert desk.night(3, 0.3)["rules"]["novel_mass"]["window"]["lower"] > 0.15


@pytest.mark.parametrize("fill", [filled_down, half_filled_down, copied])
def test_they_prove_no_ok_where_the_scores_show_nothing(tmp_path, fill):
    desk = Desk(tmp_path, fill)
    desk.night(1, 0.3, visible=False)
    record = desk.night(2, 0.3, visible=False)
    assert (record["verdict"], "cannot count" in record["reason"]) == ("undecided", True)


class AccurateDesk(Desk):
    """Its model is wrong on one known row in `every`, and as sure of those as of the others."""

    every = 100

    def rows(self, count, novel, visible, prefix):
        frame = traffic(self.rng, count, novel, visible=visible, prefix=prefix)
        wrong = (frame["label"] != "crypto") & (np.arange(count) % self.every == 0)
        return frame.assign(label=frame["label"].mask(wrong, frame["label"].map(NEXT_CLASS)))


@pytest.mark.parametrize("every", [30, 100, 1000])
def test_copies_of_an_accurate_model_prove_no_ok_before_they_are_proved_copies(tmp_path, every):
    desk = AccurateDesk(tmp_path, copied)
    desk.every = every
    records = [desk.night(number, 0.3, visible=False) for number in range(1, 5)]
    assert [record["verdict"] for record in records] == ["undecided"] * 4
    assert all(PREDICTION_CHECK in record["reason"] for record in records[1:])


def test_an_honest_team_needs_no_vouching_for_an_accurate_model(tmp_path):
    desk = AccurateDesk(tmp_path)
    assert [desk.night(number)["verdict"] for number in (1, 2)] == ["undecided", "ok"]


def test_random_anchors_that_copy_a_confident_model_prove_no_ok(tmp_path):
    site, rng = Site(tmp_path, "random", sure=False), np.random.default_rng(0)
    site.write_pool(1, pool := traffic(rng, 1000, 0.3, visible=False))
    site.write_anchors(1, pool[:200].assign(label=pool.filter(like="p_").idxmax(axis=1).str[2:]))
    record = site.run(1)
    assert (record["verdict"], PREDICTION_CHECK in record["reason"]) == ("undecided", True)


def test_vouching_serves_for_an_excellent_model(tmp_path):
    desk = Desk(tmp_path, copied)
    desk.night(1)
    assert desk.night(2)["verdict"] == "undecided"
    desk.configure(data={"vouch": [PREDICTION_CHECK]})
    assert desk.run(2)["verdict"] == "ok"


def test_small_copied_sheets_are_found_together_and_honest_ones_before_them_stand(tmp_path):
    desk = Desk(tmp_path, policy={"rise_margin": 1})  # an alarm's sheet would be large
    assert [desk.night(number)["verdict"] for number in range(1, 8)][-1] == "ok"
    desk.work(8)
    desk.fill = copied
    records = [desk.night(number) for number in range(8, 17)]
    assert max(request["rows"] for request in desk.requests()[7:11]) < 60
    assert (records[-1]["verdict"], "cannot count" in records[-1]["reason"]) == ("undecided", True)
    labeled = [desk.show(number)["novel_mass"]["labeled"] is not None for number in range(1, 16)]
    assert (labeled[:6], labeled[7:]) == ([True] * 6, [False] * 8)


def test_a_tool_that_only_chooses_from_the_list_refutes_no_breach_from_scores(tmp_path):
    desk = Desk(tmp_path, from_the_list)
    records = [desk.night(number, 0.3) for number in range(1, 5)]
    assert [(r["verdict"], r["scores_refuted_on"]) for r in records] == [("breach", None)] * 4
    assert LIST_CHECK in records[-1]["reason"]
    assert (records[-1]["rows"]["calibration"], sum(r.is_alarm for r in desk.store.manifest.requests)) == (
        1000,
        1,
    )
    desk.configure(data={"vouch": [LIST_CHECK]})
    assert desk.run(4)["verdict"] == "ok"


def test_one_new_name_in_the_history_lets_labels_refute_the_scores(tmp_path):
    desk = Desk(tmp_path)
    desk.night(1, 0.02)
    desk.work(2)
    desk.fill = from_the_list
    assert [desk.night(number, 0.3)["verdict"] for number in (2, 3)] == ["breach", "ok"]


def test_answers_at_chance_prove_no_ok_but_a_collapsed_model_still_breaches(tmp_path):
    desk = Desk(tmp_path, lambda sheet: np.random.default_rng(0).choice(CLASSES, len(sheet)))
    desk.night(1, 0.3, visible=False)
    record = desk.night(2, 0.3, visible=False)
    assert (record["verdict"], "no better than chance" in record["reason"]) == ("undecided", True)

    desk = Desk(tmp_path / "collapsed", policy={"min_accuracy": 0.8})
    desk.night(1)
    pool = desk.rows(1000, 0, True, "d2-").assign(
        **{f"p_{name}": 0.01 for name in CLASSES} | {"p_login": 0.96}
    )
    desk.work(2)
    desk.write_pool(2, pool)
    desk.run(2)
    assert desk.night(3)["rules"]["accuracy"]["verdict"] == "breach"


def test_a_true_surge_of_one_class_is_not_taken_for_filling_down(tmp_path):
    desk = Desk(tmp_path)
    desk.write_anchors(1, desk.rows(1000, 0, True, "anchor"))
    desk.write_pool(1, desk.rows(5000, 0, True, "row").query("label == 'login'"))
    desk.run(1)
    assert desk.night(2)["verdict"] == "ok"


@pytest.fixture(scope="module")
def missing(tmp_path_factory):
    """Three weeks at 6% novel, with two labelers. Bo misses 60% of novel rows, so the team misses 30%."""
    rng = np.random.default_rng(1)

    class Pair(Desk):
        def hand_in(self, sheet, name):
            sheet = sheet.assign(labeler=rng.choice(["Ada", "Bo"], len(sheet)))
            missed = (
                (sheet["label"] == "crypto") & (sheet["labeler"] == "Bo") & (rng.random(len(sheet)) < 0.6)
            )
            super().hand_in(sheet.assign(label=sheet["label"].mask(missed, sheet["id"].map(self.tops))), name)

    desk = Pair(tmp_path_factory.mktemp("missing"))
    desk.records = [desk.night(number, 0.06) for number in range(1, 22)]
    return desk


def test_undeclared_misses_are_measured_and_allowed_for(missing):
    rates = [re.search(r"miss ([\d.]+)% of novel rows \(as measured\)", r["reason"]) for r in missing.records]
    assert (all(rates[9:]), 15 < float(rates[-1][1]) < 50) == (True, True)
    assert "ok" not in {record["verdict"] for record in missing.records[9:]}


def test_checks_take_one_line_in_twenty_at_most_and_cost_no_budget(missing):
    requests = [request for request in missing.store.manifest.requests if request.purpose != "discovery"]
    assert 0.025 < sum(r.checks for r in requests) / sum(r.rows for r in requests) <= 0.05
    assert all(r.charged <= r.rows - r.checks for r in requests)


def test_known_rows_come_back_once_unmarked_and_label_nothing(missing):
    store, seen = missing.store, {}
    known = [(r, item) for r in store.manifest.requests for item in store.body(r).items if item.known]
    assert (len(known) > 5, max(Counter(item.id for _, item in known).values())) == (True, 1)
    for request in store.manifest.requests:
        seen |= {item.id: request.opened for item in store.body(request).items if not item.known}
    for request, item in known:
        assert (request.opened - seen[item.id]).days >= 14
        assert missing.truth[(item.night - day(0)).days][item.id] == "crypto"
        assert (item.item[:7], item.night in request.earlier) == (f"r{request.night:%y%m%d}", False)
    request, item = known[0]
    before, exported = missing.show((item.night - day(0)).days), missing.exported()
    sheet = pd.read_csv(io.BytesIO(given := missing.folder.read(name := f"labels/{request.id}.csv")))
    sheet.loc[sheet["item"] == item.item, "label"] = (
        "refund" if "crypto" in set(sheet.query("item == @item.item")["label"]) else "crypto"
    )
    missing.folder.write(name, sheet.to_csv(index=False).encode())
    pd.testing.assert_frame_equal(missing.exported(), exported)
    assert (missing.show((item.night - day(0)).days), exported["id"].is_unique) == (before, True)
    missing.folder.write(name, given)
    missing.command("labels")


@pytest.mark.parametrize("report", [True], indirect=True)
def test_a_team_lead_sees_who_misses(missing, tmp_path, report):
    (period,) = json.loads(missing.command("summary", "--json").out)["periods"]
    team, ada, bo = period["labelers"]
    lines = sum(len(pd.read_csv(missing.folder.location(path))) for path in missing.files("labels/2"))
    assert (team["name"], team["answers"], ada["answers"] + bo["answers"]) == ("(team)", lines, lines)
    assert (ada["known_missed"] == 0, bo["known_missed"] > 0, ada["agreement"] > bo["agreement"]) == (
        True,
    ) * 3
    assert re.search(r"^Bo +\d+ +0 +0 ", missing.command("summary", "--table", "labelers").out, re.M)
    missing.command("summary", "--table", "labelers", "--out", tmp_path / "out.csv")
    assert pd.read_csv(tmp_path / "out.csv")["name"].tolist() == ["(team)", "Ada", "Bo"]
    missing.command("report")
    assert re.search("Labelers, 1 to 21 March.*Ada.*Bo", missing.folder.read("report.html").decode(), re.S)


def test_a_spot_check_finds_a_novel_row_that_the_first_answer_missed(tmp_path):
    desk = Desk(tmp_path, from_the_list)
    desk.night(1, 0.04)
    desk.work(2)
    desk.fill = None
    assert desk.night(2, 0.04)["verdict"] == "ok"
    desk.night(3, 0.04)
    assert desk.show(1)["new_classes"] == {}  # one answer stands against another
    desk.night(4, 0.04)
    assert desk.show(1)["new_classes"]["crypto"] > 1


def test_with_declared_slips_a_breach_near_the_limit_waits_for_second_opinions(tmp_path):
    desk = Desk(tmp_path, labeling={"false_novel_rate": 0.1, "settle_chance": 0.9999})
    desk.night(1, 0.13, visible=False)
    assert desk.night(2, 0.13, visible=False)["verdict"] == "undecided"
    assert desk.show(1)["novel_mass"]["labeled"]["lower"] > 0.05
    assert desk.night(3, 0.13, visible=False)["verdict"] == "breach"


def unanswerable(every):
    return lambda sheet: sheet["label"].mask(sheet["id"].str.split("-").str[1].astype(int) % every == 0, "?")


def test_rows_that_nobody_can_answer_are_named_and_then_set_aside(tmp_path):
    desk = Desk(tmp_path, unanswerable(20))
    record = [desk.night(number) for number in range(1, 5)][-1]
    assert (record["verdict"], list(record["rules"])) == ("undecided", ["novel_mass"])
    assert re.search(r"stayed `\?` when asked again.*set policy.max_unclear", record["reason"])
    assert "Move that limit" not in record["reason"]
    desk.configure(policy={"max_unclear": 0.12})
    record = desk.run(4)
    window = record["rules"]["unclear"]["window"]
    assert (record["verdict"], window["lower"] < 0.05 < window["upper"]) == ("ok", True)
    desk.configure(policy={"max_unclear": 0.01})
    record = desk.run(4)
    assert (record["verdict"], "Retrain" in record["next_action"]) == ("breach", False)


def test_a_row_that_is_only_left_blank_or_skipped_once_is_not_set_aside(tmp_path):
    desk = Desk(tmp_path, lambda sheet: sheet["label"].replace("crypto", "?"), policy={"max_unclear": 0.5})
    desk.night(1, 0.1, visible=False)
    assert desk.night(2, 0.1, visible=False)["verdict"] == "undecided"
    desk.fill = lambda sheet: ["" if label == "crypto" else label for label in sheet["label"][:-1]] + ["?"]
    assert [desk.night(number, 0.1, visible=False)["verdict"] for number in (3, 4)] == ["undecided"] * 2


def test_a_late_and_careless_team_is_told_the_lag_that_fits_it(tmp_path):
    rng = np.random.default_rng(0)
    desk = Desk(tmp_path, lambda sheet: sheet["label"].mask(rng.random(len(sheet)) < 0.06, "?"), delay=4)
    records = [desk.night(number, 0.01) for number in range(1, 17)]
    record = records[-1]
    assert (record["verdict"], "no usable answer" in record["reason"]) == ("undecided", True)
    (lag,) = re.findall(r"Sheets take 4 days .* policy.max_lag_days = (\d+)", record["next_action"])
    desk.configure(policy={"max_lag_days": int(lag)})
    assert (lag, desk.night(17)["verdict"]) == ("14", "ok")


def test_a_one_off_slip_is_its_class_and_a_repeated_one_is_asked_again(tmp_path):
    desk = Desk(tmp_path)
    desk.night(1)
    sheet = desk.filled(request := desk.requests()[0])
    places = [*sheet.index[sheet["label"] == "delivery"][:3], sheet.index[sheet["label"] == "login"][0]]
    sheet.loc[places, "label"] = ["delivrey", "delivry", "delivry", "logn"]
    desk.hand_in(sheet)
    desk.done.add(request["id"])
    desk.night(2)
    assert desk.exported().set_index("id")["label"][sheet["id"][places[0]]] == "delivery"
    assert desk.show(1)["novel_mass"]["labeled"]["gaps"] == 3
    assert set(desk.filled(desk.requests("follow-up")[0])["id"]) == set(sheet["id"][places[1:]])


def test_answers_that_differ_only_on_the_class_leave_no_doubt_about_novelty(tmp_path):
    desk = Desk(tmp_path, policy={"min_accuracy": 0.91})
    desk.night(1)
    desk.night(2)
    desk.fill = lambda sheet: [CLASSES[CLASSES.index(label) - 1] for label in sheet["label"]]
    desk.done |= {request["id"] for request in desk.requests("audit")}
    desk.night(3)
    record = desk.show(1)
    assert (record["estimates"]["accuracy"]["gaps"] > 3, record["novel_mass"]["labeled"]["gaps"]) == (True, 0)


def test_a_spot_check_never_stretches_the_sample_to_a_row_of_a_discovery_sheet(tmp_path):
    desk = Desk(tmp_path, lambda sheet: sheet["label"].mask(sheet.index % 2 == 0, sheet["top"]))
    for number in (1, 2, 3):
        desk.night(number, 0.3)
    assert (len(desk.requests("discovery")), desk.requests("audit")[1]["checks"] > 0) == (1, True)
    night = StoredNight.of(desk.store, open_monitor(desk.location).config, day(1))
    assert night.sample().rows["opinions"].all()


def test_a_row_is_no_known_row_once_the_sheet_offers_other_classes(missing):
    monitor = open_monitor(missing.location)
    same, more = (
        list(spot_checks._known_rows(monitor.store, monitor.config, offered, day(40)))
        for offered in ({*CLASSES}, {*CLASSES, "crypto"})
    )
    assert (len(same) > 30, more) == (True, [])


def test_a_skip_in_a_small_versions_own_sample_is_asked_again(tmp_path):
    desk = Desk(tmp_path, policy={"min_accuracy": 0.8})
    desk.write_pool(1, desk.rows(2000, 0, True, "row").assign(model=["a"] * 1790 + ["b"] * 210))
    desk.run(1)
    body = desk.store.body(request := desk.store.manifest.requests[0])
    sheet = desk.filled(request.model_dump())
    skipped = sheet["item"].isin(body.for_versions)
    desk.hand_in(sheet.assign(label=sheet["label"].mask(sheet["id"].str[3:].astype(int) >= 1790, "?")))
    desk.done.add(request.id)
    desk.night(2)
    assert set() < set(sheet["id"][skipped]) <= set(desk.filled(desk.requests("follow-up")[0])["id"])


def test_second_opinions_that_never_say_new_do_not_erase_the_first_ones(tmp_path):
    class Split(Desk):
        def hand_in(self, sheet, name):
            again = sheet.assign(label=from_the_list(sheet))
            super().hand_in(again if "follow-up" in name else sheet, name)

    desk = Split(tmp_path)
    records = [desk.night(number, 0.08, visible=False) for number in range(1, 7)]
    assert "ok" not in {record["verdict"] for record in records}
    assert "Second opinions took back" in records[-1]["reason"]


def test_an_accepted_label_that_is_filled_down_proves_nothing(tmp_path):
    desk = Desk(tmp_path, lambda sheet: "spam", policy={"accepted": ["spam"]})
    record = [desk.night(number, 0.3) for number in (1, 2)][-1]
    assert (record["verdict"], FILLED_DOWN_CHECK in record["reason"]) == ("undecided", True)


def test_a_copy_with_a_few_corrections_proves_nothing(tmp_path):
    desk = Desk(tmp_path, lambda sheet: sheet["top"].mask(sheet.index % 55 == 27, "login"))
    record = [desk.night(number, 0.3, visible=False) for number in (1, 2)][-1]
    assert (record["verdict"], PREDICTION_CHECK in record["reason"]) == ("undecided", True)


def test_copies_of_a_sure_model_do_not_vouch_for_themselves_where_there_are_no_anchors(tmp_path):
    desk = Desk(tmp_path, copied, policy={"min_accuracy": 0.95})
    desk.write_anchors = lambda *_: None
    record = [desk.night(number, 0.3, visible=False) for number in range(1, 11)][-1]
    assert (record["verdict"], PREDICTION_CHECK in record["reason"]) == ("undecided", True)


def test_new_names_for_the_rows_of_a_catch_all_are_no_copies(tmp_path):
    desk = Desk(tmp_path, data={"show": ["text"], "columns": {"catch_all": ["other"]}})
    for write, novel in ((desk.write_anchors, 0), (desk.write_pool, 0.3)):
        rows = desk.rows(1000, novel, True, f"row{novel}-")
        other = np.where(rows["label"] == "crypto", 0.5, 0.001)
        write(1, rows.assign(p_other=other, **rows.filter(like="p_").mul(1 - other, axis=0)))
    desk.run(1)
    desk.work(2)
    assert "cannot count" not in desk.command("labels").err
    assert desk.show(1)["new_classes"]["crypto"] > 50


def test_unclear_rows_do_not_show_the_scores_to_be_drift(tmp_path):
    desk = Desk(tmp_path, policy={"max_unclear": 0.5})
    desk.night(1, 0.02)
    desk.work(2)
    desk.fill = lambda sheet: sheet["label"].replace("crypto", "?")
    records = [desk.night(number, 0.2) for number in range(2, 6)]
    assert desk.show(2)["estimates"]["metrics"]["unclear"]["lower"] > 0.05
    assert {record["scores_refuted_on"] for record in records} == {None}


def test_a_flood_of_rows_that_the_model_gets_right_is_no_copy(tmp_path):
    desk = Desk(tmp_path)
    desk.write_anchors(1, desk.rows(1000, 0, True, "anchor"))
    flood = traffic(desk.rng, 5000).query("label == 'login'")
    desk.write_pool(1, pd.concat([flood, desk.rows(100, 0, True, "other")]))
    desk.run(1)
    desk.work(2)
    assert (desk.command("labels").err, desk.show(1)["verdict"]) == ("", "ok")
