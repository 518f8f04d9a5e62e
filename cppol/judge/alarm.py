"""Whether the judge's share of suspects has risen. It needs no labels and no anchors, and proves nothing."""

from collections.abc import Iterable

from cppol.records.screening import Poll

_BY_CHANCE = 0.002


def pooled(polls: Iterable[Poll | None], like: Poll) -> Poll:
    """Those of the same judge, together."""
    same = [poll for poll in polls if poll and poll.judge == like.judge]
    return like.but(rows=sum(poll.rows for poll in same), suspects=sum(poll.suspects for poll in same))


def has_risen(now: Poll, before: Poll, margin: float) -> bool:
    """By more than the margin, and beyond chance by Fisher's exact test."""
    if not (now.rows and before.rows and now.share > before.share + margin):
        return False
    from scipy.stats import hypergeom

    rows, suspects = now.rows + before.rows, now.suspects + before.suspects
    return bool(hypergeom.sf(now.suspects - 1, rows, suspects, now.rows) < _BY_CHANCE)
