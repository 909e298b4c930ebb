import numpy as np
import pytest
from sklearn.metrics import average_precision_score, roc_auc_score

from pyboot.engine import Sample, Weights, area_under_roc, average_precision


@pytest.mark.parametrize(
    ("ours", "theirs"),
    [(area_under_roc, roc_auc_score), (average_precision, average_precision_score)],
)
@pytest.mark.parametrize("shape", [(40,), (3, 40)])
def test_rankings_are_scikit_learns_on_tied_scores_and_some_of_the_rows(ours, theirs, shape):
    rng = np.random.default_rng(0)
    scores, y = rng.normal(size=shape).round(1), 1.0 * (rng.random(40) < 0.4)
    keep, counts = rng.random(40) < 0.8, rng.poisson(1, (3, 40))
    wanted = [
        theirs(y.repeat(own), row.repeat(own))
        for row, own in zip(np.broadcast_to(scores, counts.shape), counts * keep, strict=True)
    ]
    assert ours(Sample([scores, y], keep), Weights(counts)) == pytest.approx(wanted)


def test_a_replicate_of_one_class_has_no_area():
    sample = Sample([np.array([0.1, 0.2, 0.3]), np.array([0.0, 1, 1])])
    found = area_under_roc(sample, Weights(np.array([[0, 1, 2], [3, 0, 0], [1, 1, 1]])))
    np.testing.assert_equal(found, [np.nan, np.nan, 1])
