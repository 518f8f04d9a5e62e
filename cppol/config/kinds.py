"""The kinds of value that several settings take."""

from typing import Annotated

from pydantic import Field

Level = Annotated[float, Field(gt=0, lt=1)]

Share = Annotated[float, Field(ge=0, le=1)]

Days = Annotated[int, Field(ge=1, le=3660)]

Text = Annotated[str, Field(min_length=1)]
