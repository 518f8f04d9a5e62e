"""One worksheet of an .xlsx workbook."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice

import numpy as np
import pyarrow as pa

from cppol.errors import InputError
from cppol.inputs.files import InputFile
from cppol.inputs.formats.header import Fit, listed
from cppol.inputs.formats.table import Chunk, Selection, Table
from cppol.inputs.formats.workbook import Workbook
from cppol.limits import MAX_SHEET_BYTES, MAX_SHEET_ROWS

_CHUNK_CELLS = 2**19  # each is a Python string


@dataclass(frozen=True, kw_only=True)
class WorksheetTable(Table):
    title: str
    header_row: int

    @classmethod
    def open(cls, file: InputFile, fit: Fit) -> "WorksheetTable":
        if file.size > MAX_SHEET_BYTES:
            raise InputError(f"{file.name} is over the limit of {MAX_SHEET_BYTES >> 20} MB. Save it as CSV.")
        headers = _workbook(file).headers(fit)
        if not headers:
            raise InputError(f"{file.name} has no worksheet. Save it again.")
        title, header = next(iter(headers.items()))
        if header.fit and len(headers) > 1:
            raise InputError(
                f"{file.name} has such a table on each of the worksheets {listed(headers)}. "
                "Keep one, or save each in a file of its own."
            )
        notes = (f"read the worksheet {title!r}, with the header in row {header.row}",)
        return cls(file=file, columns=header.cells, notes=notes, title=title, header_row=header.row)

    def chunks(self, selection: Selection) -> Iterator[Chunk]:
        below = islice(enumerate(_workbook(self.file).rows(self.title), 1), self.header_row, None)
        rows = ((number, row) for number, row in below if "".join(row).strip())
        places = {name: place for place, name in enumerate(self.columns) if name in selection.columns}
        seen = 0
        while block := list(islice(rows, min(selection.rows, _CHUNK_CELLS // len(self.columns) + 1))):
            if (seen := seen + len(block)) > MAX_SHEET_ROWS:
                raise InputError(
                    f"{self.file.name} has more than the limit of {MAX_SHEET_ROWS:,} rows. Save it as CSV."
                )
            columns = {
                name: pa.array([row[place] if place < len(row) else "" for _, row in block], pa.string())
                for name, place in places.items()
            }
            yield Chunk(columns, np.array([number for number, _ in block]))


def _workbook(file: InputFile) -> Workbook:
    return Workbook(file.name, file.folder.read(file.path))
