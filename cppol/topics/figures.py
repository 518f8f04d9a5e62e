"""What `cppol topics --json` prints."""

import datetime as dt
from typing import Literal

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
    keywords: tuple[str, ...] = ()
    # Roughly, among those looked at: its groups and labeled rows, or its share of them if that is more.
    rows: int = 0
    labels: int = 0  # rows labeled with its name, anchors too
    examples: tuple[str, ...] = ()  # ids
    example_rows: tuple[Example, ...] = ()
    share: Estimate | None = None
    first_seen: dt.date | None = None  # the night of its oldest labeled row
    absorbed_by: tuple[Absorber, ...] = ()
    merge_into: str | None = None  # a commoner name that may mean the same


class Topics(Frozen):
    date: dt.date
    first: dt.date  # the oldest night that was looked at
    rows: int  # looked at
    grouped_by: Source
    topics: tuple[Topic, ...]  # the largest first
    notes: tuple[str, ...] = ()
