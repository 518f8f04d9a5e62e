import pytest


@pytest.fixture(autouse=True)
def short_pauses(monkeypatch):
    monkeypatch.setattr("cppol.judge.endpoint._FIRST_PAUSE", 0.001)
