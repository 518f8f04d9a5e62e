"""Which evidence a failed data check takes away. A user vouches for a check in `data.vouch`."""

from collections.abc import Collection, Iterable, Mapping
from typing import TYPE_CHECKING, Literal

from cppol.records.cells import GAP
from cppol.records.rows import Check

if TYPE_CHECKING:
    import pandas as pd

# labels: they are no true labels, and give no estimate. sample: their estimates decide nothing.
# novel: the same, and in a window their novel labels are gaps. scores: the bounds give no breach.
Doubt = Literal["labels", "sample", "novel", "scores"]

ONE_CLASS_CHECK = "anchors are of several classes"
PREDICTION_CHECK = "some label differs from the model's prediction"
FILLED_DOWN_CHECK = "answers are of several classes"
KNOWN_CHECK = "most anchors are of known classes"
PLACEHOLDER_CHECK = "no novel label looks like a missing value"
PRECISION_CHECK = "anchors are as precise as the pool"
SUM_CHECK = "anchor probabilities sum to about 1"
# Only close calls count in it: a model that is merely under-confident can be right every time.
CLOSE_CALL, _LEAST_CLOSE_CALLS = 0.6, 20
_LEAST_BARE_ROWS = 60  # with no confidence every row counts; fewer cannot prove an ok at the default limit

_DOUBTS: dict[str, Doubt] = {
    PREDICTION_CHECK: "labels",
    ONE_CLASS_CHECK: "sample",
    KNOWN_CHECK: "novel",
    PLACEHOLDER_CHECK: "novel",
    PRECISION_CHECK: "scores",
    SUM_CHECK: "scores",
}


def doubts(checks: Iterable[Check], vouched: Collection[str]) -> dict[str, Doubt]:
    """What each failed check puts in doubt, by the check's name."""
    failed = (check.name for check in checks if not check.passed and check.name not in vouched)
    return {name: _DOUBTS[name] for name in failed if name in _DOUBTS}


def decide_nothing(found: Mapping[str, Doubt]) -> bool:
    """Whether the anchors' own estimates are only for show."""
    return not {"sample", "novel"}.isdisjoint(found.values())


def one_class_is_plausible(commonest: float, anchors: int) -> bool:
    """Where one class has most of the pool, doubting such anchors would drop just the cleanest nights."""
    return bool(commonest**anchors >= 1e-6)


def errors_expected(confidences: "pd.Series[float]") -> bool:
    """Whether the model is almost sure to be wrong on one of these rows."""
    if (confidences == 1).all():
        return len(confidences) >= _LEAST_BARE_ROWS
    return bool((confidences < CLOSE_CALL).sum() >= _LEAST_CLOSE_CALLS)


def are_predictions(anchors: "pd.DataFrame") -> bool:
    """The same check as a night's, on the anchors of several."""
    labeled = anchors[anchors["label"] != GAP]
    return errors_expected(labeled["confidence"]) and bool((labeled["label"] == labeled["predicted"]).all())
