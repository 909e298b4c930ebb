"""Empirical influence values: how far each unit moves a statistic (Davison and Hinkley, 2.7).

`empinf` comes first, then the choice of a method for a result, and then the methods: the two
jackknives, and differentiation. `regression` and `model_derivatives` have the other two ways.
"""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np

from pyboot.blockwise import Resamples
from pyboot.bootstrap.arguments import as_bootstrap, one_term
from pyboot.bootstrap.model_derivatives import exact_derivatives
from pyboot.bootstrap.regression import is_sound, slopes_on_frequencies
from pyboot.bootstrap.replicates import Replicates
from pyboot.bootstrap.run import estimate_context
from pyboot.bootstrap.schemes.resampling import resample
from pyboot.bootstrap.statistics.base import Context, Statistic, fastest
from pyboot.bootstrap.statistics.coefficients import Coefficients
from pyboot.bootstrap.statistics.forms import possible_stypes, statistic_of
from pyboot.bootstrap.units import Units, units_of
from pyboot.checks import Array, must_fit, one_of, position_of, show, warn
from pyboot.data import Table
from pyboot.engine import Engine, LeaveOut, Nudged, Weights, count
from pyboot.models import Solver
from pyboot.random import resolve
from pyboot.spelling import refuse_unknown

METHODS = {
    "jack": "the jackknife",
    "inf": "the infinitesimal jackknife",
    "pos": "the positive jackknife",
    "reg": "regression on the frequencies",
}

# Turns some units and their influence values into what is kept of them.
Reducer = Callable[[Array, Array], Array]

# A block holds this many weights, or this many values of a closed-form jackknife: some megabytes.
_WEIGHTS_AT_ONCE, _VALUES_IN_BLOCK = 2**21, 2**18
# A move of this many units in the last place is rounding.
_ROUNDING_ULPS = 2
# A term that this many resamples leave unmoved is constant.
_TRIAL_RESAMPLES = 32

# R's step for the infinitesimal jackknife, in frequencies.
_R_STEP = 0.001
# It is kept while rounding is at most this share of the differences,
_R_STEP_NOISE = 1e-4
# as judged from this many steps in each of this many directions.
_TRIAL_STEPS, _TRIAL_DIRECTIONS = 5, 4
# Where a series' second term is this share of its first, the third is about the square: 1e-9.
_SLIGHT_CURVE = 3e-5

# Steps for central differences, in frequencies. Small ones suffer from rounding and large ones
# from curvature. None makes a weight negative.
_STEPS = (0.003, 0.01, 0.03, 0.1, 0.3, 0.6, 0.9)
# In standard errors: two steps that agree this well end the search,
_CONVERGED = 1e-4
# and this much, about the Monte Carlo error of a limit at R = 20,000, is the most that is accepted.
ACCURACY = 0.02

UNSTABLE = (
    "either it is not smooth in its weights, as a median or a trimmed mean is not, or rounding "
    "has taken its digits, which centring the data would mend"
)


def empinf(
    b: Replicates | None = None,
    data: Any = None,
    statistic: Any = None,
    type: str | None = None,
    *,
    index: int | str | None = None,
    t: Any = None,
    stype: str | None = None,
    strata: Any = None,
    cluster: Any = None,
    family: Any = None,
    **kwargs: Any,
) -> Array:
    """Compute empirical influence values.

    Parameters
    ----------
    b : Bootstrap, optional
    data, statistic : optional
        Instead of `b`, as for `boot`.
    type : {"jack", "inf", "pos", "reg"}, optional
        The jackknife, the infinitesimal jackknife, the positive jackknife, or the regression of
        the replicates on the frequencies. The default is "inf" for ``stype="w"``, "reg" for a
        result with R of at least 1.5 n, and otherwise "jack".
    index : int or str, optional
        The term; by default the first.
    t : array, optional
        Replicates to regress instead of a term of `b`.
    stype, strata, cluster, family, **kwargs
        With `data`, as for `boot`. Without `stype`, a function's second argument is positions
        or weights, whichever the function treats it as. If that is not clear, it is refused.

    Returns
    -------
    numpy.ndarray
        A value for each row, or for each cluster.

    Examples
    --------
    >>> empinf(data=[1, 2, 6], statistic="mean(x)")
    array([-2., -1.,  3.])
    """
    if type is not None:
        one_of("type", type, METHODS)
    options = {"strata": strata, "cluster": cluster, "family": family}
    if b is not None:
        as_bootstrap(b)
        refuse_unknown("empinf", kwargs, ["b", "type", "index", "t"])
        _refuse_with_result({"data": data, "statistic": statistic, "stype": stype, **options})
        values, notes = _of_chosen_term(b, type, index, t), []
    elif data is None or statistic is None:
        refuse_unknown("empinf", kwargs, ["b", "data", "statistic"])
        raise ValueError("empinf needs b, a bootstrap result, or both data= and statistic=.")
    elif type == "reg" or t is not None:
        raise ValueError("type='reg' and t= need b, a bootstrap result.")
    else:
        rule = _only_stype if stype is None else stype
        on_data, context = statistic_on(empinf, data, statistic, kwargs, rule, **options)
        term = position_of("index", 0 if index is None else index, on_data.names)
        method = type or ("inf" if on_data.stype == "w" else "jack")
        values = _by_reweighting(method, on_data, context, Engine())[:, term]
        notes = list(on_data.notes)
    if failed := np.count_nonzero(~np.isfinite(values)):
        notes += [f"{failed:,} of the influence values are not finite."]
    warn(notes)
    return values.copy()


def _refuse_with_result(options: Mapping[str, Any]) -> None:
    for name, option in options.items():
        if option is not None:
            raise ValueError(f"{name}= cannot go with b, which has its own.")


def _of_chosen_term(b: Replicates, method: str | None, index: Any, t: Any) -> Array:
    _, position, replicates = one_term(b, index, t)
    if position is None and method not in (None, "reg"):
        raise ValueError(f"t= can only be regressed, so it cannot go with type={method!r}.")
    return of_term(b, position, replicates, method)


def given_influence(L: Any, units: Units) -> Array:
    values = np.asarray(L, dtype=float)
    if values.shape != (units.size,) or not np.isfinite(values).all():
        raise ValueError(
            f"L must be {units.size:,} finite numbers, one for each unit resampled, not {show(L)}."
        )
    return values


# A statistic without replicates.


def statistic_on(
    caller: Any,
    data: Any,
    statistic: Any,
    keywords: Mapping[str, Any],
    stype: str | Callable[[list[str]], str],
    strata: Any,
    cluster: Any,
    family: Any,
) -> tuple[Statistic, Context]:
    """The statistic of the public function `caller`, computed on the data.

    `stype` may be a rule, which picks it from the ways that a function treats its second argument.
    """
    table = Table.of(data)
    define = partial(statistic_of, caller, statistic, table, keywords)
    definition = define("i" if callable(stype) else stype, family, cluster is not None)
    context = estimate_context(units_of(table, definition.rows, strata, cluster), resolve(None))
    if callable(stype) and (possible := possible_stypes(definition, context)) is not None:
        definition = define(stype(possible), family)
    return definition.estimate(context), context


def _only_stype(possible: list[str]) -> str:
    if len(possible) != 1:
        raise TypeError(
            "empinf cannot tell what the statistic's second argument is. Pass "
            "stype='i' for positions, 'f' for frequencies or 'w' for weights."
        )
    return possible[0]


# The method for a result.


def of_result(b: Replicates, method: str, t: Array | None = None, term: int | None = None) -> Array:
    """A row for each unit, and a column for each term or for the regression of `t`.

    `term` is the position of the term whose replicates `t` are, if they are any term's.
    """
    if not b.scheme.has_influence:
        raise ValueError(
            f"Influence values need resamples of independent rows, not sim={b.scheme.sim!r}. "
            "For those of the data alone, use empinf(data=, statistic=)."
        )
    if method != "reg":
        return _by_reweighting(method, b.statistic, b.run.context(), b.run.engine)
    if b.units.size > b.R:
        raise ValueError(
            f"The regression needs R of at least {b.units.size:,}, the number of "
            f"units, not {b.R:,}."
        )
    guess = partial(_cheap_jackknife, b, slice(None) if t is None else [term or 0])
    t = b.t if t is None else t[:, None]
    return slopes_on_frequencies(b.run, t, guess) * b.units.stratum_sizes[:, None]


def _cheap_jackknife(b: Replicates, terms: slice | list[int]) -> Array | None:
    """The jackknife's slopes, if they have a closed form. Those of a sum are the regression's."""
    # They only save time, so a function may fail on a deletion, or refuse to run by blocks.
    with suppress(Exception):
        form = b.statistic.by_blocks() or b.statistic
        if has_closed_jackknife(form, b.units):
            values = jackknife(form, b.run.context(), b.run.engine)
            return values[:, terms] / np.maximum(b.units.stratum_sizes[:, None] - 1, 1)
    return None


def _by_reweighting(method: str, statistic: Statistic, context: Context, engine: Engine) -> Array:
    _check_size(statistic, context.units)
    compute = {"inf": _infinitesimal, "pos": _positive_jackknife}.get(method, jackknife)
    return compute(statistic, context, engine)


def _check_size(statistic: Statistic, units: Units, each: int = 1) -> None:
    terms = len(statistic.t0)
    what = f"The influence of {units.size:,} units on {terms:,} terms"
    must_fit(what, 8 * each * units.size * terms, "Use a statistic of the wanted terms alone.")


def of_term(b: Replicates, position: int | None, t: Array, method: str | None = None) -> Array:
    """The values of the term at `position`, or of the caller's own replicates `t`."""
    method = method or usual_method(b, t)
    if position is None or method == "reg":
        return of_result(b, "reg", t, position)[:, 0]
    return of_result(b, method)[:, position]


def usual_method(b: Replicates, t: Array) -> str:
    """R's choice for the term with replicates `t`, where that is sound."""
    takes_weights = b.statistic.stype == "w"
    if takes_weights and b.run.remembered("differentiable", lambda: _is_differentiable(b)):
        return "inf"
    return "reg" if can_regress(b, t) else "jack"


def _is_differentiable(b: Replicates) -> bool:
    """Whether R's differences work for every term that varies."""
    varies = ((b.t < b.t0) | (b.t > b.t0)).any(axis=0)
    return bool(_r_step_clears_rounding(b.statistic, b.run.context())[varies].all())


def can_regress(b: Replicates, t: Array) -> bool:
    """Whether the regression on the frequencies fits in memory and is not mostly noise."""
    return is_sound(int(np.isfinite(t).sum()), b.units.size)


# The jackknives.


def jackknife(
    statistic: Statistic,
    context: Context,
    engine: Engine,
    reduce: Reducer | None = None,
    groups: Units | None = None,
) -> Array:
    """(n - 1)(t0 - t without the unit), where n is the size of the unit's stratum.

    With `groups`, those are left out in place of the units.
    """
    units = groups or context.units
    measure = partial(_scaled_changes, _left_out, units, reduce)
    size = partial(_leave_out_block_size, units)
    return _for_each(np.arange(units.size), measure, statistic, context, engine, size)


def _leave_out_block_size(units: Units, statistic: Statistic, count: int) -> int:
    if type(statistic) is Coefficients and units.clusters is None:
        return statistic.solver.leave_out_block_size
    if has_closed_jackknife(statistic, units):
        return _closed_block_size(statistic)
    return statistic.block_size(count)


def _block_size(statistic: Statistic, count: int) -> int:
    return _closed_block_size(statistic) if statistic.is_of_sums else statistic.block_size(count)


def _closed_block_size(statistic: Statistic) -> int:
    return max(_VALUES_IN_BLOCK // len(statistic.t0), 1)


def has_closed_jackknife(statistic: Statistic, units: Units) -> bool:
    """Whether the jackknife costs about one evaluation and not one for each unit."""
    return statistic.is_of_sums or (statistic.has_closed_jackknife and units.clusters is None)


def _positive_jackknife(statistic: Statistic, context: Context, engine: Engine) -> Array:
    """(n + 1)(t with the unit twice - t0)."""
    units, measure = context.units, partial(_scaled_changes, _doubled, context.units, None)
    # The dense solver doubles a row as cheaply as it leaves one out.
    is_dense_model = type(statistic) is Coefficients and type(statistic.solver) is Solver
    size = partial(_leave_out_block_size, units) if is_dense_model else _block_size
    return _for_each(np.arange(units.size), measure, statistic, context, engine, size)


def _left_out(units: Units, chosen: Array) -> tuple[Weights, Array]:
    return units.row_weights(LeaveOut(chosen, units.size)), 1.0 - units.stratum_sizes[chosen]


def _doubled(units: Units, chosen: Array) -> tuple[Weights, Array]:
    once = np.ones(len(chosen), np.uint8)
    weights = Nudged(chosen, once, 0 * once, units.stratum_groups)
    return units.row_weights(weights), units.stratum_sizes[chosen] + 1.0


def _scaled_changes(
    perturb: Callable[[Units, Array], tuple[Weights, Array]],
    units: Units,
    reduce: Reducer | None,
    statistic: Statistic,
    context: Context,
    chosen: Array,
) -> Array:
    """`perturb` gives each chosen unit a row of weights, and a factor for the change it makes."""
    # A unit that is alone in its stratum never varies, so it has no influence.
    varied = units.stratum_sizes[chosen] > 1
    values = np.zeros((len(chosen), len(statistic.t0)))
    if varied.any():
        weights, factors = perturb(units, chosen[varied])
        context = replace(context, first=int(chosen[0]), noun="jackknife replicate")
        values[varied] = _changes(statistic, weights, context) * factors[:, None]
    return reduce(chosen, values) if reduce else values


def _for_each(
    chosen: Array,
    measure: Callable[[Statistic, Context, Array], Array],
    statistic: Statistic,
    context: Context,
    engine: Engine,
    block_size: Callable[[Statistic, int], int] = _block_size,
) -> Array:
    """The rows that `measure` gives for the `chosen` units, a block of them at a time."""

    def compute(form: Statistic) -> Array:
        n = len(chosen)
        size = block_size(form, n)
        blocks = (chosen[start : start + size] for start in range(0, n, size))
        # A function's own draws must not depend on where it runs.
        run = engine.run if form.is_batched else engine.serial
        return np.concatenate(run(partial(measure, form, context), blocks, n))

    return fastest(statistic, compute)[0]


def _moves(statistic: Statistic, weights: Weights, context: Context) -> Array:
    with np.errstate(invalid="ignore"):
        return statistic.on_resamples(Resamples(weights, statistic.n), context).t - statistic.t0


def _changes(statistic: Statistic, weights: Weights, context: Context) -> Array:
    """How far each row of weights moves the statistic. A move by rounding alone is none."""
    moves = _moves(statistic, weights, context)
    return np.where(abs(moves) <= _ROUNDING_ULPS * np.spacing(abs(statistic.t0)), 0, moves)


# Derivatives.


def _infinitesimal(statistic: Statistic, context: Context, engine: Engine) -> Array:
    """The derivative toward each unit, by R's forward difference where rounding allows.

    A term whose derivatives depend on the step has NaN.
    """
    if not statistic.is_smooth:
        raise ValueError(
            "The infinitesimal jackknife needs a statistic that is smooth in its weights: "
            "a function with stype='w', a formula, or an expression without quantiles."
        )
    is_clear = _r_step_clears_rounding(statistic, context)
    values = _forward_differences(statistic, context, engine)
    if is_clear.all():
        return values
    terms = np.flatnonzero(~is_clear & np.isfinite(statistic.t0) & ~is_constant(statistic, context))
    (slopes, _), errors = derivatives(statistic, context, engine, terms, order=1)
    if len(terms) == len(is_clear) and (errors > ACCURACY).all():
        raise ValueError(f"The statistic has no stable derivatives: {UNSTABLE}. Use the jackknife.")
    values[:, terms] = np.where(
        errors > ACCURACY, np.nan, slopes * context.units.stratum_sizes[:, None]
    )
    return values


def _forward_differences(statistic: Statistic, context: Context, engine: Engine) -> Array:
    """R's. For a model, two terms of a series give all but those of the rows of high leverage."""
    units, measure = context.units, partial(_scaled_changes, _by_r_step, context.units, None)
    if (exact := exact_derivatives(statistic, units, engine)) is None:
        return _for_each(np.arange(units.size), measure, statistic, context, engine)
    (slopes, curvatures), sizes = exact, units.stratum_sizes[:, None]
    second = curvatures * (_R_STEP * sizes / units.size / 2)
    values = sizes * (slopes + second)
    is_curved = abs(second) > _SLIGHT_CURVE * (abs(slopes) + slopes.std(axis=0))
    if len(curved := np.flatnonzero(is_curved.any(axis=1))):
        values[curved] = _for_each(curved, measure, statistic, context, engine)
    return values


def _r_step_clears_rounding(statistic: Statistic, context: Context) -> Array:
    """For each term, whether moves as small as R's step stand well clear of its rounding."""
    n = context.units.size
    # Fixed directions, each of which moves the statistic about as far as one unit does.
    directions = resolve(0).normals(_TRIAL_DIRECTIONS * n).reshape(-1, n) / np.sqrt(n)
    steps = _R_STEP * np.arange(_TRIAL_STEPS)
    moves = np.stack([moves_along(statistic, context, each, steps) for each in directions], axis=1)
    with np.errstate(invalid="ignore"):
        # Third differences leave nothing of a smooth curve.
        noise = abs(np.diff(moves, 3, axis=0)).max(axis=(0, 1)) + np.spacing(abs(statistic.t0))
        return noise < _R_STEP_NOISE * abs(moves[1]).max(axis=0)


def is_constant(statistic: Statistic, context: Context) -> Array:
    """For each term, whether a fixed set of resamples moves it by rounding at most."""
    units, source, has_moved = context.units, resolve(0), np.zeros(len(statistic.t0), bool)
    for part in _in_small_parts(np.arange(_TRIAL_RESAMPLES), units):
        weights = units.weights(count(resample(units, source, len(part)), units.size).astype(float))
        has_moved |= (abs(_changes(statistic, weights, context)) > 0).any(axis=0)
        if has_moved.all():
            break
    return ~has_moved


def _in_small_parts(replicates: Array, units: Units) -> list[Array]:
    """The replicates, in parts whose weights take little memory."""
    size = max(_WEIGHTS_AT_ONCE // units.rows, 1)
    return np.split(replicates, range(size, len(replicates), size))


def derivatives(
    statistic: Statistic, context: Context, engine: Engine, terms: Array, order: int
) -> tuple[Array, Array]:
    """The first and second derivatives of some terms in each unit's frequency, and their errors.

    Each term takes the step that agrees best with the one before, in the derivatives up to `order`.
    Its error is that disagreement, in standard errors.
    """
    _check_size(statistic, context.units, 2)
    if (exact := exact_derivatives(statistic, context.units, engine)) is not None:
        return exact[..., terms], np.zeros(len(terms))
    n = context.units.size
    best, errors = np.full((2, n, len(terms)), np.nan), np.full(len(terms), np.inf)
    if not len(terms):
        return best, errors

    def at_step(step: float) -> Array:
        measure = partial(_central_differences, step)
        found = _for_each(np.arange(n), measure, statistic, context, engine)
        return found[..., terms].swapaxes(0, 1)

    # The estimate's own rounding is in every unit's curvature, and two steps may agree by chance.
    rounding = n * np.spacing(abs(statistic.t0[terms])) / 2
    for step, (finer, coarser) in zip(_STEPS[1:], pairwise(map(at_step, _STEPS)), strict=True):
        with np.errstate(invalid="ignore", divide="ignore"):
            slopes, curvatures = coarser - finer
            bias = np.maximum(abs(curvatures.sum(axis=0)) / 2, rounding / step**2)
            disagreement = np.hypot.reduce(slopes) + (bias if order == 2 else 0)
            gaps = disagreement / np.hypot.reduce(coarser[0])
        is_better = (gaps < errors) & (errors > _CONVERGED)
        best[..., is_better], errors[is_better] = coarser[..., is_better], gaps[is_better]
        if (errors <= _CONVERGED).all():
            break
    return best, errors


def _central_differences(
    step: float, statistic: Statistic, context: Context, chosen: Array
) -> Array:
    units, context = context.units, replace(context, first=int(chosen[0]))
    share = step / units.stratum_sizes[chosen]
    up, down = (_moves(statistic, _shifted_to(units, chosen, s), context) for s in (share, -share))
    with np.errstate(invalid="ignore"):
        return np.stack([(up - down) / (2 * step), (up + down) / step**2], axis=1)


def moves_along(statistic: Statistic, context: Context, path: Array, distances: Array) -> Array:
    """How far the statistic moves when the frequencies differ from 1 by each multiple of `path`."""
    units = context.units
    blocks = (units.weights(1 + part[:, None] * path) for part in _in_small_parts(distances, units))
    return np.concatenate([_moves(statistic, weights, context) for weights in blocks])


def _by_r_step(units: Units, chosen: Array) -> tuple[Weights, Array]:
    share = np.full(len(chosen), _R_STEP / units.size)
    return _shifted_to(units, chosen, share), 1 / share


def _shifted_to(units: Units, chosen: Array, share: Array) -> Weights:
    """For each chosen unit, the weights that move a `share` of all its stratum's to it."""
    gain = share * units.stratum_sizes[chosen]
    return units.row_weights(Nudged(chosen, gain, -share, units.stratum_groups))
