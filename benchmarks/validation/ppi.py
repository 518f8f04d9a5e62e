"""Prediction-powered inference: the paper's §5.2, and the estimators on the public tables."""

from pathlib import Path

from benchmarks.validation import ppi_paper, ppi_savings, ppi_tables


def section(figures: Path) -> str:
    parts = (
        ppi_paper.batch(figures),
        ppi_savings.bias_and_variance(),
        ppi_paper.sequential(figures),
        ppi_savings.stopping_early(),
        ppi_tables.measure(),
    )
    return "\n\n".join(["## Prediction-powered inference", *parts])
