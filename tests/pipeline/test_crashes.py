"""A fault at each write in turn, over a night that takes answers in, opens requests and sends notices."""

import shutil
from contextlib import suppress
from dataclasses import dataclass, replace

import pytest

from cppol.errors import CppolError
from cppol.requests import budget
from cppol.scan.merge import validate_night
from cppol.store import commits
from cppol.store.store import Store
from tests.monitors import Site, day
from tests.pipeline.faults import fault_at, was_killed, watched_writes
from tests.pipeline.story import NIGHTS, NO_REPORT, litter, nightly_figures, run, six_days, stored_figures
from tests.services.receivers import http_receiver


@dataclass
class Validated:
    """Validation writes nothing and takes most of a small night, so its result is used again."""

    new: object = None

    def __call__(self, prepared, scanned):
        self.new = self.new or validate_night(prepared, scanned)
        return self.new


def small_report(store, config):
    store.folder.write("report.html", b"a page")


class Night:
    """The second night, run once without a fault, and ready to be run again from the same start."""

    def __init__(self, folder, receiver):
        self.folder, self.start, self.receiver = folder / "monitor", folder / "start", receiver
        self.site = Site(self.folder, labeling={"max_per_request": 150}, notify={"urls": [receiver.url]})
        self.site.configure(data={"calibration_days": 2})
        self.site.add_day(1, 0.0, anchors=150, pool=400)
        self.site.add_day(2, 0.3, anchors=150, pool=400)
        run(self.site.location, 1)
        self.site.answer(self.site.requests()[0])
        shutil.copytree(self.folder, self.start)
        self.steps = replace(NO_REPORT, validate=Validated(), draw_report=small_report)
        self.writes, self.moments, self.old = [], [], stored_figures(self.site)
        self.reset()
        with watched_writes(self.freeze):
            self.run()
        self.new, self.end, self.notices = stored_figures(self.site), self.state(), self.told()

    @property
    def receipt(self):
        """The point just before the commit that notes which notices are out."""
        return next(point for point, (_, messages) in enumerate(self.moments) if messages)

    def freeze(self, moment, path):
        """Keeps what a crash would leave now: the disk, drafts and all, and the notices that are out."""
        disk = shutil.copytree(self.folder, self.start.with_name(str(len(self.writes))))
        self.moments.append((disk, list(self.receiver.messages)))
        self.writes.append(path)

    def reset(self, disk=None, messages=()):
        shutil.rmtree(self.folder)
        shutil.copytree(disk or self.start, self.folder)
        self.receiver.messages[:] = messages

    def run(self):
        run(self.site.location, 2, self.steps)

    def told(self):
        return sorted(sent["title"] for sent in self.receiver.messages if "failed" not in sent["title"])

    def state(self):
        store = Store.open(self.site.folder)
        manifest = store.manifest
        return {
            "records": [store.record(night) for night in sorted(manifest.nights)],
            "requests": [request.but(body="") for request in manifest.requests],
            "spent": budget.spent(manifest.requests, day(2)),
            "sheets": {path.name: path.read_bytes() for path in self.folder.glob("requests/[!.]*")},
            "rows": [self.site.predictions(number)["p_value"].tolist() for number in (1, 2)],
            "waiting": (manifest.outbox, manifest.failures, litter(self.site)),
        }

    def check_recovery(self, point):
        where = f"{('before', 'after')[point % 2]} {self.writes[point]}"
        # Answers commit on their own, ahead of the night.
        assert stored_figures(self.site) in (self.old, self.new[:1], self.new), where
        named = {request.id for request in Store.open(self.site.folder).manifest.requests}
        assert {path.stem for path in self.folder.glob("requests/[!.]*")} <= named, where
        sent = self.told()
        self.run()
        assert self.state() == self.end, where
        # A notice is repeated only if the fault fell between it and its receipt.
        repeats = sent if point <= self.receipt else []
        assert self.told() in (self.notices, sorted(self.notices + repeats)), where


@pytest.fixture(scope="module")
def night(tmp_path_factory):
    with http_receiver() as receiver:
        yield Night(tmp_path_factory.mktemp("faults"), receiver)


def test_the_night_does_everything_that_a_fault_could_break(night):
    assert night.old[0]["novel_mass"]["labeled"] is None
    assert night.new[0]["novel_mass"]["labeled"] is not None
    opened = [(it.purpose, it.sample) for it in night.end["requests"] if it.night == day(2)]
    assert sorted(opened) == [("audit", False), ("discovery", False)]
    assert len(night.notices) == 3
    assert len(night.writes) > 30


def test_a_crash_before_and_after_each_write(night):
    for point, moment in enumerate(night.moments):
        night.reset(*moment)
        night.check_recovery(point)


@pytest.mark.parametrize(("kind", "first"), [("full disk", 0), ("storage error", 1)])
def test_an_error_at_each_write(night, kind, first):
    """The disk fills before a write lands. The storage error comes after, like a lost reply."""
    for point in range(first, len(night.writes), 2):
        night.reset()
        with fault_at(point, kind), suppress(CppolError):
            night.run()
        if stored_figures(night.site) != night.new:
            assert "night 2026-03-02 failed" in night.receiver.messages[-1]["title"]
        night.check_recovery(point)


def test_the_check_finds_a_manifest_that_is_written_first(night, monkeypatch):
    commit = Store.commit

    def manifest_first(store):
        if store._pending:
            commits.publish(store.folder, store.manifest.but(commit=store.manifest.commit + 1), {})
        return commit(store)

    night.reset()
    with monkeypatch.context() as patch, fault_at(2, "full disk"), suppress(CppolError):
        patch.setattr(Store, "commit", manifest_first)
        night.run()
    with pytest.raises(CppolError, match="missing or damaged"):
        night.check_recovery(2)


def test_a_sheet_that_cannot_be_written_holds_back_only_its_own_notice(night):
    def refuse_sheets(moment, path):
        if "/requests/" in path:
            raise PermissionError(13, "Permission denied")

    night.reset()
    with watched_writes(refuse_sheets), pytest.raises(CppolError, match="Permission denied"):
        night.run()
    assert night.told() == ["cppol test: night 2026-03-02 is breach"]
    night.run()
    assert night.told() == night.notices


def run_six_nights(location):
    for number in NIGHTS:
        run(location, number)


def test_six_nights_with_kill_9_again_and_again_give_the_same_figures(tmp_path):
    site, kills = six_days(tmp_path), 0
    while was_killed(5 + 7 * kills, run_six_nights, site.location):
        kills += 1
    assert kills >= 4
    assert stored_figures(site) == nightly_figures()
    assert litter(site) == []
