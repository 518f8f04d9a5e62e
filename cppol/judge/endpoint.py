"""A judge behind an OpenAI-compatible endpoint. Each reply is stored as it comes, and so paid for once."""

import json
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from email.utils import parsedate_to_datetime
from functools import cache, partial
from itertools import count, takewhile
from typing import TYPE_CHECKING, Any

from cppol import outside, secrets
from cppol.config.judge import Judge as Settings
from cppol.errors import CppolError, InputError
from cppol.judge import prompt
from cppol.judge.protocol import Question, Reply
from cppol.names import ClassIndex
from cppol.records.base import digest
from cppol.store.folders import Folder

if TYPE_CHECKING:
    from openai import OpenAI

_MOST_FAILURES = 8  # rows with no answer, after which it gives up for the night
_ATTEMPTS, _FIRST_PAUSE = 3, 1.0  # where the server does not say how long to wait
_ATTEMPTS_WHEN_TOLD = 8
_HEADERS = ("Accept", "Content-Type", "User-Agent")
_LONGEST_REPLY = 2000
_OF_THE_ROW = (400, 413, 422)  # as from a content filter
_OF_THE_SETTINGS = {401: "judge.key", 403: "judge.key", 404: "judge.url and judge.model"}


class Endpoint:
    def __init__(
        self, settings: Settings, instructions: Callable[[ClassIndex], str], folder: Folder, prefix: str
    ) -> None:
        """Replies are kept in `folder`, under `prefix`. It makes no call once `max_rows` are there."""
        self._settings, self._instructions = settings, cache(instructions)
        self._folder, self._prefix = folder, prefix
        self._deadline = time.monotonic() + 60 * settings.max_minutes
        self._paused_until, self._failed, self._given_up = 0.0, list[str](), False
        self._replies: dict[str, Reply | None] = {}
        self.problem = ""

    def ask(self, questions: Sequence[Question]) -> list[Reply]:
        """Rows with the same cells share one call, and the first of them counts its tokens."""
        requests = [self._request(question) for question in questions]
        keys = [digest(self._settings.url, self._settings.options, request) for request in requests]
        new = {key: request for key, request in zip(keys, requests, strict=True) if key not in self._replies}
        try:
            stored = {entry.path for entry in self._folder.list(self._prefix)}
            unpaid = [key for key in new if self._path(key) not in stored]
            for key in unpaid[max(0, self._settings.max_rows - len(stored)) :]:
                del new[key]
            with self._client() as client:
                pool = ThreadPoolExecutor(self._settings.parallel)
                try:
                    replies = pool.map(partial(self._reply, client, stored), new, new.values())
                    self._replies.update(zip(new, replies, strict=True))
                finally:  # an interrupt must not wait for the rest
                    pool.shutdown(cancel_futures=True)
        except CppolError as error:
            self._give_up(str(error).rstrip("."))
        found = []
        for key in takewhile(self._replies.get, keys):
            reply = self._replies[key]
            assert reply is not None
            found.append(reply)
            self._replies[key] = reply._replace(tokens=0)
        return found

    def _path(self, key: str) -> str:
        return f"{self._prefix}{key}.json"

    def _request(self, question: Question) -> dict[str, Any]:
        messages = [
            {"role": "system", "content": self._instructions(question.classes)},
            {"role": "user", "content": prompt.message(question.cells, self._settings.max_characters)},
        ]
        return {"model": self._settings.model, "messages": messages}

    def _client(self) -> "OpenAI":
        try:
            import openai
        except ImportError:
            raise InputError("judge.url needs the `judge` extra: install cppol[judge]") from None
        key = secrets.reveal(self._settings.key) if self._settings.key else "none"
        if not (key.isascii() and key.isprintable()):
            raise InputError("judge.key holds characters that no key has")
        try:
            return openai.OpenAI(
                base_url=self._settings.url,
                api_key=key,
                timeout=self._settings.timeout_seconds + 1,
                max_retries=0,
                http_client=openai.DefaultHttpxClient(follow_redirects=False),
            )
        except Exception as error:
            raise InputError(f"judge.url cannot be used ({type(error).__name__})") from None

    def _reply(self, client: "OpenAI", stored: set[str], key: str, request: dict[str, Any]) -> Reply | None:
        """None if it was not asked."""
        if (path := self._path(key)) in stored:
            with suppress(FileNotFoundError, ValueError, TypeError):
                return Reply(*json.loads(self._folder.read(path)))._replace(reused=True)
        if not self._wait():
            return None
        if (reply := self._call(client, request)).text is not None:
            self._folder.write(path, json.dumps(reply).encode())
            return reply
        self._failed.append(key)
        if len(self._failed) >= _MOST_FAILURES:
            self._give_up(self.problem)
        return reply

    def _call(self, client: "OpenAI", request: dict[str, Any]) -> Reply:
        from openai import APIConnectionError, APIStatusError, omit

        # The client takes keys and headers from OPENAI_ variables, which are meant for another endpoint.
        headers: dict[str, Any] = {name: omit for name in client.default_headers if name not in _HEADERS}
        headers["Authorization"] = f"Bearer {client.api_key}"
        extras: dict[str, Any] = {"extra_headers": headers, "extra_body": self._settings.options}
        create = partial(client.chat.completions.create, **request, **extras)
        seconds = self._settings.timeout_seconds
        for attempt in count(1):
            pause = None
            try:
                return _read(outside.within(seconds, create, ""))
            except outside.NoAnswerError:  # it may be charged for, so it is not sent again
                return self._fail(f"a call took over {seconds:g} s (judge.timeout_seconds)")
            except APIConnectionError:
                problem = "judge.url could not be reached"
            except APIStatusError as error:
                status, pause = error.status_code, _retry_after(error.response.headers.get("Retry-After", ""))
                problem = f"it answered HTTP {status}"
                if status in _OF_THE_ROW:
                    return self._fail(f"{problem}; see judge.model and judge.options", text="")
                if status < 500 and status not in (408, 409, 429):
                    self._give_up(f"{problem}; see {_OF_THE_SETTINGS.get(status, 'judge.url')}")
            except Exception:  # the client checks little of a reply, and no reply may break a night
                return self._fail("its reply is no chat completion; see judge.url")
            if pause:  # for every call, and not only this one
                self._paused_until = max(self._paused_until, time.monotonic() + pause)
            elif attempt < _ATTEMPTS and not self._given_up:
                time.sleep(_FIRST_PAUSE * attempt**2)
            if attempt >= (_ATTEMPTS_WHEN_TOLD if pause else _ATTEMPTS) or not self._wait():
                break
        return self._fail(problem)

    def _wait(self) -> bool:
        """Until a call may start. False if none may."""
        while not self._given_up:
            if max(now := time.monotonic(), self._paused_until) > self._deadline:
                self._give_up(f"it needed over {self._settings.max_minutes:g} min (judge.max_minutes)")
            elif now >= self._paused_until:
                return True
            else:
                time.sleep(min(self._paused_until - now, 1))
        return False

    def _fail(self, problem: str, text: str | None = None) -> Reply:
        if not self._given_up:
            self.problem = problem
        return Reply(text)

    def _give_up(self, problem: str) -> None:
        self._fail(problem)
        self._given_up = True


def _read(completion: Any) -> Reply:
    """A refusal has no content. A model that thinks aloud gives its answer last."""
    text = (completion.choices[0].message.content or "").rpartition("</think>")[2]
    tokens = getattr(completion.usage, "total_tokens", None)
    return Reply(
        text[:_LONGEST_REPLY].encode(errors="replace").decode(), tokens if type(tokens) is int else 0
    )


def _retry_after(header: str) -> float | None:
    """In seconds. The header gives those, or a date."""
    with suppress(ValueError):
        return max(0.0, float(header))
    with suppress(ValueError):
        return max(0.0, parsedate_to_datetime(header).timestamp() - time.time())
    return None
