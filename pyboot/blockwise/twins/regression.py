"""Regressions on arrays, as other libraries take them, and twins of `polyfit` and `lstsq`.

Each library has its own answer to a rank-deficient design, so such a replicate gets a plain call.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from pyboot.blockwise.fits import Fits
from pyboot.blockwise.selection import Selection
from pyboot.blockwise.tracing.operands import (
    aligned,
    columns,
    dense,
    error_of,
    for_each_replicate,
    ndim,
)
from pyboot.blockwise.tracing.standins import StandIn, operate
from pyboot.blockwise.tracing.trace import Operation, Record, Trace, Traced, real_of, require
from pyboot.blockwise.tracing.vocabulary import ADAPTERS, functions, methods
from pyboot.blockwise.twins.elementwise import by_cell
from pyboot.blockwise.values import FLAT, ROUNDING, Numbers, Rows
from pyboot.checks import Array
from pyboot.models import Family, family_of

# Past this condition number of the guide's design, a library may cut some replicate's rank.
WORST_CONDITION = 1e9


@dataclass(frozen=True)
class Regression:
    """The arrays for all rows of a selection, each after an axis of replicates or of 1."""

    selection: Selection
    x: Array
    y: Array
    error: float | Array
    weights: Array | None = None
    offset: Array | None = None

    @classmethod
    def of(cls, call: Operation, predictors: list[Any], y: Any, **others: Any) -> "Regression":
        """From vectors that are paired by position. One of the `others` may be None."""
        others = {name: vector for name, vector in others.items() if vector is not None}
        vectors = [*predictors, y, *others.values()]
        require(all(ndim(vector) == 1 for vector in vectors), "several responses")
        inputs, p = aligned(call, *vectors, gaps=True), len(predictors)
        arrays = [array.astype(float, copy=False) for array in inputs.arrays]
        selection = inputs.selection or Selection.in_place(call.size, arrays[p].shape[1])
        call.reserve(selection.n * (p if max(map(len, arrays[:p])) > 1 else 1))
        x = np.stack(np.broadcast_arrays(*arrays[:p]), axis=-1)
        named = dict(zip(others, arrays[p + 1 :], strict=True))
        return cls(selection, x, arrays[p], inputs.error, **named)

    def with_intercept(self) -> "Regression":
        return replace(self, x=np.insert(self.x, 0, 1, axis=-1))

    def fitted(self, call: Operation, family: Family | None = None) -> Fits:
        """The fits of full rank. The other replicates leave the pass."""
        first, family = self.x[..., 0], family or family_of("gaussian")
        has_intercept = bool(((first == 1) | np.isnan(first)).all())
        given = self.selection, self.x, self.y, family, self.weights, self.offset
        fits = Fits(*given, intercept=has_intercept, cache=call.trace.cache)
        require(fits.rank == self.x.shape[-1], "columns that depend on each other")
        # These libraries do not centre the response, so one that is far from 0 costs them digits.
        y = fits.y if fits.y.ndim == 1 else fits.y[0]
        require(_varies(y), "a response that hardly varies")
        doubt_fits(call, fits, self.x.shape[-1])
        call.doubt_guide(not _varies(y[self.selection.first()]))  # its slopes are only rounding
        return fits

    def numbers(self, call: Operation, cells: Array, error: float) -> Numbers:
        call.doubt(~np.isfinite(cells))
        return Numbers(cells, np.maximum(self.error, error))

    def by_row(self, call: Operation, cells: Array, error: float) -> Rows:
        if (unknown := ~np.isfinite(cells)).any():
            call.doubt(unknown & (self.selection.counts > 0))
        return Rows(
            self.selection, Numbers(for_each_replicate(call, cells), np.maximum(self.error, error))
        )


def _varies(y: Array) -> bool:
    return bool(np.std(y) > FLAT * abs(np.mean(y)))


def require_well_conditioned(x: Any) -> None:
    x = np.asarray(x, float)
    is_sound = np.isfinite(x).all() and np.linalg.cond(x) < WORST_CONDITION
    require(is_sound, "nearly dependent columns")


def normal_log_likelihood(squares: Array, n: Array, log_weights: Array | float) -> Array:
    """At its maximum, from the sum of squared residuals and the sum of the weights' logarithms."""
    return (log_weights - n * (np.log(2 * np.pi * squares / n) + 1)) / 2


def doubt_fits(call: Operation, fits: Fits, rank: int) -> None:
    """The others are judged from the guide's fit, so if that is doubtful they get a new guide."""
    call.doubt_guide(fits.doubtful[0] or fits.rank != rank)
    call.doubt(fits.doubtful)


def linear_predictor(x: Array, coef: Array) -> Array:
    """Each replicate's linear predictor, from one design for all or one for each."""
    return coef @ x[0].T if len(x) == 1 else (x @ coef[..., None])[..., 0]


def predicted(call: Operation, predictors: list[Any], coef: Numbers, link: Any = None) -> Any:
    """The means of new rows. A coefficient more than there are `predictors` is the intercept."""
    inputs = aligned(call, *predictors)
    is_fixed = max(map(len, inputs.arrays)) == 1
    call.reserve(inputs.arrays[0].shape[1] * (1 if is_fixed else len(predictors)))
    x = np.stack(np.broadcast_arrays(*inputs.arrays), axis=-1, dtype=float)
    if coef.cells.shape[1] > len(predictors):
        x = np.insert(x, 0, 1, axis=-1)
    eta = linear_predictor(x, coef.cells)
    means = for_each_replicate(call, eta if link is None else link(eta))
    call.doubt(inputs.held(~np.isfinite(means)))
    return inputs.value(means, np.maximum(ROUNDING, coef.error))


def _polyfit(call: Operation, x: Any, y: Any, deg: int, *, w: Any = None) -> Numbers:
    data, real = Regression.of(call, [x], y, weights=w), np.asarray(real_of(x), float)
    call.reserve(data.selection.n * (deg + 1 if len(data.x) > 1 else 1))
    powers = np.vander(real, deg + 1)
    require_well_conditioned(powers / np.linalg.norm(powers, axis=0))
    weights = None if data.weights is None else np.square(data.weights)
    fits = replace(data, x=data.x ** np.arange(deg + 1), weights=weights).fitted(call)
    return data.numbers(call, fits.coef[:, ::-1], fits.error)


def _polyval(call: Operation, p: Any, x: Any) -> Any:
    require(ndim(p) == 1)
    if not isinstance(p, Traced) and call.varying == [x]:
        return by_cell(call, lambda x: np.polyval(p, x), x)
    coefficients = [Traced(0.0, Numbers(cells, error_of(p))) for cells in dense(call, p).T]
    return by_cell(call, lambda x, *p: _horner(p, x), x, *coefficients)


def _horner(coefficients: Any, x: Array) -> Array:
    value = np.zeros_like(x)
    for coefficient in coefficients:
        value = value * x + coefficient
    return value


class _CallableStandIn(StandIn):
    """Stands for a `poly1d`."""

    __slots__ = ()

    def __call__(self, x: Any) -> Any:
        return operate(self._trace, "poly1d.__call__", lambda p, x: p(x), (self, x))


def _made_callable(trace: Trace, *operation: Any) -> _CallableStandIn:
    return _CallableStandIn(trace, operate(trace, *operation)._held)


def _poly1d(call: Operation, coefficients: Any) -> Record:
    """NumPy drops a leading coefficient of 0, so such a replicate gets a plain call."""
    cells = dense(call, coefficients)
    call.doubt(cells[:, 0] == 0)
    return Record({"coefficients": Numbers(cells, error_of(coefficients))})


def _coefficients(call: Operation, p: Traced) -> Any:
    return p.value.parts["coefficients"]


def _call_poly1d(call: Operation, p: Any, x: Any) -> Any:
    own = Traced(p.real.coeffs, _coefficients(call, p)) if isinstance(p, Traced) else p.coeffs
    return _polyval(replace(call, function=np.polyval, args=(own, x)), own, x)


def _lstsq(call: Operation, a: Any, b: Any, rcond: Any = None) -> tuple[Any, ...]:
    """The singular values have no twin, so a use of them means the plain loop."""
    require(rcond in (None, -1), "a cut-off")
    data = Regression.of(call, columns(a), b)
    fits = data.fitted(call)
    require_well_conditioned(real_of(a))
    coef, squares = (data.numbers(call, each, fits.error) for each in (fits.coef, fits.deviance))
    return coef, squares, call.result[2], Record({})


functions("numpy", "polyfit", _polyfit)
functions("numpy", "polyval", _polyval)
functions("numpy", "poly1d", _poly1d)
ADAPTERS["numpy.poly1d"] = _made_callable
methods("poly1d", "__call__", _call_poly1d)
methods("poly1d", "c coef coeffs coefficients", _coefficients)
functions("numpy.linalg", "lstsq", _lstsq)
functions("scipy.linalg", "lstsq", _lstsq)
