"""What is expected of a night, each with the frame that it is tested on."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from cppol.cell_text import quoted
from cppol.missing import NULL_WORDS
from cppol.names import canonical
from cppol.phrases import listed, plural
from cppol.quality.trust import (
    CLOSE_CALL,
    KNOWN_CHECK,
    ONE_CLASS_CHECK,
    PLACEHOLDER_CHECK,
    PRECISION_CHECK,
    PREDICTION_CHECK,
    SUM_CHECK,
    errors_expected,
)
from cppol.stats.results import Floats

_VARY = "pool scores vary"
CONFIDENCE_CHECKS = (_VARY, PRECISION_CHECK)  # they say nothing of a log with no confidence

_ENOUGH = 20  # with fewer rows, one class or one score alone is no surprise
_MOST_GAPS = 0.1
_BETWEEN, _MEAN = "expect_column_values_to_be_between", "expect_column_mean_to_be_between"


@dataclass(frozen=True)
class Expectation:
    name: str
    kind: str
    arguments: dict[str, Any]
    detail: str
    remedy: str  # added to the detail on failure


def of_pool(batches: pd.DataFrame) -> tuple[pd.DataFrame, list[Expectation]]:
    """The scan has checked each row, so this is left with what only the whole night shows."""
    low, high = batches["min_top"].min(), batches["max_top"].max()
    varies = Expectation(
        _VARY,
        "expect_column_max_to_be_between",
        {"column": "spread", "min_value": 0, "strict_min": True},
        f"the top probability runs from {low:.4g} to {high:.4g}",
        "the log may hold a default or hard 0/1 predictions, from which no novelty can be seen",
    )
    enough = batches["rows"].sum() >= _ENOUGH
    return batches.assign(spread=batches["max_top"] - low), [varies] if enough else []


def of_anchors(anchors: pd.DataFrame, batches: pd.DataFrame) -> tuple[pd.DataFrame, list[Expectation]]:
    known, gap = anchors["known"].astype(bool), anchors["gap"].astype(bool)
    keys = anchors["label"].map({label: canonical(label) for label in anchors["label"].unique()})
    declared = anchors.get("declared", pd.Series(False, anchors.index)).astype(bool)
    novel = ~known & ~gap & ~declared
    rounded = _has_few_decimals(anchors["top"].to_numpy(float))
    coarser = rounded and not _has_few_decimals(np.nan_to_num([batches["min_top"].astype(float).min()]))
    frame = pd.DataFrame(
        {
            "total": anchors["total"].astype(float).fillna(-1.0),
            "coarser": float(coarser),
            "gap": gap.astype(float),
            "wrong": (~anchors["correct"].astype(bool) & ~gap).astype(float),
            "novel": novel.astype(float).where(~gap),
            "label": keys.astype(object).where(~gap, None),
            "placeholder": (novel & keys.isin(NULL_WORDS)).astype(float),
        }
    )
    labeled, counts = int((~gap).sum()), anchors["label"][novel].value_counts().sort_index()
    commonest = listed(map(str, counts.sort_values(ascending=False, kind="stable").index), 3)
    found = [
        Expectation(
            SUM_CHECK,
            _BETWEEN,
            {"column": "total", "min_value": 0.9, "max_value": 1.1, "mostly": 0.95},
            f"the sums run from {frame['total'].min():.3f} to {frame['total'].max():.3f}",
            "export every class, with more decimals",
        ),
        Expectation(
            "anchors have labels",
            _MEAN,
            {"column": "gap", "max_value": _MOST_GAPS},
            f"{int(gap.sum()):,} of {plural(len(frame), 'label')} are gaps",
            "each counts at its worst case, so fill them in for narrower intervals",
        ),
    ]
    if labeled:
        found += [
            Expectation(
                KNOWN_CHECK,
                _MEAN,
                {"column": "novel", "max_value": 0.5},
                f"{int(novel.sum()):,} of {plural(labeled, 'label')} are novel"
                + (f", besides {int(declared.sum()):,} that the config names" if declared.any() else ""),
                f"the names probably don't match the model's classes ({quoted(commonest)}). Correct them, "
                "or map them in labeling.aliases",
            ),
            Expectation(
                PLACEHOLDER_CHECK,
                _MEAN,
                {"column": "placeholder", "max_value": 0},
                f"{plural(int(frame['placeholder'].sum()), 'label')} such as NA or null counted as novel",
                "leave the cell blank if the class is not known",
            ),
        ]
    if len(frame) >= _ENOUGH:
        found.append(
            Expectation(
                PRECISION_CHECK,
                _MEAN,
                {"column": "coarser", "max_value": 0},
                f"their probabilities have {'at most' if rounded else 'more than'} 4 decimals",
                "the pool's have more, which can look like novelty. Export both alike, or give the anchors "
                "only id and label",
            )
        )
    if errors_expected(tops := anchors["top"][~gap]):
        close_calls = int((tops < CLOSE_CALL).sum())
        among = (
            f", and has a probability under {CLOSE_CALL} on {close_calls:,}"
            if close_calls
            else f" of {labeled:,}"
        )
        found.append(
            Expectation(
                PREDICTION_CHECK,
                "expect_column_max_to_be_between",
                {"column": "wrong", "min_value": 1},
                f"the top class is wrong on {plural(int(frame['wrong'].sum()), 'row')}{among}",
                "data.columns.label may name the model's own prediction, which would make an ok worthless",
            )
        )
    if labeled >= _ENOUGH:
        found.append(
            Expectation(
                ONE_CLASS_CHECK,
                "expect_column_unique_value_count_to_be_between",
                {"column": "label", "min_value": 2},
                plural(frame["label"].nunique(), "distinct label"),
                "unless the traffic is so too, they may be the top of a sorted file and no fair sample",
            )
        )
    return frame, found


def _has_few_decimals(values: Floats) -> bool:
    return bool((np.abs(values - values.round(4)) <= values * 1e-7).all())
