"""Ways to draw replicates. A new one is a subclass of `Scheme`, and a line in `SCHEMES`."""

from collections.abc import Mapping
from typing import Any

from pyboot.bootstrap.schemes.base import Scheme
from pyboot.bootstrap.schemes.permutation import Permutation
from pyboot.bootstrap.schemes.resampling import Antithetic, Balanced, Bayesian, Ordinary
from pyboot.bootstrap.schemes.simulation import Parametric, Residual, Wild
from pyboot.checks import one_of

# The schemes that `boot` offers, each under its `sim`.
SCHEMES: list[type[Scheme]] = [
    Ordinary,
    Balanced,
    Antithetic,
    Permutation,
    Parametric,
    Residual,
    Wild,
    Bayesian,
]


def scheme_named(sim: str, options: Mapping[str, Any]) -> type[Scheme]:
    """The scheme for `sim`, if it takes all those of the `options` that are not None."""
    by_name = {scheme.sim: scheme for scheme in SCHEMES}
    scheme = by_name[one_of("sim", sim, by_name)]
    given = [name for name, value in options.items() if value is not None]
    for name in given:
        if name not in scheme.options:
            others = " or ".join(repr(other.sim) for other in SCHEMES if name in other.options)
            raise ValueError(f"{name}= cannot go with sim={sim!r}. It is for sim={others}.")
    if "strata" in given and "cluster" in given and ("simple" in given or not scheme.takes_surveys):
        option = "simple=True" if "simple" in given else f"sim={sim!r}"
        raise ValueError(
            f"strata= with cluster= is a survey design, whose variance {option} would "
            f"understate. Leave {option} out."
        )
    return scheme
