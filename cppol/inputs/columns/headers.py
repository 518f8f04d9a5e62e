"""A file's columns, found by name whatever their case, spacing or order."""

import re
from collections import Counter
from collections.abc import Sequence
from difflib import get_close_matches

from cppol.config import Columns
from cppol.errors import InputError
from cppol.inputs.formats.header import Fit, listed
from cppol.inputs.formats.table import Table
from cppol.names import canonical, folded, trimmed

_INDEX = re.compile(r"|unnamed: \d+(\.\d+)?|__index_level_\d+__|index|level_\d+")


class Headers:
    def __init__(self, table: Table) -> None:
        self.file = table.file.name
        self.names = table.columns
        self._by_key: dict[str, list[str]] = {}
        for name in table.columns:
            self._by_key.setdefault(_key(name), []).append(name)
        for name in table.file.partitions:
            self._by_key.setdefault(_key(name), [name])

    def find(self, wanted: str) -> str | None:
        """The column's name as the file spells it."""
        found = self._by_key.get(_key(wanted), [])
        if len(found) > 1:
            found = [name for name in found if trimmed(name) == trimmed(wanted)] or found
        if len(found) > 1:
            raise InputError(f"{self.file} has the column {wanted!r} twice. Delete or rename one.")
        return found[0] if found else None

    def require(self, wanted: str, setting: str) -> str:
        if (found := self.find(wanted)) is not None:
            return found
        near = get_close_matches(_key(wanted), self._by_key, 1, 0.7)
        hint = f"the nearest is {self._by_key[near[0]][0]!r}" if near else f"it has {listed(self.names)}"
        raise InputError(
            f"{self.file} has no column {wanted!r} ({hint}). Add it, or set {setting} in cppol.toml "
            "to the name that it has."
        )

    def with_prefix(self, prefix: str, taken: set[str]) -> list[tuple[str, str]]:
        """Each class with its column, among those that are not taken for something else."""
        free = [(trimmed(name), name) for name in self.names if name not in taken and not is_index(name)]
        for spelling in (prefix, prefix.replace("_", " ")):  # "P Refund" is how a report writes p_refund
            starts = prefix_regex(spelling).match
            if found := [(tidy[at.end() :].strip(), name) for tidy, name in free if (at := starts(tidy))]:
                return found
        return []


def header_fit(settings: Columns) -> Fit:
    names = {_key(name) for name in (settings.id, settings.label, settings.probabilities) if name}
    prefixed = prefix_regex(settings.prefix).match

    def fit(row: set[str]) -> int:
        return 2 * len(names.intersection(map(_key, row))) + bool(settings.prefix and any(map(prefixed, row)))

    return fit


def prefix_regex(prefix: str) -> re.Pattern[str]:
    return re.compile(re.escape(trimmed(prefix)) + " " * prefix.endswith(" ") + "(?=.)", re.IGNORECASE)


def is_index(name: str) -> bool:
    """Whether pandas would have written this column on its own."""
    return bool(_INDEX.fullmatch(folded(name)))


def class_keys(classes: Sequence[str]) -> list[str]:
    """What must be equal in two files' classes: the canonical name, unless two classes share it."""
    keys = [canonical(name).replace(" ", "_") for name in classes]
    counts = Counter(keys)
    return [key if counts[key] == 1 else trimmed(name) for key, name in zip(keys, classes, strict=True)]


def class_order(keys: Sequence[str]) -> list[int]:
    """The places of the keys in their canonical order, in which 2 comes before 10."""
    ranks = [(0, int(key), key) if re.fullmatch(r"-?[0-9]{1,30}", key) else (1, 0, key) for key in keys]
    return sorted(range(len(keys)), key=ranks.__getitem__)


def _key(name: str) -> str:
    return folded(name).replace(" ", "_")
