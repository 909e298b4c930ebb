# %% [markdown]
# # Does cross-validation find the right flexibility?
#
# With simulated data the true test error is known. For three curves we set it beside the
# leave-one-out and 10-fold estimates, for smoothing splines of 2 to 25 degrees of freedom.

# %%
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

from pyboot import rnorm, runif, set_seed, train, train_control

output = Path("output")
output.mkdir(exist_ok=True)

curves = {
    "Moderate": lambda x: 6 + 3 * np.sin(x / 16),
    "Nearly linear": lambda x: 2 + x / 12 + (x / 100) ** 2,
    "Wiggly": lambda x: 8 * np.sin(x / 6) * np.exp(-x / 120) + x / 10,
}
grid = {"df": [2, 3, 4, 5, 6, 7, 8, 10, 12, 14, 16, 18, 21, 25]}
everywhere = pd.DataFrame({"x": np.linspace(0, 100, 2001)})

# %% [markdown]
# The noise has variance 1. So the true test error of a fit is 1 plus its mean squared distance
# from the curve, which `score` measures on a test set that has no noise.

# %%
set_seed(1)
figure, axes = plt.subplots(2, 3, figsize=(13, 7.5), layout="constrained")
for (top, bottom), (title, curve) in zip(axes.T, curves.items(), strict=True):
    x = runif(100, 0, 100)
    data = pd.DataFrame({"x": x, "y": curve(x) + rnorm(100)})
    truth = everywhere.assign(y=curve(everywhere.x))
    loocv, tenfold = (
        train("y ~ x", data, "smooth_spline", tune_grid=grid, metric="MSE", tr_control=control)
        for control in (train_control("LOOCV"), train_control("cv", number=10))
    )
    errors = pd.DataFrame(
        {
            "true test error": 1 + loocv.score(truth).MSE,
            "leave-one-out": loocv.results.MSE,
            "10-fold": tenfold.results.MSE,
        }
    ).set_axis(grid["df"])
    print(title, "has its minima at df =", errors.idxmin().to_dict())

    top.plot(data.x, data.y, ".", color="0.6")
    top.plot(truth.x, truth.y, color="C0", label="truth")
    top.plot(truth.x, loocv.predict(truth), "C1--", label=f"spline, df = {loocv.best_tune['df']}")
    top.set(title=title, xlabel="x", ylabel="y")
    top.legend()

    for (name, error), style in zip(errors.items(), ["-", "--", ":"], strict=True):
        (line,) = bottom.plot(error, style, label=name)
        bottom.plot(error.idxmin(), error.min(), "x", color=line.get_color(), markersize=10, mew=2)
    bottom.set(xlabel="degrees of freedom", ylabel="mean squared error", ylim=(0.5, 3))
    bottom.legend()
figure.savefig(output / "smoothing_splines.png")

# %% [markdown]
# The estimates can sit above or below the true error, because they come from one sample. For
# choosing a model, what matters is that the true error is near its lowest at their minima, which
# the crosses mark.
