"""The bounds that hold at every look."""

from pathlib import Path

import numpy as np
from scipy import stats

from benchmarks.validation.page import panels, real_table, save, table
from benchmarks.validation.sets import TABLES
from cppol.stats.novelty.novel_mass import novel_mass_bound
from cppol.stats.novelty.sequential import (
    METHODS,
    epoch_thresholds,
    sequential_novel_mass,
    sequential_rate_bound,
)
from tests.stats.outputs import Outputs

HORIZON = 20_000
RATES = (0.02, 0.5, 0.9)


def crossing_chance(bound, rate):
    """The exact chance that the bound exceeds the rate at some step, over all paths."""
    trials = np.arange(1, HORIZON + 1)
    safe, crossing = np.zeros_like(trials), trials + 1
    while (crossing - safe > 1).any():
        middle = (safe + crossing) // 2
        crosses = bound(middle, trials) > rate
        safe, crossing = np.where(crosses, safe, middle), np.where(crosses, middle, crossing)
    alive, fewest = np.ones(1), 0
    for limit in crossing:
        alive = np.convolve(alive, [1 - rate, rate])[: limit - fewest]
        negligible = np.argmax(alive > 1e-30)
        alive, fewest = alive[negligible:], fewest + negligible
    return max(0.0, 1 - alive.sum())


def rate_rows():
    bounds = {
        f"`{name}`": lambda s, t, name=name: sequential_rate_bound(s, t, 0.05, name).lower for name in METHODS
    }
    bounds["Clopper-Pearson, for contrast"] = lambda s, t: np.nan_to_num(stats.beta.ppf(0.05, s, t - s + 1))
    for name, bound in bounds.items():
        yield name, f"{bound(9000, 10_000):.6f}", *(f"{crossing_chance(bound, rate):.2%}" for rate in RATES)


def epoch(rng, data, shares, method="mixture"):
    """Each night's calibration scores, pool scores and sequential bound."""
    calibration = data.scores[data.draw(rng, 5000)]
    ranks, thresholds = epoch_thresholds(calibration)
    above = np.zeros(len(ranks))
    for night, share in enumerate(shares, 1):
        pool = data.scores[data.draw(rng, 5000, share)]
        above += (pool > thresholds[:, None]).sum(axis=1)
        yield calibration, pool, sequential_novel_mass(5000, ranks, above, 5000 * night, 0.05, method).lower


def epoch_rows(rng):
    for name in ("clinc150", "banking77"):
        data = Outputs.of(real_table(name))
        for share in (0, 0.1):
            paths = np.array([[night[2] for night in epoch(rng, data, [share] * 14)] for _ in range(200)])
            wrong = (paths > share).any(axis=1).mean()
            yield (
                TABLES[name],
                f"{share:.0%}",
                f"{wrong:.1%}",
                *(f"{paths[:, i].mean():.2%}" for i in (0, -1)),
            )


def plot(rng, figures):
    data = Outputs.of(real_table("clinc150"))
    figure, (steady, spike) = panels(2)
    nights, shares = np.arange(1, 29), [0] * 20 + [0.3] * 8
    for method in METHODS:
        path = [night[2] for night in epoch(np.random.default_rng(0), data, [0.1] * 28, method)]
        steady.plot(nights, path, label=method)
    path = list(epoch(rng, data, shares))
    spike.plot(nights, [night[2] for night in path], label="mixture")
    spike.plot(nights, [novel_mass_bound(*night[:2]).lower for night in path], "C4", label="exact, nightly")
    for axis, truth, title in ((steady, [0.1] * 28, "A steady 10%"), (spike, shares, "30% from night 21")):
        axis.plot(nights, truth, ":", color="grey", label="truth", drawstyle="steps-mid")
        axis.set(title=title, xlabel="night", ylabel="novel mass")
        axis.set_ylim(bottom=0)
        axis.legend()
    return save(figure, figures, "sequential", "Sequential bounds over an epoch of CLINC150 nights")


def section(figures: Path) -> str:
    rng = np.random.default_rng(4)
    return f"""## Sequential bounds

The chance that a lower bound at δ = 0.05 exceeds the true rate at any of {HORIZON:,} looks, one per trial.
It is summed over all paths, so it has no sampling error.

{table(["Method", "Bound at 9,000 of 10,000", *(f"Rate {rate:g}" for rate in RATES)], rate_rows())}

Epochs of 14 simulated nights of 5,000 rows, with m = 5,000 and `mixture`; 200 epochs a row, at a nominal 5%:

{table(["Table", "Novel mass", "Ever too high", "Mean, night 1", "Mean, night 14"], epoch_rows(rng))}

The bound levels off, because the epoch's calibration rows do not grow. Quiet nights dilute a later surge
(right), which the nightly `exact` bound sees at once. Both plots are CLINC150.

{plot(rng, figures)}
"""
