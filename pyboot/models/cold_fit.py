"""The cold fit: a GLM by iteratively reweighted least squares, from no earlier fit.

It makes the fit to all rows, and refits the replicates that are hard for `refits`. It finds the
rank afresh, halves a step that does harm, and watches for rows that run off to infinity.
"""

from dataclasses import dataclass, replace

import numpy as np

from pyboot.checks import Array
from pyboot.engine import checkpoint, tiles
from pyboot.models.boundaries import drift, runaway_rows, solve_within_bounds
from pyboot.models.least_squares import triangular_inverse
from pyboot.models.problem import MAX_HALVINGS, SUM_ERROR, Problem, Solution, Status

_MAX_ITERATIONS = 100  # four times R's limit
# R stops after 25 steps. From then on a fit is checked for separation even if it still improves,
_CHECK_FROM = 24
# and from this step on a separated fit stops even if its finite coefficients still move.
_STOP_SEPARATED_FROM = 60
_COUNT_SHIFT = 0.1  # R adds it to each count for a start, so that 0 has a log
_MOST_TRIALS = 1e3  # a start nearer to 0 or 1 than so many trials give makes the first step wild

# Each tolerance is a share of something in the same units, so that units do not matter.
_STEADY = 1e-8  # a deviance that changes by less than this share has stopped, by R's rule
_ALLOWED_RISE = 1e-9  # a step may raise the deviance by this share, which rounding can explain

# A fit has converged when its step, in standard errors, is below:
_LAST_STEP = 1e-10  # in general
_LAST_NEWTON_STEP = 1e-8  # where the error left is about the square of the step
_STALLED_STEP = 1e-6  # where rounding keeps the steps from shrinking

# A row's speed is its step as a share of its linear predictor.
_RECEDING = 1e-3  # a row that moves outward faster than this may be running off
_SLOW = 1e-4  # when the others are slower than this, the fit is tried without the receding rows
_STOPPED = 1e-8  # a slower row has stopped
_STALE = 1e-9  # a faster last step changes the standard errors, so the information is renewed

_LEAST_INFORMATION = 1e-16  # a smaller share of the largest row's is lost in their sum
# A step uses the observed information if it is at least this share of Fisher's in every direction,
_CURVATURE = 0.05
_LATE_CURVATURE = 1e-9  # or this share, once Fisher scoring has proved slow
_LEAST_PIVOT = 1e-3  # a smaller share of its diagonal entry costs digits, so the basis is renewed
_RIDGE = 1e-13  # this share of each diagonal entry keeps a Gram matrix invertible


def solve(problem: Problem) -> Solution:
    """The fit to all rows."""
    if problem.family.is_linear:
        return Solution(problem.least_squares(problem.y, problem.weights))
    return solve_each(problem, np.ones((1, len(problem.y))))[0]


def solve_each(problem: Problem, counts: Array, y: Array | None = None) -> list[Solution]:
    """The fits in which rows count as often as each row of `counts` says, to each row of `y`."""
    y = np.broadcast_to(problem.y if y is None else y, counts.shape)
    if problem.family.is_linear:
        each = zip(y, counts * problem.prior, strict=True)
        return [Solution(problem.least_squares(z, weights)) for z, weights in each]
    with np.errstate(all="ignore"):
        return _solve_glms(problem, counts, y)


def _solve_glms(problem: Problem, counts: Array, y: Array) -> list[Solution]:
    """By Newton's method, or by the active-set method if the optimum may be on a boundary.

    The active set also takes over where Newton's method fails, as from an impossible start.
    """
    family, weights = problem.family, counts * problem.prior
    start, null_eta = _starts(problem, y, weights)
    ends = [end for end in family.ends if np.isfinite(end.eta) and problem.x.shape[1]]
    if not ends:
        return _Newton(problem, counts, y, start, null_eta).solutions()
    may_touch = np.any([family.can_reach(end, y) & (weights > 0) for end in ends], axis=(0, 2))
    free, found = np.flatnonzero(~may_touch), {}
    if len(free):
        solutions = _Newton(problem, counts[free], y[free], start[free], null_eta[free]).solutions()
        found = dict(zip(free.tolist(), solutions, strict=True))
    for i in range(len(counts)):
        if i not in found or found[i].status == Status.UNCONVERGED:
            own = replace(problem, y=y[i], weights=weights[i], start=start[i])
            found[i] = solve_within_bounds(own, null_eta[i, 0], problem.start is not None)
    return [found[i] for i in range(len(counts))]


def _starts(problem: Problem, y: Array, weights: Array) -> tuple[Array, Array]:
    """A possible linear predictor for each row, and the one that predicts the mean response."""
    family, used = problem.family, weights > 0
    y = y if used.all() else np.where(used, y, 0)
    mean = (np.vecdot(weights, y) / weights.sum(axis=1))[:, None]
    mu = _starting_means(problem, y, used)
    eta = family.linear(mu)
    usable = used & family.can_give(mu) & family.is_valid(eta, mu)
    if not usable.all():
        typical = (np.vecdot(weights, np.where(used, abs(mu), 0)) / weights.sum(axis=1))[:, None]
        eta = np.where(usable, eta, family.linear(typical + (typical == 0)))
    if (given := problem.start) is not None:
        eta = np.where(used & family.is_valid(given, family.mean(given)), given, eta)
    return eta, family.linear(mean)


def _starting_means(problem: Problem, y: Array, used: Array) -> Array:
    """R's starting means, near the responses, but in units of the least weight or count."""
    low, high = problem.family.bounds
    if high == 1:
        if problem.weights is None:
            return (y + 0.5) / 2
        least = np.where(used, problem.weights, np.inf).min(axis=1, keepdims=True)
        trials = np.minimum(problem.weights / least, _MOST_TRIALS)
        return (trials * y + 0.5) / (trials + 1)
    if low != 0 or problem.family.needs_positive_response:
        return y
    least = np.where(y > 0, y, np.inf).min(axis=1, keepdims=True)
    return y + _COUNT_SHIFT * np.where(least < np.inf, least, 1)


@dataclass
class _NewtonState:
    """The fits that are still running, along the first axis of each array."""

    ids: Array  # each fit's position among all
    y: Array
    weights: Array
    sides: Array  # the sign in which each row could run off to infinity, or 0
    nobs: Array
    q: Array  # its rows span the fit's columns
    to_coef: Array  # maps a move in `q` to the centred coefficients
    coef: Array
    eta: Array
    mu: Array
    direction: Array  # the next step of `coef`
    change: Array  # and that of `eta`
    step_size: Array  # and its length, by the information
    deviance: Array
    gain: Array  # by how much the last step lowered the deviance
    mean_deviance: Array  # a row's share after the first step, as a yardstick
    rounding: Array  # the error in the deviance
    is_floored: Array  # whether `_floored` changed the information
    cholesky: Array  # of the information in `q`

    def only(self, rows: Array) -> "_NewtonState":
        return _NewtonState(*(values[rows] for values in vars(self).values()))


class _Newton:
    """Newton's method with step halving, for many fits at once.

    One least-squares fit settles the rank of each and gives it an orthonormal basis. The steps
    then need only the normal equations, and a basis is renewed when the weights have moved far.
    """

    def __init__(
        self, problem: Problem, counts: Array, y: Array, start: Array, null_eta: Array
    ) -> None:
        self.problem, self.family, self.counts = problem, problem.family, counts
        # A linear predictor's changes are measured against its size plus `eta_unit`. That is 0
        # under a power link, where the predictor has the response's units, and otherwise 1.
        is_open = all(np.isinf(end.eta) for end in self.family.ends)
        self.eta_unit = float(is_open and self.family.link not in {"identity", "inverse"})
        weights = counts * problem.prior
        if not weights.all():
            y = np.where(weights > 0, y, np.take_along_axis(y, weights.argmax(1)[:, None], 1))
        score, information = self.family.working(start, y)
        sides = self.family.sides(y) * (weights > 0)
        information, _ = _floored(information, sides, weights)
        targets = start + score / information if problem.start is None else start
        each = zip(targets, weights * information, strict=True)
        self.fits = [problem.least_squares(z, w) for z, w in each]
        self.done: dict[int, Solution] = {}
        self.runaways: dict[int, Array] = {}
        self.tried_without: set[tuple[int, int]] = set()
        self.state = self.first_state(y, weights, sides, start, null_eta)

    def first_state(
        self, y: Array, weights: Array, sides: Array, start: Array, null_eta: Array
    ) -> _NewtonState:
        """At the fit that predicts the mean, and heading for the first least-squares fit."""
        problem, (count, n) = self.problem, y.shape
        q, to_coef, target, target_eta = self.first_fits()
        null_eta = np.where(np.isfinite(null_eta), null_eta, 0) * problem.intercept
        coef = np.zeros(target.shape)
        coef[:, :1], used = null_eta, weights > 0
        # A row of no weight stays at its start, where its mean is possible.
        q.mT[~used] = 0
        unknown = np.full(count, np.inf)
        return _NewtonState(
            ids=np.arange(count),
            y=y,
            weights=weights,
            sides=sides,
            nobs=(self.counts * used).sum(axis=1),
            q=q,
            to_coef=to_coef,
            coef=coef,
            eta=np.where(used, problem.shifted(null_eta), start),
            mu=np.empty((count, n)),
            direction=target - coef,
            change=np.where(used, target_eta - null_eta, 0),
            deviance=unknown,
            gain=unknown,
            mean_deviance=unknown,
            rounding=np.zeros(count),
            step_size=unknown,
            is_floored=np.zeros(count, dtype=bool),
            cholesky=np.tile(np.eye(q.shape[1]), (count, 1, 1)),
        )

    def first_fits(self) -> tuple[Array, Array, Array, Array]:
        """Each least-squares fit's `q`, `to_coef`, coefficients and linear predictor."""
        count, (n, p) = len(self.fits), self.problem.x.shape
        q, to_coef = np.zeros((count, p, n)), np.zeros((count, p, p))
        coef, eta = np.zeros((count, p)), np.empty((count, n))
        for i, fit in enumerate(self.fits):
            rank = len(fit.kept)
            to_coef[i, :rank, :rank], coef[i, :rank] = fit.inverse.T, fit.centred_coef
            for rows in tiles(p + 1, n):
                x = fit.centred(self.problem.x[rows])
                q[i, :rank, rows], eta[i, rows] = fit.inverse.T @ x.T, x @ fit.centred_coef
        return q, to_coef, coef, eta

    def solutions(self) -> list[Solution]:
        for iteration in range(_MAX_ITERATIONS):
            checkpoint()
            self.finish(self.descend(), Status.UNCONVERGED)
            if len(self.state.ids):
                self.finish(self.review(iteration), Status.CONVERGED)
            if not len(self.state.ids):
                break
        self.finish(np.ones(len(self.state.ids), dtype=bool), Status.UNCONVERGED)
        return [self.done[i] for i in range(len(self.fits))]

    def review(self, iteration: int) -> Array:
        """After a step, find the next, and return which fits have converged or are separated."""
        s, is_late = self.state, iteration >= _CHECK_FROM
        if not iteration:
            s.mean_deviance = s.deviance / s.nobs
        is_steady = abs(s.gain) <= _STEADY * (s.deviance + s.mean_deviance) + s.rounding
        converged = self.find_step(is_steady, _LATE_CURVATURE if is_late else _CURVATURE)
        suspects = np.flatnonzero(converged | is_steady | is_late).tolist()
        if not suspects:
            return converged
        for i in suspects:
            self.check_separation(i, must_stop=converged[i] or iteration >= _STOP_SEPARATED_FROM)
        is_done = np.array([key in self.done for key in s.ids.tolist()])
        if converged.any():
            self.take_last_step(converged & ~is_done)
        return converged | is_done

    def descend(self) -> Array:
        """Take the step, halved until the deviance is no worse. Return which fits are stuck."""
        s, family = self.state, self.family
        ceiling = s.deviance * (1 + _ALLOWED_RISE) + s.rounding
        for _ in range(MAX_HALVINGS):
            eta = s.eta + s.change
            mu = family.mean(eta)
            deviance = np.vecdot(s.weights, family.exact_deviances(s.y, eta, mu))
            is_possible = np.isfinite(deviance) & family.is_valid(eta, mu).all(axis=1)
            worse = ~(is_possible & (deviance <= ceiling))
            if not worse.any():
                break
            s.change[worse] /= 2
            s.direction[worse] /= 2
        s.eta, s.mu, s.deviance, s.gain = eta, mu, deviance, s.deviance - deviance
        np.add(s.coef, s.direction, out=s.coef, where=~worse[:, None])
        return worse

    def find_step(self, is_steady: Array, least_curvature: float) -> Array:
        """Find the next step, and return whether it is each fit's last."""
        s = self.state
        score, information = self.family.working(s.eta, s.y, mu=s.mu)
        floored, s.is_floored = _floored(information, s.sides, s.weights)
        weights = s.weights * floored
        gram = self.renewed_gram(weights)
        if not self.family.is_canonical:
            # Where it is safely positive, the observed information converges far faster.
            excess = self.family.working(s.eta, s.y, observed=True, mu=s.mu)[1] - information
            observed = _grams(s.q, weights + s.weights * excess)
            margin = np.nan_to_num(observed - least_curvature * gram)
            safe = np.linalg.eigvalsh(margin).min(axis=1, initial=np.inf) > 0
            gram[safe] = observed[safe]
        gradient = s.q @ (s.weights * score)[..., None]
        step = np.linalg.solve(gram, gradient).mT
        s.direction, s.change = (step @ s.to_coef)[:, 0], (step @ s.q)[:, 0]
        before, s.step_size = s.step_size, np.sqrt(abs(step @ gradient))[:, 0, 0]
        magnitude = np.vecdot(weights, s.eta * s.eta + self.eta_unit)
        s.rounding, spread = SUM_ERROR * magnitude, np.sqrt(s.deviance / s.nobs)
        stalled = is_steady & (before <= s.step_size) & (s.step_size < _STALLED_STEP * spread)
        last = _LAST_NEWTON_STEP if self.family.is_logistic_or_log_linear else _LAST_STEP
        return stalled | (s.step_size <= last * spread + SUM_ERROR * np.sqrt(magnitude))

    def take_last_step(self, converged: Array) -> None:
        """Take the last step. Renew the information where that, or the floor, has changed it."""
        s = self.state
        s.coef[converged] += s.direction[converged]
        has_moved = (abs(s.change) > _STALE * (self.eta_unit or abs(s.eta))).any(axis=1)
        if (fits := converged & (s.is_floored | has_moved)).any():
            information = self.family.working((s.eta + s.change)[fits], s.y[fits])[1]
            s.cholesky[fits] = np.linalg.cholesky(_grams(s.q[fits], s.weights[fits] * information))

    def renewed_gram(self, weights: Array) -> Array:
        """The information in each basis, which is renewed where that is far from the identity."""
        s, gram = self.state, _grams(self.state.q, weights)
        s.cholesky = np.linalg.cholesky(gram)
        pivots = np.square(s.cholesky.diagonal(0, 1, 2))
        far = (pivots < _LEAST_PIVOT * gram.diagonal(0, 1, 2)).any(axis=1)
        if far.any():
            inverse = np.array([triangular_inverse(cholesky.T).T for cholesky in s.cholesky[far]])
            s.q[far], s.to_coef[far] = inverse @ s.q[far], inverse @ s.to_coef[far]
            gram[far] = s.cholesky[far] = np.eye(gram.shape[1])
        return gram

    def check_separation(self, i: int, must_stop: bool) -> None:
        """If rows of this fit head for infinity, finish it once the others have stopped."""
        s, key = self.state, self.state.ids[i]
        speed = s.change[i] / (abs(s.eta[i]) + self.eta_unit)
        outward = s.sides[i] * speed
        receding = outward > _RECEDING
        if key not in self.runaways:
            if not receding.any():
                return
            self.runaways[key] = self.runaway(i, outward)
        runaway = self.runaways[key]
        far, stays = receding & ~runaway, (s.weights[i] > 0) & ~runaway
        if far.any() and (abs(speed[stays & ~far]) < _SLOW).all() and self.finish_without(i, far):
            return
        is_outward = bool((outward[runaway] > 0).all())
        has_stopped = (abs(speed[stays]) < _STOPPED).all() if stays.any() else is_outward
        if runaway.any() and (has_stopped or must_stop):
            fit = self.fits[key]
            step = s.direction[i, : len(fit.kept)] if is_outward else None
            signs = drift(self.problem, fit, s.sides[i] * runaway, stays, step)
            self.done[key] = replace(self.solution(i, Status.SEPARATED), drift=signs)

    def runaway(self, i: int, outward: Array) -> Array:
        """The rows of a fit that run off to infinity, given each one's outward speed."""
        s = self.state
        used = s.weights[i] > 0
        if (outward[used] > _STOPPED).all():  # the step itself proves complete separation
            return used
        return runaway_rows(self.problem, self.fits[s.ids[i]].kept, s.sides[i], used)

    def finish_without(self, i: int, far: Array) -> bool:
        """Finish a fit without some rows, if the others' fit predicts them with certainty.

        A far outlier on its own side has no pull on the optimum, but it shortens every step.
        """
        s, problem, key = self.state, self.problem, self.state.ids[i]
        attempt, counts = (key, int(far.sum())), self.counts[key] * ~far
        if attempt in self.tried_without or not (counts * problem.prior).any():
            return False
        self.tried_without.add(attempt)
        rest = solve_each(problem, counts[None], s.y[i : i + 1])[0]
        eta = problem.shifted(rest.linear(problem.x))[far]
        pull = abs(self.family.working(eta, s.y[i, far])[0]) * (abs(eta) + self.eta_unit)
        is_whole = rest.status != Status.UNCONVERGED and rest.fit.can_predict(problem.x[far]).all()
        if is_whole and s.weights[i, far] @ pull <= _LAST_NEWTON_STEP * s.mean_deviance[i]:
            self.done[key] = rest
        return key in self.done

    def finish(self, finished: Array, status: Status) -> None:
        """Stop running these fits. Those that have no solution yet get one with this status."""
        if finished.any():
            for i in np.flatnonzero(finished).tolist():
                if self.state.ids[i] not in self.done:
                    self.done[self.state.ids[i]] = self.solution(i, status)
            self.state = self.state.only(~finished)

    def solution(self, i: int, status: Status) -> Solution:
        s = self.state
        fit = self.fits[s.ids[i]]
        kept = slice(len(fit.kept))
        inverse = s.to_coef[i, kept, kept].T @ triangular_inverse(s.cholesky[i, kept, kept].T)
        return Solution(replace(fit, inverse=inverse, centred_coef=s.coef[i, kept].copy()), status)


def _floored(information: Array, sides: Array, weights: Array) -> tuple[Array, Array]:
    """The information with a floor under the rows that can run off, and the fits that it changed.

    Without it, rounding alone would steer along a direction in which rows have run off.
    """
    if information.min() >= _LEAST_INFORMATION * information.max():
        return information, np.zeros(len(information), dtype=bool)
    most = (information * (weights > 0)).max(axis=1, keepdims=True)
    floored = np.maximum(information, _LEAST_INFORMATION * most * (sides != 0))
    return floored, (floored > information).any(axis=1)


def _grams(q: Array, weights: Array) -> Array:
    """q diag(weights) q' for each fit, made invertible."""
    count, p, n = q.shape
    grams = np.zeros((count, p, p))
    for rows in tiles(count * p + 1, n):
        grams += (q[..., rows] * weights[:, None, rows]) @ q[..., rows].mT
    diagonals = np.einsum("ijj->ij", grams)
    diagonals += _RIDGE * diagonals + (diagonals == 0)  # 0 stands for a column that was not kept
    return grams
