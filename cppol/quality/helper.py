"""Great Expectations in a process of its own, so that its long import runs beside the scan.

Python imports on one thread at a time, so a thread would gain nothing.
"""

import pickle
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, TypeVar

Result = TypeVar("Result")
_RUNNING: ContextVar["subprocess.Popen[bytes] | None"] = ContextVar("helper", default=None)


@contextmanager
def started() -> Iterator[None]:
    """Within this, `call` uses the helper. It ends when its input does, so it cannot outlive a crash."""
    start = f"import sys; sys.path[:] = sys.argv[1:]; from {__name__} import serve; serve()"
    command, pipe = [sys.executable, "-c", start, *sys.path], subprocess.PIPE
    with subprocess.Popen(command, bufsize=0, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL) as process:
        token = _RUNNING.set(process)
        try:
            yield
        finally:
            _RUNNING.reset(token)
            process.kill()


def call(function: Callable[..., Result], *arguments: Any) -> Result:
    """If the helper fails, the call is made here, where its error can be seen."""
    if (process := _RUNNING.get()) and process.stdin and process.stdout:
        try:
            with open(process.stdin.fileno(), "wb", closefd=False) as pipe:
                pickle.dump((function, arguments), pipe)
            with open(process.stdout.fileno(), "rb", closefd=False) as answer:
                result: Result = pickle.load(answer)
        except (OSError, EOFError, pickle.UnpicklingError):
            _RUNNING.set(None)
        else:
            return result
    return function(*arguments)


def serve() -> None:
    answers, sys.stdout = sys.stdout.buffer, sys.stderr
    from cppol import environment

    environment.collect_garbage_rarely()
    environment.set_defaults(environment.GREAT_EXPECTATIONS)
    import great_expectations  # noqa: F401

    while True:
        function, arguments = pickle.load(sys.stdin.buffer)
        pickle.dump(function(*arguments), answers)
        answers.flush()
