"""The keys that name the lines of a sheet."""

import datetime as dt

from cppol.records.base import seed

_LETTERS = "bcdfghjkmnpqrstvwxz"
_LENGTH = 7


def item_key(night: dt.date, taken: set[str], *identity: object) -> str:
    """A new key, such as r260301-kqzbtmd: no spreadsheet reads it as a number, and a typo hits no other."""
    attempt, base = 0, len(_LETTERS)
    while True:
        number = seed(*identity, attempt)
        letters = "".join(_LETTERS[number // base**place % base] for place in range(_LENGTH))
        if (key := f"{key_prefix(night)}-{letters}") not in taken:
            return key
        attempt += 1


def key_prefix(night: dt.date) -> str:
    return f"r{night:%y%m%d}"
