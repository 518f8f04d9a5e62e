"""Calls to another system: each ends in time, and is tried again after an outage."""

import random
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from typing import TypeVar

from cppol.errors import TransientError

Result = TypeVar("Result")
ATTEMPTS = 3
_BACKOFF_SECONDS = 0.5


class NoAnswerError(TransientError):
    """A call took too long. It is not repeated at once, since the first may still be running."""


def within(seconds: float, call: Callable[[], Result], too_late: str) -> Result:
    """The call's result, or NoAnswerError with that message. The call is then left to end by itself."""
    outcome: Future[Result] = Future()

    def run() -> None:
        try:
            outcome.set_result(call())
        except BaseException as error:
            outcome.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    if not wait([outcome], seconds).done:
        raise NoAnswerError(too_late)
    return outcome.result()


def retried(call: Callable[[], Result], attempts: int = ATTEMPTS) -> Result:
    """Repeats the call after a TransientError, but not after one of its narrower kinds."""
    for attempt in range(1, attempts):
        try:
            return call()
        except TransientError as error:
            if type(error) is not TransientError:
                raise
        time.sleep(random.SystemRandom().uniform(0, _BACKOFF_SECONDS * 2**attempt))
    return call()
