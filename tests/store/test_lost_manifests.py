"""A store whose manifests are older than its nights is refused, and a dead run's files still go."""

import shutil
from pathlib import Path

import pytest

from cppol.errors import BusyError, CppolError
from cppol.records.request_body import Answers
from cppol.store import commits
from cppol.store.folders import open_folder
from cppol.store.folders.local import LocalFolder
from cppol.store.store import Store
from tests.monitors import Site, cppol, day
from tests.pipeline.faults import fault_at
from tests.pipeline.story import litter, run


@pytest.fixture(scope="module")
def history(tmp_path_factory):
    """Copies of one monitor after its first and its second night, and after the answers that followed."""
    root = tmp_path_factory.mktemp("history")
    site = Site(root / "monitor", data={"calibration_days": 2})
    for number in (1, 2, 3):
        site.add_day(number, anchors=150, pool=400)
    for number in (1, 2):
        run(site.location, number)
        shutil.copytree(site.location, root / str(number))
    site.answer(site.requests()[0])
    site.command("labels")
    shutil.copytree(site.location, root / "answered")
    return site, root


def restore(history, nights, manifests):
    site, root = history
    shutil.rmtree(site.location)
    shutil.copytree(root / nights, site.location)
    shutil.rmtree(folder := Path(site.location, "results/manifests"))
    if manifests:
        shutil.copytree(root / manifests / "results/manifests", folder)
    return site


def check_refused(site, words):
    before = site.files()
    commands = [cppol(name, site.location) for name in ("show", "labels")]
    for result in (site.try_run(3), site.try_run(3), site.backfill(1, 3), *commands):
        assert (result.status, result.err.count("\n")) == (1, 1)
        assert words in result.err
        assert "Restore" in result.err
    assert site.files() == before


@pytest.mark.parametrize(
    ("nights", "manifests"),
    [("1", None), ("answered", None), ("2", "1"), ("answered", "1"), ("answered", "2")],
)
def test_manifests_that_are_missing_or_older_than_the_nights(history, nights, manifests):
    check_refused(restore(history, nights, manifests), "are missing")


def test_a_newest_manifest_that_was_blanked(history):
    site = restore(history, "answered", "answered")
    for path in sorted(site.files("results/manifests/"))[-3:]:
        site.folder.delete(path)
    check_refused(site, "was emptied")


def test_moving_the_later_folders_away_mends_it(history):
    site = restore(history, "2", "1")
    number = site.try_run(2).err.partition("numbered above ")[2][:6]
    for path in Path(site.location).glob("results/nights/*/*"):
        if path.name[:6] > number:
            shutil.rmtree(path)
    assert sorted(run(site.location, 2).store.manifest.nights) == [day(1), day(2)]


def test_a_first_run_that_stops_at_any_write_before_its_commit_recovers(tmp_path):
    for point in range(0, 100, 2):
        site = Site(tmp_path / str(point), data={"calibration_days": 1})
        site.add_day(1, anchors=150, pool=400)
        with fault_at(point, "full disk"), pytest.raises(CppolError, match="No space"):
            run(site.location, 1)
        if site.files("results/manifests/"):
            break
        if any(path.endswith(("record.json", "uncommitted")) for path in site.files()):
            run(site.location, 1)
            assert litter(site) == []
            assert not any(path.endswith("uncommitted") for path in site.files())
    assert 10 < point < 98


def with_answers(store):
    return store.put(day(1), "answers.json", Answers())[0]


def test_committed_files_that_no_manifest_names_are_never_swept(tmp_path):
    """As when a monitor is started afresh, and its old nights are restored later."""
    old, new = open_folder(str(tmp_path / "old")), open_folder(str(tmp_path / "new"))
    with_answers(Store.open(old)).commit()
    with_answers(Store.open(new)).commit()
    shutil.copytree(tmp_path / "old/results/nights", tmp_path / "new/results/nights", dirs_exist_ok=True)
    Store.open(new).sweep()
    assert len(new.list("results/nights/")) == 2


def test_a_loser_whose_mark_is_swept_as_it_writes_leaves_nothing(tmp_path):
    folder = open_folder(str(tmp_path))

    class Overtaken(LocalFolder):
        def write(self, path, data):
            if path.endswith("answers.json"):
                Store.open(folder).but(announced=("first",)).commit().sweep()
            super().write(path, data)

    with pytest.raises(BusyError):
        with_answers(Store.open(Overtaken(tmp_path))).commit()
    Store.open(folder).sweep()
    assert folder.list("results/nights/") == []


def test_a_commit_between_the_two_listings_is_no_loss(tmp_path):
    folder = open_folder(str(tmp_path))

    class Busy(LocalFolder):
        def list(self, prefix=""):
            if "nights" in prefix and not commits.is_taken(folder, 1):
                with_answers(Store.open(folder)).commit()
            return super().list(prefix)

    assert Store.open(Busy(tmp_path)).manifest.commit == 1
