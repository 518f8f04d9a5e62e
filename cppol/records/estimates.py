"""What labels say about a night."""

from cppol.records.base import Frozen
from cppol.stats.results import Guarantee

FEWEST_LABELS = 3  # of a topic or a class, for it to be shown with an estimate of its own


def says_little(lower: float, upper: float) -> bool:
    """Whether a share's interval spans most of what is possible, and nearly reaches an end."""
    return upper - lower > 0.5 and (lower < 0.05 or upper > 0.95)


class Span(Frozen):
    lower: float
    upper: float


class Estimate(Frozen):
    """An interval that misses with probability at most `delta`, half of it on each side."""

    estimate: float
    lower: float
    upper: float
    labels: int  # distinct labeled rows behind it
    gaps: int = 0  # rows with no usable label, counted at their worst case
    guarantee: Guarantee
    method: str
    delta: float
    about: str
    labels_only: Span | None = None  # the same labels without the model's predictions
    note: str = ""

    @property
    def says_little(self) -> bool:
        return says_little(self.lower, self.upper)


class Detection(Frozen):
    """The share of novel rows that are marked NOVEL. It misses with probability at most `delta`."""

    estimate: float
    lower: float
    upper: float
    precision: Span | None  # the share of NOVEL rows that are novel; anchors do not give it
    novel_labels: int
    guarantee: Guarantee = "finite-sample"
    method: str
    delta: float
    about: str


class Fitted(Frozen):
    """A quantile of a metric, or the coefficients of its regression. Each is asymptotic, on its own."""

    title: str
    terms: dict[str, Estimate] = {}  # "quantile"; or "intercept" and each feature
    refused: str = ""  # why there are no terms


class Estimates(Frozen):
    """Each interval holds on its own at its `delta`."""

    accuracy: Estimate | None = None
    coverage: Estimate | None = None
    class_shares: dict[str, Estimate] = {}
    metrics: dict[str, Estimate] = {}  # the user's own, and any rule with no field here


class SegmentEstimates(Estimates):
    novel_mass: Estimate | None = None


class NightEstimates(Estimates):
    accepted: Estimate | None = None  # the share with a label in policy.accepted
    segments: dict[str, SegmentEstimates] = {}
    detection_rate: Detection | None = None
    fits: dict[str, Fitted] = {}
    # Time-uniform, about the epoch so far: "novel_mass", "accuracy", and so on.
    epoch: dict[str, Estimate] = {}
