"""Time-uniform intervals over an epoch, from its nights' random anchors. They decide nothing."""

from collections.abc import Iterator, Mapping

import numpy as np

from cppol.config import Metric
from cppol.estimates.curves import Forecast, column, outcomes
from cppol.estimates.samples import AnchorSample, Pool
from cppol.records.estimates import Estimate
from cppol.records.tally import Tally
from cppol.stats.results import Floats
from cppol.stats.sampling.running_mean import least_total, stake_ladder

__all__ = ["Tally", "add_night", "epoch_estimates"]

_ABOUT = "the average over the epoch's nights so far, each weighted by its number of anchors"


def add_night(
    tallies: dict[str, Tally],
    pool: Pool,
    anchors: AnchorSample | None,
    metrics: Mapping[str, Metric],
    epoch_days: int,
    delta: float,
) -> dict[str, Tally]:
    """The tallies with tonight's anchors added. An epoch starts from {}."""
    added = dict(tallies)
    if anchors is None or not len(anchors.rows) or anchors.unsampled:
        return added
    stakes = tuple(stake_ladder(len(anchors.rows) * epoch_days, delta).tolist())
    empty = Tally(stakes=stakes, below=(0.0,) * len(stakes), above=(0.0,) * len(stakes))
    for name, y, f, mean in _quantities(pool, anchors, metrics):
        added[name] = _add(tallies.get(name, empty), y, f, mean, pool, anchors.from_pool)
    return added


def epoch_estimates(
    tallies: dict[str, Tally], metrics: Mapping[str, Metric], delta: float
) -> dict[str, Estimate]:
    """Intervals for "novel_mass", "accuracy" and "metric:NAME". Each holds on all nights at once."""
    ranges = {"novel_mass": (0.0, 1.0), "accuracy": (0.0, 1.0)}
    ranges |= {f"metric:{name}": metric.bounds for name, metric in metrics.items()}
    found = {}
    for name, (low, high) in ranges.items():
        if not (tally := tallies.get(name)) or not tally.labels:
            continue
        totals = least_total(np.array([tally.below, tally.above]), np.array(tally.stakes), delta / 2)
        below, above = np.clip(totals / (tally.labels + tally.gaps), 0, 1).tolist()
        lower, upper = sorted((low + (high - low) * below, high - (high - low) * above))
        found[name] = Estimate(
            estimate=min(max(low + (high - low) * tally.corrected / tally.labels, lower), upper),
            lower=lower,
            upper=upper,
            labels=tally.labels,
            gaps=tally.gaps,
            guarantee="time-uniform",
            method="betting-mixture",
            delta=delta,
            about=_ABOUT,
        )
    return found


def _quantities(
    pool: Pool, anchors: AnchorSample, metrics: Mapping[str, Metric]
) -> Iterator[tuple[str, Floats, Floats | None, float]]:
    """Each quantity's name, outcomes, predictions if any, and the pool's mean prediction."""
    rows, counts = anchors.rows, column(pool.cells, "rows")
    for rule in ("novel_mass", "accuracy"):
        forecast = Forecast.learned(anchors.earlier, rule)
        mean = forecast.curve[column(pool.cells, "confidence_bin")] @ counts / counts.sum()
        yield rule, outcomes(rows, rule), forecast.of(rows), mean
    for name in metrics:
        y, sums = rows[f"metric:{name}"].to_numpy(np.float64), pool.metric_sums.get(name)
        if sums is None:
            yield f"metric:{name}", y, None, 0.0
        else:
            f = np.clip(rows[f"predicted:{name}"].to_numpy(np.float64), 0, 1)
            yield f"metric:{name}", y, f, min(max(sum(sums.values()) / counts.sum(), 0), 1)


def _add(tally: Tally, y: Floats, f: Floats | None, mean: float, pool: Pool, from_pool: bool) -> Tally:
    """Bet with one prediction all night: bets that stay constant also hold without replacement."""
    n, kept = len(y), int(column(pool.cells, "rows").sum())
    size, stakes = kept + pool.rejected, np.array(tally.stakes)
    centre = (tally.total + 0.5) / (tally.labels + 1)
    weight = 0.0 if f is None else min(max((tally.cross + 1) / (tally.squares + 1), 0), 1)
    if not from_pool:
        weight *= size / (size + n)
    f = np.zeros(n) if f is None else f

    def won(y: Floats, f: Floats, mean: float, centre: float) -> Floats:
        residuals = np.nan_to_num(y) - centre - weight * (np.nan_to_num(f, nan=1.0) - centre)
        mean *= kept / size
        small = stakes * weight * n / size
        if from_pool:
            paid = size * small * (mean - centre)
        else:
            # The pool is a sample too: each of its rows takes a small bet, at the worst for this mean.
            paid = size * (mean * np.log1p(small * (1 - centre)) + (1 - mean) * np.log1p(-small * centre))
        return np.asarray(np.log1p(np.outer(stakes, residuals)).sum(axis=1) + stakes * n * centre + paid)

    answered = ~np.isnan(y)
    seen, offsets = y[answered], np.nan_to_num(f[answered], nan=mean) - centre
    return tally.but(
        below=tuple((tally.below + won(y, f, mean, centre)).tolist()),
        above=tuple((tally.above + won(1 - y, 1 - f, 1 - mean, 1 - centre)).tolist()),
        labels=tally.labels + len(seen),
        gaps=tally.gaps + n - len(seen),
        total=tally.total + float(seen.sum()),
        corrected=tally.corrected + float((seen + weight * (mean - centre - offsets)).sum()),
        cross=tally.cross + float(offsets @ (seen - centre)),
        squares=tally.squares + float(offsets @ offsets),
    )
