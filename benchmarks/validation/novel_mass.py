"""The label-free bounds on the novel mass, and the adaptive score."""

import math
from pathlib import Path

import numpy as np
from scipy import stats

from benchmarks.validation.page import panels, real_file, real_table, save, table
from benchmarks.validation.sets import TABLES
from cppol.stats.conformal.ranks import rank_counts
from cppol.stats.novelty.adaptive import adaptive_scores
from cppol.stats.novelty.mix_robust import mix_robust_bound
from cppol.stats.novelty.novel_mass import novel_mass_bound, novel_mass_from_counts
from tests.stats.outputs import MODERATE, NONE, STRONG, Outputs, beta_night, clustered_night

SHARES = (0, 0.01, 0.02, 0.03, 0.05, 0.1, 0.15)
REGIMES = {"none": NONE, "moderate": MODERATE, "strong": STRONG}


def printed_bound(calibration, pool):
    """Theorem 3.8 as printed, at the paper's threshold of 0.7."""
    slack = math.sqrt(math.log(4 / 0.05) / (2 * min(len(calibration), len(pool))))
    known, mixed = (calibration <= 0.7).mean(), (pool <= 0.7).mean()
    return max(0, (mixed - known - 2 * slack) / (1 - known - slack)) if 1 - known > slack else 0


def paper_runs(rng, share, novel, runs):
    """Rows of: exact, dkw, the printed bound, and the pool's true share."""
    rows = []
    for _ in range(runs):
        calibration, pool, is_novel = beta_night(rng, share, novel)
        counts = rank_counts(calibration, pool)
        bounds = [novel_mass_from_counts(counts, method=method).lower for method in ("exact", "dkw")]
        rows.append([*bounds, printed_bound(calibration, pool), is_novel.mean()])
    return np.array(rows)


def paper_plot(results, figures):
    figure, (power, proven, laws) = panels(3)
    grid = np.linspace(0, 1, 60)
    for index, (regime, shape) in enumerate(REGIMES.items()):
        for column, (method, style) in enumerate((("exact", "o-"), ("dkw", "--"))):
            bounds = np.array([results[regime, share][:200, column] for share in SHARES])
            power.plot(SHARES, (bounds > 0).mean(axis=1), style, color=f"C{index}")
            proven.plot(SHARES, bounds.mean(axis=1), style, color=f"C{index}", label=f"{regime}, {method}")
        laws.plot(grid, 0.05 * (stats.beta.cdf(grid, *shape) - stats.beta.cdf(grid, 2, 5)))
    proven.plot(SHARES, SHARES, ":", color="grey")
    power.set(title="Runs with a bound above 0", xlabel="novel mass")
    proven.set(title="Mean bound", xlabel="novel mass")
    laws.set(title="Pool CDF − known CDF, at 5%", xlabel="score")
    proven.legend(fontsize=8)
    return save(figure, figures, "novel-mass-power", "Power and mean bound by separation and novel mass")


def paper_rows(results):
    for share in (0, 0.01, 0.02, 0.05, 0.15):
        exact, dkw, _, truth = results["strong", share].T
        cells = [f"{(bound > 0).mean():.1%}, {bound.mean():.2%}" for bound in (exact, dkw)]
        yield f"{share:.0%}", *cells, f"{(exact > truth).mean():.1%}", f"{(dkw > share).mean():.1%}"


def real_rows(rng):
    for name, title in TABLES.items():
        data = Outputs.of(real_table(name))
        for share in (0, 0.02, 0.1) if (data.labels < 0).any() else (0,):
            runs = []
            for _ in range(100 if share else 400):
                a, b = data.draw(rng, 5000), data.draw(rng, 20_000, share)
                counts = rank_counts(data.scores[a], data.scores[b])
                robust = mix_robust_bound(
                    data.scores[a], data.predicted[a], data.scores[b], data.predicted[b]
                )
                bounds = [novel_mass_from_counts(counts, method=method).lower for method in ("exact", "dkw")]
                runs.append([*bounds, robust.lower])
            cells = [f"{(bound > 0).mean():.1%}, {bound.mean():.2%}" for bound in np.transpose(runs)]
            yield title, f"{share:.0%}", *cells


def adaptive_runs(rng, share, fits):
    """For each fit, both scores' bounds on 50 deals of its known rows into calibration and pool."""
    rows, embeddings = real_table("clinc150"), np.load(real_file("clinc150_emb.npy"))
    plain, known, bounds = Outputs.of(rows).scores, 9000 - round(6000 * share), []
    for _ in range(fits):
        a, b = clustered_night(rows, rng, share)
        learned = np.concatenate(adaptive_scores(plain[a], embeddings[a], plain[b], embeddings[b]))
        for _ in range(50):
            own, other = np.split(np.r_[rng.permutation(known), known:9000], [3000])
            bounds.append([novel_mass_bound(s[own], s[other]).lower for s in (plain[np.r_[a, b]], learned)])
    return np.reshape(bounds, (fits, 50, 2))


def section(figures: Path) -> str:
    rng = np.random.default_rng(2)
    results = {
        (regime, share): paper_runs(rng, share, shape, 1000 if (regime, share) == ("strong", 0) else 200)
        for regime, shape in REGIMES.items()
        for share in SHARES
    }
    percentile = 100 * stats.beta.cdf(0.7, 2, 5)
    printed = np.concatenate([runs[:, 2] for runs in results.values()])
    found, quiet = adaptive_runs(rng, 0.05, 16).mean(axis=1), adaptive_runs(rng, 0, 6)
    (before, after), ratios = found.mean(axis=0), found[:, 1] / found[:, 0]
    return f"""## Novel mass without labels

CP-POL's section 5.1, simulated: 5,000 known scores from Beta(2,5) and a pool of 10,000, whose novel scores
are Beta(2,5), Beta(4,3) or Beta(6,2). δ = 0.05; 200 runs a point, and 1,000 in the table's first row.

{paper_plot(results, figures)}

Strong separation. A cell gives the share of runs with a bound above 0, then the mean bound.

{table(["Novel mass", "`exact`", "`dkw`", "`exact` too high", "`dkw` too high"], paper_rows(results))}

- The paper's Figure 1 **does not reproduce** from its printed bound, which was above 0 in
  {(printed > 0).sum()} of {len(printed):,} runs. That bound needs the pool's CDF to lie above the known
  one, and it lies below (right plot).
- With the other tail, as in `dkw`, its claims hold: over 95% power from a 5% share under strong
  separation, and none without separation.
- Its threshold of 0.7 is the {percentile:.1f}th percentile of known scores, not the 90th.

### Real tables

m = 5,000, N = 20,000, δ = 0.05, with cells as above. With no novelty (400 runs) the first figure is the
false-alarm rate, whose nominal level is 5%. Other rows have 100 runs. CIFAR-10's scores are heavily tied.

{table(["Table", "Novel mass", "`exact`", "`dkw`", "Mix-robust"], real_rows(rng))}

### Adaptive score

CLINC150 without replacement: m = 3,000, N = 6,000, and 5% of the pool from three novel intents, drawn anew
for each of 16 fits. The score ignores sides, so each fit's known rows are dealt 50 times.

`exact` proves {before:.2%} with 1 − max p and {after:.2%} with the adaptive score,
{after / before:.2f} times as much. The gain depends on the intents: it ran from {ratios.min():.2f} to
{ratios.max():.2f}, and was under 1.4 in {(ratios < 1.4).sum()} of the 16 fits. With no novelty (6 fits, 300
deals) the adaptive score alarmed on {(quiet[..., 1] > 0).mean():.1%} of deals.
"""
