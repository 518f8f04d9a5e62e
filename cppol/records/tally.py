"""All that an epoch's time-uniform interval needs from its earlier nights."""

from cppol.records.base import Frozen


class Tally(Frozen):
    """Sums over the labels so far, with outcomes y and predictions f scaled to [0, 1]."""

    stakes: tuple[float, ...]  # fixed on the first night
    # For each stake: the log wealth against a mean of 0, of y and of 1 − y.
    below: tuple[float, ...]
    above: tuple[float, ...]
    labels: int = 0
    gaps: int = 0
    total: float = 0.0  # of y
    corrected: float = 0.0  # of the prediction-powered terms
    # Σ(y − c)(f − c) and Σ(f − c)², around each night's centre c: their ratio is the next night's weight.
    cross: float = 0.0
    squares: float = 0.0


class StageCounts(Frozen):
    """The answers to a night's first stage of the standing sample."""

    size: int
    labels: int = 0
    marked: dict[str, int] = {}  # rows with each rule's outcome
    rejected: float = 0.0  # the share of the pool that could not be read, and so not drawn
