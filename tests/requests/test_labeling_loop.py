"""Requests out, answers back, nights restated."""

import json

import numpy as np
import pandas as pd
import pytest

from tests.monitors import Site, cppol, day, figures, traffic
from tests.services.receivers import SECRET, http_receiver, smtp_receiver


def audited(folder, novel=0.01, **sections):
    """A monitor whose first night is undecided, with its audit."""
    site = Site(folder, data={"show": ["text"]}, **sections)
    site.add_day(1, novel, visible=novel < 0.05)
    assert site.run(1)["verdict"] == "undecided"
    return site, site.requests("audit")[0]


def alarmed(folder, novel=0.01):
    """The same, but a hard known class surges, so that an alarm opens the audit."""
    site, rng = Site(folder, data={"show": ["text"]}), np.random.default_rng(1)

    def with_a_hard_class(frame):
        softer = frame.filter(like="p_").pow(np.where(frame["p_billing"] > 0.5, 0.5, 1), axis=0)
        return frame.assign(**softer.div(softer.sum(axis=1), axis=0).astype("float32"))

    pool = traffic(rng, 9000, novel, visible=False)
    site.write_anchors(1, with_a_hard_class(traffic(rng, 600, prefix="anchor")))
    site.write_pool(1, with_a_hard_class(pool[(pool["p_billing"] > 0.5) | (pool.index % 4 == 0)][:3000]))
    assert site.run(1)["verdict"] == "undecided"
    (audit,) = site.requests()
    assert not audit["sample"]
    return site, audit


def next_night(site, number, novel=0.01):
    site.add_day(number, novel, anchors=0)
    return site.run(number)


def test_late_answers_restate_their_night_and_the_nights_that_carry_it(tmp_path):
    site, audit = audited(tmp_path)
    before = site.show(1)
    assert next_night(site, 2)["requests"][0]["rows"] < audit["rows"]
    site.answer(audit)
    third = next_night(site, 3)
    first, second = site.show(1), site.show(2)
    assert [(r["verdict"], r["revision"]) for r in (first, second, third)] == [
        ("ok", 2),
        ("ok", 2),
        ("ok", 1),
    ]
    assert (first["carried_from"], third["carried_from"]) == (None, str(day(1)))
    assert first["novel_mass"]["labeled"]["labels"] == audit["rows"]
    assert first["requests"] == before["requests"]
    assert site.show(1, "--revision", 1) == before
    assert "ok (carried from 2026-03-01)" in site.command("status").out
    files = site.files()
    assert (site.run(3), site.files()) == (third, files)


def test_answers_split_sorted_renamed_and_retyped_give_the_same_night(tmp_path):
    (clean, audit), (messy, _) = audited(tmp_path / "clean", 0.2), audited(tmp_path / "messy", 0.2)
    clean.answer(audit)
    sheet = messy.filled(audit).sort_values("label")
    sheet["label"] = " " + sheet["label"].str.upper()
    messy.folder.write("labels/part one.csv", sheet[::2].to_csv(index=False, sep=";").encode("utf-8-sig"))
    sheet[1::2].to_excel(tmp_path / "messy/labels/Copy of part two.xlsx", index=False)
    messy.hand_in(sheet[:20], "again.csv")
    assert messy.run(1) == clean.run(1)
    assert clean.show(1)["verdict"] == "breach"
    assert list(clean.show(1)["new_classes"]) == ["crypto"]


@pytest.mark.parametrize("start", [audited, alarmed])
def test_a_half_finished_sheet_counts_and_stays_open(tmp_path, start):
    site, audit = start(tmp_path, 0.06)
    sheet = site.filled(audit)
    site.hand_in(sheet.assign(label=sheet["label"].where(sheet.index < 100, "")))
    site.command("labels")
    labeled = site.show(1)["novel_mass"]["labeled"]
    assert labeled["labels"] == 100
    assert labeled["lower"] < 0.06 < labeled["upper"] < 0.3
    assert [(r["status"], r["answered"], r["gaps"]) for r in site.requests()] == [("open", 100, 0)]


@pytest.mark.parametrize("start", [audited, alarmed])
def test_skipping_the_novel_rows_never_gives_ok_and_a_free_follow_up_settles_it(tmp_path, start):
    site, audit = start(tmp_path, 0.2)
    site.hand_in(site.filled(audit).replace({"label": {"crypto": "?"}}))
    site.command("labels")
    assert site.show(1)["verdict"] == "undecided"
    first, follow_up = site.requests()
    assert (follow_up["purpose"], follow_up["rows"], follow_up["charged"]) == ("follow-up", first["gaps"], 0)
    site.answer(follow_up)
    site.command("labels")
    assert site.show(1)["verdict"] == "breach"
    assert [request["status"] for request in site.requests()] == ["settled", "settled"]


def test_a_typo_is_a_reported_gap_until_an_alias_settles_it(tmp_path):
    site, audit = audited(tmp_path)
    site.hand_in(site.filled(audit).replace({"label": {"delivery": "delivry"}}))
    assert "labels/answers.csv, row" in site.command("labels").err
    held = site.show(1)
    assert (held["verdict"], "delivry" in held["new_classes"]) == ("undecided", False)
    site.configure(labeling={"aliases": {"delivry": "delivery"}})
    assert site.run(1)["verdict"] == "ok"


def test_bad_sheets_are_reported_by_file_and_row_and_their_good_rows_count(tmp_path):
    site, audit = audited(tmp_path)
    sheet = site.filled(audit)
    other = "login" if sheet["label"][0] != "login" else "refund"
    site.hand_in(pd.concat([sheet[:1].assign(item="r260301-nothing"), sheet[:1].assign(label=other), sheet]))
    site.hand_in(sheet.drop(columns="label"), "bare.csv")
    result = site.try_run(1, "--json")
    assert "labels/answers.csv, row 2: unknown item" in result.err
    assert "conflicting answers" in result.err
    assert "labels/bare.csv" in result.err
    labeled = json.loads(result.out)["novel_mass"]["labeled"]
    assert (labeled["labels"], labeled["gaps"]) == (audit["rows"] - 1, 1)


def test_a_corrected_sheet_replaces_its_answers_and_a_removed_one_loses_none(tmp_path):
    site, audit = audited(tmp_path)
    site.hand_in(site.filled(audit).assign(label="crypto"))
    site.command("labels")
    assert site.show(1)["verdict"] == "breach"
    site.folder.delete("labels/answers.csv")
    site.hand_in(site.filled(audit), "answers v2.csv")
    site.command("labels")
    corrected = site.show(1)
    site.folder.delete("labels/answers v2.csv")
    site.command("labels")
    assert (corrected["verdict"], site.show(1)) == ("ok", corrected)
    kept = json.loads(
        site.folder.read(max(path for path in site.files("results/") if path.endswith("answers.json")))
    )
    assert sum(taken["withdrawn"] for taken in kept["taken"]) == audit["rows"]


def test_one_discovery_for_each_run_of_breaches_and_its_rows_enter_no_estimate(tmp_path):
    site = Site(tmp_path, "random", data={"show": ["text"]})
    for number, novel in enumerate([0.3, 0.3, 0, 0.3], 1):
        site.add_day(number, novel, anchors=400, pool=1000)
    first, *_ = (site.run(number) for number in (1, 2, 3, 4))
    discovery, second = site.requests()
    assert (discovery["id"], second["id"]) == ("2026-03-01-discovery", "2026-03-04-discovery")
    sheet, scores = site.filled(discovery), site.predictions(1).set_index("id")["score"]
    assert set(sheet["id"]) == set(scores.nlargest(50).index)
    assert "At most" not in discovery["why"]  # labels may refute such a bound, and the ledger keeps its words
    site.answer(discovery)
    site.command("labels", "--export", tmp_path / "all.parquet")
    after = site.show(1)
    assert (after["novel_mass"], after["estimates"]) == (first["novel_mass"], first["estimates"])
    assert (
        after["new_classes"]["crypto"] == first["new_classes"]["crypto"] + (sheet["label"] == "crypto").sum()
    )
    exported = pd.read_parquet(tmp_path / "all.parquet")
    assert (
        exported[["id", "text", "label"]].to_numpy().tolist()
        == sheet[["id", "text", "label"]].to_numpy().tolist()
    )


def test_an_audit_reuses_the_answer_of_a_discovery_row_that_it_draws(tmp_path):
    site = Site(tmp_path, "random")
    site.add_day(1, 0.3, anchors=400, pool=300)
    site.run(1)
    site.answer(site.requests("discovery")[0])
    site.configure(policy={"max_novel_mass": 0.3}, labeling={"settle_chance": 0.99})
    site.run(1)
    discovery, audit = site.requests()
    assert audit["rows"] - audit["checks"] == audit["charged"] <= 250
    assert len(set(site.filled(audit)["id"]) & set(site.filled(discovery)["id"])) == audit["checks"]
    site.answer(audit)
    site.command("labels")
    labeled, true = (
        site.show(1)["novel_mass"]["labeled"],
        np.mean(np.array([*site.truth[1].values()]) == "crypto"),
    )
    assert labeled["lower"] <= true <= labeled["upper"]
    assert (labeled["gaps"], labeled["labels"] > audit["rows"]) == (0, True)


def test_pool_rows_that_arrive_after_an_audit_are_gaps_until_they_are_asked_for(tmp_path):
    site, audit = alarmed(tmp_path)
    site.answer(audit)
    site.run(1)
    site.write_pool(1, traffic(np.random.default_rng(0), 600, 1, visible=False, prefix="late"), "late")
    record = site.run(1)
    assert (record["verdict"], record["novel_mass"]["labeled"]["upper"] > 600 / 3600) == ("undecided", True)
    site.answer_all()
    assert site.run(1)["verdict"] == "breach"


def test_other_rows_under_the_same_ids_do_not_inherit_an_audit(tmp_path):
    site, audit = audited(tmp_path)
    site.answer(audit)
    assert site.run(1)["verdict"] == "ok"
    site.write_pool(1, traffic(np.random.default_rng(0), 3000, 0.3, visible=False))
    assert site.run(1)["verdict"] == "undecided"


@pytest.mark.parametrize(
    ("start", "why"), [(audited, "count already"), (alarmed, "chose rows by their score")]
)
def test_answers_copied_in_as_anchors_do_not_calibrate(tmp_path, start, why):
    site, audit = start(tmp_path)
    before = site.show(1)
    site.write_anchors(1, site.filled(audit)[["id", "label"]], "from the audit")
    record = site.run(1)
    assert record["conformal"] == before["conformal"]
    assert why in record["warnings"][0]


def test_cancelling_and_expiring_free_the_budget_and_the_next_audit(tmp_path):
    site, audit = audited(tmp_path, labeling={"expire_days": 5})
    assert "0 of 5,000 rows spent" in site.command("requests", "--cancel", audit["id"]).out
    assert cppol("requests", tmp_path, "--cancel", audit["id"]).status == 2
    assert "was called off" in site.run(1)["next_action"]
    for number in (2, 5):
        next_night(site, number)
    site.command("requests", "--expire")
    for number in (6, 11):
        next_night(site, number)
    statuses = {request["night"][-2:]: request["status"] for request in site.requests()}
    assert statuses == {"01": "cancelled", "02": "expired", "05": "expired", "06": "expired", "11": "open"}


def test_a_budget_of_zero_never_asks_but_says_what_would_do(tmp_path):
    site = Site(tmp_path, labeling={"monthly_budget": 0})
    site.add_day(1)
    record = site.run(1)
    assert (record["requests"], site.files("requests")) == ([], {})
    assert "labels would likely settle it" in record["next_action"]


def test_notices_follow_changes_of_state_and_survive_a_failed_send(tmp_path, monkeypatch):
    with http_receiver() as hook, smtp_receiver() as mail:
        monkeypatch.setenv("HOOK", hook.url)
        hook.failing = True
        site, audit = audited(
            tmp_path,
            0.06,
            notify={"urls": ["env:HOOK", mail.url]},
            labeling={"monthly_budget": 230},
            policy={"max_lag_days": 7},
        )
        assert (len(hook.messages), len(mail.messages)) == (0, 2)
        hook.failing = False
        for number in (2, 4, 5):
            next_night(site, number)
        printed = "".join(site.try_run(number).err for number in (6, 7))
        site.hand_in(site.filled(audit).replace("crypto", "login"))
        next_night(site, 8)
        next_night(site, 9)
    titles = [message["title"].removeprefix("cppol test: ") for message in hook.messages]
    assert titles == [
        f"new audit request, {audit['rows']} rows to label",
        "night 2026-03-01 is undecided",
        "the labeling budget is spent",
        "the request 2026-03-01-audit is overdue",
        "night 2026-03-06 failed, and has no new verdict",
        "night 2026-03-08 is ok (carried from 2026-03-01)",
        "night 2026-03-09 is undecided",
    ]
    assert [message["Subject"] for message in mail.messages] == [
        message["title"] for message in hook.messages
    ]
    assert str(tmp_path / audit["sheet"]) in hook.messages[0]["message"]
    assert site.show(8)["reason"] in hook.messages[-2]["message"]
    written = b"".join(site.folder.read(path) for path in site.files() if path != "cppol.toml")
    assert SECRET not in printed + written.decode(errors="ignore")


def test_a_late_anchor_file_keeps_the_audit(tmp_path):
    site, audit = audited(tmp_path)
    site.answer(audit)
    before = site.run(1)
    site.write_anchors(1, traffic(np.random.default_rng(5), 200, prefix="late"), "late")
    after = site.run(1)
    assert figures(after) != figures(before)
    assert after["novel_mass"]["labeled"] == before["novel_mass"]["labeled"]


def test_random_anchors_mixed_with_a_requests_answers_give_no_estimate(tmp_path):
    site = Site(tmp_path, "random")
    site.add_day(1, 0.05, anchors=100)
    assert site.run(1)["novel_mass"]["labeled"] is not None
    site.write_anchors(1, site.filled(site.requests("audit")[0])[["id", "label"]], "from the audit")
    assert site.run(1)["novel_mass"]["labeled"] is None


def test_an_answer_is_not_reused_for_another_row_under_the_same_id(tmp_path):
    site = Site(tmp_path, "random")
    site.add_day(1, 0.3, anchors=400, pool=300)
    site.run(1)
    site.answer(site.requests("discovery")[0])
    site.add_day(1, 0.05, anchors=400, pool=300)
    site.run(1)
    assert (site.requests("audit")[0]["charged"], site.requests("audit")[0]["answered"]) == (220, 0)


def test_a_sheet_whose_items_were_moved_alone_gives_no_answer(tmp_path):
    site, audit = audited(tmp_path)
    sheet = site.filled(audit)
    site.hand_in(sheet.assign(item=np.roll(sheet["item"], 1)))
    assert "row 2: the item" in site.command("labels").err
    assert site.show(1)["novel_mass"]["labeled"] is None
    assert "another row's id" in site.command("show").err
    site.hand_in(sheet.assign(id="1.23E+17"))
    assert site.run(1)["verdict"] == "ok"


def test_answers_in_the_wrong_place_get_a_hint(tmp_path):
    site, audit = audited(tmp_path)
    sheet = site.filled(audit)
    site.hand_in(sheet.assign(answer=sheet["label"], label=""))
    site.folder.write(audit["sheet"], sheet.to_csv(index=False).encode())
    hints = site.command("labels").err
    assert "labels/answers.csv has no answer in its `label` column" in hints
    assert "count once it is copied into labels/" in hints


def test_an_export_never_replaces_an_input_file(tmp_path):
    site, _ = audited(tmp_path)
    before = site.files()
    assert cppol("labels", tmp_path, "--export", tmp_path / f"anchors/{day(1)}/anchors.parquet").status == 2
    assert cppol("export", tmp_path, "--out", tmp_path / f"pools/{day(1)}/pool.parquet").status == 2
    assert site.files() == before
