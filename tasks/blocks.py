"""Secrets that are kept in Prefect."""

from cppol import secrets
from cppol.errors import InputError, TransientError


def allow_blocks() -> None:
    secrets.READERS["block"] = _read


def _read(name: str) -> str:
    import httpx

    from tasks.runtime import Secret  # a direct run needs Prefect for nothing else

    try:
        block = Secret.load(name.removeprefix("secret/"), _sync=True)  # type: ignore[call-arg]
    except httpx.HTTPError as error:
        raise TransientError(f"Cannot read the block {name} from Prefect ({type(error).__name__}).") from None
    except ValueError:
        raise InputError(f"Prefect has no Secret block named {name!r}") from None
    return str(block.get()).strip()  # type: ignore[union-attr]
