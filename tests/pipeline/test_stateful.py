"""What must hold after every command, whatever random events came before it. All data is simulated.

`make test-long` runs it on more seeds, and for longer. A failure prints the events that led to it.
"""

import datetime as dt
import math
import os
from collections import Counter
from dataclasses import replace

import pandas as pd
import pytest

from cppol.pipeline.monitor import read_config
from cppol.records import cells
from cppol.records.ledger import Item
from cppol.records.rules import RULES
from cppol.records.scan import Scan
from cppol.scan.whole import is_current
from cppol.views import exports
from cppol.views.night import views
from tests.monitors import CLASSES, figures
from tests.pipeline.events import WRONG_ALIAS, Life
from tests.services.language_model import mock_endpoint

RUNS = int(os.environ.get("CPPOL_STATEFUL_RUNS", "4"))
STEPS = int(os.environ.get("CPPOL_STATEFUL_STEPS", "16"))
JUDGES = (None, "endpoint", "column")

# An ok for traffic this far above the limit has a chance under 1 in 10,000, so it shows a fault.
FAR = 0.15


class Promises:
    """Compares the store with the truth, and with what the store held before."""

    def __init__(self):
        self.records = {}  # by night and revision, as first seen
        self.misled = set()  # those that were made under a wrong alias
        self.read = {}  # by night: the pool files that its scan read
        self.requests = set()
        self.possible = {}  # by item: the answers that the store may hold; None for no answer
        self.seen = Counter()

    def after_command(self, life, call):
        store, config = life.store, read_config(life.site.folder)
        self.no_traceback(store, call)
        items = self.no_row_is_charged_twice(store)
        wrong = self.no_answer_is_lost(store, config, life.truth, items, call.restated)
        new = self.no_record_is_lost(store, config, call)
        self.no_row_is_forgotten(store, life.truth, call)
        for brief in views(store, config):
            key = brief.date, brief.revision
            # A command that was cut short may leave later nights to the next one.
            if not brief.failure and (call.restated or key in new):
                record = self.records[key]
                self.an_ok_has_a_window(record, config.policy.max_lag_days if key in new else math.inf)
                self.no_wrong_version_is_ok(record, life.truth)
                if record.rules["novel_mass"].verdict == "ok" and key not in self.misled:
                    self.an_ok_is_not_far_off(record, store, config, life.truth, wrong)
                    self.no_ok_is_carried_past_the_judge(record, store, life.truth)
        if call.restated and call.words[0] in ("run", "labels") and store.manifest.nights:
            self.an_ok_has_seen_every_file(life, call)

    def an_ok_has_seen_every_file(self, life, call):
        """Those that came late or in another's place, too."""
        store, words = life.store, call.words
        record = store.record(dt.date.fromisoformat(words[2]) if words[0] == "run" else None)
        if record.verdict == "ok" and record.date not in store.manifest.failures:
            window = record.rules["novel_mass"].window
            for date, files in self.read.items():
                if window.first <= date <= window.last and date not in store.manifest.failures:
                    self.seen["nights behind an ok"] += 1
                    unseen = life.site.files(f"pools/{date}/").keys() - files
                    assert not unseen, f"false ok on {record.date}: it has not seen {unseen}"

    def after_vanishing(self, before, after):
        for brief in before.manifest.briefs():
            if brief.verdict == "breach":
                self.seen["breaches that met a deletion"] += 1
                now = after.manifest.nights[brief.date].brief
                assert now.verdict != "ok", f"false ok: {brief.date} was a breach until its files vanished"

    def no_traceback(self, store, call):
        """One in the command's own night ends the test by itself. One in another night is only stored."""
        causes = [call.err, *(failure.cause for failure in store.manifest.failures.values())]
        assert not any("Unexpected " in cause for cause in causes), f"traceback: {causes}"
        assert call.crashed or call.status in (0, 2), f"status {call.status}: {call.err}"

    def no_row_is_charged_twice(self, store):
        """Returns the night and the id of each item."""
        requests = store.manifest.requests
        lines = [(request, item) for request in requests for item in store.body(request).items]
        charged, rows = sum(request.charged for request in requests), len({item.id for _, item in lines})
        assert charged == rows, f"charged {charged} for {rows} rows"
        now = {request.body for request in requests}
        assert self.requests <= now, "lost a request"
        self.requests, self.seen["rows asked for again"] = now, len(lines) - rows
        return {item.item: (item.night or request.night, item.id) for request, item in lines}

    def no_answer_is_lost(self, store, config, truth, items, restated):
        """Each item has the answer that the team last gave. Returns the nights that have a wrong one."""
        for answers in truth.sheets.values():
            for item, label in answers.items():
                self.possible[item] = {label} | (set() if restated else self.possible.get(item, {None}))
        held, refused = {}, set()
        for night in store.manifest.answers:
            for taken in store.answers(night).taken:
                if not taken.withdrawn:
                    held.setdefault(taken.answer.item, []).append(taken.answer)
                    refused |= {taken.answer.item} if taken.failed else set()
        wrong, right = {}, {}
        for item, (night, row) in items.items():
            labels, possible = (
                {a.label for a in held.get(item, ())} or {None},
                self.possible.get(item, {None}),
            )
            assert len(labels) == 1, f"lost the correction of {item}: {labels}"
            assert labels <= possible, f"lost the answer to {item}: {labels} is not in {possible}"
            self.possible[item] = labels
            if item in refused:  # it failed a check, so it is kept but is no label
                continue
            if labels == {truth.labels[row]}:
                right[row] = truth.labels[row]
            elif not labels & {None, "?"}:
                wrong[row] = night
        self.seen["answers"] = len(held)
        if restated and config.labeling.aliases != WRONG_ALIAS:
            table = exports.labels(store, config)
            exported = dict(zip(table["id"], table["label"], strict=True))
            lost = [row for row in right.keys() - wrong.keys() if exported.get(row) != right[row]]
            assert not lost, f"lost from the export: {lost}"
        return set(wrong.values())

    def no_record_is_lost(self, store, config, call):
        """Every revision stays as it was. Returns those that are new."""
        now = {
            (date, revision): store.record(date, revision)
            for date, night in store.manifest.nights.items()
            for revision in range(1, len(night.records) + 1)
        }
        for key, old in self.records.items():
            assert key in now, f"lost the record {key}"
            assert figures(vars(now[key])) == figures(vars(old)), f"lost the figures of {key}"
        new, self.records = now.keys() - self.records.keys(), now
        self.seen.update(now[key].verdict for key in new)
        if config.labeling.aliases == WRONG_ALIAS:
            self.misled |= new
        elif call.restated and call.words[0] == "run":
            self.misled = {key for key in self.misled if str(key[0]) not in call.words}
        return new

    def no_row_is_forgotten(self, store, truth, call):
        for date, night in store.manifest.nights.items():
            files = store.read(Scan, f"{night.scan}/scan.json").files["pool"].keys()
            assert night.brief.pool == sum(len(truth.pools[name]) for name in files)
            rows = store.record(date).rows
            left_out = sum((truth.left_out[name] for name in files), Counter())
            assert (rows.left_out, rows.read) == (left_out, night.brief.pool + left_out.total())
            before = self.read.get(date, set())
            afresh = "--redo" in call.words or files.isdisjoint(before)  # all new files are a new export
            assert afresh or files >= before, f"lost rows of {date}"
            self.read[date] = set(files)

    def an_ok_has_a_window(self, record, max_lag_days):
        """Its lag is checked when a record is new, since an old night keeps the policy that it had."""
        for name, rule in record.rules.items():
            assert rule.verdict == "ok" or record.verdict != "ok"
            if rule.verdict == "ok":
                window, says = rule.window, f"false ok on {record.date}: {rule.reason}"
                assert window, says
                assert all(RULES[name].within(end, rule.limit) for end in (window.lower, window.upper)), says
                assert 0 <= (record.date - window.last).days <= max_lag_days, says

    def an_ok_is_not_far_off(self, record, store, config, truth, wrong):
        """Its window has all that the store has read of its nights. On right answers, few are novel."""
        rule = record.rules["novel_mass"]
        spanned = [date for date in self.read if rule.window.first <= date <= rule.window.last]
        nights = {date for date in spanned if is_current(store, config, date)}
        for files in (self.read[date] for date in {*nights, record.date}):
            blanks = any(truth.left_out[name]["where_blank"] for name in files)
            is_whole = not (blanks or files <= truth.cut)
            assert is_whole, f"false ok on {record.date}: {files} is not all"
        rows = pd.concat(truth.pools[name] for date in nights for name in self.read[date])
        says = f"false ok on {record.date}: {rule.reason}"
        assert rule.window.rows == len(rows), f"{says} It has {rule.window.rows} rows of {len(rows)}."
        if not nights & wrong:
            knows = known_to_their_version(rows, truth)
            if len(record.models) == 1 and not truth.versions[record.model.name][0]:  # as after a rollback
                knows[:] = False
            share = (~rows["label"].isin(CLASSES) & ~knows).mean()
            assert share < rule.limit + FAR, f"{says} The truth is {share:.0%}."

    def no_ok_is_carried_past_the_judge(self, record, store, truth):
        """From a window in which it flagged few rows, to a night on which it would flag many."""
        window = record.rules["novel_mass"].window
        polls = [brief.poll for brief in store.manifest.briefs(window.first, window.last)]
        if all(poll and not poll.outdated and poll.rows >= 50 and poll.share < 0.1 for poll in polls):
            for date in (date for date in self.read if window.last < date <= record.date):
                self.seen["nights that an ok was carried to with a judge"] += 1
                rows = pd.concat(truth.pools[name] for name in self.read[date])
                share = (~rows["label"].isin(CLASSES) & ~known_to_their_version(rows, truth)).mean()
                is_plain = len(rows) >= 50 and share > 0.4
                assert not is_plain, f"false ok on {record.date}: the judge would flag {share:.0%} of {date}"

    def no_wrong_version_is_ok(self, record, truth):
        if "accuracy" in record.rules and record.rules["accuracy"].verdict == "ok":
            for line in record.models:
                self.seen["versions behind an ok"] += 1
                is_large = line.rows >= 0.1 * record.rows.pool
                assert not (is_large and truth.versions[line.name][1]), (
                    f"false ok: {line.name} is always wrong"
                )


def known_to_their_version(rows, truth):
    """For each row, whether the version that served it has the novel class."""
    return rows["model"].map({name: kind[0] for name, kind in truth.versions.items()})


def live(folder, seed, steps, judge=None):
    promises = Promises()
    with pytest.MonkeyPatch.context() as patch, mock_endpoint(lambda row: row.rpartition(": ")[2]) as mock:
        life = Life(folder, seed, promises, mock if judge == "endpoint" else judge)
        # Data checks take half of the time, and can only take evidence away. So most seeds go without.
        if seed % 5 != 4:
            patch.setattr("cppol.scan.checks.check_night", lambda *frames: ((), {}))
        try:
            life.live(steps)
        except Exception as error:
            error.add_note("\n".join([f"Seed {seed}, {life.random_anchors=}, {life.id_only=}", *life.log]))
            raise
    return life.events + promises.seen


@pytest.mark.parametrize("seed", range(RUNS))
def test_the_promises_hold_through_random_events(tmp_path, seed):
    print(dict(live(tmp_path, seed, STEPS, JUDGES[seed % len(JUDGES)])))


def trust_the_score(patch):
    """A novel row counts only if its score shows it too."""

    def outcome(column):
        return (column("label") == cells.NOVEL_LABEL) & (column("decision") == cells.NOVEL)

    patch.setitem(RULES, "novel_mass", replace(RULES["novel_mass"], against=outcome))


def read_each_sheet_once(patch):
    patch.setattr("cppol.labels.intake._is_current", lambda intake, version: intake is not None)


def never_look_again(patch):
    """It shows only when a file comes late behind an ok, so the nights are healthy and such files many."""
    patch.setattr("tests.pipeline.events.FAR_ABOVE", (0.01,))
    patch.setattr(
        "tests.pipeline.events.WEIGHTS", {"night": 6, "answer": 6, "replace_pool": 4, "late_file": 1}
    )
    patch.setattr("cppol.pipeline.staleness.nights_to_read_again", lambda *given: frozenset())


def hold_nothing(patch):
    patch.setattr("cppol.scan.whole._doubts_about_rows", lambda *given: ())


def charge_every_line(patch):
    patch.setattr("cppol.requests.sheet_rows.Item", lambda charged, **fields: Item(**fields))


@pytest.mark.parametrize(
    ("plant", "message", "first_seed"),
    [
        (trust_the_score, "The truth is", 2),
        (read_each_sheet_once, "lost the answer", 0),
        (charge_every_line, "charged", 1),
        (never_look_again, "has not seen", 0),
        (hold_nothing, "is not all", 2),
    ],
)
def test_a_planted_fault_is_caught(tmp_path, monkeypatch, plant, message, first_seed):
    """The first seed catches it soon. The others serve if a change to the product alters the events."""
    plant(monkeypatch)
    with pytest.raises(AssertionError) as caught:  # noqa: PT012
        for seed in range(first_seed, first_seed + 8):
            live(tmp_path / str(seed), seed, 20)
    assert message in str(caught.value).splitlines()[0]


def test_an_ok_that_is_carried_past_a_missing_poll_is_caught(tmp_path, monkeypatch):
    """The nights are healthy, and many are then replaced by rows that are not. The first seed catches it."""
    monkeypatch.setattr("tests.pipeline.events.FAR_ABOVE", (0.01,))
    monkeypatch.setattr("tests.pipeline.events.WEIGHTS", {"night": 6, "answer": 6, "replace_pool": 4})
    monkeypatch.setattr("cppol.judge.screening._Screener.poll_again", lambda self, earlier: earlier)
    monkeypatch.setattr("cppol.verdict.alarms.unpolled", lambda *given: None)
    with pytest.raises(AssertionError, match="the judge would flag"):  # noqa: PT012
        for seed in range(2, 10):
            live(tmp_path / str(seed), seed, 20, "column")
