"""The scale on which limits are made, and the way back from it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from pyboot.checks import Array, show

Transform = Callable[[Any], Any]

# The last step is short so that it shows the slope at the limit itself.
_PATH = np.array([0, 0.25, 0.5, 0.75, 1 - 1e-6, 1])
# A monotone function may step back by its rounding: a share of its value, and of its range.
_ROUNDING, _SHARE_OF_RANGE = 1e-14, 1e-9


@dataclass(frozen=True)
class Scale:
    """Limits are made on the scale of `h`, with derivative `hdot`, and mapped back by `hinv`."""

    h: Transform | None = None
    hdot: Transform | None = None
    hinv: Transform | None = None

    def __post_init__(self) -> None:
        for name, function in vars(self).items():
            if function is not None and not callable(function):
                raise TypeError(f"{name} must be a function, not {show(function)}.")
        if self.hdot and not self.h:
            raise ValueError("hdot= is the derivative of h, so it needs h=.")

    def forward(self, values: Any) -> Array:
        return _applied(self.h, values)

    def back(self, values: Any) -> Array:
        return _applied(self.hinv, values)

    @property
    def null(self) -> float:
        """No effect, on the scale that the caller sees: 1 for an odds ratio."""
        try:
            return float(self.back(0.0))
        except (ArithmeticError, ValueError):  # math.log and its kin raise where NumPy has NaN
            return np.nan

    def slope(self, values: Any) -> Array:
        return np.ones(np.shape(values)) if self.h is None else abs(_applied(self.hdot, values))

    def h_reverses(self, ordered: Array) -> bool:
        return _reverses("h", self.h, ordered)

    def hinv_reverses(self, ordered: Array) -> bool:
        return _reverses("hinv", self.hinv, ordered)

    def limit_back(self, limit: float, centre: float, reverses: bool) -> float:
        """`hinv` of a limit; unbounded if `hinv` turns or breaks on the way there from `centre`.

        Squaring a negative limit of a square root would give a number that bounds nothing.
        """
        if self.hinv is None:
            return limit
        if np.isfinite(limit) and limit != centre:
            outward = np.sign(limit - centre) * (-1 if reverses else 1)
            if not _rises(outward * self.back(centre + _PATH * (limit - centre))):
                return float(outward * np.inf)
        return float(self.back(limit))

    def __str__(self) -> str:
        made = f"{_name(self.h, 'h')}" if self.h else "original"
        if self.hinv:
            return f"{made}, with the limits mapped by {_name(self.hinv, 'hinv')}"
        return f"{made}, on which the limits are shown" if self.h else ""


def _name(function: Transform, default: str) -> str:
    return getattr(function, "__name__", default).replace("<lambda>", default)


def _applied(function: Transform | None, values: Any) -> Array:
    values = np.asarray(values, dtype=float)
    if function is None:
        return values
    with np.errstate(all="ignore"):
        try:
            return np.asarray(function(values.copy()), dtype=float) + np.zeros(values.shape)
        except (TypeError, ValueError):  # math.log and its kin take one number at a time
            return np.vectorize(function, otypes=[float])(values)


def _rises(values: Array) -> bool:
    """Whether values never fall by more than rounding. A NaN among them is a fall."""
    slack = _ROUNDING * np.minimum(abs(values[:-1]), np.finfo(float).max)
    return bool((values[1:] >= values[:-1] - slack).all())


def _reverses(name: str, function: Transform | None, ordered: Array) -> bool:
    if function is None:
        return False
    values = _applied(function, ordered[np.isfinite(ordered)])
    values = values[np.isfinite(values)]
    if not len(values):
        return False
    reverses = bool(values[-1] < values[0])
    steps = np.diff(-values if reverses else values)
    if steps.min(initial=0) < -_SHARE_OF_RANGE * np.ptp(values) - _ROUNDING * abs(values[0]):
        raise ValueError(
            f"{name} must rise or fall over the whole range of the replicates, and it does "
            "both. For any other function of them, pass its values as t0= and t=."
        )
    return reverses
