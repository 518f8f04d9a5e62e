import logging
import re
import socket
from contextlib import nullcontext
from pathlib import Path

import pytest
import requests
from pydantic import SecretStr

from cppol.errors import InputError
from cppol.records.ledger import Notice
from cppol.secrets import reveal
from cppol.views.notices import send as notify
from cppol.views.notices.send import check_urls, is_delivered
from tests.services.receivers import SECRET, free_port, http_receiver, smtp_receiver

NOTICE = Notice(
    key="k", kind="request", title="intents: 320 rows", body="The sheet is requests/a_b.csv.\nÉté"
)
HOSTILE = "<!channel> <@U1> @everyone <at>Ann</at> <b>x</b> [pay](http://example.com) **loud** `code` _a_"


@pytest.fixture(autouse=True)
def loopback_only(monkeypatch):
    look_up = socket.getaddrinfo

    def guarded(host, *args, **kwargs):
        assert host == "127.0.0.1"
        return look_up(host, *args, **kwargs)

    monkeypatch.setattr(socket, "getaddrinfo", guarded)


def send(notice, urls):
    (sent,), problems = notify.send([notice], urls)
    return sent, problems


def urls(*given):
    return [SecretStr(url) for url in given]


def test_http_and_mail_get_the_text_as_it_is():
    with http_receiver() as web, smtp_receiver() as mail:
        sent, problems = send(NOTICE, urls(web.url, mail.url))
    assert problems == []
    assert is_delivered(sent, urls(mail.url, web.url))
    assert not is_delivered(NOTICE, urls(web.url))
    assert [(got["title"], got["message"]) for got in web.messages] == [(NOTICE.title, NOTICE.body)]
    assert mail.messages[0]["Subject"] == NOTICE.title
    assert mail.messages[0].get_body(["plain"]).get_content().splitlines() == NOTICE.body.splitlines()


@pytest.mark.parametrize("flaky_receiver", [http_receiver, smtp_receiver])
def test_a_retry_reaches_only_the_receiver_that_failed(flaky_receiver):
    with http_receiver() as steady, flaky_receiver() as flaky:
        both = urls(steady.url, flaky.url)
        flaky.failing = True
        sent, problems = send(NOTICE, both)
        assert not is_delivered(sent, both)
        assert len(problems) == 1
        assert problems[0].startswith(f"receiver 2 of notify.urls ({flaky.url.split('127')[0]})")

        flaky.failing = False
        sent, problems = send(Notice.model_validate_json(sent.model_dump_json()), both[::-1])
        assert (problems, is_delivered(sent, both)) == ([], True)
        assert (len(steady.messages), len(flaky.messages)) == (1, 1)


def test_a_receiver_listed_twice_gets_one_copy():
    with http_receiver() as web:
        send(NOTICE, urls(web.url, web.url))
    assert len(web.messages) == 1


@pytest.mark.parametrize(
    "bad", ["", SECRET, f"nope://{SECRET}", "json://", f"json://[{SECRET}", "env:CPPOL_UNSET"]
)
def test_a_bad_url_is_a_problem_and_stops_no_other(bad):
    with http_receiver() as web:
        (problem,) = check_urls(urls(bad, web.url))
        assert web.messages == []
        assert send(NOTICE, urls(bad, web.url))[1] == [problem]
    assert len(web.messages) == 1
    assert problem.startswith("receiver 1 ")
    assert SECRET not in problem


def _everything_told(caplog, capfd):
    with http_receiver() as web, http_receiver() as down, smtp_receiver() as mail, caplog.at_level(1):
        down.failing = True
        closed = f"json://user:{SECRET}@127.0.0.1:{free_port()}/{SECRET}"
        sent, problems = send(NOTICE, urls(web.url, down.url, mail.url, closed, f"nope://{SECRET}"))
    assert len(problems) == 3
    ours = [record.getMessage() for record in caplog.records if record.name != "mail.log"]  # the receiver's
    return repr([ours, capfd.readouterr(), problems, sent])


def test_no_url_reaches_a_log_a_problem_or_the_record(caplog, capfd):
    assert SECRET not in _everything_told(caplog, capfd)
    logging.getLogger("urllib3.connectionpool").warning("someone else's request")
    assert "someone else's request" in caplog.text


def test_the_libraries_do_log_urls_when_let(caplog, capfd, monkeypatch):
    monkeypatch.setattr(notify, "_unlogged", nullcontext)
    assert SECRET in _everything_told(caplog, capfd)


def test_the_receipt_of_a_variable_says_nothing_of_its_value(monkeypatch):
    receipts = set()
    for _ in range(2):
        with http_receiver() as web:
            monkeypatch.setenv("CPPOL_HOOK", web.url + "\n")
            receipts |= set(send(NOTICE, urls("env:CPPOL_HOOK"))[0].received)
        assert len(web.messages) == 1
    assert len(receipts) == 1


def test_mail_has_no_markup_and_no_header_from_the_text():
    notice = NOTICE.but(title="x\r\nBcc: spy@example.com\u2028Cc: spy@example.com\ud800", body=HOSTILE)
    with smtp_receiver() as mail:
        assert send(notice, urls(mail.url))[1] == []
    (message,) = mail.messages
    assert (message["Bcc"], message["Cc"]) == (None, None)
    assert message["Subject"] == "x Bcc: spy@example.com Cc: spy@example.com"
    assert all(
        "<b>" not in part.get_content() for part in message.walk() if part.get_content_subtype() == "html"
    )
    assert HOSTILE in message.get_body(["plain"]).get_content()


DISCORD = f"discord://{'1' * 18}/{'a' * 64}"
CHATS = {
    "slack": "slack://T1JJ3T3L2/A1BRTD4JD/TIiajkdnlazkcOXrIdevi7FQ",
    "slack blocks": "slack://T1JJ3T3L2/A1BRTD4JD/TIiajkdnlazkcOXrIdevi7FQ?blocks=yes",
    "discord": DISCORD,
    "discord embeds": f"{DISCORD}?format=markdown",
    "telegram": "tgram://123456789:abcdefg_hijklmnop/100",
    "telegram markdown": "tgram://123456789:abcdefg_hijklmnop/100?format=markdown",
    "mattermost": "mmost://127.0.0.1/token",
    "teams": "workflows://127.0.0.1/workflow/signature",
}


def _texts(payload):
    if isinstance(payload, dict):
        payload = list(payload.values())
    return (
        [text for part in payload for text in _texts(part)] if isinstance(payload, list) else [str(payload)]
    )


def _posted(chat, notice, monkeypatch, addresses=None):
    """What Apprise's own plugin posts, with the service's address swapped for a receiver's."""
    url = CHATS.get(chat, chat)
    with http_receiver() as web:
        send_request = requests.Session.send

        def to_loopback(session, request, **options):
            if addresses is not None:
                addresses.append(request.url)
            request.url = f"http://127.0.0.1:{web.port}/"
            return send_request(session, request, **options)

        monkeypatch.setattr(requests.Session, "send", to_loopback)
        assert send(notice, urls(url))[1] == []
    return "\n".join(_texts(web.messages))


@pytest.mark.parametrize("chat", CHATS)
@pytest.mark.parametrize("field", ["title", "body"])
def test_a_chat_gets_no_mention_link_or_markup(chat, field, monkeypatch):
    posted = _posted(chat, NOTICE.but(**{field: HOSTILE}), monkeypatch)
    assert "everyone" in posted
    for active in ["<!channel", "<@", "@everyone", "<at>", "<b>x", "](", "*loud", "`", "_a_"]:
        assert active not in posted


@pytest.mark.parametrize("chat", CHATS)
def test_a_path_can_be_copied_from_a_chat(chat, monkeypatch):
    posted = _posted(chat, NOTICE.but(body="See requests/2026-03-01_audit.csv"), monkeypatch)
    assert "requests/2026-03-01_audit.csv" in posted.replace("\\-", "-").replace("\\_", "_").replace(
        "\\.", "."
    )
    assert "\\\\" not in posted


def test_reveal(monkeypatch):
    monkeypatch.setenv("CPPOL_TOKEN", " abc\n")
    assert reveal(SecretStr("env:CPPOL_TOKEN")) == reveal(SecretStr("abc")) == "abc"
    monkeypatch.setenv("CPPOL_TOKEN", "")
    with pytest.raises(InputError, match="CPPOL_TOKEN"):
        reveal(SecretStr("env:CPPOL_TOKEN"))
    with pytest.raises(InputError) as raised:
        reveal(SecretStr(f"env:json://{SECRET}"))
    assert SECRET not in str(raised.value)


def test_a_long_body_is_cut_to_the_services_limit(monkeypatch):
    posted = _posted("discord", NOTICE.but(body="word " * 1000), monkeypatch)
    assert 1500 < posted.count("word") * 5 <= 2000


def test_the_manuals_teams_url_posts_to_the_current_address(monkeypatch):
    manual = (Path(__file__).parents[3] / "docs/reference/operations.md").read_text()
    addresses = []
    _posted(re.search(r"\| Teams \|.*`(.+)`", manual)[1], NOTICE, monkeypatch, addresses)
    assert "/powerautomate/automations/direct/workflows/" in addresses[0]
