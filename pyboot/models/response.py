"""A response as numbers that its family can have."""

from dataclasses import dataclass

import numpy as np

from pyboot.checks import Array, show
from pyboot.formula.design import Design
from pyboot.formula.values import Factor, Matrix, numeric
from pyboot.models.families import Family


@dataclass(frozen=True)
class Response:
    """`weights` are the prior weights times any binomial `trials`; `labels` name 0 and 1."""

    y: Array
    weights: Array | None
    trials: Array | None = None
    labels: tuple[str, ...] = ()


def response_of(design: Design, family: Family) -> Response:
    value, weights = design.response, design.weights
    if weights is not None:
        _refuse(design, weights, weights < 0, "weights cannot be negative", "weights")
        if not weights.any():
            raise ValueError("weights are all zero.")
    if isinstance(value, Factor):
        return _two_labels(design, value, family)
    if isinstance(value, Matrix):
        return _counts(design, value.values, family)
    y = numeric(value).copy()
    _check_range(design, y, family)
    return Response(y, weights)


def _two_labels(design: Design, value: Factor, family: Family) -> Response:
    name = design.formula.terms.response.text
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
    trials = counts.sum(axis=1)
    if not trials.any():
        raise ValueError(f"The response {design.formula.terms.response.text} has no trials.")
    y = np.divide(counts[:, 0], trials, out=np.zeros(len(trials)), where=trials > 0)
    return Response(y, trials if design.weights is None else trials * design.weights, trials)


def _check_range(design: Design, y: Array, family: Family) -> None:
    low, high = family.bounds
    if high == 1:
        _refuse(design, y, (y < 0) | (y > 1), "a binomial response must be between 0 and 1")
    elif low == 0:
        _refuse(design, y, y < 0, f"a {family.name} response cannot be negative")
    if family.base in {"Gamma", "inverse.gaussian"}:
        _refuse(design, y, y == 0, f"a {family.name} response must be positive")
    if family.name == "poisson":
        advice = "use family='quasipoisson', or model counts with an offset"
        _refuse(
            design, y, _is_fractional(y), f"a poisson response must be a whole number ({advice})"
        )
    if family.name == "binomial" and design.weights is None:
        advice = "give the numbers of trials as weights=, or use family='quasibinomial'"
        _refuse(design, y, _is_fractional(y), f"a binomial response must be 0 or 1 ({advice})")


def _is_fractional(values: Array) -> Array:
    return abs(values - np.round(values)) > 1e-7 * np.maximum(1, abs(values))


def _refuse(design: Design, values: Array, wrong: Array, rule: str, name: str = "") -> None:
    if wrong.any():
        row = wrong.argmax()
        raise ValueError(
            f"{name or design.formula.terms.response.text} is {values[row]:g} in row "
            f"{show(design.index[row])}, but {rule}."
        )
