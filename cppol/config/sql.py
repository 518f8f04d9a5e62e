"""The settings of the database that answers queries."""

import re
from typing import Annotated

from pydantic import Field, SecretStr, field_validator

from cppol.section import Section

PASSWORD = re.compile(r"(?<=:)[^:/@]+(?=@)|(?<=password=)[^&\s]+", re.IGNORECASE)  # in an address


class Sql(Section):
    """The database that answers `data.pools` or `data.anchors`, where they start with "sql:"."""

    connection: SecretStr
    driver: Annotated[str, Field(pattern=r"^[a-z0-9_]+$")] | None = None
    timeout_seconds: Annotated[float, Field(gt=0, le=86_400)] = 900
    limit_drops_no_row: bool = False

    @field_validator("connection")
    @classmethod
    def _no_password(cls, connection: SecretStr) -> SecretStr:
        if re.search(r":[^/@]*@|password=", connection.get_secret_value(), re.IGNORECASE):
            raise ValueError(
                'holds a password; give it as "env:NAME", or as "block:NAME" for a Prefect secret'
            )
        return connection
