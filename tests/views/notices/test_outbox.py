"""A queue of notices, and receivers that refuse some or all of them."""

import itertools

import pytest
from pydantic import SecretStr

from cppol.records.ledger import Notice
from cppol.store.folders import open_folder
from cppol.store.store import Store
from cppol.views.notices import send
from cppol.views.notices.outbox import send_outbox
from tests.monitors import Site, cppol
from tests.services.receivers import SECRET, http_receiver


@pytest.fixture
def receiver():
    with http_receiver() as receiver:
        yield receiver


def seconds_a_send(monkeypatch, seconds):
    monkeypatch.setattr(send, "monotonic", itertools.count(step=seconds).__next__, raising=False)


def queued(folder, titles):
    notices = [Notice(key=title, kind="verdict", title=title, body="-") for title in titles]
    return Store.open(open_folder(str(folder))).but(outbox=tuple(notices))


def titles(receiver):
    return [message["title"] for message in receiver.messages]


@pytest.mark.parametrize(
    ("seconds", "queue", "arrived"),
    [
        (0, ["bad 1", "bad 2", "bad 3", "ok", "breach", "bad 4"], ["ok", "breach"]),
        (4, ["bad 1", "bad 2", "ok", "breach"], ["breach", "ok"]),
    ],
)
def test_a_refused_notice_holds_back_no_other(tmp_path, receiver, monkeypatch, seconds, queue, arrived):
    seconds_a_send(monkeypatch, seconds)
    store, receiver.refused = queued(tmp_path, queue), "bad"
    for _ in range(2):
        store, (problem,) = send_outbox(store, [SecretStr(receiver.url)])
        assert titles(receiver) == arrived
        assert [notice.title for notice in store.manifest.outbox] == [t for t in queue if "bad" in t]
    assert '"bad 1"' in problem


def test_a_dead_receiver_costs_two_time_outs_and_gets_everything_later(tmp_path, receiver, monkeypatch):
    seconds_a_send(monkeypatch, 4)
    with http_receiver() as dead:
        urls, dead.failing = [SecretStr(dead.url), SecretStr(receiver.url)], True
        store, problems = send_outbox(queued(tmp_path, "abcdef"), urls)
        assert (dead.attempts, len(problems), titles(receiver)) == (2, 1, list("abcdef"))
        dead.failing = False
        store, problems = send_outbox(store, urls)
    assert (titles(dead), receiver.attempts, store.manifest.outbox, problems) == (list("abcdef"), 6, (), [])


def test_a_breach_gets_past_a_request_that_is_always_refused(tmp_path, receiver):
    site, receiver.refused = Site(tmp_path, notify={"urls": [receiver.url]}), "request"
    site.add_day(1, 0.3, anchors=150, pool=400)
    assert "request" in site.try_run(1).err
    assert titles(receiver) == ["cppol test: night 2026-03-01 is breach"]


def test_check_sends_a_test_notice_only_on_request(tmp_path, receiver):
    site = Site(tmp_path)
    site.add_day(1, anchors=150, pool=400)
    assert "notify.urls" in cppol("check", tmp_path, "--notify").err
    site.configure(notify={"urls": [receiver.url]})
    site.command("check")
    assert receiver.attempts == 0
    site.command("check", "--notify")
    assert titles(receiver) == ["cppol test: a test notice"]
    receiver.failing = True
    result = cppol("check", tmp_path, "--notify")
    assert (result.status, "receiver 1" in result.err, SECRET in result.err) == (1, True, False)
