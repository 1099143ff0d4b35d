import pytest

from blindfair.importers import isolated


@pytest.fixture(autouse=True)
def in_process(monkeypatch):
    """A process for each sound file would only cost time."""
    monkeypatch.setattr(isolated, "_ask", isolated._answer)
