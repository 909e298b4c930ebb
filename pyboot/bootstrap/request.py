"""The options that `boot_ci` and `boot_pval` share, checked and turned into terms and methods."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from pyboot.bootstrap.acceleration import METHODS, accelerations, from_influence
from pyboot.bootstrap.influence import given_influence, regression
from pyboot.bootstrap.limits import Method
from pyboot.bootstrap.result import Bootstrap
from pyboot.bootstrap.run import evaluate
from pyboot.bootstrap.statistics.coefficients import Coefficients
from pyboot.bootstrap.terms import Scale, Term
from pyboot.checks import Array, one_of, position_of, show
from pyboot.weights import Weights

TYPES = ("norm", "basic", "stud", "perc", "bca")
ALTERNATIVES = ("two-sided", "less", "greater")


def as_bootstrap(b: Any) -> Bootstrap:
    if not isinstance(b, Bootstrap):
        raise TypeError(f"b must be the result of boot, tsboot or censboot, not {show(b)}.")
    return b


def alternative_of(given: Any) -> str:
    return one_of("alternative", "two-sided" if given == "two.sided" else given, ALTERNATIVES)


def listed(value: Any) -> list[Any]:
    return [value] if np.ndim(value) == 0 else list(value)


@dataclass
class Request:
    b: Bootstrap
    index: Any = None
    var_index: Any = None
    var_t0: Any = None
    var_t: Any = None
    t0: Any = None
    t: Any = None
    L: Any = None
    influence: str = "auto"
    ties: str = "half"
    scale: Scale = field(default_factory=Scale)
    how: str = field(default="", init=False)

    def __post_init__(self) -> None:
        as_bootstrap(self.b)
        one_of("influence", self.influence, ["auto", *METHODS])
        one_of("ties", self.ties, ["half", "strict"])
        for name, function in vars(self.scale).items():
            if function is not None and not (callable(function) and self.scale.h):
                raise TypeError(
                    f"{name} must be a function that goes with h=, not {show(function)}."
                )
        if (self.t0 is None) != (self.t is None) or (self.t is not None and self.index is not None):
            raise ValueError("t0= and t= go together, in place of index=.")
        if (self.var_t0 is None) != (self.var_t is None) or not (
            self.var_t is None or self.var_index is None
        ):
            raise ValueError("Name the variance by var_index=, or by both var_t0= and var_t=.")
        if self.L is not None and self.influence != "auto":
            raise ValueError(
                f"influence={self.influence!r} cannot go with L=, which gives the values."
            )
        if len(self.positions()) > 1 and (self.L is not None or self.var_t is not None):
            raise ValueError("L=, var_t0= and var_t= describe one term. Name it with index=.")

    @property
    def has_variance(self) -> bool:
        return self.var_index is not None or self.var_t is not None

    def positions(self) -> list[int]:
        """The terms asked for. The caller's own `t` stands in the first place."""
        if self.t is not None:
            return [0]
        if self.index is not None:
            found = [position_of("index", index, self.b.names) for index in listed(self.index)]
        else:
            found = [j for j in range(len(self.b.names)) if j not in self._variance_positions()]
        if not found or (
            self.var_index is not None and len(found) != len(self._variance_positions())
        ):
            raise ValueError(
                f"index={show(self.index)} must name one term or more, and as "
                "many as var_index does."
            )
        return found

    def _variance_positions(self) -> list[int]:
        given = [] if self.var_index is None else listed(self.var_index)
        return [position_of("var_index", index, self.b.names) for index in given]

    def terms(self) -> list[tuple[int, Term]]:
        b, is_model = self.b, isinstance(self.b.statistic, Coefficients)
        if self.t is not None:
            return [
                (0, Term("t", _scalar("t0", self.t0), self._column("t", self.t), self.scale, False))
            ]
        return [
            (j, Term(b.names[j], b.t0[j], b.t[:, j], self.scale, is_model))
            for j in self.positions()
        ]

    def obstacle(self, kind: str) -> str:
        """Why this type of interval cannot be made, if so."""
        scheme, is_own = self.b.scheme, self.t is not None
        if scheme.no_intervals:
            return f"with sim={scheme.sim!r}, {scheme.no_intervals}"
        if kind == "bca" and scheme.no_bca and (self.L is None or scheme.resamples_rows):
            return f"with sim={scheme.sim!r}, {scheme.no_bca}"
        if (
            kind == "bca"
            and is_own
            and self.L is None
            and (self.influence not in ("auto", "reg") or self.b.units.size > self.b.R)
        ):
            return "your own t= needs L=, or R of at least the number of rows for the regression"
        if (
            kind == "stud"
            and not self.has_variance
            and (is_own or not isinstance(self.b.statistic, Coefficients))
        ):
            return "it needs a variance: pass var_index=, or var_t0= and var_t="
        if kind == "stud" and self.scale.h and not self.scale.hdot:
            return "on the scale of h= it needs the derivative hdot="
        return ""

    def require(self, kind: str) -> None:
        if reason := self.obstacle(kind):
            raise ValueError(f"type={kind!r} is not available: {reason}.")

    def method(self, kind: str, position: int, term: Term) -> Method:
        if kind == "stud":
            return term.studentized(*self._variances(position))
        if kind == "bca":
            return term.bca(self._acceleration(position, term), self.ties)
        return {"norm": term.normal, "basic": term.basic, "perc": term.percentile}[kind]()

    def _variances(self, position: int) -> tuple[float, Array]:
        b = self.b
        if self.var_t is not None:
            return _scalar("var_t0", self.var_t0), self._column("var_t", self.var_t)
        if self.var_index is not None:
            j = self._variance_positions()[self.positions().index(position)]
            if (b.t[:, j] < 0).any():
                raise ValueError(
                    f"var_index names {b.names[j]}, which is negative at times and so no variance."
                )
            return b.t0[j], b.t[:, j]
        if "variances" not in b.memo:
            b.memo["variances"] = _model_variances(b)
        return b.memo["variances"][0, position], b.memo["variances"][1:, position]

    def _acceleration(self, position: int, term: Term) -> float:
        b = self.b
        if self.L is not None:
            self.how = "L"
            return from_influence(b, given_influence(self.L, b.units)[:, None])[0]
        if self.t is not None:
            self.how = METHODS["reg"]
            return from_influence(b, regression(b.frequencies, term.t[:, None], b.units))[0]
        if self.influence not in b.memo:
            b.memo[self.influence] = accelerations(b, self.influence)
        values, self.how = b.memo[self.influence]
        return values[position]

    def _column(self, name: str, given: Any) -> Array:
        values = np.asarray(given, dtype=float)
        if values.shape not in ((self.b.R,), (self.b.R, 1)):
            raise ValueError(
                f"{name} must have one value for each of the {self.b.R:,} replicates, "
                f"not {show(values)}."
            )
        return values.ravel()


def _scalar(name: str, given: Any) -> float:
    if np.size(given) != 1:
        raise ValueError(f"{name} must be one number, not {show(given)}.")
    return float(np.asarray(given, dtype=float).item())


def _model_variances(b: Bootstrap) -> Array:
    """The variances of the coefficients on the data, and below them in each replicate."""
    assert isinstance(b.statistic, Coefficients)
    statistic = b.statistic.variances()
    original = statistic.on_weights(Weights.ones(1, statistic.n), b.context()).t
    return np.vstack([original, *(evaluate(run, statistic, b.engine).t for run in b.runs)])
