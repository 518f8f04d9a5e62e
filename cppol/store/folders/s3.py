"""Connects to an S3 bucket. boto3 finds the credentials, the address and the region for obstore."""

import datetime as dt
import os
from functools import cache
from pathlib import Path
from typing import Any

from obstore.store import S3Store

from cppol.errors import CppolError, InputError, TransientError
from cppol.store.folders.objects import CLIENT_OPTIONS, Bucket

# boto3 renews credentials ten minutes before they expire, so a copy must not be kept for longer.
_CREDENTIALS_KEPT = dt.timedelta(minutes=9)


def connect(name: str) -> Bucket:
    """One connection for each bucket and AWS environment, since making one costs a request."""
    from botocore import exceptions

    failed = f"Cannot open s3://{name}"
    try:
        return _connect(name, frozenset(item for item in os.environ.items() if item[0].startswith("AWS_")))
    except exceptions.ParamValidationError:
        raise InputError(f"{failed}: give the location as s3://BUCKET/PREFIX.") from None
    except (exceptions.ConnectionError, exceptions.HTTPClientError, exceptions.ClientError) as error:
        raise TransientError(f"{failed}: S3 is out of reach ({type(error).__name__}).") from None
    except exceptions.BotoCoreError as error:
        raise CppolError(f"{failed}: {error}.") from None
    except (ValueError, OSError) as error:
        raise InputError(f"The AWS settings are not valid: {error}") from None


@cache
def _connect(name: str, environment: frozenset[tuple[str, str]]) -> Bucket:
    import boto3
    import botocore.session
    from botocore.config import Config
    from obstore.auth.boto3 import Boto3CredentialProvider

    settings = botocore.session.get_session()
    session = boto3.Session(botocore_session=settings)
    client = session.client("s3", config=Config(retries={"mode": "standard"}, connect_timeout=10))
    url, region = _locate(client, name)
    options: Any = dict(CLIENT_OPTIONS)
    if bundle := settings.get_config_variable("ca_bundle"):
        options["root_certificate"] = Path(bundle).read_bytes()
    credentials = Boto3CredentialProvider(session, ttl=_CREDENTIALS_KEPT)
    store = S3Store(
        name,
        aws_endpoint_url_s3=url,  # or the variable of this name would win over `endpoint`
        endpoint=url,
        virtual_hosted_style_request=True,  # the URL already names the bucket
        region=region,
        disable_bulk_delete=True,
        s3_express=".s3express-" in url,
        credential_provider=credentials,
        client_options=options,
        retry_config={"max_retries": 0},
    )

    def same() -> dict[str, str]:
        keys = credentials()
        found = {
            "endpoint_url": url,
            "endpoint_url_s3": url,
            "region": region,
            "session_token": keys["token"],
        }
        found |= {"access_key_id": keys["access_key_id"], "secret_access_key": keys["secret_access_key"]}
        found |= {"virtual_hosted_style_request": "true", "s3_express": str(".s3express-" in url).lower()}
        named = {f"aws_{key}": value for key, value in found.items()} | {"certificate_path": bundle}
        return {key: value for key, value in named.items() if value}

    attempts = settings.get_config_variable("max_attempts") or Bucket.attempts
    return Bucket(store, attempts, ordered=not name.endswith("--x-s3"), options=same)  # a directory bucket


def _locate(client: Any, name: str) -> tuple[str, str]:
    """The bucket's URL and region. boto3 follows a redirect to another region, and obstore does not."""
    urls = []
    client.meta.events.register("before-send.s3", lambda request, **_: urls.append(request.url))
    try:
        reply = client.head_bucket(Bucket=name)["ResponseMetadata"]
    except client.exceptions.ClientError as error:
        reply = error.response["ResponseMetadata"]
        if not urls or reply["HTTPStatusCode"] >= 500:
            raise  # any other refusal is no matter: a role may be allowed only one prefix
    region = reply["HTTPHeaders"].get("x-amz-bucket-region") or client.meta.region_name
    return urls[-1].partition("?")[0].rstrip("/"), region
