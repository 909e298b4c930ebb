"""A fit of ours as a statsmodels result, for the inference that statsmodels offers."""

from typing import Any

import numpy as np
import pandas as pd

from pyboot.models.model import Model


def as_statsmodels(model: Model, is_glm: bool) -> Any:
    from statsmodels.genmod.generalized_linear_model import GLM
    from statsmodels.regression.linear_model import OLS, WLS

    # statsmodels would count rows of no weight among the degrees of freedom.
    problem, family, kept = model.problem, model.family, model.solution.fit.kept
    rows = np.flatnonzero(problem.prior)
    index = model.design.index[rows]
    weights, offset = (None if v is None else v[rows] for v in (problem.weights, problem.offset))
    x = pd.DataFrame(problem.x[np.ix_(rows, kept)], index, np.array(model.names)[kept])
    y = pd.Series(problem.y[rows], index, name=model.design.formula.terms.response.text)
    if not is_glm:
        y = y if offset is None else y - offset
        return (OLS(y, x) if weights is None else WLS(y, x, weights)).fit("qr")
    theirs = GLM(y, x, family.sm, offset=offset, var_weights=weights)
    scale = "X2" if family.has_dispersion else None
    start = model.solution.coef[kept]
    return theirs.fit(start, scale=scale, use_t=family.has_dispersion, wls_method="qr")
