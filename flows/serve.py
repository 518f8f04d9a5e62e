"""Serve a monitor's deployments from this process."""

import contextlib
import tempfile

from cppol.errors import InputError
from cppol.pipeline.monitor import open_monitor
from flows import api
from flows.backfill import backfill
from flows.labeling import labeling
from flows.nightly import nightly
from tasks.publish import slug
from tasks.runtime import Cron, EntrypointType, RunnerDeployment, serve


def serve_monitor(location: str) -> None:
    monitor = open_monitor(location)
    config = monitor.config
    try:
        schedule = Cron(config.schedule.cron, timezone=config.timezone)
    except ValueError as error:
        raise InputError(f"schedule.cron in {monitor.folder.location('cppol.toml')}: {error}") from None
    if api.has_temporary_server():
        raise InputError(
            "Prefect's temporary server cannot run schedules. Start one with `prefect server start`, "
            "and set PREFECT_API_URL to its address, such as http://127.0.0.1:4200/api."
        )
    api.connect()
    deployments = [
        RunnerDeployment.from_flow(
            flow,
            name=slug(config.name),
            parameters={"monitor": monitor.folder.location()},
            schedule=schedule if flow is nightly else None,
            entrypoint_type=EntrypointType.MODULE_PATH,
        )
        for flow in (nightly, backfill, labeling)
    ]
    # Each run imports from the working folder first, where a user's own tasks.py would hide cppol's.
    with tempfile.TemporaryDirectory() as empty, contextlib.chdir(empty), api.explained():
        serve(*deployments, limit=1)
