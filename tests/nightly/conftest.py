import pytest

from cppol.steps import reporting


@pytest.fixture(autouse=True)
def report(request, monkeypatch):
    """Charts cost more than a small night, so only tests that ask for them draw them."""
    if not getattr(request, "param", False):
        monkeypatch.setattr(reporting, "render", lambda overview: "")
