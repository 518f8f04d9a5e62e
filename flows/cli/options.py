"""The kinds of argument that several commands take."""

import datetime as dt
from collections.abc import Sequence
from typing import Annotated, Literal, get_args

from cyclopts import Parameter, Token


def _date(kind: type, tokens: Sequence[Token]) -> dt.date:
    try:
        date = dt.date.fromisoformat(tokens[0].value)
    except ValueError:
        date = dt.date.min
    if not 1970 <= date.year < 2200:
        raise ValueError(f"{tokens[0].value!r} is not a date such as 2026-03-01")
    return date


def _choice(kind: type, tokens: Sequence[Token]) -> str:
    choices = get_args(kind)
    if tokens[0].value not in choices:
        raise ValueError(f"{tokens[0].value!r} is not {' or '.join(choices)}")
    return tokens[0].value


Dir = Annotated[
    str, Parameter(name="DIR", help="the monitor: a folder, or a prefix such as s3://bucket/intents")
]
MoreDirs = Annotated[str, Parameter(name="MORE", help="further monitors")]
Date = Annotated[dt.date, Parameter(converter=_date)]
# Left to itself, cyclopts would round "1.6", and read the text "none" as no value.
Whole = Annotated[int, Parameter(converter=lambda kind, tokens: int(tokens[0].value))]
Text = Annotated[str | None, Parameter(converter=lambda kind, tokens: tokens[0].value)]
Sampling = Annotated[Literal["random", "known-only"] | None, Parameter(converter=_choice)]
Period = Annotated[Literal["day", "week", "month"] | None, Parameter(converter=_choice)]
Direct = Annotated[bool, Parameter(help="the same steps, with no Prefect server")]
RecordAsJson = Annotated[bool, Parameter(help="print the record alone on standard output")]
FailOn = Annotated[
    Literal["breach", "undecided"] | None,
    Parameter(converter=_choice, help="exit 3 on this verdict or a worse one"),
]
