import numpy as np
import pytest
from sklearn.model_selection import KFold, PredefinedSplit, RepeatedKFold, ShuffleSplit, check_cv

from pyboot import (
    PybootWarning,
    create_data_partition,
    cv_glm,
    runif,
    set_seed,
    train,
    train_control,
)
from pyboot.datasets import load

Auto = load("Auto")
GAPPY = Auto[:30].assign(weight=Auto.weight[:30].mask(np.arange(30) % 10 == 0))
FORMULA = "mpg ~ weight"
close = np.testing.assert_allclose


def trained(control, data=Auto, **options):
    return train(FORMULA, data, "lm", tr_control=control, metric="MSE", **options)


@pytest.mark.parametrize(
    "splitter",
    [KFold(3, shuffle=True), ShuffleSplit(3), RepeatedKFold(n_splits=2, n_repeats=2)],
    ids=lambda splitter: type(splitter).__name__,
)
@pytest.mark.parametrize("rng", [None, 4])
def test_the_seed_reaches_a_splitter_that_has_none(splitter, rng):
    set_seed(1)
    fit = trained(splitter, rng=rng)
    set_seed(1)
    cv = cv_glm(Auto, FORMULA, folds=splitter, rng=rng)
    close(cv.fold_costs, fit.resample.MSE)
    assert cv.delta[0] != cv_glm(Auto, FORMULA, folds=splitter, rng=5).delta[0]
    assert all(f"Seed: {'rng=4' if rng else 'set_seed(1)'}" in repr(each) for each in (fit, cv))
    assert splitter.random_state is None


@pytest.mark.parametrize("splitter", [KFold(3), KFold(3, shuffle=True, random_state=0)], ids=str)
def test_a_splitter_that_needs_no_seed_leaves_rs_stream(splitter):
    set_seed(1)
    assert "Seed" not in repr(cv_glm(Auto, FORMULA, folds=splitter))
    close(runif(1), 0.2655086631)


def test_train_leaves_the_label_of_the_callers_seed():
    set_seed(1)
    trained(train_control("cv", 2))
    assert "Seed: set_seed(1)" in repr(cv_glm(Auto, FORMULA, 2))


def test_a_predefined_split_labels_the_rows_of_the_data():
    labels = np.arange(30) % 3
    want = trained(train_control(folds=labels[GAPPY.weight.notna()]), GAPPY.dropna()).resample.MSE
    with pytest.warns(PybootWarning, match="Dropped 3 rows"):
        close(trained(PredefinedSplit(labels), GAPPY).resample.MSE, want)
    with pytest.warns(PybootWarning, match="Dropped 3 rows"):
        close(cv_glm(GAPPY, FORMULA, folds=PredefinedSplit(labels)).fold_costs, want)


def test_a_split_that_holds_out_only_dropped_rows_is_left_out_and_counted():
    want, index = (
        cv_glm(GAPPY.dropna(), FORMULA).delta[0],
        [np.delete(range(30), i) for i in range(30)],
    )
    with pytest.warns(PybootWarning, match="Left out 3 resamples"):
        close(trained(train_control(index=index), GAPPY).results.MSE, want)
    with pytest.warns(PybootWarning, match="Left out 3 resamples"):
        close(cv_glm(GAPPY, FORMULA, folds=[[i] for i in range(30)]).delta[0], want)


@pytest.mark.parametrize(
    ("control", "message"),
    [
        (
            train_control(index=[[1, 2]], index_out=[np.array([3, 30])]),
            "^index_out .* 29, not 30.$",
        ),
        (train_control(index=[np.array([1.5, 2])]), r"^index must .* not \[1.5, 2.0\]"),
        (train_control(index=[[1, 2]], index_out=[[2]]), "Split 0 of index trains"),
        (train_control(index=[[1, 2]], index_out=[[0]]), "only rows that are dropped"),
        (PredefinedSplit([0, 1] * 5), "10 labels, but there are 30 rows"),
        (check_cv(list(KFold(3).split(GAPPY))), "after 3 rows with a missing value"),
    ],
)
def test_bad_splits_are_named(control, message):
    with pytest.raises(ValueError, match=message):
        trained(control, GAPPY)


def test_settings_that_change_nothing_are_accepted():
    assert repr(train_control("cv", 5, repeats=1)) == repr(train_control("cv", 5))
    index = create_data_partition(Auto.mpg, 2, 0.8, rng=1)
    want = trained(train_control(index=index)).results
    assert trained(train_control("LGOCV", index=index, p=0.8), tune_length=5).results.equals(want)
