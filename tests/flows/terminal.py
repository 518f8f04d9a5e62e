"""A process that runs cppol's commands, so that Prefect is imported once, and not beside other tests."""

import importlib
import os
import signal
import sys
import tempfile
from concurrent.futures import ProcessPoolExecutor
from contextlib import contextmanager

import pytest

from flows.cli.main import main
from tests.monitors import Result
from tests.pipeline.faults import FORKS
from tests.services.programs import PATIENCE


class Terminal:
    def __init__(self, pool):
        self._pool = pool

    def start(self, function, *args):
        return self._pool.submit(function, *args)

    def call(self, function, *args):
        return self.start(function, *args).result(PATIENCE)

    def cppol(self, *args, patched=None):
        """`patched(patch)` changes the product for this one command."""
        return self.call(_command, [str(arg) for arg in args], patched)


@contextmanager
def terminal(programs, **variables):
    with ProcessPoolExecutor(1, FORKS, _enter, (programs.folder, programs.environment | variables)) as pool:
        pid = pool.submit(os.getpid).result(PATIENCE)
        try:
            yield Terminal(pool)
        finally:
            os.kill(pid, signal.SIGKILL)  # Prefect's threads would keep it waiting for a server that is gone


def _enter(folder, environment):
    os.environ.update(environment)
    os.chdir(folder)
    sys.path.insert(0, str(folder))
    sys.modules.pop("sitecustomize", None)
    importlib.import_module("sitecustomize")


def _command(args, patched):
    """Captures at the descriptors, as a shell does."""
    with tempfile.TemporaryFile("w+") as out, tempfile.TemporaryFile("w+") as err:
        os.dup2(out.fileno(), 1)
        os.dup2(err.fileno(), 2)
        with pytest.MonkeyPatch.context() as patch:
            if patched:
                patched(patch)
            status = main(args)
        sys.stdout.flush()
        out.seek(0)
        err.seek(0)
        return Result(status, out.read(), err.read())
