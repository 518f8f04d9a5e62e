"""A real Prefect server on loopback. It takes many seconds to start, so one test file shares it."""

from contextlib import contextmanager, suppress

import httpx

from tests.services.programs import BIN, PATIENCE, Loopback, eventually
from tests.services.receivers import free_port

# Services that no test needs. Each would poll the database for as long as the server runs.
_IDLE = (
    "CANCELLATION_CLEANUP",
    "CLEANUP_RECONCILER",
    "LATE_RUNS",
    "PAUSE_EXPIRATIONS",
    "REPOSSESSOR",
    "TRIGGERS",
)
_BRISK = {
    **{f"PREFECT_SERVER_SERVICES_{service}_ENABLED": "false" for service in _IDLE},
    "PREFECT_SERVER_SERVICES_TASK_RUN_RECORDER_FLUSH_INTERVAL": "1",  # Prefect rounds it down, and spins at 0
    "PREFECT_SERVER_UI_ENABLED": "false",
    "PREFECT_SERVER_SERVICES_EVENT_PERSISTER_FLUSH_INTERVAL": "0.5",
    "PREFECT_SERVER_SERVICES_SCHEDULER_RECENT_DEPLOYMENTS_LOOP_SECONDS": "2",
    "PREFECT_RUNNER_POLL_FREQUENCY": "1",
    "PREFECT_WORKER_QUERY_SECONDS": "1",
    "PREFECT_WORKER_PREFETCH_SECONDS": "1",
}


class Server:
    """`programs` starts other programs with this server as their API."""

    def __init__(self, url, home, programs):
        self.url, self.home, self.programs = url, home, programs
        self._client = httpx.Client(base_url=url, timeout=PATIENCE, headers={"Connection": "close"})

    def call(self, method, path, **body):
        def answered():  # 503 is SQLite's "database is locked", which Prefect's own client retries too
            response = self._client.request(method, path, json=body or None)
            return response.status_code != 503 and response

        response = eventually(answered)
        assert response.is_success, response.text
        return response.json() if response.content else None

    def is_up(self):
        with suppress(httpx.TransportError):
            return self.call("GET", "/health")

    def find(self, kind, **filters):
        return self.call("POST", f"/{kind}/filter", **filters)

    def runs(self, monitor):
        """The flow runs that were given this monitor, oldest first."""
        runs = self.find("flow_runs", sort="EXPECTED_START_TIME_ASC")
        return [run for run in runs if run["parameters"].get("monitor") == monitor]

    def tasks(self, run):
        return self.find("task_runs", flow_runs={"id": {"any_": [run["id"]]}})

    def log(self, run):
        return [line["message"] for line in self.find("logs", logs={"flow_run_id": {"any_": [run["id"]]}})]

    def events(self, resource):
        return self.find("events", filter={"resource": {"id": [resource]}})["events"]

    def deployment(self, flow, name):
        found = self.find("deployments", flows={"name": {"any_": [flow]}})
        return next((one for one in found if one["name"] == name), None)

    def schedule_run(self, deployment, due=None, **parameters):
        state = {"type": "SCHEDULED", "state_details": {"scheduled_time": due and due.isoformat()}}
        path = f"/deployments/{deployment['id']}/create_flow_run"
        return self.call("POST", path, parameters=parameters, state=state)

    def ended(self, run):
        def final():
            now = self.call("GET", f"/flow_runs/{run['id']}")
            return now["state_type"] in ("COMPLETED", "FAILED", "CRASHED", "CANCELLED") and now

        return eventually(final)


@contextmanager
def prefect_server(folder, **settings):
    port, home = free_port(), folder / "home"
    url = f"http://127.0.0.1:{port}/api"
    programs = Loopback(folder, PREFECT_HOME=str(home), PREFECT_API_URL=url, **_BRISK | settings)
    with programs.start(BIN / "prefect", "server", "start", "--host", "127.0.0.1", "--port", port) as program:
        server = Server(url, home, programs)
        program.until(server.is_up)
        yield server
