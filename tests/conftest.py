import pytest
from threadpoolctl import threadpool_limits


@pytest.fixture(autouse=True, scope="module")
def one_blas_thread():
    """Tests run in parallel, where the spinning threads of several BLAS pools starve each other."""
    with threadpool_limits(1):
        yield
