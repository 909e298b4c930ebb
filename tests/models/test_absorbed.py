"""A large factor that is absorbed gives the numbers of its expanded columns."""

import pickle
import warnings

import numpy as np
import pandas as pd
import pytest

from pyboot import boot, boot_ci, cv_glm, empinf, glm, glm_diag, lm
from pyboot.formula import Indicators, coding

FORMULAS = [
    "y ~ x + f",
    "y ~ f",
    "y ~ 0 + f",
    "y ~ 0 + f + x",
    "y ~ 0 + g + f + x",
    "y ~ f + g * x + offset(o)",
    "y ~ trait + f + x",
    "y ~ f + trait + x",
    "y ~ region + x + trait + f",
    "y ~ born + f + year + age",
    "y ~ far + tiny + f + huge",
    "y ~ one + rare + f + x + I(2 * x)",
    "y ~ f + region:x + trait:g",
]


def panel(seed, n=150, levels=14, uneven=True):
    """Levels of very different sizes, and columns that are constant within them."""
    rng = np.random.default_rng(seed)
    shares = rng.dirichlet(np.full(levels, 0.7 if uneven else 50))
    f = np.r_[np.arange(levels), rng.choice(levels, n - levels, p=shares)]
    x, year, born = rng.normal(size=n), rng.integers(2000, 2012, n), rng.uniform(1950, 1980, levels)
    return pd.DataFrame(
        {
            "y": x + 3 * rng.normal(size=levels)[f] + rng.normal(size=n),
            "x": x,
            "f": [f"f{level:04}" for level in f],
            "g": rng.choice(list("abc"), n),
            "region": np.array(list("pqr"))[f % 3],
            "trait": rng.normal(size=levels)[f],
            "born": born[f],
            "year": year,
            "age": year - born[f],
            "far": 1e5 + rng.normal(size=n),
            "tiny": 1e-40 * rng.normal(size=n),
            "huge": 1e40 * rng.normal(size=n),
            "one": 0.1,
            "rare": 1.0 * (np.arange(n) >= n - 2),
            "o": rng.normal(size=n),
            "w": rng.exponential(size=n) * (rng.random(n) > 0.05 * uneven),
            "crossed": rng.integers(0, 17, n),
            "nested": f // 2,
        }
    )


@pytest.fixture
def agree(monkeypatch):
    """Check that `compute` gives the same arrays, or the same refusal, in both ways."""

    def outcome(compute, fewest):
        monkeypatch.setattr(coding, "_FEWEST_ABSORBED", fewest)
        try:
            with warnings.catch_warnings():
                warnings.simplefilter("ignore", UserWarning)
                return [np.asarray(each, float) for each in compute()]
        except ValueError as error:
            return str(error)

    def check(compute, may_refuse=False):
        ours, expanded = outcome(compute, 4), outcome(compute, 10**6)
        if isinstance(expanded, str) or isinstance(ours, str):
            assert ours == expanded
            assert may_refuse, ours
            return
        for found, expected in zip(ours, expanded, strict=True):
            sizes = abs(expected).max(axis=0, where=np.isfinite(expected), initial=1e-300)
            np.testing.assert_allclose(found / sizes, expected / sizes, rtol=1e-8, atol=1e-9)

    return check


def cases(step=1):
    return pytest.mark.parametrize(("seed", "formula"), list(enumerate(FORMULAS))[::step])


def fitted(formula, data, seed):
    return lm(formula, data, weights="w" if seed % 2 else None)


def limits(b, kind):
    return boot_ci(b, type=kind).to_frame()[["lower", "upper"]].T


@cases()
def test_a_fit(agree, seed, formula):
    data, new = panel(seed), panel(seed).sample(frac=1, random_state=1)
    new.loc[new.index[:20], ["x", "trait"]] += 1
    new.loc[new.index[20], "x"] = new.loc[new.index[21], "f"] = np.nan
    new = new[new.f.isna() | new.f.isin(data.f[data.w > 0])]

    def compute():
        fit = fitted(formula, data, seed)
        assert fit.model.is_absorbed == (coding._FEWEST_ABSORBED == 4)
        robust = fit.summary(cluster="crossed").coefficients, fit.summary(vcov="HC1").coefficients
        errors = [table["Std. Error"] / fit.se for table in robust]
        tails = robust[0].iloc[:, -1]
        predictions = fit.predict(new, se_fit=True), fit.predict(interval="confidence")
        measures = [[fit.r_squared, fit.aic, fit.df_residual]]
        shape = fit.vcov / np.outer(fit.se, fit.se), glm_diag(fit).h
        return [
            fit.coef / fit.se,
            [fit.se],
            *np.square(errors),
            tails,
            *predictions,
            measures,
            *shape,
        ]

    agree(compute)


@cases()
@pytest.mark.parametrize("options", [{}, {"cluster": "f"}, {"strata": "f"}])
def test_resamples_that_lose_levels(agree, seed, formula, options):
    data = panel(seed + 20)
    agree(lambda: [boot(data, fitted(formula, data, seed), 12, rng=1, **options).t])


@cases(5)
def test_jackknives_and_variances(agree, seed, formula):
    data = panel(seed + 40, n=80)

    def compute():
        b = boot(data, fitted(formula, data, seed), 60, rng=1)
        return [limits(b, "bca"), limits(b, "stud"), empinf(b, type="jack", index=-1)]

    agree(compute)


@cases(3)
@pytest.mark.parametrize("sim", ["residual", "parametric"])
def test_new_responses(agree, seed, formula, sim):
    data = panel(seed + 60, uneven=False)

    def compute():
        b = boot(data, fitted(formula, data, seed // 2), 40, sim=sim, rng=1)
        return [b.t, limits(b, "stud")]

    agree(compute)


@cases(3)
@pytest.mark.parametrize("cluster", [None, "f", "nested", "crossed"])
def test_the_wild_test(agree, seed, formula, cluster):
    data = panel(seed + 80)

    def compute():
        b = boot(data, fitted(formula, data, seed // 2), 59, sim="wild", cluster=cluster, rng=1)
        terms = [b.names[1], b.names[-1]]
        return [b.t, boot_ci(b, index=terms).to_frame()[["lower", "upper"]].T]

    agree(compute)


@cases(2)
@pytest.mark.parametrize(("K", "cost"), [(None, "mse"), (None, "mae"), (5, "mae")])
def test_cross_validation(agree, seed, formula, K, cost):
    data = panel(seed + 100, n=250, uneven=seed == 4)

    def compute():
        cv = cv_glm(data, fitted(formula, data, seed // 2), cost=cost, K=K, rng=1)
        return [cv.delta, cv.predictions]

    agree(compute, may_refuse=seed == 4)


def test_p_values_in_clusters_of_whole_levels(agree):
    data = panel(5, n=300)
    agree(lambda: [lm("y ~ x + g + f", data).summary(cluster="f").to_frame().p_value[1:4]])


def test_a_small_share_of_a_dependency_counts(agree):
    data = panel(305, levels=40)
    agree(lambda: [lm("y ~ 0 + g + I(trait + 1e6) + f", data).fitted])


@pytest.mark.parametrize("fewest", [4, 10**6])
@pytest.mark.parametrize(
    "formula", ["y ~ 0 + g + I(trait + 1e6) + f", "y ~ I(trait + 1e6 * rare) + rare + f"]
)
def test_a_small_share_of_a_dependency_leaves_its_rows_predictable(monkeypatch, fewest, formula):
    monkeypatch.setattr(coding, "_FEWEST_ABSORBED", fewest)
    data = panel(305, levels=40)
    data["trait"] = (data.f.str[1:].astype(int) / 100) ** 1.5
    fit = lm(formula, data)
    np.testing.assert_allclose(fit.predict(data), fit.fitted)
    with pytest.warns(UserWarning, match="150 rows got NaN"):
        fit.predict(data.assign(trait=data.trait + 1))


def test_what_expands_the_factor(agree):
    data = panel(1, uneven=False).assign(count=lambda d: d.crossed % 4)

    def compute():
        fit, poisson = lm("y ~ x + f + g", data), glm("count ~ x + f", data, "poisson")
        shuffled = boot(data, fit, 9, sim="permutation", permute="x", rng=1)
        by_function = boot(data, lambda d, i: lm("y ~ x + f", d.iloc[i]).coef, 9, rng=1)
        return [fit.sm.effects**2, poisson.predict(data), shuffled.t, by_function.t]

    agree(compute)


def test_no_interface_makes_the_columns(monkeypatch):
    data = panel(0, n=1200, levels=70, uneven=False)
    monkeypatch.setattr(Indicators, "__array__", lambda *_, **__: pytest.fail("expanded"))
    fit = lm("y ~ x + g + f", data)
    assert "in 70 clusters" in str(fit.summary(cluster="f"))
    assert fit.predict(data, se_fit=True).notna().all(axis=None)
    for options in [{"strata": "g"}, {"sim": "residual"}, {"sim": "wild", "cluster": "f"}]:
        b = pickle.loads(pickle.dumps(boot(data, fit, 199, rng=1, **options)))
        row = boot_ci(b, 0.8, index="x").to_frame().iloc[0]
        assert row.lower < fit.coef["x"] < row.upper
    assert cv_glm(data, fit).delta[0] == pytest.approx(cv_glm(data, fit, K=5, rng=1).delta[0], 0.1)


def test_what_needs_too_many_columns_is_refused():
    data = pd.DataFrame({"f": np.arange(200_000) % 2000, "y": np.arange(200_000) % 3})
    assert lm("y ~ factor(f)", data).df_residual == 198_000
    with pytest.raises(ValueError, match=r"each level of factor\(f\).*Merge levels"):
        glm("y ~ factor(f)", data, "poisson")
