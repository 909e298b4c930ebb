"""The data sets of the textbook examples. NOTICE, beside this file, has their credits."""

from dataclasses import dataclass
from importlib.resources import files
from typing import TYPE_CHECKING

from pyboot.checks import one_of

if TYPE_CHECKING:
    import pandas as pd

__all__ = ["NAMES", "Description", "describe", "load"]


@dataclass(frozen=True, repr=False)
class Description:
    """What a data set is, where it comes from, and the terms of its use."""

    name: str
    about: str
    source: str
    terms: str

    def __repr__(self) -> str:
        return f"{self.name}: {self.about}\nSource: {self.source}\nTerms: {self.terms}"


def _from_islp(name: str, about: str) -> Description:
    source = "ISLP 0.6.0 (James, Witten, Hastie, Tibshirani and Taylor)."
    return Description(name, about, source, "3-clause BSD; see pyboot/datasets/NOTICE.")


def _from_boot(name: str, about: str, origin: str) -> Description:
    source = f"{origin}, by way of R's boot package (Davison and Hinkley 1997)."
    return Description(name, about, source, '"Unlimited", the licence of boot.')


_DESCRIPTIONS = (
    _from_islp("Auto", "Fuel use, power and weight of 392 car models, 1970 to 1982."),
    _from_islp("Boston", "Median house value and 12 predictors for 506 Boston census tracts."),
    _from_islp("Carseats", "Simulated sales of child car seats at 400 stores."),
    _from_islp("College", "Applications, costs and graduation rates of 777 US colleges, 1995."),
    _from_islp("Credit", "Simulated balances, incomes and limits of 400 credit card holders."),
    _from_islp("Default", "Simulated defaults, balances and incomes of 10,000 card holders."),
    _from_islp("Hitters", "Records and 1987 salaries (59 missing) of 322 baseball players."),
    _from_islp("Portfolio", "100 simulated returns of two assets."),
    _from_islp("Smarket", "1,250 daily returns of the S&P 500 and their lags, 2001 to 2005."),
    _from_islp("Wage", "Wages, ages and backgrounds of 3,000 men in the US Mid-Atlantic region."),
    _from_islp("Weekly", "1,089 weekly returns of the S&P 500 and their lags, 1990 to 2010."),
    _from_boot("aircondit", "12 spells between air-conditioning failures.", "Proschan (1963)"),
    _from_boot("aml", "Weeks of remission of 23 leukaemia patients.", "Embury et al. (1977)"),
    _from_boot("bigcity", "Thousands of people in 49 US cities, 1920 and 1930.", "Cochran (1977)"),
    _from_boot("city", "The first 10 cities of bigcity.", "Cochran (1977)"),
    _from_boot("gravity", "81 measurements of gravity, in eight series.", "Cressie (1982)"),
    _from_boot("nodal", "Nodal involvement in 53 prostate cancer patients.", "Brown (1980)"),
    Description(
        "iris",
        "Sepal and petal sizes of 150 irises of three species.",
        "Anderson (1935) and Fisher (1936).",
        "Also shipped by scikit-learn, under the 3-clause BSD licence.",
    ),
)
_CATALOGUE = {description.name: description for description in _DESCRIPTIONS}
NAMES = tuple(_CATALOGUE)


def describe(name: str) -> Description:
    """Say what a data set is, where it comes from, and the terms of its use.

    Parameters
    ----------
    name : str
        One of `NAMES`.

    Returns
    -------
    Description
        It prints as text, and has the fields `name`, `about`, `source` and `terms`.

    Examples
    --------
    >>> describe("Portfolio")
    Portfolio: 100 simulated returns of two assets.
    Source: ISLP 0.6.0 (James, Witten, Hastie, Tibshirani and Taylor).
    Terms: 3-clause BSD; see pyboot/datasets/NOTICE.
    """
    return _CATALOGUE[one_of("name", name, NAMES)]


def load(name: str) -> "pd.DataFrame":
    """Read a data set that ships with pyboot.

    Parameters
    ----------
    name : str
        One of `NAMES`, such as ``"Auto"`` or ``"city"``.

    Returns
    -------
    pandas.DataFrame
        A new frame on every call, with R's column names.

    Examples
    --------
    >>> load("Auto").shape
    (392, 9)
    """
    import pandas as pd

    # From 3.1 on, pandas reads floats exactly by default, and warns about the option.
    older = tuple(map(int, pd.__version__.split(".")[:2])) < (3, 1)
    options = {"float_precision": "round_trip"} if older else {}
    with files("pyboot.datasets").joinpath(f"{describe(name).name}.csv").open("rb") as file:
        return pd.read_csv(file, **options)
