"""Calls a URL after each night that does not fail, so that a service which waits can tell of silence."""

import re
from urllib.error import HTTPError
from urllib.request import Request, urlopen

from pydantic import SecretStr

from cppol.errors import InputError
from cppol.secrets import reveal

_TIMEOUT_SECONDS = 10


def heartbeat_url(secret: SecretStr) -> str:
    try:
        url = reveal(secret)
    except InputError as error:
        raise InputError(f"notify.heartbeat: {error}") from None
    if not re.fullmatch(r"https?://[^/@\s]+(/\S*)?", url, re.IGNORECASE):
        raise InputError("notify.heartbeat must be an http:// or https:// URL, with no user name or password")
    return url


def beat(secret: SecretStr | None) -> list[str]:
    """The problem, if the call fails. It never holds the URL."""
    if secret is None:
        return []
    try:
        request = Request(heartbeat_url(secret), headers={"User-Agent": "cppol"})
        with urlopen(request, timeout=_TIMEOUT_SECONDS):
            return []
    except InputError as error:
        return [str(error)]
    except Exception as error:  # the night is stored, and no failure here may undo that
        cause = f"HTTP {error.code}" if isinstance(error, HTTPError) else type(error).__name__
        return [f"The call to notify.heartbeat failed ({cause})."]
