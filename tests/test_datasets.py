import csv
from importlib.resources import files

import pytest

from pyboot.datasets import NAMES, describe, load

FOLDER = files("pyboot.datasets")
SHAPES = {
    "Auto": (392, 9),
    "Boston": (506, 13),
    "Carseats": (400, 11),
    "College": (777, 18),
    "Credit": (400, 12),
    "Hitters": (322, 20),
    "Smarket": (1250, 9),
    "Default": (10000, 4),
    "Portfolio": (100, 2),
    "Wage": (3000, 11),
    "Weekly": (1089, 9),
    "aircondit": (12, 1),
    "aml": (23, 3),
    "bigcity": (49, 2),
    "city": (10, 2),
    "gravity": (81, 2),
    "nodal": (53, 7),
    "iris": (150, 5),
}


def test_only_the_sets_whose_terms_allow_it_ship():
    shipped = {file.name[:-4] for file in FOLDER.iterdir() if file.name.endswith(".csv")}
    assert shipped == set(NAMES) == set(SHAPES)


@pytest.mark.parametrize("name", NAMES)
def test_a_set_is_complete_and_its_floats_are_exact(name):
    frame = load(name)
    assert frame.shape == SHAPES[name]
    assert frame.isna().to_numpy().sum() == (59 if name == "Hitters" else 0)
    rows = list(csv.DictReader(FOLDER.joinpath(f"{name}.csv").read_text().splitlines()))
    for column in frame.select_dtypes(float):
        assert frame[column].dropna().tolist() == [float(r[column]) for r in rows if r[column]]


@pytest.mark.parametrize("name", NAMES)
def test_a_set_is_described_and_credited(name):
    about, source, terms = str(describe(name)).splitlines()
    assert about.startswith(f"{name}: ")
    assert source.startswith("Source: ")
    assert terms.startswith("Terms: ")
    assert name in FOLDER.joinpath("NOTICE").read_text()


def test_each_load_is_fresh():
    changed = load("city")
    changed.loc[0, "u"] = -1
    assert load("city").u[0] == 138


@pytest.mark.parametrize("function", [load, describe])
def test_an_unknown_name_lists_the_sets_and_suggests_one(function):
    with pytest.raises(ValueError, match=r"'Boston'.*'iris', not 'auto'. Did you mean 'Auto'\?"):
        function("auto")
