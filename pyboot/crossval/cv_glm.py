"""`cv_glm`."""

from dataclasses import replace
from typing import Any

import numpy as np

from pyboot.checks import Array, warn, whole
from pyboot.crossval.costs import Cost, OwnCost, cost_of
from pyboot.crossval.cv_result import CrossValidation
from pyboot.crossval.fold_request import Folds, Request
from pyboot.crossval.plans import Plan
from pyboot.crossval.refits import HeldOut, cross_fit, relearned
from pyboot.crossval.rows import Rows, without_weightless
from pyboot.data import Factor, Logical, as_frame
from pyboot.engine import Engine, one_blas_thread
from pyboot.models import Model, Status, model_on
from pyboot.random import NumpySource, resolve
from pyboot.spelling import python_spelling


@python_spelling
def cv_glm(
    data: Any,
    formula: Any,
    K: int | None = None,
    *,
    family: Any = None,
    cost: Any = None,
    folds: Any = None,
    strata: Any = None,
    groups: Any = None,
    repeats: int = 1,
    rng: Any = None,
    n_jobs: int | None = None,
    progress: bool | None = None,
) -> CrossValidation:
    """Estimate the prediction error of a linear or generalized linear model.

    Parameters
    ----------
    data : data frame
        Rows with a missing value in the model's variables, or a weight of 0, are dropped and
        counted.
    formula : str or fitted model
        A fit, pyboot's or a statsmodels formula fit, lends its formula, family, weights and
        offset. Whatever a term learns from data, it learns from each training set.
    K : int, optional
        The number of folds. By default each row, or each of the `groups`, is left out in turn.
    family : str or statsmodels family, optional
        As for `glm`; gaussian by default.
    cost : str or callable, optional
        ``cost(y, predicted_mean)``, or "mse" (the default), "mae", "misclassification",
        "log_loss" or "deviance". See `misclassification` for thresholds and unequal costs.
        If a fold has only one row, a function gets all the held-out predictions together.
    folds : optional
        Your own: a label for each row or a column's name, a list of held-out positions or of
        (training, held-out) pairs, a scikit-learn splitter, or a `train_control`.
    strata, groups : str or array, optional
        Spread each stratum evenly over the folds, and keep each group within one fold.
    repeats : int
        How many times to draw the folds.
    rng : int or numpy.random.Generator, optional
        Draw from NumPy, even after `set_seed`.
    n_jobs : int, optional
        The number of threads (by default, all cores), or of processes for your own `cost`.
    progress : bool, optional
        Show or hide the progress bar. By default it appears for long, interactive work.

    Returns
    -------
    CrossValidation

    Examples
    --------
    >>> from pyboot.datasets import load
    >>> cv_glm(load("Auto"), "mpg ~ poly(horsepower, 2)").delta.round(5)
    array([19.24821, 19.24787])
    """
    frame, engine = as_frame(data), Engine(n_jobs, progress)
    if callable(K):
        raise TypeError("The third argument is K. Pass the cost function as cost=.")
    with one_blas_thread():
        model = model_on(frame, formula, family, grouped=groups is not None or folds is not None)
        model = _without_weightless(model)
        chosen, response = cost_of(cost, model), model.design.response
        y = response if isinstance(response, Factor | Logical) else model.problem.y
        rows = Rows.of(frame, model.design.positions, y, strata, groups)
        with resolve(rng).reserved() as source:
            label, request = source.label, Request(K, whole("repeats", repeats), rows, source)
            drawn = request.draw() if folds is None else request.accept(folds)
        held = cross_fit(model, drawn.plan, engine, chosen if drawn.are_exchangeable else None)
        result = _result(model, drawn, chosen, held, rows.needs_pooling(drawn.plan), label)
    warn(result.notes)
    return result


def _without_weightless(model: Model) -> Model:
    design = without_weightless(model.design, model.response.weights)
    return model if design is model.design else replace(model, design=design)


def _result(
    model: Model,
    folds: Folds,
    cost: Cost | OwnCost,
    held: HeldOut,
    is_pooled: bool,
    randomness: str,
) -> CrossValidation:
    plan = folds.plan
    if is_pooled and isinstance(cost, OwnCost):
        raw, costs = _pooled_costs(cost, held, plan)
    else:
        costs = _fold_costs(cost, held, plan)
        raw = np.average(costs, weights=plan.sizes)
    adjusted = raw + _adjustment(model, cost, held, plan) if folds.are_exchangeable else np.nan
    delta, notes = np.array([raw, adjusted]), (*model.notes, *folds.notes, *held.notes)
    if not np.isfinite(adjusted if folds.are_exchangeable else raw):
        notes += ("The cost is not finite for some predictions.",)
    return CrossValidation(
        delta=delta,
        se=plan.standard_error(costs),
        K=folds.K,
        fold_costs=costs,
        formula=model.design.formula.terms.text,
        cost=cost.name,
        method=_method(model, plan),
        seed=folds.source.seed if isinstance(folds.source, NumpySource) else None,
        dropped=model.design.dropped,
        failed=int(np.isin(held.status, (Status.SEPARATED, Status.UNCONVERGED)).sum()),
        notes=notes,
        _plan=plan,
        _is_pooled=is_pooled and isinstance(cost, OwnCost),
        _is_adjusted=folds.are_exchangeable,
        _predictions=held.predictions,
        _index=model.design.index,
        _description=model.description,
        _randomness=randomness if folds.source else "",
    )


def _adjustment(model: Model, cost: Cost | OwnCost, held: HeldOut, plan: Plan) -> float:
    """Burman (1989): the full fit's apparent error, less that of the fits to fewer rows."""
    full = relearned(model, np.arange(len(model))) if model.design.dropped else model
    return cost(full.problem.y, full.mu) - float(np.average(held.overall, weights=plan.sizes))


def _pooled_costs(cost: OwnCost, held: HeldOut, plan: Plan) -> tuple[float, Array]:
    """The cost of each repeat's predictions together, averaged, and each fold's pseudo-value."""
    total, values = 0.0, np.empty(len(plan))
    for splits in plan.pools:
        places = plan.places(splits)
        pool = held.y[places], held.predictions[places]
        total += cost(*pool) * len(places)
        values[splits] = cost.pseudo_values(*pool, plan.sizes[splits])
    return total / len(plan.test), values


def _fold_costs(cost: Cost | OwnCost, held: HeldOut, plan: Plan) -> Array:
    if isinstance(cost, Cost):
        losses = cost.losses(held.y, held.predictions.copy())
        return np.add.reduceat(losses, plan.bounds[:-1]) / plan.sizes
    parts = (np.split(values, plan.bounds[1:-1]) for values in (held.y, held.predictions))
    return np.array(list(map(cost, *parts)))


def _method(model: Model, plan: Plan) -> str:
    if model.design.learners:
        return "by refits, with terms learned from each training set"
    if plan.leaves_one_out and model.family.is_linear:
        return "from one fit, through its leverages"
    return "by refits"
