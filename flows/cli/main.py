"""The entry point: parse the arguments, start the command, and turn its errors into exit statuses."""

import io
import logging
import os
import sys
from collections.abc import Sequence

from cppol import phrases
from cppol.errors import CppolError
from flows.cli.commands import parse


class _Progress(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        print(phrases.printable(record.getMessage()), file=sys.stderr)


_PROGRESS = _Progress()


def main(argv: Sequence[str] | None = None) -> int:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    logging.getLogger("cppol").addHandler(_PROGRESS)
    logging.getLogger("cppol").setLevel(logging.INFO)
    try:
        status = parse(sys.argv[1:] if argv is None else argv)()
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
