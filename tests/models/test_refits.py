"""Warm refits against cold fits to the same rows, on hard designs and in other units."""

import tracemalloc
from fractions import Fraction

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from pyboot import boot, boot_array, cv_glm, glm, lm
from pyboot.engine import LeaveOut, Weights, reusing_scratch
from pyboot.models import refits as solver
from pyboot.models.problem import Status

pytestmark = pytest.mark.filterwarnings("ignore::pyboot.PybootWarning")

FAMILIES = ["gaussian", "binomial", "binomial(probit)", "quasipoisson", "Gamma(log)"]
FORMULA = "y ~ x + z + g + offset(o)"
TROUBLES = {
    "none": lambda d, rng: d,
    "a huge response": lambda d, rng: d.assign(
        y=d.y.mask(d.index == 0, 1e9 if d.y.max() > 1 else 1)
    ),
    "a huge offset": lambda d, rng: d.assign(o=d.o.mask(d.index == 0, 12)),
    "a huge weight": lambda d, rng: d.assign(w=d.w.mask(d.index == 0, 1e7)),
    "a far row": lambda d, rng: d.assign(x=d.x.mask(d.index == 0, 1e5)),
    "heavy tails": lambda d, rng: d.assign(z=rng.standard_t(1, len(d))),
    "a rare level": lambda d, rng: d.assign(g=d.g.mask(d.index < 3, "c")),
    "near separation": lambda d, rng: d.assign(x=d.x + 2 * (d.y > d.y.mean())),
    "near collinearity": lambda d, rng: d.assign(z=d.x + 1e-4 * d.z),
    "wide weights": lambda d, rng: d.assign(w=10 ** rng.uniform(-3, 3, len(d))),
}


def simulated(family, trouble="none", seed=0, n=40):
    rng = np.random.default_rng(seed)
    x, z = rng.normal(size=(2, n))
    y = {
        "gaus": x + rng.normal(size=n),
        "bino": rng.binomial(1, expit(x / 2)),
        "quas": rng.poisson(np.exp(1 + x / 2)),
        "Gamm": rng.gamma(5, np.exp(x / 2)),
    }[family[:4]]
    columns = {"x": x, "z": z, "g": rng.choice(["a", "b"], n), "o": rng.uniform(0, 0.1, n)}
    return TROUBLES[trouble](pd.DataFrame(columns | {"y": 1.0 * y, "w": 1.0}), rng)


def refitted(fit, counts):
    """The refits, their coefficients and their standard errors."""
    batched, weights = solver.Solver(fit.model), Weights(counts)
    refits = batched.refit(weights)
    return refits, batched.coefficients(refits), np.sqrt(batched.variances(refits, weights))


def resamples(n, count, seed=0):
    return np.random.default_rng(seed).multinomial(n, np.full(n, 1 / n), count)


def check_against_cold_fits(family, trouble, seed, count):
    frame = simulated(family, trouble, seed)
    counts = resamples(len(frame), count, seed)
    counts[::2, 0] = 0  # the troublesome row
    refits, coef, se = refitted(glm(FORMULA, frame, family, weights="w"), counts)
    for i, each in enumerate(counts):
        cold = glm(FORMULA, frame, family, subset=np.repeat(frame.index.values, each), weights="w")
        assert refits.status[i] == cold.model.solution.status
        if refits.status[i] == Status.CONVERGED and cold.coef.size == coef.shape[1]:
            scale = np.hypot(cold.coef, cold.se)
            np.testing.assert_allclose(coef[i] / scale, cold.coef / scale, rtol=0, atol=1e-8)
            np.testing.assert_allclose(se[i], cold.se, rtol=1e-7)


@pytest.mark.parametrize("trouble", TROUBLES)
@pytest.mark.parametrize("family", FAMILIES)
def test_refits_and_their_variances_are_those_of_cold_fits(family, trouble):
    check_against_cold_fits(family, trouble, seed=1, count=4)


@pytest.mark.parametrize("trouble", ["a huge offset", "a far row", "wide weights"])
@pytest.mark.parametrize("family", FAMILIES)
def test_folds_and_both_deltas_are_those_of_cold_fits(family, trouble):
    frame, folds = simulated(family, trouble, seed=3, n=60), np.arange(60) % 3
    frame["x"] = frame.x.clip(upper=200)  # a mean on the log scale must not overflow
    fits = [glm(FORMULA, frame[folds != k], family, weights="w") for k in range(4)]
    *means, full = (fit.predict(frame, type="response").to_numpy() for fit in fits)
    cv, y = cv_glm(frame, fits[-1], folds=folds), frame.y.to_numpy()
    held_out = np.choose(folds, means)
    np.testing.assert_allclose(cv.predictions, held_out, rtol=1e-7, atol=1e-12)
    raw = np.mean((y - held_out) ** 2)
    adjusted = raw + np.mean((y - full) ** 2) - np.mean((y - np.array(means)) ** 2)
    np.testing.assert_allclose(cv.delta, [raw, adjusted], rtol=1e-7)


@pytest.fixture
def cold_fits(monkeypatch):
    """The number of replicates in each call to the cold solver."""
    sizes, real = [], solver.solve_each

    def counting(problem, counts, y):
        sizes.append(len(counts))
        return real(problem, counts, y)

    monkeypatch.setattr(solver, "solve_each", counting)
    return sizes


@pytest.mark.parametrize("family", FAMILIES)
def test_ordinary_replicates_need_no_cold_fit(family, cold_fits):
    frame = simulated(family, n=150)
    boot(frame, FORMULA, 30, family=family, rng=1)
    cv_glm(frame, FORMULA, 5, family=family, rng=1)
    cv_glm(frame, FORMULA, family=family)
    batched = solver.Solver(glm(FORMULA, frame, family).model)
    batched.refit(Weights.ones(2, 150), np.array([np.roll(frame.y, k) for k in (0, 1)]))
    assert not cold_fits


@pytest.mark.parametrize("trouble", ["a huge response", "a far row"])
def test_just_the_replicates_without_a_dominant_row_are_hard(trouble, cold_fits):
    frame, counts = simulated("gaussian", trouble), resamples(40, 30)
    refits, _, se = refitted(lm("y ~ x", frame), counts)
    assert sorted(refits.hard) == np.flatnonzero(counts[:, 0] == 0).tolist()
    assert cold_fits == [len(refits.hard)]
    for i in refits.hard:
        rows = np.repeat(np.arange(40), counts[i])
        covariance = np.polyfit(frame.x[rows], frame.y[rows], 1, cov=True)[1]
        np.testing.assert_allclose(se[i] ** 2, covariance.diagonal()[::-1], rtol=1e-10)


def exact_line(x, y, w):
    """The weighted least-squares line, in rational arithmetic."""
    x, y, w = (np.array([Fraction(float(v)) for v in values]) for values in (x, y, w))
    mean_x, mean_y = w @ x / w.sum(), w @ y / w.sum()
    slope = w @ ((x - mean_x) * (y - mean_y)) / (w @ (x - mean_x) ** 2)
    return mean_y - slope * mean_x, slope


@pytest.mark.parametrize("size", [1e3, 1e6, 1e9, 1e15])
@pytest.mark.parametrize("column", ["x", "y", "o", "w"])
def test_one_huge_value_costs_no_digits(column, size):
    d = simulated("gaussian", n=12)
    d.loc[0, column] = size
    fit, z = lm("y ~ x + offset(o)", d, weights="w"), d.y - d.o
    b = boot(d, fit, 8, rng=1)
    slopes = [float(exact_line(d.x, z, d.w * counts)[1]) for counts in boot_array(b)]
    np.testing.assert_allclose(b.t[:, 1], slopes, rtol=1e-8)

    x, y, o = (d[name].map(Fraction).to_numpy() for name in "xyo")
    lines = [exact_line(d.x, z, d.w * (d.index != row)) for row in range(13)]
    *means, full = (o + intercept + slope * x for intercept, slope in lines)
    held_out, cv = np.diagonal(means), cv_glm(d, fit)
    np.testing.assert_allclose(cv.predictions, held_out.astype(float), rtol=1e-8)
    raw = np.mean((y - held_out) ** 2)
    adjusted = raw + np.mean((y - full) ** 2) - np.mean((y - np.array(means)) ** 2)
    np.testing.assert_allclose(cv.delta, [float(raw), float(adjusted)], rtol=1e-8)


def test_a_fold_has_the_columns_that_a_far_row_hides_from_the_full_fit():
    frame, formula = simulated("gaussian"), "y ~ x + I(x^2) + I(x^3)"
    frame.loc[0, "x"] = 1e9
    assert lm(formula, frame).coef.isna().any()
    without = lm(formula, frame[1:]).predict(frame[:1]).item()
    assert cv_glm(frame, formula).predictions[0] == pytest.approx(without, rel=1e-8)


def test_an_aliased_column_leaves_the_others_estimable_in_hard_replicates():
    frame, counts = simulated("gaussian", "a huge response"), resamples(40, 10)
    refits, coef, _ = refitted(lm("y ~ x + I(2 * x) + z", frame), counts)
    assert refits.hard
    assert np.isnan(coef[:, 2]).all()
    np.testing.assert_allclose(coef[:, [0, 1, 3]], refitted(lm("y ~ x + z", frame), counts)[1])


@pytest.mark.parametrize("family", FAMILIES)
def test_units_origins_and_order_change_refits_as_theory_says(family, cold_fits):
    frame, counts = simulated(family, n=100), resamples(100, 5)
    frame["z"] = np.round(frame.z * 64) / 64  # so that it shifts without rounding
    formula, powers = "y ~ x + I(x^2) + I(x^3) + z", np.array([0, 1, 2, 3, 0])
    _, coef, se = refitted(glm(formula, frame, family), counts)
    ordinary, order = sum(cold_fits), np.random.default_rng(1).permutation(100)
    for unit in (1e-30, 1e-9, 1e9, 1e30):
        other = frame.assign(x=frame.x * unit, z=frame.z + 1e9).iloc[order]
        refits, *found = refitted(glm(formula, other, family), counts[:, order])
        assert len(refits.hard) == ordinary
        for got, want in zip(found, (coef, se), strict=True):
            np.testing.assert_allclose((got * unit**powers)[:, 1:], want[:, 1:], rtol=1e-7)


@pytest.mark.parametrize("unit", [1e-30, 1e30])
@pytest.mark.parametrize("family", ["gaussian", "quasipoisson", "Gamma(log)"])
def test_units_of_the_response_and_the_weights(family, unit):
    frame, counts = simulated(family), resamples(40, 5)
    _, coef, se = refitted(glm("y ~ x + z", frame, family), counts)
    for other in (frame.assign(y=frame.y * unit), frame.assign(w=unit)):
        _, *found = refitted(glm("y ~ x + z", other, family, weights="w"), counts)
        factor = other.y.max() / frame.y.max() if family == "gaussian" else 1
        np.testing.assert_allclose(
            np.array(found)[..., 1:] / factor, [coef[:, 1:], se[:, 1:]], 1e-7
        )


def test_a_response_far_from_zero_keeps_its_slopes():
    frame, counts = simulated("gaussian"), resamples(40, 5)
    frame["y"] = np.round(frame.y * 64) / 64
    near, far = (lm("y ~ x + z", frame.assign(y=frame.y + shift)) for shift in (0, 1e12))
    found = [np.array(refitted(fit, counts)[1:])[..., 1:] for fit in (near, far)]
    np.testing.assert_allclose(*found, rtol=1e-10)
    each = [solver.Solver(fit.model) for fit in (near, far)]
    found = [s.coefficients(s.refit(LeaveOut(np.arange(40), 40)))[:, 1:] for s in each]
    np.testing.assert_allclose(*found, rtol=1e-10)


@pytest.mark.parametrize("family", FAMILIES)
def test_weights_stand_for_repeated_rows(family):
    frame, counts = simulated(family), resamples(40, 5)
    frame["w"] = 1 + frame.index % 3
    weighted = refitted(glm(FORMULA, frame, family, weights="w"), counts)[1]
    repeated = glm(FORMULA, frame.loc[frame.index.repeat(frame.w)], family)
    np.testing.assert_allclose(
        refitted(repeated, counts.repeat(frame.w, axis=1))[1], weighted, 1e-7
    )


@pytest.mark.parametrize("x", [-1e6, 1e6])
@pytest.mark.parametrize("family", [*FAMILIES, "Gamma"])
def test_a_row_of_no_weight_has_no_say(family, x):
    frame, counts = simulated(family, n=80), resamples(80, 6)
    frame.loc[0, ["x", "w"]] = x, 0
    with_it = refitted(glm("y ~ x + z", frame, family, weights="w"), counts)
    without = refitted(glm("y ~ x + z", frame[1:], family), counts[:, 1:])
    assert with_it[0].hard.keys() == without[0].hard.keys()
    np.testing.assert_allclose(with_it[1:], without[1:], rtol=1e-8)


def test_an_absent_row_may_have_an_impossible_mean():
    rng = np.random.default_rng(3)
    x = np.append(-1.5, rng.uniform(size=60))
    frame = pd.DataFrame({"x": x, "y": rng.poisson(np.maximum(20 + 15 * x, 1))}).clip(lower=-2)
    frame.loc[0, "y"] = 2
    counts = resamples(61, 12)
    counts[:, 0] = 0
    refits, coef, _ = refitted(glm("y ~ x", frame, "poisson(identity)"), counts)
    impossible = set(np.flatnonzero(coef @ [1, -1.5] < 0).tolist())
    assert impossible - refits.hard.keys()
    for i in impossible:
        cold = glm("y ~ x", frame.loc[frame.index.repeat(counts[i])], "poisson(identity)")
        np.testing.assert_allclose(coef[i], cold.coef, rtol=1e-8)


def test_a_far_row_on_its_own_side_costs_warm_refits_no_digits():
    frame, counts = simulated("binomial", n=300), resamples(300, 6)
    frame.loc[0, ["x", "y"]] = 1e9, 1
    refits, coef, _ = refitted(glm("y ~ x + z", frame, "binomial"), counts)
    hard = np.isin(range(6), list(refits.hard))
    assert not hard.all()
    without = refitted(glm("y ~ x + z", frame[1:], "binomial"), counts[:, 1:])[1]
    np.testing.assert_allclose(coef[~hard], without[~hard], rtol=0, atol=1e-10)


@pytest.mark.parametrize(
    ("family", "like", "seed"),
    [("binomial(cauchit)", "binomial", 5), ("inverse.gaussian(log)", "Gamma", 6)],
)
def test_among_several_optima_a_refit_ends_where_glm_does(family, like, seed):
    """With these seeds, Newton's method from the full fit would end at another optimum."""
    frame = simulated(like, "heavy tails", seed, n=20)
    counts = resamples(20, 20)
    refits, coef, _ = refitted(glm("y ~ x + z", frame, family), counts)
    for i in np.flatnonzero(refits.status == Status.CONVERGED):
        cold = glm("y ~ x + z", frame.loc[frame.index.repeat(counts[i])], family)
        np.testing.assert_allclose(coef[i], cold.coef, rtol=1e-7)


def test_replicates_on_the_boundary_are_cold_fits_without_variances():
    rng = np.random.default_rng(45)
    x = rng.uniform(0, 10, 30)
    frame = pd.DataFrame({"x": x, "y": rng.poisson(0.3 + 0.3 * x)})
    counts = resamples(30, 12)
    refits, coef, se = refitted(glm("y ~ x", frame, "poisson(identity)"), counts)
    assert set(refits.status) == {Status.CONVERGED, Status.BOUNDARY}
    for i, each in enumerate(counts):
        cold = glm("y ~ x", frame.loc[frame.index.repeat(each)], "poisson(identity)")
        np.testing.assert_allclose([coef[i], se[i]], [cold.coef, cold.se], rtol=1e-7, atol=1e-9)
        if refits.status[i] == Status.BOUNDARY:
            with pytest.raises(ValueError, match="boundary"):
                cold.sm.summary()


@pytest.mark.parametrize("family", FAMILIES)
def test_reused_memory_changes_no_digit(family):
    frame = simulated(family, "wide weights", n=500)
    fit = glm(FORMULA, frame, family, weights="w")
    blocks = [resamples(500, 40, seed) for seed in range(3)]
    fresh = [refitted(fit, counts)[1:] for counts in blocks]
    with reusing_scratch():
        reused = [refitted(fit, counts)[1:] for counts in blocks]
    np.testing.assert_array_equal(reused, fresh)


@pytest.mark.parametrize("family", ["gaussian", "binomial", "quasipoisson"])
def test_a_later_block_allocates_nothing_of_its_own_size(family):
    frame = simulated(family, n=2000)
    batched = solver.Solver(glm(FORMULA, frame, family, weights="w").model)
    weights = Weights(resamples(2000, 60))
    with reusing_scratch():
        batched.refit(weights)
        tracemalloc.start()
        batched.refit(weights)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    assert peak < weights.array.nbytes / 2
