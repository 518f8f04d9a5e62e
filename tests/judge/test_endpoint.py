"""The client, against a mock on loopback."""

import datetime as dt
import sys
import threading
from email.utils import format_datetime
from itertools import count

import pytest
from pydantic import ValidationError

from cppol.config import Config
from cppol.config.judge import Judge
from cppol.inputs.guide import Entry, Guide
from cppol.judge import prompt
from cppol.judge.endpoint import Endpoint
from cppol.judge.protocol import Column, Question
from cppol.names import ClassIndex
from cppol.records.cells import ACCEPTED, GAP, NOVEL_LABEL
from cppol.store.folders import open_folder
from tests.services.language_model import KEY, TOKENS, Raw, mock_endpoint
from tests.services.receivers import free_port

CLASSES = ClassIndex(["refund", "login", "other"], catch_all=["other"], accepted=["greeting"])
LOCAL = "http://127.0.0.1:1/v1"


def questions(rows):
    return [Question(CLASSES, {"text": f"row {number}"}) for number in range(rows)]


@pytest.fixture
def endpoint(tmp_path):
    def make(url, **settings):
        assert url.startswith("http://127.0.0.1:")
        settings = Judge(url=url, model="mock", **settings)
        return Endpoint(settings, lambda classes: "Classify.", open_folder(str(tmp_path)), "replies/")

    return make


def test_calls_run_side_by_side_and_replies_keep_their_order(endpoint):
    together = threading.Barrier(8, timeout=60)

    def echo(row):
        together.wait()
        return row

    with mock_endpoint(echo) as mock:
        replies = endpoint(mock.url).ask(questions(24))
    assert replies == [(f"text: row {number}", TOKENS, False) for number in range(24)]


def test_an_answer_is_paid_for_once_by_another_process_and_by_a_row_with_the_same_text(endpoint):
    with mock_endpoint(lambda row: "refund") as mock:
        assert sum(reply.tokens for reply in endpoint(mock.url).ask(questions(5) * 2)) == 5 * TOKENS
        assert [reply.text for reply in endpoint(mock.url).ask(questions(7))] == ["refund"] * 7
    assert len(mock.seen) == 7


def test_a_stored_reply_that_is_damaged_is_asked_for_again(endpoint, tmp_path):
    with mock_endpoint(lambda row: "refund") as mock:
        endpoint(mock.url).ask(questions(1))
        next(tmp_path.glob("replies/*.json")).write_text("")
        assert endpoint(mock.url).ask(questions(1))[0].text == "refund"


def test_cells_are_cut_and_options_are_sent(endpoint):
    with mock_endpoint(lambda row: "refund") as mock:
        judge = endpoint(mock.url, max_characters=4, options={"max_tokens": 9})
        judge.ask([Question(CLASSES, {"text": "abcdefgh", "channel": "app"})])
    assert mock.seen[0].row == "text: abcd\nchannel: app"
    assert mock.seen[0].body["max_tokens"] == 9


@pytest.mark.parametrize("as_date", [False, True])
def test_every_call_waits_as_long_as_retry_after_says(endpoint, as_date):
    calls = count()

    def limited(row):
        later = format_datetime(dt.datetime.now(dt.UTC) + dt.timedelta(seconds=2), usegmt=True)
        return "login" if next(calls) else Raw(429, headers={"Retry-After": later if as_date else "1"})

    with mock_endpoint(limited) as mock:
        assert [reply.text for reply in endpoint(mock.url, parallel=1).ask(questions(3))] == ["login"] * 3
    assert mock.seen[1].time - mock.seen[0].time >= 0.99


def test_a_wait_beyond_the_nights_limit_is_not_begun(endpoint):
    with mock_endpoint(lambda row: Raw(429, headers={"Retry-After": "86400"})) as mock:
        replies = (judge := endpoint(mock.url)).ask(questions(100))
    assert {reply.text for reply in replies} == {None}
    assert len(mock.seen) <= 8
    assert "judge.max_minutes" in judge.problem


def test_a_passing_outage_is_tried_again(endpoint):
    calls = count()
    with mock_endpoint(lambda row: "login" if next(calls) > 1 else Raw(503)) as mock:
        assert (judge := endpoint(mock.url)).ask(questions(1))[0].text == "login"
    assert not judge.problem


def test_a_call_that_stalls_is_left_and_not_sent_again(endpoint):
    with mock_endpoint(lambda row: mock.stall() if row.endswith(" 1") else "login") as mock:
        replies = (judge := endpoint(mock.url, timeout_seconds=3)).ask(questions(3))
    assert [reply.text for reply in replies] == ["login", None, "login"]
    assert len(mock.seen) == 3
    assert "judge.timeout_seconds" in judge.problem


@pytest.mark.parametrize(
    ("raw", "problem"),
    [
        (Raw(500), "HTTP 500"),
        (Raw(429), "HTTP 429"),
        (Raw(429, headers={"Retry-After": "soon"}), "HTTP 429"),
        (Raw(429, headers={"Retry-After": "0.01"}), "HTTP 429"),
        (Raw(404), "judge.model"),
        (Raw(307, headers={"Location": "/v1/chat/completions"}), "HTTP 307"),
        (Raw(200, b"<html>Sign in</html>", {"Content-Type": "text/html"}), "no chat completion"),
        (Raw(200, b"{"), "no chat completion"),
        (Raw(200, b"[]"), "no chat completion"),
        (Raw(200, b'{"choices": []}'), "no chat completion"),
        (Raw(200, b'{"choices": [{"message": {"content": 3}}]}'), "no chat completion"),
    ],
)
def test_a_server_that_keeps_failing_is_given_up(endpoint, raw, problem):
    with mock_endpoint(lambda row: raw) as mock:
        replies = (judge := endpoint(mock.url)).ask(questions(300))
        assert judge.ask(questions(400)[300:]) == []
    assert 0 < len(replies) <= 16
    assert {reply.text for reply in replies} == {None}
    assert problem in judge.problem


def test_nothing_listens(endpoint):
    judge = endpoint(f"http://127.0.0.1:{free_port()}/v1")
    assert len(judge.ask(questions(100))) <= 16
    assert "could not be reached" in judge.problem


def test_a_row_that_is_refused_affects_no_other(endpoint):
    refusals = {"text: row 0": Raw(400), "text: row 1": None}
    with mock_endpoint(lambda row: refusals.get(row, "<think>Hm.</think>login")) as mock:
        assert [reply.text for reply in endpoint(mock.url).ask(questions(3))] == ["", "", "login"]


@pytest.mark.parametrize("value", ["wrong-s3cret", "s3cret\nwith a line", "s3cret-é", ""])
def test_a_wrong_key_is_named_and_never_repeated(endpoint, monkeypatch, value):
    monkeypatch.setenv("JUDGE_KEY", value)
    with mock_endpoint(lambda row: "login", KEY) as mock:
        replies = (judge := endpoint(mock.url, key="env:JUDGE_KEY")).ask(questions(100))
    assert len(mock.seen) <= 8
    assert not any(reply.text for reply in replies)
    assert ("judge.key" if value else "JUDGE_KEY is not set") in judge.problem
    assert "s3cret" not in judge.problem


def test_the_environments_own_openai_settings_are_not_sent(endpoint, monkeypatch):
    for name in ("API_KEY", "ADMIN_KEY", "ORG_ID", "PROJECT_ID"):
        monkeypatch.setenv(f"OPENAI_{name}", KEY)
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", f"Authorization: Bearer {KEY}\nX-Gateway-Key: {KEY}")
    monkeypatch.setenv("OPENAI_BASE_URL", LOCAL)
    with mock_endpoint(lambda row: "login") as mock:
        assert endpoint(mock.url).ask(questions(1))[0].text == "login"
    assert KEY not in str(mock.seen)


def test_the_key_is_sent(endpoint, monkeypatch):
    monkeypatch.setenv("JUDGE_KEY", KEY)
    with mock_endpoint(lambda row: "login", KEY) as mock:
        assert endpoint(mock.url, key="env:JUDGE_KEY").ask(questions(1))[0].text == "login"


def test_a_missing_extra_is_named(endpoint, monkeypatch):
    monkeypatch.setitem(sys.modules, "openai", None)
    assert (judge := endpoint(LOCAL)).ask(questions(1)) == []
    assert "cppol[judge]" in judge.problem


@pytest.mark.parametrize(
    ("text", "call"),
    [
        ("refund", (0, "refund", True)),
        ('**Label:** "Login."', (1, "login", True)),
        ('{"label": "refund"}', (0, "refund", True)),
        ("Crypto wallet", (NOVEL_LABEL, "crypto_wallet", True)),
        ("other", (NOVEL_LABEL, "", True)),
        ("greeting", (ACCEPTED, "greeting", True)),
        ("?", (GAP, "", True)),
        ("", (GAP, "", False)),
        ("I'm sorry, but I can't help with that.", (GAP, "", False)),
        ("This row is plainly about something else entirely", (GAP, "", False)),
    ],
)
def test_how_a_reply_is_read(text, call):
    assert prompt.read(text, CLASSES) == call


def test_the_prompt_has_the_guide_and_no_catch_all():
    guide = Guide({"refund": Entry("Money back", ("Where is my refund?",))})
    listed = prompt.instructions(CLASSES, ("greeting",), guide).partition("The classes:\n")[2]
    assert listed == "- refund: Money back\n  Example: Where is my refund?\n- login\n- greeting"


def test_a_column_has_no_answer_where_it_is_blank():
    asked = [Question(CLASSES, {"llm": text}) for text in ("refund", " ", "NULL", "?")]
    assert [reply.text for reply in Column("llm").ask(asked)] == ["refund", None, None, "?"]


@pytest.mark.parametrize(
    ("judge", "show", "message"),
    [
        ({}, ["text"], "needs column"),
        ({"url": LOCAL}, ["text"], "url and model"),
        ({"column": "llm", "url": LOCAL}, ["text"], "column or an endpoint"),
        ({"url": LOCAL, "model": "m", "key": "s3cret"}, ["text"], "env:NAME"),
        ({"url": "http://me:s3cret@127.0.0.1:1/v1", "model": "m"}, ["text"], "url"),
        ({"url": f"{LOCAL}?key=s3cret", "model": "m"}, ["text"], "url"),
        ({"url": LOCAL, "model": "m", "options": {"messages": []}}, ["text"], "cannot set messages"),
        ({"url": LOCAL, "model": "m"}, [], "data.show, which is empty"),
        ({"column": "llm"}, ["text", "LLM"], "must not see"),
    ],
)
def test_settings_that_are_refused(judge, show, message):
    with pytest.raises(ValidationError, match=message) as error:
        Config(name="test", data={"anchor_sampling": "random", "show": show}, judge=judge)
    assert "s3cret" not in str(error.value)
