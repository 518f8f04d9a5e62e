"""Expected failures. Each message names the cause and the remedy, and needs no traceback."""

from collections.abc import Iterator
from contextlib import contextmanager

from cppol.cell_text import with_cells, without_cells


class CppolError(Exception):
    """A failure that the command line reports in one message, with this exit status."""

    exit_status = 1

    def __init__(self, message: str = "") -> None:
        super().__init__(without_cells(message))
        self.marked = message  # with its cells, to build another message from

    @property
    def for_terminal(self) -> str:
        return with_cells(self.marked)


class InputError(CppolError):
    """Bad usage, config or input. Trying again will not help."""

    exit_status = 2


class MissingInputError(InputError):
    """A night's pool is not there, though it may yet arrive."""


class NoRowsError(MissingInputError):
    """The input has no row of a night, or no new one. A stored night then stands, as after retention."""


class TransientError(CppolError):
    """Storage or a service failed in a way that may pass, so the task is retried."""


class BusyError(CppolError):
    """Another run holds the monitor, or committed first."""


class DamagedStoreError(CppolError):
    """A file that the manifest leads to is missing or cannot be read."""

    @classmethod
    def at(cls, location: str) -> "DamagedStoreError":
        return cls(f"{location} is missing or damaged. Restore it from a backup.")


@contextmanager
def fit_for_a_log() -> Iterator[None]:
    """Drops other libraries' messages from an error, since they may repeat a cell. Its traceback stays."""
    try:
        yield
    except CppolError as error:
        raise error from None
    except (ValueError, LookupError, TypeError, ArithmeticError) as error:
        message = f"Unexpected {type(error).__name__}. Run with --direct to see its message."
        raise RuntimeError(message).with_traceback(error.__traceback__) from None
