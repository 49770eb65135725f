import pytest

from tests.support.loop import Loop


@pytest.fixture
def loop(world, monkeypatch):
    return Loop(world, monkeypatch)
