"""A separate Dask scheduler on loopback, with workers that are processes of their own."""

from contextlib import ExitStack, contextmanager

from tests.services.programs import BIN
from tests.services.receivers import free_port

# The defaults bind every interface, and probe a public address.
_LOOPBACK = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")


@contextmanager
def dask_cluster(programs, workers=2):
    """Yields the scheduler's address, and the workers' programs."""
    port = free_port()
    address = f"tcp://127.0.0.1:{port}"
    worker = (BIN / "dask", "worker", address, *_LOOPBACK, "--nthreads", 1, "--no-nanny")
    with ExitStack() as stack:
        stack.enter_context(programs.start(BIN / "dask", "scheduler", *_LOOPBACK, "--port", port))
        started = [stack.enter_context(programs.start(*worker)) for _ in range(workers)]
        for program in started:
            program.until(lambda program=program: "Registered to" in program.output())
        yield address, started
