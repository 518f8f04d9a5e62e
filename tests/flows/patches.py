"""What the tests run inside the terminal's process, where Prefect is loaded."""

from cppol.errors import TransientError
from cppol.inputs import pool
from cppol.pipeline import schedule
from cppol.scan import jobs as scan
from cppol.store.folders.local import LocalFolder
from cppol.views import overview as reporting
from tests.monitors import cppol


def no_report(patch):
    patch.setattr(reporting, "report_page", lambda store, config: b"")


def many_jobs(patch):
    no_report(patch)
    patch.setattr(pool, "_JOB_CELLS", 1000)
    patch.setattr(scan, "_PROGRESS_ROWS", 100)


def one_failed_write(patch):
    write, failures = LocalFolder.write, [TransientError("The disk stumbled.")]

    def stumbling(folder, path, data):
        if "/predictions/" in path and failures:
            raise failures.pop()
        write(folder, path, data)

    no_report(patch)
    patch.setattr(LocalFolder, "write", stumbling)


def register_only(patch):
    patch.setattr("flows.serve.serve", lambda *deployments, **options: [one.apply() for one in deployments])


def create_pool(name):
    """`prefect work-pool create` would make the server fetch from GitHub."""
    from prefect import get_client
    from prefect.client.schemas.actions import WorkPoolCreate
    from prefect.workers.process import ProcessWorker

    template = ProcessWorker.get_default_base_job_template()
    with get_client(sync_client=True) as client:
        client.create_work_pool(WorkPoolCreate(name=name, type="process", base_job_template=template))


def save_secret(name, value):
    from prefect.blocks.system import Secret

    Secret(value=value).save(name)


def night_with_no_date(location):
    from flows.nightly import nightly

    return nightly(location, report=False).record.date


def run_scheduled(run_id):
    """Runs a deployment's run as a worker's process does, without the cost of starting one."""
    import pytest
    from prefect import get_client
    from prefect.flow_engine import run_flow

    from flows.nightly import nightly

    with get_client(sync_client=True) as client, pytest.MonkeyPatch.context() as patch:
        no_report(patch)
        patch.setattr(schedule, "_POLL_SECONDS", 0.2)
        flow_run = client.read_flow_run(run_id)
        run_flow(nightly, flow_run, flow_run.parameters, return_type="state")


def with_api(url, *args):
    from prefect.settings import PREFECT_API_URL, temporary_settings

    with temporary_settings({PREFECT_API_URL: url or ""}):
        return cppol(*args)
