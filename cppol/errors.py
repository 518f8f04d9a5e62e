"""Expected failures. Each message names the cause and the remedy, and needs no traceback."""

from cppol.cell_text import with_cells, without_cells


class CppolError(Exception):
    """A failure that the command line reports in one message, with this exit status."""

    exit_status = 1

    def __init__(self, message: str = "") -> None:
        super().__init__(without_cells(message))
        self.for_terminal = with_cells(message)


class InputError(CppolError):
    """Bad usage, config or input. Trying again will not help."""

    exit_status = 2


class MissingInputError(InputError):
    """A night's pool is not there, though it may yet arrive."""


class TransientError(CppolError):
    """Storage or a service failed in a way that may pass, so the task is retried."""


class BusyError(CppolError):
    """Another run holds the monitor, or committed first."""


class DamagedStoreError(CppolError):
    """A file that the manifest leads to is missing or cannot be read."""

    @classmethod
    def at(cls, location: str) -> "DamagedStoreError":
        return cls(f"{location} is missing or damaged. Restore it from a backup.")
