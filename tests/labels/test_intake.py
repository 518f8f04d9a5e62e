"""Returned sheets through the command line."""

import datetime as dt
import json
import shutil

import numpy as np
import pandas as pd
import pytest

from tests.monitors import Site, day, traffic
from tests.services.studio_stand_in import studio_stand_in


def audited(folder, novel=0.1, rows=3000, rename=None, seed=0, **columns):
    """A monitor whose novel rows look like known ones, and its audit's sheet with the true labels."""
    site, rng = Site(folder, data={"show": ["text"]}), np.random.default_rng(seed)
    pool, anchors = traffic(rng, rows, novel, visible=False), traffic(rng, 600, prefix="anchor")
    headers = {f"p_{old}": f"p_{new}" for old, new in (rename or {}).items()}
    site.write_pool(1, pool.assign(**columns).rename(columns=headers).replace({"label": rename or {}}))
    site.write_anchors(1, anchors.rename(columns=headers).replace({"label": rename or {}}))
    site.run(1)
    return site, site.filled(site.requests("audit")[0])


@pytest.fixture(scope="module")
def ten_percent(tmp_path_factory):
    return audited(tmp_path_factory.mktemp("audited"))


@pytest.fixture
def night(ten_percent, tmp_path):
    site, sheet = ten_percent
    shutil.copytree(site.location, tmp_path, dirs_exist_ok=True)
    copy = Site(tmp_path, data={"show": ["text"]})
    copy.truth = dict(site.truth)
    return copy, sheet


def taken_in(site):
    """The verdict, the labeled novel mass and the messages."""
    messages, record = site.command("labels").err, site.show(1)
    return record["verdict"], record["novel_mass"]["labeled"], messages


def with_novel(sheet, label):
    return sheet.replace({"label": {"crypto": label}})


def stored_answers(site):
    return [path for path in site.files("results/") if path.endswith("answers.json")]


@pytest.mark.parametrize("mark", ["?", ""])
def test_answers_taken_back_become_gaps(night, mark):
    site, sheet = night
    site.hand_in(with_novel(sheet, "login"))
    assert taken_in(site)[0] == "ok"
    site.folder.write("labels/answers.csv", site.folder.read("labels/answers.csv")[:3])
    assert taken_in(site)[1]["gaps"] == 0
    site.hand_in(with_novel(sheet, mark))
    verdict, labeled, messages = taken_in(site)
    assert (verdict, labeled["gaps"]) == ("undecided", (sheet["label"] == "crypto").sum())
    assert ("withdrawn" in messages) == (mark == "")


def test_answers_later_skipped_in_label_studio_become_gaps(night):
    site, sheet = night
    with studio_stand_in() as studio:
        site.configure(label_studio=studio.settings)
        site.run(1)
        for task, label in zip(studio.tasks[1], with_novel(sheet, "login")["label"], strict=True):
            studio.annotate(task, label)
        assert taken_in(site)[0] == "ok"
        novel = sheet.index[sheet["label"] == "crypto"]
        for line in novel:
            studio.tasks[1][line]["annotations"] = [{"was_cancelled": True}]
        verdict, labeled, _ = taken_in(site)
    assert (verdict, labeled["gaps"]) == ("undecided", len(novel))


def test_a_conflict_stands_until_the_wrong_sheet_is_corrected(night):
    site, sheet = night
    site.hand_in(with_novel(sheet, "login"), "wrong.csv")
    site.hand_in(sheet, "right.csv")
    assert "save it again under its name" in taken_in(site)[2]
    site.folder.delete("labels/right.csv")
    assert taken_in(site)[0] == "undecided"
    site.hand_in(sheet, "wrong.csv")
    assert taken_in(site)[1]["gaps"] == 0


def test_another_monitors_sheet_is_refused(tmp_path):
    (ours, own), (_, theirs) = audited(tmp_path / "a", 0.3, 150), audited(tmp_path / "b", 0, 150, seed=1)
    ours.hand_in(theirs)
    verdict, labeled, messages = taken_in(ours)
    assert (verdict, labeled) == ("undecided", None)
    assert "another monitor's sheet" in messages
    # Keys that earlier versions stored were the same wherever the ids were.
    shared = theirs["id"].map(own.set_index("id")["item"])
    ours.hand_in(theirs.assign(item=shared.where(theirs.index % 4 > 0, theirs["item"])))
    assert taken_in(ours)[:2] == ("undecided", None)
    ours.hand_in(own.assign(item=own["item"].where(own.index != 100, "r260301-typo")))
    assert taken_in(ours)[1]["labels"] == len(own) - 1


def test_an_item_names_its_own_monitor(tmp_path):
    """Both have one name, the same ids and the same outputs. Only their texts differ."""
    (ours, own), (_, theirs) = (
        audited(tmp_path / word, 0.4, 150, text=[f"{word}{n}" for n in range(150)])
        for word in ("カード", "ローン")
    )
    assert own["id"].equals(theirs["id"])
    ours.hand_in(theirs.assign(label="login"))
    verdict, labeled, messages = taken_in(ours)
    assert (verdict, labeled, "another monitor's sheet" in messages) == ("undecided", None, True)
    ours.hand_in(own.assign(text="translated by the team"))
    assert taken_in(ours)[0] == "breach"


@pytest.mark.parametrize("report", [True], indirect=True)
@pytest.mark.parametrize("slip", ["no header", "label", "one label", "item", "near a class"])
def test_text_in_the_wrong_cell_reaches_no_page_or_stored_message(tmp_path, slip):
    site, sheet = audited(tmp_path, 0, 150, text=[f"my card is 4111 2222 {n}" for n in range(150)])
    site.configure(report={"text": False})
    first = sheet.index == 0
    wrong = {
        "no header": sheet,
        "label": sheet.assign(label=sheet["text"]),
        "one label": sheet.assign(label=sheet["label"].mask(first, "card 4111 2222")),
        "item": sheet.assign(item=sheet["text"]),
        "near a class": sheet.assign(label=sheet["label"].mask(first, "refund (4111)")),
    }[slip]
    site.folder.write("labels/a.csv", wrong.to_csv(index=False, header=slip != "no header").encode())
    verdict, _, messages = taken_in(site)
    stored = (
        [site.folder.read(path) for path in site.files("results/manifests")] if slip != "one label" else []
    )
    assert verdict != "breach"
    assert b"4111" not in site.folder.read("report.html") + b"".join(stored)
    assert ("4111" in messages) == (slip in ("item", "near a class"))


def test_classes_that_a_spreadsheet_retyped_count_in_sheets_and_anchors(tmp_path):
    rename = {"billing": "3-5", "delivery": "1/2", "login": "10%", "refund": "1:30"}
    site, sheet = audited(tmp_path, 0, rename=rename)
    text = {"3-5": "5-Mar", "1/2": "01/02/2026", "10%": "0.1", "1:30": "01:30:00"}
    values = {"3-5": dt.date(2026, 3, 5), "1/2": dt.date(2026, 1, 2), "10%": 0.1, "1:30": dt.time(1, 30)}
    site.hand_in(sheet[::2].replace({"label": text}))
    typed = sheet.assign(label=[values.get(label, label) for label in sheet["label"]])
    typed[1::2].to_excel(tmp_path / "labels/rest.xlsx", index=False)
    anchors = pd.read_parquet(tmp_path / f"anchors/{day(1)}/anchors.parquet")
    site.write_anchors(1, anchors.replace({"label": text}))
    record = site.run(1)
    assert (record["verdict"], record["new_classes"]) == ("ok", {})
    assert (record["novel_mass"]["labeled"]["gaps"], record["rows"]["calibration"]) == (0, 600)


def test_novel_counts_as_novel_and_names_no_class(night, tmp_path):
    site, sheet = night
    site.hand_in(with_novel(sheet, "NOVEL"))
    site.write_anchors(1, traffic(np.random.default_rng(1), 3, prefix="new").assign(label="Novel"), "more")
    record = site.run(1)
    assert (record["new_classes"], record["rows"]["calibration"]) == ({}, 600)
    assert record["novel_mass"]["labeled"]["lower"] > 0.03
    site.command("labels", "--export", tmp_path / "all.parquet")
    exported = pd.read_parquet(tmp_path / "all.parquet")
    assert exported["label"].isna().tolist() == exported["novel"].tolist()
    assert exported["novel"].sum() == (sheet["label"] == "crypto").sum()


def test_a_growing_sheet_stores_only_what_is_new(night):
    site, sheet = night
    site.hand_in(sheet[:100])
    site.command("labels")
    site.hand_in(sheet)
    site.command("labels")
    paths = stored_answers(site)
    assert len(json.loads(site.folder.read(max(paths)))["taken"]) == len(sheet)
    site.hand_in(sheet[::-1].assign(note="sorted"))
    site.command("labels")
    site.add_day(20, 0.1, visible=False)
    site.run(20)
    later = site.filled(site.requests("audit")[-1])
    site.hand_in(pd.concat([sheet, later]))
    site.command("labels")
    assert site.show(20)["novel_mass"]["labeled"]["labels"] == len(later)
    assert [path for path in stored_answers(site) if str(day(1)) in path] == paths


def test_a_sheet_of_a_deleted_night_is_reported_and_counts_once_it_is_restored(night, tmp_path):
    site, sheet = night
    site.add_day(200)
    site.run(200)
    folder = tmp_path / f"results/nights/{day(1)}"
    folder.rename(tmp_path / "away")
    site.hand_in(sheet)
    assert f"its answers for {day(1)} were not taken in" in site.command("labels").err
    (tmp_path / "away").rename(folder)
    assert taken_in(site)[1]["labels"] == len(sheet)
