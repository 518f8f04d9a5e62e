"""Start a night through Prefect, or directly."""

from contextlib import AbstractContextManager

from cppol import environment


def start_prefect() -> None:
    environment.set_defaults(environment.QUIET_PREFECT)
    from flows import api

    api.connect()


def through_prefect() -> AbstractContextManager[None]:
    """Inside this, a server that goes away is a message, not a traceback."""
    start_prefect()
    from flows import api

    return api.explained()
