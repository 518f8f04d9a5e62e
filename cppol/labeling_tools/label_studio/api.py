"""Label Studio's HTTP API: both kinds of token, and failures that never carry one."""

import re
from typing import TYPE_CHECKING, Any

from pydantic import SecretStr

from cppol.cell_text import quoted
from cppol.errors import CppolError, InputError, TransientError
from cppol.labeling_tools.protocol import ProjectGoneError
from cppol.outside import ATTEMPTS, retried
from cppol.secrets import reveal

if TYPE_CHECKING:
    import httpx

_REFRESH = "/api/token/refresh/"


class StudioApi:
    def __init__(self, url: str, token: SecretStr) -> None:
        try:
            import httpx
        except ImportError:
            raise InputError('[label_studio] needs an extra: pip install "cppol[label-studio]"') from None
        self.name = f"Label Studio at {url}"
        self._token = reveal(token)
        if not re.fullmatch(r"[!-~]+", self._token):
            raise InputError("label_studio.token must be the token alone, with no space or word before it")
        # A personal access token is a JWT, and buys a bearer token that lasts five minutes.
        self._personal = self._token.count(".") == 2
        self._access = "" if self._personal else self._token
        self._url = url.rstrip("/")
        self._client = httpx.Client(timeout=httpx.Timeout(300, connect=10))

    def close(self) -> None:
        self._client.close()

    def call(self, method: str, path: str, **options: Any) -> Any:
        """The JSON that the server answers with. A change is not sent again, since it may have been made."""
        return retried(lambda: self._once(method, path, **options), ATTEMPTS if method == "GET" else 1)

    def _once(self, method: str, path: str, **options: Any) -> Any:
        if not self._access:
            self._refresh()
        response = self._send(method, path, **options)
        if response.status_code == 401 and self._personal:
            self._refresh()
            response = self._send(method, path, **options)
        return self._read(response, path)

    def _refresh(self) -> None:
        self._access = ""
        answer = self._read(self._send("POST", _REFRESH, json={"refresh": self._token}), _REFRESH)
        if not isinstance(answer, dict) or not isinstance(answer.get("access"), str):
            raise self.misread(_REFRESH)
        self._access = answer["access"]

    def _send(self, method: str, path: str, **options: Any) -> "httpx.Response":
        import httpx

        scheme = "Bearer" if self._personal else "Token"
        headers = {"Authorization": f"{scheme} {self._access}"} if self._access else {}
        self._client.cookies.clear()  # a session would outlive the token, and hide that it was revoked
        failure: CppolError
        try:
            return self._client.request(method, self._url + path, headers=headers, **options)
        except (httpx.InvalidURL, UnicodeError):
            failure = InputError(f"label_studio.url is not a valid address: {self._url}")
        except httpx.HTTPError as error:
            cause = self._redacted(str(error) or type(error).__name__)
            failure = TransientError(f"cannot reach {self.name}: {cause}")
        # Raised out here to drop the cause, which holds the request and so the token.
        raise failure

    def _read(self, response: "httpx.Response", path: str) -> Any:
        status = response.status_code
        try:
            content = response.json()
        except ValueError:
            content = None
        if response.is_success and content is not None:
            return content
        said = (content.get("validation_errors") or content.get("detail")) if type(content) is dict else None
        detail = f"HTTP {status}" + (
            f": {quoted(self._redacted(str(said)))}" if said else ""
        )  # it can repeat a row
        if status >= 500 or status in (408, 429):
            raise TransientError(f"{self.name} failed on {path} ({detail})")
        if status in (401, 403) or (path == _REFRESH and status == 400):
            raise InputError(
                f"{self.name} refused the token ({detail}). "
                "Make one under Account & Settings, and give it as label_studio.token"
            )
        if status == 404 and path.endswith("/export"):
            raise ProjectGoneError(f"{self.name} has no {path} ({detail}). Was the project deleted?")
        if said:
            raise CppolError(f"{self.name} refused {path} ({detail})")
        raise self.misread(f"{path} ({detail})")

    def misread(self, what: str) -> CppolError:
        return CppolError(
            f"{self.name} gave an unexpected answer to {what}. Check that label_studio.url is the "
            "server's own address, with the right one of http and https, and no page after it"
        )

    def _redacted(self, text: str) -> str:
        for secret in filter(None, (self._token, self._access)):
            text = text.replace(secret, "***")
        return " ".join(text.split())[:300]
