"""`boot_ci`."""

from typing import Any

import numpy as np

from pyboot.bootstrap.intervals import TITLES, Interval, Intervals
from pyboot.bootstrap.limits import Method
from pyboot.bootstrap.request import TYPES, Request, alternative_of, listed
from pyboot.bootstrap.result import Bootstrap
from pyboot.bootstrap.terms import Scale, Term, Transform
from pyboot.checks import fraction, one_of, plural, warn
from pyboot.display.report import facts, number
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
        "norm", "basic", "stud", "perc", "bca", or "all": those that are valid for the scheme,
        with "stud" only if a variance was named.
    index : int, str or list, optional
        Terms, by position from 0 or by name. By default all, but for those in `var_index`.
    alternative : {"two-sided", "less", "greater"}
        "less" gives only an upper limit, and "greater" only a lower one.
    var_index : int, str or list, optional
        For "stud", the term that is each term's variance. A formula has its own.
    var_t0, var_t : optional
        Or the variance on the data, and in each replicate.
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
        Make the intervals on the scale of `h`, whose derivative `hdot` "stud" needs, and map
        them back with `hinv`.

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
    array([1.176, 1.322])
    """
    request = Request(
        b, index, var_index, var_t0, var_t, t0, t, L, influence, ties, Scale(h, hdot, hinv)
    )
    levels = [tails(level, alternative) for level in listed(conf)]
    kinds, declined = _kinds(request, listed(type))
    rows, extreme, terms = [], [], request.terms()
    for position, term in terms:
        for kind in kinds:
            method = request.method(kind, position, term)
            rows += [_interval(term, kind, method, *level) for level in levels]
            if any(
                method.is_extreme(term.level(tail))
                for _, *both in levels
                for tail in both
                if 0 < tail < 1
            ):
                extreme.append(TITLES[kind])
    notes = [note for _, term in terms for note in term.notes]
    if extreme:
        notes += [
            f"R is too small for the level: {', '.join(dict.fromkeys(extreme))} limits are the "
            "most extreme replicates."
        ]
    warn(notes)
    about = f"{b.about()}\n{_about(request, [term for _, term in terms], rows)}"
    inherited = [note for note in b.notes if note.startswith("Dropped") or "converge" in note]
    return Intervals(
        "BOOTSTRAP CONFIDENCE INTERVALS", about, tuple(rows), (*inherited, *notes, *declined)
    )


def tails(conf: Any, alternative: str) -> tuple[float, float, float]:
    """A confidence level, and the tail levels of its lower and upper limit."""
    conf = fraction("conf", conf)
    both = {
        "two-sided": ((1 - conf) / 2, (1 + conf) / 2),
        "less": (0, conf),
        "greater": (1 - conf, 1),
    }
    return conf, *both[alternative_of(alternative)]


def _kinds(request: Request, asked: list[Any]) -> tuple[list[str], list[str]]:
    """The types to compute, and notes on those that "all" passes over."""
    for kind in asked or [None]:
        if one_of("type", kind, [*TYPES, "all"]) != "all" or request.b.scheme.no_intervals:
            request.require(kind)
    wanted = [
        k for k in TYPES if k in asked or ("all" in asked and (k != "stud" or request.has_variance))
    ]
    reasons = {kind: request.obstacle(kind) for kind in wanted}
    declined = [
        f"There is no {TITLES[kind]} interval: {why}." for kind, why in reasons.items() if why
    ]
    return [kind for kind in wanted if not reasons[kind]], declined


def _interval(
    term: Term, kind: str, method: Method, conf: float, low: float, high: float
) -> Interval:
    limits, errors = [-np.inf, np.inf], [0.0, 0.0]
    for side, tail in enumerate((low, high)):
        if 0 < tail < 1:
            limits[side] = term.reported(method, tail)
            below, above = term.scale.back(method.band(term.level(tail))).tolist()
            errors[side] = abs(above - below) / 2
    estimate = term.centre if term.scale.hinv is None else float(term.t0)
    return Interval(term.name, kind, conf, estimate, limits[0], limits[1], errors[0], errors[1])


def _about(request: Request, terms: list[Term], rows: list[Interval]) -> str:
    scale, tied = request.scale, max(term.tied for term in terms)
    rule = (
        "half count as below it, where R counts none"
        if request.ties == "half"
        else "as in R, none counts as below it"
    )
    widths = [(max(r.lower_mc_error, r.upper_mc_error), r.upper - r.lower) for r in rows]
    shares = [
        100 * error / width for error, width in widths if 0 < width < np.inf and np.isfinite(error)
    ]
    return facts(
        {
            "Scheme": request.b.sim != "ordinary" and request.b.sim,
            "Scale": scale.h
            and getattr(scale.h, "__name__", "h") + ", mapped back" * bool(scale.hinv),
            "BCa influence values": request.how and f"from {request.how}",
            "BCa ties": tied and f"the estimate is equalled by {plural(tied, 'replicate')}; {rule}",
            "Monte Carlo error of a limit": shares
            and f"up to {number(max(shares), 2)}% of the interval's width",
        }
    )
