"""The guarantees for a whole batch, from the transductive paper."""

from pathlib import Path

import numpy as np

from benchmarks.validation.page import panels, real_table, save, table
from benchmarks.validation.sets import TABLES
from cppol.stats.conformal.envelopes import dkw_envelope, exact_envelope, simulated_envelope
from cppol.stats.conformal.fdp import METHODS, benjamini_hochberg, fdp_bound
from cppol.stats.conformal.ranks import conformal_p_values, rank_counts
from cppol.stats.conformal.sets import conformal_quantile, nonconformity, set_membership
from cppol.stats.conformal.transductive import cap_interval_length, cap_set_size, transductive_margin
from cppol.stats.conformal.urn import miscoverage_pmf
from tests.stats.outputs import Outputs


def margin_rows(rng):
    for delta, n, m in ((0.2, 75, 75), (0.05, 1000, 1000), (0.05, 2000, 10**6)):
        shares = rng.multinomial(m, rng.dirichlet(np.ones(n + 1), 4000)).cumsum(axis=1) / m
        excess = (shares - np.arange(1, n + 2) / (n + 1)).max(axis=1)
        margin = transductive_margin(n, m, delta)
        yield f"{n:,}", f"{m:,}", f"{margin:.6f}", f"{delta:.0%}", f"{(excess > margin).mean():.1%}"


def transfer_rows(rng, axis):
    """y = cos w + noise. The model learned it from x = w, but calibration and test rows have x = 0.6w."""
    runs = {"Fixed": [], "Adaptive": []}
    missed = []
    for _ in range(2000):
        w = rng.uniform(0, 5, 150)
        x, y = 0.6 * w, np.cos(w) + rng.normal(0, 0.1, 150)
        carried = 5 * (x.argsort().argsort() + 1) / 151
        for name, residuals in (("Fixed", y - np.cos(x)), ("Adaptive", y - np.cos(carried))):
            capped = cap_interval_length(residuals[:75], 75, 0.6, 0.2)
            false = (np.abs(residuals[75:]) > capped.quantile).mean()
            runs[name].append([capped.alpha, false, capped.false_coverage.upper])
        missed.append(np.sum(np.abs(residuals[75:]) > conformal_quantile(np.abs(residuals[:75]), 0.1)))
    axis.bar(np.arange(26), np.bincount(missed, minlength=26)[:26] / 2000, color="C5", label="adaptive score")
    axis.plot(miscoverage_pmf(75, 75, 0.1)[:26], "o", color="C1", label="Pólya urn")
    axis.set(title="Misses among 75 intervals, α = 0.1", xlabel="misses")
    axis.legend()
    for name, values in runs.items():
        alpha, false, bound = np.transpose(values)
        means = (f"{column.mean():.3f}" for column in (alpha, false, bound))
        yield name, *means, f"{(false > alpha).mean():.1%}", f"{(false > bound).mean():.1%}"


def capped_rows(rng):
    for name in ("clinc150", "banking77", "cleanlab_cifar10"):
        data, runs = Outputs.of(real_table(name)), []
        for _ in range(200):
            a, b = data.draw(rng, 2000), data.draw(rng, 2000, 0.1 * (data.labels < 0).any())
            known = data.labels[b] >= 0
            scores = nonconformity(data.probabilities[a], data.labels[a])
            capped = cap_set_size(scores, data.probabilities[b], 2, known_at_least=int(known.sum()))
            covered = set_membership(data.probabilities[b], capped.quantile)[np.arange(2000), data.labels[b]]
            runs.append([capped.alpha, 1 - covered[known].mean(), capped.false_coverage.upper])
        alpha, false, bound = np.transpose(runs)
        means = (f"{column.mean():.3f}" for column in (alpha, false, bound))
        yield TABLES[name], *means, f"{(false > alpha).mean():.1%}", f"{(false > bound).mean():.1%}"


def novelty_rows(rng):
    """Rows for the envelopes' table and for Benjamini-Hochberg's."""
    uniform, average = [], []
    for name, share in (("clinc150", 0.1), ("banking77", 0.1), ("cleanlab_cifar10", 0)):
        data, crossed, flags = Outputs.of(real_table(name)), [], []
        for seed in range(300):
            a, b = data.draw(rng, 1000), data.draw(rng, 4000, share)
            calibration, pool, novel = data.scores[a], data.scores[b], data.labels[b] < 0
            counts, false = (
                rank_counts(calibration, pool),
                rank_counts(calibration, pool[~novel])[::-1].cumsum(),
            )
            simulated = simulated_envelope(counts, 0.05, 199, seed)
            crossed.append(
                [
                    (false > e).any()
                    for e in (dkw_envelope(counts, 0.05), simulated, exact_envelope(counts, 0.05))
                ]
            )
            for storey in (False, True):
                flagged = benjamini_hochberg(calibration, pool, 0.2, storey=storey).flagged
                flags.append(
                    [
                        (flagged & ~novel).sum() / max(1, flagged.sum()),
                        (flagged & novel).sum() / max(1, novel.sum()),
                    ]
                )
        uniform.append([TABLES[name], f"{share:.0%}", *(f"{rate:.1%}" for rate in np.mean(crossed, axis=0))])
        means = np.mean(np.reshape(flags, (-1, 2, 2)), axis=0)
        cells = (f"{rate:.1%}, {power:.0%}" if share else f"{rate:.1%}" for rate, power in means)
        average.append([TABLES[name], f"{share:.0%}", *cells])
    return uniform, average


def plot_fdp(rng, axis):
    data = Outputs.of(real_table("clinc150"))
    a, b = data.draw(rng, 5000), data.draw(rng, 20_000, 0.1)
    p_values, thresholds = conformal_p_values(data.scores[a], data.scores[b]), np.geomspace(2e-4, 0.2, 13)
    for method in METHODS:
        bounds = [fdp_bound(data.scores[a], data.scores[b], t, method=method) for t in thresholds]
        axis.plot(thresholds, bounds, label=method)
    truth = [(data.labels[b][p_values <= t] >= 0).mean() for t in thresholds]
    axis.plot(thresholds, truth, ":", color="grey", label="truth")
    axis.set(title="FDP on a CLINC150 night, 10% novel", xlabel="p-value threshold", xscale="log")
    axis.legend(fontsize=8, loc="lower right")


def section(figures: Path) -> str:
    rng = np.random.default_rng(5)
    figure, (law, fdp) = panels(2)
    columns = ["Mean level", "Mean false coverage", "Mean bound", "Above the level", "Above the bound"]
    transfer = table(["Score", *columns], transfer_rows(rng, law))
    uniform, average = novelty_rows(rng)
    plot_fdp(rng, fdp)
    return f"""## Guarantees for a whole batch

We work from the poster of Gazin, Blanchard and Roquain, which states the theorems and three applications
but no designs or numbers. The designs here are therefore ours. All of its claims reproduce.

{save(figure, figures, "batch", "The urn law of misses, and bounds on the false discovery proportion")}

### The uniform margin

4,000 simulated runs of the urn a row:

{table(["Calibration rows", "Test rows", "Margin", "Nominal", "Exceeded at some level"], margin_rows(rng))}

### A level chosen from the data

A simulated regression, y = cos w + N(0, 0.1²), whose model was trained on x = w and meets x = 0.6w. The
adaptive score maps the ranks of calibration and test x, taken together, back to the training range. The level
is the smallest with intervals at most 0.6 long. 75 rows a side, δ = 0.2, 2,000 runs:

{transfer}

On real tables, the smallest level with at most two classes in every set. 2,000 rows a side, 10% of the intent
pools novel, the number of known rows given, δ = 0.05, 200 runs:

{table(["Table", *columns], capped_rows(rng))}

### False discoveries

Runs in which the known rows flagged exceed the envelope at any threshold, at a nominal 5% (m = 1,000,
N = 4,000, 300 runs). The right plot above, at m = 5,000 and N = 20,000, shows how sharp each bound is.

{table(["Table", "Novel mass", *(f"`{method}`" for method in METHODS)], uniform)}

Benjamini-Hochberg at a nominal 20% on the same runs: the false discovery rate, then the novel rows found.

{table(["Table", "Novel mass", "Plain", "Storey"], average)}
"""
