"""The table of rules. Each holds the share of rows with some outcome to a limit in [policy]."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Literal, TypeVar

from numpy.typing import NDArray

from cppol.config import Labeling, Policy
from cppol.records.cells import NOVEL_LABEL, UNCLEAR
from cppol.stats.results import Bools, Floats

Column = Callable[[str], NDArray[Any]]
Share = TypeVar("Share", float, Floats)


@dataclass(frozen=True)
class RuleKind:
    title: str
    claim: str  # completes "3% to 5% of traffic …"
    setting: str  # its key in [policy]
    ceiling: bool  # the share must stay at or below the limit; otherwise at or above it
    against: Callable[[Column], Bools]  # whether a row counts against the rule; see cppol.evidence.sample
    # What the outcome takes from the row's version. One that rests on its answers says nothing of another's.
    rests_on: Literal["classes", "answers", ""] = "answers"
    # Rows against it are a few of those that the model doubts, and not most. This only tunes the sample.
    rare: bool = False
    # The outcome reads the sets, which random anchors helped to make. So those stay out of its sample.
    uses_sets: bool = False
    needs_class: bool = True  # if not, a gap of which something is known has an outcome
    errs: bool = True  # a wrong answer can turn the outcome, so one against the rule is asked again

    @property
    def favoured(self) -> float:
        """The share of the pool, by score, that is worth drawing more often."""
        return 0.05 if self.rare else 0.2

    def bad(self, share: Share) -> Share:
        """Turns a share of the outcome into the share of rows that count against the rule, and back."""
        return share if self.ceiling else 1 - share

    def allowing_for_errors(self, lower: float, upper: float, labeling: Labeling) -> tuple[float, float]:
        """Widens bounds on the rule's share: the team misses some rows against it, and marks others."""
        missed, false = labeling.lasting_misses, labeling.false_marks
        if not self.errs or not (missed or false):
            return lower, upper
        least, most = sorted((self.bad(lower), self.bad(upper)))
        if self.uses_sets:  # either error can turn a row either way: a NOVEL row is covered if called novel
            least, most = least - max(missed, false), most + max(missed, false)
        else:
            least, most = (least - false) / (1 - false), most / (1 - missed) if missed < 1 else 1
        lower, upper = sorted((self.bad(max(0.0, least)), self.bad(min(1.0, most))))
        return lower, upper

    def within(self, share: float, limit: float) -> bool:
        return share <= limit if self.ceiling else share >= limit


RULES = {
    "novel_mass": RuleKind(
        "novel mass",
        "was novel",
        "max_novel_mass",
        True,
        lambda column: column("label") == NOVEL_LABEL,
        rests_on="classes",
        rare=True,
        needs_class=False,
    ),
    "accuracy": RuleKind(
        "accuracy", "was predicted right", "min_accuracy", False, lambda column: ~column("right")
    ),
    "coverage": RuleKind(
        "coverage", "was covered", "min_coverage", False, lambda column: ~column("covered"), uses_sets=True
    ),
    "unclear": RuleKind(
        "unclear share",
        "could not be answered",
        "max_unclear",
        True,
        lambda column: column("gap") == UNCLEAR,
        rests_on="",
        rare=True,
        needs_class=False,
        errs=False,
    ),
}


def measured_rules(policy: Policy) -> dict[str, RuleKind]:
    """Those that have a figure, with a limit or without. A row is unclear only under that rule."""
    return {name: rule for name, rule in RULES.items() if name != "unclear" or policy.max_unclear is not None}


def limits(policy: Policy) -> dict[str, float]:
    """The limit of each rule that is set."""
    given = {name: getattr(policy, rule.setting) for name, rule in RULES.items()}
    return {name: limit for name, limit in given.items() if limit is not None}
