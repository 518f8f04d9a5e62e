"""Rows that were set aside, and the point at which they refuse a night."""

from collections.abc import Iterable, Sequence

from cppol import phrases
from cppol.cell_text import quoted
from cppol.config import Config
from cppol.errors import InputError
from cppol.inputs import BadRow
from cppol.records.rows import Rejected

_EXAMPLES = 5


def describe(file: str, rows: Iterable[BadRow]) -> list[Rejected]:
    named: dict[str, list[str]] = {}
    for row in rows:
        named.setdefault(row.reason, []).append(_place(row))
    return [
        Rejected(file=file, reason=reason, rows=len(names), examples=tuple(names[:_EXAMPLES]))
        for reason, names in named.items()
    ]


def _place(row: BadRow) -> str:
    parts = [f"row {row.row}" if row.row else "", f"id {quoted(row.id)}" if row.id else ""]
    return ", ".join(filter(None, parts))


def combine(groups: Iterable[Rejected]) -> list[Rejected]:
    """One entry for each file and reason, the largest first."""
    found: dict[tuple[str, str], Rejected] = {}
    for group in groups:
        seen = found.get((group.file, group.reason), group.but(rows=0, examples=()))
        examples = (seen.examples + group.examples)[:_EXAMPLES]
        found[group.file, group.reason] = seen.but(rows=seen.rows + group.rows, examples=examples)
    return sorted(found.values(), key=lambda group: -group.rows)


def count(groups: Iterable[Rejected]) -> int:
    return sum(group.rows for group in groups)


def refuse_if_too_many(groups: Sequence[Rejected], rows: int, config: Config) -> None:
    """`rows` counts all of the night's rows, the rejected ones too."""
    if count(groups) > round(config.data.max_rejected * rows, 6):
        raise InputError(
            f"{explain(groups)}\nThat is more than the {phrases.limit(config.data.max_rejected)} "
            "of a night's rows that may be set aside (data.max_rejected). Mend the file and run again."
        )


def explain(groups: Sequence[Rejected]) -> str:
    return "\n".join(
        f"{bad.file} has {phrases.plural(bad.rows, 'bad row')}"
        + (f" (such as {bad.examples[0]})" if bad.examples else "")
        + f": {bad.reason}"
        for bad in combine(groups)[:3]
    )
