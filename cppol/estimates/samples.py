"""A night's pool and labeled rows, as the estimates take them.

A *labeled* frame has the traits of `cppol.records.cells`, and:

- label: a class index, NOVEL_LABEL, ACCEPTED or GAP
- covered: 1.0 if the row's final set holds the label (or is empty, for no class), 0.0 if not, NaN if unknown
"""

from dataclasses import dataclass

import pandas as pd

from cppol.records.audit import AuditPlan


@dataclass(frozen=True, eq=False)
class Pool:
    cells: pd.DataFrame
    classes: tuple[str, ...]
    rejected: int  # rows set aside, which may be anything and in any segment
    # For each metric with a prediction: its sum by segment, scaled so that the bounds are 0 and 1.
    metric_sums: dict[str, dict[str, float]]
    catch_all: tuple[int, ...] = ()  # no label is of these classes


@dataclass(frozen=True, eq=False)
class AnchorSample:
    """Tonight's `random` anchors: a uniform sample of the day's traffic, maybe not of the pool's rows.

    `rows` is a labeled frame in a seeded order that does not depend on the values. It also has
    `metric:NAME` (NaN for a gap) and, if predicted, `predicted:NAME`, both scaled to [0, 1], and the
    `inclusion:COLUMN` and `feature:COLUMN` of the fits (NaN for a blank). An unreadable anchor is a GAP with
    predicted = -1, whose other traits mean nothing. These rows helped to set the thresholds, so their
    `decision`, `risk_bin` and `covered` depend on their own labels.
    """

    rows: pd.DataFrame
    earlier: pd.DataFrame  # earlier days' anchors (confidence_bin, predicted, label), to fit predictions on
    delta: float
    from_pool: bool  # every one is a row of the pool, sampled without replacement
    calibration_rows: int
    # How many calibration values the sets' thresholds are; None if the pool had a say in score or sets.
    fitted_thresholds: int | None
    unsampled: int = 0  # pool rows that these cannot have been drawn from


@dataclass(frozen=True, eq=False)
class AuditSample:
    """An audit's answers so far. It is tied to the pool as it was when the rows were drawn."""

    plan: AuditPlan
    cells: pd.DataFrame  # of that pool
    # A labeled frame, one line for each of `plan.picks`, with that pool's traits and tonight's sets.
    rows: pd.DataFrame
    delta: float
    removed: int  # rows of that pool that tonight's lacks
    added: int  # rows of tonight's pool that it lacked
    rescanned: bool = False  # so tonight may mark other rows NOVEL than that pool did


@dataclass(frozen=True, eq=False)
class OwnSample:
    """A night's own rows of the standing sample: the first of a uniformly random order of its pool."""

    rows: pd.DataFrame  # a labeled frame of the first stage
    answered: pd.DataFrame  # one of all that have come back, indexed by their place in the order
    sizes: tuple[int, ...]  # the stages
    delta: float
