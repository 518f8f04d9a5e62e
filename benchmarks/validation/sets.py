"""Prediction sets and the coverage floor."""

from pathlib import Path

import numpy as np

from benchmarks.validation.page import panels, real_table, save, table
from cppol.stats.conformal.coverage import coverage_floor, declared_detection_rate
from cppol.stats.conformal.sets import (
    class_quantiles,
    conformal_quantile,
    nonconformity,
    prediction_sets,
    set_membership,
)
from tests.stats.outputs import Outputs

TABLES = {
    "clinc150": "CLINC150",
    "banking77": "BANKING77",
    "cleanlab_cifar10": "CIFAR-10",
    "cleanlab_imdb": "IMDB",
}


def real_sets(rng):
    for name, title in TABLES.items():
        data = Outputs.of(real_table(name))
        probabilities, labels = data.probabilities[data.labels >= 0], data.labels[data.labels >= 0]
        for kind, method in (("default", "lac"), ("APS", "aps"), ("class-conditional", "lac")):
            scores, runs = nonconformity(probabilities, labels, method), []
            for _ in range(100):
                anchors, pool = rng.integers(len(labels), size=5000), rng.integers(len(labels), size=500)
                quantile = conformal_quantile(scores[anchors], 0.1)
                if kind == "class-conditional":
                    quantile = class_quantiles(scores[anchors], labels[anchors], probabilities.shape[1], 0.1)
                covered = scores <= np.broadcast_to(quantile, probabilities.shape[1])[labels]
                size = set_membership(probabilities[pool], quantile, method).sum(axis=1).mean()
                runs.append([covered.mean(), size, *np.bincount(labels, covered) / np.bincount(labels)])
            coverage, size, *classes = np.mean(runs, axis=0)
            yield title, kind, f"{coverage:.3f}", f"{min(classes):.3f}", f"{size:.2f}"


def floor_plot(rng, figures):
    figure, axes = panels(2)
    for axis, name in zip(axes, ("clinc150", "banking77"), strict=True):
        data = Outputs.of(real_table(name))
        anchors, pool = data.draw(rng, 50_000), data.draw(rng, 20_000, 0.2)
        quantile = conformal_quantile(nonconformity(data.probabilities[anchors], data.labels[anchors]), 0.1)
        novel, thresholds, lines = data.labels[pool] < 0, np.linspace(0.02, 0.9, 23), []
        for threshold in thresholds:
            result = prediction_sets(data.probabilities[pool], quantile, threshold)
            covered = np.where(novel, result.novel, result.sets[np.arange(len(pool)), data.labels[pool]])
            rates = [(data.scores[pool][novel] > cut).mean() for cut in (max(quantile, threshold), threshold)]
            floors = [coverage_floor(0.1, 0.2, novel_lower=0.2, detection_rate=rate) for rate in rates]
            lines.append([covered.mean(), *floors])
        for line, label, style in zip(
            np.transpose(lines), ("measured", "cppol's floor", "printed floor"), ("-", "--", ":"), strict=True
        ):
            axis.plot(thresholds, line, style, label=label)
        axis.set(title=f"{TABLES[name]}, q = {quantile:.2f}", xlabel="novelty threshold t", ylabel="coverage")
    axes[0].legend()
    return save(figure, figures, "coverage-floor", "Coverage and its floor against the novelty threshold")


def declared(rng):
    for name in ("clinc150", "banking77"):
        data = Outputs.of(real_table(name))
        known, novel = data.scores[data.labels >= 0], data.scores[data.labels < 0]
        runs = []
        for _ in range(1000):
            scores = rng.choice(known, 5000)
            cut = conformal_quantile(scores, 0.05)
            bound = declared_detection_rate(scores, cut, 0.05, dominance=5)
            runs.append([bound > 5 * (known > cut).mean(), bound, (novel > cut).mean()])
        wrong, bound, truth = np.mean(runs, axis=0)
        yield TABLES[name], f"{wrong:.1%}", f"{bound:.2f}", f"{truth:.2f}"


def section(figures: Path) -> str:
    rng = np.random.default_rng(1)
    samples = rng.random((20_000, 25))
    ours = np.mean([conformal_quantile(row, 0.1) for row in samples])
    return f"""## Prediction sets

The nominal coverage is 0.9. With 25 simulated calibration scores, the plain empirical quantile of
CP-POL's Algorithm 1 covers {np.quantile(samples, 0.9, axis=1).mean():.3f}, so its guarantee **does not
reproduce** as printed. cppol's rank covers {ours:.3f}.

On the real tables, over 100 draws of 5,000 known anchors, before the fallback fills empty sets:

{table(["Table", "Sets", "Coverage", "Worst class", "Mean size"], real_sets(rng))}

Only class-conditional sets promise the level for each class. APS is not randomised, so on these confident
models its sets are large.

### Coverage floor

One night per table, with 20% novel rows and the true share and detection rate. The paper's floor
(Theorem 3.3) counts novel rows with s > t, but NOVEL also needs an empty set. Below t = q it
**does not reproduce**: it lies above the measured coverage. cppol's floor is tight there, so it meets the
measured line up to the night's sampling noise.

{floor_plot(rng, figures)}

A declared dominance of 5, with the cut at the calibration rows' top 5% (m = 5,000, δ = 0.05, 1,000 runs):

{table(["Table", "Above 5 × the true FPR", "Mean bound", "True detection rate"], declared(rng))}
"""
