"""Where a file keeps its probabilities, and for which classes."""

from collections import Counter
from dataclasses import dataclass

from cppol.config import Columns
from cppol.errors import InputError
from cppol.inputs.columns import nested
from cppol.inputs.columns.headers import Headers, class_keys, class_order
from cppol.inputs.formats.header import listed
from cppol.inputs.formats.table import Table
from cppol.limits import MAX_CLASSES
from cppol.names import trimmed


@dataclass(frozen=True)
class ClassLayout:
    names: tuple[str, ...] = ()  # in the canonical order
    keys: tuple[str, ...] = ()
    columns: tuple[str, ...] = ()  # one for each class, or one for all
    places: tuple[int, ...] | None = None  # where each class is in a list column
    float32: bool = False


def find_classes(table: Table, headers: Headers, settings: Columns, taken: set[str]) -> ClassLayout:
    """An empty layout if the file has no probabilities."""
    if settings.probabilities:
        column = headers.find(settings.probabilities)
        return _in_one_column(table, column, settings) if column else ClassLayout()
    found = headers.with_prefix(settings.prefix, taken)
    if settings.classes and any(headers.find(settings.prefix + name) for name in settings.classes):
        key = "data.columns.classes"
        found = [(trimmed(n), headers.require(settings.prefix + n, key)) for n in settings.classes]
    elif settings.classes:
        found = []
    if not found:
        return ClassLayout()
    names, keys, order = sorted_classes(table, [name for name, _ in found])
    columns = tuple(found[place][1] for place in order)
    return ClassLayout(names, keys, columns, None, not table.float32_columns.isdisjoint(columns))


def _in_one_column(table: Table, column: str, settings: Columns) -> ClassLayout:
    head = nested.unwrapped(table.head([column])[column])
    width = nested.usual_width(head)
    where = f"{table.file.name}: the column {column!r}"
    if width and width != len(settings.classes):
        raise InputError(
            f"{where} holds lists of {width:,} numbers, and data.columns.classes names "
            f"{len(settings.classes):,} classes. Name each class of the model there, in the lists' order."
        )
    classes = [trimmed(name) for name in settings.classes] if width else nested.keys_of(head)
    classes = classes if len(head) else [trimmed(name) for name in settings.classes]
    if not classes and not len(head):
        return ClassLayout(columns=(column,))
    if not classes:
        raise InputError(
            f"{where} holds no list, map or struct of numbers. Set data.columns.probabilities to one that "
            "does, or remove that key and set data.columns.prefix."
        )
    names, keys, order = sorted_classes(table, classes)
    return ClassLayout(names, keys, (column,), order if width else None, column in table.float32_columns)


def sorted_classes(
    table: Table, classes: list[str]
) -> tuple[tuple[str, ...], tuple[str, ...], tuple[int, ...]]:
    name = table.file.name
    if len(classes) > MAX_CLASSES:
        raise InputError(
            f"{name} has {len(classes):,} classes, and the limit is {MAX_CLASSES:,}. Group them."
        )
    if len(classes) == 1:
        raise InputError(
            f"{name} has a probability for one class only, {classes[0]!r}. Give one for every class; "
            "for a binary model, add 1 − p for the other."
        )
    keys = class_keys(classes)
    if twice := [key for key, count in Counter(keys).items() if count > 1]:
        raise InputError(f"{name} has two probabilities for the class {listed(twice)}. Delete or rename one.")
    order = tuple(class_order(keys))
    return tuple(classes[place] for place in order), tuple(keys[place] for place in order), order
