"""What `cppol compare --json` prints."""

import datetime as dt
from typing import Literal

from cppol.records.base import Frozen
from cppol.records.estimates import Estimate
from cppol.records.night import Model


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
    """From the holdout's rows that were drawn with known chances."""

    nights: dict[dt.date, float]  # each one's weight
    accuracy_difference: Estimate  # the candidate's, less the present model's
    novel_mass: Estimate  # under the candidate
    labels_needed: int | None  # a guess of how many such rows would tell; None if told, or out of reach


class Comparison(Frozen):
    verdict: Literal["better", "worse", "undecided"]  # in accuracy on traffic
    reason: str
    present: Model
    candidate: Model
    traffic: Traffic
    holdout: Holdout
    new_classes: tuple[NewClass, ...]
    calibration_rows: int | None = None  # kept for the candidate, if that was asked for
    notes: tuple[str, ...]
