"""Measure cppol beside its peers in one run, print the tables, and put them in docs/performance.md.

    python3.12 -m venv .venv-peers
    .venv-peers/bin/pip install -r benchmarks/peers-requirements.txt
    .venv-peers/bin/pip install --no-deps -e .
    .venv-peers/bin/python -m benchmarks.peers

The exit status is 1 if a target is missed.
"""

import importlib
import os
import resource
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from multiprocessing import get_context
from typing import Any

import numpy as np

from benchmarks import performance
from tests.stats.ppi.problems import KINDS, problem, reference_problem

LABELS, POOL, COLUMNS, CALIBRATION = 2_000, 1_000_000, 5, 2_000
SMALL_POOL = 10_000


@dataclass(frozen=True)
class Cost:
    seconds: float
    megabytes: float

    def __str__(self) -> str:
        return f"{self.seconds:.2f} s, {self.megabytes:,.0f} MB"


def ppi(library: str, kind: str, data: tuple[Any, ...]) -> Any:
    """The two ends of the 95% interval, with each library's defaults."""
    if library == "cppol":
        interval = importlib.import_module("tests.stats.ppi.support").ESTIMATORS[kind](*data, delta=0.05)
        return interval.lower, interval.upper
    return getattr(importlib.import_module("ppi_py"), f"ppi_{kind}_ci")(*data, alpha=0.05)


def fdp(library: str, calibration: np.ndarray, pool: np.ndarray) -> float:
    """The simulated 95% bound on the false share of the rows with p ≤ 0.05, with each library's defaults."""
    if library == "cppol":
        from cppol.stats.conformal.fdp import fdp_bound

        return fdp_bound(calibration, pool, 0.05, method="simulated")
    from nonconform.fdr import FDPCertificate

    p_values = (1 + len(calibration) - np.searchsorted(np.sort(calibration), pool)) / (len(calibration) + 1)
    return float(
        FDPCertificate.from_p_values(p_values, n_calibration=len(calibration), seed=0).bound_at(0.05)
    )


def prepare(library: str, kind: str, pool_rows: int) -> Callable[[], object]:
    rng = np.random.default_rng(0)
    if kind == "fdp":
        pool = rng.normal(size=pool_rows) + 3 * (rng.random(pool_rows) < 0.1)
        calibration = rng.normal(size=CALIBRATION)
        return lambda: fdp(library, calibration, pool)
    data = problem(kind, LABELS, pool_rows, rng, COLUMNS)
    return lambda: ppi(library, kind, data)


def measure(library: str, kind: str, pool_rows: int) -> Cost:
    # A small call first keeps imports and just-in-time compilation out of the time.
    prepare(library, kind, 200)()
    call = prepare(library, kind, pool_rows)
    started = time.process_time()
    call()
    seconds = time.process_time() - started
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return Cost(seconds, peak * (1 if sys.platform == "darwin" else 1024) / 1e6)


def cost(library: str, kind: str, pool_rows: int = POOL) -> Cost:
    """Measure in a fresh process, so that the peak memory is this case's own."""
    with ProcessPoolExecutor(1, mp_context=get_context("spawn")) as worker:
        return worker.submit(measure, library, kind, pool_rows).result()


def speed() -> list[tuple[str, str, str, str, str, bool]]:
    rows = []
    for kind, name in (("ols", "PPI least squares"), ("logistic", "PPI logistic regression")):
        ours, theirs = cost("cppol", kind), cost("peer", kind)
        ratio = theirs.seconds / ours.seconds
        case = f"{name}, {LABELS:,} labels, {COLUMNS} columns"
        rows.append(
            (case, str(ours), f"ppi-python: {theirs}", "10 times as fast", f"{ratio:.0f} times", ratio >= 10)
        )
    # ppi-python compares every pool row with 5,000 grid points, which takes tens of GB at a million rows.
    ours, theirs = cost("cppol", "quantile"), cost("peer", "quantile", SMALL_POOL)
    peer = f"ppi-python at {SMALL_POOL:,} rows: {theirs}"
    case = f"PPI quantile, {LABELS:,} labels"
    rows.append(
        (case, str(ours), peer, "Within 1 GB", f"{ours.megabytes / 1e3:.2f} GB", ours.megabytes <= 1e3)
    )
    ours, theirs = cost("cppol", "fdp"), cost("peer", "fdp", SMALL_POOL)
    peer, ratio = f"nonconform at {SMALL_POOL:,} rows: {theirs}", ours.seconds / theirs.seconds
    case = f"Simulated FDP envelope, {CALIBRATION:,} calibration rows"
    rows.append((case, str(ours), peer, "No longer", f"{ratio:.2f} of its time", ratio <= 1))
    return rows


def agreement(kind: str) -> tuple[str, ...]:
    data = reference_problem(kind)
    ours, theirs = (np.reshape(ppi(library, kind, data), (2, -1)) for library in ("cppol", "peer"))
    span = theirs[1] - theirs[0]
    ratios, gaps = (ours[1] - ours[0]) / span, np.abs(ours.mean(axis=0) - theirs.mean(axis=0)) / span
    shown = (f"[{lower[-1]:.4f}, {upper[-1]:.4f}]" for lower, upper in (ours, theirs))
    return f"`ppi_{kind}`", *shown, f"{ratios[np.abs(ratios - 1).argmax()]:.3f}", f"{gaps.max():.1%}"


def main() -> int:
    os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1")
    rows = speed()
    performance.publish(
        "peers",
        performance.table(
            ("Case", f"cppol at {POOL:,} pool rows", "Peer", "Target", "Measured", "Met"), rows
        ),
        "The 95% intervals on the same simulated data, with 1,000 labels and 10,000 pool rows. A regression "
        "shows the last of its three coefficients, and the worst ratio and gap among them.",
        performance.table(
            ("Function", "cppol", "ppi-python", "Ratio of widths", "Gap between centres, in widths"),
            [agreement(kind) for kind in KINDS],
        ),
        performance.machine("numpy", "scipy", "ppi-python", "nonconform"),
    )
    return 0 if all(row[-1] for row in rows) else 1


if __name__ == "__main__":
    sys.exit(main())
