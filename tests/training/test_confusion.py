"""The confusion matrix of a fit, and of awkward labels."""

import pickle

import numpy as np
import pytest

from pyboot import (
    PybootWarning,
    confusion_matrix,
    train,
    train_control,
)
from pyboot.datasets import load


def test_confusion_matrix_of_a_fit_and_of_awkward_labels():
    fit = train("Species ~ .", load("iris"), "lda", tr_control=train_control("LOOCV"))
    assert confusion_matrix(fit).accuracy == fit.results.Accuracy[0] == 0.98
    with pytest.warns(PybootWarning, match="Dropped 1 row"):
        found = confusion_matrix([1, 1, 1, np.nan], [0, 1, 1, 1], positive=1)
    assert (found.sensitivity, found.specificity, found.dropped) == (1, 0, 1)
    assert "'Positive' Class: 1" in repr(pickle.loads(pickle.dumps(found)))
    assert "&lt;b&gt;" in confusion_matrix(["<b>", "a"], ["a", "a"])._repr_html_()


def test_confusion_matrix_takes_booleans_for_zero_and_one():
    numbers, truths = np.array([1, 0, 1]), np.array([True, False, False])
    for positive in (1, True):
        assert confusion_matrix(numbers, truths, positive).sensitivity == 1
        assert confusion_matrix(truths, numbers, positive).sensitivity == 0.5
    assert confusion_matrix([True, True], [0, 0]).table.to_numpy().tolist() == [[0, 0], [2, 0]]


def test_confusion_matrix_of_predictions_that_are_all_wrong():
    found = confusion_matrix(["a"] * 3, ["b"] * 3)
    assert found.table.to_numpy().tolist() == [[0, 3], [0, 0]]
    assert (found.accuracy, found.kappa, found.positive) == (0, 0, "a")
    assert repr(found)


def test_the_printout_has_carets_labels():
    predicted, true = np.repeat([list("aabb"), list("abab")], [9, 5, 13, 13], axis=1)
    lines = repr(confusion_matrix(predicted, true)).splitlines()
    carets = [
        "95% CI: (0.3849, 0.7074)",
        "No Information Rate: 0.55",
        "P-Value [Acc > NIR]: 0.5651",
    ]
    carets += ["Mcnemar's Test P-Value: 0.09896", "Pos Pred Value: 0.6429", "'Positive' Class: a"]
    assert [line for line in lines if line in carets] == carets
