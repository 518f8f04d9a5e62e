"""What cppol sets for its whole process. Libraries read the variables on import, and a user's values win."""

import gc
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

PREFECT = {
    # Nothing phones home.
    "DO_NOT_TRACK": "1",
    "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
    "PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY": "false",
    # With no API configured Prefect starts a temporary server, which can take long on a busy machine.
    "PREFECT_SERVER_EPHEMERAL_ENABLED": "true",
    "PREFECT_SERVER_EPHEMERAL_STARTUP_TIMEOUT_SECONDS": "120",
}
# Keeps Prefect's log and its tracebacks in its server, so that a terminal shows only cppol's messages.
QUIET_PREFECT = {"PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL": "CRITICAL"}
GREAT_EXPECTATIONS = {"GX_ANALYTICS_ENABLED": "false"}


def set_defaults(variables: Mapping[str, str]) -> None:
    for name, value in variables.items():
        os.environ.setdefault(name, value)


def collect_garbage_rarely() -> None:
    """The libraries make a million objects as they are imported, and each full collection visits them all."""
    gc.set_threshold(100_000)


@contextmanager
def importing() -> Iterator[None]:
    """What is made within this lasts as long as the process, so no collection need ever visit it."""
    gc.disable()
    yield
    gc.freeze()
    gc.enable()
