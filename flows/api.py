"""Prefect's server, as a command needs it: reachable, or temporary and gone when the command is."""

import atexit
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager

import httpx

from cppol.errors import CppolError
from tasks.runtime import get_client, get_current_settings, temporary_server_pid

_WATCHER = "import os, signal, sys; sys.stdin.read(); os.kill(int(sys.argv[1]), signal.SIGTERM)"


def connect() -> None:
    """With no API configured, this starts the temporary server."""
    try:
        with explained(), get_client(sync_client=True) as client:
            if has_temporary_server():
                _tie_temporary_server_to_this_process()
            client.read_flows(limit=1)  # the health check would pass without credentials
    except (RuntimeError, ValueError) as error:
        raise CppolError(f"Cannot use Prefect: {error}") from None


def has_temporary_server() -> bool:
    return not get_current_settings().api.url


@contextmanager
def explained() -> Iterator[None]:
    """The messages leave out the URL, which may hold a password."""
    try:
        yield
    except httpx.HTTPStatusError as error:
        raise CppolError(
            f"Prefect answered {error.response.status_code}. Check PREFECT_API_URL, which ends in /api "
            "for a server of your own, and its credentials."
        ) from None
    except (httpx.TransportError, httpx.InvalidURL) as error:
        raise CppolError(
            f"Cannot reach Prefect ({type(error).__name__}). Check PREFECT_API_URL and its server."
        ) from None


def _tie_temporary_server_to_this_process() -> None:
    """Prefect stops it only on a clean exit. The watcher's input closes however this process ends."""
    if pid := temporary_server_pid():
        command = [sys.executable, "-I", "-S", "-c", _WATCHER, str(pid)]
        watcher = subprocess.Popen(command, stdin=subprocess.PIPE, start_new_session=True)
        atexit.register(watcher.wait)
        atexit.register(watcher.kill)
