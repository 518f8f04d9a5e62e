"""A commit writes about as much after a long history as after a short one, and loses nothing."""

import datetime as dt
import json

import pytest

from cppol.errors import BusyError, CppolError
from cppol.records.manifest import FORMAT
from cppol.store import pages
from cppol.store.folders import open_folder
from cppol.store.folders.local import LocalFolder
from cppol.store.store import Store
from tests.monitors import Site, day


def grown(store, number):
    answers = {**store.manifest.answers, day(1) + dt.timedelta(number): "x" * 1000}
    return store.but(answers=answers, announced=(*store.manifest.announced, f"notice {number}"))


def long_store(folder, entries=100):
    store = Store.open(open_folder(str(folder)))
    for number in range(entries):
        store = grown(store, number)
    return store.commit()


def test_the_bytes_of_a_commit_do_not_grow_with_the_history(tmp_path, monkeypatch):
    written, publish, costs = [], LocalFolder._publish, []
    monkeypatch.setattr(LocalFolder, "_publish", lambda *args: written.append(len(args[2])) or publish(*args))
    for entries in (32, 960):
        store = long_store(tmp_path / str(entries), entries)
        written.clear()
        for number in range(entries, entries + 32):
            store = grown(Store.open(store.folder), number).commit()
        costs.append(sum(written))
    assert costs[1] < 1.15 * costs[0]


def test_changed_and_removed_entries_read_back_in_order_and_old_pages_go(tmp_path):
    store = long_store(tmp_path)
    for number in range(6):
        manifest = store.manifest
        store = store.but(answers=manifest.answers | {day(3): str(number)}, announced=manifest.announced[1:])
        store = store.commit()
        store.sweep()
        again = Store.open(store.folder).manifest
        assert (again, list(again.answers)) == (store.manifest, list(store.manifest.answers))
    kept = [json.loads(store.folder.read(f"results/manifests/{commit:010d}.json")) for commit in (5, 6, 7)]
    named = {pages.PREFIX + name for one in kept for names in one["pages"].values() for name in names}
    assert {entry.path for entry in store.folder.list(pages.PREFIX)} == named


def test_a_sweep_spares_the_pages_of_a_commit_under_way_and_takes_a_losers(tmp_path):
    winner = long_store(tmp_path)
    loser = Store.open(winner.folder)
    winner.folder.write(coming := pages.PREFIX + "000002-0123abcd-answers-0.json", b"{}")
    winner.sweep()
    assert winner.folder.list(coming)
    winner = grown(winner, 200).commit()
    with pytest.raises(BusyError):
        loser.but(answers=loser.manifest.answers | {day(1): "other"}).commit()
    winner.sweep()
    assert not winner.folder.list(pages.PREFIX + "000002")
    assert Store.open(winner.folder).manifest == winner.manifest


@pytest.mark.parametrize("content", [None, b"{", b"{}"])
def test_a_lost_or_damaged_page_is_refused(tmp_path, content):
    folder = long_store(tmp_path).folder
    path = folder.list(pages.PREFIX)[0].path
    folder.delete(path) if content is None else folder.write(path, content)
    with pytest.raises(CppolError, match="is missing or damaged"):
        Store.open(folder)


def test_a_long_manifest_of_format_1_is_paged_by_its_next_commit(tmp_path):
    whole = long_store(tmp_path / "new").manifest.but(format=1)
    folder = open_folder(str(tmp_path / "old"))
    folder.write("results/manifests/0000000001.json", whole.model_dump_json(exclude={"pages"}).encode())
    store = Store.open(folder)
    assert store.manifest == whole.but(format=FORMAT, migrated=1)
    store.but(announced_verdict="ok").commit()
    after = Store.open(folder).manifest
    assert (after.format, after.answers, after.announced) == (FORMAT, whole.answers, whole.announced)
    assert len(folder.read("results/manifests/0000000002.json")) < 6000


def test_nights_on_pages_give_the_same_records(tmp_path, monkeypatch):
    found = []
    for size in (1000, 2):
        monkeypatch.setattr(pages, "PAGE_ENTRIES", size)
        site = Site(tmp_path / str(size))
        for number in range(1, 6):
            site.add_day(number, anchors=100, pool=300)
            site.run(number)
            site.answer_all()
        found.append([site.show(number) for number in range(1, 6)])
    assert found[0] == found[1]
    assert len(site.folder.list(pages.PREFIX)) > 5
