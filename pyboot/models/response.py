"""A response as numbers that its family can have."""

from dataclasses import dataclass, replace

import numpy as np

from pyboot.checks import Array, plural, show
from pyboot.data import Factor, Matrix, numeric
from pyboot.formula import Design
from pyboot.models.families import Family

_WHOLE = 1e-7  # the rounding allowed in a count, relative to its size
_WHOLE_SUCCESSES = 1e-3  # and in a proportion times its trials


@dataclass(frozen=True)
class Response:
    """`weights` are the prior weights times any binomial `trials`; `labels` name 0 and 1."""

    y: Array
    weights: Array | None
    trials: Array | None = None
    labels: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()


def response_of(design: Design, family: Family) -> Response:
    value, weights = design.response, design.weights
    if weights is not None:
        _refuse(design, weights, weights < 0, "weights cannot be negative", "weights")
        if not weights.any():
            raise ValueError("weights are all zero.")
    if isinstance(value, Matrix):
        return _counts(design, value.values, family)
    if isinstance(value, Factor):
        response = _two_labels(design, value, family)
    else:
        response = Response(_in_range(design, numeric(value), family), weights)
    if family.name == "binomial" and weights is not None:
        return replace(response, notes=_fractional_successes(response.y * weights))
    return response


def _fractional_successes(successes: Array) -> tuple[str, ...]:
    if not (count := np.count_nonzero(abs(successes - np.round(successes)) > _WHOLE_SUCCESSES)):
        return ()
    return (
        f"The successes are not a whole number in {plural(int(count), 'row')}. Binomial weights "
        "count trials; for other weights, use family='quasibinomial'.",
    )


def _two_labels(design: Design, value: Factor, family: Family) -> Response:
    name = design.formula.terms.response.text
    if design.weights is not None and len(value.levels) > 2:
        unseen = ~np.isin(value.codes, value.codes[design.weights > 0])
        value = value.recoded(_replaced(design, value.codes, unseen), value.levels)
    used = value.used()
    value.check(as_numbers=family.base != "binomial" or len(used.levels) > 2)
    if family.base != "binomial":
        raise ValueError(
            f"The response {name} has labels such as {used.labels[0]!r}, but the {family.name} "
            "family needs numbers. For two labels, use family='binomial'."
        )
    value = value if len(value.levels) == 2 else used
    if len(value.levels) != 2:
        raise ValueError(
            f"A binomial response needs two labels, but {name} has {len(value.levels)}: "
            f"{show(value.labels)}."
        )
    return Response(value.codes.astype(float), design.weights, labels=tuple(value.labels))


def _counts(design: Design, counts: Array, family: Family) -> Response:
    if family.base != "binomial" or counts.shape[1] != 2:
        raise ValueError(
            f"The response {design.formula.terms.response.text} has {counts.shape[1]} columns. "
            "Only family='binomial' takes two: cbind(successes, failures)."
        )
    for column in counts.T:
        _refuse(design, column, column < 0, "counts cannot be negative")
        if not family.is_quasi:
            _refuse(design, column, _is_fractional(column), "counts must be whole numbers")
    counts = np.maximum(counts, 0)
    trials = counts.sum(axis=1)
    weights = trials if design.weights is None else trials * design.weights
    if not weights.any():
        raise ValueError(f"The response {design.formula.terms.response.text} has no trials.")
    y = np.divide(counts[:, 0], trials, out=np.zeros(len(trials)), where=trials > 0)
    return Response(y, weights, trials)


def _in_range(design: Design, y: Array, family: Family) -> Array:
    """A checked copy. In a row of weight 0, a response that is out of range is replaced."""
    low, high = family.bounds
    must_be_positive = family.base in {"Gamma", "inverse.gaussian"}
    if high == 1:
        _refuse(design, y, (y < 0) | (y > 1), "a binomial response must be between 0 and 1")
    elif low == 0:
        _refuse(design, y, y < 0, f"a {family.name} response cannot be negative")
    if must_be_positive:
        _refuse(design, y, y == 0, f"a {family.name} response must be positive")
    if family.name == "poisson":
        advice = "use family='quasipoisson', or model counts with an offset"
        _refuse(
            design, y, _is_fractional(y), f"a poisson response must be a whole number ({advice})"
        )
    if family.name == "binomial" and design.weights is None:
        advice = "give the numbers of trials as weights=, or use family='quasibinomial'"
        _refuse(design, y, _is_fractional(y), f"a binomial response must be 0 or 1 ({advice})")
    if design.weights is None:
        return y.copy()
    return _replaced(design, y, (y < low) | (y > high) | ((y == 0) & must_be_positive))


def _replaced(design: Design, values: Array, unused: Array) -> Array:
    """With the heaviest row's value as a placeholder in some rows of weight 0."""
    assert design.weights is not None
    return np.where(unused, values[design.weights.argmax()], values)


def _is_fractional(values: Array) -> Array:
    return abs(values - np.round(values)) > _WHOLE * np.maximum(1, abs(values))


def _refuse(design: Design, values: Array, wrong: Array, rule: str, name: str = "") -> None:
    if design.weights is not None:
        wrong = wrong & (design.weights != 0)
    if wrong.any():
        row = wrong.argmax()
        raise ValueError(
            f"{name or design.formula.terms.response.text} is {values[row]:g} in row "
            f"{show(design.index[row])}, but {rule}."
        )
