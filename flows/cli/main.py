"""The entry point: parse the arguments, start the command, and turn its errors into exit statuses."""

import gc
import io
import logging
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext

from cppol import environment, machine, phrases
from cppol.errors import CppolError
from cppol.quality import helper
from flows.cli.commands import parse
from tasks.blocks import allow_blocks


class _Progress(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        print(phrases.printable(record.getMessage()), file=sys.stderr)


_PROGRESS = _Progress()


@contextmanager
def _own_process(words: Sequence[str]) -> Iterator[None]:
    """Cuts the fixed cost of a command, in ways that a program which calls `main` should not suffer."""
    environment.collect_garbage_rarely()
    scans = words[:1] in (["run"], ["backfill"]) and not {"--help", "-h", "--dry-run"} & set(words)
    with helper.started() if scans and machine.cores() > 1 else nullcontext():
        yield
    gc.freeze()  # or the exit would visit every object


def main(argv: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    logging.getLogger("cppol").addHandler(_PROGRESS)
    logging.getLogger("cppol").setLevel(logging.INFO)
    allow_blocks()
    try:
        with _own_process(sys.argv[1:]) if argv is None else nullcontext():
            status = parse(sys.argv[1:] if argv is None else argv)()
        sys.stdout.flush()
    except BrokenPipeError:  # as in `cppol status | head`; the flush at exit must not fail again
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except (CppolError, OSError) as error:
        message = error.for_terminal if isinstance(error, CppolError) else str(error)
        print(f"cppol: {phrases.printable(message)}", file=sys.stderr)
        return error.exit_status if isinstance(error, CppolError) else 1
    except KeyboardInterrupt:
        return 130
    return status or 0
