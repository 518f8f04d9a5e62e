"""What each rule's verdict rests on, laid out against its limit."""

import datetime as dt
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

from cppol import phrases
from cppol.records.base import RuleName
from cppol.records.estimates import Estimate
from cppol.records.history import Brief
from cppol.records.night import Record, Rule
from cppol.records.rules import RULES
from cppol.report import wording


@dataclass(frozen=True)
class Bar:
    """The values that one piece of evidence leaves possible."""

    source: Literal["labels", "carried", "label-free"]
    night: dt.date
    lower: float
    upper: float = 1.0
    estimate: float | None = None
    labels: int = 0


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


def policy_bound(night: Record | Brief) -> float | None:
    """The label-free bound that the night's policy read."""
    bounds = night.label_free if isinstance(night, Brief) else night.novel_mass.label_free
    bound: float | None = getattr(bounds, night.label_free_method)
    return bound


def gauges(record: Record, nights: Sequence[Brief]) -> list[Gauge]:
    by_date = {night.date: night for night in nights}
    found = []
    for name, rule in record.rules.items():
        bars = []
        earlier = by_date.get(rule.carried_from) if rule.carried_from else None
        if (window := rule.window) and rule.carried_from:
            bars.append(
                Bar("carried", window.last, window.lower, window.upper, window.estimate, window.labels)
            )
        elif earlier and (old := earlier.labeled.get(name)):
            bars.append(Bar("carried", earlier.date, old.lower, old.upper, old.estimate, old.labels))
        # A night's few labels inside a longer window would only stretch the gauge.
        if (own := record.labeled().get(name)) and not (window and window.first < window.last == record.date):
            bars.append(Bar("labels", record.date, own.lower, own.upper, own.estimate, own.labels))
        bound = policy_bound(record)
        if (
            name == "novel_mass"
            and rule.basis != "labels"
            and bound is not None
            and not (record.scores_refuted_on or record.accepted_labels)
        ):
            if rule.basis == "label-free":  # such a breach claims only what both bounds show
                bound = min(bound, record.novel_mass.label_free.mix_robust)
            bars.append(Bar("label-free", record.date, bound))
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
    labels = phrases.plural(bar.labels, "label")
    if bar.source == "labels":
        return f"From {labels}; {wording.guarantee(record.labeled()[gauge.name])}."
    if window := gauge.rule.window:
        return f"From {labels} among that window's {phrases.plural(window.rows, 'row')}."
    return f"From that night's {labels}; no guarantee for {record.date}."


def shared_note(record: Record, found: Sequence[Gauge]) -> list[str]:
    """The notes and reasons that several rules have, which the page gives once."""
    notes = Counter(
        source_note(record, one, bar) for one in found for bar in one.bars if bar.source != "label-free"
    )
    notes += Counter(one.rule.reason for one in found if one.rule.reason not in record.reason)
    return [note for note, count in notes.items() if count > 1]


def deciding_rules(night: Brief) -> list[RuleName]:
    """Those that kept a night from being ok."""
    return [name for name, verdict in night.verdicts.items() if verdict == night.verdict != "ok"]


def what_scores_count(night: Brief) -> str:
    """So that a high bound beside an ok is not read as novel mass."""
    if night.scores_include:
        return f", which includes {night.scores_include}"
    high = (policy_bound(night) or 0) > night.limits.get("novel_mass", 1)
    return ", which may be drift or a surge" if high and night.verdicts.get("novel_mass") != "breach" else ""


def tally(nights: Iterable[Brief | None]) -> str:
    counts = Counter(
        "missing" if not night else "failed" if night.failure else night.verdict for night in nights
    )
    return ", ".join(f"{count} {state}" for state, count in counts.most_common())


def trend(shares: Sequence[Estimate]) -> str:
    """From the oldest interval to the newest. Only intervals that lie apart show a change."""
    if shares[-1].lower > shares[0].upper:
        return "It has grown."
    return "It has shrunk." if shares[-1].upper < shares[0].lower else "The intervals show no change."
