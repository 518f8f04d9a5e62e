"""The labeling flow: size and draw the requests that a night calls for."""

import datetime as dt
from collections.abc import Callable
from typing import Any

from cppol.config import Config
from cppol.store.store import Store
from cppol.views.night import NightView
from cppol.views.outcome import Outcome
from flows.crashes import notify_of_crash
from flows.steps import TASKS, InFlow, log_result
from tasks import graph
from tasks.publish import slug
from tasks.runtime import flow


@flow(name="labeling", persist_result=False, on_crashed=[notify_of_crash])
def labeling(monitor: str, date: dt.date | None = None) -> Outcome:
    """Take answers in now, and open what a stored night then calls for; the newest by default."""
    with graph.new_graph():
        result = InFlow(monitor).answer(date=date, ask=True)
    log_result([NightView.of_record(result.record)], result.problems)
    return result


@flow(name="labeling", persist_result=False, validate_parameters=False)
def _labeling_within_a_night(date: dt.date, request: Callable[[], Store]) -> Store:
    with graph.new_graph():
        return request()


def as_subflow(store: Store, config: Config, date: dt.date, today: dt.date) -> Store:
    """The night's requests are part of its commit, so the subflow works on the uncommitted store."""
    # Prefect sends a flow's parameters to its server. Behind a function, the config's secrets stay here.
    subflow: Any = _labeling_within_a_night.with_options(flow_run_name=f"{slug(config.name)}-labels-{date}")
    state = subflow(
        date,
        lambda: TASKS.request_labels(store, config, date, today),
        wait_for=graph.upstream(),
        return_state=True,
    )
    # Prefect draws an edge only from a task run's id, and knows a subflow by its own.
    state.state_details.task_run_id = state.state_details.flow_run_id
    graph.finished([state])
    result: Store = state.result()
    return result
