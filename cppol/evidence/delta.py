"""The shares of δ behind a verdict. Each depends on the config and on what was asked, and never on a label.

Each window, night, period and epoch has a δ of its own for each figure. docs/methods.md lists them.
"""


def of_one_end(delta: float) -> float:
    return delta / 2


def of_one_of_two(delta: float) -> float:
    """For a figure that is made from two intervals, or that may be taken from either of two."""
    return delta / 2


def of_one_class(delta: float, classes: int) -> float:
    """For one-sided bounds that must hold for all classes at once."""
    return delta / classes


def of_one_version(delta: float, versions: int) -> float:
    """For bounds on the versions of a night or a window, which must hold for all of them at once."""
    return delta / versions


def of_a_night(delta: float, own_draws: float, *, for_them: bool) -> float:
    """A night that has draws with clocks of their own gave those a share, and its sample has the rest."""
    return delta * (own_draws if for_them else 1 - own_draws)


def of_one_choice(delta: float, values: int, thresholds: int) -> float:
    """For a figure that must hold whichever of so many values each of some thresholds took."""
    return delta * (1 / values) ** thresholds
