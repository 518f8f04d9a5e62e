"""The only module that imports Prefect. It sets the environment first, since Prefect reads that on import."""

from cppol import environment

environment.set_defaults(environment.PREFECT)

from prefect import Flow, State, Task, flow, get_client, get_run_logger, serve, task
from prefect.artifacts import create_markdown_artifact
from prefect.blocks.system import Secret
from prefect.cache_policies import NO_CACHE
from prefect.client.schemas.objects import FlowRun
from prefect.client.schemas.responses import DeploymentResponse
from prefect.context import FlowRunContext, TaskRunContext
from prefect.deployments.runner import RunnerDeployment
from prefect.events import emit_event
from prefect.exceptions import ObjectNotFound
from prefect.futures import PrefectFuture
from prefect.logging.handlers import APILogHandler
from prefect.logging.loggers import flow_run_logger
from prefect.runtime import deployment, flow_run
from prefect.schedules import Cron, Schedule
from prefect.settings import PREFECT_API_URL, get_current_settings, temporary_settings
from prefect.task_runners import TaskRunner, ThreadPoolTaskRunner
from prefect.types.entrypoint import EntrypointType
from prefect.utilities.annotations import quote


def temporary_server_pid() -> int | None:
    from prefect.server.api.server import SubprocessASGIServer  # takes seconds to import

    process = SubprocessASGIServer().server_process
    return process.pid if process else None
