"""The result of `boot`, `tsboot` and `censboot`: what a user can do with the replicates."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from pyboot.bootstrap.intervals.limits import Percentile, widened
from pyboot.bootstrap.intervals.options import IntervalOptions
from pyboot.bootstrap.intervals.summary import BootSummary, summary_of
from pyboot.bootstrap.intervals.terms import Mapper, Scale, Term
from pyboot.bootstrap.replicates import Replicates
from pyboot.bootstrap.run import Run, keeping_finished
from pyboot.bootstrap.statistics.derived import Derived, NewPredictions, derived
from pyboot.checks import fraction, position_of, warn, whole
from pyboot.display import Part, number, plot_replicates
from pyboot.engine import reduced
from pyboot.spelling import python_spelling


@dataclass(frozen=True, repr=False, eq=False)
class Bootstrap(Replicates):
    """The replicates of a statistic.

    Attributes
    ----------
    t0 : numpy.ndarray
        The k values on the original data.
    t : numpy.ndarray
        R x k. A coefficient is NaN where a resample cannot estimate it, and infinite where a
        separated fit lets it run off.
    R : int
    names : list of str
    bias, se : numpy.ndarray
        Over the replicates that are not NaN. They are NaN for a term with an infinite one.
    vcov : pandas.DataFrame
        The covariances of the replicates, each over those that have both terms.
    mc_error : numpy.ndarray
        The Monte Carlo error of `se`: how much it would vary between seeds.
    seed : int or None
        Passed as `rng`, it repeats a result that NumPy drew.
    dropped, failed : int
        Rows with a missing value, and replicates that are not finite or did not converge.
    notes : tuple of str
    """

    # The result that this one was derived from.
    parent: "Bootstrap | None" = None

    def to_frame(self) -> pd.DataFrame:
        """A row for each term, with the columns `term, estimate, bias, se, mc_error`.

        Examples
        --------
        >>> from pyboot import boot
        >>> boot([2, 3, 5, 7, 11], "c(mean(x), sd(x))", 500, rng=1).to_frame().shape
        (2, 5)
        """
        columns = {"term": self.names, "estimate": self.t0, "bias": self.bias, "se": self.se}
        return pd.DataFrame(columns | {"mc_error": self.mc_error})

    @python_spelling
    def summary(
        self,
        type: str | None = None,
        conf: float = 0.95,
        hinv: Mapper | None = None,
        *,
        index: Any = None,
        null: Any = None,
        var_index: Any = None,
    ) -> BootSummary:
        """The table for a report: estimates, standard errors, intervals and their p-values.

        Parameters
        ----------
        type : {"perc", "norm", "basic", "stud", "bca", "wild", "expanded"}, optional
            The interval, which the p-value inverts. The default is that of `boot_pval`.
            Permutations have p-values alone.
        conf : float
        hinv : callable, optional
            Maps the estimates and the limits: ``np.exp`` gives odds ratios. The standard errors
            are then those of the mapped replicates.
        index, null, var_index : optional
            As for `boot_pval`.

        Returns
        -------
        BootSummary

        Examples
        --------
        >>> from pyboot import boot
        >>> from pyboot.datasets import load
        >>> b = boot(load("Weekly"), "Direction ~ Lag2", 999, family="binomial", rng=1)
        >>> b.summary(hinv=np.exp).to_frame().estimate.round(3).tolist()
        [1.24, 1.065]
        """
        options = IntervalOptions(self, index, scale=Scale(hinv=hinv), var_index=var_index)
        return summary_of(options, type, fraction("conf", conf), null)

    def derive(self, statistic: Any) -> "Bootstrap":
        """The bootstrap of a function of these terms. Nothing is drawn or fitted again.

        Parameters
        ----------
        statistic : callable or str
            A function of one replicate's values, which it gets as a Series by term. Or an R
            expression in the terms, with backticks round a name such as `I(x^2)`.

        Returns
        -------
        Bootstrap

        Examples
        --------
        >>> from pyboot import boot
        >>> from pyboot.datasets import load
        >>> b = boot(load("Auto"), "mpg ~ weight + year", 999, rng=1)
        >>> b.derive("c(pounds_per_year = -year / weight)").t0.round(1)
        array([114.2])
        >>> b.derive(lambda k: -k["year"] / k["weight"]).t0.round(1)
        array([114.2])
        """
        return self._derived_with_warning(derived(self.statistic, statistic))

    @python_spelling
    def predict(self, newdata: Any = None, type: str = "link") -> "Bootstrap":
        """The bootstrap of a model's predictions, from the replicates' coefficients.

        Parameters
        ----------
        newdata : data frame, optional
            By default the rows of the fit. The terms are named by the rows' labels.
        type : {"link", "response"}
            The scale of the linear predictor, as in R, or that of the mean.

        Returns
        -------
        Bootstrap

        Examples
        --------
        >>> from pyboot import boot
        >>> from pyboot.datasets import load
        >>> b = boot(load("Auto"), "mpg ~ horsepower", 999, rng=1)
        >>> b.predict({"horsepower": [98, 150]}).t0.round(2)
        array([24.47, 16.26])
        """
        return self._derived_with_warning(NewPredictions(self.statistic, newdata, type))

    def _derived_with_warning(self, statistic: Derived) -> "Bootstrap":
        """The derived result. The user has already been warned of this one's notes."""
        result = self._derived(statistic)
        warn([note for note in result.notes if note not in self.notes])
        return result

    def _derived(self, statistic: Derived) -> "Bootstrap":
        run = replace(self.run, statistic=statistic, values=statistic.of_run(self.run))
        return replace(self, run=run, parent=self)

    def extend(self, R: int) -> "Bootstrap":
        """A new result with `R` more replicates. This one stays as it is.

        Parameters
        ----------
        R : int
            How many to add. Under `rng=` the result is what a larger `R` would have given
            (but for a balanced bootstrap). After `set_seed`, R's stream goes on.

        Returns
        -------
        Bootstrap

        Examples
        --------
        >>> from pyboot import boot
        >>> b = boot([2, 3, 5, 7, 11], "mean(x)", 500, rng=1)
        >>> b.extend(1500).R
        2000
        """
        first = self
        while first.parent is not None:
            first.statistic.check_unchanged(self.units)
            first = first.parent
        with keeping_finished(self._from_run):
            longer = self._from_run(first.run.extended(whole("R", R)))
        warn(longer.notes)
        return longer

    def _from_run(self, run: Run) -> "Bootstrap":
        """This result, from another run of the statistic that was first bootstrapped."""
        if self.parent is None:
            return replace(self, run=run)
        assert isinstance(self.statistic, Derived)
        return self.parent._from_run(run)._derived(self.statistic)

    def plot(self, index: int | str = 0, *, conf: float = 0.95, ax: Any = None) -> Any:
        """Draw a histogram and a normal quantile plot of one term's replicates.

        Parameters
        ----------
        index : int or str
            The term's position or name.
        conf : float
            The level of the percentile interval that is marked beside the estimate.
        ax : pair of matplotlib axes, optional
            Or one, for the histogram alone.

        Returns
        -------
        The axes.

        Examples
        --------
        >>> from pyboot import boot
        >>> histogram, quantiles = boot([2, 3, 5, 7, 11], "mean(x)", 500, rng=1).plot()
        """
        term = position_of("index", index, self.names)
        t, tails = self.t[:, term], [(1 - fraction("conf", conf)) / 2, (1 + conf) / 2]
        limits = Percentile(np.sort(t[~np.isnan(t)]))
        marked = widened(limits, self.t0[term], self.scheme.degrees_of_freedom)
        ends = [marked.limit(tail) for tail in tails if self.scheme.has_intervals]
        return plot_replicates(self.names[term], self.t0[term], t, ends, conf, ax)

    # Printing

    def _report(self) -> list[Part]:
        parts = self._tests() if self.scheme.draws_under_null else [self._errors()]
        return [self.scheme.title, self.run.about(names_scheme=False), *parts]

    def _errors(self) -> pd.DataFrame:
        table = pd.DataFrame({"original": self.t0, "bias": self.bias, "std. error": self.se})
        table["(its MC error)"] = [number(error, 2) for error in self.mc_error]
        return table.set_axis(self.names)

    def _tests(self) -> list[Part]:
        terms = [Term(name, self.t0[j], self.t[:, j], j) for j, name in enumerate(self.names)]
        found = [self.null_test(term) for term in terms]
        p_values = ["not tested" if np.isnan(p.less) else number(p.two_sided, 4) for p in found]
        remarks = dict.fromkeys(f"{p.remark}." for p in found if p.remark)
        table = pd.DataFrame({"original": self.t0, "p-value": p_values}, self.names)
        return [table, "\n".join([self.scheme.test_description(self.statistic), *remarks])]

    def __reduce__(self) -> tuple[Any, ...]:
        return reduced(self)
