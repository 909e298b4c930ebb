# %% [markdown]
# # Which polynomial? Three ways to validate
#
# Fuel economy falls with horsepower along a curve. We estimate the test error of polynomials of
# degree 1 to 10 with validation sets, leave-one-out and 10-fold cross-validation, as in chapter 5
# of *An Introduction to Statistical Learning*.

# %%
from pathlib import Path

import matplotlib.pyplot as plt

from pyboot import set_seed, train, train_control
from pyboot.datasets import load

Auto = load("Auto")
output = Path("output")
output.mkdir(exist_ok=True)

# %% [markdown]
# The degree `d` is a variable of the formula, so one call tries them all on the same splits.

# %%
controls = {
    "Ten validation sets": train_control("LGOCV", number=10, p=0.5),
    "Leave-one-out": train_control("LOOCV"),
    "Nine 10-fold runs": train_control("repeatedcv", number=10, repeats=9),
}
set_seed(1)
fits = {
    title: train(
        "mpg ~ poly(horsepower, d)",
        Auto,
        method="lm",
        tune_grid={"d": range(1, 11)},
        metric="MSE",
        tr_control=control,
    )
    for title, control in controls.items()
}
print(fits["Leave-one-out"])

# %% [markdown]
# The validation sets disagree about the size of the error. The 10-fold runs lie close together,
# and close to leave-one-out, which involves no chance at all.

# %%
figure, axes = plt.subplots(1, 3, figsize=(13, 4.2), sharey=True, layout="constrained")
for ax, (title, fit) in zip(axes, fits.items(), strict=True):
    fit.plot(ax, repeats=fit.control.method != "LOOCV")
    ax.set(title=title, xlabel="degree", ylim=(14, 30))
figure.savefig(output / "auto_validation.png")

# %% [markdown]
# Past the quadratic, the gains are small beside the standard errors. The one-standard-error rule
# takes the simplest model that is about as good as the best.

# %%
set_seed(1)
simplest = train(
    "mpg ~ poly(horsepower, d)",
    Auto,
    method="lm",
    tune_grid={"d": range(1, 11)},
    tr_control=train_control("cv", number=10, selection_function="oneSE"),
)
print(simplest.final_model)
