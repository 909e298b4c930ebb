"""Leaving out one of many rows: the expansions against plain refits, and that they are taken."""

import numpy as np
import pytest

from pyboot.engine import LeaveOut, Nudged, Weights
from pyboot.engine.grouped import Grouping
from pyboot.models import ExpandedSums, Problem, Solver, family_of

N = 3000


def problem_of(design, family, seed=0):
    rng, family = np.random.default_rng(seed), family_of(family)
    x = np.column_stack([np.ones(N), rng.normal(size=(N, 2)), rng.random(N) < 0.5])
    slopes, weights, offset = np.array([0.3, 0.5, -0.4, 0.2]), None, None
    if design == "leverage":
        x[:, 1], x[0, 2], slopes[1:3] = rng.lognormal(0, 1.5, N), 300, (0.002, 0.001)
    if design == "rare level":
        x[:, 3] = np.arange(N) < 8
    if design == "near separation":
        slopes *= 30
    if design == "weights":
        weights, offset = 1e6 * rng.lognormal(0, 1.5, N) * (np.arange(N) % 50 > 0), rng.random(N)
    eta = x @ slopes + (0 if offset is None else offset)
    mu = family.mean(eta + 3 * (family.link in ("identity", "sqrt", "inverse")))
    draws = {"binomial": lambda: rng.random(N) < mu, "poisson": lambda: rng.poisson(mu)}
    y = draws.get(family.base, lambda: rng.gamma(4, mu / 4))() * 1.0
    if design == "rare level" and family.base == "binomial":
        y[:8] = np.arange(8) == 0  # without the first row, the level is separated
    if design == "units":
        x[:, 1], x[:, 2] = x[:, 1] * 1e-9, x[:, 2] * 1e6 + 1e9
        y *= 1 if family.base == "binomial" else 1e7
    return Problem(x, y, weights, offset, family, True)


HARD = ["plain", "leverage", "rare level", "weights", "units"]
CASES = [
    *((design, family) for design in HARD for family in ("binomial", "poisson", "Gamma(log)")),
    ("near separation", "binomial"),
    ("near separation", "binomial(probit)"),
    ("leverage", "binomial(cloglog)"),
    ("plain", "poisson(identity)"),
    ("weights", "poisson(sqrt)"),
    ("plain", "Gamma"),
]


@pytest.mark.parametrize(("design", "family"), CASES)
def test_moves_are_those_of_plain_refits(design, family, monkeypatch):
    solver, stepped, step = Solver(problem_of(design, family)), [], Solver._step
    monkeypatch.setattr(Solver, "_step", lambda *a: stepped.append(len(a[1])) or step(*a))
    refits = solver.refit(LeaveOut(np.arange(N), N))
    assert max(stepped, default=0) < N / 20
    rows = np.r_[:10, np.argsort(solver.leave_out_sizes)[np.r_[:N:150, -60:0:3, -1]]]
    plain = solver.refit(Weights(LeaveOut(rows, N).array))
    assert refits.status[rows].tolist() == plain.status.tolist()
    assert abs(refits.moves[rows] - plain.moves).max() < 2e-9 * solver._full_scale
    found, expected = solver.predict_each(refits, np.arange(N)), solver.predict_each(plain, rows)
    np.testing.assert_allclose(found[rows], expected, rtol=1e-8, atol=1e-12)


@pytest.mark.parametrize("family", ["gaussian", "binomial", "Gamma(log)"])
def test_a_doubled_row_is_expanded_too(family, monkeypatch):
    solver, once = Solver(problem_of("weights", family)), np.ones(200, int)
    doubled = Nudged(np.arange(200), once, 0 * once, Grouping(np.zeros(N, int)))
    plain = solver.refit(Weights(doubled.array))
    monkeypatch.setattr(Solver, "_first_sums", None)
    monkeypatch.setattr(Solver, "_step", None)
    assert abs(solver.refit(doubled).moves - plain.moves).max() < 2e-9 * solver._full_scale


def test_a_wide_design_keeps_to_the_tolerance():
    rng = np.random.default_rng(4)
    x = np.column_stack([np.ones(4000), rng.exponential(size=(4000, 11))])
    y = rng.poisson(np.exp(x[:, 1] / 5)) * 1.0
    solver = Solver(Problem(x, y, None, None, family_of("poisson"), True))
    rows = np.argsort(solver.leave_out_sizes)[::40]
    weights = LeaveOut(rows, len(y))
    plain = solver.refit(Weights(weights.array))
    assert abs(solver.refit(weights).moves - plain.moves).max() < 2e-9


TERMS = {
    "smooth": np.exp,
    "kink": lambda eta: abs(eta - 0.3),
    "jump": lambda eta: (eta > 0.3) * 1.0,
    "undefined beyond an end": lambda eta: np.sqrt(eta + 1.001),
}


@pytest.mark.parametrize("name", TERMS)
def test_sums_are_the_plain_ones_from_few_terms(name):
    rng, cells = np.random.default_rng(1), []
    q, eta = rng.standard_t(3, size=(3, N)) / N**0.5, rng.uniform(-1, 1, N)
    moves, factors = rng.standard_t(3, size=(N, 3)) / N**0.5, rng.random((2, N))

    def term(eta, rows):
        cells.append(eta.size)
        return TERMS[name](eta)

    sums = ExpandedSums(q, eta, term, factors, np.full(N, 1e-9), np.linalg.norm(moves, axis=1))
    found = sums(moves)
    with np.errstate(invalid="ignore"):
        expected = TERMS[name](eta + moves[::10] @ q) @ factors.T
    np.testing.assert_allclose(found[::10], expected, rtol=1e-9)
    assert sum(cells) < N * N / 8
