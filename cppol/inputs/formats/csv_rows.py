"""Cuts CSV text into numbered rows. A row spans lines where a quoted cell does."""

import csv
import io
import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import TextIO

import numpy as np

from cppol.errors import InputError
from cppol.inputs.formats.blocks import Block, gathered, next_lines
from cppol.stats.results import Ints

ESCAPES = 'if a backslash escapes a quote or a delimiter, as in \\" or \\, then set data.csv.backslash = true'
_NOTHING = ' "\t\n'  # what an empty row may hold, beside delimiters
_MAX_CELL = 2**24
_QUOTED_REST = r'(?:[^"]++|"")*+"'
_QUOTE, _NEWLINE = ord('"'), ord("\n")


def records(name: str, lines: Iterable[str], delimiter: str, first: int = 1) -> Iterator[tuple[int, str]]:
    """Each row's number and text."""
    mark = re.escape(delimiter)
    start = rf"(?:^|(?<={mark})|(?<={mark} ))"
    closed = re.compile(rf'(?:[^"]++|{start}"{_QUOTED_REST}|(?!{start})")*+').fullmatch
    # Text right after the closing quote shows that the opening one was a stray, and swallowed rows.
    stray = re.compile(rf"{_QUOTED_REST} *+[^{mark}\n]").match
    lines = iter(lines)
    for row, line in enumerate(lines, first):
        if '"' not in line or closed(line):
            yield row, line
            continue
        parts, size = [line], 0
        while len(parts) == 1 or not closed('"' + parts[-1]):
            parts.append(next(lines, ""))
            size += len(parts[-1])
            if not parts[-1] or size > _MAX_CELL or stray(parts[-1]):
                raise InputError(
                    f"{name}: a quote that opens in row {row} is never closed, so the file is cut off or "
                    'holds a stray quote. Export it again; a quote inside a cell is written as ""'
                    + (f"; {ESCAPES}." if '\\"' in "".join(parts) else ".")
                )
        yield row, "".join(parts)


def filled(rows: Iterable[tuple[int, str]], delimiter: str) -> Iterator[tuple[int, str]]:
    """The rows that hold something."""
    return (row for row in rows if row[1].lstrip(delimiter + _NOTHING))


def unescaped(lines: Iterable[str], delimiter: str) -> Iterator[str]:
    """In plain CSV. A backslash before another letter stays, as in `\\N`."""
    escapes, mark = re.compile(r"\\(.)", re.DOTALL), re.escape(delimiter)
    source = (re.sub(rf'(\\[\\"\n{mark}])|\\', lambda found: found[1] or "\\\\", line) for line in lines)
    for line in source:
        if {delimiter, "\n"}.isdisjoint(escapes.findall(line)):
            yield escapes.sub(lambda found: found[1].replace('"', '""'), line)
        else:  # a writer that escapes these quotes nothing
            rows = csv.reader(
                chain([line], source), delimiter=delimiter, escapechar="\\", quoting=csv.QUOTE_NONE
            )
            yield written(next(rows), delimiter)


def written(cells: list[str], delimiter: str) -> str:
    csv.writer(out := io.StringIO(), delimiter=delimiter, lineterminator="\n").writerow(cells)
    return out.getvalue()


def blocks_below(name: str, text: TextIO, delimiter: str, header_row: int, most: int) -> Iterator[Block]:
    """The filled rows below the header. They are cut a block at a time, while the quotes are regular."""
    number = 1 + len(list(islice(records(name, text, delimiter), header_row)))
    rest = b""
    while data := rest + (more := next_lines(text)):
        ends, lines_ended = _row_ends(data, delimiter)
        if not len(ends) or not more.endswith(b"\n"):
            lines = chain(io.StringIO(data.decode()), text)
            yield from gathered(filled(records(name, lines, delimiter, number), delimiter), most)
            return
        data, rest = data[: ends[-1]], data[ends[-1] :]
        starts, numbers = np.append(0, ends[:-1]), np.arange(len(ends)) + number
        block = Block(data, starts, numbers, spans_lines=lines_ended > len(ends), regular=True)
        number += len(ends)
        if _has_empty_row(block, delimiter):
            yield from gathered(filled(zip(numbers.tolist(), block.lines, strict=True), delimiter), most)
        else:
            yield block


def _row_ends(data: bytes, delimiter: str) -> tuple[Ints, int]:
    """Where rows end, and how many lines do. No row, if a quote is not at the edge of a cell."""
    values = np.frombuffer(data, np.uint8)
    places = np.flatnonzero((values == _NEWLINE) | (values == _QUOTE) if b'"' in data else values == _NEWLINE)
    is_quote = values[places] == _QUOTE
    opening, closing = places[is_quote][::2], places[is_quote][1::2]
    beside = np.concatenate([values[opening[opening > 0] - 1], values[closing[closing < len(data) - 1] + 1]])
    if not np.isin(beside, (ord(delimiter), _NEWLINE, _QUOTE)).all():
        return places[:0], 0
    return places[~is_quote & (np.cumsum(is_quote) % 2 == 0)] + 1, int((~is_quote).sum())


def _has_empty_row(block: Block, delimiter: str) -> bool:
    values, at = np.frombuffer(block.data, np.uint8), block.starts
    nothing = list((delimiter + _NOTHING).encode())
    while len(at := at[np.isin(values[at], nothing)]):
        if (values[at] == _NEWLINE).any():
            return True
        at = at + 1
    return False
