"""Twins of scikit-learn's metrics. Where it would warn or raise, a replicate gets a plain call."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from pyboot.blockwise.tracing.operands import aligned, error_of, fixed_rows, ndim
from pyboot.blockwise.tracing.rounding import CANCELLED, MARGIN, finite, is_exact, rounded
from pyboot.blockwise.tracing.trace import Operation, Traced, real_of, require
from pyboot.blockwise.tracing.vocabulary import Twin, functions
from pyboot.blockwise.twins import summaries
from pyboot.blockwise.twins.summaries import sample_of
from pyboot.blockwise.values import ROUNDING, Numbers, Rows
from pyboot.checks import Array
from pyboot.engine import Sample, Weights, area_under_roc, average_precision, kappa

# scikit-learn keeps probabilities this far from 0 and 1, and divisors this far from 0.
_EPSILON = float(np.finfo(float).eps)
# With more classes, a confusion matrix for each replicate would be too large to pay.
_MOST_CLASSES = 64


def _cases(call: Operation, *operands: Any, sample_weight: Any = None) -> tuple[Sample, Weights]:
    """Observed and predicted values, which are paired by position and must all be finite."""
    given = operands if sample_weight is None else (*operands, sample_weight)
    require(all(np.shape(real_of(x))[1:] == () for x in given), "several outputs")
    sample, weights = sample_of(call, *given)
    for x in sample.columns:
        _doubt_rows(call, ~np.isfinite(x), sample, weights)
    if sample_weight is None:
        return sample, weights
    *columns, own = sample.columns
    _doubt_rows(call, own < 0, sample, weights)
    call.reserve(own.shape[-1])
    return Sample(columns, sample.keep), Weights(weights.array * np.nan_to_num(own))


def _doubt_rows(call: Operation, marks: Array, sample: Sample, weights: Weights) -> None:
    """Leave to plain calls the replicates that hold a marked row."""
    if marks.any():
        call.doubt(Sample([1.0 * marks], sample.keep).sums(weights)[0] > 0)


def _mean(terms: Array, sample: Sample, weights: Weights) -> Array:
    return summaries.mean(Sample([terms], sample.keep), weights).cells


def _score(call: Operation, cells: Array) -> Numbers:
    return finite(call, rounded(cells, call.args, call.keywords))


# Numbers


def _mean_error(
    term: Callable[[Array, Array], Array],
    call: Operation,
    y_true: Any,
    y_pred: Any,
    *,
    sample_weight: Any = None,
) -> Numbers:
    sample, weights = _cases(call, y_true, y_pred, sample_weight=sample_weight)
    return _score(call, _mean(term(*sample.columns), sample, weights))


def _squared(y: Array, predicted: Array) -> Array:
    return np.square(y - predicted)


def _absolute(y: Array, predicted: Array) -> Array:
    return abs(y - predicted)


def _relative(y: Array, predicted: Array) -> Array:
    return abs(y - predicted) / np.maximum(abs(y), _EPSILON)


def _root_mean_square(call: Operation, *args: Any, **keywords: Any) -> Numbers:
    return _score(call, np.sqrt(_mean_error(_squared, call, *args, **keywords).cells))


def _quantile_of_errors(q: float, call: Operation, y_true: Any, y_pred: Any) -> Numbers:
    sample, weights = _cases(call, y_true, y_pred)
    errors = Sample([_absolute(*sample.columns)], sample.keep)
    return _score(call, summaries.quantile(errors, weights, q).cells)


def _explained(
    is_centred: bool, call: Operation, y_true: Any, y_pred: Any, *, sample_weight: Any = None
) -> Numbers:
    sample, weights = _cases(call, y_true, y_pred, sample_weight=sample_weight)
    y, predicted = sample.columns

    def variance(x: Array) -> Array:
        return summaries.variance(Sample([x], sample.keep), weights).cells

    left = variance(y - predicted) if is_centred else _mean(_squared(y, predicted), sample, weights)
    share = 1 - left / variance(y)
    call.doubt(abs(share) < CANCELLED)
    return _score(call, share)


# Classes


def _labels(call: Operation, x: Any) -> Any:
    """The labels of all rows, whether a replicate holds them or not."""
    if rows := fixed_rows(x):
        return np.asarray(rows.data)
    return aligned(call, x).arrays[0] if isinstance(x, Traced) else np.asarray(x)


def _classes(call: Operation, *operands: Any) -> list[Any]:
    distinct = (pd.unique(_labels(call, x).ravel()).tolist() for x in operands)
    classes = sorted({label for labels in distinct for label in labels if not pd.isna(label)})
    require(len(classes) <= _MOST_CLASSES, "so many classes")
    require(all(isinstance(label, str) or label == int(label) for label in classes), "fractions")
    return classes


def _coded(call: Operation, x: Any, classes: list[Any]) -> Any:
    """An operand with each label's place among the classes, or NaN for any other."""
    labels, places = _labels(call, x), {label: place for place, label in enumerate(classes)}
    found, distinct = pd.factorize(labels.ravel())
    table = np.array([*(places.get(label, np.nan) for label in distinct.tolist()), np.nan])
    codes = table[found].reshape(labels.shape)
    if not isinstance(x, Traced):
        return codes
    value = Rows(x.value.selection, codes) if fixed_rows(x) else aligned(call, x).value(codes)
    return Traced(np.zeros(np.shape(x.real)), value)


def _accuracy(call: Operation, y_true: Any, y_pred: Any, *, sample_weight: Any = None) -> Numbers:
    classes = _classes(call, y_true, y_pred)
    coded = (_coded(call, x, classes) for x in (y_true, y_pred))
    found = _mean_error(lambda y, p: 1.0 * (y == p), call, *coded, sample_weight=sample_weight)
    return Numbers(found.cells) if sample_weight is None else found


def _tables(
    call: Operation, y_true: Any, y_pred: Any, sample_weight: Any = None
) -> tuple[Array, list[Any]]:
    """Each replicate's confusion matrix. One with other classes than the guide leaves the pass."""
    classes = _classes(call, y_true, y_pred)
    coded, k = [_coded(call, x, classes) for x in (y_true, y_pred)], len(classes)
    call.reserve(k * k)
    tables = _tabulated(call, k, *_cases(call, *coded))
    has_class = tables.sum(axis=1) + tables.sum(axis=2) > 0
    call.doubt(has_class.sum(axis=1) < 2)
    call.agree(has_class)
    if sample_weight is not None:
        tables = _tabulated(call, k, *_cases(call, *coded, sample_weight=sample_weight))
    held = np.flatnonzero(has_class[0])
    return tables[:, held[:, None], held], [classes[place] for place in held]


def _tabulated(call: Operation, k: int, sample: Sample, weights: Weights) -> Array:
    true, predicted = sample.columns
    call.reserve(true.shape[-1])
    places = np.nan_to_num(true * k + predicted).astype(np.intp)
    places = places + k * k * np.arange(call.size)[:, None]
    counts = sample.counts(weights)
    return np.bincount(places.ravel(), counts.ravel(), call.size * k * k).reshape(-1, k, k)


def _margins(tables: Array) -> tuple[Array, Array, Array]:
    """For each class, how many cases are rightly given it, truly have it, and are given it."""
    return tables.diagonal(0, 1, 2), tables.sum(axis=2), tables.sum(axis=1)


def _confusion_matrix(
    call: Operation,
    y_true: Any,
    y_pred: Any,
    *,
    labels: Any = None,
    sample_weight: Any = None,
    normalize: str | None = None,
) -> Numbers:
    tables, classes = _tables(call, y_true, y_pred, sample_weight)
    if labels is not None:
        places = np.array([classes.index(x) if x in classes else -1 for x in labels])
        tables = np.pad(tables, [(0, 0), (0, 1), (0, 1)])[:, places[:, None], places]
        call.doubt(tables.sum(axis=(1, 2)) == 0)
    if normalize:
        axes = {"true": (2,), "pred": (1,), "all": (1, 2)}[normalize]
        tables = tables / tables.sum(axis=axes, keepdims=True)
    return finite(call, Numbers(tables, ROUNDING * (sample_weight is not None)))


def _f_score(
    call: Operation,
    y_true: Any,
    y_pred: Any,
    *,
    beta: float,
    pos_label: Any = 1,
    average: str | None = "binary",
    sample_weight: Any = None,
    zero_division: Any = "warn",
) -> Numbers:
    """Precision is its limit at a `beta` of 0, and recall at infinity."""
    tables, classes = _tables(call, y_true, y_pred, sample_weight)
    margins = np.array(_margins(tables))
    if average == "binary":
        margins = margins[..., [classes.index(pos_label)]]
    hits, true, given = margins.sum(axis=2, keepdims=True) if average == "micro" else margins
    share = 1 / (1 + beta**2)
    cases = share * given + (1 - share) * true
    scores = np.where(cases > 0, hits / cases, np.nan if zero_division == "warn" else zero_division)
    if average == "weighted":
        return _score(call, np.vecdot(scores, true) / true.sum(axis=1))
    return _score(call, scores if average is None else scores.mean(axis=1))


def _precision_recall_fscore(
    call: Operation, y_true: Any, y_pred: Any, *, beta: float = 1, **options: Any
) -> Any:
    """Precision, recall and the F-score; and without an average, how many truly have each class."""
    options = {"average": None} | options
    scores = [_f_score(call, y_true, y_pred, beta=each, **options) for each in (0, np.inf, beta)]
    if options["average"] is not None:
        return *scores, None
    true = _margins(_tables(call, y_true, y_pred, options.get("sample_weight"))[0])[1]
    return *scores, Numbers(true, ROUNDING * ("sample_weight" in options))


def _balanced_accuracy(
    call: Operation, y_true: Any, y_pred: Any, *, sample_weight: Any = None
) -> Numbers:
    hits, true, _ = _margins(_tables(call, y_true, y_pred, sample_weight)[0])
    return _score(call, (hits / true).mean(axis=1))


def _kappa(
    call: Operation, y1: Any, y2: Any, *, weights: str | None = None, sample_weight: Any = None
) -> Numbers:
    power = [None, "linear", "quadratic"].index(weights)
    return _agreement(call, kappa(_tables(call, y1, y2, sample_weight)[0], power))


def _matthews(call: Operation, y_true: Any, y_pred: Any, *, sample_weight: Any = None) -> Numbers:
    """For any number of classes (Gorodkin 2004)."""
    hits, true, given = _margins(_tables(call, y_true, y_pred, sample_weight)[0])
    call.doubt(((true > 0).sum(axis=1) < 2) | ((given > 0).sum(axis=1) < 2))
    n = true.sum(axis=1)
    spreads = (n**2 - np.vecdot(true, true)) * (n**2 - np.vecdot(given, given))
    return _agreement(call, (n * hits.sum(axis=1) - np.vecdot(true, given)) / spreads**0.5)


def _agreement(call: Operation, cells: Array) -> Numbers:
    """Agreement that is just that of chance may be 0 in a plain call, or 1e-16."""
    call.doubt(abs(cells) < CANCELLED)
    return _score(call, cells)


# Scores and probabilities of one of two classes


def _events(
    call: Operation, y_true: Any, scores: Any, sample_weight: Any, pos_label: Any = None
) -> tuple[Sample, Weights]:
    """The scores, and 1 for the event: by default, the later of the guide's two classes."""
    classes = _classes(call, real_of(y_true))
    call.doubt_guide(len(classes) < 2)
    require(len(classes) == 2, "more than two classes")
    order = classes[::-1] if pos_label == classes[0] else classes
    sample, weights = _cases(call, scores, _coded(call, y_true, order), sample_weight=sample_weight)
    kinds = Sample([1.0 * (sample.columns[1] == kind) for kind in (0, 1)], sample.keep)
    call.doubt(kinds.sums(weights).T == 0)
    return sample, weights


def _roc_auc(
    call: Operation, y_true: Any, y_score: Any, *, sample_weight: Any = None, pos_label: Any = None
) -> Numbers:
    sample, weights = _events(call, y_true, y_score, sample_weight, pos_label)
    scores, events = sample.columns
    call.reserve(events.shape[-1])
    if not np.any(error := error_of(y_score)):
        return _score(call, area_under_roc(sample, weights))
    # A plain call may round computed scores into another order.
    nudge = MARGIN * np.reshape(error, (-1, 1)) * abs(scores) * events
    low, high = (
        area_under_roc(Sample([each, events], sample.keep), weights)
        for each in (scores - nudge, scores + nudge)
    )
    call.doubt(high - low > ROUNDING)
    return _score(call, low)


@dataclass(frozen=True, eq=False)
class _CurvePart:
    """A ROC curve's coordinates, whose number varies. Only the area under it can be had."""

    axis: int
    area: Numbers


def _roc_curve(call: Operation, y_true: Any, y_score: Any, **options: Any) -> Any:
    area = _roc_auc(call, y_true, y_score, **options)
    return tuple(_CurvePart(axis, area) for axis in range(len(call.result)))


def _area(call: Operation, x: Any, y: Any) -> Any:
    require((x.value.axis, y.value.axis) == (0, 1) and x.value.area is y.value.area)
    return x.value.area


def _average_precision(
    call: Operation, y_true: Any, y_score: Any, *, pos_label: Any = 1, sample_weight: Any = None
) -> Numbers:
    require(is_exact(y_score), "computed scores")
    sample, weights = _events(call, y_true, y_score, sample_weight, pos_label)
    call.reserve(sample.columns[0].shape[-1])
    return _score(call, average_precision(sample, weights))


def _of_probabilities(
    term: Callable[[Array, Array], Array],
    call: Operation,
    y_true: Any,
    y_proba: Any,
    *,
    sample_weight: Any = None,
    pos_label: Any = None,
) -> Numbers:
    require(ndim(y_proba) == 1, "a column for each class")
    sample, weights = _events(call, y_true, y_proba, sample_weight, pos_label)
    p, y = sample.columns
    margin = CANCELLED * np.any(error_of(y_proba))
    _doubt_rows(call, (p < margin) | (p > 1 - margin), sample, weights)
    return _score(call, _mean(term(y, p), sample, weights))


def _log_loss(y: Array, p: Array) -> Array:
    return -np.log(np.clip(np.where(y == 1, p, 1 - p), _EPSILON, 1 - _EPSILON))


_METRICS: dict[str, Twin] = {
    "mean_squared_error": partial(_mean_error, _squared),
    "mean_absolute_error": partial(_mean_error, _absolute),
    "mean_absolute_percentage_error": partial(_mean_error, _relative),
    "root_mean_squared_error": _root_mean_square,
    "median_absolute_error": partial(_quantile_of_errors, 0.5),
    "max_error": partial(_quantile_of_errors, 1),
    "r2_score": partial(_explained, False),
    "explained_variance_score": partial(_explained, True),
    "accuracy_score": _accuracy,
    "confusion_matrix": _confusion_matrix,
    "precision_score": partial(_f_score, beta=0),
    "recall_score": partial(_f_score, beta=np.inf),
    "f1_score": partial(_f_score, beta=1),
    "fbeta_score": _f_score,
    "precision_recall_fscore_support": _precision_recall_fscore,
    "balanced_accuracy_score": _balanced_accuracy,
    "cohen_kappa_score": _kappa,
    "matthews_corrcoef": _matthews,
    "roc_auc_score": _roc_auc,
    "roc_curve": _roc_curve,
    "auc": _area,
    "average_precision_score": _average_precision,
    "brier_score_loss": partial(_of_probabilities, _squared),
    "log_loss": partial(_of_probabilities, _log_loss),
}
for _name, _twin in _METRICS.items():
    functions("sklearn.metrics", _name, _twin)
