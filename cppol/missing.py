"""What counts as a missing value."""

import re

# The labels that say that nobody knows a row's class, unless the model has a class of that name.
GAP_LABELS = frozenset({"", "?", "skip", "unsure"})

# What programs write for an empty cell. It is no number, but it may be a class's name.
NULL_SPELLINGS = ("", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "null", "NULL", "None")
NULL_WORDS = frozenset(spelling.lower() for spelling in NULL_SPELLINGS)

# What people and spreadsheets leave in a cell that has no answer.
_SHRUG = re.compile(
    r"[?.\-–—_/\s]+|#[a-z/0]+[!?]|#+|err:\d+|idk|tbd|todo"
    r"|(skip|skipped|unsure|not sure|(i )?(don.?t|do not) know|(can.?t|cannot) tell)\W*"
)


def looks_unanswered(key: str) -> bool:
    """Whether a labeler's word, in lower case, is no answer. "none" is one: none of the classes."""
    return key in NULL_WORDS - {"", "none"} or bool(_SHRUG.fullmatch(key))
