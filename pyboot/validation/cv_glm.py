"""`cv_glm`."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from pyboot.checks import Array, show, warn, whole
from pyboot.engine import Engine, one_blas_thread
from pyboot.formula.columns import as_frame
from pyboot.formula.groups import groups_of
from pyboot.formula.values import Factor, Logical
from pyboot.models.model import Model
from pyboot.models.specification import model_on
from pyboot.random import NumpySource, RStream, Source, resolve
from pyboot.spelling import python_spelling
from pyboot.validation.control import TrainControl
from pyboot.validation.costs import Cost, OwnCost, cost_of
from pyboot.validation.cv_result import CrossValidation
from pyboot.validation.folds import draw_labels, nearest_even_split
from pyboot.validation.given_folds import given_plan, is_splitter
from pyboot.validation.plans import Plan, check_size, from_labels, leave_one_out
from pyboot.validation.refits import HeldOut, cross_fit, relearned
from pyboot.validation.resamples import Rows, draw_resamples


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
        Rows with a missing value in the model's variables are dropped and counted.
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
        model = model_on(frame, formula, family)
        chosen, rows = cost_of(cost, model), model.design.positions
        strata, groups = (
            None if given is None else groups_of(name, given, frame, rows)
            for name, given in (("strata", strata), ("groups", groups))
        )
        request = _Request(K, whole("repeats", repeats), strata, groups, resolve(rng))
        drawn = request.draw(len(model)) if folds is None else request.accept(folds, frame, model)
        result = _result(model, drawn, chosen, cross_fit(model, drawn.plan, engine, chosen))
    warn(result.notes)
    return result


@dataclass(frozen=True)
class _Folds:
    plan: Plan
    K: int
    source: Source | None = None
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class _Request:
    K: int | None
    repeats: int
    strata: Factor | None
    groups: Factor | None
    source: Source

    def draw(self, n: int) -> _Folds:
        units, noun = (n, "rows") if self.groups is None else (len(self.groups.levels), "groups")
        K = units if self.K is None else whole("K", self.K, minimum=2)
        if not 2 <= K <= units:
            raise ValueError(f"K={max(K, 2)} folds need as many {noun}, but there are {units}.")
        if units == K:
            return self.leave_each_out(n)
        check_size(n, self.repeats)
        notes: tuple[str, ...] = ()
        if self.follows_r and (moved := nearest_even_split(n, K)) != K:
            K, notes = moved, (f"As in R, K has moved from {K} to {moved}, to suit {n} rows.",)
        labels = [
            draw_labels(self.source, n, K, self.strata, self.groups) for _ in range(self.repeats)
        ]
        kind = "stratified " * (self.strata is not None) + "grouped " * (self.groups is not None)
        return _Folds(from_labels(labels, f"{kind}{K}-fold"), K, self.source, notes)

    @property
    def follows_r(self) -> bool:
        return isinstance(self.source, RStream) and self.strata is None and self.groups is None

    def leave_each_out(self, n: int) -> _Folds:
        if self.repeats > 1 or self.strata is not None:
            option = "repeats" if self.repeats > 1 else "strata"
            raise ValueError(f"{option} cannot change leave-one-out. Give a smaller K.")
        if self.groups is not None:
            plan = from_labels([self.groups.codes], "leave-one-group-out")
            return _Folds(plan, len(plan))
        if isinstance(self.source, RStream):
            self.source.skip_distinct(n, n)
        return _Folds(leave_one_out(n), n)

    def accept(self, folds: Any, frame: pd.DataFrame, model: Model) -> _Folds:
        unused = {"K": self.K, "repeats": None if self.repeats == 1 else self.repeats}
        if not is_splitter(folds) and not isinstance(folds, TrainControl):
            unused |= {"strata": self.strata and "...", "groups": self.groups and "..."}  # type: ignore[dict-item]
        for name, value in unused.items():
            if value is not None:
                raise ValueError(
                    f"{name}={show(value)} cannot go with folds=, which settles the splits."
                )
        if isinstance(folds, TrainControl):
            return self.follow(folds, frame, model)
        y = model.problem.y if self.strata is None else self.strata.codes
        codes = None if self.groups is None else self.groups.codes
        plan = given_plan(folds, frame, model.design.positions, y, codes)
        return _Folds(plan, len(plan) // plan.repeats)

    def follow(self, control: TrainControl, frame: pd.DataFrame, model: Model) -> _Folds:
        """The splits that `train` would draw from the same seed."""
        if control.method == "none":
            raise ValueError("folds=train_control('none') has no splits.")
        response = model.design.response
        y = response if isinstance(response, Factor | Logical) else model.problem.y
        rows = Rows(frame, model.design.positions, y, self.strata, self.groups)
        drawn = draw_resamples(control, rows, self.source)
        source = self.source if control.number else None
        return _Folds(drawn.plan, len(drawn.plan) // drawn.plan.repeats, source, drawn.notes)


def _result(model: Model, folds: _Folds, cost: Cost | OwnCost, held: HeldOut) -> CrossValidation:
    plan, costs = folds.plan, _fold_costs(cost, held, folds.plan)
    full = relearned(model, np.arange(len(model))) if model.design.dropped else model
    shares = plan.sizes / len(plan.test)
    raw = shares @ costs
    # Burman (1989): the full fit's apparent error, less that of the fits to fewer rows.
    delta = np.array([raw, raw + cost(full.problem.y, full.mu) - shares @ held.overall])
    notes = (*model.notes, *folds.notes, *held.notes)
    if not np.isfinite(delta).all():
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
        failed=int(np.count_nonzero(held.status)),
        notes=notes,
        _plan=plan,
        _predictions=held.predictions,
        _index=model.design.index,
        _description=model.description,
        _randomness=folds.source.label if folds.source else "",
    )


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
