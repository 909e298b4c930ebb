import re

import numpy as np
import pandas as pd
import pytest
from recorded import agree, answers

from pyboot import (
    confusion_matrix,
    create_data_partition,
    create_folds,
    rexp,
    rnorm,
    runif,
    set_seed,
    train,
    train_control,
)
from pyboot.datasets import load

CARET = answers("train")


def simulated():
    set_seed(1)
    d = pd.DataFrame({"a": rnorm(90), "b": runif(90), "c": rexp(90)})
    d["y"] = d.a**2 + d.b + rnorm(90)
    d["two"] = np.where(d.a + rnorm(90) > 0, "yes", "no")
    d["rare"] = [*(["B", "a", "c"] * 29)[:86], "D", "D", "D", "z"]
    return d.assign(near=d.a + d.b / 10, flat=(np.arange(1, 91) % 45 == 0) * 1.0)


def frame_of(name):
    return (
        simulated() if name == "simulated" else load(name)[: {"Weekly": 200, "Wage": 300}.get(name)]
    )


def snake(options):
    renamed = {re.sub("([A-Z])", r"_\1", k).lower(): v for k, v in dict(options).items()}
    if "index" in renamed:
        renamed["index"] = [np.array(rows) - 1 for rows in renamed["index"]]
    return renamed


@pytest.mark.filterwarnings("ignore:.*collinear")
@pytest.mark.parametrize(
    "case", CARET["train"], ids=lambda c: f"{c['seed']}-{c['method']}-{c['control']['method']}"
)
def test_results_choice_predictions_and_stream_are_carets(case):
    frame, control = frame_of(case["data"]), train_control(**snake(case["control"]))
    set_seed(case["seed"], case["kind"])
    fit = train(
        case["formula"], frame, case["method"], tr_control=control, **snake(case["options"])
    )
    if control.method == "LOOCV" and not fit.levels and case["method"] == "lm":
        # Here caret squares a negative correlation.
        correlation = fit.pred.pred.corr(fit.pred.obs)
        agree(correlation, -(case["results"]["Rsquared"] ** 0.5), rtol=1e-6)
        case = case | {"results": case["results"] | {"Rsquared": 0}}
    for column, want in case["results"].items():
        if want != []:
            agree(fit.results[column], want, rtol=1e-6)
    assert fit.best_tune.get("k", 0) == case["k"]
    agree(runif(1), case["after"])
    new = frame.iloc[case["rows"]]
    predicted = fit.predict(new)
    agree(predicted.cat.codes if fit.levels else predicted, case["predicted"], rtol=1e-6)
    if fit.levels:
        agree(fit.predict(new, type="prob").T, case["probabilities"], rtol=1e-6)
    agree(runif(1), case["last"])


@pytest.mark.parametrize("case", CARET["splits"], ids=lambda c: c["seed"])
def test_folds_and_partitions_are_carets(case):
    set_seed(case["seed"])
    y = case["y"]
    drawn = create_folds(y, 4), create_folds(y, 2, return_train=True)
    agree([drawn, create_data_partition(y, 2, 0.7)], case["drawn"])
    agree(runif(1), case["after"])


@pytest.mark.parametrize("case", CARET["confusion"], ids=["two", "three"])
def test_confusion_statistics_are_carets(case):
    positive = "b" if len(case["table"]) == 2 else None
    found = confusion_matrix(case["predicted"], case["true"], positive)
    agree(found.table, case["table"])
    agree(found.overall[list(case["overall"])], list(case["overall"].values()))
    agree(found.by_class, case["by_class"])


@pytest.mark.parametrize("case", CARET["spline"], ids=lambda c: round(c["df"]))
def test_smoothing_spline_is_rs(case):
    options = {"tune_grid": {"df": case["df"]}, "tr_control": train_control("LOOCV")}
    fit = train("mpg ~ horsepower", load("Auto"), "smooth_spline", **options)
    # R's fit agrees with SciPy's exact one, and so with ours, to about four digits.
    agree(fit.predict({"horsepower": [30, 60, 100.5, 200, 260]}), case["predicted"], rtol=2e-4)
    agree(fit.results.RMSE**2, case["loocv"], rtol=2e-4)
