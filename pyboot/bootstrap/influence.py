"""Empirical influence values: by the jackknives, by differentiation, and by regression."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np

from pyboot.bootstrap.schemes.ordinary import resample
from pyboot.bootstrap.statistics.base import Context, Statistic
from pyboot.bootstrap.units import Units
from pyboot.checks import Array, must_fit, show
from pyboot.engine import Engine, LeaveOut, Weights, count
from pyboot.random import NumpySource

# Turns some units and their influence values into what is kept of them.
Reducer = Callable[[Array, Array], Array]

# R's step for the infinitesimal jackknife, in frequencies.
_RS_STEP = 0.001
# It is kept while rounding is at most this share of the differences.
_RS_STEP_NOISE = 1e-4

# Steps for central differences, in frequencies. Small ones suffer from rounding and large ones
# from curvature. None makes a weight negative.
_STEPS = (0.003, 0.01, 0.03, 0.1, 0.3, 0.6, 0.9)
# In standard errors: two steps that agree this well end the search,
_CONVERGED = 1e-4
# and this much, about the Monte Carlo error of a limit at R = 20,000, is the most that is accepted.
ACCURACY = 0.02

# Below this reciprocal condition number, the frequencies do not determine the slopes.
_SINGULAR = 1e-10

UNSTABLE = (
    "either it is not smooth in its weights, as a median or a trimmed mean is not, or rounding "
    "has taken its digits, which centring the data would mend"
)


def _keep(units: Array, values: Array) -> Array:
    return values


def given_influence(L: Any, units: Units) -> Array:
    values = np.asarray(L, dtype=float)
    if values.shape != (units.size,) or not np.isfinite(values).all():
        raise ValueError(
            f"L must be {units.size:,} finite numbers, one for each unit resampled, not {show(L)}."
        )
    return values


def jackknife(
    statistic: Statistic, context: Context, engine: Engine, reduce: Reducer = _keep
) -> Array:
    """(n - 1)(t0 - t without the unit), where n is the size of the unit's stratum."""
    size = statistic.block_size(context.units.size)
    if is_closed(statistic, context.units):
        size = max(2**18 // len(statistic.t0), 1)
    task = partial(_influence, _without, statistic, context, reduce)
    return by_units(task, statistic, context, engine, size)


def is_closed(statistic: Statistic, units: Units) -> bool:
    """Whether the jackknife costs about one evaluation and not one for each unit."""
    return statistic.has_closed_jackknife and units.clusters is None


def positive_jackknife(statistic: Statistic, context: Context, engine: Engine) -> Array:
    """(n + 1)(t with the unit twice - t0)."""
    task = partial(_influence, _twice, statistic, context, _keep)
    return by_units(task, statistic, context, engine)


def infinitesimal(statistic: Statistic, context: Context, engine: Engine) -> Array:
    """The derivative toward each unit, by R's forward difference where rounding allows.

    A term whose derivatives depend on the step has NaN.
    """
    if not statistic.is_smooth:
        raise ValueError(
            "The infinitesimal jackknife needs a statistic that is smooth in its weights: "
            "a function with stype='w', a formula, or an expression without quantiles."
        )
    is_clean = is_rs_step_clean(statistic, context)
    values = by_units(
        partial(_influence, _nudged, statistic, context, _keep), statistic, context, engine
    )
    if is_clean.all():
        return values
    terms = np.flatnonzero(~is_clean & np.isfinite(statistic.t0) & ~is_constant(statistic, context))
    (slopes, _), errors = derivatives(statistic, context, engine, terms, order=1)
    if len(terms) == len(is_clean) and (errors > ACCURACY).all():
        raise ValueError(f"The statistic has no stable derivatives: {UNSTABLE}. Use the jackknife.")
    values[:, terms] = np.where(
        errors > ACCURACY, np.nan, slopes * context.units.stratum_sizes[:, None]
    )
    return values


def is_rs_step_clean(statistic: Statistic, context: Context) -> Array:
    """For each term, whether moves as small as R's step stand well clear of its rounding."""
    units, multiples = context.units, np.arange(5)
    # Four fixed directions, each of which moves the statistic about as far as one unit does.
    directions = NumpySource(0).normals(4 * units.size).reshape(4, -1) / np.sqrt(units.size)
    shifts = _RS_STEP * multiples[:, None, None] * directions
    moves = respond(statistic, context, shifts.reshape(-1, units.size)).reshape(
        len(multiples), 4, -1
    )
    with np.errstate(invalid="ignore"):
        # Third differences leave nothing of a smooth curve.
        noise = abs(np.diff(moves, 3, axis=0)).max(axis=(0, 1)) + np.spacing(abs(statistic.t0))
        return noise < _RS_STEP_NOISE * abs(moves[1]).max(axis=0)


def is_constant(statistic: Statistic, context: Context) -> Array:
    """For each term, whether a fixed set of resamples moves it by rounding at most."""
    units = context.units
    frequencies = count(resample(units, NumpySource(0), 32, slice(None)), units.size)
    moves = changes(statistic, units.weights(frequencies.astype(float)), context)
    return np.count_nonzero(abs(moves) > 0, axis=0) == 0


def derivatives(
    statistic: Statistic, context: Context, engine: Engine, terms: Array, order: int
) -> tuple[Array, Array]:
    """The first and second derivatives of some terms in each unit's frequency, and their errors.

    Each term takes the step that agrees best with the one before, in the derivatives up to `order`.
    Its error is that disagreement, in standard errors.
    """
    best, errors = np.full((2, context.units.size, len(terms)), np.nan), np.full(len(terms), np.inf)
    tasks = (partial(_central_differences, statistic, context, step) for step in _STEPS)
    found = (
        by_units(task, statistic, context, engine)[..., terms].swapaxes(0, 1) for task in tasks
    )
    for finer, coarser in pairwise(found if len(terms) else ()):
        with np.errstate(invalid="ignore", divide="ignore"):
            slopes, curvatures = (coarser - finer) / np.hypot.reduce(coarser[0])
        gaps = np.hypot.reduce(slopes) + (abs(curvatures.sum(axis=0)) / 2 if order == 2 else 0)
        is_better = (gaps < errors) & (errors > _CONVERGED)
        best[..., is_better], errors[is_better] = coarser[..., is_better], gaps[is_better]
        if (errors <= _CONVERGED).all():
            break
    return best, errors


def _central_differences(
    statistic: Statistic, context: Context, step: float, chosen: Array
) -> Array:
    shifts = step * toward(context.units, chosen) / context.units.stratum_sizes[chosen, None]
    up, down = respond(statistic, context, shifts), respond(statistic, context, -shifts)
    with np.errstate(invalid="ignore"):
        return np.stack([(up - down) / (2 * step), (up + down) / step**2], axis=1)


def respond(statistic: Statistic, context: Context, shifts: Array) -> Array:
    """How far the statistic moves when the units' frequencies differ from 1 by each row."""
    return _moves(statistic, context.units.weights(1 + shifts), context)


PERTURBATIONS: dict[str, Callable[[Statistic, Context, Engine], Array]] = {
    "jack": jackknife,
    "inf": infinitesimal,
    "pos": positive_jackknife,
}


def _without(units: Units, chosen: Array) -> tuple[Weights, Array]:
    factors = 1.0 - units.stratum_sizes[chosen]
    if units.clusters is None:
        return LeaveOut(chosen, units.rows), factors
    return units.weights(LeaveOut(chosen, units.size).array), factors


def _twice(units: Units, chosen: Array) -> tuple[Weights, Array]:
    return units.weights(2 - LeaveOut(chosen, units.size).array), units.stratum_sizes[chosen] + 1.0


def _nudged(units: Units, chosen: Array) -> tuple[Weights, Array]:
    step = _RS_STEP / units.size
    return units.weights(1 + step * toward(units, chosen)), np.full(len(chosen), 1 / step)


def toward(units: Units, chosen: Array) -> Array:
    """For each chosen unit, the change of frequencies that gives it all its stratum's weight."""
    change = -1.0 * (units.stratum_codes == units.stratum_codes[chosen, None])
    change[np.arange(len(chosen)), chosen] += units.stratum_sizes[chosen]
    return change


def by_units(
    task: Callable[[Array], Array],
    statistic: Statistic,
    context: Context,
    engine: Engine,
    size: int | None = None,
) -> Array:
    """A task's rows for all units, a block of them at a time."""
    n = context.units.size
    size = size or min(statistic.block_size(n), 2**20 // statistic.n + 1)
    blocks = (np.arange(start, min(start + size, n)) for start in range(0, n, size))
    # A function's own draws must not depend on where it runs.
    run = engine.run if statistic.is_batched else engine.serial
    return np.concatenate(run(task, blocks, n))


def _moves(statistic: Statistic, weights: Weights, context: Context) -> Array:
    with np.errstate(invalid="ignore"):
        return statistic.on_weights(weights, context).t - statistic.t0


def changes(statistic: Statistic, weights: Weights, context: Context) -> Array:
    """How far each row of weights moves the statistic. A move by rounding alone is none."""
    moves = _moves(statistic, weights, context)
    return np.where(abs(moves) <= 2 * np.spacing(abs(statistic.t0)), 0, moves)


def _influence(
    perturb: Callable[[Units, Array], tuple[Weights, Array]],
    statistic: Statistic,
    context: Context,
    reduce: Reducer,
    chosen: Array,
) -> Array:
    # A unit that is alone in its stratum never varies, so it has no influence.
    varied = context.units.stratum_sizes[chosen] > 1
    values = np.zeros((len(chosen), len(statistic.t0)))
    if varied.any():
        weights, factors = perturb(context.units, chosen[varied])
        context = replace(context, first=int(chosen[0]), noun="jackknife replicate")
        values[varied] = changes(statistic, weights, context) * factors[:, None]
    return reduce(chosen, values)


def regression_bytes(units: Units) -> int:
    return 24 * units.size**2


def regression(frequencies: Callable[[], Iterable[Array]], t: Array, units: Units) -> Array:
    """The slopes of the replicates on the units' frequencies (Davison and Hinkley, section 2.7)."""
    n = units.size
    must_fit(f"The regression on {n:,} frequencies", regression_bytes(units), "Use the jackknife.")
    finite, slopes = np.isfinite(t), np.full((n, t.shape[1]), np.nan)
    for pattern in {column.tobytes() for column in finite.T}:
        used = np.frombuffer(pattern, dtype=bool)
        terms = (finite == used[:, None]).all(axis=0)
        if used.sum() > n - len(units.by_stratum):
            slopes[:, terms] = _slopes(frequencies(), t[:, terms], used, units)
    return slopes * units.stratum_sizes[:, None]


def _slopes(blocks: Iterable[Array], t: Array, used: Array, units: Units) -> Array:
    n, start = units.size, 0
    centred = np.where(used[:, None], t - t[used.argmax()], 0)
    centred[used] -= centred[used].mean(axis=0)
    gram, right, total = np.zeros((n, n)), np.zeros((n, t.shape[1])), np.zeros(n)
    for block in blocks:
        rows = slice(start, start := start + len(block))
        # Sums of products of small counts are exact in single precision, at half the cost.
        counts = block[used[rows]].astype(np.float32 if block.dtype.kind != "f" else float)
        gram += counts.T @ counts
        total += counts.sum(axis=0)
        right += (centred[rows][used[rows]].T @ counts).T
    gram -= np.outer(total, total / used.sum())
    # A stratum's frequencies have a fixed sum. This picks the slopes that sum to zero within it.
    together = units.stratum_codes == units.stratum_codes[:, None]
    gram += together * (used.sum() / units.stratum_sizes)
    return _solved(gram, right)


def _solved(gram: Array, right: Array) -> Array:
    """NaN if the frequencies are collinear, when rounding would decide the slopes."""
    from scipy.linalg import lapack

    factor, has_failed = lapack.dpotrf(gram)
    if has_failed or lapack.dpocon(factor, np.linalg.norm(gram, 1))[0] < _SINGULAR:
        return np.full_like(right, np.nan)
    return lapack.dpotrs(factor, right)[0]
