"""Which influence values a bootstrap result can have, and which it has by default."""

import numpy as np

from pyboot.bootstrap import influence
from pyboot.bootstrap.result import Bootstrap
from pyboot.checks import LARGEST_ARRAY, Array

METHODS = {
    "jack": "the jackknife",
    "inf": "the infinitesimal jackknife",
    "pos": "the positive jackknife",
    "reg": "regression on the frequencies",
}

# The schemes that draw each unit independently of its neighbours.
RESAMPLING = ("ordinary", "balanced", "antithetic")


def influence_values(b: Bootstrap, method: str, t: Array | None = None) -> Array:
    """A row for each unit, and a column for each term or for the regression of `t`."""
    if b.sim not in (*RESAMPLING, "bayesian"):
        raise ValueError(
            f"Influence values need resamples of independent rows, not sim={b.sim!r}. "
            "For those of the data alone, use empinf(data=, statistic=)."
        )
    if method != "reg":
        return influence.PERTURBATIONS[method](b.statistic, b.context(), b.engine)
    if b.units.size > b.R:
        raise ValueError(
            f"The regression needs R of at least {b.units.size:,}, the number of "
            f"units, not {b.R:,}."
        )
    return influence.regression(b.frequencies, b.t if t is None else t[:, None], b.units)


def term_influence(
    b: Bootstrap, position: int | None, t: Array, method: str | None = None
) -> Array:
    """The values of the term at `position`, or of the caller's own replicates `t`."""
    method = method or usual_method(b, t)
    if position is None or method == "reg":
        return influence_values(b, "reg", t)[:, 0]
    return influence_values(b, method)[:, position]


def usual_method(b: Bootstrap, t: Array) -> str:
    """R's choice for the term with replicates `t`, where that is sound."""
    if b.statistic.stype == "w" and b.remembered("differentiable", lambda: _is_differentiable(b)):
        return "inf"
    return "reg" if can_regress(b, t) else "jack"


def _is_differentiable(b: Bootstrap) -> bool:
    """Whether R's differences work for every term that varies."""
    varies = ((b.t < b.t0) | (b.t > b.t0)).any(axis=0)
    return bool(influence.is_rs_step_clean(b.statistic, b.context())[varies].all())


def can_regress(b: Bootstrap, t: Array) -> bool:
    """Whether the regression on the frequencies fits in memory and is not mostly noise."""
    is_sound = np.count_nonzero(np.isfinite(t)) >= 1.5 * b.units.size
    return bool(is_sound) and influence.regression_bytes(b.units) <= LARGEST_ARRAY
