"""Calling requests off by hand."""

from collections.abc import Sequence
from typing import Literal

from cppol.errors import InputError
from cppol.pipeline.monitor import Monitor
from cppol.pipeline.restate import advise


def close_requests(monitor: Monitor, ids: Sequence[str], status: Literal["cancelled", "expired"]) -> Monitor:
    """Their unanswered rows go back to the budget. Answers that still arrive count as usual."""
    known = {request.id: request for request in monitor.store.manifest.requests}
    for name in ids:
        if name not in known:
            raise InputError(f"There is no request {name!r}. `cppol requests` lists them.")
        if known[name].status != "open":
            raise InputError(f"The request {name} is already {known[name].status}.")
        newest = max(monitor.store.manifest.nights)
        monitor = monitor.with_store(
            monitor.store.with_request(known[name].but(status=status, closed=newest))
        )
        monitor = advise(advise(monitor, known[name].night), newest)
    return monitor
