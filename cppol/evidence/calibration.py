"""The rows of a night's sample that calibrate later nights."""

import numpy as np

from cppol.evidence.night import StoredNight
from cppol.records.scan import SampleAnchors
from cppol.stats.conformal.sets import RULED_OUT, class_scores
from cppol.stats.results import Ints


def uniform_places(night: StoredNight) -> Ints:
    """The candidates whose base clock ticked in the night's first draw, once the team has begun on it.

    No score had a say in choosing them. A row with no answer is among them: people leave the hard rows
    blank, so without those a clean pool would look novel beside the rest.
    """
    places, first = night.places(), night.sample(anchors=False).first_draw
    if first is None:
        return places[:0]
    if first.rows:
        return places[: first.rows]
    return places.compress(night.stored.candidates["base_tick"].to_numpy()[places] <= first.time)


def sample_anchors(night: StoredNight) -> SampleAnchors | None:
    """None for a night that an alarm picked: it was picked for its scores, and would blunt the next alarm."""
    picked = night.first_sheet and night.first_sheet.request.is_alarm
    if picked or night.scan.learned_score or not len(places := uniform_places(night)):
        return None
    kept = night.stored.candidates.take(places)
    labels = np.array([night.labels.measured(night.stored.keys[place]) for place in places])
    models, keys = (
        np.array(kept["model"].to_pylist(), object),
        {one.name: one.key for one in night.scan.models},
    )
    top, probabilities = (np.array(kept[name].to_pylist()) for name in ("top_classes", "top_probabilities"))
    # A label outside the kept classes conforms least, which can only widen the sets.
    least = {"lac": 1.0, "aps": 1.0 if night.scan.logged is None else RULED_OUT}
    scores = {
        method: np.where(top == labels[:, None], class_scores(probabilities, method), np.inf)
        .min(axis=1)
        .clip(max=least[method])
        .tolist()
        for method in ("lac", "aps")
    }
    return SampleAnchors(
        score_name=night.scan.scores.name,
        version=tuple(keys[name] for name in models),
        label=tuple(night.versions.to_own(labels, models).tolist()),
        predicted=tuple(night.versions.to_own(kept["predicted"].to_numpy(), models).tolist()),
        logged=night.scan.logged,
        **scores,
        **kept.select(["id_key", "confidence", "score"]).to_pydict(),
    )
