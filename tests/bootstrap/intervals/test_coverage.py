"""Quick versions of benchmarks/coverage.py. With 120 samples, 95% has an error of 2 points."""

import runpy
from pathlib import Path

import pytest

benchmark = runpy.run_path(str(Path(__file__).parents[3] / "benchmarks" / "coverage.py"))


def coverage(problem, method, samples=120):
    return benchmark["coverage"](benchmark["PROBLEMS"][problem], method, samples)


@pytest.mark.parametrize(
    ("problem", "method", "kind"),
    [
        ("Skewed mean", "ordinary", "stud"),
        ("Correlation", "ordinary", "bca"),
        ("Heteroskedastic slope", "wild", "wild"),
        ("Clustered slope", "ordinary, cluster=", "stud"),
        ("AR(1) mean", "fixed, l=15", "norm"),
    ],
)
def test_a_suitable_scheme_covers(problem, method, kind):
    assert 87 < coverage(problem, method)[kind] < 100


@pytest.mark.parametrize(
    ("problem", "method"),
    [
        ("Heteroskedastic slope", "residual (naive)"),
        ("Clustered slope", "ordinary (naive)"),
        ("AR(1) mean", "SciPy (naive)"),
    ],
)
def test_a_naive_scheme_does_not(problem, method):
    assert coverage(problem, method, 60)["perc"] < 87
