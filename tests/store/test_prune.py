"""`cppol prune` frees old predictions, and everything else still works or says why not."""

import shutil

import numpy as np
import pandas as pd
import pytest

from cppol.errors import CppolError
from cppol.store.folders.local import LocalFolder
from cppol.store.lock import held
from cppol.store.store import Store
from cppol.store.tables import SHOWN
from tests.monitors import Site, cppol, day, traffic
from tests.pipeline.faults import fault_at
from tests.pipeline.story import run

KEEP = ("--keep-days", 26)


@pytest.fixture(scope="module")
def history(tmp_path_factory):
    """Two old nights, the first with an alarm's audit that expired unanswered, and two recent ones."""
    root = tmp_path_factory.mktemp("history")
    site = Site(root / "monitor", data={"calibration_days": 1}, labeling={"max_per_request": 150})
    for number in (1, 2, 14, 40):
        site.add_day(number, 0.3 * (number == 1), anchors=150, pool=400)
        run(site.location, number)
    shutil.copytree(site.location, root / "saved")
    return site, root / "saved"


@pytest.fixture
def site(history):
    shutil.rmtree(history[0].location)
    site = Site(history[0].location)
    shutil.copytree(history[1], site.location, dirs_exist_ok=True)
    site.truth, site.settings = history[0].truth, dict(history[0].settings)
    return site


def nights_with_rows(site):
    """One entry for each scan."""
    scans = {path.partition("/predictions/")[0] for path in site.files() if "/predictions/" in path}
    return sorted(next(n for n in range(1, 99) if str(day(n)) in scan) for scan in scans)


def add_late_rows(site, number):
    site.write_pool(number, traffic(np.random.default_rng(number), 20, prefix="late"), "late")
    assert site.backfill(number, number).status == 0


def test_only_old_predictions_and_unlabeled_rows_go(site):
    before = site.files("results/nights/")
    assert "2 scans" in site.command("prune", *KEEP).out
    assert nights_with_rows(site) == [14, 40]
    after = site.files("results/nights/")
    left = [path for path in after if after[path] != before.get(path)]
    assert [path.rpartition("/")[2] for path in left] == ["sample-asked.parquet"] * 2
    gone = before.keys() - after.keys()
    assert all("/predictions/" in path or path.endswith("/sample.parquet") for path in gone)
    for path in left:
        kept = pd.read_parquet(f"{site.location}/{path}")
        assert len(kept) <= 151
        assert not [column for column in kept if column.startswith(SHOWN)]


def test_a_dry_run_the_default_and_a_refusal_change_nothing(site):
    before = site.files()
    assert "Would free" in site.command("prune", *KEEP, "--dry-run").out
    assert "Nothing" in site.command("prune").out
    refused = cppol("prune", site.location, "--keep-days", 25)
    assert (refused.status, "at least 26" in refused.err) == (2, True)
    with held(site.folder):
        assert "Another run holds" in cppol("prune", site.location, *KEEP).err
    assert site.files() == before


def test_an_open_request_keeps_its_night(site):
    store = Store.open(site.folder)
    store.with_request(store.manifest.requests[0].but(status="open")).commit()
    site.command("prune", *KEEP)
    assert nights_with_rows(site) == [1, 14, 40]


def test_a_superseded_scan_goes_and_its_sheet_still_counts(site):
    add_late_rows(site, 1)
    add_late_rows(site, 2)
    assert nights_with_rows(site) == [1, 1, 2, 2, 14, 40]
    site.command("prune")
    assert nights_with_rows(site) == [1, 2, 14, 40]
    site.command("prune", *KEEP)
    site.answer(site.requests("audit")[0])
    site.command("labels")
    assert site.show(1)["novel_mass"]["labeled"]["labels"] > 0


def test_nothing_goes_before_the_commit_and_a_second_prune_finishes_the_first(site, monkeypatch):
    with fault_at(0, "full disk"):
        assert cppol("prune", site.location, *KEEP).status == 1
    assert nights_with_rows(site) == [1, 2, 14, 40]

    def refuse(folder, path):
        raise CppolError("refused")

    with monkeypatch.context() as patch:
        patch.setattr(LocalFolder, "delete", refuse)
        cppol("prune", site.location, *KEEP)
    assert nights_with_rows(site) == [1, 2, 14, 40]
    site.command("prune")
    assert nights_with_rows(site) == [14, 40]


def test_show_names_no_folder_that_is_gone(site):
    site.command("prune", *KEEP)
    shutil.rmtree(f"{site.location}/{Store.open(site.folder).manifest.nights[day(14)].scan}/predictions")
    shown = {number: site.command("show", "--date", day(number)).out for number in (1, 14, 40)}
    assert ["/predictions" in text for text in shown.values()] == [False, False, True]
    assert "cppol prune" in shown[1]


@pytest.mark.parametrize("report", [True], indirect=True)
def test_late_answers_a_new_policy_and_the_exports_are_as_if_nothing_was_pruned(site, history, tmp_path):
    def carry_on():
        site.answer(site.requests("audit")[0])
        site.command("labels", "--export", tmp_path / "labels.csv")
        site.configure(policy={"max_novel_mass": 0.2})
        assert (site.backfill(1, 2).status, site.command("status").err) == (0, "")
        site.configure(policy={"max_novel_mass": 0.05})
        return site.show(1), site.command("export").out, (tmp_path / "labels.csv").read_text()

    config = site.folder.read("cppol.toml")
    site.command("prune", *KEEP)
    pruned = carry_on()
    assert pruned[0]["novel_mass"]["labeled"]["labels"] > 0
    site.command("report")
    shutil.rmtree(site.location)
    shutil.copytree(history[1], site.location)
    assert site.folder.read("cppol.toml") == config
    assert carry_on() == pruned


def test_a_new_delta_needs_no_pruned_row(site):
    site.command("prune", *KEEP)
    site.configure(novel_mass={"delta": 0.01})
    assert site.backfill(1, 2).status == 0
    pruned = site.show(2)
    assert site.backfill(1, 2, "--redo").status == 0
    assert (pruned["novel_mass"], pruned["warnings"]) == (
        site.show(2)["novel_mass"],
        site.show(2)["warnings"],
    )


def test_new_thresholds_leave_pruned_rows_out_with_a_warning_and_redo_counts_them(site, monkeypatch):
    site.command("prune", *KEEP)
    site.configure(novel_mass={"delta": 0.01})
    # As if an earlier night's anchors had changed.
    monkeypatch.setattr(
        "cppol.evidence.epochs.epoch_thresholds", lambda _: (np.array([9]), np.array([0.123]))
    )
    before = site.show(2)
    assert site.backfill(1, 2).status == 0
    after = site.show(2)
    assert after["novel_mass"] != before["novel_mass"] or after["conformal"] != before["conformal"]
    assert "cppol prune" in " ".join(after["warnings"])
    assert site.backfill(1, 2, "--redo").status == 0
    assert "cppol prune" not in " ".join(site.show(2)["warnings"])
    assert len(site.predictions(2)) == 400


def test_a_pruned_night_keeps_its_labels_when_late_rows_come(site):
    site.answer(site.requests("audit")[0])
    site.command("labels")
    site.command("prune", *KEEP)
    before = site.show(1)
    add_late_rows(site, 1)
    after = site.show(1)
    assert after["rows"]["pool"] == before["rows"]["pool"] + 20
    assert (after["verdict"], before["verdict"]) == ("breach", "breach")
    assert after["novel_mass"]["labeled"]["labels"] >= 0.8 * before["novel_mass"]["labeled"]["labels"]
