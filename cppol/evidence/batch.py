"""How many of a night's known rows may have a set that misses their class."""

import math

import numpy as np

from cppol.records.cells import GAP
from cppol.records.night import Conformal
from cppol.stats.conformal.ranks import cells_up_to
from cppol.stats.conformal.transductive import transductive_margin
from cppol.stats.results import Ints


def most_miscovered(
    sets: Conformal, labels: Ints, classes: int, rows: int, anchor_rows: int, delta: float
) -> int:
    """`labels` are the calibration's. The pool has `rows` other rows, and `anchor_rows` that are anchors too.

    The bound holds at all levels at once, so both a cap and the gaps may move the level. A gap may be a known
    row that conforms worse than every labeled one.
    """
    known, gaps = labels[labels >= 0], int((labels == GAP).sum())
    by_class = sets.sets == "class-conditional"
    sizes = np.bincount(known, minlength=classes) if by_class else np.array([len(known)])
    above = np.array([cells_up_to(size, sets.level or sets.alpha) for size in sizes.tolist()])
    sizes, above = sizes[above > 0], above[above > 0]  # the others are in every set
    if not len(sizes):
        return 0
    levels = (above + gaps) / (sizes + gaps + 1)
    if by_class:
        # The margin in closed form, summed over classes whose numbers of rows nobody knows.
        cost = (math.log(classes / delta) + math.log1p(2 * math.sqrt(sizes.max() + gaps))) / 2
        most = rows * (levels + np.sqrt(cost / sizes)).max() + math.sqrt(cost * len(sizes) * rows)
    else:
        most = rows * (levels[0] + transductive_margin(len(known), rows, delta))
    return min(rows, math.floor(most)) + min(anchor_rows, int(above.sum()) + gaps)
