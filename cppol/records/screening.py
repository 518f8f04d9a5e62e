"""What the judge said of a night's rows, and how it has done."""

from cppol.records.base import Frozen


class Poll(Frozen):
    """The judge's answers for a uniform sample that owes nothing to the clocks."""

    judge: str  # changes with what makes a row a suspect
    rows: int
    suspects: int

    @property
    def share(self) -> float:
        return self.suspects / max(self.rows, 1)


class Suspect(Frozen):
    id: str
    confidence: float  # as in its `RowKey`
    new: bool  # the judge calls it new, or cannot say. Otherwise it only differs from the model
    topic: str = ""  # the judge's name for it. That is users' text, so no record or log repeats it


class Usage(Frozen):
    rows: int  # that the judge was asked about
    failed: int  # of those, the ones with no answer that could be read
    tokens: int
    problem: str
    poll: Poll | None  # None if most of its answers failed
    rate: float  # of its clock


class Screening(Usage):
    """Made when a night is first stored, and never changed: it sets the order of the night's sample."""

    until: float  # when its clock stops
    risen: bool  # the poll is above those of the nights before
    flagged: tuple[Suspect, ...]


class JudgeFigures(Usage):
    """The night's usage, and estimates from the team's recent answers. They have no guarantee."""

    suspects: int
    novel_labels: int
    recall: float | None  # the share of novel rows that it flags
    known_labels: int
    false_flags: float | None  # the share of the other rows that it calls new, or cannot place
    labels_saved: float | None  # a night, against the score alone; below 0 if it costs labels
