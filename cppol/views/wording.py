"""Words for the pages and the terminal. Those that records hold too are in `cppol.phrases`."""

import decimal
import math
import re
from collections.abc import Iterable

from markupsafe import Markup, escape

from cppol import phrases
from cppol.records.estimates import Detection, Estimate
from cppol.records.night import Method

LEFT_OUT = {
    "where": "not chosen by data.where",
    "where_blank": "blank in a column of data.where",
    "other_night": "of other nights",
    "no_night": "dated far from their file",
    "repeat": "repeats",
    "totals": "lines of totals",
    "other_model": "of another model",
}


def prose(text: str) -> Markup:
    """A message as HTML, with its `commands` set as code."""
    return Markup(re.sub(r"`([\w .=/-]+)`", r"<code>\1</code>", str(escape(text))))


def clip(text: str, length: int = 80) -> str:
    """Cut from the middle, because long names tend to differ at their ends."""
    if len(text) <= length:
        return text
    tail = length // 3
    return f"{text[: length - tail - 1]}…{text[-tail:]}"


def beyond_checks(warnings: Iterable[str]) -> list[str]:
    """A record repeats each failed check as a warning, and the page lists those with the checks."""
    return [warning for warning in warnings if not warning.startswith("Data check failed: ")]


def confidence(delta: float) -> str:
    """1 − δ, rounded down so that it never claims more."""
    return phrases.limit(math.floor(round((1 - delta) * 10_000, 6)) / 10_000)


def guarantee(result: Estimate | Detection | Method) -> str:
    return f"{confidence(result.delta)} confidence, {result.guarantee}"


def guarantees(results: Iterable[Estimate]) -> str:
    """The different guarantees that these figures have."""
    return "; ".join(dict.fromkeys(map(guarantee, results)))


def number(value: float, rounding: str = decimal.ROUND_HALF_EVEN) -> str:
    """A figure in the user's own unit, to four digits."""
    rounded = decimal.Context(prec=4, rounding=rounding).create_decimal(f"{value:.12g}")
    return f"{float(rounded):,.10g}"


def number_span(lower: float, upper: float) -> str:
    return f"{number(lower, decimal.ROUND_FLOOR)} to {number(upper, decimal.ROUND_CEILING)}"
