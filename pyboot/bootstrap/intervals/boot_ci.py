"""`boot_ci`."""

import math
from collections.abc import Iterator
from typing import Any

from pyboot.bootstrap.arguments import Level, as_bootstrap, levels_of, listed
from pyboot.bootstrap.intervals.acceleration import Acceleration
from pyboot.bootstrap.intervals.limits import Method
from pyboot.bootstrap.intervals.options import TYPES, IntervalOptions
from pyboot.bootstrap.intervals.result import TITLES, Interval, Intervals
from pyboot.bootstrap.intervals.scale import Scale, Transform
from pyboot.bootstrap.intervals.terms import Term, notes_on
from pyboot.bootstrap.intervals.variances import Variances
from pyboot.bootstrap.result import Bootstrap
from pyboot.checks import one_of, warn
from pyboot.display import facts, first_few, number
from pyboot.spelling import python_spelling


@python_spelling
def boot_ci(
    b: Bootstrap,
    conf: Any = 0.95,
    type: Any = "all",
    index: Any = None,
    *,
    alternative: str = "two-sided",
    var_index: Any = None,
    var_t0: float | None = None,
    var_t: Any = None,
    t0: float | None = None,
    t: Any = None,
    L: Any = None,
    influence: str = "auto",
    ties: str = "half",
    h: Transform | None = None,
    hdot: Transform | None = None,
    hinv: Transform | None = None,
) -> Intervals:
    """Compute bootstrap confidence intervals.

    Parameters
    ----------
    b : Bootstrap
    conf : float or list of float
        The confidence levels.
    type : str or list of str
        "norm", "basic", "stud", "perc", "bca", "wild", or "all": those that are valid for the
        scheme, with "stud" only if a variance was named. For ``sim="wild"`` the first is "wild",
        which inverts the test of `boot_pval`.
    index : int, str or list, optional
        Terms, by position from 0 or by name. By default all, but for those in `var_index`.
    alternative : {"two-sided", "less", "greater"}
        "less" gives only an upper limit, and "greater" only a lower one.
    var_index : int, str or list, optional
        For "stud", the term that is each term's variance. A formula has its own.
    var_t0, var_t : optional
        Or the variance on the data, and in each replicate. As in R, "norm" uses `var_t0` too.
    t0, t : optional
        An estimate and replicates to use instead of a term of `b`.
    L : array, optional
        Influence values for BCa's acceleration.
    influence : {"auto", "jack", "reg", "inf", "pos"}
        How to find them otherwise; see `empinf`. "auto" follows R after `set_seed` (but for
        its regression when R < 1.5 n), and is otherwise the jackknife.
    ties : {"half", "strict"}
        In BCa's bias correction, count half of the replicates that equal the estimate as below
        it, or as R does, none.
    h, hdot, hinv : callable, optional
        Make the intervals on the scale of the monotone `h`, whose derivative `hdot` a variance
        needs, and map the limits by `hinv`. Alone, ``hinv=np.exp`` gives odds ratios.

    Returns
    -------
    Intervals

    Examples
    --------
    >>> from pyboot import boot, set_seed
    >>> from pyboot.datasets import load
    >>> set_seed(1)
    >>> b = boot(load("bigcity"), "sum(x) / sum(u)", 999)
    >>> boot_ci(b, type="bca").bca.round(3)
    array([1.182, 1.335])
    """
    b, levels = as_bootstrap(b), levels_of(conf, alternative)
    variances, acceleration = Variances(b, var_index, var_t0, var_t), Acceleration(b, influence, L)
    options = IntervalOptions(b, index, Scale(h, hdot, hinv), variances, acceleration, ties, t0, t)
    kinds, declined = _kinds(options, listed("type", type))
    rows = tuple(_intervals(options, kinds, levels))
    notes = notes_on(options.terms)
    warn(notes)
    return Intervals(
        "BOOTSTRAP CONFIDENCE INTERVAL CALCULATIONS",
        f"{b.about()}\n{_about(options, kinds, rows)}".rstrip(),
        rows,
        (*b.lasting_notes, *notes, *declined),
        options.scale.null,
    )


def _kinds(options: IntervalOptions, asked: list[Any]) -> tuple[list[str], list[str]]:
    """The types to compute, and notes on those that "all" passes over."""
    for kind in asked:
        if one_of("type", kind, [*TYPES, "all"]) != "all" or options.b.scheme.no_intervals:
            options.require(kind)
    if "all" in asked:
        is_meant = {"stud": options.variances.are_named, "wild": options.is_wild}
        asked = [*asked, *(kind for kind in TYPES if is_meant.get(kind, True))]
    options.refuse_unused(asked)
    reasons = {kind: options.obstacle(kind) for kind in TYPES if kind in asked}
    declined = [f"There is no {TITLES[k]} interval: {why}." for k, why in reasons.items() if why]
    return [kind for kind, why in reasons.items() if not why], declined


def _intervals(
    options: IntervalOptions, kinds: list[str], levels: list[Level]
) -> Iterator[Interval]:
    for order, term in enumerate(options.terms):
        term.check_replicates()
        for kind in kinds:
            method = options.method(kind, order)
            for conf, *tails in levels:
                limits, errors = zip(*(_limit(term, method, tail) for tail in tails), strict=True)
                yield Interval(term.name, kind, conf, term.estimate, *limits, *errors)


def _limit(term: Term, method: Method, tail: float) -> tuple[float, float]:
    """A limit as the caller sees it, and its Monte Carlo error."""
    if not 0 < tail < 1:
        return math.inf if tail else -math.inf, 0.0
    level = term.level(tail)
    limit, error = method.limit(level), method.mc_error(level)
    shown = term.shown(limit)
    if shortfall := method.shortfall(level):
        term.remark(shortfall)
    if math.isinf(shown) and math.isfinite(limit):
        term.remark("A limit is beyond the range that hinv maps, so that side is unbounded")
    if term.scale.hinv:
        error = abs(term.shown(limit + error) - term.shown(limit - error)) / 2
    return shown, error


def _about(options: IntervalOptions, kinds: list[str], rows: tuple[Interval, ...]) -> str:
    sources = " and ".join(dict.fromkeys(options.sources))
    return facts(
        {
            "Scale": str(options.scale),
            "Wild t": str(options.wild_test) if "wild" in kinds else "",
            "BCa influence values": sources and f"from {sources}",
            "BCa ties with the estimate": _ties(options),
            "Monte Carlo error of a limit": _precision(rows),
        }
    )


def _ties(options: IntervalOptions) -> str:
    tied = first_few([f"{term.tied:,} of {term.name}" for term in options.terms if term.tied])
    rule = "counted half, where R counts none" if options.ties == "half" else "not counted, as in R"
    return tied and f"{tied}; {rule}"


def _precision(rows: tuple[Interval, ...]) -> str:
    """The largest Monte Carlo error of a bounded interval's limit, against its width."""
    shares = [
        100 * error / (row.upper - row.lower)
        for row in rows
        for error in (row.lower_mc_error, row.upper_mc_error)
        if 0 < row.upper - row.lower < math.inf and math.isfinite(error)
    ]
    return f"up to {number(max(shares), 2)}% of the interval's width" if shares else ""
