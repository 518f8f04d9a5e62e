"""Starts your own flow when any monitor's verdict turns to breach: `python retrain_on_breach.py`."""

import os

# Prefect reads these as it is imported, and would otherwise send usage data to its makers.
os.environ.setdefault("DO_NOT_TRACK", "1")
os.environ.setdefault("PREFECT_SERVER_ANALYTICS_ENABLED", "false")
os.environ.setdefault("PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY", "false")

from prefect import flow
from prefect.events import DeploymentEventTrigger

ON_BREACH = DeploymentEventTrigger(
    expect={"cppol.breach"},
    match={"prefect.resource.id": "cppol.monitor.*"},  # or one monitor's, such as cppol.monitor.intents
    parameters={"monitor": "{{ event.payload.monitor }}", "night": "{{ event.payload.night }}"},
)


@flow(log_prints=True)
def retrain(monitor: str, night: str) -> None:
    """Put your training here. `cppol labels MONITOR --export FILE` gives the labeled rows."""
    print(f"Night {night} of {monitor} is a breach.")


if __name__ == "__main__":
    retrain.serve(name="on-breach", triggers=[ON_BREACH])
