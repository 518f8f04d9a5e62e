"""A small table, read whole and as text."""

import io
from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from typing import TYPE_CHECKING

from cppol.errors import InputError
from cppol.inputs.formats.delimited_text import cells, find_header, records
from cppol.inputs.formats.header import HEADER_ROWS, Fit, Header, listed
from cppol.inputs.formats.workbook import OLD_EXCEL_MAGIC, ZIP_MAGIC, Workbook
from cppol.limits import MAX_COLUMNS, MAX_SHEET_BYTES, MAX_SHEET_ROWS
from cppol.names import folded

if TYPE_CHECKING:
    import pandas as pd


def _refuse(error: InputError) -> None:
    raise error


def read_text_table(
    name: str, data: bytes, wanted: Sequence[str], bad_row: Callable[[InputError], None] = _refuse
) -> "pd.DataFrame":
    """Every cell as text, under folded headers, indexed by the row number that a spreadsheet shows.

    The header is the first row that names the most of `wanted`, and at least one. Empty rows and
    columns with no name are dropped. Bytes that are not UTF-8 come back as U+FFFD. A row that cannot
    be split into its cells goes to `bad_row`, which by default refuses the file.
    """
    import pandas as pd

    if len(data) > MAX_SHEET_BYTES:
        raise InputError(f"{name} is larger than the limit of {MAX_SHEET_BYTES >> 20} MB. Split it.")
    keys = set(map(folded, wanted))
    header, rows = _open(name, data, lambda row: len(keys & row), bad_row)
    names = [folded(cell) for cell in header.cells]
    if not header.fit:
        raise InputError(_no_header(name, header, wanted))
    if len(names) > MAX_COLUMNS:
        raise InputError(f"{name} has more than the limit of {MAX_COLUMNS:,} columns. Delete some.")
    if twice := sorted(key for key in keys if names.count(key) > 1):
        raise InputError(f"{name} has two columns named {listed(twice)}. Delete or rename one.")
    positions: dict[str, int] = {}
    for position, key in enumerate(names):
        if key:
            positions.setdefault(key, position)
    found: dict[int, list[str]] = {}
    for number, row in enumerate(islice(rows, header.row, None), header.row + 1):
        if not "".join(row).strip():
            continue
        if len(found) == MAX_SHEET_ROWS:
            raise InputError(f"{name} has more than the limit of {MAX_SHEET_ROWS:,} rows. Split it.")
        found[number] = [row[position] if position < len(row) else "" for position in positions.values()]
    index = pd.Index(list(found), dtype="int64", name="row")
    return pd.DataFrame(list(found.values()), index=index, columns=list(positions), dtype=str)


def _open(
    name: str, data: bytes, fit: Fit, bad_row: Callable[[InputError], None]
) -> tuple[Header, Iterator[list[str]]]:
    if data.startswith((ZIP_MAGIC, OLD_EXCEL_MAGIC)):
        book = Workbook(name, data)
        for title, header in book.headers(fit).items():
            return header, book.rows(title)
        return Header((), 0, 0), iter(())
    lines = io.TextIOWrapper(io.BytesIO(data), encoding="utf-8-sig", errors="replace")
    header, delimiter = find_header(list(islice(lines, HEADER_ROWS)), fit)
    lines.seek(0)
    rows = (cells(row, delimiter) for row in records(name, lines, delimiter))
    return header, _aligned(name, header, rows, bad_row)


def _aligned(
    name: str, header: Header, rows: Iterator[list[str]], bad_row: Callable[[InputError], None]
) -> Iterator[list[str]]:
    """An unquoted delimiter moves a row's cells, which would put other text under `label`."""
    try:
        for number, row in enumerate(rows, 1):
            if ragged := number > header.row and "".join(row[len(header.cells) :]).strip():
                problem = (
                    f"{name}: row {number} has {len(row)} cells and the header has {len(header.cells)}. "
                    "Put quotes around a cell that holds the delimiter, or name the extra column."
                )
                bad_row(InputError(problem))
            yield [] if ragged else row
    except InputError as error:  # after a stray quote, no later row can be told from the next
        bad_row(error)


def _no_header(name: str, header: Header, wanted: Sequence[str]) -> str:
    if not header.cells:
        return f"{name} is empty. Save it again."
    if any("\ufffd" in cell or "\0" in cell for cell in header.cells):
        return f'{name} is not UTF-8 text. Save it as "CSV UTF-8" or as .xlsx.'
    return (
        f"{name} has no header row with a column {' or '.join(map(repr, wanted))}; it has "
        f"{listed(header.cells)}. Put the header back."
    )
