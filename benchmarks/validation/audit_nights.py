"""The parts of the audits section that take a night's own path: anchors, epochs and sizing."""

import numpy as np

from benchmarks.validation.page import table
from cppol.estimates.epoch_estimates import Tally, add_night, epoch_estimates
from cppol.estimates.intervals import estimate_rules
from cppol.records.base import RuleName
from cppol.records.history import Figure
from cppol.requests.audit_plan import Question, size_audit
from tests.estimates.labeled_nights import (
    NO_PAST,
    anchors_of,
    audited,
    pool_of,
    public_table,
    traffic,
    traffic_truths,
)

RULES: tuple[RuleName, ...] = ("novel_mass", "accuracy")


def anchor_table(runs: int = 120) -> str:
    rows, rng = [], np.random.default_rng(0)
    for title, name, share, n, size in [
        ("CLINC150", "clinc150", 0.12, 500, 10_000),
        ("CLINC150", "clinc150", 0.12, 2000, 10_000),
        ("CLINC150", "clinc150", 0.12, 2000, 500),
        ("CLINC150", "clinc150", 0.01, 100, 10_000),
        ("BANKING77", "banking77", 0.05, 1000, 10_000),
    ]:
        source = public_table(name)
        earlier, truth, found = traffic(source, 2000, share, rng), traffic_truths(source, share), []
        for _ in range(runs):
            anchors = anchors_of(traffic(source, n, share, rng), earlier, fitted=None)
            found.append(estimate_rules(pool_of(traffic(source, size, share, rng)), anchors, None, 0.05))
        row = [f"{title}, {share:.0%} novel", f"{n:,}", f"{size:,}"]
        for rule in RULES:
            each = [night[rule] for night in found]
            alone = np.mean([e.labels_only.upper - e.labels_only.lower for e in each if e.labels_only])
            row.append(f"{np.mean([not e.lower <= truth[rule] <= e.upper for e in each]):.1%}")
            row.append(f"{np.mean([e.upper - e.lower for e in each]) / alone:.2f}")
        rows.append(row)
    header = ["Traffic", "Anchors", "Pool", "Novel mass: missed", "Width", "Accuracy: missed", "Width"]
    return (
        f"Anchors and pool are separate samples of the traffic ({runs} nights, δ = 0.05, predictions "
        "from 2,000 earlier anchors). Width is relative to the labels alone; at 1.00 the night chose "
        "Clopper-Pearson.\n\n" + table(header, rows)
    )


def epoch_table(runs: int = 40, nights: int = 14, n: int = 300) -> str:
    source, rng, rows = public_table("clinc150"), np.random.default_rng(0), []
    earlier = traffic(source, 1000, 0.05, rng)
    for label, shares in [("Steady at 5%", [0.05] * nights), ("1%, then 20%", [0.01] * 9 + [0.2] * 5)]:
        targets, crossed, widths = np.cumsum(shares) / np.arange(1, nights + 1), [], []
        for _ in range(runs):
            tallies: dict[str, Tally] = {}
            path = []
            for share in shares:
                day = traffic(source, n + 3000, share, rng)
                tallies = add_night(tallies, pool_of(day[n:]), anchors_of(day[:n], earlier), {}, nights, 0.05)
                path.append(epoch_estimates(tallies, {}, 0.05)["novel_mass"])
            crossed.append(any(not e.lower <= t <= e.upper for e, t in zip(path, targets, strict=True)))
            widths.append([e.upper - e.lower for e in path])
        rows.append(
            [label, f"{sum(crossed)} of {runs}", *(f"{w:.1%}" for w in np.mean(widths, axis=0)[[0, 6, -1]])]
        )
    header = ["Novel mass", "Epochs with any miss", "Width on night 1", "Night 7", f"Night {nights}"]
    return (
        f"The time-uniform interval for the running average, on CLINC150 with {n} anchors and a pool of "
        "3,000 a night, at δ = 0.05.\n\n" + table(header, rows)
    )


def sizing_table(runs: int = 420) -> str:
    source, rng, found = public_table("banking77"), np.random.default_rng(0), []
    for seed in range(runs):
        rows = traffic(source, 10_000, np.exp(rng.uniform(np.log(0.003), np.log(0.25))), rng)
        pool = pool_of(rows)
        question = Question("novel_mass", 0.05, Figure(**audited(rows, pool, 300, runs + seed).model_dump()))
        wanted = (0.6, 0.85, 0.99)[seed % 3]
        sizing = size_audit(pool.cells, NO_PAST, [question], cap=500, chance=wanted, delta=0.05, skip_rate=0)
        interval = audited(rows, pool, sizing.rows, seed)
        found.append((sizing.chance, not interval.lower <= 0.05 <= interval.upper, sizing.rows))
    results, lines = np.array(found), []
    for low, high in [(0, 0.5), (0.5, 0.8), (0.8, 0.95), (0.95, 1)]:
        part = results[(results[:, 0] > low) & (results[:, 0] <= high)]
        stated, settled, size = part.mean(axis=0)
        lines.append(
            [f"{low:.0%} to {high:.0%}", len(part), f"{size:.0f}", f"{stated:.0%}", f"{settled:.0%}"]
        )
    return (
        "On BANKING77, with a novel mass between 0.3% and 25% (even on a log scale), an audit of 300 rows "
        "is the evidence from which a second is sized, with a cap of 500 and a limit of 5%. The stated "
        "chance also allows for drift between the two, of which there is none here.\n\n"
        + table(["Stated chance", "Audits", "Mean rows", "Mean stated", "Settled"], lines)
    )
