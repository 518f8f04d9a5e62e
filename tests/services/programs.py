"""Real programs for the tests: kept to loopback, with their output in a file, and always stopped."""

import os
import signal
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

BIN = Path(sys.executable).parent
PATIENCE = 300  # seconds; only a failing test waits this long

# Python runs this at start-up. It notes each host that the process asks for, and allows loopback alone.
_GUARD = """\
import pathlib, sys

def check(event, args):
    if event in ("socket.connect", "socket.bind", "socket.sendto") and isinstance(args[1], tuple):
        host = args[1][0]
    elif event in ("socket.getaddrinfo", "socket.gethostbyname"):
        host = args[0].decode() if isinstance(args[0], bytes) else args[0]
    else:
        return
    if (event, host) == ("socket.bind", "::1"):  # urllib3 asks whether the machine has IPv6
        return
    with pathlib.Path(__file__).with_name("hosts").open("a") as hosts:
        print(host, file=hosts)
    if host != "127.0.0.1":
        raise OSError(f"Tests keep to 127.0.0.1, not {host}")

sys.addaudithook(check)
"""


class Loopback:
    """An environment in which no Python program can reach another machine."""

    def __init__(self, folder, **variables):
        self.folder = folder
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "sitecustomize.py").write_text(_GUARD)
        path = os.pathsep.join(filter(None, [str(folder), os.environ.get("PYTHONPATH")]))
        # With bytecode written, only the first program compiles cppol.
        self.environment = os.environ | {"PYTHONPATH": path, "PYTHONDONTWRITEBYTECODE": ""} | variables

    def hosts(self):
        return set((self.folder / "hosts").read_text().split())

    def run(self, *command, cwd=None, **variables):
        with self.start(*command, cwd=cwd, **variables) as program:
            assert program.process.wait(PATIENCE) == 0, program.output()
            return program.output()

    @contextmanager
    def start(self, *command, cwd=None, **variables):
        log = self.folder / f"{Path(command[0]).name}-{time.time_ns()}.log"
        with log.open("wb") as output:
            process = subprocess.Popen(
                [str(part) for part in command],
                cwd=cwd or self.folder,
                env=self.environment | variables,
                stdin=subprocess.DEVNULL,
                stdout=output,
                stderr=output,
                start_new_session=True,
            )
        try:
            yield Program(process, log)
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()


class Program:
    def __init__(self, process, log):
        self.process, self._log = process, log

    def output(self):
        return self._log.read_text()

    def until(self, condition):
        """Waits for a true value, and fails at once if the program ends first."""

        def checked():
            assert self.process.poll() is None, self.output()
            return condition()

        return eventually(checked)


def eventually(condition):
    deadline, pause = time.monotonic() + PATIENCE, 0.1
    while not (value := condition()):
        assert time.monotonic() < deadline, "It did not happen in time"
        time.sleep(pause := min(1.5 * pause, 1))  # each look costs the server, too
    return value
