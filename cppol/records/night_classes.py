"""A night's list of classes, which holds those of all its versions, and each version's place in it."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from cppol.names import ClassIndex
from cppol.records.cells import ACCEPTED, NOVEL_LABEL
from cppol.stats.results import Ints


class NightClasses:
    """Each method takes a class's place, or another outcome, and a version's name for each row."""

    def __init__(self, index: ClassIndex, versions: Mapping[str, Sequence[str]]) -> None:
        self._index, self._versions = index, versions
        self.are_shared = all(len(own) == len(index.classes) for own in versions.values())

    @cached_property
    def places(self) -> dict[str, Ints]:
        """Of each version's classes, in the night's list."""
        place = {name: at for at, name in enumerate(self._index.classes)}
        return {name: np.array([place[one] for one in own]) for name, own in self._versions.items()}

    def from_own(self, codes: Ints, models: NDArray[Any]) -> Ints:
        """From places in each version's own list to those in the night's."""
        return self._turned(codes, models, self.places)

    def to_own(self, codes: Ints, models: NDArray[Any]) -> Ints:
        """The other way. A class that the row's version lacks is novel, or else accepted."""
        lacking = [ACCEPTED if self._index.accepted(name) else NOVEL_LABEL for name in self._index.classes]
        tables = {name: np.array(lacking) for name in self._versions}
        for name, places in self.places.items():
            tables[name][places] = range(len(places))
        return self._turned(codes, models, tables)

    def judged(self, labels: Ints, models: NDArray[Any]) -> Ints:
        """The labels as each row's own version takes them."""
        return labels if self.are_shared else self.from_own(self.to_own(labels, models), models)

    def _turned(self, codes: Ints, models: NDArray[Any], tables: Mapping[str, Ints]) -> Ints:
        codes = np.array(codes, np.int64)
        for name, table in tables.items():
            own = (models == name) & (codes >= 0)
            codes[own] = table[codes[own]]
        return codes
