"""Faults at a chosen write, in this process or in one that is really killed."""

import errno
import gc
import multiprocessing
import os
import signal
from contextlib import contextmanager

import pytest

from tests.services.programs import PATIENCE

# Children fork from a process with no threads that has paid for the imports once.
FORKS = multiprocessing.get_context("forkserver")
FORKS.set_forkserver_preload(["great_expectations", "tests.pipeline.story", __name__])


@contextmanager
def watched_writes(visit):
    """Calls `visit(moment, path)` just before and just after each file takes its name."""

    def watched(move):
        def moved(draft, target):
            if not str(draft).endswith(".tmp"):
                return move(draft, target)
            visit("before", str(target))
            move(draft, target)
            return visit("after", str(target))

        return moved

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(os, "replace", watched(os.replace))
        patch.setattr(os, "link", watched(os.link))
        yield


def fault_at(point, kind):
    """Points count from 0, two for each write. A full disk stays full; a storage error passes."""
    passed = []

    def visit(moment, path):
        passed.append(path)
        if kind == "full disk" and len(passed) > point:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        if len(passed) == point + 1:
            if kind == "kill":
                os.kill(os.getpid(), signal.SIGKILL)
            raise OSError(errno.EIO, os.strerror(errno.EIO))

    return watched_writes(visit)


def was_killed(point, function, *args):
    """Runs the function in a child that gets `kill -9` at this point, unless it ends first."""
    child = FORKS.Process(target=_doomed, args=(point, function, args))
    child.start()
    try:
        child.join(PATIENCE)
        assert child.exitcode in (0, -signal.SIGKILL)
        return child.exitcode != 0
    finally:
        child.kill()


def _doomed(point, function, args):
    gc.freeze()  # a collection would copy every page that the child shares with its parent
    with fault_at(point, "kill"):
        function(*args)
