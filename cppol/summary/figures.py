"""What `cppol summary --json` prints."""

import datetime as dt
from typing import Literal

from cppol.records.base import Frozen
from cppol.records.estimates import Estimate
from cppol.records.night import Model

Table = Literal["periods", "models", "classes", "segments", "labelers"]


class PeriodEstimate(Estimate):
    """An interval about the pools of some of a period's nights."""

    rows: int  # in those pools
    left_out: tuple[dt.date, ...]  # the period's other dates
    labels_saved: int = 0  # how many more labels this width would take without the model's outputs


class Confusion(Frozen):
    """A count among the sampled rows, with no guarantee."""

    label: str | None  # None: a novel class; "(accepted)": any of policy.accepted
    predicted: str
    labels: int


class ClassFigures(Frozen):
    name: str
    predicted_rows: int
    share: Estimate
    precision: Estimate | None  # None with no labeled row that was predicted as it
    recall: Estimate | None  # None with no row that was labeled as it
    confusions: tuple[Confusion, ...]
    weak: bool
    recall_at_most: float  # these hold for all classes at once
    # About so many labels in a period would tell on which side of the bar the recall is. None if that is
    # known, or out of reach.
    labels_needed: int | None


class Recalls(Frozen):
    """On which side of the bar the classes' recalls are."""

    weak: dict[str, float] = {}  # provably below it, with the bound; the lowest first
    untold: int = 0  # classes whose labels are too few to tell
    # Of those, the likeliest to be weak, with their estimates. They are hints, with no guarantee.
    likeliest: dict[str, float] = {}


class SegmentFigures(Frozen):
    name: str
    rows: int
    share: float  # a count, and so exact
    novel_mass: Estimate | None
    accuracy: Estimate | None
    coverage: Estimate | None
    confusions: tuple[Confusion, ...]


class Labeler(Frozen):
    """Counts of one labeler's answers, or of the whole team's."""

    name: str
    answers: int
    skips: int = 0  # `?`, or unreadable
    refused: int = 0  # they failed a check
    novel: int = 0
    compared: int = 0  # their row has another answer. Such rows are harder than most
    agreed: int = 0  # of those: they give the label that most answers do
    agreement: float | None
    known_rows: int = 0
    known_missed: int = 0


class ModelFigures(Model):
    """One version's own rows. Versions that served other nights may have met other traffic."""

    first_night: dt.date
    last_night: dt.date
    nights: int
    rows: int
    novel_mass: PeriodEstimate | None
    accuracy: PeriodEstimate | None
    coverage: PeriodEstimate | None
    weak_classes: tuple[str, ...]  # as in a period


class Period(Frozen):
    """The stored nights of a week or a month. Each row is judged by the version that served it."""

    first: dt.date
    last: dt.date
    model: Model  # the version with most rows
    models: tuple[ModelFigures, ...]  # in the order in which they first served
    nights: int
    rows: int
    labels: int  # rows that the budget was charged for in it
    cost: float | None  # None without labeling.price
    labels_saved: int  # for accuracy
    novel_mass: PeriodEstimate | None
    accuracy: PeriodEstimate | None
    coverage: PeriodEstimate | None
    metrics: dict[str, PeriodEstimate]  # the user's own, and any rule with no field here
    # The rest is about the readable rows of the same nights as `accuracy`.
    min_recall: float
    weak_classes: tuple[str, ...]  # their recall is provably below `min_recall`; the lowest bound first
    recalls: Recalls | None  # None with no label
    classes: tuple[ClassFigures, ...]
    segments: tuple[SegmentFigures, ...]
    confusions: tuple[Confusion, ...]
    labelers: tuple[Labeler, ...] = ()  # on the sheets of these nights
    notes: tuple[str, ...]

    def figures(self) -> list[tuple[str, PeriodEstimate]]:
        rules = ("novel_mass", self.novel_mass), ("accuracy", self.accuracy), ("coverage", self.coverage)
        return [(name, found) for name, found in (*rules, *self.metrics.items()) if found]


class PeriodList(Frozen):
    periods: tuple[Period, ...]
