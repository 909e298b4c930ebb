"""`lm` and `glm`, and their result, `Fit`, with its predictions."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
import pandas as pd

from pyboot.checks import Array, fraction, one_of, plural, show, warn
from pyboot.data import Table, as_numbers
from pyboot.display import Part, Reported, numbers, plot_fit
from pyboot.formula import build, formula_on
from pyboot.models.families import GAUSSIAN, Family, family_of
from pyboot.models.model import Model
from pyboot.models.originals import lined_up
from pyboot.models.profile import profile_limits
from pyboot.models.sandwich import sandwich
from pyboot.models.summary import FitSummary, title
from pyboot.models.updating import FitCall, simplified, updated
from pyboot.spelling import python_spelling, refuse_unknown

# The coefficients of a fit on the boundary, given as `start`, may overstep it by rounding: by this
# share of the largest linear predictor.
_OVERSTEP = 1e-10
_CACHED_INDEXES = 64  # more models than any one statistic fits


@dataclass(frozen=True, repr=False, eq=False)
class Fit(Reported):
    """A fitted linear or generalized linear model.

    Attributes
    ----------
    coef, se : pandas.Series
        The coefficients under R's names, and their standard errors. A column that
        depends on earlier ones has NaN. One that runs off in separated data is infinite, or NaN
        if its sign is arbitrary. It has no standard error, nor has a fit on the boundary.
    vcov : pandas.DataFrame
    fitted, residuals : pandas.Series
        On the labels of the rows used. A `glm` has deviance residuals, as in R.
    r_squared, deviance, null_deviance, dispersion, loglik, aic, bic : float
        For a `glm`, `r_squared` is the share of the deviance explained.
    nobs, df_residual, dropped : int
        `dropped` counts the rows left out for a missing value.
    sm
        The same fit as a statsmodels formula result, less aliased columns and rows of weight 0.
    """

    model: Model
    is_glm: bool
    is_subset: bool
    _call: FitCall | None = field(default=None, kw_only=True)

    @property
    def notes(self) -> tuple[str, ...]:  # type: ignore[override]
        return self.model.notes

    @property
    def coef(self) -> pd.Series:
        return self._by_term(self.model.solution.limit())

    @property
    def vcov(self) -> pd.DataFrame:
        root = self._covariance_root
        names, values = lined_up(self.model, root.T @ root)
        return pd.DataFrame(values, list(names), list(names))

    @property
    def se(self) -> pd.Series:
        return self._by_term(np.hypot.reduce(self._covariance_root, axis=0, initial=0))

    @property
    def _covariance_root(self) -> Array:
        solution = self.model.solution
        return solution.fit.spread(np.sqrt(self.dispersion) * solution.root)

    @property
    def fitted(self) -> pd.Series:
        return pd.Series(self.model.mu, self.model.design.index, copy=True)

    @property
    def residuals(self) -> pd.Series:
        model = self.model
        values = model.deviance_residuals if self.is_glm else model.problem.y - model.mu
        return pd.Series(values, model.design.index)

    @property
    def nobs(self) -> int:
        return self.model.nobs

    @property
    def dropped(self) -> int:
        return self.model.design.dropped

    @property
    def df_residual(self) -> int:
        return self.model.df_residual

    @property
    def deviance(self) -> float:
        return self.model.deviance

    @property
    def null_deviance(self) -> float:
        return self.model.null_deviance

    @property
    def r_squared(self) -> float:
        return self.model.r_squared

    @property
    def dispersion(self) -> float:
        return self.model.dispersion

    @property
    def aic(self) -> float:
        return self.model.criterion(2)

    @property
    def bic(self) -> float:
        return self.model.criterion(float(np.log(self.nobs)))

    @property
    def loglik(self) -> float:
        return self.model.loglik

    @cached_property
    def sm(self) -> Any:
        from pyboot.models.formula_result import as_statsmodels

        result = as_statsmodels(self.model.expanded(), self.is_glm)
        result._results.pyboot_fit = replace(self)  # which boot and cv_glm take in its place
        return result

    @python_spelling
    def predict(
        self,
        newdata: Any = None,
        type: str = "link",
        *,
        se_fit: bool = False,
        interval: str = "none",
        level: float = 0.95,
        weights: Any = None,
    ) -> pd.Series | pd.DataFrame:
        """Predict for new rows, or for the fit's own.

        Parameters
        ----------
        newdata : data frame, optional
        type : {"link", "response"}
            The scale of the linear predictor, as in R, or that of the mean.
        se_fit : bool
            Add the standard errors.
        interval : {"none", "confidence", "prediction"}
            For a linear model, add an interval at `level` for the mean or for a new response.
        weights : str, number or array, optional
            For a prediction interval, the weights of the new responses. By default they are the
            fit's own column of weights, or 1 if it has none.

        Returns
        -------
        pandas.Series or pandas.DataFrame
            On the index of `newdata`. A row with a missing value gets NaN. With `interval`
            or `se_fit`, a frame of `fit` and those of `lwr, upr, se_fit` that were asked for.

        Examples
        --------
        >>> from pyboot import lm
        >>> from pyboot.datasets import load
        >>> fit = lm("mpg ~ horsepower", load("Auto"))
        >>> fit.predict({"horsepower": [98]})
        0    24.467077
        dtype: float64
        >>> fit.predict({"horsepower": [98]}, interval="prediction")
                 fit        lwr        upr
        0  24.467077  14.809396  34.124758
        """
        on_link = one_of("type", type, ["link", "response"]) == "link"
        one_of("interval", interval, ["none", "confidence", "prediction"])
        if weights is not None and interval != "prediction":
            raise ValueError("weights= goes only with interval='prediction'.")
        model = self.model
        x, eta, index = _own_rows(model) if newdata is None else _new_rows(model, newdata)
        predicted = eta if on_link else model.family.mean(eta)
        if not se_fit and interval == "none":
            return pd.Series(predicted, index, copy=True)
        level, se = fraction("level", level), _link_errors(model, x, eta)
        columns = {"fit": predicted}
        if interval != "none":
            quantile, spread = _t_quantile(model, level), se
            if interval == "prediction":
                with np.errstate(divide="ignore"):
                    noise = model.dispersion / self._new_weights(newdata, weights)
                spread = np.sqrt(se**2 + noise)
            half = quantile * spread
            columns |= {"lwr": eta - half, "upr": eta + half}
        if se_fit:  # on the scale of the mean, by the delta method
            columns["se_fit"] = se if on_link else se * abs(model.family.slope(eta))
        return pd.DataFrame(columns, index)

    def _new_weights(self, newdata: Any, given: Any) -> Array | float:
        design = self.model.design
        if given is None and (newdata is None or design.formula.weights is None):
            return 1.0 if design.weights is None else design.weights
        if given is None and design.formula.weights:
            given = design.formula.weights.name
            if given not in Table.of_frame(newdata, "newdata"):
                raise ValueError("A prediction interval needs the new rows' weights, as weights=.")
        table = self._table_for(given) if newdata is None else Table.of_frame(newdata, "newdata")
        if np.ndim(given) == 0 and not isinstance(given, str):
            given = np.full(len(table), given)
        values = as_numbers("weights", table.value("weights", given))
        if (values < 0).any():
            raise ValueError("weights cannot be negative.")
        return values[design.positions] if newdata is None else values

    @python_spelling
    def confint(self, level: float = 0.95) -> pd.DataFrame:
        """The coefficients' t intervals for a linear model, and otherwise their profile ones.

        Examples
        --------
        >>> from pyboot import lm
        >>> from pyboot.datasets import load
        >>> lm("mpg ~ horsepower", load("Auto")).confint()
                         2.5 %     97.5 %
        (Intercept)  38.525212  41.346510
        horsepower   -0.170517  -0.145172
        """
        level, model = fraction("level", level), self.model
        if model.family.is_linear:
            half = _t_quantile(model, level) * self.se
            limits = [self.coef - half, self.coef + half]
        else:
            limits = list(map(self._by_term, profile_limits(model, level).T))
        labels = (f"{50 + sign * 50 * level:.6g} %" for sign in (-1, 1))
        return pd.DataFrame(dict(zip(labels, limits, strict=True)))

    @python_spelling
    def summary(self, *, vcov: str | None = None, cluster: Any = None) -> FitSummary:
        """R's summary: the coefficients with their errors and tests, and the fit's measures.

        Parameters
        ----------
        vcov : {"HC0", "HC1", "HC2", "HC3"}, optional
            Standard errors that allow for unequal variances, as `sandwich::vcovHC` gives.
        cluster : str or array, optional
            Standard errors that allow for clusters, as `sandwich::vcovCL` gives: by default HC1
            for `lm` and HC0 for `glm`. The p-values allow for few and unequal clusters, where
            these errors are too small and noisy.

        Examples
        --------
        >>> from pyboot import lm
        >>> from pyboot.datasets import load
        >>> lm("mpg ~ horsepower", load("Auto")).summary().coefficients.iloc[:, :3]
                      Estimate  Std. Error    t value
        (Intercept)  39.935861    0.717499  55.659841
        horsepower   -0.157845    0.006446 -24.489135
        """
        model, clusters = self.model, None
        if vcov is None and cluster is None:
            return FitSummary(model, self.is_glm, self.coef, self.se, self.notes)
        if cluster is not None:
            rows = model.design.positions[model.used]
            clusters = self._table_for(cluster).groups("cluster", cluster, rows).codes
        robust = sandwich(model, self.is_glm, vcov, clusters)
        se = self._by_term(robust.se)
        return FitSummary(model, self.is_glm, self.coef, se, self.notes, robust)

    def update(self, formula: str = ". ~ .", **changes: Any) -> "Fit":
        """Fit again, with a changed formula or other arguments.

        Parameters
        ----------
        formula : str
            A dot stands for the old response on the left, and for the old terms on the right.
            Those keep the values of their variables, and a new term reads the caller's.
        **changes
            New values of `data`, `subset`, `weights` or `offset`, and for a `glm`, of `family`,
            `link` or `start`. The others stay, except `start`.

        Examples
        --------
        >>> from pyboot import lm
        >>> from pyboot.datasets import load
        >>> fit = lm("mpg ~ weight * year", load("Auto"))
        >>> list(fit.update("log(.) ~ . - weight:year").coef.index)
        ['(Intercept)', 'weight', 'year']
        """
        known = ["data", "subset", "weights", "offset"] + ["family", "link", "start"] * self.is_glm
        refuse_unknown("update", changes, known)
        call, old, family = self._arguments(), self.model.design.formula, self.model.family
        if "family" in changes:
            family = family_of(changes["family"], changes.get("link"))
        elif "link" in changes:
            raise ValueError("link= needs family= beside it.")
        given = call.per_row()
        if "data" not in changes:
            given["data"] = self._table()
        elif tied := [k for k in given.keys() - changes if not isinstance(given[k], str | None)]:
            raise ValueError(f"The fit's {tied[0]} is for the old rows. With data=, pass it anew.")
        given |= {key: value for key, value in changes.items() if key not in ("family", "link")}
        given["data"] = table = Table.of_frame(given["data"])
        terms, variables = updated(old, formula, table)
        return _fit(
            simplified(terms), family=family, is_glm=self.is_glm, variables=variables, **given
        )

    def plot(self, *, ax: Any = None) -> Any:
        """Draw the four panels of R's `plot` of a fit.

        They show the residuals against the linear predictor, their normal quantiles, their spread,
        and their leverages. A `glm` has Pearson residuals, but deviance residuals for quantiles.

        Parameters
        ----------
        ax : four matplotlib axes, optional

        Returns
        -------
        The axes.

        Examples
        --------
        >>> from pyboot import lm
        >>> from pyboot.datasets import load
        >>> axes = lm("mpg ~ horsepower", load("Auto")).plot()
        """
        model = self.model
        columns = {
            "eta": model.eta[model.used],
            "residual": model.pearson_residuals[model.used],
            "rp": model.standardized(model.pearson_residuals),
            "rd": model.standardized(model.deviance_residuals),
            "h": model.leverages,
        }
        table = pd.DataFrame(columns, model.design.index[model.used])
        return plot_fit(table, model.rank, self.is_glm, ax)

    def _arguments(self) -> FitCall:
        if self._call is None:
            raise ValueError("Only a fit that lm or glm returned has data of its own.")
        return self._call

    def _table_for(self, values: Any) -> Table:
        """The data if `values` name a column. An array needs only their row labels."""
        index = self.model.design.formula.scope.index
        return self._table() if isinstance(values, str) else Table(pd.DataFrame(index=index))

    def _table(self) -> Table:
        return self._arguments().table(self.model)

    def to_frame(self) -> pd.DataFrame:
        """The coefficient table, with the columns `term, estimate, se, statistic, p_value`."""
        return self.summary().to_frame()

    def _by_term(self, values: Array) -> pd.Series:
        names, values = lined_up(self.model, values)
        return pd.Series(values, _index(names).view(), copy=False)

    def _report(self) -> list[Part]:
        model = self.model
        table = pd.DataFrame({"Coefficient": numbers(model.solution.limit())}, model.names)
        return [title(model, self.is_glm), model.description, table]

    def __getstate__(self) -> dict[str, Any]:
        return {key: value for key, value in vars(self).items() if key != "sm"}


@python_spelling
def lm(formula: str, data: Any, subset: Any = None, weights: Any = None, offset: Any = None) -> Fit:
    """Fit a linear model.

    Parameters
    ----------
    formula : str
        In R's dialect or patsy's. It sees the columns of `data`, then the caller's variables.
    data : data frame
        Of pandas, polars or pyarrow, or a dict of columns. Rows with a missing value in the
        model's variables are dropped and counted.
    subset : array, optional
        Positions from 0 (repeats are allowed) or a mask. As in R, it applies after the terms
        are built on all rows.
    weights, offset : str or array, optional
        A column's name, or a value for each row.

    Returns
    -------
    Fit

    Examples
    --------
    >>> from pyboot.datasets import load
    >>> lm("mpg ~ horsepower + I(horsepower^2)", load("Auto")).coef
    (Intercept)        56.900100
    horsepower         -0.466190
    I(horsepower^2)     0.001231
    dtype: float64
    """
    return _fit(formula, data, GAUSSIAN, subset, weights, offset, is_glm=False)


@python_spelling
def glm(
    formula: str,
    data: Any,
    family: Any = "gaussian",
    link: str | None = None,
    subset: Any = None,
    weights: Any = None,
    offset: Any = None,
    *,
    start: Any = None,
) -> Fit:
    """Fit a generalized linear model.

    Parameters
    ----------
    formula, data, subset, weights, offset
        As for `lm`. A binomial response is 0 and 1, logical, two labels (the second is the
        success), ``cbind(successes, failures)``, or proportions with the trials as `weights`.
    family : str or statsmodels family
        "gaussian", "binomial", "poisson", "Gamma", "inverse.gaussian", "quasibinomial",
        "quasipoisson", or R's call as text: ``'quasi(link = "log", variance = "mu^2")'``.
    link : str, optional
        "identity", "log", "inverse", "sqrt", "1/mu^2", "logit", "probit", "cloglog" or "cauchit".
    start : array, pandas.Series or dict, optional
        Coefficients to begin from, in order or by name. They matter only where the likelihood
        has several optima. Refits by `boot` and `cv_glm` begin there too.

    Returns
    -------
    Fit

    Examples
    --------
    >>> from pyboot.datasets import load
    >>> glm("default ~ balance", load("Default"), family="binomial").coef
    (Intercept)   -10.651331
    balance         0.005499
    dtype: float64
    """
    family = family_of(family, link)
    return _fit(formula, data, family, subset, weights, offset, is_glm=True, start=start)


# The arguments of `lm` and `glm`


def _fit(
    formula: str,
    data: Any,
    family: Family,
    subset: Any,
    weights: Any,
    offset: Any,
    is_glm: bool,
    start: Any = None,
    variables: Mapping[str, Any] = {},
) -> Fit:
    table = Table.of_frame(data)
    rows = None if subset is None else _positions(subset, table)
    bound = formula_on(formula, table, weights, offset, variables)
    model = Model(build(bound, rows), family)
    if start is not None:
        model = replace(model, start=_named_start(start, list(model.names)))
        _check_start(model)
    warn(model.notes)
    # The formula has its own copy of an array, which the caller cannot change.
    weights, offset = (
        bound.scope.columns[node.name] if node and not isinstance(given, str) else given
        for node, given in ((bound.weights, weights), (bound.offset, offset))
    )
    return Fit(model, is_glm, subset is not None, _call=FitCall(table.data, rows, weights, offset))


def _named_start(start: Any, names: list[str]) -> dict[str, float]:
    """Starting values. NaN counts as 0, so that a fit's `coef` will do."""
    is_named = isinstance(start, Mapping) or (
        isinstance(start, pd.Series) and not pd.api.types.is_integer_dtype(start.index)
    )
    if is_named and set(start.keys()) == set(names):
        start, is_named = [start[name] for name in names], False
    values = np.atleast_1d(np.asarray(None if is_named else start))
    if values.dtype.kind not in "iuf" or values.shape != (len(names),) or np.isinf(values).any():
        raise ValueError(
            f"start must have a finite number for each of {show(names)}, not {show(start)}."
        )
    return dict(zip(names, np.nan_to_num(values).tolist(), strict=True))


def _check_start(model: Model) -> None:
    eta = model.problem.start
    assert eta is not None
    slack = _OVERSTEP * abs(eta[model.used]).max()
    if (wrong := model.used & (abs(eta - model.family.clipped(eta)) > slack)).any():
        raise ValueError(
            f"start gives row {show(model.design.index[wrong.argmax()])} a mean that "
            f"{model.family} cannot have. Leave it out, and a possible start is found."
        )


def _positions(subset: Any, table: Table) -> Array:
    rows = subset if isinstance(subset, np.ndarray) else _subset_array(subset)
    if rows.dtype.kind == "b":
        table.per_row("subset", subset)
        return np.flatnonzero(rows)
    if rows.dtype.kind not in "iu" or rows.ndim != 1 or not len(rows):
        raise ValueError(f"subset must be positions or a mask of the rows, not {show(subset)}.")
    if rows.min() < 0 or rows.max() >= len(table):
        wrong = rows.min() if rows.min() < 0 else rows.max()
        raise ValueError(
            f"subset has {wrong}, but positions run from 0 to {len(table) - 1}. "
            "To leave rows out, as R's negative positions do, pass a mask."
        )
    if isinstance(subset, pd.Index) and not table.index[rows].equals(subset):
        raise ValueError(
            "subset takes positions, not row labels. Pass data.index.get_indexer(labels)."
        )
    return rows.astype(np.intp)


def _subset_array(subset: Any) -> Array:
    if pd.api.types.is_bool_dtype(getattr(subset, "dtype", None)):
        return pd.Series(subset).fillna(False).to_numpy(dtype=bool)
    return np.asarray(subset)


# Predictions and labels


def _own_rows(model: Model) -> tuple[Array, Array, pd.Index]:
    """The design, linear predictor and labels of the model's rows."""
    x, eta = model.problem.x, model.eta
    if model.aliased and not model.used.all():  # a row of weight 0 counts as a new row
        eta = np.where(_can_predict(model, x), eta, np.nan)
    return x, eta, model.design.index


def _new_rows(model: Model, newdata: Any) -> tuple[Array, Array, pd.Index]:
    table = Table.of_frame(newdata, "newdata")
    x, offset = model.design.new_rows(table, compact=model.is_absorbed)
    eta = np.where(_can_predict(model, x), model.solution.linear(x) + offset, np.nan)
    return x, model.onto_boundary(eta), table.index


def _can_predict(model: Model, x: Array) -> Array:
    """Whether each row's prediction is estimable, with a warning if not."""
    known = model.solution.fit.can_predict(x)
    if not known.all():
        rows, lost = plural(int((~known).sum()), "row"), ", ".join(model.aliased)
        warn([f"{rows} got NaN for needing {lost}, which the fit could not estimate."])
    return known


def _link_errors(model: Model, x: Array, eta: Array) -> Array:
    """The standard errors of a linear predictor; NaN where it uses a coefficient that has none."""
    fit, unknown = model.solution.fit, np.isnan(eta)
    if (lacks_error := np.isnan(model.solution.root).any(axis=0)).any():
        unknown |= x[:, fit.kept[lacks_error]].any(axis=1)
    return np.where(unknown, np.nan, fit.lengths(x) * np.sqrt(model.dispersion))


def _t_quantile(model: Model, level: float) -> float:
    """The half-width of an interval in standard errors, which is exact for a linear model only."""
    from scipy import stats

    if not model.family.is_linear:
        raise ValueError(
            f"interval= is for linear models. For the {model.family} family, use boot_ci, "
            "or Wald's intervals from fit.sm."
        )
    return float(stats.t.ppf((1 + level) / 2, model.df_residual))


@lru_cache(maxsize=_CACHED_INDEXES)
def _index(names: tuple[str, ...]) -> pd.Index:
    """Making an index costs a good part of a small fit, which a statistic repeats many times."""
    return pd.Index(names, dtype=object)
