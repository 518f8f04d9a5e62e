"""A file's columns, found by name whatever their case, spacing or order."""

import re
from difflib import get_close_matches

import pyarrow as pa

from cppol.cell_text import quoted
from cppol.config.data import Columns
from cppol.errors import InputError
from cppol.inputs.columns.fields import field_names
from cppol.inputs.formats.header import Fit
from cppol.inputs.formats.table import Table
from cppol.names import folded, trimmed
from cppol.phrases import listed

_INDEX = re.compile(r"|unnamed: \d+(\.\d+)?|__index_level_\d+__|index|level_\d+")


class Headers:
    def __init__(self, table: Table) -> None:
        self.file, self._table = table.file.name, table
        self._reached: dict[str, bool] = {}
        self.names = table.columns
        self._by_key: dict[str, list[str]] = {}
        for name in table.columns:
            self._by_key.setdefault(_key(name), []).append(name)
        for name in table.file.partitions:
            self._by_key.setdefault(_key(name), [name])

    def find(self, wanted: str) -> str | None:
        """The column's name as the file spells it, or the dotted path of a field in it."""
        found = self._by_key.get(_key(wanted), [])
        if len(found) > 1:
            found = [name for name in found if trimmed(name) == trimmed(wanted)] or found
        if len(found) > 1:
            raise InputError(f"{self.file} has the column {wanted!r} twice. Delete or rename one.")
        return found[0] if found else self._field(wanted)

    def _field(self, wanted: str) -> str | None:
        for dot in reversed([at for at, letter in enumerate(wanted) if letter == "."]):
            if roots := [name for name in self._by_key.get(_key(wanted[:dot]), ()) if name in self.names]:
                path = roots[0] + wanted[dot:]
                if path not in self._reached:
                    head = self._table.head([path])[path]
                    self._reached[path] = not len(head) or not pa.types.is_null(head.type)
                return path if self._reached[path] else None
        return None

    def _fields_of(self, parent: str) -> list[str]:
        found = self.find(parent) if parent else None
        if found is None or found in self._table.file.partitions:
            return []
        return [f"{found}.{name}" for name in field_names(self._table.head([found])[found])]

    def require(self, wanted: str, setting: str) -> str:
        if (found := self.find(wanted)) is not None:
            return found
        if self._table.headless:
            raise InputError(
                f"{self.file} seems to have no header row. Name its columns, in their order, in "
                'data.csv.header, such as ["id", "p_cancel", "p_refund"].'
            )
        if fields := self._fields_of(wanted.rpartition(".")[0]):
            raise InputError(
                f"{self.file} has no field {wanted!r}; it has {listed(fields)}. Correct {setting}."
            )
        near = get_close_matches(_key(wanted), self._by_key, 1, 0.7)
        has = quoted(listed(self.names))  # a first row that is no header holds cells
        hint = f"the nearest is {self._by_key[near[0]][0]!r}" if near else f"it has {has}"
        none = ', or to "" if the rows have no id' if setting == "data.columns.id" else ""
        raise InputError(
            f"{self.file} has no column {wanted!r} ({hint}). Add it, or set {setting} in cppol.toml "
            f"to the name that it has{none}."
        )

    def between(self, prefix: str, suffix: str, taken: set[str]) -> list[tuple[str, str]]:
        """Each class with its column, among those that are not taken for something else."""
        names = (*self.names, *self._fields_of(prefix.rpartition(".")[0]))
        free = [(trimmed(name), name) for name in names if name not in taken and not is_index(name)]
        for joint in "_ ":  # "P Refund" is how a report writes p_refund
            fits = class_regex(prefix.replace("_", joint), suffix.replace("_", joint)).fullmatch
            if found := [(at[1].strip(), name) for tidy, name in free if (at := fits(tidy))]:
                return found
        return []


def header_fit(settings: Columns) -> Fit:
    paths = [name for name in (settings.id, settings.label, settings.outputs) if name]
    names = {_key(name) for path in paths for name in (path, path.partition(".")[0])}
    marked = settings.prefix or settings.suffix
    of_class = class_regex(settings.prefix, settings.suffix).fullmatch

    def fit(row: set[str]) -> int:
        return 2 * len(names.intersection(map(_key, row))) + bool(marked and any(map(of_class, row)))

    return fit


def class_regex(prefix: str, suffix: str) -> re.Pattern[str]:
    """Its group is the class in a column's name."""
    before = re.escape(trimmed(prefix)) + (" " if prefix.endswith(" ") else "")
    after = (" " if suffix.startswith(" ") else "") + re.escape(trimmed(suffix))
    return re.compile(f"{before}(.+){after}", re.IGNORECASE)


def is_index(name: str) -> bool:
    """Whether pandas would have written this column on its own."""
    return bool(_INDEX.fullmatch(folded(name)))


def _key(name: str) -> str:
    return folded(name).replace(" ", "_")
