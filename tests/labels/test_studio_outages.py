"""Label Studio's API, when the server stumbles."""

import pytest
from pydantic import SecretStr

from cppol.errors import CppolError, TransientError
from cppol.labeling_tools.label_studio.api import StudioApi
from tests.services.receivers import http_server


def test_a_question_is_asked_again_and_a_change_is_not_sent_twice():
    replies = [(503, b""), (200, b"[]"), (503, b""), (200, b"[]")]
    with http_server(lambda request, body: replies.pop(0)) as port:
        api = StudioApi(f"http://127.0.0.1:{port}", SecretStr("token"))
        assert api.call("GET", "/api/projects/") == []
        with pytest.raises(TransientError):
            api.call("POST", "/api/projects/")


def test_a_refusal_that_repeats_a_row_shows_it_on_the_terminal_alone():
    with http_server(lambda request, body: (400, b'{"detail": "bad task: my card is 4111"}')) as port:
        api = StudioApi(f"http://127.0.0.1:{port}", SecretStr("token"))
        with pytest.raises(CppolError) as error:
            api.call("POST", "/api/projects/1/import")
    assert ("4111" in str(error.value), "4111" in error.value.for_terminal) == (False, True)
