"""Checks on the arguments that the intervals and the diagnostics share."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from pyboot.bootstrap.replicates import Replicates
from pyboot.checks import Array, fraction, one_of, position_of, show


class Level(NamedTuple):
    """A confidence level and the tail levels of its limits. An open end has 0 or 1."""

    conf: float
    lower: float
    upper: float


def as_bootstrap(b: Any) -> Replicates:
    if not isinstance(b, Replicates):
        raise TypeError(f"b must be the result of boot, tsboot or censboot, not {show(b)}.")
    return b


def one_or_more(name: str, given: Any) -> list[Any]:
    """One value or several, as a list that is not empty."""
    values = [given] if np.ndim(given) == 0 else list(given)
    if not values:
        raise ValueError(f"{name} must have one value or more, not {show(given)}.")
    return values


def positions_of(name: str, index: Any, names: Sequence[str]) -> list[int]:
    """The positions of the terms that `index` names; None is all of them."""
    if index is None:
        return list(range(len(names)))
    return [position_of(name, one, names) for one in one_or_more(name, index)]


def alternative_of(given: Any) -> str:
    given = "two-sided" if given == "two.sided" else given
    return one_of("alternative", given, ["two-sided", "less", "greater"])


def levels_of(conf: Any, alternative: str) -> list[Level]:
    levels = dict.fromkeys(fraction("conf", level) for level in one_or_more("conf", conf))
    match alternative_of(alternative):
        case "less":
            return [Level(level, 0, level) for level in levels]
        case "greater":
            return [Level(level, 1 - level, 1) for level in levels]
    return [Level(level, (1 - level) / 2, (1 + level) / 2) for level in levels]


def one_number(name: str, given: Any) -> float:
    if np.size(given) != 1 or np.asarray(given).dtype.kind not in "biuf":
        raise ValueError(f"{name} must be one number, not {show(given)}.")
    return float(np.asarray(given).item())


def per_replicate(name: str, given: Any, R: int) -> Array:
    values = np.asarray(given)
    if values.shape not in ((R,), (R, 1)) or values.dtype.kind not in "biuf":
        raise ValueError(
            f"{name} must have a number for each of the {R:,} replicates, not {show(given)}."
        )
    return values.astype(float).ravel()


def one_term(b: Replicates, index: Any, t: Any) -> tuple[str, int | None, Array]:
    """The name, position and replicates of one term: the first by default, or the caller's `t`."""
    if t is None:
        position = position_of("index", 0 if index is None else index, b.names)
        return b.names[position], position, b.t[:, position]
    if index is not None:
        raise ValueError("t= stands in place of index=. Pass one of them.")
    return "t", None, per_replicate("t", t, b.R)
