"""R's gamma and Poisson draws in bulk, although each starts where the one before has ended.

Both algorithms take a normal, and keep it either at once or after a squeeze with one more uniform.
So the normal and the squeeze are computed on arrays, for every place in the stream at which a draw
might start. A walk through them then costs two comparisons a draw. The few draws that pass
neither test are made one by one, by the algorithm itself.
"""

import copy
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from pyboot.checks import Array
from pyboot.random import r_continuous, r_counts
from pyboot.random.twister import CHUNK, Twister

# Up to this many draws are quicker one by one.
_FEW = 100
# A draw takes a little under this many uniforms on average.
_UNIFORMS_EACH = 3
# Past this mean, the rounding of mean + sd * t could decide whether a normal is kept.
_LARGEST_MEAN = 1e9


class _Tests(NamedTuple):
    """For each draw, when its normal t is surely kept.

    If t >= `edges`, the draw has taken `steps` uniforms. Failing that, it has taken three if
    (t - `shift`)^3 / u >= `bounds`, where u is the third.
    """

    edges: Array
    steps: Array
    bounds: Array
    shift: float


class _Law(NamedTuple):
    """`kept(parameters, uniforms, normals)` gives the draws that pass, from where they start."""

    one: Callable[[Any, float], float]
    tests: Callable[[Array], _Tests]
    kept: Callable[[Array, Array, Array], Array]


def gammas(twister: Twister, shape: Array) -> Array:
    law = _Law(r_continuous.gamma, _gamma_tests, _kept_gammas)
    is_one_small = len(shape) > _FEW and 0 < shape[0] < 1 and (shape == shape[0]).all()
    return _draws(twister, law, shape, _next_small_gammas if is_one_small else _next_draws)


def _next_small_gammas(twister: Twister, law: _Law, shape: Array) -> Array:
    return r_continuous.gammas_of_small_shape(twister, shape.item(0), len(shape))


def _gamma_tests(shape: Array) -> _Tests:
    """GD's steps 2 and 3. A shape below 1 has another algorithm, and passes neither."""
    is_large, s = shape >= 1, np.sqrt(np.maximum(shape, 1) - 0.5)
    bounds = np.where(is_large, 4 * np.sqrt(2) - 12 * s, np.inf)
    return _Tests(np.where(is_large, 0, np.inf), np.full(len(shape), 2), bounds, 0)


def _kept_gammas(shape: Array, uniforms: Array, normals: Array) -> Array:
    return np.square(np.sqrt(np.maximum(shape, 1) - 0.5) + normals / 2)


def poissons(twister: Twister, mean: Array) -> Array:
    if (mean < r_counts.SMALL_POISSON_MEAN).all():
        return r_counts.small_poissons(twister, mean)
    law = _Law(r_counts.poisson, _poisson_tests, _kept_poissons)
    return _draws(twister, law, mean, _next_draws).astype(np.int64)


def _poisson_tests(mean: Array) -> _Tests:
    """PD's steps I and S, the latter for the least count that the normal can round down to.

    A small mean always passes, with the one uniform that is inverted.
    """
    is_small, is_huge = mean < r_counts.SMALL_POISSON_MEAN, mean > _LARGEST_MEAN
    sd = np.sqrt(np.maximum(mean, r_counts.SMALL_POISSON_MEAN))
    edges = np.select([is_small, is_huge], [-np.inf, np.inf], (np.floor(mean - 1.1484) - mean) / sd)
    steps = np.where(is_small, mean > 0, 2)
    return _Tests(edges, steps, np.where(is_huge, np.inf, -6 * sd), 1 / sd.min())


def _kept_poissons(mean: Array, uniforms: Array, normals: Array) -> Array:
    counts, small = np.floor(mean + np.sqrt(mean) * normals), mean < r_counts.SMALL_POISSON_MEAN
    counts[small] = r_counts.poisson_quantiles(uniforms[small], mean[small])
    return counts


def _draws(twister: Twister, law: _Law, parameters: Array, in_bulk: Callable[..., Array]) -> Array:
    found, done = np.empty(len(parameters)), 0
    while len(found) - done > _FEW:
        values = in_bulk(twister, law, parameters[done : done + CHUNK // _UNIFORMS_EACH])
        found[done : done + len(values)] = values
        done += len(values)
    found[done:] = [law.one(twister, each) for each in parameters[done:].tolist()]
    return found


def _next_draws(twister: Twister, law: _Law, parameters: Array) -> Array:
    """The draws that fit in a stretch of the stream. The twister moves on by just those."""
    uniforms = copy.copy(twister).uniforms(_UNIFORMS_EACH * len(parameters))
    normals = r_continuous.normals_from(uniforms[:-2], uniforms[1:-1])
    places, others = _walk(law, parameters, uniforms, normals)
    starts = np.fromiter(places[:-1], np.intp)
    values = law.kept(parameters[: len(starts)], uniforms[starts], normals[starts])
    values[list(others)] = list(others.values())
    twister.words(places[-1])
    return values


def _walk(
    law: _Law, parameters: Array, uniforms: Array, normals: Array
) -> tuple[list[int], dict[int, float]]:
    """Where each draw starts and the last ends, and the values of those that passed no test."""
    edges, steps, bounds, shift = law.tests(parameters)
    shifted = normals - shift
    t, squeezes = normals.data, (shifted * shifted * shifted / uniforms[2:]).data
    place, places, others, reader = 0, [0], {}, _Reader(uniforms)
    # Running out of uniforms ends the walk, before the draw that needed them.
    with suppress(IndexError):
        for edge, step, bound in zip(edges.data, steps.data, bounds.data, strict=True):
            if t[place] >= edge:
                place += step
            elif squeezes[place] >= bound:
                place += 3
            else:
                reader.place, i = place, len(places) - 1
                others[i] = law.one(reader, parameters.item(i))
                place = reader.place
            places.append(place)
    return places, others


class _Reader:
    """Stands for the twister, with uniforms that were read ahead."""

    def __init__(self, uniforms: Array) -> None:
        self.uniforms, self.place = uniforms.data, 0

    def uniform(self) -> float:
        self.place += 1
        return self.uniforms[self.place - 1]
