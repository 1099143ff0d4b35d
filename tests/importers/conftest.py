import pytest
from threadpoolctl import threadpool_limits

from blindfair.importers import isolated


@pytest.fixture(autouse=True, scope="package")
def one_thread():
    """The libraries' threads spin while they wait, which costs more than these small fits."""
    import lightgbm  # noqa: F401
    import sklearn.ensemble  # noqa: F401
    import xgboost  # noqa: F401

    with threadpool_limits(1):
        yield


@pytest.fixture(autouse=True)
def in_process(monkeypatch):
    """A process for each sound file would only cost time."""
    monkeypatch.setattr(isolated, "_ask", isolated._answer)
