# %% [markdown]
# # Validating a clinical prediction model
#
# We simulate 300 patients, fit a logistic model with splines, and ask three questions that a
# reviewer will ask. How much of its performance is overfitting? How sure is the error rate?
# Is it better than a simpler model? The patients are simulated, so we can check the answers.

# %%
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

from pyboot import compare, cv_glm, glm, rbinom, rnorm, set_seed, validate

output = Path("output")
output.mkdir(exist_ok=True)


def patients(n):
    """Risk rises with age and diabetes, and at both low and high blood pressure."""
    d = pd.DataFrame({"age": rnorm(n, 62, 11), "pressure": rnorm(n, 135, 20)})
    d = d.assign(cholesterol=rnorm(n, 5.2, 1), bmi=rnorm(n, 27, 4), diabetes=rbinom(n, 1, 0.25))
    log_odds = -1.9 + 0.06 * (d.age - 62) + 0.8 * ((d.pressure - 135) / 20) ** 2 + 0.7 * d.diabetes
    return d.assign(event=rbinom(n, 1, 1 / (1 + np.exp(-log_odds))))


set_seed(1)
cohort, future = patients(300), patients(50_000)
splines = "event ~ ns(age, 3) + ns(pressure, 3) + ns(cholesterol, 3) + ns(bmi, 3) + diabetes"
fit = glm(splines, cohort, family="binomial")

# %% [markdown]
# ## Optimism
#
# Each resample places its own knots, fits the model, and scores it on itself (`training`) and on
# the cohort (`test`). The gap is the optimism. A corrected slope below 1 says that the predicted
# risks are too extreme.

# %%
validation = validate(cohort, fit, 200)
print(validation)
brier = np.mean((future.event - fit.predict(future, type="response")) ** 2)
print(f"Brier score on future patients: {brier:.4f}")

# %% [markdown]
# The calibration curve shows where. Once corrected, it is flatter than the ideal line.

# %%
validation.plot().figure.savefig(output / "clinical_calibration.png")

# %% [markdown]
# ## An interval for the error
#
# The standard error of a cross-validation is too small, because its folds share their training
# rows. `confint` finds out by how much, with a cross-validation inside each fold. Here the knots
# are fixed in advance, so that its 11,000 refits share one design and take a moment.

# %%
bent = "event ~ age + ns(pressure, knots = c(125, 145), Boundary.knots = c(90, 180)) + diabetes"
cv = cv_glm(cohort, bent, 10, family="binomial", repeats=5, rng=1)
lower, upper = cv.confint(0.9)
print(f"Brier score {cv.delta[0]:.3f}, with 90% limits {lower:.3f} and {upper:.3f}")

# %% [markdown]
# ## Comparing models
#
# The same seed gives each model the same folds. The folds' scores vary far more than the models'
# differences do, which is why the comparison is paired. The bend in blood pressure is needed.
# The other splines buy nothing.


# %%
def tenfold(formula):
    return cv_glm(cohort, formula, 10, family="binomial", repeats=5, rng=1)


linear = "event ~ age + pressure + diabetes"
comparison = compare(linear=tenfold(linear), splines=tenfold(splines), bent=cv)
print(comparison)

figure, (left, right) = plt.subplots(1, 2, figsize=(11, 4), layout="constrained")
cv.plot(left)
comparison.plot(right)
figure.savefig(output / "clinical_comparison.png")
