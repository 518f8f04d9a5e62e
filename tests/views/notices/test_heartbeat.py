import pytest
from pydantic import SecretStr

from cppol.views.notices.heartbeat import beat
from tests.monitors import Site, cppol
from tests.services.receivers import SECRET, free_port, http_receiver


def test_only_a_good_night_calls_the_heartbeat(tmp_path, monkeypatch):
    site = Site(tmp_path, notify={"heartbeat": "env:CPPOL_BEAT"})
    site.add_day(1, 0.3, anchors=150, pool=400)
    assert "CPPOL_BEAT" in cppol("check", tmp_path).err
    with http_receiver() as watch:
        monkeypatch.setenv("CPPOL_BEAT", f"http://127.0.0.1:{watch.port}/{SECRET}")
        site.command("check")
        assert (site.backfill(1, 1).status, site.try_run(2).status) == (0, 2)
        site.command("labels")
        assert watch.messages == []
        assert (site.run(1)["verdict"], watch.messages) == ("breach", [f"/{SECRET}"])

        watch.failing = True
        result = site.try_run(1)
    assert (result.status, "notify.heartbeat failed (HTTP 500)" in result.err) == (0, True)
    assert not any(SECRET.encode() in site.folder.read(path) for path in site.files())


@pytest.mark.parametrize(
    "url",
    [
        "",
        "127.0.0.1/{s}",
        "json://127.0.0.1/{s}",
        "http://me:{s}@127.0.0.1:{p}/",
        "http://127.0.0.1:{s}",
        "http://127.0.0.1:{p}/{s}",
        "http://127.0.0.1:{p}/é{s}",
    ],
)
def test_a_bad_url_is_a_problem_that_does_not_repeat_it(url):
    (problem,) = beat(SecretStr(url.format(s=SECRET, p=free_port())))
    assert ("notify.heartbeat" in problem, SECRET in problem) == (True, False)
