"""The base of every stored value."""

import hashlib
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict
from pydantic_core import to_json

Verdict = Literal["ok", "undecided", "breach"]
RuleName = Literal["novel_mass", "accuracy", "coverage"]
Purpose = Literal["audit", "discovery", "follow-up"]


class Frozen(BaseModel):
    # NaN in a record would compare false with every limit, and is not JSON.
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    def but(self, **changes: Any) -> Self:
        """A copy with these fields changed."""
        return self.model_copy(update=changes)


def digest(*values: object) -> str:
    """A short key that changes when any of these plain or frozen values does."""
    return hashlib.sha256(to_json(values)).hexdigest()[:16]


def seed(*values: object) -> int:
    return int(digest(*values), 16)
