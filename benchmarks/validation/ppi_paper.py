"""The batch and sequential experiments of "CP-POL + PPI", §5.2."""

from pathlib import Path

import numpy as np
from scipy.special import expit, ndtri

from benchmarks.validation.page import panels, save, table
from cppol.stats.ppi.error_budget import ppi_error_budget
from cppol.stats.ppi.means import ppi_mean

CHANCE, TRIALS, STREAMS, STEPS = 0.1, 400, 200, 20_000
SIZES = (50, 100, 200, 400, 800, 1_600)
NOISES = (0.0, 0.2, 0.5, 1.0, 2.0, 4.0)
# x ~ N(0, I) is symmetric about 0 and there is no intercept, whatever the coefficients.
PREVALENCE = 0.5


def stream(rows: int, noise: float, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Labels, predictions and which rows are labeled. θ·x is normal with a spread of ‖θ‖."""
    logit = np.linalg.norm(rng.normal(size=5)) * rng.normal(size=rows)
    y = 1.0 * (rng.random(rows) < expit(logit))
    return y, expit(logit + noise * rng.normal(size=rows)), rng.random(rows) < CHANCE


def trials(labels: int, noise: float) -> dict[str, float]:
    """Mean squared errors, the imputer's R² and the tuned interval's coverage."""
    rng, rows = np.random.default_rng([labels, int(10 * noise)]), round(labels / CHANCE)
    results = []
    for _ in range(TRIALS):
        y, predicted, picked = stream(rows, noise, rng)
        fit = ppi_mean(y[picked], predicted[picked], predicted, from_pool=True)
        plain = np.mean(predicted + picked / CHANCE * (y - predicted))
        errors = (np.array([y[picked].mean(), plain, fit.estimate, y.mean()]) - PREVALENCE) ** 2
        r2 = 1 - np.mean((y - predicted) ** 2) / y.var()
        results.append([*errors, r2, fit.lower <= PREVALENCE <= fit.upper])
    names = ("labels", "plain", "tuned", "oracle", "r2", "covered")
    return dict(zip(names, np.mean(results, axis=0), strict=True))


def batch(figures: Path) -> str:
    by_size = {size: trials(size, 0.2) for size in SIZES}
    by_noise = {noise: trials(400, noise) for noise in NOISES}
    figure, (left, right) = panels(2)
    names = {"plain": "Eq. 4.1", "tuned": "ppi_mean", "labels": "Labels alone", "oracle": "Every label"}
    for key, name in names.items():
        left.loglog(SIZES, [cell[key] for cell in by_size.values()], "o-", label=name)
    left.set(xlabel="Expected labels", ylabel="Mean squared error", title="τ = 0.2")
    left.legend(fontsize=8)
    for key in ("plain", "tuned"):
        cells = by_noise.values()
        right.plot([c["r2"] for c in cells], [c["labels"] / c[key] for c in cells], "o-", label=names[key])
    right.axhspan(3, 5, color="0.9")
    right.text(0.5, 0.76, "The paper's claim for τ ≤ 0.5", ha="center", transform=right.transAxes)
    right.axhline(1, color="0.4", linewidth=0.8)
    right.set(xlabel="Imputer's R²", ylabel="Gain over labels alone", title="400 labels", ylim=(0, 5.2))
    right.legend(loc="center left", bbox_to_anchor=(0, 0.44), fontsize=8)
    rows = [
        (
            size,
            noise,
            f"{c['r2']:.2f}",
            f"{c['labels'] / c['plain']:.2f}",
            f"{c['labels'] / c['tuned']:.2f}",
            f"{c['covered']:.1%}",
        )
        for size, noise, c in [
            *((size, 0.2, c) for size, c in by_size.items() if size != 400),
            *((400, noise, c) for noise, c in by_noise.items()),
        ]
    ]
    good = [*by_size.values(), by_noise[0.0], by_noise[0.5]]
    gain = np.mean([c["labels"] / c["plain"] for c in good])
    plot = save(figure, figures, "ppi-batch", "Error by number of labels, and gain by the imputer's quality")
    header = ("Labels", "τ", "R²", "Gain, Eq. 4.1", "Gain, `ppi_mean`", "Coverage, nominal 95%")
    return f"""### The paper's batch experiment

The simulated design of its §5.2: a logistic label on five normal features, with coefficients drawn anew in
each of {TRIALS} trials; 10% of rows labeled; and an imputer that is the true probability with noise τ on its
logit. The target is the prevalence. Gain is the mean squared error of the labels alone over the method's,
and is known to about 7%. We add τ = 2 and 4.

{table(header, rows)}

{plot}

**The paper's figures do not reproduce.**

- Its design has a prevalence of 0.5 by symmetry, not 0.3.
- For τ ≤ 0.5 it reports a gain of 3 to 5. We measure {gain:.1f}, so 400 labels do the work of about
  {round(400 * gain, -1):.0f}, not 1,500, and the variance falls by {1 - 1 / gain:.0%}, not 60 to 80%.
- No imputer can do much better. The gain is about 1/(1 − 0.9·R²), and the true probability itself has
  R² = {by_noise[0.0]["r2"]:.2f}.
- There is no threshold at R² = 0.25. By that formula Eq. 4.1 breaks even at R² = 0, and the tuned weight
  keeps a gain below that too."""


def sequential(figures: Path) -> str:
    rng, t = np.random.default_rng(0), np.arange(1, STEPS + 1)
    known = {"psi_bound": 1, "min_inclusion": CHANCE, "model_error": 0, "novel_mass_upper": 0}
    margins = {
        name: np.array(
            [ppi_error_budget(i, method="freedman-uniform", variance=v, **known).total for i in t.tolist()]
        )
        for name, v in (("Theorem 4.8", None), ("Theorem 4.8, variance ≤ 9.25", 0.25 + (1 / CHANCE - 1)))
    }
    errors, normal = np.empty((STREAMS, STEPS)), np.empty((STREAMS, STEPS))
    for i in range(STREAMS):
        y, predicted, picked = stream(STEPS, 0.2, rng)
        terms = predicted + picked / CHANCE * (y - predicted)
        mean = terms.cumsum() / t
        errors[i] = np.abs(mean - PREVALENCE)
        normal[i] = ndtri(0.975) * np.sqrt(np.maximum((terms**2).cumsum() / t - mean**2, 0) / t)
    figure, (axes,) = panels()
    rows, shown = [], np.geomspace(500, STEPS, 40).astype(int) - 1
    for name, margin in (margins | {"Normal interval at every step": normal}).items():
        inside = (errors <= margin)[:, 499:]
        typical = np.median(np.atleast_2d(margin), axis=0)
        shares = inside.mean(axis=1)
        rows.append(
            (
                name,
                f"{shares.mean():.3f} ({shares.std():.3f})",
                f"{inside.all(axis=1).mean():.1%}",
                f"{typical[-1]:.3f}",
            )
        )
        axes.loglog(t[shown], typical[shown], label=name)
    axes.loglog(
        t[shown], np.quantile(errors[:, shown], 0.95, axis=0), "k:", label="95th percentile of the error"
    )
    axes.set(xlabel="Rows seen, 10% labeled", ylabel="Half-width")
    figure.legend(loc="outside lower center", ncols=2, fontsize=8)
    header = ("Interval", "Share of steps covered (s.d.)", "Streams never missed", "Last half-width")
    return f"""### The paper's sequential experiment

{STREAMS} streams of the same design with τ = 0.2, watched from row 500 to row {STEPS:,}, at a nominal 95%.
Theorem 4.8 is `ppi_error_budget(method="freedman-uniform")` with no model or novel term. 9.25 is the largest
variance that labels and predictions in [0, 1] allow.

{table(header, rows)}

{save(figure, figures, "ppi-sequential", "Half-widths of the sequential bounds against the actual error")}

The bound holds and shrinks at about the stated rate, but **the paper's mean coverage of 0.954 does not
reproduce**: with its constants the bound is far too wide to miss, or to stop a study early. A mean near 0.95
is what the ordinary normal interval gives, and that one is not valid over time, as its share of streams
shows."""
