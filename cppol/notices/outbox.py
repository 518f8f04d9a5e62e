"""Sends the committed notices, and notes each receipt."""

from collections.abc import Sequence

from pydantic import SecretStr

from cppol.notices import send
from cppol.records.ledger import Notice
from cppol.store.store import Store

_OUTBOX_SIZE = 200


def send_outbox(store: Store, urls: Sequence[SecretStr]) -> tuple[Store, list[str]]:
    """A notice stays in the outbox until every receiver has it."""
    waiting, tried, problems = [], list[Notice](), []
    unwritten = {f"request:{r.id}" for r in store.manifest.requests if not r.delivered}
    for notice in store.manifest.outbox:
        if notice.key not in unwritten:
            notice, failed = send.send(notice, urls, behind=tried)
            problems += failed
            tried.append(notice)
        if not send.is_delivered(notice, urls):
            waiting.append(notice)
    return store.but(outbox=tuple(waiting[-_OUTBOX_SIZE:])), problems
