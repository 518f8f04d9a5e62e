"""Keeps a candidate's outputs for a uniform sample of unseen rows, to calibrate its first nights."""

import datetime as dt
from collections.abc import Mapping, Sequence

import numpy as np
import pandas as pd
import pyarrow as pa

from cppol import phrases
from cppol.anchors.rows import score_name
from cppol.cell_text import quoted
from cppol.compare.candidate import CandidateOutputs
from cppol.config import Config
from cppol.errors import InputError
from cppol.evidence.calibration import uniform_places
from cppol.evidence.night import StoredNight
from cppol.records.manifest import CandidateAnchors
from cppol.records.night import Model
from cppol.records.request_body import RowKey
from cppol.records.row_keys import id_keys
from cppol.records.scan import SampleAnchors
from cppol.stats.conformal.sets import class_scores
from cppol.store.store import Store


def refuse_to_calibrate(present: Model, candidate: Model, config: Config) -> None:
    """The rows serve the model with the candidate's name and classes, so those must tell it apart."""
    column = config.data.columns.model
    if config.score.embedding:
        raise InputError("--calibrate cannot serve the adaptive score (score.embedding). Give it anchors.")
    if candidate.key == present.key:
        raise InputError(
            "The candidate has the present model's classes and name, so cppol could not tell their nights "
            f"apart. Give it a new name in the `{column}` column, in this file and in its pools."
        )
    if present.name and not candidate.name:
        raise InputError(
            f"The pools name their model, so --calibrate needs the candidate's name too. Add the `{column}` "
            "column, with the value that its pools will have."
        )


def uniform_rows(night: StoredNight) -> list[RowKey]:
    """An alarm's night counts too: it is often the only one with the new classes."""
    return [night.stored.keys[place] for place in uniform_places(night)]


def calibration_rows(uniform: Mapping[dt.date, Sequence[RowKey]], judged: pd.DataFrame) -> pd.DataFrame:
    """The unseen ones, with the candidate's outputs.

    It must have scored them all. People skip the hard rows, so without those its pools would look novel.
    """
    keys = {(night, key[0]) for night, own in uniform.items() for key in own}
    drawn = np.array([key in keys for key in zip(judged["night"], judged["id"], strict=True)], bool)
    rows: pd.DataFrame = judged[drawn & judged["unseen"]]
    if len(lacking := rows[~rows["scored"]]):
        count, first = phrases.plural(len(lacking), "more sampled row"), lacking.iloc[0]
        raise InputError(
            f"--calibrate needs the candidate's outputs for {count}, such as the id {quoted(first['id'])} of "
            f"{first['night']}. Rows with no answer count too. Score every row of a fresh "
            "`cppol labels --export`, or those nights' whole pools."
        )
    return rows.drop_duplicates(["id", "p", "predicted", "shown"])


def keep(
    store: Store, config: Config, night: dt.date, candidate: CandidateOutputs, rows: pd.DataFrame
) -> Store:
    """In place of any rows that were kept for this candidate before."""
    labels = rows["truth"].to_numpy(np.int64)
    table = np.array(rows["probabilities"].tolist()).reshape(len(rows), len(candidate.classes))
    lac, aps = (class_scores(table, kind)[np.arange(len(rows)), labels.clip(0)] for kind in ("lac", "aps"))
    anchors = SampleAnchors(
        score_name=score_name(config),
        id_key=id_keys(pa.array(rows["id"].tolist(), pa.string())).tolist(),
        version=[candidate.model.key] * len(rows),
        label=labels.tolist(),
        predicted=rows["top"].astype(int).tolist(),
        confidence=rows["confidence"].tolist(),
        score=rows["score"].tolist(),
        lac=lac.tolist(),
        aps=aps.tolist(),
        logged=candidate.logged,
    )
    store, path = store.put(night, "sample-anchors.json", anchors)
    kept = CandidateAnchors(night=night, path=path)
    return store.but(candidates=store.manifest.candidates | {candidate.model.key: kept})
