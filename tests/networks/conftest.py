import pytest
from threadpoolctl import threadpool_limits


@pytest.fixture(autouse=True, scope="module")
def one_thread():
    """As in a worker. BLAS threads that wait for a busy core slow small networks many times over."""
    with threadpool_limits(1):
        yield
