"""Whether a file that scores part of a night has a random part, as far as the store can tell."""

from collections.abc import Iterable

import numpy as np
import pandas as pd
import scipy

from cppol import phrases

BY_CHANCE = 0.001  # of refusing a file whose parts are random
_CUTS = np.linspace(0, 1, 21)[1:-1]  # the quantiles of confidence that are tried
_HARMLESS = 0.005  # a file that lacks this share of the rows can hide no more than half a point


def why_chosen(parts: Iterable[pd.DataFrame], level: float) -> str:
    """The kind of row that is plainly too common or rare among the `scored`; empty if there is none.

    The kinds are each `predicted` class, and `confidence` up to each cut. Their exact tests share `level`.
    """
    cells = pd.concat(
        part.assign(doubt=(1 - part["confidence"]).astype(np.float16).astype(float), rows=1)
        .groupby(["predicted", "doubt"], observed=True, dropna=False)[["rows", "scored"]]
        .sum()
        for part in parts
    )
    rows, scored = cells.sum()
    if not 0 < scored < (1 - _HARMLESS) * rows:
        return ""
    below = cells.groupby("doubt", dropna=False).sum()[::-1].cumsum()
    below = below.iloc[np.unique(below["rows"].searchsorted(_CUTS * below["rows"].max()))]
    by_class = cells.groupby("predicted", observed=True).sum()
    names = [f"have a confidence up to {1 - doubt:.3g}" for doubt in below.index]
    names += [f"are predicted as {name!r}" for name in by_class.index]
    every, own = np.concatenate([below, by_class]).T
    draw = scipy.stats.hypergeom(rows, every, scored)
    plain = 2 * len(names) * np.minimum(draw.cdf(own), draw.sf(own - 1)) < level
    if not plain.any():
        return ""
    # The plainest one: to leave out a class also makes every other class too common.
    due = scored * every / rows
    at = np.argmax(plain * (own - due) ** 2 / (due * (1 - every / rows) + 1))
    return (
        f"{phrases.percent(own[at] / scored)} of its rows {names[at]} in the present model's log, "
        f"against {phrases.percent(every[at] / rows)} of the night's"
    )
