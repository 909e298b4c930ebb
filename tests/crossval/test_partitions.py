import numpy as np
import pandas as pd
import pytest

from pyboot import create_data_partition, create_folds

rng = np.random.default_rng(6)
# Multiples of 2^-16, so that a shift by 2^30 is exact.
NUMBERS = np.round(rng.standard_t(5, 48) * 2**16) / 2**16
CLASSES = pd.Series(rng.permutation(list("uvw") * 16))


@pytest.mark.parametrize("split", [create_folds, create_data_partition])
def test_splits_depend_on_the_order_of_the_values_alone(split):
    same = [NUMBERS * 1e-30, NUMBERS * 1e30, NUMBERS + 2**30]
    for y, others in (
        (NUMBERS, same),
        (CLASSES, [CLASSES.str.upper(), CLASSES.astype("category")]),
    ):
        for other in others:
            np.testing.assert_equal(split(other, 3, rng=1), split(y, 3, rng=1))


@pytest.mark.parametrize("seed", range(3))
def test_splits_share_out_each_class_in_any_order(seed):
    g = CLASSES.sample(41, random_state=seed).to_numpy()
    folds, counts = create_folds(g, 4, rng=seed), pd.Series(g).value_counts()
    assert sorted(np.concatenate(folds)) == list(range(41))
    shares = pd.DataFrame([pd.Series(g[fold]).value_counts() for fold in folds])
    assert (shares.max() - shares.min()).max() <= 1
    taken = pd.Series(g[create_data_partition(g, p=0.6, rng=seed)]).value_counts()
    assert (taken[counts.index] == np.ceil(0.6 * counts)).all()
