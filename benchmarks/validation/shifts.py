"""What the label-free bounds do when known traffic changes, and whether the drift test notices."""

from pathlib import Path

import numpy as np

from benchmarks.validation.page import panels, real_table, save, table
from benchmarks.validation.sets import TABLES
from cppol.stats.novelty.drift import drift_by_age
from cppol.stats.novelty.mix_robust import mix_robust_bound
from cppol.stats.novelty.novel_mass import novel_mass_bound
from tests.stats.outputs import Outputs

DAYS = 28
WARMINGS = (0, 0.01, 0.02, 0.035, 0.05, 0.1)
SHAPES = {"Creep over 28 days": lambda ages: 1 - ages / (DAYS - 1), "Step tonight": lambda ages: ages == 0}


def surge_rows(rng):
    for name in ("clinc150", "banking77", "cleanlab_cifar10"):
        data = Outputs.of(real_table(name))
        classes = data.hardest_classes()[:5] if name != "cleanlab_cifar10" else data.hardest_classes()[:1]
        for share in (0, 0.1) if (data.labels < 0).any() else (0,):
            runs = []
            for surge in np.resize(classes, 100):
                a, b = data.draw(rng, 5000), data.draw(rng, 20_000, share, surge)
                robust = mix_robust_bound(
                    data.scores[a], data.predicted[a], data.scores[b], data.predicted[b]
                )
                runs.append([novel_mass_bound(data.scores[a], data.scores[b]).lower, robust.lower])
            cells = [f"{(bound > 0).mean():.0%}, {bound.mean():.2%}" for bound in np.transpose(runs)]
            yield TABLES[name], f"{share:.0%}", *cells


def calm_rows(rng):
    for name in ("clinc150", "banking77", "cleanlab_cifar10"):
        data = Outputs.of(real_table(name))
        cells = []
        hardest = data.hardest_classes()[0]
        for surge, groups in ((None, data.predicted), (hardest, data.predicted), (hardest, data.labels)):
            alarms = []
            for _ in range(200):
                rows = np.r_[data.draw(rng, 3750), data.draw(rng, 1250, surge=surge)]
                ages = np.r_[rng.integers(7, DAYS, 3750), rng.integers(0, 7, 1250)]
                alarms.append(drift_by_age(data.scores[rows], groups[rows], ages).drifted)
            cells.append(f"{np.mean(alarms):.1%}")
        yield TABLES[name], *cells


def warming_runs(rng, data, shape, warming):
    """Means of: drift seen, the mix-robust bound, and a bound above 5% with no drift seen."""
    everyone = np.arange(len(data.scores))
    levels, level_of_age = np.unique(shape(np.arange(DAYS)), return_inverse=True)
    scores = np.array([data.warmed(everyone, 1 + warming * level) for level in levels])
    runs = []
    for _ in range(40):
        a, b, ages = data.draw(rng, 5000), data.draw(rng, 20_000), rng.integers(0, DAYS, 5000)
        calibration = scores[level_of_age[ages], a]
        drifted = drift_by_age(calibration, data.predicted[a], ages).drifted
        bound = mix_robust_bound(calibration, data.predicted[a], scores[-1, b], data.predicted[b]).lower
        runs.append([drifted, bound, bound > 0.05 and not drifted])
    return np.mean(runs, axis=0)


def section(figures: Path) -> str:
    rng, data = np.random.default_rng(3), Outputs.of(real_table("clinc150"))
    figure, (power, false) = panels(2)
    missed = {}
    for label, shape in SHAPES.items():
        runs = np.array([warming_runs(rng, data, shape, warming) for warming in WARMINGS])
        power.plot(WARMINGS, runs[:, 0], "o-", label=label)
        false.plot(WARMINGS, runs[:, 1], "o-")
        missed[label] = runs[:, 2]
    power.set(title="Nights on which drift is seen", xlabel="rise in temperature")
    false.set(title="Mean mix-robust bound (truth: 0)", xlabel="rise in temperature")
    power.legend()
    columns = ["Table", "No change", "The hardest class surges in the last week", "The same, by true class"]
    worst = [(label, *(f"{share:.0%}" for share in shares)) for label, shares in missed.items()]
    return f"""## When known traffic changes

### A change of mix

One hard known class rises to 15% of known traffic: in turn, each of the five with the highest mean score
(on CIFAR-10 the hardest, up from 10%). m = 5,000, N = 20,000, δ = 0.05, 100 simulated nights a row.
A cell gives the share of nights with a bound above 0, then the mean bound.

{table(["Table", "Novel mass", "`exact`", "Mix-robust"], surge_rows(rng))}

The drift test's alarms on 200 windows of 5,000 anchors over 28 days, at a nominal 5%:

{table(columns, calm_rows(rng))}

Both methods group by the *predicted* class. A surging class also sends its mistakes into other groups and
changes the blend in its own, so their guarantees hold only approximately under a surge. For the drift test
that is the cautious side: it can turn a breach into `undecided`, never the reverse.

### Drift within classes

CLINC150 with no novel row, as the softmax temperature rises from 1; 40 simulated nights a point. This breaks
every label-free bound, so the drift test has to see it first.

{save(figure, figures, "drift", "Power of the drift test, and the false novel mass that drift causes")}

Nights with a mix-robust bound above 5% and no drift seen, which would be a false breach at that limit:

{table(["Rise in temperature", *(f"{warming:g}" for warming in WARMINGS)], worst)}

**A small, sudden drift can slip through.** A step on the last day rests on that day's anchors, about 180
here, while the bound sees 20,000 pool rows. With no anchors that day, the test cannot see it at all.
"""
