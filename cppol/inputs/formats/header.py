"""The row that names the columns, which may lie under a title."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from cppol.names import folded

HEADER_ROWS = 60  # how far down a header is looked for
_NO_WORD = re.compile(r"[ 0-9.,-]*([0-9][eE][-+]?[0-9]+ *)?")

# How many of the wanted columns a row names, given its folded cells.
Fit = Callable[[set[str]], int]


@dataclass(frozen=True)
class Header:
    cells: tuple[str, ...]
    row: int  # counted from 1; 0 in an empty table
    fit: int


def best_header(rows: Iterable[list[str]], fit: Fit) -> Header:
    """The first row that fits best; if none fits, the first with the most words."""
    best, best_rank = Header((), 0, 0), (0, 0)
    for number, row in enumerate(rows, 1):
        cells = _with_index_named(row)
        fits = fit(set(map(folded, cells)))
        rank = (fits, 0 if fits else sum(not _NO_WORD.fullmatch(cell) for cell in cells))
        if rank > best_rank:
            best, best_rank = Header(cells, number, fits), rank
    return best


def _with_index_named(row: list[str]) -> tuple[str, ...]:
    """A first column with no name is an index, and gets the name under which pandas reads it."""
    unnamed = len(row) > 1 and not row[0].strip() and row[1].strip() and "Unnamed: 0" not in row
    return ("Unnamed: 0", *row[1:]) if unnamed else tuple(row)
