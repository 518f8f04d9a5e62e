"""Two more experiments of "CP-POL + PPI", §5.2: the split of bias and variance, and stopping early."""

from bisect import bisect_left

import numpy as np
from scipy.special import expit

from benchmarks.validation.page import table
from benchmarks.validation.ppi_paper import CHANCE, PREVALENCE, STEPS, STREAMS
from cppol.stats import ppi_error_budget, ppi_mean, running_mean
from cppol.stats.sampling.binomial import clopper_pearson

TRIALS, LABELS = 2_000, 400
IMPUTERS = ((0.0, 0.0), (0.2, 0.0), (0.5, 0.0), (1.0, 0.0), (0.2, 1.0), (0.2, 2.0))  # noise and shift
HALF_WIDTHS = (0.1, 0.07, 0.05)
BUDGET = round(STEPS * CHANCE)


def draw(rows: int, noise: float, shift: float, rng: np.random.Generator) -> tuple[np.ndarray, ...]:
    """Labels, their true probabilities, and the imputer's."""
    logit = np.linalg.norm(rng.normal(size=5)) * rng.normal(size=rows)
    chance = expit(logit)
    return 1.0 * (rng.random(rows) < chance), chance, expit(logit + shift + noise * rng.normal(size=rows))


def errors(noise: float, shift: float) -> np.ndarray:
    """For each trial: the imputer's mean error Δ̄, then the errors of the four estimates."""
    rng, found = np.random.default_rng([int(10 * noise), int(shift)]), []
    for _ in range(TRIALS):
        y, chance, predicted = draw(round(LABELS / CHANCE), noise, shift, rng)
        picked = rng.random(len(y)) < CHANCE
        plain = np.mean(predicted + picked / CHANCE * (y - predicted))
        tuned = ppi_mean(y[picked], predicted[picked], predicted, from_pool=True).estimate
        estimates = np.array([y[picked].mean(), predicted.mean(), plain, tuned])
        found.append([np.abs(predicted - chance).mean(), *(estimates - PREVALENCE)])
    return np.array(found)


def bias_and_variance() -> str:
    rows, cuts, shares = [], [], []
    for noise, shift in IMPUTERS:
        found = errors(noise, shift)
        bias, variance = found[:, 1:].mean(axis=0), found[:, 1:].var(axis=0)
        cells = [f"{b:+.4f} / {v * 1e4:.2f}" for b, v in zip(bias, variance, strict=True)]
        cut = 1 - variance[2:] / variance[0]
        rows.append((noise, shift, f"{found[:, 0].mean():.3f}", *cells, f"{cut[0]:.0%} / {cut[1]:.0%}"))
        cuts += [cut[0]] * (noise <= 0.5 and not shift)
        shares += list(bias[2:] ** 2 / (bias[2:] ** 2 + variance[2:]))
    header = ("τ", "Shift", "Δ̄", "Labels alone", "Imputer alone", "Eq. 4.1", "`ppi_mean`")
    return f"""### The paper's split of bias and variance

The batch design with {LABELS} labels, over {TRIALS:,} simulated trials. Each estimate's cell is its bias,
known to about 0.0005, and its variance times 10⁴. Δ̄ is the imputer's mean distance from the true probability.
The paper's imputer errs as much up as down, so even alone it has no bias; we add two with shifted logits.

{table((*header, "Variance cut, Eq. 4.1 / `ppi_mean`"), rows)}

- **The small bias reproduces, and the cut in variance does not.** For τ ≤ 0.5 Eq. 4.1 cuts the variance by
  {min(cuts):.0%} to {max(cuts):.0%}, where the paper reports 60 to 80%. Squared bias is at most
  {max(shares):.1%} of either estimator's mean squared error.
- **The paper ties the bias to Δ̄, and we find no such tie.** With known chances Eq. 4.1 is unbiased for any
  imputer. A poor one costs variance, and the tuned weight wins much of that back."""


def labels_for_theorem(half_width: float) -> int:
    known = {"psi_bound": 1, "min_inclusion": CHANCE, "model_error": 0, "novel_mass_upper": 0}
    known |= {"method": "freedman-uniform", "variance": 0.25 + (1 / CHANCE - 1)}
    rows = bisect_left(range(10**8), True, key=lambda n: ppi_error_budget(n, **known).total <= half_width)
    return round(rows * CHANCE)


def labels_for_one_look(half_width: float) -> int:
    """Planned for a rate of a half, which is the widest case, and this design's."""
    return next(n for n in range(2, 10**4, 2) if np.ptp(clopper_pearson(n / 2, 0, n, 0.05)) <= 2 * half_width)


def stops() -> tuple[np.ndarray, np.ndarray]:
    """Streams × (without, with predictions) × half-widths: the labels used, and whether the stop covered."""
    rng = np.random.default_rng(0)
    used, covered = np.empty((2, STREAMS, 2, len(HALF_WIDTHS)))
    for at in range(STREAMS):
        y, _, predicted = draw(BUDGET, 0.2, 0, rng)
        helped = {"predicted": predicted, "predicted_mean": PREVALENCE}  # exact, by symmetry
        for kind, options in enumerate(({}, helped)):
            path = running_mean(y, planned=BUDGET, **options)
            narrow = (path.upper - path.lower)[:, None] <= 2 * np.array(HALF_WIDTHS)
            stop = np.where(narrow.any(axis=0), narrow.argmax(axis=0), BUDGET - 1)
            used[at, kind] = stop + 1
            covered[at, kind] = (path.lower[stop] <= PREVALENCE) & (path.upper[stop] >= PREVALENCE)
    return used, covered


def stopping_early() -> str:
    used, covered = stops()
    alone, helped = used.mean(axis=0)
    once = np.array([labels_for_one_look(width) for width in HALF_WIDTHS])
    rows = [
        ("Theorem 4.8, variance ≤ 9.25", *(f"{labels_for_theorem(width):,}" for width in HALF_WIDTHS)),
        ("One look, planned in advance (Clopper-Pearson)", *(f"{count:,}" for count in once)),
        ("`running_mean`, labels alone", *(f"{count:,.0f}" for count in alone)),
        ("`running_mean`, with predictions", *(f"{count:,.0f}" for count in helped)),
        ("Its coverage at the stop, nominal 95%", *(f"{share:.1%}" for share in covered.mean(axis=0)[1])),
        *(
            (f"Its saving on {name}", *(f"{1 - share:.0%}" for share in helped / baseline))
            for name, baseline in (
                (f"all {BUDGET:,} labels", BUDGET),
                ("labels alone", alone),
                ("one planned look", once),
            )
        ),
    ]
    return f"""### The paper's saving from stopping early

{STREAMS} simulated streams with τ = 0.2 and a budget of {BUDGET:,} labels. Each stops once its
time-uniform interval is narrow enough, and the table has the mean number of labels used. The paper reports a
saving of 60 to 80%, and names neither its width nor what it compares with, so we give three of each.

{table(("Half-width", *(f"{width:g}" for width in HALF_WIDTHS)), rows)}

**The paper's own bound saves nothing**: it needs many times the budget. A tighter sequence saves as much
as reported only against a budget that was larger than the width called for. The right to stop at any time
costs more labels than these predictions save, so where the width is known in advance, one planned look is
cheaper."""
