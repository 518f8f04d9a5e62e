"""What each rule's verdict rests on, laid out against its limit."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from cppol import phrases
from cppol.records.base import RuleName
from cppol.records.estimates import Estimate
from cppol.records.night import Record, Rule, Window
from cppol.records.rules import RULES
from cppol.views import wording
from cppol.views.claims import scores_caveat
from cppol.views.night import NightView


@dataclass(frozen=True)
class Bar:
    """The values that one piece of evidence leaves possible."""

    source: Literal["labels", "carried", "label-free"]
    lower: float
    upper: float = 1.0
    estimate: float | None = None
    window: Window | None = None


@dataclass(frozen=True)
class Gauge:
    name: RuleName
    rule: Rule
    bars: tuple[Bar, ...]

    def place(self, share: float) -> float:
        """How far along the gauge a share lies, from 0 to 100."""
        marks = [self.rule.limit]
        for bar in self.bars:
            marks += [bar.lower] if bar.source == "label-free" else [bar.lower, bar.upper]
        # Each gauge keeps its good end (0% novel, 100% right) and stretches to hold the rest.
        if RULES[self.name].ceiling:
            low, high = 0.0, min(1.0, max(1.3 * max(marks), 2 * self.rule.limit, 0.01))
        else:
            low, high = max(0.0, 1 - max(1.3 * (1 - min(marks)), 0.01)), 1.0
        return round(100 * min(1.0, max(0.0, (share - low) / (high - low))), 2)


def gauges(record: Record) -> list[Gauge]:
    view, found = NightView.of_record(record), []
    for name, rule in record.rules.items():
        bars, bound = [], view.scores_bound
        if shown := view.figure(name):
            source: Literal["labels", "carried"] = "labels" if shown.first == record.date else "carried"
            bars.append(Bar(source, shown.lower, shown.upper, shown.estimate, shown))
        if (
            name == "novel_mass"
            and rule.basis != "labels"
            and bound is not None
            and not scores_caveat(record)
        ):
            if rule.basis == "label-free":  # such a breach claims only what both bounds show
                bound = min(bound, record.novel_mass.label_free.mix_robust)
            if bound or not bars:  # beside an interval, "at least 0%" says nothing
                bars.append(Bar("label-free", bound))
        found.append(Gauge(name, rule, tuple(bars)))
    return found


def deciding_intervals(record: Record) -> list[Estimate]:
    """The night's own intervals that gave it its verdict."""
    rules = record.rules.items()
    deciding = {name for name, rule in rules if (rule.verdict, rule.basis) == (record.verdict, "labels")}
    return [interval for name, interval in record.labeled().items() if name in deciding]


def basis(record: Record) -> str:
    """The strongest evidence that the night's verdict can claim."""
    if record.verdict == "undecided":
        return "none"
    if record.carried_from:
        return "carried"
    bases = {rule.basis for rule in record.rules.values() if rule.verdict == record.verdict}
    return next((kind for kind in ("labels", "label-free") if kind in bases), "none")


def source_note(record: Record, gauge: Gauge, bar: Bar) -> str:
    """Where a bar's labels are from."""
    assert bar.window is not None
    labels = phrases.plural(bar.window.labels, "label")
    if bar.source == "labels":
        return f"From {labels}; {wording.guarantee(record.labeled()[gauge.name])}."
    return f"From {labels} among that window's {phrases.plural(bar.window.rows, 'row')}."


def shared_note(record: Record, found: Sequence[Gauge]) -> list[str]:
    """The notes and reasons that several rules have, which the page gives once."""
    notes = Counter(
        source_note(record, one, bar) for one in found for bar in one.bars if bar.source != "label-free"
    )
    notes += Counter(one.rule.reason for one in found if one.rule.reason not in record.reason)
    return [note for note, count in notes.items() if count > 1]


def what_scores_count(night: NightView) -> str:
    """So that a high bound beside an ok is not read as novel mass."""
    if night.scores_include:
        return f", which includes {night.scores_include}"
    high = (night.scores_bound or 0) > night.limits.get("novel_mass", 1)
    return ", which may be drift or a surge" if high and night.verdicts.get("novel_mass") != "breach" else ""
