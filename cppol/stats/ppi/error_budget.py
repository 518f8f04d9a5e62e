"""The three-term error bounds of "CP-POL + PPI", Theorems 4.4 and 4.8."""

import math
from dataclasses import dataclass
from numbers import Real

from cppol.stats import checks
from cppol.stats.results import Guarantee


@dataclass(frozen=True)
class ErrorBudget:
    """Three terms whose `total` bounds the error of every coordinate, but for a chance of `delta`."""

    sampling: float
    model: float
    novel: float
    method: str
    guarantee: Guarantee
    delta: float
    about: str = "the known-class rows of the population that the pool was drawn from"

    @property
    def total(self) -> float:
        return self.sampling + self.model + self.novel


def ppi_error_budget(
    rows: int,
    delta: float = 0.05,
    *,
    psi_bound: float,
    min_inclusion: float,
    model_error: float,
    novel_mass_upper: float,
    kappa: float = 1.0,
    parameters: int = 1,
    method: str = "hoeffding",
    variance: float | None = None,
) -> ErrorBudget:
    """Split the worst-case error of the untuned estimator of Eq. 4.1 into sampling, model and novel terms.

    It shows which source dominates, and is far too loose to decide anything. All norms are ℓ∞, and every
    argument but `model_error` must be fixed before the data are seen. Of the `rows` rows, each is labeled
    with a chance of at least `min_inclusion`. Assumes that:

    - `psi_bound` bounds Ψ and the imputer's error in Ψ, whose average is at most `model_error`;
    - the novel mass is at most `novel_mass_upper`, which only labels can show;
    - `kappa` bounds the inverse Jacobian, and the estimate is near enough to the truth for the sample's
      inverse Jacobian to stay within twice that. For a mean it is 1, and this always holds.

    `method` is "hoeffding" (Theorem 4.4, independent rows), "freedman" (Theorem 4.8, where the imputer
    and the chances may depend on earlier rows) or "freedman-uniform" (the same, for all `rows` at once).
    The last two take `variance`, a bound on each row's conditional variance, in place of the worst case.

    >>> budget = ppi_error_budget(
    ...     1_000_000, psi_bound=1, min_inclusion=0.1, model_error=0.01, novel_mass_upper=0.05
    ... )
    >>> round(budget.sampling, 2), budget.model, budget.novel
    (0.18, 0.02, 0.1)
    """
    rows, parameters = checks.count("rows", rows), checks.count("parameters", parameters, least=1)
    checks.level("delta", delta)
    checks.choice("method", method, ("hoeffding", "freedman", "freedman-uniform"))
    checks.share("novel_mass_upper", novel_mass_upper)
    _positive("psi_bound", psi_bound)
    _positive("kappa", kappa)
    _positive("min_inclusion", min_inclusion, most=1)
    checks.numbers("model_error", [model_error], within=(0, psi_bound))
    if variance is not None:
        _positive("variance", variance)
        if method == "hoeffding":
            raise ValueError(
                f"variance must be None with method='hoeffding', which has no use for it, got {variance}"
            )

    uniform = method == "freedman-uniform"
    surprise = math.log(2 * parameters / delta)
    if not rows:
        deviation = math.inf
    elif method == "hoeffding":
        deviation = 3 * psi_bound * (1 + 1 / min_inclusion) * math.sqrt(2 * surprise / rows)
    else:
        surprise += math.log((math.pi * rows) ** 2 / 6) if uniform else 0
        deviation = _freedman(rows, surprise, psi_bound, min_inclusion, variance)
    return ErrorBudget(
        sampling=2 * kappa * deviation,
        model=2 * kappa * model_error,
        novel=2 * kappa * psi_bound * novel_mass_upper,
        method=method,
        guarantee="time-uniform" if uniform else "finite-sample",
        delta=delta,
    )


def _freedman(rows: int, surprise: float, bound: float, inclusion: float, variance: float | None) -> float:
    """√(2vL/T) + bL/3T. The third follows from Freedman's inequality in Bennett's form, not Bernstein's."""
    # |Ψ| ≤ B and |imputed Ψ| ≤ 2B, so the weighted increments, once centred, stay within 3B/π.
    increment = 3 * bound / inclusion
    if variance is None:
        variance = bound**2 + (3 * bound) ** 2 * (1 / inclusion - 1)
    return math.sqrt(2 * variance * surprise / rows) + increment * surprise / (3 * rows)


def _positive(name: str, value: float, most: float = math.inf) -> None:
    if not isinstance(value, Real) or not (0 < float(value) <= most and math.isfinite(value)):
        raise ValueError(f"{name} must be finite and lie in (0, {most:g}], got {value}")
