"""Rows that are set aside, each with the first reason found."""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa

from cppol.inputs.columns.values import Mask
from cppol.inputs.formats.table import Chunk


@dataclass(frozen=True, slots=True)
class BadRow:
    id: str  # "" if it has none
    row: int  # its number in the file, from 1, as a spreadsheet would show it
    reason: str  # for people
    wrong_sum: bool = False  # of the probabilities; for code


class Rejects:
    def __init__(self, chunk: Chunk, ids: pa.StringArray) -> None:
        self.good = np.ones(len(ids), np.bool_)
        self.rows = [BadRow("", number, reason) for number, reason in chunk.broken]
        self._ids, self._numbers = ids, chunk.rows

    def add(self, bad: Mask, reason: str, wrong_sum: bool = False) -> None:
        bad = bad & self.good
        if bad.any():
            self.good &= ~bad
            found = zip(self._ids.filter(bad).to_pylist(), self._numbers[bad].tolist(), strict=True)
            self.rows += [BadRow(name, row, reason, wrong_sum) for name, row in found]
