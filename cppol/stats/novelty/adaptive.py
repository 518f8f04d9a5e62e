"""A novelty score learned from calibration and pool rows together."""

import numpy as np
from numpy.typing import ArrayLike

from cppol.stats import checks
from cppol.stats.results import Floats


def adaptive_scores(
    calibration_scores: ArrayLike,
    calibration_embeddings: ArrayLike,
    pool_scores: ArrayLike,
    pool_embeddings: ArrayLike,
    neighbours: int = 15,
    seed: int = 0,
) -> tuple[Floats, Floats]:
    """Each row's mean log score over its nearest embeddings (Euclidean), its own among them.

    Novel classes cluster, so this lifts them clear of stray unsure rows. The result cannot depend on
    which side a row is on, so exchangeable rows stay exchangeable: "exact", the mix-robust bound and
    the batch guarantees still hold. "dkw" and the sequential bounds need independence, and do not.
    Equal embeddings count as one neighbour, and `seed` breaks ties in distance.

    >>> _, pool = adaptive_scores([0.1, 0.1], [[0], [1]], [0.9, 0.1], [[8], [9]], neighbours=2)
    >>> np.exp(pool).round(2).tolist()
    [0.3, 0.3]
    """
    from sklearn.neighbors import NearestNeighbors

    calibration = checks.numbers("calibration_scores", calibration_scores)
    pool = checks.numbers("pool_scores", pool_scores)
    own = _embeddings("calibration_embeddings", calibration_embeddings)
    other = _embeddings("pool_embeddings", pool_embeddings)
    checks.same_length(calibration_scores=calibration, calibration_embeddings=own)
    checks.same_length(pool_scores=pool, pool_embeddings=other)
    neighbours = checks.count("neighbours", neighbours, 1)
    rng = np.random.default_rng(checks.count("seed", seed))
    sides = [side for side in (own, other) if len(side)]
    if not sides:
        return calibration, pool
    if sides[0].shape[1] != sides[-1].shape[1] or not sides[0].shape[1]:
        raise ValueError(
            "calibration_embeddings and pool_embeddings must have the same width, of at least 1, "
            f"got {own.shape[1]} and {other.shape[1]}"
        )

    # Sorting the distinct embeddings by their bytes erases all trace of the side and order of a row.
    points = np.ascontiguousarray(np.concatenate(sides) + 0.0)
    keys = points.view(np.dtype((np.void, points.itemsize * points.shape[1]))).ravel()
    _, first, point_of_row = np.unique(keys, return_index=True, return_inverse=True)
    logs = _logs(np.concatenate([calibration, pool]))
    order = np.argsort(logs)
    means = np.bincount(point_of_row[order], logs[order]) / np.bincount(point_of_row)

    shuffle = rng.permutation(len(first))
    near = np.arange(len(first))[:, None]
    if min(neighbours, len(first)) > 1:
        search = NearestNeighbors(n_neighbors=min(neighbours, len(first)) - 1).fit(points[first[shuffle]])
        near = np.hstack([near, search.kneighbors(return_distance=False)])
    smoothed = np.empty(len(first))
    smoothed[shuffle] = means[shuffle][near].mean(axis=1)
    scores = smoothed[point_of_row]
    return scores[: len(calibration)], scores[len(calibration) :]


def _embeddings(name: str, values: ArrayLike) -> Floats:
    return np.empty((0, 0)) if np.shape(values) == (0,) else checks.numbers(name, values, ndim=2)


def _logs(scores: Floats) -> Floats:
    """Scores that reach 0 or below are first shifted to start one gap above 0, which keeps their order."""
    if scores.min() > 0:
        return np.log(scores)
    shifted = scores - float(scores.min())
    gap = float(np.min(shifted, where=shifted > 0, initial=1.0))
    return np.log(shifted + gap)
