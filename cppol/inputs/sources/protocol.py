"""What cppol needs from a table that is no set of files."""

import datetime as dt
from collections.abc import Iterator
from typing import Protocol

import pyarrow as pa


class Source(Protocol):
    @property
    def name(self) -> str:
        """For messages and records, so with no secret."""

    def batches(self, day: dt.date) -> Iterator[pa.RecordBatch]:
        """At least that day's rows of this monitor, in any order. A failure must raise, and not end them."""
