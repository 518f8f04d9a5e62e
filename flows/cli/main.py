"""The entry point: parse the arguments, start the command, and turn its errors into exit statuses."""

import importlib
import io
import logging
import os
import sys
from collections.abc import Sequence

from cppol import phrases
from cppol.errors import CppolError
from flows.cli.arguments import parser


class _Progress(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        print(phrases.printable(record.getMessage()), file=sys.stderr)


_PROGRESS = _Progress()


def main(argv: Sequence[str] | None = None) -> int:
    args = parser().parse_args(argv)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    logging.getLogger("cppol").addHandler(_PROGRESS)
    logging.getLogger("cppol").setLevel(logging.INFO)
    # A command's libraries take seconds to import, so only the one that runs is loaded.
    module, function = args.handler.split(":")
    try:
        status: int | None = getattr(importlib.import_module(f"flows.cli.{module}"), function)(args)
        sys.stdout.flush()
    except BrokenPipeError:  # as in `cppol status | head`; the flush at exit must not fail again
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1
    except (CppolError, OSError) as error:
        print(f"cppol: {phrases.printable(str(error))}", file=sys.stderr)
        return error.exit_status if isinstance(error, CppolError) else 1
    except KeyboardInterrupt:
        return 130
    return status or 0
