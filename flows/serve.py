"""Serve monitors' deployments from this process."""

import contextlib
import logging
import os
import tempfile
from collections.abc import Sequence

from cppol.config import Config
from cppol.errors import CppolError, InputError
from cppol.pipeline.monitor import CONFIG_FILE, read_config
from cppol.records.base import digest
from cppol.store.folders import Folder, open_folder
from cppol.store.lock import held
from flows import api, turns
from flows.backfill import backfill
from flows.labeling import labeling
from flows.nightly import nightly
from tasks.publish import slug
from tasks.runtime import (
    Cron,
    DeploymentResponse,
    EntrypointType,
    ObjectNotFound,
    RunnerDeployment,
    Schedule,
    get_client,
    serve,
)

log = logging.getLogger("cppol.serve")
_NAMING_WAIT_SECONDS = 600


def serve_monitors(locations: Sequence[str], at_once: int = 2) -> None:
    """A monitor that cannot be opened is left out, unless it is the only one."""
    monitors, errors = dict[str, tuple[str, str, Schedule]](), list[CppolError]()
    for location in locations:
        try:
            folder = open_folder(location)
            config = read_config(folder)
            monitors[_real(folder.location())] = folder.location(), config.name, _schedule(config, folder)
        except CppolError as error:
            errors.append(error)
    if not monitors:
        raise errors[0]
    for problem in errors:
        log.warning("Warning: one monitor is not served. %s", problem)
    if api.has_temporary_server():
        raise InputError(
            "Prefect's temporary server cannot run schedules. Start one with `prefect server start`, "
            "and set PREFECT_API_URL to its address, such as http://127.0.0.1:4200/api."
        )
    api.connect()
    # Each run imports from the working folder first, where a user's own tasks.py would hide cppol's.
    with tempfile.TemporaryDirectory() as empty, contextlib.chdir(empty), api.explained():
        # Monitors that start together, as at boot, choose their names in turn.
        with held(open_folder(tempfile.gettempdir()), _NAMING_WAIT_SECONDS):
            deployments = [one for monitor in monitors.values() for one in _deployments(*monitor)]
        with turns.offered(empty, at_once):
            # Pausing on the way out would also stop a newer process that has taken the schedule over.
            serve(*deployments, limit=len(monitors), pause_on_shutdown=False)


def _schedule(config: Config, folder: Folder) -> Schedule:
    try:
        return Cron(config.schedule.cron, timezone=config.timezone)
    except ValueError as error:
        raise InputError(f"schedule.cron in {folder.location(CONFIG_FILE)}: {error}") from None


def _deployments(location: str, monitor_name: str, schedule: Schedule) -> list[RunnerDeployment]:
    name = _deployment_name(monitor_name, location)
    deployments = [
        RunnerDeployment.from_flow(
            flow,
            name=name,
            parameters={"monitor": location},
            schedule=schedule if flow is nightly else None,
            entrypoint_type=EntrypointType.MODULE_PATH,
        )
        for flow in (nightly, backfill, labeling)
    ]
    deployments[0].apply()  # it claims the name
    return deployments


def _deployment_name(name: str, location: str) -> str:
    """The monitor's name, with a suffix if another monitor has that name's deployments."""
    plain = slug(name)
    own = f"{plain}-{digest(_real(location))[:6]}"
    if _nightly_named(own):
        return own
    if (holder := _nightly_named(plain)) is None:
        return plain
    other = str(holder.parameters.get("monitor", ""))
    moved = holder.status != "READY" and not _has_config(other)  # ready: something still serves it
    return plain if moved or _real(other) == _real(location) else own


def _nightly_named(name: str) -> DeploymentResponse | None:
    with get_client(sync_client=True) as client, contextlib.suppress(ObjectNotFound):
        return client.read_deployment_by_name(f"{nightly.name}/{name}")
    return None


def _has_config(location: str) -> bool:
    try:
        open_folder(location).read(CONFIG_FILE)
    except (CppolError, OSError) as error:
        return not isinstance(error, FileNotFoundError)  # what cannot be read may still be there
    return True


def _real(location: str) -> str:
    return location if "://" in location else os.path.realpath(location)
