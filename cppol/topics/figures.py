"""A night's topics, as the page, the terminal and `cppol topics --json` print them."""

import datetime as dt
import json
from typing import Literal

from cppol import phrases
from cppol.records.base import Frozen
from cppol.records.estimates import Estimate

Source = Literal["embeddings", "text", "outputs"]


class Example(Frozen):
    id: str
    night: dt.date
    text: str
    labeled: bool  # with the topic's name; the others only look like its rows


class Absorber(Frozen):
    """A known class that the model gives to a topic's rows. The share is a count, with no guarantee."""

    name: str
    share: float  # of a named topic's labeled rows, or of a hint's rows


class Topic(Frozen):
    name: str | None  # None until labels give one
    judge_name: str | None = None  # of a hint: what the judge calls it, which no one has checked
    # hint: similar unsure rows, which may well be of a known class. resolved: the model now has the class.
    status: Literal["hint", "named", "resolved"]
    stray: bool = False  # a name that is too rare now for a line of its own
    keywords: tuple[str, ...] = ()
    size: float = 0  # orders the list: its share, or its groups' part of the newest night if that is more
    # Roughly, among those looked at: its groups and labeled rows, or its share of them if that is more.
    rows: int = 0
    labels: int = 0  # rows labeled with its name, anchors too
    examples: tuple[str, ...] = ()  # ids
    example_rows: tuple[Example, ...] = ()
    share: Estimate | None = None
    trend: str = ""  # a sentence, if its share and that of the window before lie apart
    first_seen: dt.date | None = None  # the night of its oldest labeled row
    absorbed_by: tuple[Absorber, ...] = ()
    merge_into: str | None = None  # a commoner name that may mean the same

    def with_examples(self, rows: list[Example]) -> "Topic":
        return self.but(examples=tuple(one.id for one in rows), example_rows=tuple(rows))

    @property
    def quoted(self) -> list[Example]:
        """Its own rows, each text once. If none has a text, then all, to be shown by their ids."""
        own = [one for one in self.example_rows if one.labeled or not self.name]
        return list({one.text: one for one in own if one.text}.values()) or own


class Topics(Frozen):
    date: dt.date
    # What was looked at for groups. The report looks at nothing, and has the groups of the discovery sheet.
    first: dt.date
    rows: int = 0
    grouped_by: Source | None = None
    topics: tuple[Topic, ...] = ()  # the largest first, then the strays, then those that are resolved
    least_share: float = 0  # a name below it is a stray
    notes: tuple[str, ...] = ()

    @property
    def current(self) -> list[Topic]:
        return [one for one in self.topics if one.status != "resolved" and not one.stray]

    @property
    def strays(self) -> list[Topic]:
        return [one for one in self.topics if one.stray]

    @property
    def resolved(self) -> list[Topic]:
        return [one for one in self.topics if one.status == "resolved"]

    @property
    def about_strays(self) -> str:
        names = phrases.plural(len(self.strays), "stray name")
        return f"{names}, with too few recent labels for a share, or under {phrases.limit(self.least_share)}"

    @property
    def aliases(self) -> list[str]:
        """The lines for `labeling.aliases` that merge the names which look alike."""
        pairs = ((one.name, one.merge_into) for one in self.topics if one.name and one.merge_into)
        return [" = ".join(json.dumps(name, ensure_ascii=False) for name in pair) for pair in pairs]
