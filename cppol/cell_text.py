"""Keeps what users' cells hold out of every message that is stored or sent. Only the terminal shows it.

A message wraps such text in `quoted`. Whatever stores or sends the message calls `without_cells`, and the
terminal calls `with_cells`.
"""

import re

HIDDEN = "[hidden]"
_OPEN, _CLOSE = "\ufdd0", "\ufdd1"  # Unicode keeps these two out of all text
_QUOTED = re.compile(f"{_OPEN}([^{_CLOSE}]*){_CLOSE}?")


def quoted(text: object) -> str:
    """Marks a cell's content, or another program's message that may repeat one."""
    return _OPEN + with_cells(str(text)).replace(_CLOSE, "") + _CLOSE


def without_cells(message: str) -> str:
    return _QUOTED.sub(HIDDEN, message)


def with_cells(message: str) -> str:
    return _QUOTED.sub(r"\1", message)
