"""What a spreadsheet makes of a name that looks like a number, a date, a time or a truth value.

A label may be a retyped class when `shown_values(label)` and `stored_values(name)` have a value in common.
Both take text in lower case.
"""

import datetime as dt
import re
from collections.abc import Hashable

_Date = tuple[int | None, int, int]  # the year within its century if it has one, the month and the day

_MONTHS = (
    *("jan|january|januar|janv|ene|gen", "feb|february|februar|févr|fev", "mar|march|mär|märz|mrz|mars|mrt"),
    *("apr|april|avr|abr", "may|mai|mag|mei", "jun|june|juni|juin|giu", "jul|july|juli|juil|lug"),
    *("aug|august|août|ago", "sep|sept|september|set", "oct|october|okt|oktober|ott|out"),
    *("nov|november", "dec|december|dez|dezember|déc|dic"),
)
_MONTH = {name: month for month, names in enumerate(_MONTHS, 1) for name in names.split("|")}
_TRUTH = dict.fromkeys(("true", "wahr", "vrai", "verdadero", "verdadeiro", "vero", "waar"), "true")
_TRUTH |= dict.fromkeys(("false", "falsch", "faux", "falso", "onwaar"), "false")
_DATE = re.compile(r"(?:(?:[0-9]{1,4}(?![0-9])|[^\W\d_]{3,9}(?![^\W\d_]))[-/., 年月日]{0,2}){2,3}")
_MIDNIGHT = re.compile(r"[ t](0?0:00(:00)?|12:00(:00)? am)$")
_TIME = re.compile(r"(?:([0-9]{1,3}) days?, )?([0-9]{1,4}):([0-9]{1,2})(?::([0-9]{1,2}))?(?:\.0+)? ?([ap]m)?")
_AMOUNT = re.compile(r"([-+(]?)([$€£¥]?) ?(-?[0-9.,][0-9., ]{0,40}?(?:e[-+]?[0-9]{1,3})?) ?([$€£¥%]?)\)?")
_GROUPED = re.compile(r"-?[1-9][0-9]{0,2}([., ])[0-9]{3}(\1[0-9]{3})*([.,][0-9]+)?")
_PLAIN = re.compile(r"[-+]?[0-9]{1,11}(\.[0-9]+)?")
_FRACTION = re.compile(r"(?:([0-9]{1,4}) )?([0-9]{1,4})/([1-9][0-9]{0,3})")
_DAY_ZERO = dt.date(1899, 12, 30)  # a spreadsheet counts days from here


def stored_values(name: str) -> set[Hashable]:
    """The values that a spreadsheet may hold once a class's name is typed into it."""
    if _PLAIN.fullmatch(name):  # it stays a number, which `ClassIndex` matches
        return set()
    values: set[Hashable] = {*_dates(name), *([name] if name in _TRUTH.values() else [])}
    for unit, number in _amounts(name):
        values |= {(unit, number), ("", number)}
        if "e" in name or abs(number) >= 1e11:  # shown as 1.23E+11
            values |= {("", float(f"{number:.{places}e}")) for places in (2, 4, 5)}
    if (seconds := _seconds(name)) is not None:
        values |= {("time", seconds), ("", _rounded(seconds / 86_400))}
    if fraction := _FRACTION.fullmatch(name):
        values.add(("", _rounded(int(fraction[1] or 0) + int(fraction[2]) / int(fraction[3]))))
    return values


def shown_values(label: str) -> set[Hashable]:
    """The values that a spreadsheet may have written out as this label."""
    values: set[Hashable] = {*_amounts(label, both_ways=False), *([_TRUTH[label]] if label in _TRUTH else [])}
    if (seconds := _seconds(label)) is not None:
        values.add(("time", seconds))
    if re.fullmatch("[45][0-9]{4}", label):
        label = str(_DAY_ZERO + dt.timedelta(int(label)))
    label = _MIDNIGHT.sub("", label)
    # A person wrote 5-3, which may be a new class beside 3-5. And 10.05 is a number.
    if not re.fullmatch(r"[1-9][0-9]?\W[1-9][0-9]?|[0-9]+[.,][0-9]+", label):
        dates = _dates(label)
        values |= dates
        if len(_parts(label)) == 3:  # the spreadsheet adds a year to a name that has none
            values |= {(None, month, day) for _, month, day in dates}
    return values


def _parts(text: str) -> list[str]:
    return re.findall(r"[0-9]+|[^\W\d_]{3,}", text) if _DATE.fullmatch(text) else []


def _dates(text: str) -> set[_Date]:
    """Every date that the text is in some country."""
    parts = _parts(text)
    if not parts or not all(part in _MONTH or (part.isascii() and part.isdigit()) for part in parts):
        return set()
    orders = ("md", "dm", "my", "ym") if len(parts) == 2 else ("ymd", "mdy", "dmy")
    found: set[_Date] = set()
    for order in ["ymd"] if len(parts) == 3 and len(parts[0]) == 4 else orders:
        part = dict(zip(order, parts, strict=True))
        year, day = part.get("y"), part.get("d", "1")
        if year in _MONTH or day in _MONTH or ("d" not in part and 1 <= int(year or 0) <= 12):
            continue
        month = _MONTH.get(part["m"]) or int(part["m"])
        if 1 <= month <= 12 and 1 <= int(day) <= 31:
            found.add((int(year) % 100 if year else None, month, int(day)))
    return found


def _seconds(text: str) -> int | None:
    if not (time := _TIME.fullmatch(text)):
        return None
    days, hours, minutes, seconds = (int(part or 0) for part in time.groups()[:4])
    hours = hours % 12 + 12 * (time[5] == "pm") if time[5] else hours
    return ((24 * days + hours) * 60 + minutes) * 60 + seconds


def _amounts(text: str, both_ways: bool = True) -> set[tuple[str, float]]:
    """Units and numbers. Read `both_ways`, 1,000 is a thousand and also one; otherwise the point decides."""
    if not (amount := _AMOUNT.fullmatch(text)):
        return set()
    sign, before, digits, after = amount.groups()
    forms = {digits.replace(",", ".")}
    if grouped := _GROUPED.fullmatch(digits):
        whole = {digits.replace(grouped[1], "").replace(",", ".")}
        forms = forms | whole if both_ways or grouped[1] == "." else whole
    scale = (-1 if sign in ("-", "(") else 1) / (100 if after == "%" else 1)
    numbers = (form for form in forms if re.fullmatch(r"-?([0-9]+\.?[0-9]*|\.[0-9]+)(e.*)?", form))
    return {(before or after, _rounded(scale * float(number))) for number in numbers}


def _rounded(number: float) -> float:
    """To the digits that a spreadsheet writes out, which are more for a large whole number."""
    return float(f"{number:.15g}") if abs(number) >= 1e6 else float(f"{number:.8g}")
