"""A fit of ours as a statsmodels formula result, `fit.sm`.

This imports statsmodels and patsy, so it is itself imported on first use.
"""

import itertools
import warnings
from collections import OrderedDict
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
import patsy
from statsmodels.base.data import PandasData
from statsmodels.genmod import generalized_linear_model as generalized
from statsmodels.regression import linear_model as linear
from statsmodels.tools.sm_exceptions import DomainWarning

from pyboot.checks import Array
from pyboot.data import Table
from pyboot.models.basis import Basis
from pyboot.models.model import Model


def as_statsmodels(model: Model, is_glm: bool) -> Any:
    """The result has the rows that have weight, and the columns that are not aliased."""
    if model.solution.on_boundary:
        raise ValueError(
            "The fit lies on the boundary, where statsmodels' standard errors and tests have "
            "no meaning. Choose another link."
        )
    # statsmodels would count rows of no weight among the degrees of freedom.
    problem, kept = model.problem.weighted_rows(), model.solution.fit.kept
    index, terms = model.design.index[model.used], model.design.formula.terms
    info = _RDesignInfo(model)
    x = pd.DataFrame(problem.x[:, kept], index, info.column_names)
    y = pd.Series(problem.y, index, name=terms.response.text)
    if is_glm:
        weights = problem.weights
        if model.family.name == "binomial" and (problem.y % 1).any():
            y, weights = _counts(model, y)
        # The fit is inside the family's range, whether or not its link ensures that.
        with warnings.catch_warnings(action="ignore", category=DomainWarning):
            theirs = generalized.GLM(
                y, x, model.family.sm, offset=problem.offset, var_weights=weights
            )
    else:
        y = y if problem.offset is None else y - problem.offset
        theirs = linear.OLS(y, x) if problem.weights is None else linear.WLS(y, x, problem.weights)
    theirs.formula = terms.text
    theirs.data.__class__ = _FormulaData
    theirs.data.model_spec = theirs.data.design_info = info  # statsmodels 0.15 renamed it
    return _glm_result(theirs, model) if is_glm else _linear_result(theirs, model)


def _counts(model: Model, y: pd.Series) -> tuple[pd.DataFrame, Array]:
    """Successes and failures, and their weights. statsmodels' likelihood needs the trials."""
    prior, trials = model.problem.prior[model.used], model.response.trials
    trials = prior if trials is None else trials[model.used]
    return pd.DataFrame({y.name: y * trials, "failures": (1 - y) * trials}), prior / trials


def _glm_result(theirs: Any, model: Model) -> Any:
    theirs.df_model, theirs.df_resid = model.rank - 1, model.df_residual
    has_dispersion, start = model.family.has_dispersion, model.solution.coef
    result = theirs.fit(
        start[model.solution.fit.kept],
        scale="X2" if has_dispersion else None,
        use_t=has_dispersion,
        wls_method="qr",
    )
    if model.problem.offset is not None:
        result._results.__class__ = _OffsetGLMResults
    return result


def _linear_result(theirs: Any, model: Model) -> Any:
    """statsmodels' rank and pseudo-inverse depend on the columns' units, so it is given ours."""
    fit, weights = model.solution.fit, model.problem.prior[model.used]
    basis = Basis(model.problem.x[model.used], fit, weights)
    orthonormal = basis.q * np.sqrt(weights)
    theirs.rank, theirs.pinv_wexog = basis.rank, basis.to_coef.T @ orthonormal
    theirs.normalized_cov_params = basis.to_coef.T @ basis.to_coef
    kind = linear.OLSResults if model.problem.weights is None else linear.RegressionResults
    if model.problem.offset is not None:
        kind = _OffsetOLSResults if kind is linear.OLSResults else _OffsetWLSResults
    result = kind(theirs, model.solution.coef[fit.kept], theirs.normalized_cov_params)
    result.effects = orthonormal @ theirs.wendog  # without them, anova_lm ignores the weights
    return linear.RegressionResultsWrapper(result)


# The formula


@dataclass(frozen=True, eq=False)
class _DesignFactor:
    """The whole design as one patsy factor, which pyboot evaluates."""

    model: Model
    origin = None

    def name(self) -> str:
        return self.model.design.formula.terms.text

    def eval(self, state: Any, data: Any) -> Array:
        """A row that needs an aliased column is NaN."""
        design, fit = self.model.design, self.model.solution.fit
        formula = replace(design.formula, offset=None)  # one that was an array has no new values
        x = replace(design, formula=formula).new_rows(Table.of_frame(data, "exog"))[0]
        return np.where(fit.can_predict(x)[:, None], x[:, fit.kept], np.nan)


class _RDesignInfo(patsy.DesignInfo):  # type: ignore[misc]
    """patsy's description of a design, with R's terms. One that is wholly aliased is left out."""

    def __init__(self, model: Model) -> None:
        self.model, columns, kept = model, _DesignFactor(model), model.solution.fit.kept
        names = _distinct([model.names[j] for j in kept])
        whole = [patsy.SubtermInfo([columns], {}, model.rank)]
        found = {columns: patsy.FactorInfo(columns, "numerical", None, model.rank)}
        super().__init__(names, found, OrderedDict({patsy.Term([columns]): whole}))
        # The first term builds all the columns. The slices say which belong to each.
        self.term_codings, self.term_slices, start = OrderedDict(), OrderedDict(), 0
        for variables, own in itertools.groupby(model.column_terms[j] for j in kept):
            term, stop = patsy.Term(map(patsy.LookupFactor, variables)), start + len(list(own))
            self.term_codings[term] = [] if start else whole
            self.term_slices[term], start = slice(start, stop), stop
        self.term_name_slices = OrderedDict((t.name(), s) for t, s in self.term_slices.items())

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.model,)


def _distinct(names: list[str]) -> list[str]:
    """R lets a column `x1` and level 1 of a factor `x` share a name, but patsy does not."""
    earlier = pd.Series(names).groupby(names).cumcount() if names else []
    return [f"{name}.{n}" if n else name for name, n in zip(names, earlier, strict=True)]


class _FormulaData(PandasData):  # type: ignore[misc]
    """Pickles with its design, which statsmodels would drop and ask patsy to parse again."""

    def __getstate__(self) -> dict[str, Any]:
        return dict(vars(self))


# Offsets. statsmodels' formulas have none, so it would predict new rows without them.


def _offsets(result: Any, exog: Any, transform: bool) -> Any:
    """The offsets of the rows to predict. A plain design matrix has none."""
    model = result.model.data.design_info.model
    if exog is None:
        return model.problem.offset[model.used]
    if not transform:
        return 0.0
    rows = exog.to_frame().T.infer_objects() if isinstance(exog, pd.Series) else exog
    return model.design.new_rows(Table.of_frame(rows, "exog"))[1]


class _OffsetGLMResults(generalized.GLMResults):  # type: ignore[misc]
    def predict(self, exog: Any = None, transform: bool = True, **options: Any) -> Any:
        if options.get("offset") is None:
            options["offset"] = _offsets(self, exog, transform)
        return super().predict(exog, transform, **options)

    def get_prediction(self, exog: Any = None, *, transform: bool = True, **options: Any) -> Any:
        if options.get("offset") is None:
            options["offset"] = _offsets(self, exog, transform)
        return super().get_prediction(exog, transform=transform, **options)


class _OffsetWLSResults(linear.RegressionResults):  # type: ignore[misc]
    """The model's response is less the offset, which predictions get back."""

    @property
    def fittedvalues(self) -> Any:
        return self.predict()

    def predict(self, exog: Any = None, transform: bool = True) -> Any:
        return super().predict(exog, transform) + _offsets(self, exog, transform)

    def get_prediction(self, exog: Any = None, transform: bool = True, **options: Any) -> Any:
        prediction = super().get_prediction(exog, transform, **options)
        prediction.predicted = prediction.predicted + _offsets(self, exog, transform)
        return prediction


class _OffsetOLSResults(_OffsetWLSResults, linear.OLSResults):  # type: ignore[misc]
    pass
