"""Which of a night's answers still count, once some sources have been read again.

A source is a returned sheet, or a project in a labeling tool. An answer counts until it is withdrawn:

- Its own source gives the item another label, or `?`.
- Its own source, in an edit of the same sheet, blanks its cell or deletes its line.
- Its source no longer has it, and another source newly answers the item.

An answer that only disappears, with its file or with the end of a file that was cut short, still counts.
While answers to an item disagree, only the first way withdraws one, so that no side wins by default.
"""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass

from cppol.labeling_tools.protocol import SKIPPED
from cppol.labels.resolve import tidy_name
from cppol.names import trimmed
from cppol.records.ledger import Answer
from cppol.records.request_body import Answers, Taken

_NO_ANSWER = {"?", tidy_name(SKIPPED)}  # not "skip" or "unsure", which may be classes


@dataclass(frozen=True)
class Said:
    """A source's lines for one night, as they now stand."""

    content: str  # the source's version
    lines: Sequence[Answer]  # with blank labels too


def with_answers(old: Answers, said: Mapping[str, Said], present: Collection[str]) -> Answers:
    """Add what is new in `said`, by source. `present` are the sources that still have lines of this night."""
    taken = list(old.taken)
    disputed = {
        item for item, names in _names(t.answer for t in taken if not t.withdrawn).items() if names[1:]
    }
    new = {source: _reread(taken, source, now, disputed) for source, now in said.items()}
    left: dict[str, list[int]] = {}
    for at, one in enumerate(taken):
        if not one.withdrawn and (one.left or one.answer.source not in present):
            left.setdefault(one.answer.source, []).append(at)
    for answers in new.values():
        for places in left.values():
            for at in _replaced({at: taken[at].answer for at in places}, answers, disputed):
                taken[at] = taken[at].but(withdrawn=True)
    added = (Taken(answer=one, content=said[source].content) for source in new for one in new[source])
    return Answers(taken=(*taken, *added))


def without_version(old: Answers, source: str, content: str) -> Answers:
    """Withdraw what was taken from this version of a source, which has proved to be another monitor's."""
    return Answers(
        taken=tuple(
            t.but(withdrawn=True) if (t.answer.source, t.content) == (source, content) else t
            for t in old.taken
        )
    )


def _reread(taken: list[Taken], source: str, now: Said, disputed: set[str]) -> list[Answer]:
    """Bring the source's own entries in `taken` up to date, and return its new answers."""
    given = {(line.item, line.label): line for line in reversed(now.lines) if trimmed(line.label)}
    answered, listed = {item for item, _ in given}, {line.item for line in now.lines}
    own = {at: t for at, t in enumerate(taken) if t.answer.source == source and not t.withdrawn}
    # With none of its earlier items answered, it is another sheet that was saved under the same name.
    kept = [t.answer.row for t in own.values() if t.answer.item in answered and not t.left]
    first, last = min(kept, default=0), max(kept, default=0)
    for at, one in own.items():
        item = one.answer.item
        if item in answered:
            taken[at] = one.but(left=False, withdrawn=given.pop((item, one.answer.label), None) is None)
        elif not one.left and answered:
            erased = bool(kept) and (item in listed or first < one.answer.row < last)
            taken[at] = one.but(left=True, withdrawn=erased and item not in disputed)
    return list(reversed(given.values()))


def _replaced(left: Mapping[int, Answer], new: Sequence[Answer], disputed: set[str]) -> Iterable[int]:
    """The answers that one source has left behind, and that another's new answers take the place of."""
    given, real = {(one.item, tidy_name(one.label)) for one in new}, _names(new)
    moved = {at for at, one in left.items() if (one.item, tidy_name(one.label)) in given}
    # A file that repeats most of a removed one is its next version, so its skips and holes count too.
    rows = [left[at].row for at in moved] if 2 * len(moved) > len(left) else []
    first, last, answered = min(rows, default=0), max(rows, default=0), {one.item for one in new}
    for at, one in left.items():
        edited = bool(rows) and (one.item in answered or first < one.row < last)
        if at in moved or (one.item not in disputed and (one.item in real or edited)):
            yield at


def _names(answers: Iterable[Answer]) -> dict[str, list[str]]:
    """The distinct labels of each item, without skips."""
    found: dict[str, list[str]] = {}
    for answer in answers:
        if (name := tidy_name(answer.label)) not in _NO_ANSWER and name not in found.get(answer.item, ()):
            found.setdefault(answer.item, []).append(name)
    return found
