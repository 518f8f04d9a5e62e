"""Groups of similar rows that the model is unsure of. They are hints, and have no guarantee."""

from collections import Counter

import numpy as np
import pandas as pd
import scipy

from cppol.inputs.columns.values import Reals
from cppol.stats.results import Floats, Ints
from cppol.topics.hunches import FEWEST_ROWS
from cppol.topics.vectors import reduced
from cppol.topics.view import View

_NEIGHBOURS = 10
_UNFAMILIAR = 0.13  # the share of rows that is grouped
_SMALLEST, _SMALLEST_SHARE = 5, 0.0025
_GROUPED_WIDTH = 30
_BY_CHANCE, _SUSPECTED, _EXCESS, _FEW_ANCHORS = 0.002, 0.05, 2, 500
_AT_ONCE = 500  # rows whose distances to all others are in memory


def find_groups(view: View) -> list[Ints]:
    """Each group's places in the view, the most typical first. The largest group comes first."""
    sampled = view.sampled
    sampled = sampled.loc[view.vectors[sampled.index.to_numpy()].any(axis=1).tolist()]
    places = sampled.index.to_numpy()
    found = [places[rows] for rows in cluster(view.vectors[places], sampled["score"].to_numpy())]
    found = [rows for rows in found if _beyond_anchors(view, sampled, sampled.loc[rows])]
    found = _with_hunches(view, found)
    return [typical_first(view.vectors, rows) for rows in sorted(found, key=len, reverse=True)]


def hunch_of(view: View, group: Ints) -> str:
    """The name that the judge gave to most of the group's rows that it named; "" if those are too few."""
    names = view.rows["hunch"].iloc[group]
    counts = names[names != ""].value_counts()
    return (
        str(counts.index[0]) if len(counts) and counts.iloc[0] >= max(FEWEST_ROWS, counts.sum() / 2) else ""
    )


def _with_hunches(view: View, groups: list[Ints]) -> list[Ints]:
    """The rows that share a name of the judge's are a group too, which takes in the groups of that name."""
    hunches, names = view.rows["hunch"].to_numpy(), [hunch_of(view, rows) for rows in groups]
    common = [name for name, rows in Counter(hunches).items() if name and rows >= FEWEST_ROWS]
    free, found = ~np.isin(hunches, common), []
    for name in common:
        alike = (rows[free[rows]] for rows, own in zip(groups, names, strict=True) if own == name)
        found.append(np.concatenate([np.flatnonzero(hunches == name), *alike]))
    rest = (rows[free[rows]] for rows, own in zip(groups, names, strict=True) if not own)
    return [*found, *filter(len, rest)]


def cluster(vectors: Reals, scores: Floats) -> list[Ints]:
    """HDBSCAN of the rows whose neighbours score highest, which leaves out rows that are unsure alone."""
    from sklearn.cluster import HDBSCAN

    # Copies of a row count once, or else they would be each other's only neighbours.
    point = pd.factorize(np.array([vector.tobytes() for vector in vectors.round(4)], object))[0]
    _, first, copies = np.unique(point, return_index=True, return_counts=True)
    if not len(first):
        return []
    surprise = np.bincount(point, -np.log(1.02 - scipy.stats.rankdata(scores) / len(scores))) / copies
    points, smallest = vectors[first], max(_SMALLEST, round(_SMALLEST_SHARE * len(first)))
    smooth = _among_neighbours(points, surprise)
    chosen, group = np.flatnonzero(smooth > np.quantile(smooth, 1 - _UNFAMILIAR)), np.full(len(first), -1)
    if len(chosen) > smallest:
        finder = HDBSCAN(min_cluster_size=smallest, min_samples=_SMALLEST, copy=True)
        group[chosen] = finder.fit_predict(reduced(points[chosen], _GROUPED_WIDTH))
    # One unsure message that comes very often is a group by itself.
    common = copies >= max(2 * _SMALLEST, 2 * _SMALLEST_SHARE * len(scores))
    alone = (group < 0) & common & (surprise > -np.log(0.02 + 2 * _UNFAMILIAR))
    group[alone] = group.max() + 1 + np.arange(alone.sum())
    return [np.flatnonzero(group[point] == number) for number in range(group.max() + 1)]


def _among_neighbours(points: Reals, values: Floats) -> Floats:
    count, means = min(_NEIGHBOURS, len(points)), []
    for start in range(0, len(points), _AT_ONCE):
        nearest = np.argpartition(points[start : start + _AT_ONCE] @ points.T, -count)[:, -count:]
        means.append(values[nearest].mean(axis=1))
    return np.concatenate(means)


def _beyond_anchors(view: View, sampled: pd.DataFrame, group: pd.DataFrame) -> bool:
    """Whether rows with outputs like the group's are commoner than among the known anchors.

    The hard rows of a known class form groups too, but the anchors have as many of those. The excess must
    be far beyond chance, unless the night gives other cause to look, or has too few anchors to tell.
    """
    night, counts = view.nights[-1], group["predicted"].value_counts()
    classes, least = counts.index[counts.cumsum() - counts < 0.6 * len(group)], group["score"].quantile(0.25)
    anchors = night.anchors[night.anchors["label"] >= 0]
    anchors = anchors.assign(predicted=np.take(night.scan.classes, anchors["predicted"]))
    pool, known = (
        (rows["predicted"].isin(classes) & (rows["score"] >= least)).sum() for rows in (sampled, anchors)
    )
    by_chance = scipy.stats.binom.cdf(known, known + pool, len(anchors) / (len(anchors) + len(sampled)))
    rule, few = view.novel_mass, len(anchors) < _FEW_ANCHORS
    if rule.alarm or rule.verdict == "breach" or (rule.verdict != "ok" and few):
        return bool(by_chance <= _SUSPECTED or pool * len(anchors) >= _EXCESS * known * len(sampled))
    return bool(by_chance <= _BY_CHANCE)


def typical_first(vectors: Reals, rows: Ints) -> Ints:
    return rows[np.argsort(-vectors[rows] @ vectors[rows].sum(axis=0), kind="stable")]


def spread(vectors: Reals, rows: Ints, count: int) -> Ints:
    """A few of a group's rows: the first, and then those of its core that are least like the ones chosen."""
    core = rows[: max(count, len(rows) * 2 // 3)]
    chosen, nearness = list[int](), np.full(len(core), -1.0)
    while len(chosen) < min(count, len(core)):
        chosen.append(at := int(nearness.argmin()))
        nearness = np.maximum(nearness, vectors[core] @ vectors[core[at]])
        nearness[chosen] = np.inf
    return core[chosen]
