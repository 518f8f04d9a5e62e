"""The base of every stored value."""

import hashlib
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict
from pydantic_core import to_json

Verdict = Literal["ok", "undecided", "breach"]
RuleName = str  # a key of cppol.records.rules.RULES
# "audit" is any request for further rows of the sample.
Purpose = Literal["audit", "discovery", "follow-up", "gather", "compare"]
# Their sheets suggest new classes, so their answers enter no estimate even if the sample draws the same rows.
FOR_RETRAINING: tuple[Purpose, ...] = ("gather", "compare")
UNMEASURED: tuple[Purpose, ...] = ("discovery", *FOR_RETRAINING)  # picked rows, which settle no night


class Frozen(BaseModel):
    # NaN in a record would compare false with every limit, and is not JSON.
    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    def but(self, **changes: Any) -> Self:
        """A copy with these fields changed, and validated."""
        copy = self.model_copy()
        for name, value in changes.items():
            self.__pydantic_validator__.validate_assignment(copy, name, value)
        return copy


def digest(*values: object) -> str:
    """A short key that changes when any of these plain or frozen values does."""
    return hashlib.sha256(to_json(values)).hexdigest()[:16]


def seed(*values: object) -> int:
    return int(digest(*values), 16)
