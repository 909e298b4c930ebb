"""Warm refits: one model refitted under a whole block of weights or responses.

Every replicate starts at the fit to all rows and takes Newton steps in a basis where its
information is near the identity. A replicate for which that is not safe is called hard. It gets a
cold fit, and nothing about it is then taken from the full fit or its basis.

A replicate that leaves out one of many rows moves so little that its steps need no pass over them.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from pyboot.checks import Array
from pyboot.engine import TILE, ByGroup, LeaveOut, Nudged, Weights, inner, scratch_array, tiles
from pyboot.models.basis import Basis, weighted_gram
from pyboot.models.cold_fit import solve, solve_each
from pyboot.models.expansion import ExpandedSums
from pyboot.models.families import Family
from pyboot.models.least_squares import LeastSquares
from pyboot.models.model import Model
from pyboot.models.problem import SUM_ERROR, Problem, Solution, Status

_TOLERANCE = 1e-9  # the error allowed in a refit, in the replicate's own standard errors
_WORST_CONDITION = 1e4  # a replicate with less information than 1 in this may have lost rank
_MAX_STEPS = 10  # Newton's method needs about 4 from a good start
_MAX_DAMPED_STEPS = 20  # from another replicate's solution, which is a poorer start
_LONGEST_FULL_STEP = 1.75  # in a linear predictor: up to 1.79, a step must raise the likelihood
# The ratio of two steps estimates the rate of convergence. It is noisy, so it is kept within these.
_FASTEST_RATE, _SLOWEST_RATE = 1e-3, 0.99
_RATE_MARGIN = 10  # steps on a fixed information can be slower in a direction that is yet to show

# Below these, Newton's steps are faster than an expansion: rows of the data, and rows to leave out.
_FEWEST_ROWS_EXPANDED, _FEWEST_LEFT_OUT = 300, 16
_MOST_GROWTH = 2  # a row that has more than half the information in a direction gets Newton's steps
# An expansion's bound supposes that a move is parallel to every row at once. With many columns
# the true error is far less, so the bound may exceed the tolerance, up to 1e-8 standard errors.
_FEW_COLUMNS, _MOST_SLACK = 3, 10
_FEWEST_BLOCKS = 8  # of rows to leave out, for threads to share and a progress bar to count

BLOCK_CELLS = 2**20  # 8 MB, for a block's weights or for its Gram matrices
_LEAST_BLOCK = 32  # fewer replicates spend their time reading the design, not multiplying by it
_MOST_BLOCK_CELLS = 2**25  # but even to reach that many, a block has no more weights than this
_CLOSED_FORM_WORK = 2**22  # the multiplications in a block of rows left out: a few milliseconds
_COLD_CELLS = 2**19  # 4 MB, for the bases of the hard replicates that are fitted together


@dataclass(frozen=True)
class Refits:
    """A block of refitted models. The `Solver` that made them gives their numbers.

    `moves` has each replicate's change from the full fit, in the solver's basis. `hard` has, by
    position in the block, the cold fits of the hard replicates, whose moves are 0. The rest have
    the `usual` status.
    """

    moves: Array
    hard: dict[int, Solution]
    usual: Status = Status.CONVERGED

    def __len__(self) -> int:
        return len(self.moves)

    @property
    def status(self) -> Array:
        status = np.full(len(self), self.usual, dtype=np.int8)
        status[list(self.hard)] = [solution.status for solution in self.hard.values()]
        return status


class _Steps(NamedTuple):
    """Newton steps, and the factor by which each one's system magnifies an error."""

    step: Array
    growth: Array

    @property
    def is_stable(self) -> Array:
        """Whether each system is well enough conditioned for its step to be trusted."""
        return (self.growth < _WORST_CONDITION) & np.isfinite(self.step).all(axis=1)


class Solver:
    """Refits one model, and reads coefficients, variances and predictions from the refits.

    `full` is the fit to all rows. `eta`, `score` and `information` are each row's at that fit.
    """

    def __init__(self, model: Model | Problem) -> None:
        if isinstance(model, Problem):
            self.problem, self.full = model, solve(model)
            self.eta = model.shifted(self.full.linear(model.x))
        elif model.rank:
            self.problem, self.full, self.eta = model.problem, model.solution, model.eta
        else:
            raise ValueError(f"{model.design.formula.terms.text} has no coefficient to estimate.")
        self.family, self.used = model.family, self.problem.prior > 0
        with np.errstate(all="ignore"):
            score, information = self.family.working(self.eta, self.problem.y)
            if self.family.is_linear:
                score = self._residuals
            self.score, self.information = self._by_prior(score), self._by_prior(information)
            self.basis = self._basis()

    def _basis(self) -> Basis:
        return Basis(np.asarray(self.problem.x), self.full.fit, self.information)

    @property
    def n(self) -> int:
        return len(self.score)

    @property
    def block_size(self) -> int:
        """How many replicates to refit at once."""
        by_rows = max(BLOCK_CELLS // self.n, min(_LEAST_BLOCK, _MOST_BLOCK_CELLS // self.n), 1)
        return max(1, min(by_rows, BLOCK_CELLS // self.basis.rank**2))

    @property
    def has_closed_leave_out(self) -> bool:
        """Whether leaving out each row in turn costs a few fits, and not one for each row."""
        return self.family.is_linear or (self._starts_warm and self.n >= _FEWEST_ROWS_EXPANDED)

    @property
    def leave_out_block_size(self) -> int:
        """As `block_size`, for `LeaveOut` weights."""
        if not self.has_closed_leave_out:
            return self.block_size
        size = min(TILE // self.basis.rank, _CLOSED_FORM_WORK // self.basis.rank**2) + 1
        if self.family.is_linear:
            return size
        return min(size, max(self.n // _FEWEST_BLOCKS, self.block_size))

    @cached_property
    def leave_out_sizes(self) -> Array:
        """About how far the fit moves, in the basis, when each row is left out."""
        with np.errstate(all="ignore"):
            return abs(self.score * np.sqrt(self._squared_lengths) / (1 - self.leverages))

    @cached_property
    def leverages(self) -> Array:
        return self._squared_lengths * self.information

    def refit(self, weights: Weights, y: Array | None = None) -> Refits:
        """The fits under each row of `weights`, and if it is given, to each row of `y`."""
        moves, easy = self._warm_moves(weights, y)
        return Refits(moves, self._cold_fits(np.flatnonzero(~easy), weights, y))

    def regular_moves(self, weights: Weights, y: Array | None = None) -> tuple[Array, Array]:
        """The moves alone, and which are regular: at a finite optimum, with the full fit's rank."""
        moves, regular = self._warm_moves(weights, y)
        if self.family.is_linear or self.full.status != Status.CONVERGED:
            return moves, regular
        cold = self._cold_fits(np.flatnonzero(~regular), weights, y)
        found = np.array([i for i in cold if cold[i].status == Status.CONVERGED], np.intp)
        for i in found:
            change = self._cold_eta(cold[i], slice(None)) - self.eta
            moves[i] = self.basis.q @ (self.information * change)
        if len(found):
            regular[found] = self._step(moves[found], weights, found, y).is_stable
        moves[~regular] = 0
        return moves, regular

    def coefficients(self, refits: Refits) -> Array:
        """NaN where a replicate cannot estimate a coefficient, and infinite where it runs off."""
        coef = self.full.coef + self.full.fit.spread(refits.moves @ self.basis.to_coef)
        for i, solution in refits.hard.items():
            coef[i] = np.where(solution.fit.confounded(self.full.fit), np.nan, solution.limit())
        return coef

    def variances(self, refits: Refits, weights: Weights, y: Array | None = None) -> Array:
        """The variances of the coefficients, as each replicate's own summary would give them."""
        with np.errstate(all="ignore"):
            variances, pearson = self._warm_variances(refits.moves, weights, y)
            ranks = np.full(len(weights), self.basis.rank)
            for i, solution in refits.hard.items():
                counts = weights.tile(slice(None), np.array([i]))[0]
                pearson[i] = self._cold_pearson(solution, counts, None if y is None else y[i])
                variances[i] = solution.fit.spread(np.square(solution.root).sum(axis=0))
                ranks[i] = len(solution.fit.kept)
            if self.family.has_dispersion:
                df = weights.sums(self.used[None] * 1.0)[:, 0] - ranks
                variances *= np.where(df > 0, pearson / df, np.nan)[:, None]
        return variances

    def predict(self, refits: Refits, rows: Array | slice = slice(None)) -> Array:
        """The means that each replicate gives these rows of the data."""
        return self.family.mean(self.linear_predictors(refits, rows))

    def linear_predictors(self, refits: Refits, rows: Array | slice = slice(None)) -> Array:
        eta = self._eta(refits.moves, rows)
        for i, solution in refits.hard.items():
            eta[i] = self._cold_eta(solution, rows)
        return eta

    def predict_one(self, refits: Refits, i: int, rows: Array | slice = slice(None)) -> Array:
        """The means that replicate `i` gives these rows of the data."""
        if i in refits.hard:
            return self.family.mean(self._cold_eta(refits.hard[i], rows))
        return self.family.mean(self._eta(refits.moves[i], rows))

    def predict_each(self, refits: Refits, rows: Array) -> Array:
        """The mean that each replicate gives the matching one of `rows`."""
        eta = self.eta[rows] + np.einsum("ij,ij->i", refits.moves, self.basis.of_rows(rows))
        for i, solution in refits.hard.items():
            eta[i] = self._cold_eta(solution, rows[i : i + 1])[0]
        return self.family.mean(eta)

    # The full fit

    def _by_prior(self, values: Array, rows: Array | slice = slice(None)) -> Array:
        """The values times the prior weights. A row of weight 0 gives 0, even for a NaN."""
        prior = self.problem.weights
        return values if prior is None else np.where(prior[rows] > 0, values * prior[rows], 0)

    @cached_property
    def _residuals(self) -> Array:
        return self._linear_residuals(self.full.fit, self.problem.y, slice(None))

    def _linear_residuals(self, fit: LeastSquares, y: Array, rows: Array | slice) -> Array:
        """The offset and the intercept come off first, so that large ones cost no digits."""
        problem, slopes = self.problem, fit.centred_coef.copy()
        if problem.offset is not None:
            y = y - problem.offset[rows]
        if problem.intercept:
            y, slopes[0] = y - slopes[0], 0
        return y - fit.linear(problem.x[rows], slopes)

    @cached_property
    def _squared_lengths(self) -> Array:
        lengths = np.einsum("ij,ij->j", self.basis.q, self.basis.q)
        return np.where(self.used, lengths, 0)

    @cached_property
    def _pearson(self) -> Array:
        return _pearson_terms(self.score, self.information)

    @cached_property
    def _deviance_scale(self) -> float:
        """The root mean deviance: about a standard error, in the basis."""
        shares = self.family.deviances(self.problem.y, self.family.mean(self.eta))
        return np.sqrt(self._by_prior(shares).sum() / self.used.sum())

    @cached_property
    def _full_scale(self) -> float:
        """The lesser of that and its counterpart by Pearson's statistic."""
        return np.fmin(np.sqrt(self._totals[1] / self.used.sum()), self._deviance_scale)

    # Warm refits

    @property
    def _starts_warm(self) -> bool:
        """Where there can be several optima, only a cold start is sure to end where `glm` does."""
        return self.full.status == Status.CONVERGED and self.family.is_concave

    def _warm_moves(self, weights: Weights, y: Array | None) -> tuple[Array, Array]:
        moves, easy = np.zeros((len(weights), self.basis.rank)), np.zeros(len(weights), dtype=bool)
        if self._starts_warm:
            with np.errstate(all="ignore"):
                moves, easy = self._newton(weights, y)
        moves[~easy] = 0
        return moves, easy

    def _newton(self, weights: Weights, y: Array | None) -> tuple[Array, Array]:
        """The moves to the solutions, and whether each was safely reached."""
        first, scale = self._first_step(weights) if y is None else self._first_step_to(y, weights)
        moves, tolerance = first.step, _TOLERANCE * scale
        size = _lengths(moves)
        # A replicate that lacks one huge response moves so far that rounding hides its solution.
        is_stable = first.is_stable & (SUM_ERROR * first.growth * size <= tolerance)
        if self.family.is_linear:
            return moves, is_stable
        done, tolerance = np.zeros(len(moves), dtype=bool), tolerance + self._resolution
        can_expand = self.has_closed_leave_out and len(weights) >= _FEWEST_LEFT_OUT
        if (changed := _changed_rows(weights)) and y is None and can_expand:
            left_out, copies = changed
            # The expansion's error is one for all, so a replicate's tolerance must not be far less.
            near = is_stable & (first.growth <= _MOST_GROWTH) & (2 * scale >= self._full_scale)
            moves[near], done[near] = self._chord_steps(left_out[near], copies, moves[near])
        active = np.flatnonzero(is_stable & ~done)
        size = size[active]
        for _ in range(_MAX_STEPS):
            if not len(active):
                break
            rows = slice(None) if len(active) == len(moves) else active
            steps = self._step(moves[rows], weights, rows, y)
            moves[rows] += steps.step
            size, before, is_stable = _lengths(steps.step), size, steps.is_stable
            done[active] = is_stable & (self._error_left(size, before) <= tolerance[active])
            going = is_stable & ~done[active]
            active, size = active[going], size[going]
        return moves, done

    def _first_step(self, weights: Weights) -> tuple[_Steps, Array]:
        """The steps from the full fit, and the scale of the residuals that each one leaves.

        There, the rows' scores and information are the same for every replicate.
        """
        if changed := _changed_rows(weights):
            steps, gradient, pearson = self._leave_out_step(*changed)
        else:
            sums, grams = self._first_sums(weights)
            gradient, pearson = sums[:, :-1], sums[:, -1]
            steps = _solve_step(self.basis.unpack(grams), gradient)
        left = abs(pearson - np.vecdot(steps.step, gradient))  # `abc_ci` has negative weights
        # One badly mispredicted row can inflate Pearson's statistic far more than the deviance.
        return steps, np.fmin(np.sqrt(left / self.used.sum()), self._deviance_scale)

    def _first_sums(self, weights: Weights) -> tuple[Array, Array]:
        """Each replicate's sums of the `_summands`, and its packed Gram matrix."""
        width = self.basis.rank + 1
        if isinstance(weights, ByGroup) and self._all_summands is not None:
            sums = weights.sums(self._all_summands)
            return sums[:, :width], sums[:, width:]
        sums, grams = np.zeros((len(weights), width)), self.basis.zero_grams(len(weights))
        for columns in self.basis.tiles(len(weights)):
            tile = weights.tile(columns)
            sums += inner(tile, self._summands(columns))
            grams += self.basis.packed_grams(self._times_information(tile, columns), columns)
        return sums, grams

    def _summands(self, rows: slice) -> Array:
        """These rows' shares of the gradient, and then of Pearson's statistic."""
        return np.vstack([self.basis.q[:, rows] * self.score[rows], self._pearson[rows]])

    @cached_property
    def _all_summands(self) -> Array | None:
        """With the shares of the packed Gram matrix, in one array that clusters sum just once."""
        if (products := self.basis.stored_products) is None:
            return None
        return np.vstack([self._summands(slice(None)), products * self.information])

    def _leave_out_step(self, rows: Array, copies: int) -> tuple[_Steps, Array, Array]:
        """Steps, gradients and Pearson's statistics without each row, by Sherman-Morrison."""
        q, (total, pearson) = self.basis.of_rows(rows), self._totals
        room = np.maximum(1 - copies * self.leverages[rows], 0)
        pull = copies * (self.information[rows] * (q @ total) - self.score[rows]) / room
        steps = _Steps(total + q * pull[:, None], 1 / room)
        gradient = total - copies * q * self.score[rows, None]
        return steps, gradient, pearson - copies * self._pearson[rows]

    @cached_property
    def _totals(self) -> tuple[Array, float]:
        """The full fit's gradient, which only rounding keeps from 0, and Pearson's statistic."""
        return self.basis.q @ self.score, self._pearson.sum()

    def _first_step_to(self, y: Array, weights: Weights) -> tuple[_Steps, Array]:
        """As `_first_step`, for new responses. Under unit weights, the information stays."""
        if not weights.are_ones:
            start = np.zeros((len(y), self.basis.rank))
            return self._step(start, weights, slice(None), y), np.full(len(y), self._deviance_scale)
        change = _into_scratch(np.subtract, y, self.problem.y)
        change[:, ~self.used] = 0
        step = self._totals[0] + inner(change, self._move_per_unit)
        # A linear model's step is a projection, which loses no more than a cold fit would.
        return _Steps(step, np.zeros(len(y))), np.full(len(y), self._deviance_scale)

    def _times_information(self, tile: Array, columns: slice) -> Array:
        is_unit = self.family.is_linear and self.problem.weights is None
        return tile if is_unit else _into_scratch(np.multiply, tile, self.information[columns])

    @cached_property
    def _move_per_unit(self) -> Array:
        """The first step's change for a unit more of each row's response."""
        if self.family.is_linear or self.family.is_logistic_or_log_linear:
            return self._by_prior(self.basis.q)
        mu = self.family.mean(self.eta)
        unit = np.maximum(abs(mu), 1)  # adding just 1 to a large mean would not change it
        return self._by_prior(self.basis.q * (self.family.working(self.eta, mu + unit)[0] / unit))

    def _step(self, moves: Array, weights: Weights, rows: Array | slice, y: Array | None) -> _Steps:
        """The next Newton step of the replicates `rows`, which have made these moves."""
        gradient, grams = np.zeros(moves.shape), self.basis.zero_grams(len(moves))
        y = None if y is None else y[rows]
        for columns in self.basis.tiles(2 * len(moves)):
            sums = self._newton_sums(moves, weights.tile(columns, rows), columns, y)
            gradient += sums[0]
            grams += sums[1]
        return _solve_step(self.basis.unpack(grams), gradient)

    def _newton_sums(
        self, moves: Array, tile: Array, columns: slice, y: Array | None
    ) -> tuple[Array, Array]:
        """One tile's share of the gradients and of the packed Gram matrices."""
        score, information = self._working(moves, columns, y, observed=True)
        tile = self._times_prior(tile, columns)
        score *= tile
        information = _into_scratch(np.multiply, tile, information)
        gradient = inner(score, self.basis.q[:, columns])
        if not np.isfinite(gradient).all():  # an absent row's mean is free to be impossible
            score[tile == 0] = information[tile == 0] = 0
            gradient = inner(score, self.basis.q[:, columns])
        return gradient, self.basis.packed_grams(information, columns)

    def _eta(self, moves: Array, rows: Array | slice) -> Array:
        eta = self.basis.change(moves, rows)
        eta += self.eta[rows]
        return eta

    def _working(
        self, moves: Array, columns: slice, y: Array | None, observed: bool = False
    ) -> tuple[Array, Array]:
        own = self.problem.y[columns]
        if self.family.is_linear:
            residuals = self.basis.change(-moves, columns)
            residuals += self._residuals[columns]
            if y is not None:
                residuals += _into_scratch(np.subtract, y[:, columns], own)
            return residuals, np.broadcast_to(1.0, residuals.shape)
        eta = self._eta(moves, columns)
        return self.family.working(eta, own if y is None else y[:, columns], observed)

    def _times_prior(self, tile: Array, columns: slice) -> Array:
        prior = self.problem.weights
        return tile if prior is None else _into_scratch(np.multiply, tile, prior[columns])

    def _error_left(self, size: Array, before: Array) -> Array:
        """How far from its solution a replicate can be, given the sizes of its last two steps."""
        if self.family.is_logistic_or_log_linear:
            # A step that moves no linear predictor by more than d leaves d/2 of itself (Bach 2010).
            return size * size * self._longest_row / 2
        return _remaining_steps(size, size / before)

    @cached_property
    def _resolution(self) -> float:
        """The smallest step that rounding does not hide. A saturated fit has no other yardstick."""
        lengths = np.where(self.information > 0, self.information * np.square(self.eta), 0)
        return SUM_ERROR * np.sqrt(lengths.sum())

    @cached_property
    def _longest_row(self) -> float:
        return np.sqrt(self._squared_lengths.max())

    def _warm_variances(
        self, moves: Array, weights: Weights, y: Array | None
    ) -> tuple[Array, Array]:
        """The variances at unit dispersion, and Pearson's statistics."""
        pearson, grams = np.zeros(len(weights)), self.basis.zero_grams(len(weights))
        for columns in self.basis.tiles(len(weights)):
            score, information = self._working(moves, columns, y)
            tile = self._times_prior(weights.tile(columns), columns)
            information = np.where(tile > 0, tile * information, 0)
            if self.family.has_dispersion:
                score *= tile
                pearson += _pearson_terms(score, information).sum(axis=1)
            grams += self.basis.packed_grams(information, columns)
        right = np.broadcast_to(self.basis.to_coef, (len(weights), *self.basis.to_coef.shape))
        variances = (right * _solve(self.basis.unpack(grams), right)).sum(axis=1)
        return self.full.fit.spread(variances), pearson

    # Leaving out one of many rows

    def _chord_steps(self, rows: Array, copies: int, start: Array) -> tuple[Array, Array]:
        """The moves without each of `rows`, and which were reached. The others stay at `start`.

        Every step takes the information to be the full fit's, less the row's (the chord method).
        """
        q, (information, inverse) = self.basis.q[:, rows].T, self._observed_information
        pulled = q @ inverse
        lost = copies * information[rows]
        share = lost / (1 - lost * np.vecdot(pulled, q))
        moves, done, active = start.copy(), np.zeros(len(rows), bool), np.arange(len(rows))
        size, tolerance = _lengths(moves), _TOLERANCE * self._full_scale / 2 + self._resolution
        for _ in range(_MAX_STEPS):
            if not len(active):
                break
            now, left_out = moves[active], rows[active]
            own = copies * self._scores(self.eta[left_out] + np.vecdot(now, q), left_out)
            gradient = self._gradients(now) - q * own[:, None]
            step = gradient @ inverse + pulled * (share * np.vecdot(pulled, gradient))[:, None]
            moves[active] = now + step
            size, before = _lengths(step), size
            rate = _RATE_MARGIN * np.fmax(size / before, _FASTEST_RATE)
            done[active] = _remaining_steps(size, rate) <= tolerance
            going = ~done[active] & (size < before)
            active, size = active[going], size[going]
            q, pulled, share = q[going], pulled[going], share[going]
        return np.where(done[:, None], moves, start), done

    def _scores(self, eta: Array, rows: Array | slice) -> Array:
        return self._by_prior(self.family.working(eta, self.problem.y[rows])[0], rows)

    @cached_property
    def _gradients(self) -> ExpandedSums:
        """The gradient on all rows, for any short move.

        Each row's allowed error has two parts. Each part sums to a share of the tolerance: the
        first because q has orthonormal rows, and the second by the triangle inequality.
        """
        lengths = np.sqrt(self._squared_lengths)
        shares = self.information * lengths + 1 / (self.n * np.where(lengths > 0, lengths, 1))
        slack = np.clip(self.basis.rank / _FEW_COLUMNS, 1, _MOST_SLACK)
        allowed, q = slack * _TOLERANCE * self._full_scale / 2 * shares, self.basis.q
        return ExpandedSums(q, self.eta, self._scores, q, allowed, self.leave_out_sizes)

    @cached_property
    def _observed_information(self) -> tuple[Array, Array]:
        """Each row's at the full fit, and the inverse of their total in the basis."""
        q = self.basis.q
        own = self._by_prior(self.family.working(self.eta, self.problem.y, observed=True)[1])
        total = np.sum([weighted_gram(q[:, rows], own[rows]) for rows in tiles(*q.shape)], axis=0)
        return own, _solve(total[None], np.eye(len(q))[None])[0]

    # Cold refits

    def _cold_fits(self, hard: Array, weights: Weights, y: Array | None) -> dict[int, Solution]:
        solutions, size = [], _COLD_CELLS // self.problem.x.size + 1
        for start in range(0, len(hard), size):
            rows = hard[start : start + size]
            counts = weights.tile(slice(None), rows)
            solutions += solve_each(self.problem, counts, None if y is None else y[rows])
        return dict(zip(hard.tolist(), solutions, strict=True))

    def _cold_eta(self, solution: Solution, rows: Array | slice) -> Array:
        return self.problem.shifted(solution.linear(self.problem.x[rows]), rows)

    def _cold_pearson(self, solution: Solution, counts: Array, y: Array | None) -> float:
        weights = counts * self.problem.prior
        rows = np.flatnonzero(weights)
        y = (self.problem.y if y is None else y)[rows]
        if self.family.is_linear:
            return weights[rows] @ np.square(self._linear_residuals(solution.fit, y, rows))
        score, information = self.family.working(self._cold_eta(solution, rows), y)
        return weights[rows] @ _pearson_terms(score, information)


def refit_designs(
    q: Array, eta: Array, y: Array, weights: Array, family: Family, guess: Array | None = None
) -> tuple[Array, Array]:
    """As `Solver.regular_moves`, where each replicate has a design or an offset of its own.

    `q` has each one's columns as rows, in a basis that makes its information about the identity,
    and `eta` its starting linear predictor, which for the first replicate is the solution. Or else
    `guess` is near every solution: one linear predictor, which the designs need not span. The other
    arguments have an axis of replicates.
    """
    moves, regular = np.zeros(q.shape[:2]), np.zeros(len(q), bool)
    if family.is_linear:
        steps = _design_step(q, eta, y, weights, family)
        return steps.step, steps.is_stable
    mu = family.mean(eta[0] if guess is None else guess)
    shares = (weights[0] * family.deviances(y[0], mu))[weights[0] > 0]
    # A row far outside a replicate's own magnifies the error in its prediction.
    farthest = np.maximum(q.max(axis=(1, 2), initial=1), -q.min(axis=(1, 2)))
    tolerance, eta = _TOLERANCE * np.sqrt(shares.mean()) / farthest, eta.copy()
    active, has_weight = np.arange(len(q) if family.is_concave else 0), weights > 0
    for _ in range(_MAX_DAMPED_STEPS):
        if not len(active):
            break
        rows = slice(None) if len(active) == len(q) else active
        steps = _design_step(own := q[rows], eta[rows], y[rows], weights[rows], family, guess)
        step, change, is_stable = steps.step, (steps.step[:, None] @ own)[:, 0], steps.is_stable
        error = _lengths(step)
        if guess is not None:
            error[:], guess = np.inf, None
        elif family.is_logistic_or_log_linear:
            error *= _damp(step, change, has_weight[rows])
        moves[rows] += step
        eta[rows] += change
        regular[active] = is_stable & (error <= tolerance[rows])
        active = active[is_stable & ~regular[active]]
    return moves, regular


def _damp(step: Array, change: Array, has_weight: Array) -> Array:
    """Shorten in place the steps that could overshoot. Returns the share of error that each leaves.

    A step changes the information by a factor of at most exp(largest) (Bach 2010).
    """
    changes = _into_scratch(np.multiply, change, has_weight)
    largest = np.abs(changes, out=changes).max(axis=1)
    long = np.flatnonzero(largest > _LONGEST_FULL_STEP)
    share = (np.log1p(largest[long]) / largest[long])[:, None]
    step[long], change[long] = share * step[long], share * change[long]
    return np.fmin(largest / 2, 1)


def _design_step(
    q: Array, eta: Array, y: Array, weights: Array, family: Family, guess: Array | None = None
) -> _Steps:
    """Newton's steps from `eta`. With a `guess`, the likelihood is expanded there, for one `y`."""
    if family.is_linear:
        score, information = _into_scratch(np.subtract, y, eta), weights
    elif guess is None:
        score, information = family.working(eta, y, observed=True)
        information = _into_scratch(np.multiply, weights, information)
    else:
        score, information = family.working(guess, y[0])
        score, information = score + information * (guess - eta), information * weights
    score *= weights
    if not np.isfinite(score).all():  # an absent row's mean is free to be impossible
        score, information = (np.where(weights > 0, each, 0) for each in (score, information))
    weighted = _into_scratch(np.multiply, q, information[:, None])
    grams = weighted @ q.mT
    step, growth = _solve_step(grams, (q @ score[..., None])[..., 0])
    # In the basis of another design, the information can also be far above the identity.
    return _Steps(step, growth * grams.max(axis=(1, 2), initial=1))


def _solve_step(grams: Array, gradient: Array) -> _Steps:
    """Solve for the steps, and for a fixed irregular vector to gauge each inverse's norm."""
    irregular = np.broadcast_to(np.sin(np.arange(1, grams.shape[1] + 1) ** 2), gradient.shape)
    solved = _solve(grams, np.stack([gradient, irregular], axis=2))
    step, growth = solved[..., 0], abs(solved[..., 1]).max(axis=1)
    climbs = np.vecdot(step, gradient) >= 0
    return _Steps(step, np.where(climbs, growth, np.inf))


def _changed_rows(weights: Weights) -> tuple[Array, int] | None:
    """The one row that each replicate changes, and the copies left out: 1, or -1 to double it."""
    if isinstance(weights, Nudged) and (weights.change == 1).all() and not weights.shift.any():
        return weights.rows, -1
    return (weights.rows, 1) if isinstance(weights, LeaveOut) else None


def _remaining_steps(size: Array, rate: Array) -> Array:
    """The sum of the steps to come after one of this size, if they shrink geometrically."""
    rate = np.fmin(np.fmax(rate, _FASTEST_RATE), _SLOWEST_RATE)
    return size * rate / (1 - rate)


def _lengths(moves: Array) -> Array:
    return np.sqrt(np.einsum("ij,ij->i", moves, moves))


def _into_scratch(operation: np.ufunc, block: Array, row: Array) -> Array:
    """`operation(block, row)`, in memory that the run reuses."""
    return operation(block, row, out=scratch_array(block.shape))


def _pearson_terms(score: Array, information: Array) -> Array:
    return np.where(information > 0, score / information * score, 0)


def _solve(matrices: Array, right: Array) -> Array:
    """Solve each system. A singular one gives NaN."""
    try:
        return np.linalg.solve(matrices, right)
    except np.linalg.LinAlgError:
        singular = ~np.isfinite(np.linalg.slogdet(matrices).logabsdet)
        matrices[singular] = np.eye(matrices.shape[1])
        return np.where(singular[:, None, None], np.nan, np.linalg.solve(matrices, right))
