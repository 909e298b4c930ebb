import os

import pytest

from pyboot.random import set_seed

os.environ["MPLBACKEND"] = "Agg"


@pytest.fixture(autouse=True)
def _unseeded():
    set_seed(None)
