"""`anova`: tests of a fit's terms in turn, or of nested fits."""

import itertools
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from pyboot.checks import one_of, show, warn
from pyboot.display import Part, Reported, numbers
from pyboot.models.cold_fit import solve
from pyboot.models.fit import Fit
from pyboot.models.model import Model
from pyboot.models.problem import Status
from pyboot.models.summary import p_value_text, stars
from pyboot.spelling import python_spelling

_SAME = 1e-10  # responses and weights that differ by less than this share differ by rounding
_NESTED = 1e-7  # as for an aliased column: the share of its length that others may leave
_HEADINGS = {"df_residual": "Resid. Df", "df": "Df", "mean_sq": "Mean Sq", "sum_sq": "Sum Sq"}
_HEADINGS |= {"rss": "RSS", "deviance": "Deviance", "residual_deviance": "Resid. Dev"}


@dataclass(frozen=True, repr=False, eq=False)
class Anova(Reported):
    """An analysis of variance or of deviance. `to_frame()` has the table.

    Attributes
    ----------
    test : {"F", "Chisq"}
    notes : tuple of str
    """

    test: str
    notes: tuple[str, ...]
    _table: pd.DataFrame
    _about: str

    def to_frame(self) -> pd.DataFrame:
        """R's rows, with the columns `term` (or `model`), `df`, ..., `statistic, p_value`.

        Between them, one `lm` has `sum_sq, mean_sq`; several have `sum_sq, df_residual, rss`;
        and a `glm` has `deviance, df_residual, residual_deviance`.
        """
        return self._table.reset_index()

    def _report(self) -> list[Part]:
        table = self._table
        cells = {_HEADINGS[c]: numbers(table[c], 5) for c in table.columns[:-2]}
        cells |= {
            self.test: numbers(table.statistic, 5),
            f"Pr(>{self.test[:3]})": list(map(p_value_text, table.p_value)),
            "": list(map(stars, table.p_value)),
        }
        kind = "DEVIANCE" if "deviance" in table else "VARIANCE"
        labels = table.index if table.index.name == "term" else range(1, len(table) + 1)
        shown = pd.DataFrame(cells, list(labels)).replace("NaN", "")
        return [f"ANALYSIS OF {kind}", self._about, shown]


@python_spelling
def anova(*fits: Fit, test: str | None = None) -> Anova:
    """Test a fit's terms, each after those before it, or each of several fits against the previous.

    Parameters
    ----------
    *fits : Fit
        From `lm` or `glm`. Several must have the same rows, response, weights and family, and of
        two neighbours, one must be nested in the other.
    test : {"F", "Chisq", "LRT"}, optional
        By default "F" where the dispersion is estimated, and otherwise "Chisq", the
        likelihood-ratio test. The dispersion is that of the largest fit.

    Returns
    -------
    Anova

    Examples
    --------
    >>> from pyboot import lm
    >>> from pyboot.datasets import load
    >>> line = lm("mpg ~ horsepower", load("Auto"))
    >>> anova(line, line.update(". ~ . + I(horsepower^2)")).to_frame().statistic.round(2).tolist()
    [nan, 101.61]
    """
    if not fits or not all(isinstance(fit, Fit) for fit in fits):
        wrong = next((fit for fit in fits if not isinstance(fit, Fit)), None)
        raise TypeError(f"anova takes fits from pyboot's lm or glm, not {show(wrong)}.")
    models = [fit.model for fit in fits]
    _check_comparable(models)
    largest = min(models, key=lambda model: model.df_residual)
    test, is_glm = _chosen_test(test, largest), any(fit.is_glm for fit in fits)
    if len(fits) > 1:
        table = _deviance_by_model(models)
        about = "\n".join(f"Model {i}: {text}" for i, text in enumerate(table.index, 1))
        if not is_glm:
            table = table.rename(columns={"deviance": "sum_sq", "residual_deviance": "rss"})
    else:
        table = _deviance_by_term(largest) if is_glm else _variance_by_term(fits[0])
        about = f"{largest.description}\nEach term is tested after those above it."
    notes = tuple(dict.fromkeys(note for fit in fits for note in fit.summary().notes))
    return Anova(test, notes, _with_tests(table, test, largest), about)


def _chosen_test(test: str | None, model: Model) -> str:
    if model.solution.on_boundary:
        raise ValueError("The fit lies on the boundary, where these tests have no meaning.")
    if test is None:
        return "F" if model.family.has_dispersion else "Chisq"
    if one_of("test", test, ["F", "Chisq", "LRT"]) == "F" and not model.family.has_dispersion:
        raise ValueError(
            f"test='F' needs an estimated dispersion, and the {model.family.name} family has none. "
            "Use test='Chisq', or the quasi family."
        )
    return "F" if test == "F" else "Chisq"


def _with_tests(table: pd.DataFrame, test: str, largest: Model) -> pd.DataFrame:
    """statsmodels' anova_lm would take each row's own residual degrees of freedom, unlike R."""
    from scipy import stats

    df = table.df.where((table.df != 0) & (table.index != "Residuals"))
    change = table.deviance if "deviance" in table else table.sum_sq
    chi_square = (change * np.sign(df)).clip(lower=0) / largest.dispersion
    if test == "Chisq":
        return table.assign(statistic=chi_square, p_value=stats.chi2.sf(chi_square, abs(df)))
    ratio = chi_square / abs(df)
    return table.assign(statistic=ratio, p_value=stats.f.sf(ratio, abs(df), largest.df_residual))


def _variance_by_term(fit: Fit) -> pd.DataFrame:
    from statsmodels.stats.anova import anova_lm

    with np.errstate(all="ignore"):
        table = anova_lm(fit.sm)[["df", "sum_sq", "mean_sq"]]
    return table.set_axis(pd.Index([*table.index[:-1], "Residuals"], name="term"))


def _deviance_by_term(model: Model) -> pd.DataFrame:
    problem, terms = model.problem, model.design.formula.terms.terms
    deviances, ranks = [model.null_deviance], [int(problem.intercept)]
    ends = {term: j + 1 for j, term in enumerate(model.column_terms)}
    for term in terms:
        x = problem.x[:, : ends.get(term, 0)]
        if x.shape[1] <= ranks[-1]:  # a factor of one level has no column
            deviances, ranks = [*deviances, deviances[-1]], [*ranks, ranks[-1]]
            continue
        solution = model.solution if x.size == problem.x.size else solve(replace(problem, x=x))
        if solution.status == Status.UNCONVERGED:
            warn([f"The fit up to {':'.join(term)} did not converge."])
        deviances.append(model.deviance_at(problem.shifted(solution.linear(x))))
        ranks.append(len(solution.fit.kept))
    index = pd.Index(["NULL", *map(":".join, terms)], name="term")
    return _changes(deviances, [model.nobs - rank for rank in ranks], index)


def _deviance_by_model(models: list[Model]) -> pd.DataFrame:
    index = pd.Index([model.design.formula.terms.text for model in models], name="model")
    return _changes([m.deviance for m in models], [m.df_residual for m in models], index)


def _changes(deviances: list[float], dfs: list[int], index: pd.Index) -> pd.DataFrame:
    left = pd.DataFrame({"df_residual": dfs, "residual_deviance": deviances}, index)
    changes = 0 - left.diff().set_axis(["df", "deviance"], axis=1)
    return changes.assign(**{name: column.to_numpy() for name, column in left.items()})


# Which fits can be compared


def _check_comparable(models: list[Model]) -> None:
    for i, (one, other) in enumerate(itertools.pairwise(models), 1):
        if why := _why_incomparable(one, other):
            raise ValueError(f"Models {i} and {i + 1} cannot be compared: {why}.")


def _why_incomparable(one: Model, other: Model) -> str:
    if one.nobs != other.nobs:
        return (
            f"they have {one.nobs:,} and {other.nobs:,} rows. If some were dropped for a missing "
            "value, fit both to the rows that are complete for both"
        )
    if str(one.family) != str(other.family):
        return f"their families are {one.family} and {other.family}"
    # Fits differ in which rows of weight 0 they keep, as when one has a level of its own.
    problems = one.problem.weighted_rows(), other.problem.weighted_rows()
    for what, name in {"responses": "y", "weights": "prior"}.items():
        first, second = (getattr(problem, name) for problem in problems)
        if not np.allclose(first, second, rtol=_SAME, atol=0):
            return f"they have different rows or {what}"
    deviance = problems[0].prior @ other.family.deviances(problems[0].y, one.mu[one.used])
    if not np.isclose(deviance, one.deviance, rtol=_NESTED, atol=0):
        return "their families have different parameters"
    if not _is_nested(*sorted((one, other), key=lambda model: model.rank)):
        return "neither is nested in the other. Compare them by aic, bic or cv_glm"
    return ""


def _is_nested(small: Model, large: Model) -> bool:
    """Whether the large model can give every linear predictor that the small one can."""
    inner, outer = small.problem.weighted_rows(), large.problem.weighted_rows()
    offsets = np.array([inner.offsets, outer.offsets])
    # Predictors in the small model's own basis, where a column's mean hides nothing.
    fit = small.solution.fit
    needed = np.column_stack([fit.centred(inner.x) @ fit.inverse, offsets[0] - offsets[1]])
    q = np.linalg.qr(large.solution.fit.centred(outer.x)).Q
    left = np.linalg.norm(needed - q @ (q.T @ needed), axis=0)
    size = np.linalg.norm(needed, axis=0)
    size[-1] = np.linalg.norm(offsets, axis=1).max()
    return bool((left <= _NESTED * size).all())
