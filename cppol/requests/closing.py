"""Calling requests off: by hand, or because the model has changed."""

import datetime as dt
from collections.abc import Sequence
from typing import Literal

from cppol.errors import InputError
from cppol.store.store import Store


def close_requests(store: Store, ids: Sequence[str], status: Literal["cancelled", "expired"]) -> Store:
    """Their unanswered rows go back to the budget. Answers that still arrive count as usual."""
    known = {request.id: request for request in store.manifest.requests}
    for name in ids:
        if name not in known:
            raise InputError(f"There is no request {name!r}. `cppol requests` lists them.")
        if known[name].status != "open":
            raise InputError(f"The request {name} is already {known[name].status}.")
        store = store.with_request(known[name].but(status=status, closed=max(store.manifest.nights)))
    return store


def close_outdated(store: Store, today: dt.date) -> Store:
    """Cancel the sheets that seek what an earlier model lacked. Random rows still measure their nights."""
    briefs, nights = store.manifest.briefs(last=today), store.manifest.nights
    for request in store.manifest.requests:
        seeks = request.status == "open" and request.purpose not in ("audit", "follow-up")
        if (
            seeks
            and request.night <= today
            and briefs[-1].class_keys.isdisjoint(nights[request.night].brief.class_keys)
        ):
            store = store.with_request(
                request.but(why=f"{request.why} Cancelled: the model's classes have changed.")
            )
            store = close_requests(store, [request.id], "cancelled")
    return store
