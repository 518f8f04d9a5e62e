"""What `cppol compare --json` prints."""

import datetime as dt
from typing import Literal

from cppol.records.base import Frozen
from cppol.records.estimates import Estimate
from cppol.records.night import Model
from cppol.summary.figures import ModelFigures

Verdict = Literal["better", "worse", "undecided"]


class Counts(Frozen):
    """About the holdout's own rows, with no guarantee: many were chosen for looking novel."""

    rows: int
    present_right: int
    candidate_right: int
    fixed: int  # only the candidate is right
    broken: int  # only the present model is


class Holdout(Counts):
    about: str = "the holdout's own rows, and not traffic"
    known: Counts  # the rows of the present model's classes
    broken_classes: dict[str, int]  # the commonest labels of the broken rows
    still_novel: dict[str, int]  # labels that the candidate has no class for
    unnamed: int  # novel rows whose class has no name; they are in no other count
    copies: int  # rows that repeat a training row; likewise
    unscored: int  # rows that the candidate's file lacks; likewise


class NewClass(Frozen):
    name: str
    training_rows: int
    rows: int  # in the holdout
    right: int
    recall: float | None  # of those rows; None without any
    traffic_recall: Estimate


class Traffic(Frozen):
    """From the holdout's randomly drawn rows. With a trial, the first two are from that."""

    nights: dict[dt.date, float]  # each one's weight
    accuracy_difference: Estimate  # the candidate's, less the present model's
    novel_mass: Estimate  # under the candidate


class TrialCounts(Frozen):
    """Of the rows that `--ask` draws from."""

    rows: int  # the pools' rows in the candidate's file, without those that it may have trained on
    differing: int  # on which the two give different answers
    fixed: int  # among the labeled ones of those
    broken: int
    sheets: tuple[str, ...]


class VersionComparison(Frozen):
    """Of two versions that have both served, each by its own rows."""

    verdict: Verdict
    reason: str
    present: ModelFigures  # each interval has half of δ
    candidate: ModelFigures
    notes: tuple[str, ...]


class Comparison(Frozen):
    verdict: Verdict  # in accuracy on traffic, or on the scored rows if a trial's file has only some
    reason: str
    present: Model
    candidate: Model
    next_action: str = ""
    traffic: Traffic
    trial: TrialCounts | None = None
    holdout: Holdout
    new_classes: tuple[NewClass, ...]
    calibration_rows: int | None = None  # kept for the candidate, if that was asked for
    notes: tuple[str, ...]
