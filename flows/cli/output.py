"""What the commands print."""

import sys
from collections.abc import Iterable, Sequence

from cppol import phrases
from cppol.cell_text import with_cells
from cppol.views.night import NightView
from cppol.views.outcome import Outcome

_FAILS = {
    None: set(),
    "breach": {"breach", "failed"},
    "undecided": {"breach", "failed", "undecided", "missing"},
}
NIGHT_COLUMNS = ("night", "verdict", "novel mass", "window", "unlike anchors", "accuracy", "pool", "revision")


def say(lines: Iterable[str]) -> None:
    for line in lines:
        print(phrases.printable(with_cells(line)))


def warn(problems: Iterable[str]) -> None:
    for problem in problems:
        print(f"Warning: {phrases.printable(with_cells(problem))}", file=sys.stderr)


def table(rows: Sequence[Sequence[str]]) -> None:
    widths = [max(len(row[column]) for row in rows if column < len(row)) for column in range(len(rows[0]))]
    say(
        "  ".join(cell.ljust(width) for cell, width in zip(row, widths, strict=False)).rstrip()
        for row in rows
    )


def night(outcome: Outcome, json: bool, fail_on: str | None, later: str = "") -> int:
    """Print a night, and return the exit status. `later` is the state of a later night with no verdict."""
    warn(outcome.problems)
    print(outcome.record.model_dump_json(indent=2, ensure_ascii=True) if json else outcome.text)
    return 3 if {outcome.verdict, outcome.state, later} & _FAILS[fail_on] else 0


def night_row(view: NightView) -> tuple[str, ...]:
    if view.failure:
        return str(view.date), view.title
    scores = f"at least {phrases.at_least(view.scores_bound or 0)}"
    return (
        str(view.date),
        view.title,
        view.span("novel_mass"),
        view.nights("novel_mass"),
        scores + (f" ({view.scores_include})" if view.scores_include else ""),
        view.span("accuracy"),
        f"{view.pool:,}",
        str(view.revision),
    )
