# %% [markdown]
# # Cross-validation for classes
#
# We simulate two classes whose probabilities are known, so the best possible rule, Bayes', is
# known too. Logistic polynomials, nearest neighbours and LDA are measured against it.

# %%
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

from pyboot import runif, set_seed, train, train_control

output = Path("output")
output.mkdir(exist_ok=True)


def chance_of_orange(d):
    return 1 / (1 + np.exp(-2 * (d.x2 - 1.2 * np.sin(2 * d.x1))))


def simulate(n):
    d = pd.DataFrame({"x1": runif(n, -2, 2), "x2": runif(n, -2, 2)})
    return d.assign(colour=np.where(runif(n) < chance_of_orange(d), "orange", "blue"))


set_seed(1)
data, test = simulate(400), simulate(5000)
plane = pd.DataFrame(np.mgrid[-2:2:101j, -2:2:101j].reshape(2, -1).T, columns=["x1", "x2"])
bayes_error = np.minimum(chance_of_orange(test), 1 - chance_of_orange(test)).mean()
print(f"Bayes error: {bayes_error:.3f}")

# %% [markdown]
# ## Decision boundaries
#
# The dashed line is Bayes' boundary. It has two bends, which take a cubic.

# %%
formula = "colour ~ poly(x1, degree) + poly(x2, degree)"
figure, axes = plt.subplots(2, 2, figsize=(9, 9), layout="constrained")
for ax, degree in zip(axes.flat, range(1, 5), strict=True):
    fit = train(formula, data, method="glm", metric="Error", tr_control=train_control("none"))
    ax.scatter(data.x1, data.x2, c="tab:" + data.colour, s=12)
    ax.tricontour(plane.x1, plane.x2, chance_of_orange(plane), [0.5], colors="C4", linestyles="--")
    ax.tricontour(plane.x1, plane.x2, fit.predict(plane, type="prob").orange, [0.5], colors="k")
    error = fit.score(test).Error.item()
    ax.set(title=f"Degree {degree}: test error {error:.3f}", xlabel="x1", ylabel="x2")
figure.savefig(output / "classification_boundaries.png")

# %% [markdown]
# ## Training, 10-fold and test error
#
# The same seed gives every method the same folds.


# %%
def tenfold(formula, method, tune_grid=None):
    control = train_control("cv", number=10)
    return train(
        formula, data, method, tune_grid=tune_grid, metric="Error", tr_control=control, rng=1
    )


logistic = tenfold(formula, "glm", {"degree": range(1, 11)})
knn = tenfold("colour ~ x1 + x2", "knn", {"k": [1, 3, 5, 9, 15, 25, 41, 65, 101, 161, 251]})
lda = tenfold("colour ~ x1 + x2", "lda")
print(knn)

# %% [markdown]
# The training error rewards flexibility: with one neighbour it is zero. The 10-fold error follows
# the shape of the test error instead. LDA draws a straight line, like the logistic fit of degree 1.

# %%
figure, axes = plt.subplots(1, 3, figsize=(13, 4.6), width_ratios=[3, 3, 2], sharey=True)
figure.set_layout_engine("constrained")
for ax, fit, title in zip(axes, [logistic, knn, lda], ["Logistic", "KNN", "LDA"], strict=True):
    ax.axhline(bayes_error, color="0.4", linestyle=":", label="Bayes error")
    fit.plot(ax, training=True, test=test).set_title(title)
figure.savefig(output / "classification_errors.png")
