"""`confusion_matrix`: predicted against true classes, with caret's statistics."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from pyboot.checks import Array, must_fit, one_of, plural, show, warn
from pyboot.data import Factor, Table, as_factor, collation_key, from_foreign, label, read
from pyboot.display import Part, Reported, facts, number
from pyboot.engine import kappa
from pyboot.spelling import python_spelling
from pyboot.training.inputs import is_whole, plain_levels
from pyboot.training.result import Training

# The tests and the printout hold about this many arrays of the table's size.
_TABLES_AT_ONCE = 4
# A table of more classes cannot be read in a printout.
_MOST_PRINTED = 100
# caret computes these for each class, and does not print them.
_UNPRINTED = ["Precision", "Recall", "F1"]


@python_spelling
def confusion_matrix(data: Any, reference: Any = None, positive: Any = None) -> "Confusion":
    """Count predicted against true classes, with caret's statistics.

    Parameters
    ----------
    data : array, or a result of `train`
        The predicted classes. As in caret, and unlike scikit-learn, they come first. A result
        of `train` gives its chosen candidate's held-out predictions, over all the splits.
    reference : array
        The true classes. Pairs with a missing value are dropped and counted.
    positive : optional
        Of two classes, the one that sensitivity is about. By default it is the first.

    Returns
    -------
    Confusion

    Examples
    --------
    >>> found = confusion_matrix(["a", "b", "a", "a", "b"], ["a", "b", "b", "a", "a"])
    >>> found.table
    Reference   a  b
    Prediction
    a           2  1
    b           1  1
    >>> found.accuracy, found.specificity
    (0.6, 0.5)
    """
    is_resampled = isinstance(data, Training)
    if is_resampled:
        data, reference = _held_out(data, reference)
    predicted, true = _on_same_levels(*_columns(data, reference))
    known, levels = (predicted.codes >= 0) & (true.codes >= 0), plain_levels(true)
    must_fit(
        f"A confusion matrix of {len(levels):,} classes, with its statistics,",
        _TABLES_AT_ONCE * 8 * len(levels) ** 2,
        "If the labels are identifiers or measurements, group them into classes first.",
    )
    cells = (predicted.codes * len(levels) + true.codes)[known]
    counts = np.bincount(cells, minlength=len(levels) ** 2).reshape(len(levels), -1)
    axes = (pd.Index(levels, name=name) for name in ("Prediction", "Reference"))
    dropped = int((~known).sum())
    notes = (f"Dropped {plural(dropped, 'row')} with a missing class.",) if dropped else ()
    positive = _positive(positive, levels)
    warn(notes)
    return Confusion(pd.DataFrame(counts, *axes), positive, dropped, notes, is_resampled)


def _held_out(fit: Training, reference: Any) -> tuple[pd.Series, pd.Series]:
    if reference is not None:
        raise ValueError("reference cannot go with a result of train. Pass fit.predict(newdata).")
    if not fit.levels:
        raise ValueError("confusion_matrix needs classes, but this fit predicts numbers.")
    frame = fit.best_pred
    return frame.iloc[:, 0], frame.iloc[:, 1]


def _columns(data: Any, reference: Any) -> tuple[Factor, Factor]:
    data, reference = from_foreign(data), from_foreign(reference)
    for name, given in (("data", data), ("reference", reference)):
        if np.ndim(given) != 1 or not len(given):
            raise ValueError(f"{name} must be one column of classes, not {show(given)}.")
    if len(data) != len(reference):
        raise ValueError(f"data has {len(data):,} values, but reference has {len(reference):,}.")
    if isinstance(data, pd.Series):
        reference = Table(data).per_row("reference", reference)
    return _classes("data", data), _classes("reference", reference)


def _classes(argument: str, given: Any) -> Factor:
    value = read(given, argument)
    if not isinstance(value, Factor) and not is_whole(value):
        raise ValueError(f"{argument} must be classes, not fractions such as probabilities.")
    return as_factor(value)


def _on_same_levels(predicted: Factor, true: Factor) -> tuple[Factor, Factor]:
    """The levels are the reference's, unless the predictions declare an order for them all."""
    predicted = _in_terms_of(true, predicted)
    theirs, ours = set(true.labels), set(predicted.labels)
    if not theirs & ours:
        pair = _opposites(predicted, true)
        return predicted.with_levels(pair), true.with_levels(pair)
    if ours > theirs or (ours == theirs and true.is_text):
        return predicted, true.with_levels(predicted.levels)
    levels = [*true.levels, *(level for level in predicted.levels if label(level) not in theirs)]
    return predicted.with_levels(levels), true.with_levels(levels)


def _in_terms_of(true: Factor, predicted: Factor) -> Factor:
    """False and True are 0 and 1, spelled as the reference spells them."""
    if not true.levels or not all(level in (0, 1) for level in (*true.levels, *predicted.levels)):
        return predicted
    kind = bool if isinstance(true.levels[0], bool | np.bool_) else int
    return predicted.recoded(predicted.codes, tuple(map(kind, predicted.levels)))


def _opposites(predicted: Factor, true: Factor) -> list[Any]:
    """The two classes where every prediction is wrong. Other disjoint labels are miscoded."""
    levels = [*predicted.levels, *true.levels]
    texts = [level for level in levels if isinstance(level, str)]
    if len(predicted.levels) == len(true.levels) == 1:
        if not texts:
            return sorted(levels)
        if len({text.strip().casefold() for text in texts}) == 2:
            return sorted(texts, key=collation_key)
    raise ValueError(
        f"data has the classes {show(predicted.labels)}, but reference has {show(true.labels)}."
    )


def _positive(given: Any, levels: tuple[Any, ...]) -> Any:
    if len(levels) < 2:
        raise ValueError(f"confusion_matrix needs two classes, not only {show(levels[0])}.")
    if given is None:
        return levels[0] if len(levels) == 2 else None
    if len(levels) > 2:
        raise ValueError(f"positive={show(given)} needs two classes, but there are {len(levels)}.")
    if isinstance(given, int | np.bool_ | np.integer) and given in levels:
        return levels[levels.index(given)]
    labels = list(map(label, levels))
    return levels[labels.index(one_of("positive", label(given), labels))]


@dataclass(frozen=True, repr=False, eq=False)
class Confusion(Reported):
    """Predicted against true classes.

    Attributes
    ----------
    table : pandas.DataFrame
        A row for each predicted class, and a column for each true one.
    accuracy, kappa : float
    sensitivity, specificity : float or pandas.Series
        Of the `positive` class, or with more than two classes, of each against the rest.
    overall : pandas.Series
        Under caret's names. Resampled predictions are not independent, so they get no
        interval and no tests.
    by_class : pandas.Series or pandas.DataFrame
    positive
        The class that sensitivity is about, or None with more than two.
    dropped : int
    notes : tuple of str
    """

    table: pd.DataFrame
    positive: Any
    dropped: int
    notes: tuple[str, ...]
    _is_resampled: bool

    @property
    def accuracy(self) -> float:
        return float(np.trace(self.table) / self.table.to_numpy().sum())

    @property
    def kappa(self) -> float:
        return float(kappa(self.table.to_numpy()))

    @property
    def sensitivity(self) -> Any:
        return self._rate("Sensitivity")

    @property
    def specificity(self) -> Any:
        return self._rate("Specificity")

    def _rate(self, name: str) -> float | pd.Series:
        return self.by_class[name] if self.positive is None else float(self.by_class[name])

    @property
    def overall(self) -> pd.Series:
        tests = {} if self._is_resampled else _tests(self.table.to_numpy())
        return pd.Series({"Accuracy": self.accuracy, "Kappa": self.kappa} | tests)

    @property
    def by_class(self) -> pd.Series | pd.DataFrame:
        table = self.to_frame()
        if self.positive is None:
            return table
        return table.iloc[table.index.tolist().index(self.positive)]

    def to_frame(self) -> pd.DataFrame:
        """The statistics of each class against the rest."""
        return pd.DataFrame(_rates(self.table.to_numpy()), self.table.index.rename("Class"))

    def _report(self) -> list[Part]:
        title = "Confusion Matrix and Statistics"
        title += " of held-out predictions" if self._is_resampled else ""
        table = self.table.rename_axis(index="Prediction \\ Reference", columns=None)
        overall = facts(_labelled(self.overall))
        if len(table) > _MOST_PRINTED:
            return [title, overall, f"See table and by_class for the {len(table):,} classes."]
        if self.positive is None:
            by_class = self.to_frame().drop(columns=_UNPRINTED).rename_axis(None)
            by_class = by_class.rename(index=lambda level: f"Class: {level}").T.round(4)
            return [title, table, "Overall Statistics", overall, "Statistics by Class:", by_class]
        rates = {name: number(rate, 4) for name, rate in self.by_class.drop(_UNPRINTED).items()}
        return [title, table, overall, facts(rates | {"'Positive' Class": label(self.positive)})]


def _labelled(overall: pd.Series) -> dict[str, str | None]:
    """The overall statistics that there are, under the labels that caret prints."""
    text = {name: number(value, 4) for name, value in overall.items()}
    limits = [text[name] for name in ("AccuracyLower", "AccuracyUpper") if name in text]
    return {
        "Accuracy": text["Accuracy"],
        "95% CI": f"({', '.join(limits)})" if limits else None,
        "No Information Rate": text.get("AccuracyNull"),
        "P-Value [Acc > NIR]": text.get("AccuracyPValue"),
        "Kappa": text["Kappa"],
        "Mcnemar's Test P-Value": text.get("McnemarPValue"),
    }


def _ratio(top: Any, bottom: Any) -> Array:
    return top / np.where(bottom > 0, bottom, np.nan)


def _rates(counts: Array) -> dict[str, Array]:
    n, hits, true, called = counts.sum(), counts.diagonal(), counts.sum(axis=0), counts.sum(axis=1)
    rejections = n - true - called + hits
    sensitivity, specificity = _ratio(hits, true), _ratio(rejections, n - true)
    precision = _ratio(hits, called)
    return {
        "Sensitivity": sensitivity,
        "Specificity": specificity,
        "Pos Pred Value": precision,
        "Neg Pred Value": _ratio(rejections, n - called),
        "Precision": precision,
        "Recall": sensitivity,
        "F1": _ratio(2 * precision * sensitivity, precision + sensitivity),
        "Prevalence": true / n,
        "Detection Rate": hits / n,
        "Detection Prevalence": called / n,
        "Balanced Accuracy": (sensitivity + specificity) / 2,
    }


def _tests(counts: Array) -> dict[str, float]:
    """Clopper and Pearson's 95% interval, and the test against always guessing the commonest."""
    from scipy.special import bdtrc, betaincinv

    n, hits = int(counts.sum()), int(np.trace(counts))
    commonest = counts.sum(axis=0).max() / n
    return {
        "AccuracyLower": betaincinv(hits, n - hits + 1, 0.025) if hits else 0.0,
        "AccuracyUpper": betaincinv(hits + 1, n - hits, 0.975) if hits < n else 1.0,
        "AccuracyNull": commonest,
        "AccuracyPValue": bdtrc(hits - 1, n, commonest),
        "McnemarPValue": _symmetry(counts),
    }


def _symmetry(counts: Array) -> float:
    """McNemar's test, with its continuity correction, and for more classes Bowker's."""
    from scipy.special import chdtrc

    # With fewer rows than pairs of classes, some pair is never confused and has no statistic.
    if counts.sum() < math.comb(len(counts), 2):
        return np.nan
    cells = np.triu_indices(len(counts), 1)
    gaps = abs(counts - counts.T)[cells]
    gaps = np.maximum(gaps - (len(counts) == 2), 0)
    return float(chdtrc(len(gaps), _ratio(gaps**2, (counts + counts.T)[cells]).sum()))
