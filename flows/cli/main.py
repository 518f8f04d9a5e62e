"""The entry point: parse the arguments, start the command, and turn its errors into exit statuses."""

import gc
import io
import logging
import os
import sys
from collections.abc import Sequence
from contextlib import nullcontext

from cppol import environment, machine, phrases
from cppol.errors import CppolError
from cppol.quality import helper
from flows.cli.commands import parse
from tasks.blocks import allow_blocks


class _Progress(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        print(phrases.printable(record.getMessage()), file=sys.stderr)


_PROGRESS = _Progress()
_SCANNING = ("run", "backfill", "init", "check", "replay", "demo")


def _in_own_process(words: Sequence[str]) -> int | None:
    """Cuts the fixed cost of a command, in ways that a program which calls `main` should not suffer."""
    environment.collect_garbage_rarely()
    with environment.importing():
        command = parse(words)
    with helper.started() if words[0] in _SCANNING and machine.cores() > 1 else nullcontext():
        status = command()
    gc.freeze()  # or the exit would visit every object
    return status


def main(argv: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    logging.getLogger("cppol").addHandler(_PROGRESS)
    logging.getLogger("cppol").setLevel(logging.INFO)
    allow_blocks()
    try:
        status = _in_own_process(sys.argv[1:]) if argv is None else parse(argv)()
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
