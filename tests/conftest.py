import numpy as np
import pandas as pd
import pytest

from pyboot.datasets import load


@pytest.fixture(scope="session")
def _cars():
    auto = load("Auto")[:390:3].reset_index(drop=True)
    row, grades = np.arange(1, 131), ["lo", "mid", "hi", "top"]
    grade = (auto.year - 70) // 4 % 3 + (auto.year > 79)
    return pd.DataFrame(
        {
            "y": auto.mpg,
            "x": auto.horsepower,
            "z": auto.acceleration,
            "w": auto.weight / 1000,
            "n": auto.year,
            "k": auto.origin,
            "f": np.array(["usa", "Europe", "japan"])[auto.origin - 1],
            "g": np.array(["b", "a"])[row % 2],
            "o": pd.Categorical.from_codes(grade, grades, ordered=True),
            "l": auto.cylinders > 4,
            "m": auto.displacement.mask(row % 11 == 0),
            "day": pd.Timestamp("2020-01-01") + pd.to_timedelta(auto.weight % 400, unit="D"),
        }
    )


@pytest.fixture
def cars(_cars):
    """The frame of tests/r/formulas.R."""
    return _cars.copy()
