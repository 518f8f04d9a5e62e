"""Connects to an Azure container. obstore takes the account and its credentials from `AZURE_*` variables."""

import os
from functools import cache

from obstore.exceptions import BaseError
from obstore.store import AzureStore

from cppol.errors import InputError
from cppol.store.folders.objects import CLIENT_OPTIONS, Bucket


def connect(name: str) -> Bucket:
    return _connect(name, frozenset(item for item in os.environ.items() if item[0].startswith("AZUR")))


@cache
def _connect(name: str, environment: frozenset[tuple[str, str]]) -> Bucket:
    try:
        store = AzureStore(name, client_options=CLIENT_OPTIONS, retry_config={"max_retries": 0})
    except (BaseError, ValueError):
        raise InputError(
            f"Cannot open az://{name}: set AZURE_STORAGE_ACCOUNT_NAME, and a valid key, token or identity."
        ) from None
    return Bucket(store, ordered=False)
