import pytest

from pyboot.random import set_seed


@pytest.fixture(autouse=True)
def end_the_stream():
    yield
    set_seed(None)
