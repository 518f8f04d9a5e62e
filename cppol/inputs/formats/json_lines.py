"""JSON Lines or a JSON array. Arrow parses a block whose records agree on their types, Python any other."""

import json
import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from itertools import islice
from typing import Any, TextIO

import numpy as np
import pyarrow as pa
import pyarrow.json as arrow_json

from cppol.errors import InputError
from cppol.inputs.ahead import ahead
from cppol.inputs.columns.fields import as_texts
from cppol.inputs.files import InputFile
from cppol.inputs.formats.blocks import PARSED_AT_ONCE, Block, gathered, next_lines
from cppol.inputs.formats.table import HEAD_ROWS, Chunk, Selection, Table, cut_off, open_text
from cppol.names import folded
from cppol.phrases import listed

_NOT_JSON = (
    "the line is not one JSON object: it may be cut off, or hold a comment, a ``` fence or a stray comma"
)
_NOT_BY_LINE = re.compile(r"\[\s*\{|\{ *\n")  # an array, or indented records
_BETWEEN = re.compile(r"[\s,\[\]]*")
_BLOCK, _LONGEST_RECORD = 2**20, 2**26


@dataclass(frozen=True, kw_only=True)
class JsonLinesTable(Table):
    types: dict[str, pa.DataType] = field(repr=False, compare=False)  # as the first records have them
    by_line: bool
    # Keys that those records lack, and that would change the reading if a later one had them.
    unexpected: re.Pattern[str] | None = None

    @classmethod
    def open(cls, file: InputFile, start: str) -> "JsonLinesTable":
        by_line = not _NOT_BY_LINE.match(start)
        with suppress(ValueError, RecursionError):  # records may stand end to end
            by_line &= not start[json.JSONDecoder().raw_decode(start)[1] :].lstrip(" ,").startswith("{")
        with open_text(file) as text:
            lines = [line for _, line in islice(_filled(file, text, by_line), HEAD_ROWS)]
        found = [record for record in map(_record, lines) if record is not None]
        if not found:
            raise InputError(
                f"{file.name} is not JSON Lines. Write an object on each line, with no comment or fence."
            )
        columns = tuple({key: None for record in found for key in record})
        types = {key: _type_of([record.get(key) for record in found]) for key in columns}
        return cls(file=file, columns=columns, types=types, by_line=by_line)

    def chunks(self, selection: Selection) -> Iterator[Chunk]:
        types = {name: self.types[name] for name in selection.columns}
        types |= {name: pa.float64() for name in selection.numbers & set(types)}
        blocks = self._blocks(selection)
        for block in blocks if selection.glance else ahead(blocks):
            chunk = self._typed(block, types) or self._untyped(block, selection.columns)
            yield from block.pieces(chunk, selection.rows)

    def _blocks(self, selection: Selection) -> Iterator[Block]:
        with open_text(self.file) as text:
            if selection.glance or not self.by_line:
                yield from gathered(_filled(self.file, text, self.by_line), selection.rows)
                return
            number = 1
            while data := next_lines(text):
                starts = np.append(0, np.flatnonzero(np.frombuffer(data, np.uint8)[:-1] == ord("\n")) + 1)
                block = Block(data, starts, np.arange(len(starts)) + number)
                number += len(starts)
                if block.all_start_with("{"):
                    yield block
                else:
                    rows = zip(block.numbers.tolist(), block.lines, strict=True)
                    yield from gathered((row for row in rows if row[1].strip()), selection.rows)

    def _typed(self, block: Block, types: dict[str, pa.DataType]) -> Chunk | None:
        if not block.all_start_with("{"):
            return None
        with suppress(pa.ArrowInvalid, pa.ArrowNotImplementedError):
            table = arrow_json.read_json(
                pa.py_buffer(block.data),
                arrow_json.ReadOptions(len(block.data) > PARSED_AT_ONCE, block.parsed_at_once()),
                arrow_json.ParseOptions(explicit_schema=pa.schema(types), unexpected_field_behavior="infer"),
            )
            if table.num_rows == len(block.numbers):
                self._expect(table.column_names)
                return Chunk({name: table[name].combine_chunks() for name in types}, block.numbers)
        return None

    def _untyped(self, block: Block, names: tuple[str, ...]) -> Chunk:
        parsed, numbers = list(map(_record, block.lines)), block.numbers
        whole = np.array([record is not None for record in parsed])
        found = [record for record in parsed if record is not None]
        self._expect(set[str]().union(*found))
        columns = {name: as_texts(record.get(name) for record in found) for name in names}
        return Chunk(columns, numbers[whole], [(number, _NOT_JSON) for number in numbers[~whole].tolist()])

    def _expect(self, keys: Iterable[str]) -> None:
        late = sorted(set(keys) - set(self.columns))
        if self.unexpected and (late := [key for key in late if self.unexpected.fullmatch(folded(key))]):
            raise InputError(
                f"{self.file.name}: later records have {listed(late)}, which the first {HEAD_ROWS} lack. "
                "Give every record the same keys, or put each model's rows in a file of their own."
            )


def _filled(file: InputFile, text: TextIO, by_line: bool) -> Iterator[tuple[int, str]]:
    """Each record's number and text: the lines that hold something, or the items of an array."""
    lines = text if by_line else _items(file, text)
    return (row for row in enumerate(lines, 1) if row[1].strip())


def _items(file: InputFile, text: TextIO) -> Iterator[str]:
    decoder, buffer, depth = json.JSONDecoder(), "", 0
    while len(buffer) < _LONGEST_RECORD and (block := text.read(_BLOCK)):
        buffer, at = buffer + block, 0
        while gap := _BETWEEN.match(buffer, at):
            depth, at = depth + gap[0].count("[") - gap[0].count("]"), gap.end()
            try:
                end = decoder.raw_decode(buffer, at)[1]
            except (ValueError, RecursionError):  # the rest is in the next block
                break
            yield buffer[at:end].replace("\n", " ") + "\n"
            at = end
        buffer = buffer[at:]
    if buffer or depth:
        raise cut_off(file)


def _record(line: str) -> dict[str, Any] | None:
    try:
        value = json.loads(line.strip().removesuffix(","))
    except (ValueError, RecursionError):
        return None
    return value if isinstance(value, dict) else None


def _type_of(values: list[Any]) -> pa.DataType:
    try:
        kind = pa.array(values).type
    except (pa.ArrowException, OverflowError, UnicodeError):
        return pa.string()
    return pa.string() if pa.types.is_null(kind) else kind
