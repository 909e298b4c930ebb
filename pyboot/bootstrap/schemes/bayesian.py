"""Rubin's (1981) Bayesian bootstrap: Dirichlet weights, under which no unit is ever absent."""

from dataclasses import dataclass

import numpy as np

from pyboot.bootstrap.schemes.base import by_row
from pyboot.bootstrap.schemes.ordinary import Resampling
from pyboot.checks import Array
from pyboot.random import Source


@dataclass(frozen=True)
class Bayesian(Resampling):
    sim = "bayesian"
    title = "BAYESIAN BOOTSTRAP"
    no_bca = "its corrections are made for multinomial weights, not Dirichlet ones"

    def draw(self, source: Source, R: int, keep: slice) -> Array:
        n = self.width
        return by_row(
            lambda count: -np.log1p(-source.uniforms(count * n)).reshape(-1, n), n, R, keep
        )

    def frequencies(self, draws: Array) -> Array:
        """The weights, scaled to add up to each stratum's number of units."""
        if self.units.strata is None:
            return draws / draws.mean(axis=1, keepdims=True)
        order, starts, sizes = self.units.stratum_layout
        means = np.add.reduceat(draws.take(order, axis=1), starts, axis=1) / sizes
        return draws / means.take(self.units.strata, axis=1)

    def variance_shares(self, sizes: Array) -> Array:
        return (sizes - 1) / (sizes + 1)

    @property
    def bytes_each(self) -> int:
        return 8 * self.width
