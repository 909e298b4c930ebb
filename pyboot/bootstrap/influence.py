"""Empirical influence values: by the jackknives, by differentiation, and by regression."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from pyboot.bootstrap.statistics.base import Context, Statistic
from pyboot.bootstrap.units import Units
from pyboot.checks import Array, must_fit, show
from pyboot.engine import Engine
from pyboot.weights import LeaveOut, Weights

# Turns some units and their influence values into what is kept of them.
Reducer = Callable[[Array, Array], Array]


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
    """The derivative toward each unit, by a forward difference."""
    if not statistic.is_smooth:
        raise ValueError(
            "The infinitesimal jackknife needs a statistic that is smooth in its weights: "
            "a function with stype='w', a formula, or an expression without quantiles."
        )
    task = partial(_influence, _nudged, statistic, context, _keep)
    return by_units(task, statistic, context, engine)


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
    step = 0.001 / units.size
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


def changes(statistic: Statistic, weights: Weights, context: Context) -> Array:
    """How far each row of weights moves the statistic. A move by rounding alone is none."""
    t = statistic.on_weights(weights, context).t
    with np.errstate(invalid="ignore"):
        change = t - statistic.t0
        return np.where(abs(change) <= 2 * np.spacing(abs(statistic.t0)), 0, change)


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
    gram[np.diag_indices(n)] *= 1 + 1e-13
    return np.linalg.solve(gram, right)
