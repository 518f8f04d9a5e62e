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
