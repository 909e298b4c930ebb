"""Twins of SciPy's summaries, tests and distributions."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from pyboot.blockwise.selection import gathered
from pyboot.blockwise.tracing.operands import by_row, dense, lengths_of, ndim, rows_of
from pyboot.blockwise.tracing.rounding import CANCELLED, finite, is_exact, rounded
from pyboot.blockwise.tracing.trace import Operation, Record, Traced, real_of, require, varying_in
from pyboot.blockwise.tracing.vocabulary import Twin, functions
from pyboot.blockwise.twins import summaries
from pyboot.blockwise.twins.correlations import correlations, covariances, kendall, of_pair
from pyboot.blockwise.twins.elementwise import by_cell
from pyboot.blockwise.twins.ordering import ranks_of
from pyboot.blockwise.twins.summaries import along, sample_of
from pyboot.blockwise.values import FLAT, ROUNDING, Numbers
from pyboot.checks import Array
from pyboot.engine import Sample, Weights

# SciPy's rank tests are exact up to this size, unless any replicate of the block has a tie.
_LARGEST_EXACT = 50
# SciPy may warn of a smaller sample, and in other words for a block than for one.
_FEWEST_VALUES = 2


def _summary(summary: Any, *names: str) -> Twin:
    """`names` are the arguments between the data and the axis."""

    def twin(
        call: Operation,
        a: Any,
        *given: Any,
        axis: Any = 0,
        nan_policy: str = "propagate",
        **options: Any,
    ) -> Any:
        options |= dict(zip(names, given, strict=False))
        require(len(given) <= len(names))
        return along(call, a, partial(summary, **options), axis, skipna=nan_policy == "omit")

    return twin


def _kurtosis(sample: Sample, weights: Weights, fisher: bool = True, bias: bool = True) -> Numbers:
    excess = summaries.excess_kurtosis(sample, weights, bias)
    return excess if fisher else Numbers(excess.cells + 3, excess.error)


def _trimmed_mean(sample: Sample, weights: Weights, proportiontocut: float) -> Numbers:
    return Numbers(sample.trimmed_mean(weights, proportiontocut)[:, 0], ROUNDING)


def _iqr(sample: Sample, weights: Weights, rng: Any = (25, 75)) -> Numbers:
    ends = summaries.quantile(sample, weights, np.sort(rng) / 100)
    width = np.diff(ends.cells)[:, 0]
    is_flat = (width < FLAT * abs(ends.cells[:, 0])) & (ends.error > 0)
    return Numbers(np.where(is_flat, np.nan, width), ends.error)


def _variation(sample: Sample, weights: Weights, ddof: int = 0) -> Numbers:
    sd, mean = summaries.deviation(sample, weights, ddof), summaries.mean(sample, weights)
    return Numbers(sd.cells / mean.cells, ROUNDING)


def _rankdata(call: Operation, a: Any, method: str = "average") -> Any:
    require(ndim(a) == 1)
    return ranks_of(call, a, method)


def _by_length(call: Operation, samples: list[Any]) -> Iterator[tuple[Array, list[Array]]]:
    """The replicates whose samples have the same lengths, and those samples in order."""
    selections = [rows.selection if (rows := rows_of(x)) else None for x in samples]
    cells = [
        by_row(call, x) if s else dense(call, x) for x, s in zip(samples, selections, strict=True)
    ]
    call.reserve(sum(x.shape[1] for x in cells))
    lengths = np.column_stack([lengths_of(call, x) for x in samples])
    call.doubt(lengths < _FEWEST_VALUES)
    alive = call.trace.alive
    for length in np.unique(lengths[alive], axis=0):
        chosen = np.flatnonzero(alive & (lengths == length).all(axis=1))
        own = [x if len(x) == 1 else x[chosen] for x in cells]
        each = zip(own, selections, strict=True)
        yield chosen, [x if s is None else gathered(x, s.take(chosen).positions()) for x, s in each]


def _on_last_axis(call: Operation, *given: Any, **keywords: Any) -> Any:
    """SciPy's own function, given all replicates at once and `axis=-1`."""
    require("axis" not in keywords and not varying_in(keywords) and max(map(ndim, given)) == 1)
    require(all(ndim(x) or not isinstance(x, Traced) for x in given))
    samples, fields = [x for x in given if ndim(x)], getattr(call.result, "_fields", None)
    found = np.full((len(fields) if fields else 1, call.size), np.nan)
    for chosen, arrays in _by_length(call, samples):
        filled = iter(arrays)
        arguments = [next(filled) if ndim(x) else x for x in given]
        result = call.function(*arguments, axis=-1, **keywords)
        found[:, chosen] = np.reshape(list(result) if fields else result, (len(found), -1))
    call.doubt(~np.isfinite(found.T))
    parts = [rounded(cells, given) for cells in found]
    return Record(dict(zip(fields, parts, strict=True))) if fields else parts[0]


def _rank_test(call: Operation, *given: Any, **keywords: Any) -> Any:
    require(is_exact(given), "computed values")
    record = _on_last_axis(call, *given, **keywords)
    for x in () if "method" in keywords else filter(ndim, given):
        call.doubt(lengths_of(call, x) <= _LARGEST_EXACT)
    return record


def _t_test(call: Operation, t: Array, df: Any, alternative: str, *operands: Any) -> dict[str, Any]:
    from scipy.special import stdtr

    call.doubt(~np.isfinite(t))
    tail = {"two-sided": -abs(t), "less": t, "greater": -t}[alternative]
    p = stdtr(df, tail) * (2 if alternative == "two-sided" else 1)
    return {"statistic": rounded(t, operands), "pvalue": rounded(p, operands), "df": Numbers(df)}


def _ttest_ind(
    call: Operation, a: Any, b: Any, *, equal_var: bool = True, alternative: str = "two-sided"
) -> Record:
    require(ndim(a) == ndim(b) == 1)
    (n, mean, variance), (m, other_mean, other_variance) = (_moments(call, x) for x in (a, b))
    if equal_var:
        df = n + m - 2
        squared_error = ((n - 1) * variance + (m - 1) * other_variance) / df * (1 / n + 1 / m)
    else:
        of_a, of_b = variance / n, other_variance / m
        squared_error = of_a + of_b
        df = squared_error**2 / (of_a**2 / (n - 1) + of_b**2 / (m - 1))  # Welch (1947)
    call.doubt(abs(mean - other_mean) < CANCELLED * abs(mean))
    t = (mean - other_mean) / np.sqrt(squared_error)
    return Record(_t_test(call, t, df, alternative, a, b))


def _moments(call: Operation, x: Any) -> tuple[Array, Array, Array]:
    sample = sample_of(call, x)
    variance = summaries.variance(*sample, ddof=1)
    mean = finite(call, summaries.mean(*sample))
    return summaries.count(*sample).cells, mean.cells, variance.cells


def _correlation(
    method: str, call: Operation, x: Any, y: Any, *, alternative: str = "two-sided"
) -> Record:
    require(ndim(x) == ndim(y) == 1)
    r = of_pair(correlations(call, [x, y], method, skipna=False))
    df = summaries.count(*sample_of(call, x)).cells - 2
    test = _t_test(call, r.cells * np.sqrt(df / (1 - r.cells**2)), df, alternative, x, y)
    return Record({"statistic": r, "correlation": r, "pvalue": test["pvalue"]})


def _linregress(call: Operation, x: Any, y: Any) -> Record:
    matrix = covariances(call, [x, y], 0, skipna=False, scaled=False)
    (xx, xy), (_, yy) = matrix.cells.transpose(1, 2, 0)
    (n, x_mean, _), (_, y_mean, _) = _moments(call, x), _moments(call, y)
    slope = xy / xx
    error = np.sqrt((yy - slope * xy) / xx / (n - 2))
    parts = {
        "slope": slope,
        "intercept": y_mean - slope * x_mean,
        "rvalue": xy / np.sqrt(xx * yy),
        "stderr": error,
        "intercept_stderr": error * np.sqrt(xx + x_mean**2),
    }
    p = _t_test(call, slope / error, n - 2, "two-sided", x, y)["pvalue"]
    return Record({name: rounded(cells, x, y) for name, cells in parts.items()} | {"pvalue": p})


def _kendalltau(call: Operation, x: Any, y: Any) -> Record:
    tau = kendall(call, x, y, skipna=False)
    return Record({"statistic": tau, "correlation": tau})


def _ks_2samp(call: Operation, data1: Any, data2: Any) -> Record:
    require(ndim(data1) == ndim(data2) == 1)
    samples = [sample_of(call, x) for x in (data1, data2)]
    require(all(sample.columns[0].ndim == 1 for sample, _ in samples), "computed values")
    points = np.unique(np.concatenate([sample.columns[0] for sample, _ in samples]))
    require(not np.isnan(points[-1]), "missing values")
    call.reserve(len(points))
    distance = abs(_ecdf(*samples[0], points) - _ecdf(*samples[1], points)).max(axis=1)
    return Record({"statistic": finite(call, Numbers(distance, ROUNDING))})


def _ecdf(sample: Sample, weights: Weights, points: Array) -> Array:
    order = np.argsort(x := sample.columns[0])
    counts = sample.counts(weights)
    running = np.pad(counts.take(order, axis=1).cumsum(axis=1), ((0, 0), (1, 0)))
    return running.take(np.searchsorted(x[order], points, "right"), axis=1) / running[:, -1:]


def _zscore(call: Operation, a: Any, *, ddof: int = 0) -> Any:
    require(ndim(a) == 1)
    mean = along(call, a, summaries.mean)
    sd = along(call, a, partial(summaries.deviation, ddof=ddof))
    centred = by_cell(call, np.subtract, a, Traced(0.0, mean), aligns=False)
    scaled = by_cell(call, np.divide, Traced(real_of(a), centred), Traced(0.0, sd), aligns=False)
    return Traced(call.result, scaled, a.labels)


def _of_distribution(call: Operation, *given: Any, **named: Any) -> Any:
    def function(*arrays: Array) -> Array:
        keywords = dict(zip(named, arrays[len(given) :], strict=True))
        return call.function(*arrays[: len(given)], **keywords)

    found = by_cell(call, function, *given, *named.values(), aligns=False)
    if isinstance(found, Numbers):
        call.doubt(~np.isfinite(found.cells))
    return found


def _of_counts(call: Operation, k: Any, *parameters: Any, **named: Any) -> Any:
    """A count that is off by a rounding would have probability 0."""
    require(is_exact(k), "computed counts")
    return _of_distribution(call, k, *parameters, **named)


_STATS = "scipy.stats"
functions(_STATS, "skew", _summary(summaries.skewness))
functions(_STATS, "kurtosis", _summary(_kurtosis))
functions(_STATS, "sem", _summary(summaries.standard_error))
functions(_STATS, "variation", _summary(_variation))
functions(_STATS, "trim_mean", _summary(_trimmed_mean, "proportiontocut"))
functions(_STATS, "iqr", _summary(_iqr))
functions(_STATS, "rankdata", _rankdata)
functions(_STATS, "zscore", _zscore)
functions(_STATS, "ttest_ind", _ttest_ind)
functions(_STATS, "pearsonr", partial(_correlation, "pearson"))
functions(_STATS, "spearmanr", partial(_correlation, "spearman"))
functions(_STATS, "kendalltau", _kendalltau)
functions(_STATS, "ks_2samp", _ks_2samp)
functions(_STATS, "linregress", _linregress)
functions(
    _STATS,
    "gmean hmean moment median_abs_deviation entropy ttest_1samp ttest_rel f_oneway levene "
    "bartlett jarque_bera chisquare mode",
    _on_last_axis,
)
functions(_STATS, "mannwhitneyu wilcoxon kruskal ranksums", _rank_test)
for _distribution in ("norm", "t", "chi2", "f", "beta", "gamma", "expon", "lognorm", "logistic"):
    functions(_STATS, _distribution)
    for _name in ("cdf", "sf", "ppf", "isf", "pdf", "logpdf"):
        functions(_STATS, f"{_distribution}.{_name}", _of_distribution)
for _distribution in ("poisson", "binom"):
    functions(_STATS, _distribution)
    functions(
        _STATS,
        f"{_distribution}.pmf {_distribution}.logpmf {_distribution}.cdf {_distribution}.sf",
        _of_counts,
    )
