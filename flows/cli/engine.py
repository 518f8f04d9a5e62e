"""Start a night through Prefect, or directly."""

import datetime as dt
from contextlib import AbstractContextManager

from cppol import environment
from cppol.pipeline.monitor import locked
from cppol.pipeline.runs import run_night
from cppol.pipeline.steps import Steps
from cppol.views.outcome import Outcome


def start_prefect() -> None:
    environment.set_defaults(environment.QUIET_PREFECT)
    from flows import api

    api.connect()


def through_prefect() -> AbstractContextManager[None]:
    """Inside this, a server that goes away is a message, not a traceback."""
    start_prefect()
    from flows import api

    return api.explained()


def run_one_night(location: str, night: dt.date, direct: bool, redo: bool) -> Outcome:
    if direct:
        with locked(location) as monitor:
            return run_night(monitor, night, Steps(), redo=redo).outcome(night)
    with through_prefect():
        from flows.nightly import nightly

        return nightly(location, night, redo=redo)
