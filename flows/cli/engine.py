"""Start a night through Prefect, or directly."""

import datetime as dt
import os

from cppol.errors import CppolError
from cppol.steps import order
from cppol.steps.outcome import Outcome, outcome
from cppol.steps.table import Steps


def start_prefect() -> None:
    """Keep Prefect's log, tracebacks and all, in its server, so that the terminal shows cppol's words."""
    os.environ.setdefault("PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL", "CRITICAL")
    import tasks.environment  # noqa: F401

    from prefect import get_client

    try:
        with get_client(sync_client=True) as client:
            error = client.api_healthcheck()
    except RuntimeError as failure:
        error = failure
    if error:
        raise CppolError(
            f"Cannot reach Prefect ({type(error).__name__}). Check PREFECT_API_URL, or add --direct."
        )


def run_one_night(location: str, night: dt.date, direct: bool) -> Outcome:
    if direct:
        with order.locked(location) as monitor:
            return outcome(order.run_night(monitor, night, Steps()), night)
    start_prefect()
    from flows.nightly import nightly

    return nightly(location, night)
