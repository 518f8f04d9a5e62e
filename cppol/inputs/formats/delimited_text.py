"""Rows and cells of CSV and TSV text."""

import csv
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress

from cppol.errors import InputError
from cppol.inputs.formats.header import HEADER_ROWS, Fit, Header, best_header
from cppol.limits import MAX_SHEET_BYTES

_DELIMITERS = ",;\t|"
_MAX_CELL = 2**24
_QUOTED_REST = r'(?:[^"]++|"")*+"'

csv.field_size_limit(max(csv.field_size_limit(), MAX_SHEET_BYTES))


def records(name: str, lines: Iterable[str], delimiter: str) -> Iterator[str]:
    """Each row's text, which spans lines where a quoted cell does."""
    mark = re.escape(delimiter)
    start = rf"(?:^|(?<={mark})|(?<={mark} ))"
    closed = re.compile(rf'(?:[^"]++|{start}"{_QUOTED_REST}|(?!{start})")*+').fullmatch
    # Text right after the closing quote shows that the opening one was a stray, and swallowed rows.
    stray = re.compile(rf"{_QUOTED_REST} *+[^{mark}\n]").match
    lines = iter(lines)
    for row, line in enumerate(lines, 1):
        if '"' not in line or closed(line):
            yield line
            continue
        parts, size = [line], 0
        while len(parts) == 1 or not closed('"' + parts[-1]):
            parts.append(next(lines, ""))
            size += len(parts[-1])
            if not parts[-1] or size > _MAX_CELL or stray(parts[-1]):
                raise InputError(
                    f"{name}: a quote that opens in row {row} is never closed, so the file is cut off or "
                    'holds a stray quote. Export it again; a quote inside a cell is written as "".'
                )
        yield "".join(parts)


def cells(record: str, delimiter: str) -> list[str]:
    return next(csv.reader([record], delimiter=delimiter, skipinitialspace=True), [])


def find_header(lines: list[str], fit: Fit) -> tuple[Header, str]:
    """The header among a file's first lines, and the delimiter that reveals it."""
    declared = re.match(r'"?sep=([^"\w\n ])', lines[0], re.IGNORECASE) if lines else None
    found = []
    for delimiter in declared[1] if declared and declared[1].isascii() else _DELIMITERS:
        rows: list[list[str]] = []
        with suppress(InputError):  # these lines may end inside a cell
            for record in records("", lines[:HEADER_ROWS], delimiter):
                rows.append([] if declared and not rows else cells(record, delimiter))
        found.append((best_header(rows, fit), delimiter))
    return max(found, key=lambda pair: (pair[0].fit, -pair[0].row * bool(pair[0].fit), len(pair[0].cells)))
