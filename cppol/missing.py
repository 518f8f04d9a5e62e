"""What counts as a missing value, in anchors and returned sheets alike."""

import re

# The labels that say that nobody knows a row's class, unless the model has a class of that name.
GAP_LABELS = frozenset({"", "?", "skip", "unsure"})

# What programs write for an empty cell. It is no number, but it may be a class's name.
NULL_SPELLINGS = ("", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "null", "NULL", "None")
NULL_WORDS = frozenset(spelling.lower() for spelling in NULL_SPELLINGS)

# Some tools write these for a row with no label, and others for a row of no known class.
DOUBTFUL_LABELS = frozenset({"-1", "-9", "-99", "-100", "-999", "-9999", "missing"})

# What stands in the place of an id in a spreadsheet's row of totals.
TOTALS = ("total", "totals", "grand total", "subtotal", "sum")

# What databases, spreadsheets and people leave in a cell that has no answer.
_NO_ANSWER = re.compile(
    r"[(<\[]?(null|nil|nan|nat|undefined|blank|unlabell?ed)[)>\]]?|#?n/a|n\.a\.|<na>|\\n"
    r"|[?.\-–—_/\s]+|#[a-z/0]+[!?]|#+|err:\d+|idk|tbd|todo"
    r"|(skip|skipped|unsure|not sure|(i )?(don.?t|do not) know|(can.?t|cannot) tell)\W*"
)


def looks_null(key: str) -> bool:
    """Whether a cell, in lower case, is a program's word for an empty one. "na" may be a region."""
    return key in ("null", "nan", "none", "<na>", "n/a", "#n/a", "\\n")


def looks_unanswered(key: str) -> bool:
    """Whether a label, in canonical form, is a mark for no answer. "na" and "none" may be classes."""
    return bool(_NO_ANSWER.fullmatch(key))
