"""What one night adds to a time-uniform interval over its epoch."""

from cppol.records.base import Frozen


class Tally(Frozen):
    # For each of the epoch's stakes: the log wealth against a mean of 0.
    lower: tuple[float, ...]
    upper: tuple[float, ...]
    weight: float  # the night's rows, times the time that they were sampled to
    estimate: float
    labels: int
    gaps: int
