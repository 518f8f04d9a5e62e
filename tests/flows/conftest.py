import pytest

from tests.flows.terminal import terminal
from tests.services.prefect_server import prefect_server
from tests.services.receivers import SECRET, http_receiver


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    """At its end, checks that nothing phoned home and that Prefect saw no secret."""
    with prefect_server(tmp_path_factory.mktemp("prefect")) as server:
        yield server
    assert server.programs.hosts() == {"127.0.0.1"}
    for file in [*server.home.glob("prefect.db*"), *server.programs.folder.glob("*.log")]:
        assert SECRET.encode() not in file.read_bytes(), file


@pytest.fixture(scope="module")
def shell(server):
    with terminal(server.programs) as shell:
        yield shell


@pytest.fixture
def receiver():
    with http_receiver() as receiver:
        yield receiver
