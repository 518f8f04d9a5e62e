"""Notices go out through Apprise. A receiver's URL is a secret, and a notice's text is only text."""

import hashlib
import logging
import re
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import cache
from time import monotonic
from typing import TYPE_CHECKING

from pydantic import SecretStr

from cppol import phrases
from cppol.errors import InputError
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
_SLOW_SECONDS = 2  # Apprise's time-outs start at 4
_sending = ContextVar("sending", default=False)


def send(notices: Sequence[Notice], urls: Sequence[SecretStr]) -> tuple[list[Notice], list[str]]:
    """Sends each receiver the notices that it lacks. Returns them with their receipts, and any problems."""
    sent, problems = list(notices), []
    for position, url in enumerate(urls, 1):
        lacking = {place: n for place, n in enumerate(sent) if _digest(url) not in n.received}
        if not lacking:
            continue
        try:
            receiver = _Receiver(position, url)
        except InputError as error:
            problems.append(str(error))
            continue
        for place in receiver.take_all(lacking):
            notice = lacking.pop(place)
            sent[place] = notice.but(received=(*notice.received, _digest(url)))
        if lacking:
            problems.append(
                f"{receiver.name} refused {phrases.plural(len(lacking), 'notice')}, or was out of reach. "
                f'The oldest is "{lacking[min(lacking)].title}".'
            )
    return sent, problems


def is_delivered(notice: Notice, urls: Sequence[SecretStr]) -> bool:
    return all(_digest(url) in notice.received for url in urls)


def check_urls(urls: Sequence[SecretStr]) -> list[str]:
    """The problems that show without sending anything."""
    problems = []
    for position, url in enumerate(urls, 1):
        try:
            _Receiver(position, url)
        except InputError as error:
            problems.append(str(error))
    return problems


@cache
def _digest(url: SecretStr) -> str:
    # Of the config's own text, so "env:NAME" puts nothing secret in. Slow and short, so that for a URL
    # given outright a guess is costly and a match proves little.
    given = url.get_secret_value().strip().encode(errors="replace")
    return hashlib.scrypt(given, salt=b"cppol receiver", n=2**14, r=8, p=1, dklen=4).hex()


class _Receiver:
    """One entry of notify.urls. Its messages leave out the URL, which a plugin's errors may hold."""

    def __init__(self, position: int, url: SecretStr) -> None:
        import apprise

        self.name = f"receiver {position} of notify.urls"
        try:
            self._address = address = reveal(url)
            if scheme := re.match(r"[a-z][a-z0-9]{1,15}://", address, re.IGNORECASE):
                self.name += f" ({scheme[0]})"
            with _unlogged():
                if not (services := apprise.Apprise()).add(address) or not services:
                    raise InputError("Apprise cannot use this URL; check its scheme and its parts")
        except Exception as error:
            cause = error if isinstance(error, InputError) else f"Apprise failed with {type(error).__name__}"
            raise InputError(f"{self.name}: {cause}") from None

    def take_all(self, notices: Mapping[int, Notice]) -> list[int]:
        """Sends the notices, oldest first, and returns the keys of those that arrived.

        Apprise does not say whether a receiver is dead or has refused one notice. A quick failure costs
        nothing, so the next notice is tried. After a slow one the newest is, and if that is slow too the
        receiver is left until the next run.
        """
        queue, taken, slow = deque(notices), [], 0
        while queue and slow < 2:
            key = queue.pop() if slow else queue.popleft()
            start = monotonic()
            if self._take(notices[key]):
                taken.append(key)
                slow = 0
            elif monotonic() - start > _SLOW_SECONDS:
                slow += 1
        return taken

    def _take(self, notice: Notice) -> bool:
        import apprise

        with _unlogged(), suppress(Exception):  # a plugin may raise anything
            # Made anew, since a service pauses between two sends, and that would pass for a time-out.
            sent = [_deliver(notice, service) for service in apprise.Apprise(self._address)]
            return bool(sent) and all(sent)
        return False


def _deliver(notice: Notice, service: "NotifyBase") -> bool:
    import apprise

    title = _as_text(" ".join(notice.title.split()), service)
    body = _as_text(notice.body, service)
    kind = apprise.NotifyType(_NOTIFY_TYPES.get(notice.kind, "warning"))
    if service.overflow_mode == apprise.OverflowMode.UPSTREAM:  # a service refuses what is over its limit
        service.overflow_mode = apprise.OverflowMode.TRUNCATE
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
