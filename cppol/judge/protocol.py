"""What cppol needs from a judge, and the simplest one: a column of the log."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

from cppol.missing import NULL_SPELLINGS
from cppol.names import ClassIndex


class Question(NamedTuple):
    classes: ClassIndex  # of the version that served the row
    cells: Mapping[str, str]


class Reply(NamedTuple):
    text: str | None  # None: no answer came
    tokens: int = 0
    reused: bool = False  # an earlier run paid for it


class Judge(Protocol):
    problem: str  # why its last failure came about. It holds no secret and no text of the server's

    def ask(self, questions: Sequence[Question]) -> list[Reply]:
        """Replies to the first so many, in order: to all of them, unless it gave up. It never raises."""
        ...


class Absent:
    """In place of an endpoint that may not be called."""

    problem = "a backfill calls no endpoint"

    def ask(self, questions: Sequence[Question]) -> list[Reply]:
        return []


@dataclass
class Column:
    name: str
    problem: str = ""

    def ask(self, questions: Sequence[Question]) -> list[Reply]:
        if any(self.name not in question.cells for question in questions):
            self.problem = f"the pool has no column {self.name!r} (judge.column)"
            return []
        texts = [(question.cells[self.name].strip(), question.classes.classes) for question in questions]
        return [Reply(None if text in NULL_SPELLINGS and text not in own else text) for text, own in texts]
