"""What counts as a missing value, in anchors and returned sheets alike."""

import re

# The labels that say that nobody knows a row's class, unless the model has a class of that name.
GAP_LABELS = frozenset({"", "?", "skip", "unsure"})

# What programs write for an empty cell. It is no number, but it may be a class's name.
NULL_SPELLINGS = ("", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "null", "NULL", "None")
NULL_WORDS = frozenset(spelling.lower() for spelling in NULL_SPELLINGS)

# Some tools write these for a row with no label, and others for a row of no known class.
DOUBTFUL_LABELS = frozenset(
    {
        "-1",
        "-9",
        "-99",
        "-100",
        "-999",
        "-9999",
        "missing",
        "error",
        "invalid",
        "failed",
        "refused",
        "refusal",
    }
)

# What stands in the place of an id in a spreadsheet's row of totals.
TOTALS = ("total", "totals", "grand total", "subtotal", "sum")

# What databases, spreadsheets, people and labeling models leave in a cell that has no answer.
_NO_ANSWER = re.compile(
    r"[(<\[]?(null|nil|nan|nat|undefined|blank|unlabell?ed)[)>\]]?|#?n/a|n\.a\.|<na>|\\n"
    r"|[?.\-–—_/\s]+|#[a-z/0]+[!?]|#+|err:\d+|idk|tbd|todo"
    r"|(skip|skipped|unsure|not sure|(i )?(don.?t|do not) know|(can.?t|cannot) tell)\W*"
    r"|[\W_]*((not|un|non).?(pars(e?able|ed)|answered|label+ed|answerable)|no.?(answer|label|response|output)"
    r"|(parse|parsing|parser|llm).?(error|fail(ed|ure))|(failed|unable).to.(parse|classify|determine)"
    r"|invalid.(answer|label|response|output)|abstain(ed)?|(cannot|could.not).(parse|determine))[\W_]*"
    r"|(\w*error|\w*exception): .*|(i.?m sorry|i am sorry|i apologi[sz]e|as an ai)\W.*"
    r"|(sorry, )?i( can.?t| cannot|(.?m| am) (unable|not able) to) (help|assist|classify|determine|answer).*"
)


def looks_null(key: str) -> bool:
    """Whether a cell, in lower case, is a program's word for an empty one. "na" may be a region."""
    return key in ("null", "nan", "none", "<na>", "n/a", "#n/a", "\\n")


def looks_unanswered(key: str) -> bool:
    """Whether a label, in canonical form, is a mark for no answer. "na" and "none" may be classes."""
    return bool(_NO_ANSWER.fullmatch(key))
