"""What the judge said of a night's rows, and how it has done."""

from cppol import phrases
from cppol.records.base import Frozen

# The fastest that the judge's clock runs: as a rule, and on a night when its suspects have risen.
MOST_RATE, RISEN_RATE = 3.0, 6.0


class Poll(Frozen):
    """The judge's answers for a uniform sample that owes nothing to the clocks."""

    judge: str  # changes with what makes a row a suspect
    rows: int
    suspects: int
    outdated: bool = False  # the night's rows have changed since

    @property
    def share(self) -> float:
        return self.suspects / max(self.rows, 1)


class Suspect(Frozen):
    id: str
    confidence: float  # as in its `RowKey`
    new: bool  # the judge calls it new, or cannot say. Otherwise it only differs from the model
    topic: str = ""  # the judge's name for it. That is users' text, so no record or log repeats it

    @property
    def key(self) -> tuple[str, float]:
        return self.id, self.confidence


class Usage(Frozen):
    rows: int  # that the judge was asked about
    failed: int  # of those, the ones with no answer that could be read
    tokens: int
    problem: str
    poll: Poll | None  # None if most of its answers failed
    rate: float  # of its clock


class Screening(Usage):
    """Made when a night is first stored, and kept: it sets the order of the night's sample."""

    until: float  # when its clock stops
    lasts: bool  # it is expected to, for half of its planned time. No clock has a say, as it sizes the sample
    risen: bool  # the poll is above those of the nights before
    flagged: tuple[Suspect, ...]
    later_poll: Poll | None = None  # the newest, if the night was polled again. Only the alarm reads it
    polled_rows: str = ""  # the `rows_key` of the scan that the newest poll was of

    @property
    def rows_per_tick(self) -> float:
        """The rows that are drawn for each tick of a base clock, while its clock runs."""
        return 1 + self.rate * self.poll.share if self.poll else 1


class JudgeFigures(Usage):
    """The night's usage, and estimates from the team's recent answers. They have no guarantee."""

    suspects: int
    novel_labels: int
    recall: float | None  # the share of novel rows that it flags
    known_labels: int
    false_flags: float | None  # the share of the other rows that it calls new, or cannot place
    labels_saved: float | None  # a night, against a sample with no judge; below 0 if it costs labels

    def sentences(self) -> list[str]:
        """For the terminal and the report."""
        used = f"It read {phrases.plural(self.rows, 'row')}"
        used += f" for {phrases.plural(self.tokens, 'token')}" if self.tokens else ""
        used += f", and flagged {self.suspects:,}." + (
            f" It failed on {self.failed:,}." if self.failed else ""
        )
        found = [
            f"{phrases.percent(share)} of {kind} rows ({phrases.plural(labels, 'label')})"
            for share, kind, labels in (
                (self.recall, "novel", self.novel_labels),
                (self.false_flags, "known", self.known_labels),
            )
            if share is not None
        ]
        said = [used, f"By the team's recent answers it flags {' and '.join(found)}."] if found else [used]
        if not self.rate:
            return [*said, "It chose none of this night's rows, so it saves nothing."]
        if self.labels_saved is None:
            return [*said, "No answer of the team's shows yet what it saves."]
        if (saved := round(self.labels_saved)) > 0:
            return [*said, f"That saves about {phrases.plural(saved, 'label')} a night."]
        cost = f", and costs about {phrases.plural(-saved, 'label')} a night" if saved else ""
        return [*said, f"It saves nothing{cost}."]
