"""Connects to a Google Cloud Storage bucket, with the application's default credentials. It is untested."""

from functools import cache

from obstore.exceptions import BaseError
from obstore.store import GCSStore

from cppol.errors import InputError
from cppol.store.folders.objects import CLIENT_OPTIONS, Bucket


@cache
def connect(name: str) -> Bucket:
    try:
        return Bucket(GCSStore(name, client_options=CLIENT_OPTIONS, retry_config={"max_retries": 0}))
    except (BaseError, ValueError):
        raise InputError(f"Cannot open gs://{name}: check GOOGLE_APPLICATION_CREDENTIALS.") from None
