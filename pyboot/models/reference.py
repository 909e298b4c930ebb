"""A fit of ours as a statsmodels result, for the inference that statsmodels offers.

statsmodels finds a rank and a pseudo-inverse by cutting off small singular values, which
depend on the columns' units. So it is given ours.
"""

from typing import Any

import numpy as np
import pandas as pd

from pyboot.checks import Array
from pyboot.models.basis import Basis
from pyboot.models.model import Model


def as_statsmodels(model: Model, is_glm: bool) -> Any:
    from statsmodels.genmod.generalized_linear_model import GLM

    if model.solution.on_boundary:
        raise ValueError(
            "The fit lies on the boundary, where statsmodels' standard errors and tests have "
            "no meaning. Choose another link."
        )
    # statsmodels would count rows of no weight among the degrees of freedom.
    problem, family, kept = model.problem, model.family, model.solution.fit.kept
    rows = np.flatnonzero(problem.prior)
    index = model.design.index[rows]
    weights, offset = (None if v is None else v[rows] for v in (problem.weights, problem.offset))
    x = pd.DataFrame(problem.x[np.ix_(rows, kept)], index, np.array(model.names)[kept])
    y = pd.Series(problem.y[rows], index, name=model.design.formula.terms.response.text)
    if not is_glm:
        return _linear(model, rows, x, y if offset is None else y - offset)
    theirs = GLM(y, x, family.sm, offset=offset, var_weights=weights)
    theirs.df_model, theirs.df_resid = len(kept) - 1, model.df_residual
    scale = "X2" if family.has_dispersion else None
    start = model.solution.coef[kept]
    return theirs.fit(start, scale=scale, use_t=family.has_dispersion, wls_method="qr")


def _linear(model: Model, rows: Array, x: pd.DataFrame, y: pd.Series) -> Any:
    from statsmodels.regression import linear_model as linear

    fit, weights = model.solution.fit, model.problem.prior[rows]
    if model.problem.weights is None:
        theirs, results = linear.OLS(y, x), linear.OLSResults
    else:
        theirs, results = linear.WLS(y, x, weights), linear.RegressionResults
    basis = Basis(model.problem.x[rows], fit, weights)
    theirs.rank = basis.rank
    theirs.pinv_wexog = basis.to_coef.T @ (basis.q * np.sqrt(weights))
    theirs.normalized_cov_params = basis.to_coef.T @ basis.to_coef
    result = results(theirs, model.solution.coef[fit.kept], theirs.normalized_cov_params)
    return linear.RegressionResultsWrapper(result)
