"""Figures, names and users' text in words, shared so that terminal, notices and pages agree."""

import datetime as dt
import math
import re
from collections.abc import Callable, Iterable, Sequence

_MONTHS = (
    *("January", "February", "March", "April", "May", "June"),
    *("July", "August", "September", "October", "November", "December"),
)


def percent(share: float, rounding: Callable[[float], int] = round) -> str:
    return f"{rounding(round(share * 1000, 6)) / 10:.1f}%"


def at_least(share: float) -> str:
    """A lower bound, rounded down so that the printed figure holds too."""
    return percent(share, math.floor)


def at_most(share: float) -> str:
    return percent(share, math.ceil)


def span(lower: float, upper: float) -> str:
    return f"{at_least(lower)} to {at_most(upper)}"


def limit(share: float) -> str:
    """A limit or a level, with the digits that the user gave."""
    return f"{share * 100:.6g}%"


def plural(count: int, noun: str, nouns: str | None = None) -> str:
    return f"{count:,} {noun if count == 1 else nouns or noun + 's'}"


def some(texts: Sequence[str], most: int = 8) -> str:
    """The first few, and how many more there are."""
    return ", ".join(texts[:most]) + (f" and {len(texts) - most:,} more" if len(texts) > most else "")


def listed(names: Iterable[str], most: int = 8) -> str:
    """A few names for a message, quoted so that stray spaces and control characters show."""
    return some([repr(name[:40]) for name in names], most)


def dates(first: dt.date, last: dt.date) -> str:
    """As in "2 to 8 March". The year is given only where two differ."""
    start, end = (f"{date.day} {_MONTHS[date.month - 1]}" for date in (first, last))
    if first.year != last.year:
        return f"{start} {first.year} to {end} {last.year}"
    return end if first == last else f"{first.day if first.month == last.month else start} to {end}"


def version(name: str | None) -> str:
    return f"version {name[:60]!r}" if name else "a version with no name"


def verdict(name: str, carried_from: dt.date | None) -> str:
    return f"{name} (carried from {carried_from})" if carried_from else name


def printable(text: str) -> str:
    """Users' text may hold control characters, which a terminal would act on."""
    return "".join(c if c.isprintable() or c == "\n" else repr(c)[1:-1] for c in text)


def xml_safe(text: str) -> str:
    """The text without the characters that XML, and so a workbook, cannot hold."""
    return re.sub("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]", " ", text)
