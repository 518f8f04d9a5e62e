"""How every cppol task runs: uncached, and retried only when a retry can help."""

from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar

from cppol.errors import TransientError
from tasks.progress import log_progress_to_prefect
from tasks.runtime import NO_CACHE, State, Task, quote, task

P = ParamSpec("P")
R = TypeVar("R")

log_progress_to_prefect()  # in every process that runs a task, so on workers too


def _may_pass(task: Task[..., Any], run: object, state: State[Any]) -> bool:
    return isinstance(state.data, TransientError)


def retried(name: str) -> Callable[[Callable[P, R]], Task[P, R]]:
    # The store decides what needs redoing. Prefect's cache would hash large arguments, and miss code changes.
    return task(
        name=name,
        retries=3,
        retry_delay_seconds=[1.0, 5.0, 20.0],
        retry_condition_fn=_may_pass,
        cache_policy=NO_CACHE,
        persist_result=False,
    )


def without_dependency_scan(step: Task[P, R]) -> Callable[P, R]:
    """Call a task without Prefect searching every value in its arguments for futures."""
    call: Callable[..., R] = step
    return lambda *args, **kwargs: call(*map(quote, args), **kwargs)
