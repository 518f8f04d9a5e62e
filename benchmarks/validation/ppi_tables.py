"""The asymptotic estimators on the public tables, whose full labels give the true values."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
from scipy.optimize import root
from scipy.special import expit

from benchmarks.validation.page import real_table, table
from cppol.stats.ppi.crossfit import cross_fit
from cppol.stats.ppi.means import ppi_mean
from cppol.stats.ppi.quantiles import ppi_quantile
from cppol.stats.ppi.regression import ppi_logistic, ppi_ols, ppi_poisson
from cppol.stats.results import Interval, Intervals

LABELS, POOL, RUNS = 500, 10_000, 500
# Maps the labeled rows and the pool's rows to an estimator that only lacks its weight.
Study = Callable[[np.ndarray, np.ndarray], Callable[..., Interval | Intervals]]


def outputs(name: str) -> tuple[np.ndarray, np.ndarray]:
    """Class probabilities, and the one-hot labels, which are all 0 for a novel row."""
    rows = real_table(name)
    columns = [column for column in rows if column.startswith("p_")]
    labels = ("p_" + rows["label"].astype(str)).to_numpy(str)
    return rows[columns].to_numpy(np.float64), 1.0 * (labels[:, None] == np.array(columns))


def correct_and_confidence(name: str) -> tuple[np.ndarray, np.ndarray]:
    p, labels = outputs(name)
    return labels[np.arange(len(p)), p.argmax(axis=1)], p.max(axis=1)


def mean(y: np.ndarray, predicted: np.ndarray) -> tuple[float, Study]:
    return y.mean(), lambda a, b: partial(ppi_mean, y[a], predicted[a], predicted[b])


def regression(
    estimator: Callable[..., Intervals],
    link: Callable[..., np.ndarray],
    feature: np.ndarray,
    y: np.ndarray,
    predicted: np.ndarray,
) -> tuple[float, Study]:
    """The target is the slope on one feature, beside an intercept."""
    x = np.column_stack([np.ones(len(y)), feature])
    slope = root(lambda theta: x.T @ (link(x @ theta) - y), np.zeros(2)).x[1]
    return slope, lambda a, b: partial(estimator, x[a], y[a], predicted[a], x[b], predicted[b])


def cross_fitted(y: np.ndarray, confidence: np.ndarray) -> tuple[float, Study]:
    def cubic(x: np.ndarray, labels: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
        coefficients = np.linalg.lstsq(x, labels)[0]
        return lambda rows: rows @ coefficients

    x = np.vander(confidence, 4)
    return y.mean(), lambda a, b: partial(ppi_mean, y[a], *cross_fit(cubic, x[a], y[a], x[b]))


def by_uncertainty(y: np.ndarray, confidence: np.ndarray) -> tuple[float, Study]:
    """Labels picked from the pool, more often where the model is unsure; the same number on average."""
    doubt = np.sqrt(np.clip(confidence * (1 - confidence), 0, None))
    chance = LABELS / POOL * (0.7 * doubt / doubt.mean() + 0.3)
    rng = np.random.default_rng(1)

    def study(_: np.ndarray, b: np.ndarray) -> Callable[..., Interval]:
        a = b[rng.random(len(b)) < chance[b]]
        return partial(ppi_mean, y[a], confidence[a], confidence[b], from_pool=True, inclusion=chance[a])

    return y.mean(), study


def studies() -> Iterator[tuple[str, str, int, float, Study]]:
    """The table, the target in words, the table's size, the true value and the study."""
    names = {
        "CLINC150": "clinc150",
        "BANKING77": "banking77",
        "CIFAR-10": "cleanlab_cifar10",
        "IMDB": "cleanlab_imdb",
    }
    scored = {title: correct_and_confidence(name) for title, name in names.items()}
    for title, (y, confidence) in scored.items():
        yield title, "Accuracy, from the top probability", len(y), *mean(y, confidence)
    y, confidence = scored["CIFAR-10"]
    yield "CIFAR-10", "The same, labels picked by uncertainty", len(y), *by_uncertainty(y, confidence)
    p, labels = outputs("cleanlab_imdb")
    yield "IMDB", "Share of one class", len(p), *mean(labels[:, 1], p[:, 1])
    p, labels = outputs("cleanlab_cifar10")
    yield "CIFAR-10", "Share of one class", len(p), *mean(labels[:, 0], p[:, 0])

    y, confidence = scored["CLINC150"]
    novel = real_table("clinc150")["is_novel"].to_numpy(float)
    yield (
        "CLINC150",
        "Novel mass, cross-fitted on the top probability",
        len(y),
        *cross_fitted(novel, confidence),
    )
    words = real_table("clinc150")["text"].str.split().str.len().to_numpy(float) / 10
    for estimator, link in ((ppi_ols, np.positive), (ppi_logistic, expit), (ppi_poisson, np.exp)):
        target = f"Slope of being right on length, `{estimator.__name__}`"
        yield "CLINC150", target, len(y), *regression(estimator, link, words, y, confidence)
    p, labels = outputs("banking77")
    given, expected = (p * labels).sum(axis=1), (p**2).sum(axis=1)
    yield (
        "BANKING77",
        "Median probability of the true class",
        len(p),
        float(np.quantile(given, 0.5, method="inverted_cdf")),
        lambda a, b: partial(ppi_quantile, given[a], expected[a], expected[b], 0.5),
    )


def measure() -> str:
    rows = []
    for title, target, size, truth, study in studies():
        rng, ends = np.random.default_rng(0), []
        for _ in range(RUNS):
            estimator = study(rng.integers(size, size=LABELS), rng.integers(size, size=POOL))
            fits = estimator(), estimator(weight=0)
            ends.append([[np.ravel(fit.lower)[-1], np.ravel(fit.upper)[-1]] for fit in fits])
        lower, upper = np.transpose(ends, (2, 1, 0))
        covered, widths = ((lower <= truth) & (truth <= upper)).mean(axis=1), (upper - lower).mean(axis=1)
        gain = (widths[1] / widths[0]) ** 2
        rows.append(
            (
                title,
                target,
                f"{truth:.3f}",
                f"{covered[0]:.1%}",
                f"{widths[0]:.3f}",
                f"{widths[1]:.3f}",
                f"{gain:.2f}",
            )
        )
    header = (
        "Table",
        "Target",
        "True value",
        "Coverage, nominal 95%",
        "Width",
        "Width, labels alone",
        "Gain",
    )
    return f"""### On the public tables

The asymptotic intervals, from {LABELS} labels and a pool of {POOL:,}, over {RUNS} runs. The true value is
that of the whole table, where a novel row counts as wrong. Labels alone are the same labels with `weight=0`.
Gain is the squared ratio of the widths: how many times as many labels they would need. Length is in tens of
words.

{table(header, rows)}"""
