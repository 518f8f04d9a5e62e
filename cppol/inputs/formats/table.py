"""What the formats have in common."""

import io
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from enum import StrEnum, auto
from typing import TextIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from cppol.errors import InputError
from cppol.inputs.columns.fields import reach, split
from cppol.inputs.columns.values import taken, texts
from cppol.inputs.files import InputFile
from cppol.inputs.formats.requests import Requests
from cppol.inputs.formats.where import Where, claims

_CODECS = {b"\x1f\x8b": "gzip", b"\x28\xb5\x2f\xfd": "zstd", b"BZh": "bz2", b"\x04\x22\x4d\x18": "lz4"}
ROW_NAME = "(row)"  # a column that names each row by its number
HEAD_ROWS = 200  # enough to tell how a file is written


class LeftOut(StrEnum):
    """Why a row of a file is neither measured nor rejected."""

    WHERE = auto()  # `data.where` gives it to another monitor
    OTHER_NIGHT = auto()
    NO_NIGHT = auto()  # its timestamp is over a day from its path's date, so no night reads it from there
    WHERE_BLANK = auto()  # it may be this monitor's
    REPEAT = auto()
    TOTALS = auto()  # a spreadsheet's row of totals


@dataclass(frozen=True)
class Chunk:
    """Consecutive rows. A column's type is whatever the file has, and text where cells are untidy."""

    columns: dict[str, pa.Array]
    rows: NDArray[np.int64]  # their numbers in the file, from 1
    broken: Sequence[tuple[int, str]] = ()  # rows with no usable cells: number and reason
    unfinished: int | None = None  # the number of the file's last row, if no line end follows it
    left_out: Counter[LeftOut] = field(default_factory=Counter)  # the rows that lay among these

    def keep(self, mask: NDArray[np.bool_], cause: LeftOut | None = None) -> "Chunk":
        """These rows. The others are counted under the cause."""
        if mask.all():
            return self
        kept = np.flatnonzero(mask)
        left_out = self.left_out + Counter({cause: len(mask) - len(kept)} if cause else {})
        return replace(self, columns=taken(self.columns, kept), rows=self.rows[kept], left_out=left_out)


@dataclass(frozen=True)
class Selection:
    """The columns to read, by their names in the file."""

    columns: tuple[str, ...]
    numbers: frozenset[str] = frozenset()  # those that a text format should try to parse
    rows: int = 2**16  # the most in one chunk
    groups: tuple[int, ...] | None = None  # Parquet row groups; None for all
    glance: bool = False  # a sample will do, so a costly row group gives only its first chunk


@dataclass(frozen=True, kw_only=True)
class Table(ABC):
    file: InputFile
    columns: tuple[str, ...] = field(repr=False)
    notes: tuple[str, ...] = ()
    known_rows: int | None = None  # how many it has; None if only reading them would tell
    headless: bool = False  # its first row seems to hold values, not names
    decimal_comma: bool = False
    float32_columns: frozenset[str] = field(default=frozenset(), repr=False)  # or of half precision
    where: Where = field(default_factory=dict, repr=False, compare=False)  # by the file's own names
    requests: Requests | None = None  # how to split a row that holds several inputs
    row_prefix: str = ""  # of ROW_NAME

    @abstractmethod
    def chunks(self, selection: Selection) -> Iterator[Chunk]: ...

    def read(self, selection: Selection) -> Iterator[Chunk]:
        """The rows that `where` picks."""
        return (chunk.keep(~blank, LeftOut.WHERE_BLANK) for chunk, blank in self.candidates(selection))

    def candidates(self, selection: Selection) -> Iterator[tuple[Chunk, NDArray[np.bool_]]]:
        """The rows that `where` does not rule out, and which of them are blank in one of its columns."""
        for chunk in self._filled_in(replace(selection, columns=(*selection.columns, *self.where))):
            blank = np.zeros(len(chunk.rows), np.bool_)
            for name, values in self.where.items():
                own, empty = claims(chunk.columns[name], values)
                chunk, blank = chunk.keep(own | empty, LeftOut.WHERE), (blank | empty)[own | empty]
            yield chunk, blank

    def _filled_in(self, selection: Selection) -> Iterator[Chunk]:
        """Chunks that also hold the selected fields of records, and the columns that folder names give."""
        own = set(self.columns)
        wanted = dict.fromkeys([*selection.columns, *([self.requests.outputs] if self.requests else [])])
        given = {key: value for key, value in self.file.partitions.items() if key in wanted}
        inside = (name for name in wanted if name not in own and name not in given)
        paths = {name: path for name in inside if (path := split(own, name))}
        stored = [*filter(own.__contains__, wanted), *(root for root, _ in paths.values())]
        stored = list(dict.fromkeys(stored or self.columns[:1]))
        for chunk in self.chunks(replace(selection, columns=tuple(stored))):
            columns = {key: pa.repeat(value, len(chunk.rows)) for key, value in given.items()} | chunk.columns
            columns |= {name: reach(chunk.columns[root], rest) for name, (root, rest) in paths.items()}
            if ROW_NAME in wanted:
                numbers = texts(pa.array(chunk.rows))
                columns[ROW_NAME] = pc.binary_join_element_wise(self.row_prefix, numbers, ":")
            if self.requests:
                columns, requests = self.requests.split({name: columns[name] for name in wanted})
                chunk = replace(chunk, rows=chunk.rows[requests])
            yield replace(chunk, columns=columns)

    def is_float32(self, name: str) -> bool:
        return name in self.float32_columns or (
            "." in name and name not in self.columns and split(self.float32_columns, name) is not None
        )

    def head(self, columns: Sequence[str], rows: int = HEAD_ROWS) -> dict[str, pa.Array]:
        far = Selection(tuple(columns), rows=2**13)  # the first row that `where` picks may be anywhere
        for chunk in self.read(far if self.where else Selection(tuple(columns), rows=rows, glance=True)):
            if len(chunk.rows):
                return {name: chunk.columns[name][:rows] for name in columns}
        return {name: pa.nulls(0) for name in columns}


@contextmanager
def open_text(file: InputFile) -> Iterator[TextIO]:
    """The file's lines, unpacked if need be, each ending in a plain newline."""
    with file.open() as raw:
        magic = raw.read(4)
        raw.seek(0)
        codec = next((name for start, name in _CODECS.items() if magic.startswith(start)), None)
        try:
            stream = pa.CompressedInputStream(raw, codec) if codec else raw
            with io.TextIOWrapper(stream, "utf-8-sig") as text:
                yield text
        except UnicodeDecodeError:
            raise InputError(
                f'{file.name} is not UTF-8 text. Save it as UTF-8 (in Excel, "CSV UTF-8") or as Parquet; '
                "if it holds no rows, narrow the pattern in the config to leave it out."
            ) from None
        except OSError as error:
            raise (cut_off(file) if codec and not error.errno else error) from None  # Arrow's have no number


def cut_off(file: InputFile) -> InputError:
    return InputError(f"{file.name} is cut off or damaged. Wait until it is whole, or export it again.")
