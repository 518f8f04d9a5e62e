"""The text of a SQL query in the config: its dates, and the clauses that cut it short."""

import datetime as dt
import re

_DATE = re.compile(r"\{(next_)?date\}", re.IGNORECASE)
_TEXT = r"""'(?:[^']|'')*'|"[^"]*"|`[^`]*`"""
_TEXT_OR_COMMENT = re.compile(rf"({_TEXT})|--[^\n]*|/\*.*?\*/", re.DOTALL)
_TEXT_OR_DATE = re.compile(
    rf"(?P<whole>(?:\bDATE\s*)?'{_DATE.pattern}'|{_DATE.pattern})|{_TEXT}", re.IGNORECASE
)
_CUT = re.compile(
    r"(?<![\w.])(?:(?:LIMIT|TOP|SAMPLE)(?=\s+\d|\s*\()|OFFSET(?=\s+[\d(])|FETCH(?=\s+(?:FIRST|NEXT)\b)"
    r"|TABLESAMPLE\b|USING\s+SAMPLE\b|SAMPLE(?=\s+(?:BERNOULLI|ROW|SYSTEM|BLOCK)\b)|ROWNUM(?=\s*<)"
    r"|ROW_NUMBER(?=\(\)\s*OVER\s*\((?!\s*PARTITION)[^)]*\)\s*<))",
    re.IGNORECASE,
)
_LOOK_UP = re.compile(r"(?:LIMIT\s+1|FETCH\s+FIRST\s+(?:1\s+)?ROWS?\s+ONLY)\s*\)", re.IGNORECASE)


def query_of(text: str) -> str | None:
    """The query in a setting such as "sql: SELECT …", or None for a pattern of files."""
    start, _, query = text.strip().partition(":")
    return query.strip().rstrip(";") if start.lower() == "sql" else None


def names_day(query: str) -> bool:
    return bool(_DATE.search(_without_comments(query)))


def of_day(query: str, day: dt.date, literal: str) -> str:
    """With each date written in the form of `literal`, or bare if it is part of a longer text.

    >>> of_day("FROM 'logs/{date}/*' WHERE at < {next_date};", dt.date(2026, 3, 1), "DATE '{}'")
    "FROM 'logs/2026-03-01/*' WHERE at < DATE '2026-03-02'"
    """

    def bare(found: re.Match[str]) -> str:
        return str(day + dt.timedelta(bool(found[1])))

    def written(found: re.Match[str]) -> str:
        if found["whole"] and (date := _DATE.search(found[0])):
            return literal.format(bare(date))
        return _DATE.sub(bare, found[0])

    return _TEXT_OR_DATE.sub(written, _without_comments(query).strip().rstrip(";"))


def cut_in(query: str) -> str | None:
    """The name of a clause that keeps only some rows, as LIMIT does. A subquery may look one row up."""
    code = _LOOK_UP.sub(")", _TEXT_OR_COMMENT.sub(" ", query))
    return found[0].upper() if (found := _CUT.search(code)) else None


def _without_comments(query: str) -> str:
    return _TEXT_OR_COMMENT.sub(
        lambda found: found[1] or (found[0] if found[0].startswith("/*+") else " "), query
    )
