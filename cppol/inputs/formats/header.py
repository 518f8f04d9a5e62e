"""The row that names the columns, which may lie under a title."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from cppol.names import folded

HEADER_ROWS = 60  # how far down a header is looked for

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
        fits = fit(set(map(folded, row)))
        rank = (fits, 0 if fits else sum(1 for cell in row if cell.strip(" 0123456789.,-")))
        if rank > best_rank:
            best, best_rank = Header(tuple(row), number, fits), rank
    return best


def listed(names: Iterable[str], most: int = 8) -> str:
    """A few names for a message, quoted so that stray spaces and control characters show."""
    shown = [repr(name[:40]) for name in names]
    return ", ".join(shown[:most]) + (f" and {len(shown) - most:,} more" if len(shown) > most else "")
