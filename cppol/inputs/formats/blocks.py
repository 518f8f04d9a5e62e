"""A text file's rows in blocks for Arrow to parse, each row with its number."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TextIO

import numpy as np

from cppol.inputs.formats.table import Chunk
from cppol.stats.results import Ints

BLOCK_CHARACTERS = 2**24
PARSED_AT_ONCE = 2**20  # bytes, by each of Arrow's threads
_PIECE = 2**17  # characters that are decoded and encoded while the processor's cache holds them


@dataclass(frozen=True, eq=False)
class Block:
    data: bytes  # UTF-8
    starts: Ints  # of each row in it
    numbers: Ints
    spans_lines: bool = True  # a row may; without that Arrow splits the block faster
    regular: bool = False  # each quote is known to stand at the edge of a cell

    @classmethod
    def of(cls, numbers: list[int], lines: list[str]) -> "Block":
        encoded = [line.encode() for line in lines]
        return cls(b"".join(encoded), np.cumsum([0, *map(len, encoded[:-1])]), np.array(numbers))

    @cached_property
    def lines(self) -> list[str]:
        ends = [*self.starts[1:].tolist(), len(self.data)]
        return [self.data[start:end].decode() for start, end in zip(self.starts.tolist(), ends, strict=True)]

    def all_start_with(self, character: str) -> bool:
        return bool((np.frombuffer(self.data, np.uint8)[self.starts] == ord(character)).all())

    def parsed_at_once(self) -> int:
        """Arrow refuses a row that is longer than this."""
        return max(PARSED_AT_ONCE, 2 * int(np.diff(self.starts, append=len(self.data)).max()))

    def pieces(self, chunk: Chunk, most: int) -> Iterator[Chunk]:
        """The block's parsed rows, at most so many at a time."""
        unfinished = None if self.data.endswith(b"\n") else int(self.numbers[-1])
        starts = range(0, max(len(chunk.rows), 1), most)
        for start in starts:
            columns = {name: column[start : start + most] for name, column in chunk.columns.items()}
            piece = Chunk(columns, chunk.rows[start : start + most])
            yield replace(piece, broken=chunk.broken, unfinished=unfinished) if start == starts[-1] else piece


def gathered(lines: Iterable[tuple[int, str]], most: int) -> Iterator[Block]:
    """Numbered rows, in blocks of bounded length and size."""
    numbers: list[int] = []
    block: list[str] = []
    size = 0
    for number, line in lines:
        numbers.append(number)
        block.append(line)
        size += len(line)
        if len(block) == most or size > BLOCK_CHARACTERS:
            yield Block.of(numbers, block)
            numbers, block, size = [], [], 0
    if block:
        yield Block.of(numbers, block)


def next_lines(text: TextIO) -> bytes:
    """About a block of whole lines; nothing at the end of the file."""
    size = min(_PIECE, BLOCK_CHARACTERS)
    pieces = [text.read(size).encode() for _ in range(BLOCK_CHARACTERS // size)]
    return b"".join([*pieces, text.readline().encode()])
