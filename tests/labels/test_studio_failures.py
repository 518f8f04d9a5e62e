"""What goes wrong between cppol and Label Studio, shown with a plain HTTP server in its place."""

import json
import re
import sys
import traceback
from contextlib import closing
from xml.etree import ElementTree

import pytest

from cppol.config import LabelStudio
from cppol.errors import CppolError, InputError, TransientError
from cppol.labeling_tools.label_studio.form import labeling_config
from tests.services.receivers import free_port, http_server

TOKENS = ["s3cret" * 6, "eyJs3cret.eyJs3cret.s3cret"]


def failure(port, token, caplog):
    settings = LabelStudio(url=f"http://127.0.0.1:{port}", token=token)
    with caplog.at_level(1), pytest.raises(CppolError) as raised, closing(settings.connect()) as studio:
        studio.check()
    assert "s3cret" not in "".join(traceback.format_exception(raised.value)) + caplog.text
    assert raised.value.__context__ is None
    return raised.value


@pytest.mark.parametrize("token", TOKENS)
@pytest.mark.parametrize(
    ("status", "kind"),
    [(503, TransientError), (429, TransientError), (401, InputError), (404, CppolError), (200, CppolError)],
)
def test_only_what_may_pass_is_transient_and_an_echo_leaks_no_token(token, status, kind, caplog):
    def echo(request, body):
        return status, json.dumps({"detail": f"{request.headers['Authorization']} {body}"}).encode()

    with http_server(echo) as port:
        assert type(failure(port, token, caplog)) is kind


@pytest.mark.parametrize("status", [200, 302])
def test_a_login_page_points_at_the_address(status, caplog):
    with http_server(lambda request, body: (status, b"<html>")) as port:
        assert "label_studio.url" in str(failure(port, TOKENS[0], caplog))


@pytest.mark.parametrize("token", TOKENS)
def test_a_server_that_is_down_is_transient(token, caplog):
    assert type(failure(free_port(), token, caplog)) is TransientError


@pytest.mark.parametrize("token", ["Token s3cret", "s3\ns3cret", "s3creté", "env:CPPOL_UNSET"])
def test_a_token_that_cannot_be_sent_is_bad_input(token, caplog):
    assert type(failure(free_port(), token, caplog)) is InputError


def test_the_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "httpx", None)
    with pytest.raises(InputError, match=r"cppol\[label-studio\]"):
        LabelStudio(url="http://127.0.0.1:1", token="t").connect()


def test_users_text_adds_no_tag_and_no_variable_to_the_config():
    hostile = ['"/><HyperText name="x" value="$item"/>', "$item", "a\x00\n&b"]
    plain, view = (
        ElementTree.fromstring(labeling_config(names, names, dict(zip(names, names, strict=True))))
        for names in ("abc", hostile)
    )
    assert [tag.tag for tag in view.iter()] == [tag.tag for tag in plain.iter()]
    variables = [tag.get("value") for tag in view.iter() if re.search(r"^\$|\$[!-~]", tag.get("value", ""))]
    assert variables == ["$shown_1", "$shown_2", "$shown_3"]
