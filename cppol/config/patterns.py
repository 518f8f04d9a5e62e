"""Path patterns with wildcards and `{date}`."""

import datetime as dt
import fnmatch
import re
from dataclasses import dataclass

from cppol.config.queries import names_day, query_of
from cppol.errors import InputError

_DATE = re.compile(r"\{date(?::([^{}]*))?\}", re.IGNORECASE)
_TOKEN = re.compile(r"(\*\*/|\*+|\?|\[[^\]/]+\]|%%|%-?\w)")
_FIELDS = {"%Y": r"\d{4}", "%y": r"\d\d", "%m": r"\d\d", "%d": r"\d\d", "%-m": r"\d\d?", "%-d": r"\d\d?"}
_WILDCARDS = {"**/": "(?:[^/]+/)*", "?": "[^/]"}


@dataclass(frozen=True)
class Pattern:
    """Literal text at the even places, and a wildcard or a field of the date at the odd ones."""

    parts: tuple[str, ...]

    @classmethod
    def parse(cls, text: str) -> "Pattern":
        pieces = _DATE.split(text)
        if any(re.search(r"\{[^/]*\}", piece) for piece in pieces[::2]):
            raise InputError(
                f"The pattern {text!r} has a placeholder other than {{date}}. "
                "Use {date}, a form such as {date:%Y/%m/%d}, or *."
            )
        pieces[::2] = [piece.replace("%", "%%") for piece in pieces[::2]]
        pieces[1::2] = [form or "%Y-%m-%d" for form in pieces[1::2]]
        parts = _TOKEN.split("".join(pieces))
        for token in parts[1::2]:
            if token[0] == "%" and token not in (*_FIELDS, "%%"):
                raise InputError(f"The pattern {text!r} has {token}. A date takes {', '.join(_FIELDS)}.")
        return cls(tuple(parts))

    @classmethod
    def of(cls, text: str) -> "Pattern":
        """From text whose dates are spelled out already, as in `day=%Y-%m-%d`."""
        return cls(tuple(_TOKEN.split(text)))

    @property
    def dated(self) -> bool:
        return any(token in _FIELDS for token in self.parts[1::2])

    @property
    def daily(self) -> bool:
        """Whether a path names one day, rather than a month, a year or no date."""
        return any(token in ("%d", "%-d") for token in self.parts[1::2])

    def prefix(self, day: dt.date | None) -> str:
        """What every matching path starts with: on this day, or on any."""
        text = self.parts[0]
        for token, literal in zip(self.parts[1::2], self.parts[2::2], strict=True):
            if token == "%%":
                text += "%" + literal
            elif token in _FIELDS and day:
                text += _field(token, day) + literal
            else:
                break
        return text

    def filled(self, day: dt.date) -> str:
        """Its text, with this day's date."""
        return "".join(
            _field(part, day) if part in _FIELDS else part.replace("%%", "%") for part in self.parts
        )

    def under(self, folder: str) -> "Pattern":
        """With this text before it, whose every character stands for itself."""
        return Pattern((folder + self.parts[0], *self.parts[1:]))

    def starts_in(self, folder: str, day: dt.date | None) -> bool:
        """Whether its first folders match this one."""
        return bool(self._split(folder)[0].regex(day).fullmatch(folder))

    def below(self, path: str) -> "Pattern":
        """What it asks of the paths inside a folder, of which it matches the start."""
        return self._split(path)[1]

    def _split(self, folder: str) -> tuple["Pattern", "Pattern"]:
        """At the folder's depth. From `**/` on, it is all below."""
        left = folder.count("/") + 1
        for place, part in enumerate(self.parts):
            if part == "**/":
                return Pattern((*self.parts[:place], "*", "")), Pattern(("", *self.parts[place:]))
            if (names := part.split("/"))[left:]:
                above, below = "/".join(names[:left]), "/".join(names[left:])
                return Pattern((*self.parts[:place], above)), Pattern((below, *self.parts[place + 1 :]))
            left -= len(names) - 1
        return self, Pattern(("",))

    def regex(self, day: dt.date | None) -> re.Pattern[str]:
        """Matches a file, or one below a matching folder. Without a day, it captures the date."""
        text = re.escape(self.parts[0])
        for token, literal in zip(self.parts[1::2], self.parts[2::2], strict=True):
            text += _expression(token, day) + re.escape(literal)
        return re.compile(text + "(?:/.+)?", re.IGNORECASE)  # or *.csv would pass over POOL.CSV

    def day_of(self, match: re.Match[str]) -> dt.date | None:
        """The first day that a match of `regex(None)` names."""
        tokens = [token[-1] for token in self.parts[1::2] if token in _FIELDS]
        fields = dict(zip(tokens, map(int, match.groups()), strict=True))
        try:
            return dt.date(fields.get("Y", 2000 + fields.get("y", 0)), fields.get("m", 1), fields.get("d", 1))
        except ValueError:
            return None


def has_date(text: str) -> bool:
    return names_day(query) if (query := query_of(text)) else Pattern.parse(text).dated


def is_daily(text: str) -> bool:
    return has_date(text) if query_of(text) else Pattern.parse(text).daily


def with_date(text: str, day: dt.date) -> str:
    """The pattern with each plain `{date}` filled in, for a message."""
    return _DATE.sub(lambda found: found[0] if found[1] else str(day), text)


def _field(token: str, day: dt.date) -> str:
    padded = day.strftime("%" + token[-1])
    return padded.lstrip("0") if "-" in token else padded


def _expression(token: str, day: dt.date | None) -> str:
    if token in _FIELDS:
        value = _field(token, day) if day else f"({_FIELDS[token]})"
        return rf"(?<!\d){value}(?!\d)" if "-" in token else value
    if token == "%%":
        return "%"
    if token[0] == "[":  # a set of characters, or the brackets in a name such as "export [1]"
        return f"(?:{re.escape(token)}|{fnmatch.translate(token)[:-2]})"
    return _WILDCARDS.get(token, "[^/]*")
