"""One term's estimate and replicates on the scale asked for, and its methods of making limits."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np

from pyboot.bootstrap.limits import BCa, Method, Normal, Percentile, Pivotal, tie_tolerance
from pyboot.checks import Array, plural

Transform = Callable[[Any], Any]


@dataclass(frozen=True)
class Scale:
    """Limits are made on the scale of `h`, with derivative `hdot`, and mapped back by `hinv`."""

    h: Transform | None = None
    hdot: Transform | None = None
    hinv: Transform | None = None

    def forward(self, values: Any) -> Array:
        return _applied(self.h, values)

    def back(self, values: Any) -> Array:
        return _applied(self.hinv, values)

    def slope(self, values: Any) -> Array:
        return np.ones(np.shape(values)) if self.h is None else abs(_applied(self.hdot, values))


def _applied(function: Transform | None, values: Any) -> Array:
    values = np.asarray(values, dtype=float)
    if function is None:
        return values
    with np.errstate(all="ignore"):
        try:
            return np.broadcast_to(np.asarray(function(values.copy()), dtype=float), values.shape)
        except TypeError:  # math.log and its kin take one number at a time
            return np.vectorize(function, otypes=[float])(values)


@dataclass
class Term:
    """With `keeps_infinite`, an infinite replicate is an extreme value and not a failure."""

    name: str
    t0: float
    t: Array
    scale: Scale
    keeps_infinite: bool
    notes: list[str] = field(default_factory=list)
    tied: int = 0

    @cached_property
    def centre(self) -> float:
        return float(self.scale.forward(self.t0))

    @cached_property
    def _scaled(self) -> Array:
        return self.scale.forward(self.t)

    @cached_property
    def used(self) -> Array:
        used = ~np.isnan(self._scaled) if self.keeps_infinite else np.isfinite(self._scaled)
        if not np.isfinite(self.centre):
            self.notes.append(f"{self.name} has no finite estimate, so it has no intervals.")
            return np.zeros(len(used), dtype=bool)
        if left_out := len(used) - used.sum():
            self.notes.append(
                f"{plural(left_out, 'replicate')} without a finite {self.name} left "
                "out of its intervals."
            )
        if np.isinf(self._scaled[used]).any():
            self.notes.append(
                f"Separated replicates of {self.name} count as infinite, so it has "
                "no normal interval."
            )
        return used

    @cached_property
    def ordered(self) -> Array:
        return np.sort(self._scaled[self.used])

    @cached_property
    def direction(self) -> int:
        """-1 if the scale reverses the order of the replicates, else 1."""
        t, scaled = self.t[self.used], self._scaled[self.used]
        return -1 if len(t) and scaled[t.argmax()] < scaled[t.argmin()] else 1

    def reported(self, method: Method, level: float) -> float:
        """The limit at a level, on the scale that the caller sees."""
        return float(self.scale.back(method.limit(self.level(level))))

    def level(self, level: float) -> float:
        return 1 - level if self.scale.hinv is not None and self.direction < 0 else level

    def normal(self) -> Method:
        return Normal(self.centre, self.ordered)

    def basic(self) -> Method:
        return Pivotal(self.ordered - self.centre, self.centre)

    def percentile(self) -> Method:
        return Percentile(self.ordered)

    def studentized(self, var_t0: float, var_t: Array) -> Method:
        used = self.used
        with np.errstate(all="ignore"):
            changes = self._scaled[used] - self.centre
            errors = np.sqrt(var_t[used]) * self.scale.slope(self.t[used])
            z = np.where(np.isinf(changes), changes, changes / errors)
            error = np.sqrt(var_t0) * float(self.scale.slope(self.t0))
        usable = np.isfinite(z) | np.isinf(changes)
        if left_out := len(z) - usable.sum():
            self.notes.append(
                f"{plural(left_out, 'replicate')} without a positive variance left out of the "
                f"studentized interval of {self.name}."
            )
        return Pivotal(np.sort(z[usable]), self.centre, error)

    def bca(self, acceleration: float, ties: str) -> Method:
        ordered, tolerance = self.ordered, tie_tolerance(self.ordered, self.centre)
        if not len(ordered) or max(abs(ordered[[0, -1]] - self.centre)) <= tolerance:
            return self.percentile()
        below = np.searchsorted(ordered, self.centre - tolerance, side="left")
        self.tied = int(np.searchsorted(ordered, self.centre + tolerance, side="right") - below)
        share = (below + self.tied * (ties == "half") / 2) / len(ordered)
        if not 0 < share < 1:
            self.notes.append(
                f"Every replicate of {self.name} is on one side of its estimate, so it "
                "has no BCa interval."
            )
        return BCa(ordered, share, acceleration * self.direction)
