from unittest import mock

import numpy as np
import pytest
from by_blocks import function, mixed_data
from sklearn import metrics

from pyboot import cv_glm
from pyboot.crossval.own_cost import OwnCost


def numbers(result):
    return np.r_[result.delta, result.se, result.fold_costs]


@pytest.mark.parametrize("options", [{}, {"K": 4, "repeats": 20}])
@pytest.mark.parametrize(
    "source",
    [
        "np.mean(abs(y - p) > 0.5)",
        "np.median(abs(y - p))",
        "np.sqrt(sum((y - p) ** 2) / len(y))",
        "0 if p.max() > 0.6 else p[y == 1].mean()",
        "m.brier_score_loss(y, p)",
    ],
)
def test_a_cost_runs_by_blocks_with_the_values_of_plain_calls(source, options):
    def run():
        cost = function(source, "y, p", m=metrics)
        return cv_glm(mixed_data(), "t ~ x + w", family="binomial", cost=cost, rng=1, **options)

    fast = run()
    with mock.patch.object(OwnCost, "_by_blocks", return_value=None):
        assert numbers(fast) == pytest.approx(numbers(run()), rel=1e-9)
    assert "the cost by blocks" in str(fast)


def test_a_cost_with_side_effects_sees_each_fold_once_and_in_order():
    seen = []

    def cost(y, p):
        seen.append(p.mean())
        return seen[-1]

    result = cv_glm(mixed_data(), "y ~ x", 25, cost=cost, rng=1)
    assert "one call at a time, because of a change to a list" in result.method
    assert seen[25:-1] == list(result.fold_costs)
