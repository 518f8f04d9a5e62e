"""The coverage of `estimates.fits`, from the fewest labels at which they speak."""

from pathlib import Path

import numpy as np

from benchmarks.validation.page import table
from tests.evidence.test_fits import FITS, fitted, misses, surveyed, tickets, truth

RUNS, POOL = 400, 5_000
DESIGNS = ((80, False), (300, False), (400, True), (1_500, True))  # anchors, and whether some are picked


def measure(kind: str, true: np.ndarray, anchors: int, weighted: bool) -> tuple[object, ...]:
    rng, runs = np.random.default_rng([anchors, len(kind)]), []
    for _ in range(RUNS):
        rows = surveyed(rng, tickets(rng, anchors)) if weighted else tickets(rng, anchors)
        fit = fitted(kind, rows, tickets(rng, POOL), 0.05, inclusion="chance" if weighted else None)
        runs += [fit] * bool(fit.terms)
    terms = [one for run in runs for one in run.terms.values()]
    covered = 1 - np.mean([misses(run, true) for run in runs], axis=0)
    ratios = [(one.upper - one.lower) / (one.labels_only.upper - one.labels_only.lower) for one in terms]
    return (
        kind,
        f"{np.mean([one.labels for one in terms]):.0f}" + ", weighted" * weighted,
        f"{len(runs) / RUNS:.0%}",
        ", ".join(f"{share:.1%}" for share in covered),
        f"{np.mean(ratios):.2f}",
    )


def section(_: Path) -> str:
    true = truth(tickets(np.random.default_rng(0), 2_000_000))
    rows = [measure(kind, true[kind], *design) for kind in FITS for design in DESIGNS]
    header = (
        "Kind",
        "Labels",
        "Nights that speak",
        "Coverage of each term, nominal 95%",
        "Width over labels alone",
    )
    return f"""## Quantiles and regressions in a night

Simulated tickets with a skewed handling time, a yes-or-no outcome and a count, each with a good but biased
prediction; a pool of {POOL:,}; {RUNS} nights a row. The quantile is at 0.8, and each regression has
an intercept and two features, in that order. Where labels are weighted, slow tickets are picked five times as
often as the rest. Coverage is among the nights on which the fit speaks, and is known to about 1.1 points.
The guarantee is asymptotic: least squares on the skewed time falls short at the fewest labels.

{table(header, rows)}"""
