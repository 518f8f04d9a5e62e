"""How much each row is like the labeled rows of a topic."""

import numpy as np
import pandas as pd
import scipy

from cppol.records.split import held_out
from cppol.stats.results import Floats
from cppol.topics.view import View

_BACKGROUND = 3000  # unlabeled rows that stand for "not this topic"
_SCORE_WEIGHT = 2.0
_JUDGES_WEIGHT = 100.0  # so that the rows which it names come first


def likeness(view: View, topic: str) -> Floats | None:
    """For each row, a linear model's log odds; None if no row of the topic could be read.

    A row that the classifier is sure of ranks lower, since it is more likely of a similar known class.
    """
    from sklearn.linear_model import LogisticRegression

    rows, readable = view.rows, view.vectors.any(axis=1)
    own = (rows["topic"] == topic).to_numpy() & readable
    other = (rows["labeled"] & (rows["topic"] != topic) & (rows["topic"] != "")).to_numpy() & readable
    # Training rows that were picked for being like the holdout's would flatter a model on it.
    trains = ~(rows["answered"].to_numpy() & held_out(rows["id"]))
    own, other = own & trains if (own & trains).any() else own, other & trains
    scores = rows["score"].to_numpy()
    sampled = ~np.isnan(scores)
    sure = np.zeros(len(rows))
    sure[sampled] = 1 - scipy.stats.rankdata(scores[sampled]) / max(sampled.sum(), 1)
    # Few rows of a new class are among those that the classifier is surest of.
    unlabeled = np.flatnonzero(~rows["labeled"].to_numpy() & readable)[:_BACKGROUND]
    weights = own * 30 / max(own.sum(), 1) + other * 1.0
    weights[unlabeled] = 0.3 * sure[unlabeled]
    if not own.any() or not weights[~own].any():
        return None
    at = np.flatnonzero(weights)
    model = LogisticRegression(C=3, max_iter=300).fit(view.vectors[at], own[at], sample_weight=weights[at])
    odds = model.decision_function(view.vectors) - _SCORE_WEIGHT * sure
    odds[rows["hunch"].isin(_judges_names(rows[own | other], topic))] += _JUDGES_WEIGHT
    return np.where(readable, odds, -np.inf)


def _judges_names(labeled: pd.DataFrame, topic: str) -> list[str]:
    """Those whose labeled rows are mostly of the topic; and the topic's own, unless labels deny it."""
    shares = (labeled["topic"] == topic).groupby(labeled["hunch"]).mean()
    return [str(name) for name, share in ({topic: 1} | shares.to_dict()).items() if name and share > 0.5]
