"""Sends the committed notices, and notes each receipt."""

from collections.abc import Sequence

from pydantic import SecretStr

from cppol.store.store import Store
from cppol.views.notices import send

_OUTBOX_SIZE = 200


def send_outbox(store: Store, urls: Sequence[SecretStr]) -> tuple[Store, list[str]]:
    """A notice stays in the outbox until every receiver has it."""
    outbox = store.manifest.outbox
    unwritten = {f"request:{r.id}" for r in store.manifest.requests if not r.delivered}
    ready = [notice for notice in outbox if notice.key not in unwritten]
    sent, problems = send.send(ready, urls)
    receipts = dict(zip(ready, sent, strict=True))
    waiting = [now for old in outbox if not send.is_delivered(now := receipts.get(old, old), urls)]
    return store.but(outbox=tuple(waiting[-_OUTBOX_SIZE:])), problems
