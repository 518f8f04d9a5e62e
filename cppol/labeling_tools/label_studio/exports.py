"""Answers in Label Studio's JSON, whether pulled from the server or saved as a file."""

from typing import Any

from pydantic import BaseModel

from cppol.labeling_tools.protocol import SKIPPED
from cppol.names import canonical

ITEM_KEYS = ("item", "item_id")
CONTROLS = ("label", "new_class")  # the names of the list of classes and of the free-text box


class Value(BaseModel):
    choices: list[str] = []
    text: list[str] | str = []

    def labels(self) -> list[str]:
        typed = [self.text] if isinstance(self.text, str) else self.text
        return [label for label in self.choices + typed if label.strip()]


class Result(BaseModel):
    from_name: str = ""
    value: Value = Value()


class Annotation(BaseModel):
    result: list[Result] = []
    was_cancelled: bool = False
    completed_by: Any = None  # a user's number, or a record with it

    @property
    def labeler(self) -> str:
        who = self.completed_by
        return str((who.get("email") or who.get("id") if isinstance(who, dict) else who) or "")

    def labels(self) -> list[str]:
        # A box that the team added to the project, for comments say, holds no label.
        given = [label for part in self.result if part.from_name in CONTROLS for label in part.value.labels()]
        return given if given and not self.was_cancelled else [SKIPPED]


class Task(BaseModel):
    """The parts of a task that we read. Predictions and drafts are not answers."""

    id: int
    data: dict[str, Any]
    annotations: list[Annotation] = []

    @property
    def item(self) -> str:
        return canonical(next((str(self.data[key]) for key in ITEM_KEYS if self.data.get(key)), ""))

    def labels(self) -> list[tuple[str, str]]:
        """Every annotation's labels and who gave them, with SKIPPED if it was skipped or sent empty."""
        return [(label, one.labeler) for one in self.annotations for label in one.labels()]
