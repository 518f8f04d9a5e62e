"""The settings of the judge: a cheap second opinion that chooses rows for the team."""

from typing import Annotated, Self

from pydantic import Field, JsonValue, SecretStr, field_validator, model_validator

from cppol.config.kinds import Text
from cppol.section import Section


class Judge(Section):
    column: Text | None = None
    url: Annotated[str, Field(pattern=r"^https?://[^\s@?#/][^\s@?#]*$")] | None = None
    model: Text | None = None
    key: SecretStr | None = None
    max_rows: Annotated[int, Field(ge=1, le=100_000)] = 1000
    max_characters: Annotated[int, Field(ge=1, le=100_000)] = 1000  # of each cell that is sent
    parallel: Annotated[int, Field(ge=1, le=256)] = 8
    timeout_seconds: Annotated[float, Field(gt=0, le=3600)] = 60  # for one call
    max_minutes: Annotated[float, Field(gt=0, le=1440)] = 15  # for a night's calls
    options: dict[str, JsonValue] = {}  # further fields of each request

    @field_validator("key")
    @classmethod
    def _by_name(cls, key: SecretStr | None) -> SecretStr | None:
        if key is not None and not key.get_secret_value().strip().startswith(("env:", "block:")):
            raise ValueError(
                'must be "env:NAME", or "block:NAME" for a Prefect secret, and not the key itself'
            )
        return key

    @model_validator(mode="after")
    def _of_one_kind(self) -> Self:
        if self.column and (self.url or self.model or self.key):
            raise ValueError("a judge is a column or an endpoint; keep column, or else url, model and key")
        if not self.column and not (self.url and self.model):
            raise ValueError("a judge needs column, or else both url and model")
        if own := sorted(self.options.keys() & {"model", "messages", "stream"}):
            raise ValueError(f"options cannot set {own[0]}, which cppol does")
        return self
