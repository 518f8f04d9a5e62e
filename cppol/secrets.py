"""Secrets that the config gives outright, or by the name of an environment variable."""

import os

from pydantic import SecretStr

from cppol.errors import InputError


def reveal(secret: SecretStr) -> str:
    """The secret itself, read from the environment if it is given as "env:NAME"."""
    given = secret.get_secret_value().strip()
    if not given.startswith("env:"):
        return given
    name = given.removeprefix("env:").strip()
    if not name.isidentifier():
        # Not repeated, since it may be the secret itself.
        raise InputError('"env:" must be followed by the name of an environment variable')
    if value := os.environ.get(name, "").strip():
        return value
    raise InputError(f"the environment variable {name} is not set, or is empty")
