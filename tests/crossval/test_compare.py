import numpy as np
import pandas as pd
import pytest
from recorded import agree
from scipy import stats

from pyboot import compare, cv_glm, train, train_control
from pyboot.datasets import load

Auto, iris = load("Auto"), load("iris")
LINE, CURVE = "mpg ~ horsepower", "mpg ~ poly(horsepower, 2)"
FIRST = cv_glm(Auto, LINE, 8, rng=1)


def test_it_is_the_paired_t_test_with_nadeau_and_bengios_variance():
    a, b = (cv_glm(Auto, formula, 8, repeats=3, rng=1) for formula in (LINE, CURVE))
    row = compare(a=a, b=b, level=0.9).to_frame().iloc[0]
    t = stats.ttest_rel(a.fold_costs, b.fold_costs).statistic / np.sqrt(1 + 24 / 7)
    agree([row.difference, row.difference / row.se], [a.delta[0] - b.delta[0], t])
    agree([row.lower, row.upper], stats.t.interval(0.9, 23, row.difference, row.se))
    agree(row.p_value, 2 * stats.t.sf(t, 23))


def test_it_holds_its_level_where_the_paired_t_test_does_not():
    plain, ours = [], []
    for seed in range(100):
        x = np.random.default_rng(seed).normal(size=(60, 3))
        data = pd.DataFrame({"a": x[:, 0], "b": x[:, 1], "y": x.sum(axis=1)})
        a, b = (cv_glm(data, f"y ~ {name}", 5, repeats=5, rng=seed) for name in "ab")
        plain.append(stats.ttest_rel(a.fold_costs, b.fold_costs).pvalue < 0.05)
        ours.append(compare(a, b).to_frame().p_value[0] < 0.05)
    assert np.mean(ours) <= 0.05 < 0.2 < np.mean(plain)


@pytest.mark.parametrize("method", ["cv", "boot", "LOOCV"])
def test_one_model_by_train_and_by_cv_glm_does_not_differ(method):
    control = train_control(method)
    trained = train(LINE, Auto, method="lm", tr_control=control, rng=2)
    found = compare(trained, cv_glm(Auto, LINE, cost="rmse", folds=control, rng=2), metric="rmse")
    assert found.to_frame().loc[0, ["difference", "p_value"]].tolist() == [0, 1]


def test_a_corrected_bootstrap_is_compared_out_of_bag():
    plans = map(train_control, ["boot", "boot632"])
    found = compare(*(train(LINE, Auto, method="lm", tr_control=plan, rng=2) for plan in plans))
    agree(*found.estimates)


def test_trains_chosen_candidates_are_compared_in_every_pair():
    fits = {m: train("Species ~ .", iris, method=m, rng=1) for m in ("knn", "lda", "qda")}
    found = compare(**fits, metric="Kappa")
    agree(found.estimates, [fit.results.Kappa[fit.best_index] for fit in fits.values()])
    agree(found.scores.knn, fits["knn"].resample.Kappa)
    labels = [label.get_text() for label in found.plot().get_yticklabels()]
    assert labels == ["knn - lda", "knn - qda", "lda - qda"]
    assert "knn - lda" in repr(found)


def test_the_plot_of_a_cross_validation_has_its_folds_and_estimate():
    folds, estimate = FIRST.plot().lines
    agree([folds.get_ydata(), estimate.get_ydata()[0]], [FIRST.fold_costs, FIRST.delta[0]])


@pytest.mark.parametrize(
    ("other", "message"),
    [
        (lambda: cv_glm(Auto, CURVE, 8, rng=2), "different folds"),
        (lambda: cv_glm(Auto[1:], CURVE, 8, rng=1), "392 and 391 rows"),
        (lambda: cv_glm(Auto, "log(mpg) ~ weight", 8, rng=1), "different responses"),
        (lambda: cv_glm(Auto, CURVE, 8, cost="mae", rng=1), "different things"),
        (lambda: 24.2, "must be a result of cv_glm or train"),
    ],
)
def test_refusals(other, message):
    with pytest.raises((ValueError, TypeError), match=message):
        compare(FIRST, other())
