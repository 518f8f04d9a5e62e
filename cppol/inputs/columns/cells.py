"""One cell's probabilities, however a program wrapped or printed them."""

import re
from typing import Any

from cppol.inputs.columns.fields import decoded

Outputs = tuple[tuple[str, str], ...] | list[str] | None  # named numbers, numbers in order, or neither
# Whole numbers name classes only under such a name. Elsewhere they may be a tensor's shape.
CLASS_NUMBERS = re.compile(r"(?i)class|label|categor|intent|name|ind(ex|ices)|id[sx]?$")

_NUMBER = r"[-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?"
_IS_NUMBER = re.compile(_NUMBER).fullmatch
_BARE = re.compile(rf"{_NUMBER}(?:(?: *[,;|] *|\s+){_NUMBER})+")
_CALL = re.compile(r"\w+\((.*?)(?:, *\w+=[^=\]]*)?\)", re.DOTALL)  # array([…], dtype=float32), Map(…)
_ENTRY = re.compile(rf' *"?(.+?)"? *(?:=>|->|=|:) *"?({_NUMBER})"? *(?:[,;|]|$)')


def outputs(value: Any) -> Outputs:
    if isinstance(value, str):
        return _from_text(value.strip())
    if isinstance(value, dict):
        return _from_record(value)
    return _from_list(value) if isinstance(value, list | tuple) else None


def _from_text(text: str) -> Outputs:
    text = re.sub(r"np\.\w+\(([^()]*)\)", r"\1", text)
    if call := _CALL.fullmatch(text):
        text = call[1]
    if _BARE.fullmatch(text):
        return re.split(r"[,;|\s]+", text)
    bracketed = text.startswith(("[", "{", "(")) and text.endswith(("]", "}", ")"))
    inner = text[1:-1] if bracketed else text
    if bracketed and not re.search(r"[:(\[=>]", inner):  # as JSON, NumPy and PostgreSQL print a list
        return inner.replace(",", " ").replace('"', "").split()
    if not isinstance(value := decoded(text), str):
        return outputs(value)
    if bracketed and inner.startswith("["):
        return _from_text(inner)
    entries, at = [], 0
    while "{" not in inner and (entry := _ENTRY.match(inner, at)):  # a=0.1, b=0.9
        entries.append((entry[1], entry[2]))
        at = entry.end()
    return tuple(entries) if entries and at == len(inner) else None


def _from_record(record: dict[Any, Any]) -> Outputs:
    lists = sorted(
        ((_rank(it), str(key), it) for key, it in record.items() if isinstance(it, list)),
        key=lambda it: it[0],
    )
    if "type" in record and isinstance(record.get("values"), list):  # Spark's vector
        return outputs(record["values"]) if record.get("indices") is None else None
    if len(lists) == 2:
        (rank, key, names), (_, _, numbers) = lists
        if len(names) == len(numbers) and (rank == 0 or (rank == 1 and CLASS_NUMBERS.search(key))):
            return tuple(zip(map(str, names), map(str, numbers), strict=True))
    if len(record) == 1 and (inner := outputs(*record.values())):
        return inner
    return tuple((str(key), str(number)) for key, number in record.items())


def _from_list(items: Any) -> Outputs:
    if not any(isinstance(item, dict | list | tuple) for item in items):
        return list(map(str, items))
    if len(items) == 1 and isinstance(items[0], list) and not any(isinstance(it, str) for it in items[0]):
        return outputs(items[0])  # a batch of one
    if all(isinstance(item, dict) and len(item) == 1 for item in items):
        if len({key for item in items for key in item}) > 1:
            return tuple((str(key), str(number)) for item in items for key, number in item.items())
        return outputs([value for item in items for value in item.values()])  # [{"element": 0.1}, …]
    pairs = [pair for item in items if (pair := _pair(item))]
    if len(pairs) == len(items):
        return tuple(pairs)
    return outputs(items[0]) if len(items) == 1 else None


def _pair(item: Any) -> tuple[str, str] | None:
    """A class and its number, if only one of the item's values can be each."""
    values = item.values() if isinstance(item, dict) else item if isinstance(item, list | tuple) else ()
    simple = [value for value in values if value is not None and not isinstance(value, dict | list)]
    if isinstance(item, dict) and len(simple) > 2:  # an id or a rank stands beside them
        simple = [value for value in simple if not isinstance(value, int)]
    if len(simple) != 2:
        return None
    name, number = sorted(simple, key=lambda value: _rank([value]))
    return None if isinstance(name, float) else (str(name), str(number))


def _rank(values: list[Any]) -> int:
    """0 for names, 1 for whole numbers, which may be either, and 2 for fractions."""
    if any(isinstance(value, str) and not _IS_NUMBER(value) for value in values):
        return 0
    return 2 if any("." in str(value) or isinstance(value, float) for value in values) else 1
