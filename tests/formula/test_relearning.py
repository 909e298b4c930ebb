"""Transforms learned again from training rows, against plain fits to those rows."""

import numpy as np
import pandas as pd
import pytest
from recorded import agree

from pyboot.data import Table
from pyboot.formula import Relearning, build, formula_on

TRAINING_ROWS = np.arange(0, 130, 2)


def design_of(formula, data):
    return build(formula_on(formula, Table.of_frame(data)))


@pytest.mark.parametrize(
    ("formula", "for_regression", "if_basis_matters"),
    [
        ("y ~ x + log(z) + f", [], []),
        ("y ~ poly(x, 2) + scale(z)", [], ["poly(x, 2)", "scale(z)"]),
        ("y ~ poly(x, 2) - 1", ["poly(x, 2)"], ["poly(x, 2)"]),
        ("y ~ scale(x):f", ["scale(x)"], ["scale(x)"]),
        ("y ~ ns(x, 3)", ["ns(x, 3)"], ["ns(x, 3)"]),
        ("y ~ ns(scale(x), 3)", *[["scale(x)", "ns(scale(x), 3)"]] * 2),
    ],
)
def test_only_transforms_that_can_change_predictions_are_relearned(
    cars, formula, for_regression, if_basis_matters
):
    design = design_of(formula, cars)
    for basis_matters, want in [(False, for_regression), (True, if_basis_matters)]:
        relearning = Relearning(design, basis_matters)
        assert [call.text for call in relearning.transforms] == want
        assert relearning.is_needed == (relearning.on(TRAINING_ROWS) is not design) == bool(want)


@pytest.mark.parametrize("term", ["poly(x, 3)", "ns(scale(x), 3)", "I(abs(x - median(x)))"])
def test_a_relearned_design_is_that_of_a_fit_to_the_training_rows(cars, term):
    data = cars.assign(y=cars.y.mask(cars.index < 1))
    design = design_of(f"y ~ {term}", data)
    relearned = Relearning(design, basis_matters=True).on(TRAINING_ROWS)
    plain = design_of(f"y ~ {term}", data[1:].iloc[TRAINING_ROWS])
    agree(relearned.x, plain.new_rows(Table(data[1:]))[0])


def test_rows_share_a_group_exactly_where_leaving_them_out_gives_one_design(cars):
    relearning = Relearning(design_of("y ~ I(abs(x - median(x)))", cars[:30]))
    rows = np.random.default_rng(1).permutation(30)
    groups = relearning.leave_one_out_groups(rows)
    designs = np.array([relearning.on(np.delete(np.arange(30), row)).x.ravel() for row in rows])
    assert 1 < len(set(groups)) <= 3
    assert np.array_equal(groups == groups[:, None], (designs == designs[:, None]).all(axis=2))


SPLINES = ["ns(x, 4)", "bs(log(x + 1), 7)", "ns(x, 3, Boundary.knots = c(0.2, 2))", "ns(x, 2):z"]


@pytest.mark.parametrize("term", SPLINES)
@pytest.mark.parametrize("ties", ["none", "many", "at the boundary"])
def test_the_groups_of_a_spline_come_from_trying_a_few_rows(term, ties, monkeypatch):
    rng, rows = np.random.default_rng(2), np.arange(201)
    x, y, z = rng.exponential(size=(3, len(rows)))
    x = {"none": x, "many": x.round(1), "at the boundary": np.maximum(x, np.quantile(x, 0.25))}
    relearning = Relearning(design_of(f"y ~ {term}", pd.DataFrame({"x": x[ties], "y": y, "z": z})))
    plain = np.array([relearning._digest(np.delete(rows, row)) for row in rows])
    tried, digest = [], Relearning._digest
    monkeypatch.setattr(Relearning, "_digest", lambda *a: tried.append(1) or digest(*a))
    groups = relearning.leave_one_out_groups(rows)
    assert np.array_equal(groups == groups[:, None], plain == plain[:, None])
    assert len(tried) < 50
