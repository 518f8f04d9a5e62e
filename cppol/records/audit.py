"""An audit's design, fixed before any of its labels is seen."""

from cppol.records.base import Frozen


class AuditPlan(Frozen):
    # Each distinct row, in the order of first draw: its risk bin, and its place among the bin's rows.
    picks: tuple[tuple[int, int], ...]
    draws: tuple[int, ...]  # indices into `picks`, in draw order, with repeats
    horizon: int  # the draws planned; rarely more than `draws`, when the sheet was cut at its cap
    census: bool  # every pool row, once
    weights: tuple[float, ...]  # 1/(N·q) by risk bin, where q is one draw's chance of a given row
    share: float = 1.0  # of δ; a half, if the standing sample had reached the night first
    # The predictions that the bets use.
    risk: tuple[float, ...]  # of a novel label, by risk bin
    accuracy: tuple[float, ...]  # by confidence bin
    coverage: tuple[float, ...]  # by decision, then risk bin
