"""GLMs by iteratively reweighted least squares from a cold start: sure, for any data."""

from dataclasses import dataclass, replace

import numpy as np

from pyboot.checks import Array
from pyboot.engine import checkpoint, tiles
from pyboot.models.boundaries import drift, runaway_rows, solve_within_bounds
from pyboot.models.least_squares import triangular_inverse
from pyboot.models.problem import Problem, Solution, Status

MAX_ITERATIONS = 100
_MAX_HALVINGS = 40
_PATIENCE = 24  # steps after which a fit is examined for separation, even if it is still improving
_LONG_PATIENCE = 60  # steps after which a separated fit stops, even if it has not settled
_MOST_TRIALS = 1e3  # a start nearer to 0 or 1 than so many trials give makes the first step wild

# Each tolerance is a share of something in the same units.
_ROUNDING = 1e-14
_FLAT = 1e-8  # R's: a change in deviance, of the deviance
_SLACK = 1e-9  # the rise in deviance that a step may cause, of the deviance
_LAST_STEP = 1e-10  # in standard errors
_LAST_NEWTON_STEP = 1e-8  # the same, where the error left is about the square of the step
_STALLED_STEP = 1e-6  # the same, where rounding keeps steps from shrinking
_RECEDING, _SLOW, _SETTLED = 1e-3, 1e-4, 1e-8  # a row's step, of its linear predictor
_STALE = 1e-9  # the same, beyond which the last step changes the standard errors
_LEAST_INFORMATION = 1e-16  # of the best informed row's
_CURVATURE = 0.05  # the least observed information for a Newton step, of Fisher's
_LATE_CURVATURE = 1e-9  # the same, once Fisher scoring has proved slow
_LEAST_PIVOT = 1e-3  # of its diagonal entry, before a basis is renewed
_RIDGE = 1e-13  # of each diagonal entry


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
        return _solve_each(problem, counts, y)


def _solve_each(problem: Problem, counts: Array, y: Array) -> list[Solution]:
    """Newton's method serves a fit that cannot end on the boundary, unless it finds no way in."""
    family, weights = problem.family, counts * problem.prior
    start, flat = _starts(problem, y, weights)
    ends = [end for end in family.ends if np.isfinite(end.eta) and problem.x.shape[1]]
    if not ends:
        return _Stack(problem, counts, y, start, flat).solutions()
    reach = np.any([family.can_reach(end, y) & (weights > 0) for end in ends], axis=(0, 2))
    free, found = np.flatnonzero(~reach), {}
    if len(free):
        solutions = _Stack(problem, counts[free], y[free], start[free], flat[free]).solutions()
        found = dict(zip(free.tolist(), solutions, strict=True))
    for i in range(len(counts)):
        if i not in found or found[i].status == Status.UNCONVERGED:
            own = replace(problem, y=y[i], weights=weights[i], start=start[i])
            found[i] = solve_within_bounds(own, flat[i, 0], problem.start is not None)
    return [found[i] for i in range(len(counts))]


def _starts(problem: Problem, y: Array, weights: Array) -> tuple[Array, Array]:
    """A possible linear predictor for each row, and the one that predicts the mean response."""
    family, used = problem.family, weights > 0
    y = y if used.all() else np.where(used, y, 0)
    mean = (np.vecdot(weights, y) / weights.sum(axis=1))[:, None]
    mu = _near(problem, y, used)
    eta = family.linear(mu)
    usable = used & family.can_give(mu) & family.is_valid(eta, mu)
    if not usable.all():
        typical = (np.vecdot(weights, np.where(used, abs(mu), 0)) / weights.sum(axis=1))[:, None]
        eta = np.where(usable, eta, family.linear(typical + (typical == 0)))
    if (given := problem.start) is not None:
        eta = np.where(used & family.is_valid(given, family.mean(given)), given, eta)
    return eta, family.linear(mean)


def _near(problem: Problem, y: Array, used: Array) -> Array:
    """Means near the responses. R's, but in units of the least weight or the least count."""
    low, high = problem.family.bounds
    if high == 1:
        if problem.weights is None:
            return (y + 0.5) / 2
        least = np.where(used, problem.weights, np.inf).min(axis=1, keepdims=True)
        trials = np.minimum(problem.weights / least, _MOST_TRIALS)
        return (trials * y + 0.5) / (trials + 1)
    if low != 0 or problem.family.base in {"Gamma", "inverse.gaussian"}:
        return y
    least = np.where(y > 0, y, np.inf).min(axis=1, keepdims=True)
    return y + 0.1 * np.where(least < np.inf, least, 1)


@dataclass
class _State:
    """The fits that are still running, along the first axis of each array.

    The rows of `q` span a fit's columns, and `to_coef` maps them to its centred coefficients.
    `direction` is the next step of those, and `change` that of the linear predictor.
    `unit` is a row's share of the first deviance, and `noise` the rounding in a deviance.
    """

    ids: Array
    y: Array
    weights: Array
    sides: Array
    sizes: Array
    q: Array
    to_coef: Array
    coef: Array
    eta: Array
    direction: Array
    change: Array
    deviance: Array
    unit: Array
    noise: Array
    step_size: Array
    is_floored: Array
    lower: Array

    def only(self, rows: Array) -> "_State":
        return _State(*(values[rows] for values in vars(self).values()))


class _Stack:
    """Newton's method with step halving, for many fits at once.

    One least-squares fit settles the rank of each and gives it an orthonormal basis. The steps
    then need only the normal equations, and a basis is renewed when the weights have moved far.
    """

    def __init__(
        self, problem: Problem, counts: Array, y: Array, start: Array, flat: Array
    ) -> None:
        self.problem, self.family, self.counts = problem, problem.family, counts
        # Under a power link the linear predictor has units, which come from the response.
        is_open = all(np.isinf(end.eta) for end in self.family.ends)
        self.eta_unit = float(is_open and self.family.link not in {"identity", "inverse"})
        weights = counts * problem.prior
        if not weights.all():
            y = np.where(weights > 0, y, np.take_along_axis(y, weights.argmax(1)[:, None], 1))
        score, information = self.family.working(start, y)
        sides = self.family.sides(y) * (weights > 0)
        information = _floored(information, sides, weights)
        targets = start + score / information if problem.start is None else start
        each = zip(targets, weights * information, strict=True)
        self.fits = [problem.least_squares(z, w) for z, w in each]
        self.done: dict[int, Solution] = {}
        self.runaways: dict[int, Array] = {}
        self.far_tried: set[tuple[int, int]] = set()
        self.state = self.first_state(y, weights, sides, start, flat)

    def first_state(
        self, y: Array, weights: Array, sides: Array, start: Array, flat: Array
    ) -> _State:
        """At the fit that predicts the mean, and heading for the first least-squares fit."""
        problem, (count, n), p = self.problem, y.shape, self.problem.x.shape[1]
        q, to_coef = np.zeros((count, p, n)), np.zeros((count, p, p))
        coef, target, change = np.zeros((count, p)), np.zeros((count, p)), np.empty((count, n))
        flat = np.where(np.isfinite(flat), flat, 0) * problem.intercept
        for i, fit in enumerate(self.fits):
            rank = len(fit.kept)
            to_coef[i, :rank, :rank], target[i, :rank] = fit.inverse.T, fit.centred_coef
            for rows in tiles(p + 1, n):
                x = fit.centred(problem.x[rows])
                q[i, :rank, rows], change[i, rows] = fit.inverse.T @ x.T, x @ fit.centred_coef
        coef[:, :1], used = flat, weights > 0
        # A row of no weight stays at its start, where its mean is possible.
        q.mT[~used] = 0
        unknown = np.full(count, np.inf)
        return _State(
            ids=np.arange(count),
            y=y,
            weights=weights,
            sides=sides,
            sizes=(self.counts * used).sum(axis=1),
            q=q,
            to_coef=to_coef,
            coef=coef,
            eta=np.where(used, problem.shifted(flat), start),
            direction=target - coef,
            change=np.where(used, change - flat, 0),
            deviance=unknown,
            unit=unknown,
            noise=np.zeros(count),
            step_size=unknown,
            is_floored=np.zeros(count, dtype=bool),
            lower=np.tile(np.eye(p), (count, 1, 1)),
        )

    def solutions(self) -> list[Solution]:
        for iteration in range(MAX_ITERATIONS):
            checkpoint()
            before = self.state.deviance
            stuck = self.descend()
            self.retire(stuck, Status.UNCONVERGED)
            if not len((s := self.state).ids):
                break
            s.unit = s.unit if iteration else s.deviance / s.sizes
            is_flat = abs(s.deviance - before[~stuck]) <= _FLAT * (s.deviance + s.unit) + s.noise
            converged = self.aim(is_flat, _CURVATURE if iteration < _PATIENCE else _LATE_CURVATURE)
            for i in np.flatnonzero(converged | is_flat | (iteration >= _PATIENCE)).tolist():
                self.examine(i, must_stop=converged[i] or iteration >= _LONG_PATIENCE)
            examined = np.array([key in self.done for key in s.ids.tolist()])
            if converged.any():
                self.complete(converged & ~examined)
            self.retire(converged | examined, Status.CONVERGED)
            if not len(self.state.ids):
                break
        self.retire(np.ones(len(self.state.ids), dtype=bool), Status.UNCONVERGED)
        return [self.done[i] for i in range(len(self.fits))]

    def descend(self) -> Array:
        """Step, halving until the deviance is possible and no worse. Say which fits cannot."""
        s, family = self.state, self.family
        ceiling = s.deviance * (1 + _SLACK) + s.noise
        for _ in range(_MAX_HALVINGS):
            eta = s.eta + s.change
            mu = family.mean(eta)
            deviance = np.vecdot(s.weights, family.exact_deviances(s.y, eta, mu))
            is_possible = np.isfinite(deviance) & family.is_valid(eta, mu).all(axis=1)
            worse = ~(is_possible & (deviance <= ceiling))
            if not worse.any():
                break
            s.change[worse] /= 2
            s.direction[worse] /= 2
        s.eta, s.deviance = eta, deviance
        s.coef[~worse] += s.direction[~worse]
        return worse

    def aim(self, is_flat: Array, least_curvature: float) -> Array:
        """Find the next step. Say which fits it completes."""
        s = self.state
        score, information = self.family.working(s.eta, s.y)
        floored = _floored(information, s.sides, s.weights)
        weights, s.is_floored = s.weights * floored, (floored - information).max(axis=1) > 0
        gram = self.renewed_gram(weights)
        if not self.family.is_canonical:
            # Where it is safely positive, the observed information converges far faster.
            excess = self.family.working(s.eta, s.y, observed=True)[1] - information
            observed = _grams(s.q, weights + s.weights * excess)
            margin = np.nan_to_num(observed - least_curvature * gram)
            safe = np.linalg.eigvalsh(margin).min(axis=1, initial=np.inf) > 0
            gram[safe] = observed[safe]
        gradient = s.q @ (s.weights * score)[..., None]
        step = np.linalg.solve(gram, gradient).mT
        s.direction, s.change = (step @ s.to_coef)[:, 0], (step @ s.q)[:, 0]
        before, s.step_size = s.step_size, np.sqrt(abs(step @ gradient))[:, 0, 0]
        magnitude = np.vecdot(weights, s.eta * s.eta + self.eta_unit)
        s.noise, spread = _ROUNDING * magnitude, np.sqrt(s.deviance / s.sizes)
        stalled = is_flat & (before <= s.step_size) & (s.step_size < _STALLED_STEP * spread)
        last = _LAST_NEWTON_STEP if self.family.is_exponential else _LAST_STEP
        return stalled | (s.step_size <= last * spread + _ROUNDING * np.sqrt(magnitude))

    def complete(self, converged: Array) -> None:
        """Take the last step. Renew the information where that, or the floor, has changed it."""
        s = self.state
        s.coef[converged] += s.direction[converged]
        has_moved = (abs(s.change) > _STALE * (self.eta_unit or abs(s.eta))).any(axis=1)
        if (fits := converged & (s.is_floored | has_moved)).any():
            information = self.family.working((s.eta + s.change)[fits], s.y[fits])[1]
            s.lower[fits] = np.linalg.cholesky(_grams(s.q[fits], s.weights[fits] * information))

    def renewed_gram(self, weights: Array) -> Array:
        """The information in each basis, which is renewed where that is far from the identity."""
        s, gram = self.state, _grams(self.state.q, weights)
        s.lower = np.linalg.cholesky(gram)
        far = (np.square(s.lower.diagonal(0, 1, 2)) < _LEAST_PIVOT * gram.diagonal(0, 1, 2)).any(1)
        if far.any():
            inverse = np.array([triangular_inverse(lower.T).T for lower in s.lower[far]])
            s.q[far], s.to_coef[far] = inverse @ s.q[far], inverse @ s.to_coef[far]
            gram[far] = s.lower[far] = np.eye(gram.shape[1])
        return gram

    def examine(self, i: int, must_stop: bool) -> None:
        """Finish a fit in which rows head for infinity, if that can be done yet."""
        s, key = self.state, self.state.ids[i]
        speed = s.change[i] / (abs(s.eta[i]) + self.eta_unit)
        receding = s.sides[i] * speed > _RECEDING
        if key not in self.runaways:
            if not receding.any():
                return
            self.runaways[key] = self.runaway(i, speed)
        runaway = self.runaways[key]
        far, stays = receding & ~runaway, (s.weights[i] > 0) & ~runaway
        if far.any() and (abs(speed[stays & ~far]) < _SLOW).all() and self.set_aside(i, far):
            return
        is_outward = bool((s.sides[i] * speed > 0)[runaway].all())
        is_settled = (abs(speed[stays]) < _SETTLED).all() if stays.any() else is_outward
        if runaway.any() and (is_settled or must_stop):
            fit = self.fits[key]
            step = s.direction[i, : len(fit.kept)] if is_outward else None
            signs = drift(self.problem, fit, s.sides[i] * runaway, stays, step)
            self.done[key] = replace(self.solution(i, Status.SEPARATED), drift=signs)

    def runaway(self, i: int, speed: Array) -> Array:
        s = self.state
        used = s.weights[i] > 0
        if (s.sides[i] * speed > _SETTLED)[used].all():  # the step itself shows the way
            return used
        return runaway_rows(self.problem, self.fits[s.ids[i]].kept, s.sides[i], used)

    def set_aside(self, i: int, far: Array) -> bool:
        """Finish a fit without some rows, if the others' fit predicts them with certainty.

        A far outlier on its own side has no pull on the optimum, but it shortens every step.
        """
        s, problem, key = self.state, self.problem, self.state.ids[i]
        attempt, counts = (key, int(far.sum())), self.counts[key] * ~far
        if attempt in self.far_tried or not (counts * problem.prior).any():
            return False
        self.far_tried.add(attempt)
        rest = solve_each(problem, counts[None], s.y[i : i + 1])[0]
        eta = problem.shifted(rest.linear(problem.x))[far]
        pull = abs(self.family.working(eta, s.y[i, far])[0]) * (abs(eta) + self.eta_unit)
        is_whole = rest.status != Status.UNCONVERGED and rest.fit.can_predict(problem.x[far]).all()
        if is_whole and s.weights[i, far] @ pull <= _LAST_NEWTON_STEP * s.unit[i]:
            self.done[key] = rest
        return key in self.done

    def retire(self, finished: Array, status: Status) -> None:
        if finished.any():
            for i in np.flatnonzero(finished).tolist():
                if self.state.ids[i] not in self.done:
                    self.done[self.state.ids[i]] = self.solution(i, status)
            self.state = self.state.only(~finished)

    def solution(self, i: int, status: Status) -> Solution:
        s = self.state
        fit = self.fits[s.ids[i]]
        kept = slice(len(fit.kept))
        inverse = s.to_coef[i, kept, kept].T @ triangular_inverse(s.lower[i, kept, kept].T)
        return Solution(replace(fit, inverse=inverse, centred_coef=s.coef[i, kept].copy()), status)


def _floored(information: Array, sides: Array, weights: Array) -> Array:
    """Without a floor, rounding alone would steer along a direction in which rows have run off."""
    most = (information * (weights > 0)).max(axis=1, keepdims=True)
    return np.maximum(information, _LEAST_INFORMATION * most * (sides != 0))


def _grams(q: Array, weights: Array) -> Array:
    """q diag(weights) q' for each fit. A ridge at the level of rounding keeps it invertible."""
    count, p, n = q.shape
    grams = np.zeros((count, p, p))
    for rows in tiles(count * p + 1, n):
        grams += (q[..., rows] * weights[:, None, rows]) @ q[..., rows].mT
    diagonals = np.einsum("ijj->ij", grams)
    diagonals += _RIDGE * diagonals + (diagonals == 0)  # 0 stands for a column that was not kept
    return grams
