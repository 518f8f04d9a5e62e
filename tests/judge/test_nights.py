"""Whole nights with a judge, through the command."""

import io
import json
import shutil
from itertools import count
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

from cppol.compare.traffic import UnseenSample
from cppol.evidence.night import StoredNight
from cppol.pipeline.monitor import open_monitor
from cppol.pipeline.runs import run_night
from cppol.pipeline.steps import Steps
from cppol.records.base import seed
from tests.monitors import CLASSES, Site, cppol, day, figures, traffic, with_mistakes
from tests.real_data import real_table
from tests.services.language_model import KEY, TOKENS, Raw, mock_endpoint

COLUMN = {"column": "llm"}


def add_day(site, number, novel=0.01, rows=2000, *, visible=False, **columns):
    """The column `llm` is right about every row. A row's text ends with its label, for a mock to read."""
    frame = traffic(np.random.default_rng(seed(number, novel)), rows, novel, visible=visible)
    frame = frame.assign(llm=frame["label"], text=frame["text"] + f" of {number}: " + frame["label"])
    site.write_pool(number, frame := frame.assign(private="not to be sent", **columns))
    return frame


def truthful(row):
    return row.rpartition(": ")[2]


def site_with(tmp_path, judge=COLUMN, **sections):
    return Site(tmp_path, data={"show": ["text"]}, **({"judge": judge} if judge else {}), **sections)


def endpoint(mock, **settings):
    return {"url": mock.url, "model": "mock", "max_rows": 120} | settings


def drawn(site, number=1):
    """The night's first candidates, in order."""
    monitor = open_monitor(site.location)
    kept = StoredNight.of(monitor.store, monitor.config, day(number)).stored.candidates
    return kept.select(["id", "tick", "weight"])[:1500].to_pandas()


def healthy_nights(site, nights):
    for number in range(1, nights + 1):
        add_day(site, number)
        site.run(number)
        site.answer_all()


def stored(site):
    return b"".join(site.folder.read(path) for path in site.files() if path != "cppol.toml")


@pytest.mark.parametrize("rows", [2000, 60_000])
def test_suspects_are_drawn_four_times_as_often_and_the_estimate_allows_for_it(tmp_path, rows):
    site = site_with(tmp_path)
    frame = add_day(site, 1, 0.03, rows)
    night = site.run(1)
    first = drawn(site)[:400].merge(frame)
    novel = first["label"] == "crypto"
    assert set(first["weight"][novel]) == {1 + night["judge"]["rate"]}
    assert set(first["weight"][~novel]) == {1}
    assert 0.07 < novel.mean() < 0.15
    assert 0.02 < np.average(novel, weights=1 / first["weight"]) < 0.04
    assert night["judge"]["poll"]["rows"] == 300


def test_its_answers_are_no_labels_and_the_team_never_sees_them(tmp_path):
    site = site_with(tmp_path)
    add_day(site, 1, 0, llm="hunch_of_the_judge")
    night = site.run(1)
    assert (night["verdict"], night["novel_mass"]["labeled"], night["new_classes"]) == ("undecided", None, {})
    assert not any(b"hunch_of" in site.folder.read(path) for path in site.files("requests/"))
    site.answer_all()
    site.command("labels", "--export", tmp_path / "labels.csv")
    assert set(pd.read_csv(tmp_path / "labels.csv")["label"]) <= set(CLASSES)
    assert "hunch_of" not in json.dumps(night := site.show(1))
    assert night["novel_mass"]["labeled"]["estimate"] == 0
    assert (night["judge"]["false_flags"], night["judge"]["recall"]) == (1, None)
    assert "It saves nothing" in site.command("show").out


def test_a_judge_that_sees_nothing_clears_nothing(tmp_path):
    site = site_with(tmp_path)
    add_day(site, 1, 0.2, llm=CLASSES[0])
    site.run(1)
    site.answer_all()
    night = site.run(1)
    assert (night["verdict"], night["judge"]["recall"]) == ("breach", 0)


@pytest.mark.parametrize("new_version", [False, True])
def test_a_rise_that_the_score_cannot_see_withdraws_the_ok_that_night_with_no_anchors(tmp_path, new_version):
    site = site_with(tmp_path)
    for number in (1, 2, 3):
        add_day(site, number, model="v1")
        night = site.run(number)
        site.answer_all()
    assert night["verdict"] == "ok"
    add_day(site, 4, 0.15, model="v2" if new_version else "v1")
    night = site.run(4)
    assert night["verdict"] == "undecided"
    assert "the judge's share of suspects rose" in night["reason"]
    assert sum(request["rows"] for request in night["requests"]) <= 120
    site.answer_all()
    assert site.run(4)["verdict"] == "breach"


def test_labels_end_a_false_alarm_of_the_judges_and_it_does_not_come_back(tmp_path):
    site = site_with(tmp_path)
    healthy_nights(site, 3)
    verdicts = []
    for number in (4, 5, 6, 7):
        add_day(site, number, 0, llm=lambda frame: frame["label"].mask(frame.index % 10 == 0, "?"))
        verdicts.append(site.run(number)["verdict"])
        site.answer_all()
    assert (verdicts[0], verdicts[-1]) == ("undecided", "ok")
    assert {one["night"] for one in site.requests("audit") if "by itself" in one["why"]} == {str(day(4))}


def test_a_team_that_never_says_new_cannot_clear_the_judges_alarm(tmp_path):
    site, verdicts = site_with(tmp_path, policy={"evidence_days": 2, "max_lag_days": 1}), []
    for number in range(1, 9):
        frame = add_day(site, number, 0.2 if number > 2 else 0)
        site.truth[number] = dict(zip(frame["id"], frame["label"].replace("crypto", "login"), strict=True))
        verdicts.append((night := site.run(number))["verdict"])
        site.answer_all()
    assert verdicts[1:] == ["ok"] + ["undecided"] * 6
    assert "no answer has ever named a new class" in night["reason"]


@pytest.fixture(scope="module")
def two_nights(tmp_path_factory):
    with mock_endpoint(truthful) as mock, pytest.MonkeyPatch.context() as patch:
        few_calls(patch)
        healthy_nights(site := site_with(tmp_path_factory.mktemp("two"), endpoint(mock, max_rows=500)), 2)
        patch.undo()
        yield site, mock


@pytest.fixture
def watched(two_nights, tmp_path, monkeypatch):
    """Two healthy nights with an endpoint as judge. Their ok carries unless something stands against it."""
    first, mock = two_nights
    few_calls(monkeypatch)
    site = Site(shutil.copytree(first.location, tmp_path / "copy"), **first.settings)
    site.truth, mock.key, mock.seen, mock.answered = dict(first.truth), None, [], []
    return site, mock


def few_calls(patch):
    patch.setattr("cppol.judge.screening._NOVELTY_TICKS", 0.5)
    patch.setattr("cppol.judge.screening._POLL_ROWS", 100)


def add_late_rows(site, number, rows=1800, novel=0.4):
    late = traffic(np.random.default_rng(0), rows, novel, visible=False, prefix="late")
    site.write_pool(number, late.assign(llm=late["label"], text=late["id"] + ": " + late["label"]), "late")


def test_rows_that_come_late_are_polled_in_a_column(tmp_path):
    healthy_nights(site := site_with(tmp_path), 2)
    add_day(site, 3)
    assert site.run(3)["verdict"] == "ok"
    add_late_rows(site, 3)
    assert "the judge's share of suspects rose" in site.run(3)["reason"]


@pytest.mark.parametrize("tonight", [3, 4])
def test_an_endpoint_polls_the_rows_that_come_late_and_no_row_twice(watched, tonight):
    site, mock = watched
    add_day(site, 3)
    assert (first := site.run(3))["verdict"] == "ok"
    add_late_rows(site, 3), add_day(site, 4)
    night = site.run(tonight)
    assert (night["verdict"], "the judge's share of suspects rose" in night["reason"]) == ("undecided", True)
    late, now = sum("late" in row for row in mock.answered), site.show(3)["judge"]
    assert 30 < late == now["rows"] - first["judge"]["rows"] < 65
    assert (len(mock.seen), now["tokens"]) == (len(set(mock.answered)), now["rows"] * TOKENS)


def test_a_night_that_is_caught_up_is_polled(watched):
    site, _ = watched
    add_day(site, 3, 0.25), add_day(site, 4)
    night = run_night(open_monitor(site.location), day(4), Steps(), catch_up=[day(3)]).store.record()
    assert (night.verdict, "the judge's share of suspects rose" in night.reason) == ("undecided", True)


@pytest.mark.parametrize("cause", ["an outage", "a backfill", "late rows in a backfill", "max_rows"])
def test_no_ok_is_carried_to_rows_that_the_judge_has_not_polled(watched, cause):
    site, mock = watched
    add_day(site, 3, 0.25 if cause in ("an outage", "a backfill") else 0.01)
    if cause in ("late rows in a backfill", "max_rows"):
        assert site.run(3)["verdict"] == "ok"
        site.configure(judge={"max_rows": 100} if cause == "max_rows" else {})
        add_late_rows(site, 3)
    mock.key, calls = KEY if cause == "an outage" else None, len(mock.seen)
    assert (site.backfill(3, 3) if "backfill" in cause else site.try_run(3)).status == 0
    night = site.show(3)
    assert (night["verdict"], "polls broke off" in night["reason"]) == ("undecided", True)
    assert cause == "an outage" or len(mock.seen) == calls
    assert not any(request.is_alarm for request in open_monitor(site.location).store.manifest.requests[2:])
    before, mock.key = drawn(site, 3), None
    site.configure(judge={"max_rows": 500})
    site.command("run", "--date", day(3), "--direct", "--redo")
    assert "the judge's share of suspects rose" in site.show(3)["reason"]
    assert drawn(site, 3).equals(before)


def test_a_new_judge_cannot_vouch_for_the_old_ones_ok(watched):
    site, _ = watched
    site.configure(judge={"model": "another"})
    add_day(site, 3, 0.25)
    assert "polls broke off" in site.run(3)["reason"]


@pytest.mark.parametrize(
    ("false_flags", "then"), [(0, {"judge": COLUMN}), (0.25, {"judge": COLUMN}), (0, {})]
)
def test_only_its_judge_ends_a_rise_that_a_team_with_only_the_list_cannot_explain(
    tmp_path, false_flags, then
):
    site = site_with(tmp_path)
    for number in range(1, 6):
        site.settings.pop("judge", None)
        site.configure(**({"judge": {"column": "noisy"}} if number < 4 else then))
        rows = add_day(site, number, 0.2 * (number > 2))
        is_false = np.random.default_rng(number).random(len(rows)) < false_flags
        site.write_pool(number, rows.assign(noisy=rows["llm"].mask(is_false, "weather")))
        site.truth[number] = dict(zip(rows["id"], rows["label"].replace("crypto", "login"), strict=True))
        site.run(number)
        for _ in range(2):
            site.answer_all()
            site.command("labels")
    assert site.show(5)["verdict"] == "undecided"
    assert "that judge has not seen it fall back" in site.show(5)["reason"]
    site.configure(data={"show": ["text"], "vouch": ["some answer names a new class"]})
    site.command("labels")
    assert site.show(5)["verdict"] == "ok"


def test_an_edited_guide_makes_a_new_judge(watched):
    site, _ = watched
    site.configure(labeling={"guide": "guide.csv"})
    for number, meaning in (3, "Money back"), (4, "Money back"), (5, "Anything at all"):
        site.folder.write("guide.csv", f"class,description\n{CLASSES[0]},{meaning}\n".encode())
        add_day(site, number)
        site.run(number)
    first, same, edited = (site.show(number)["judge"]["poll"]["judge"] for number in (3, 4, 5))
    assert first == same != edited


def test_a_rise_is_seen_after_an_ok_whose_own_night_had_no_poll(tmp_path):
    site = site_with(tmp_path, policy={"evidence_days": 1})
    healthy_nights(site, 1)
    add_day(site, 2, 0, llm="")
    site.run(2)
    site.answer_all()
    add_day(site, 3, 0.25)
    assert site.run(3)["verdict"] == "undecided"
    assert (site.show(2)["verdict"], "share of suspects rose" in site.show(3)["reason"]) == ("ok", True)


def test_a_lasting_outage_waits_for_one_sheet_and_is_then_like_no_judge(watched):
    site, mock = watched
    mock.key, verdicts = KEY, []
    for number in (3, 4, 5):
        add_day(site, number, 0)
        verdicts.append(site.run(number)["verdict"])
        site.answer_all()
    assert (verdicts, site.show(3)["verdict"]) == (["undecided", "ok", "ok"], "ok")


def test_replies_are_deleted_once_no_window_holds_their_night(watched):
    site, _ = watched
    add_day(site, 15, rows=600)
    site.run(15)
    assert {path.split("/")[2] for path in site.files("results/judge/")} == {str(day(15))}


def test_a_night_whose_judged_scan_is_damaged_says_so(tmp_path):
    site = site_with(tmp_path)
    add_day(site, 1)
    site.run(1)
    site.folder.write(next(path for path in site.files() if path.endswith("scan.json")), b"")
    assert site.backfill(1, 1, "--redo").status == 0
    assert "drawn without them" in " ".join(site.show(1)["warnings"])


def test_a_comparison_reads_a_night_only_while_its_rates_are_constant(tmp_path):
    with mock_endpoint(truthful) as mock:
        site = site_with(tmp_path, endpoint(mock))
        healthy_nights(site, 1)
        site.run(1)
    monitor = open_monitor(site.location)
    sample = StoredNight.of(monitor.store, monitor.config, day(1)).sample()
    judged = pd.DataFrame({"night": day(1), "id": sample.rows["id"], "truth": sample.rows["label"]})
    judged = judged.assign(scored=True, top=0, change=0)
    unseen = SimpleNamespace(holds=lambda rows: np.ones(len(rows), bool))
    labels = UnseenSample([sample], judged, unseen, 0.05, "").novel_mass().labels
    assert 0 < labels == (sample.rows["tick"] < sample.judge.until).sum() < sample.labels


def test_with_a_rule_on_accuracy_a_row_on_which_it_differs_is_a_suspect(tmp_path):
    site = site_with(tmp_path, policy={"min_accuracy": 0.8})
    add_day(site, 1, 0, llm=lambda frame: frame["label"].mask(frame.index % 50 == 0, "login"))
    assert site.run(1)["judge"]["suspects"] > 15
    plain = site_with(tmp_path / "plain")
    add_day(plain, 1, 0, llm=lambda frame: frame["label"].mask(frame.index % 50 == 0, "login"))
    assert plain.run(1)["judge"]["suspects"] == 0


def test_a_row_is_read_by_the_classes_of_its_own_version(tmp_path):
    site, rng = site_with(tmp_path), np.random.default_rng(0)
    for name, classes in (("v1", CLASSES), ("v2", [*CLASSES, "crypto"])):
        frame = traffic(rng, 500, classes=classes, prefix=name)
        site.write_pool(1, frame.assign(model=name, llm="crypto"), name)
    site.run(1)
    flagged = open_monitor(site.location).store.screening(day(1)).flagged
    assert {suspect.id[:2] for suspect in flagged} == {"v1"}


@pytest.mark.parametrize("change", ["removed", "another column", "other answers", "other setting"])
@pytest.mark.parametrize("rows", [2000, 30_000])
def test_nothing_reorders_or_reweighs_a_night(tmp_path, change, rows):
    site = site_with(tmp_path)
    add_day(site, 1, rows=rows, other="?")
    site.run(1)
    site.answer_all()
    before, night = drawn(site), site.run(1)
    if change == "removed":
        del site.settings["judge"]
    site.configure(**{"judge": {"column": "other"}} if change == "another column" else {})
    site.configure(**{"conformal": {"alpha": 0.2}} if change == "other setting" else {})
    add_day(site, 1, rows=rows, other="?", **{"llm": "?"} if change == "other answers" else {})
    assert site.backfill(1, 1, "--redo").status == 0
    after = site.run(1)
    assert drawn(site).equals(before)
    assert after["novel_mass"]["labeled"] == night["novel_mass"]["labeled"]


def test_a_judge_that_is_added_later_leaves_a_stored_night_alone(tmp_path):
    site = site_with(tmp_path, None)
    add_day(site, 1)
    assert site.run(1)["judge"] is None
    before = drawn(site)
    site.configure(judge=COLUMN)
    assert site.backfill(1, 1, "--redo").status == 0
    assert site.run(1)["judge"] is None
    assert drawn(site).equals(before)


def test_rows_that_come_late_join_with_their_base_clocks(tmp_path):
    site = site_with(tmp_path)
    add_day(site, 1)
    site.run(1)
    before = drawn(site)[:200]
    site.write_pool(1, traffic(np.random.default_rng(0), 500, prefix="late").assign(llm="?"), "late")
    site.run(1)
    after = drawn(site)
    late = after["id"].str.startswith("late")
    assert after[~late][:200].reset_index(drop=True).equals(before)
    assert set(after["weight"][:200][late[:200]]) == {1}


def test_a_prune_keeps_the_judged_sample(tmp_path):
    site = site_with(tmp_path)
    healthy_nights(site, 1)
    night = site.run(1)
    add_day(site, 200)
    site.run(200)
    site.command("prune")
    assert open_monitor(site.location).store.manifest.pruned
    site.configure(labeling={"aliases": {"cash": "crypto"}})
    site.command("labels")
    assert site.show(1)["novel_mass"]["labeled"] == night["novel_mass"]["labeled"]


def test_a_backfill_with_a_column_finds_what_the_nights_did(tmp_path):
    nightly, later = (site_with(tmp_path / name, labeling={"monthly_budget": 0}) for name in "ab")
    for number in (1, 2):
        add_day(nightly, number), add_day(later, number)
        night = nightly.run(number)
    assert later.backfill(1, 2).status == 0
    assert figures(later.show(2)) == figures(night)
    assert (night["judge"]["rows"], night["judge"]["rate"]) == (300, 0)


def test_a_missing_column_stops_check_and_no_night(tmp_path):
    site = site_with(tmp_path, {"column": "verdict_of_llm"})
    add_day(site, 1)
    assert "judge.column" in cppol("check", site.location).err
    assert "has no column 'verdict_of_llm'" in " ".join(site.run(1)["warnings"])


def test_an_endpoint_is_sent_the_shown_columns_of_max_rows_at_most_and_only_once(tmp_path, monkeypatch):
    monkeypatch.setenv("JUDGE_KEY", KEY)
    with mock_endpoint(truthful, KEY) as mock:
        site = site_with(tmp_path, endpoint(mock, key="env:JUDGE_KEY"))
        add_day(site, 1, 0.1)
        judge = site.run(1)["judge"]
        site.answer_all()
        site.run(1)
        assert site.backfill(1, 1, "--redo").status == 0
    assert len(mock.seen) == len(set(mock.answered)) == judge["rows"] == 120
    assert judge["suspects"] == sum(row.endswith("crypto") for row in mock.answered) > 0
    assert (judge["failed"], judge["tokens"], judge["problem"]) == (0, 120 * TOKENS, "")
    assert "not to be sent" not in str(mock.seen)
    assert len({seen.body["messages"][0]["content"] for seen in mock.seen}) == 1
    assert KEY.encode() not in stored(site)


def test_the_judge_has_answered_for_every_row_that_is_drawn_before_its_clock_stops(tmp_path):
    with mock_endpoint(truthful) as mock:
        site = site_with(tmp_path, endpoint(mock, max_rows=200))
        frame = add_day(site, 1, 0.04, 20_000)
        site.run(1)
    until, rows = open_monitor(site.location).store.screening(day(1)).until, drawn(site).merge(frame)
    early, late = rows[rows["tick"] < until], rows[rows["tick"] > until]
    assert len(early) > 15
    assert set("text: " + early["text"]) <= set(mock.answered)
    assert (early["weight"] > 1).equals(early["label"] == "crypto")
    assert set(late["weight"]) == {1, 3}


def test_a_language_models_answers_for_banking77_through_a_server_that_misbehaves(tmp_path):
    """They are model-labelled. The server also rate-limits, fails and stalls now and then."""
    rows = real_table("banking77").merge(real_table("banking77_judge"))
    said, calls = (
        dict(zip("text: " + rows["text"], rows["judge"].mask(rows["unsure"], "?"), strict=True)),
        count(),
    )

    def answer(row):
        trouble = {50: Raw(429, headers={"Retry-After": "0.2"}), 100: Raw(502)}
        return mock.stall() if (call := next(calls)) == 150 else trouble.get(call, said[row])

    novel, rows = rows["is_novel"], rows.drop(columns=["is_novel", "judge", "unsure"])
    with mock_endpoint(answer) as mock:
        site = site_with(tmp_path, endpoint(mock, max_rows=1000, timeout_seconds=10))
        site.write_pool(1, pd.concat([rows[~novel], rows[novel]]))
        site.run(1)
    site.answer_all()
    night = site.run(1)
    assert (night["verdict"], night["judge"]["failed"]) == ("breach", 1)
    assert len(mock.seen) - 3 == len(set(mock.answered)) > 500
    assert night["judge"]["recall"] > 0.8
    assert night["judge"]["false_flags"] < 0.08


def test_a_backfill_calls_no_one(tmp_path):
    with mock_endpoint(truthful) as mock:
        site = site_with(tmp_path, endpoint(mock))
        add_day(site, 1)
        assert site.backfill(1, 1, "--requests").status == 0
        assert site.run(1)["judge"]["rows"] == 0
    assert not mock.seen


def test_a_crash_after_the_calls_pays_for_none_again(tmp_path, monkeypatch):
    def crash(*args):
        raise KeyboardInterrupt

    with mock_endpoint(truthful) as mock:
        site = site_with(tmp_path, endpoint(mock))
        add_day(site, 1)
        with monkeypatch.context() as patch:
            patch.setattr("cppol.pipeline.judging.save_scan", crash)
            assert site.try_run(1).status != 0
        assert len(mock.seen) == 120
        assert site.run(1)["judge"]["tokens"] == 120 * TOKENS
    assert len(mock.seen) == 120


@pytest.mark.parametrize(
    ("reply", "key", "cause"),
    [
        (Raw(503), KEY, "HTTP 503"),
        ("login", "wrong-" + KEY, "judge.key"),
        (None, KEY, "no readable answer"),
        (Raw(400), KEY, "HTTP 400"),
        ("I'm sorry, but as a language model I cannot tell you that", KEY, "no readable answer"),
    ],
)
def test_a_judge_that_is_out_of_order_leaves_the_night_as_it_is_without_one(
    tmp_path, monkeypatch, reply, key, cause
):
    monkeypatch.setenv("JUDGE_KEY", key)
    plain = site_with(tmp_path / "plain", None)
    add_day(plain, 1)
    plain.run(1)
    with mock_endpoint(lambda row: reply, KEY) as mock:
        site = site_with(tmp_path / "judged", endpoint(mock, key="env:JUDGE_KEY"))
        add_day(site, 1)
        result = site.try_run(1)
    assert result.status == 0
    assert "The judge was not used" in result.out
    assert cause in " ".join(site.show(1)["warnings"])
    assert site.show(1)["judge"]["failed"] > 0
    assert drawn(site).equals(drawn(plain))
    assert KEY.encode() not in stored(site) + (result.out + result.err).encode()


def test_a_judge_that_dies_in_mid_night_hands_over_to_the_score(tmp_path):
    calls = count()
    with mock_endpoint(lambda row: truthful(row) if next(calls) < 200 else Raw(500)) as mock:
        site = site_with(tmp_path, endpoint(mock, max_rows=300))
        add_day(site, 1)
        assert "used in part" in " ".join(site.run(1)["warnings"])
    until, rows = open_monitor(site.location).store.screening(day(1)).until, drawn(site)
    assert 5 < (rows["tick"] < until).sum() < 40
    assert set(rows["weight"][rows["tick"] > until]) == {1, 3}


@pytest.mark.parametrize("in_pool", [False, True])
def test_check_tries_it_on_anchors_and_says_what_a_night_sends(tmp_path, in_pool):
    with mock_endpoint(truthful) as mock:
        site = site_with(tmp_path, endpoint(mock, max_rows=1000))
        pool = add_day(site, 1, 0.3)
        anchors = pool[["id", "label"]] if in_pool else pool.assign(id="anchor" + pool["id"])
        site.write_anchors(1, anchors[:100])
        before, said = site.files(), site.command("check").out
    assert "of 8 known anchors, it gave 8 their class and flagged 0. Of 4 novel ones, it flagged 4." in said
    assert "about 471 rows and 23,600 tokens, and never more than 1,000" in said
    assert len(mock.seen) == 12
    assert site.files() == before


def test_check_tries_pool_rows_without_anchors_and_refuses_a_wrong_key(tmp_path, monkeypatch):
    with mock_endpoint(lambda row: "?", KEY) as mock:
        site = site_with(tmp_path, endpoint(mock, key="env:JUDGE_KEY"))
        add_day(site, 1)
        monkeypatch.setenv("JUDGE_KEY", KEY)
        assert "tried on 12 pool rows, and flagged 12" in site.command("check").out
        monkeypatch.setenv("JUDGE_KEY", "wrong")
        result = cppol("check", site.location)
    assert result.status == 2
    assert "HTTP 401; see judge.key" in result.err


def test_replay_shows_the_saving_with_a_column_or_an_endpoint(tmp_path, monkeypatch):
    frame = with_mistakes(rng := np.random.default_rng(0), traffic(rng, 3000, 0.2, visible=False))
    frame.assign(llm=frame["label"], text="text: " + frame["label"]).to_parquet(
        table := tmp_path / "t.parquet"
    )
    story = ["--nights", 4, "--pool", 1000, "--novel-mass", "0.01,4:0.2", "--hidden", "4:1", "--direct"]
    said = cppol("replay", table, "--out", tmp_path / "column", "--judge", "llm", *story).out
    assert "The judge saved" in said
    nights = pd.read_csv(io.BytesIO((tmp_path / "column/nights.csv").read_bytes()))
    assert nights[["cppol", "no_judge"]].iloc[-1].tolist() == ["undecided", "ok"]
    monkeypatch.setenv("JUDGE_KEY", KEY)
    with mock_endpoint(truthful, KEY) as mock:
        site = site_with(tmp_path / "site", endpoint(mock, key="env:JUDGE_KEY"))
        config = site.folder.location("cppol.toml")
        result = cppol("replay", table, "--out", tmp_path / "url", "--config", config, *story)
    assert "for up to 480 rows" in result.err
    assert 0 < len(mock.answered) == len(mock.seen) <= 4 * (len(CLASSES) + 1)
