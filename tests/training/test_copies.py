"""Inside boot, no split has copies of one row on both sides."""

import numpy as np
import pandas as pd
import pytest
from sklearn import model_selection as selection

from pyboot import boot, create_data_partition, create_folds, cv_glm, train, train_control

pytestmark = pytest.mark.filterwarnings(
    "ignore:Left out .* that held out no row", "ignore:Resampling only 10 clusters"
)
N = 40
x, y = np.random.default_rng(0).normal(size=(2, N))
DATA = pd.DataFrame({"x": x, "y": y, "kind": list("pq") * (N // 2), "id": np.arange(N) // 4})
LABELS = np.arange(N) % 4
HELD = [np.flatnonzero(fold == LABELS) for fold in range(4)]


def in_replicates(measure, **options):
    return boot(DATA, measure, 3, rng=1, **options).t


def shared(d, trains, tests):
    return sum(np.isin(d.x.iloc[o], d.x.iloc[i]).sum() for i, o in zip(trains, tests, strict=True))


@pytest.mark.parametrize(
    "control",
    [
        train_control("cv", 4),
        train_control("cv", N),
        train_control("repeatedcv", 3, 2),
        train_control("boot", 3),
        train_control("LGOCV", 3),
        train_control("LOOCV"),
        train_control(folds=LABELS),
        train_control(folds=HELD),
        train_control(index=HELD),
        selection.KFold(3),
        selection.LeaveOneOut(),
        selection.TimeSeriesSplit(3),
        selection.PredefinedSplit(LABELS),
    ],
    ids=lambda control: repr(control)[:40],
)
def test_train(control):
    def leaks(d):
        fit = train("y ~ x", d, "lm", tr_control=control, rng=1)
        return shared(d, fit.index, fit.index_out)

    assert not in_replicates(leaks).any()


@pytest.mark.parametrize("scheme", [{}, {"cluster": "id"}], ids=str)
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"K": N},
        {"K": 4, "strata": "kind"},
        {"groups": "id"},
        {"folds": "id"},
        {"folds": selection.GroupKFold(3), "groups": "id"},
    ],
    ids=str,
)
def test_cv_glm(options, scheme):
    def most_folds_of_a_row(d):
        folds = cv_glm(d, "y ~ x", rng=1, **options).folds
        return folds.groupby(d.x.to_numpy()).nunique().max()

    assert (in_replicates(most_folds_of_a_row, **scheme) == 1).all()


def test_leaving_out_a_rows_copies_is_still_pooled():
    def gap(d):
        root = cv_glm(d, "y ~ x", cost=lambda y, p: np.mean((y - p) ** 2) ** 0.5).delta[0]
        return root - cv_glm(d, "y ~ x").delta[0] ** 0.5

    np.testing.assert_allclose(in_replicates(gap), 0, atol=1e-12)


@pytest.mark.parametrize(
    "column", [lambda d: d.kind, lambda d: d.kind.to_numpy(), lambda d: d.y.tolist()]
)
def test_partitions(column):
    def leaks(d):
        parts = [*create_folds(column(d), 4, rng=1), create_data_partition(column(d), rng=1)]
        return shared(d, parts, [np.delete(np.arange(N), part) for part in parts])

    assert not in_replicates(leaks).any()


def test_classes_that_cannot_be_traced_are_refused():
    with pytest.raises(Exception, match="cannot be traced"):
        in_replicates(lambda d: len(create_folds(d.kind.to_numpy()[5:], 4)))


def test_neighbours_learn_nothing_from_noise():
    def accuracy(d):
        control = train_control("cv", 5)
        fit = train(
            d[["x"]].to_numpy(),
            d.kind.to_numpy(),
            "knn",
            tune_grid={"k": 1},
            tr_control=control,
            rng=1,
        )
        return fit.results.Accuracy[0]

    assert boot(DATA, accuracy, 20, rng=1).t.mean() < 0.62
