"""Notices go out through Apprise. A receiver's URL is a secret, and a notice's text is only text."""

import hashlib
import logging
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from functools import cache
from typing import TYPE_CHECKING

from pydantic import SecretStr

from cppol.errors import CppolError, InputError
from cppol.records.ledger import Notice
from cppol.secrets import reveal

if TYPE_CHECKING:
    from apprise import NotifyBase

_NOTIFY_TYPES = {"request": "info", "verdict": "info", "failed": "failure"}  # the rest are warnings
# These carry text as it is. Any other service may be a chat that acts on mentions and links.
_VERBATIM = {"NotifyEmail", "NotifyJSON", "NotifyXML", "NotifyForm"}
# Chats differ in what they let one escape, and Apprise leaves titles alone, so look-alikes stand in.
_LOOK_ALIKES = str.maketrans(dict(zip("<>*`~|#", "‹›∗ˋ∼∣＃", strict=True)) | {"@": "@\u200b"})
_EMPHASIS = re.compile(r"(?<![^\W_])_|_(?![^\W_])")  # snake_case is safe
_CONTROL = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_TALKATIVE = ("apprise", "urllib3", "requests", "oauthlib")
_sending = ContextVar("sending", default=False)


def send(
    notice: Notice, urls: Sequence[SecretStr], behind: Sequence[Notice] = ()
) -> tuple[Notice, list[str]]:
    """Sends to each receiver that lacks the notice. Returns it with their receipts, and any problems.

    A receiver that has just failed to take a notice in `behind` is not tried: it may be slow to time out.
    """
    received, problems = list(notice.received), []
    for position, url in enumerate(urls, 1):
        if _digest(url) in received or any(_digest(url) not in other.received for other in behind):
            continue
        if problem := _attempt(position, url, notice):
            problems.append(problem)
        else:
            received.append(_digest(url))
    return notice.but(received=tuple(received)), problems


def is_delivered(notice: Notice, urls: Sequence[SecretStr]) -> bool:
    return all(_digest(url) in notice.received for url in urls)


def check_urls(urls: Sequence[SecretStr]) -> list[str]:
    """The problems that show without sending anything."""
    return [problem for position, url in enumerate(urls, 1) if (problem := _attempt(position, url, None))]


@cache
def _digest(url: SecretStr) -> str:
    # Of the config's own text, so "env:NAME" puts nothing secret in. Slow and short, so that for a URL
    # given outright a guess is costly and a match proves little.
    given = url.get_secret_value().strip().encode(errors="replace")
    return hashlib.scrypt(given, salt=b"cppol receiver", n=2**14, r=8, p=1, dklen=4).hex()


def _attempt(position: int, url: SecretStr, notice: Notice | None) -> str:
    import apprise

    name = f"receiver {position} of notify.urls"
    try:
        address = reveal(url)
        if scheme := re.match(r"[a-z][a-z0-9]{1,15}://", address, re.IGNORECASE):
            name += f" ({scheme[0]})"
        with _unlogged():
            services = apprise.Apprise()
            if not services.add(address) or not services:
                raise InputError("Apprise cannot use this URL; check its scheme and its parts")
            if notice and sum(not _deliver(notice, service) for service in services):
                raise CppolError("it refused the notice or was out of reach; the next run tries again")
    except CppolError as error:
        return f"{name}: {error}"
    except Exception as error:  # a plugin may raise anything, with the URL in its message
        return f"{name}: Apprise failed with {type(error).__name__}"
    return ""


def _deliver(notice: Notice, service: "NotifyBase") -> bool:
    import apprise

    title = _as_text(" ".join(notice.title.split()), service)
    body = _as_text(notice.body, service)
    kind = apprise.NotifyType(_NOTIFY_TYPES.get(notice.kind, "warning"))
    sender = apprise.Apprise(service)
    return bool(sender.notify(body, title, notify_type=kind, body_format=apprise.NotifyFormat.TEXT))


def _as_text(text: str, service: "NotifyBase") -> str:
    text = _CONTROL.sub("", text)
    if type(service).__name__ in _VERBATIM:
        return text
    return _EMPHASIS.sub("＿", text.translate(_LOOK_ALIKES)).replace("](", "]\u200b(")


def _outside_a_send(record: logging.LogRecord) -> bool:
    return not _sending.get()


@contextmanager
def _unlogged() -> Iterator[None]:
    """Drops what the libraries log about this send, which quotes URLs. Other threads log as before."""
    for name in list(logging.root.manager.loggerDict):
        if name.startswith(_TALKATIVE):
            logging.getLogger(name).addFilter(_outside_a_send)
    token = _sending.set(True)
    try:
        yield
    finally:
        _sending.reset(token)
