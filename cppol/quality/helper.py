"""Great Expectations in a process of its own, so that its long import runs beside the scan.

Python imports on one thread at a time, so a thread would gain nothing.
"""

import multiprocessing
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from importlib import import_module
from typing import Any, TypeVar

from cppol import environment

Result = TypeVar("Result")
_PIPE: ContextVar[Any] = ContextVar("helper", default=None)


@contextmanager
def started() -> Iterator[None]:
    """Within this, `call` uses the helper. It ends when its input does, so it cannot outlive a crash.

    On Linux it is a fork, which has pandas already. So start it before any thread, lock or connection.
    """
    context: Any = multiprocessing.get_context("fork" if sys.platform == "linux" else "spawn")
    ours, theirs = context.Pipe()
    with ours, theirs:
        (process := context.Process(target=_serve, args=(theirs, ours))).start()
        theirs.close()
        token = _PIPE.set(ours)
        try:
            yield
        finally:
            _PIPE.reset(token)
            process.kill()
            process.join()


def wake() -> None:
    """Starts the import. Until then the helper is idle, so a run with nothing to scan does not pay for it."""
    with suppress(OSError):
        if pipe := _PIPE.get():
            pipe.send(None)


def call(function: Callable[..., Result], *arguments: Any) -> Result:
    """If the helper fails, the call is made here, where its error can be seen."""
    with suppress(OSError, EOFError):
        if pipe := _PIPE.get():
            pipe.send((function, arguments))
            result: Result = pipe.recv()
            return result
    return function(*arguments)


def _serve(pipe: Any, other_end: Any) -> None:
    other_end.close()
    for stream in (1, 2):
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream)
    if os.name == "posix":  # or the locks that its libraries make are reported as leaked when it is killed
        multiprocessing.set_start_method("fork", force=True)
    environment.collect_garbage_rarely()
    environment.set_defaults(environment.GREAT_EXPECTATIONS)
    while True:
        if asked := pipe.recv():
            pipe.send(asked[0](*asked[1]))
        else:
            with environment.importing():
                import_module("great_expectations")
