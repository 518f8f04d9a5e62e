"""Logged requests that hold several inputs, as a row for each input."""

from collections.abc import Mapping
from dataclasses import dataclass
from itertools import chain, repeat
from typing import Any

import numpy as np
import pyarrow as pa

from cppol.inputs.columns.cells import outputs
from cppol.inputs.columns.fields import as_texts, decoded
from cppol.inputs.columns.values import plain, python_values, texts
from cppol.stats.results import Ints

BATCHED = "if a row holds several inputs, set data.columns.batched = true"


@dataclass(frozen=True)
class Requests:
    """The outputs tell how many inputs a row has. Any other list of that length has an item for each."""

    outputs: str
    width: int | None = 0  # of one input's part of a flat list; None where the outputs are class names
    id: str | None = None
    label: str | None = None
    class_names: str | None = None

    def inputs(self, cell: Any) -> list[Any]:
        value = decoded(cell)
        while isinstance(value, dict) and len(value) == 1:
            value = decoded(*value.values())
        if not isinstance(value, list) or not value:
            return [cell]
        if self.width is None or (found := outputs(value)) is None:
            return value
        if self.width and isinstance(found, list) and len(found) % self.width == 0:
            return [found[at : at + self.width] for at in range(0, len(found), self.width)]
        return [cell]

    def split(self, columns: Mapping[str, pa.Array]) -> tuple[dict[str, pa.Array], Ints]:
        """The columns with a row for each input, and the place of each input's request."""
        own = list(map(self.inputs, python_values(plain(columns[self.outputs]))))
        sizes = list(map(len, own))
        found = {self.outputs: as_texts(chain(*own))}
        for name in columns.keys() - found.keys():
            column = plain(columns[name])
            cells = python_values(column if column.type.num_fields else texts(column))
            found[name] = as_texts(chain(*map(self._parts, repeat(name), cells, sizes)))
        return {name: found[name] for name in columns}, np.repeat(np.arange(len(own)), sizes)

    def _parts(self, name: str, cell: Any, size: int) -> list[Any]:
        items = decoded(cell)
        fits = isinstance(items, list) and len(items) == size
        if fits and (name != self.class_names or isinstance(items[0], list)):
            return list(items)
        if size > 1 and name == self.id and cell:
            return [f"{cell}#{number}" for number in range(1, size + 1)]
        return ["?" if size > 1 and name == self.label else cell] * size  # one label cannot serve several
