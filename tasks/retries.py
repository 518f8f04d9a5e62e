"""How every cppol task runs: uncached, and retried only when a retry can help."""

from collections.abc import Callable
from functools import wraps
from typing import Any, ParamSpec, TypeVar

from cppol.errors import TransientError, fit_for_a_log
from tasks.blocks import allow_blocks
from tasks.progress import log_progress_to_prefect
from tasks.runtime import NO_CACHE, State, Task, task

P = ParamSpec("P")
R = TypeVar("R")

log_progress_to_prefect()  # in every process that runs a task, so on workers too
allow_blocks()


def _may_pass(task: Task[..., Any], run: object, state: State[Any]) -> bool:
    return isinstance(state.data, TransientError)


def retried(name: str) -> Callable[[Callable[P, R]], Task[P, R]]:
    # The store decides what needs redoing. Prefect's cache would hash large arguments, and miss code changes.
    as_task = task(
        name=name,
        retries=3,
        retry_delay_seconds=[1.0, 5.0, 20.0],
        retry_condition_fn=_may_pass,
        cache_policy=NO_CACHE,
        persist_result=False,
    )

    def decorate(function: Callable[P, R]) -> Task[P, R]:
        @wraps(function)
        def step(*args: P.args, **kwargs: P.kwargs) -> R:
            with fit_for_a_log():  # as a decorator it could not be pickled for Dask
                return function(*args, **kwargs)

        return as_task(step)

    return decorate
