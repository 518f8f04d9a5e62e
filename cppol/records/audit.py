"""An audit's design, fixed before any of its labels is seen."""

from cppol.records.base import Frozen


class AuditPlan(Frozen):
    # Each distinct row, in the order of first draw: its risk bin, and its place among the bin's rows.
    picks: tuple[tuple[int, int], ...]
    draws: tuple[int, ...]  # indices into `picks`, in draw order, with repeats
