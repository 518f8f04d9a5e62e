"""Secrets that the config gives outright, or by the name of an environment variable or a Prefect block."""

import os
from collections.abc import Callable
from typing import TYPE_CHECKING

from cppol.errors import InputError

if TYPE_CHECKING:
    from pydantic import SecretStr

# By prefix. The flows and the command add "block", since the library never imports Prefect.
READERS: dict[str, Callable[[str], str]] = {}


def reveal(secret: "SecretStr") -> str:
    """The secret itself, also where it is given as "env:NAME" or "block:NAME"."""
    given = secret.get_secret_value().strip()
    if given.startswith("block:"):
        if "block" not in READERS:
            raise InputError("a Prefect block can be read only by cppol's command or flows")
        return READERS["block"](given.removeprefix("block:").strip())
    if not given.startswith("env:"):
        return given
    name = given.removeprefix("env:").strip()
    if not name.isidentifier():
        # Not repeated, since it may be the secret itself.
        raise InputError('"env:" must be followed by the name of an environment variable')
    if value := os.environ.get(name, "").strip():
        return value
    raise InputError(f"the environment variable {name} is not set, or is empty")
