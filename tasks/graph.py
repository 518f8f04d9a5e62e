"""Gives a run's graph its edges. Each step works on what the last one made, so it comes after that one."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, ParamSpec, TypeVar

from tasks.runtime import State, Task, quote

P = ParamSpec("P")
R = TypeVar("R")

_LAST: ContextVar[list[State[Any]]] = ContextVar("last steps")


@contextmanager
def new_graph() -> Iterator[None]:
    token = _LAST.set([])
    try:
        yield
    finally:
        _LAST.reset(token)


def upstream() -> list[State[Any]]:
    return list(_LAST.get([]))


def finished(states: Sequence[State[Any]]) -> None:
    """A failed step is left out, or Prefect would hold back the next night of a backfill."""
    if all(state.is_completed() for state in states):
        # A result may be large or hold secrets, and these states travel to Dask's workers.
        _LAST.get([])[:] = [state.model_copy(update={"data": True}) for state in states]


def as_step(step: Task[P, R]) -> Callable[P, R]:
    """Calls a task after the last step, and without Prefect searching its large arguments for futures."""
    task: Callable[..., State[R]] = step

    def call(*args: P.args, **kwargs: P.kwargs) -> R:
        state = task(*map(quote, args), **kwargs, wait_for=upstream(), return_state=True)
        finished([state])
        result: Any = state.result()
        return result  # type: ignore[no-any-return]

    return call
