# %% [markdown]
# # Exercises on resampling
#
# The applied exercises of chapter 5 of *An Introduction to Statistical Learning* (2nd edition),
# and chapter 7's choice of a curve for the Wage data, each beside its solution in R.

# %%
import numpy as np
import pandas as pd

from pyboot import boot, boot_ci, cv_glm, glm, misclassification, rnorm, sample, set_seed
from pyboot.datasets import load

np.set_printoptions(precision=5, linewidth=100, suppress=True)
Default, Weekly, Boston, Wage = map(load, ["Default", "Weekly", "Boston", "Wage"])

# %% [markdown]
# ## 5.5: validation sets for Default
#
# Three splits, without and with `student`, which does not help.
#
# ```r
# error <- function(formula, train) {
#   fit <- glm(formula, binomial, Default[train, ])
#   p <- predict(fit, Default[-train, ], type = "response")
#   mean((p > 0.5) != (Default$default[-train] == "Yes"))
# }
# set.seed(1)
# validation <- replicate(3, {
#   train <- sample(10000, 5000)
#   c(error(default ~ income + balance, train), error(default ~ ., train))
# })
# ```


# %%
def error(formula, train):
    test = Default.drop(train)
    p = glm(formula, Default.iloc[train], "binomial").predict(test, type="response")
    return misclassification(test.default == "Yes", p)


set_seed(1)
splits = [sample(10000, 5000) for _ in range(3)]
validation = [
    [error(f, train) for f in ("default ~ income + balance", "default ~ .")] for train in splits
]
print(pd.DataFrame(validation, columns=["without student", "with student"]))

# %% [markdown]
# ## 5.6: two kinds of standard error for Default
#
# ```r
# usual <- sqrt(diag(vcov(glm(default ~ income + balance, binomial, Default, epsilon = 1e-13))))
# set.seed(1)
# logistic <- boot(Default, function(d, i)
#   coef(glm(default ~ income + balance, binomial, d, subset = i)), 1000)
# ```

# %%
fit = glm("default ~ income + balance", Default, "binomial")
set_seed(1)
usual, logistic = fit.se, boot(Default, fit, 1000)
print(pd.DataFrame({"summary": usual, "bootstrap": logistic.se}))

# %% [markdown]
# ## 5.7: leave-one-out for Weekly
#
# The first week is predicted to go up, and went down. `cv_glm` keeps every such prediction.
#
# ```r
# fit <- glm(Direction ~ Lag1 + Lag2, binomial, Weekly[-1, ])
# first_week <- predict(fit, Weekly[1, ], type = "response")
# wrong <- cv.glm(Weekly, glm(Direction ~ Lag1 + Lag2, binomial, Weekly),
#                 function(y, p) mean(abs(y - p) > 0.5))$delta[1]
# ```

# %%
cv = cv_glm(Weekly, "Direction ~ Lag1 + Lag2", family="binomial", cost="misclassification")
first_week, wrong = cv.predictions[0], cv.delta[0]
print(f"P(Up) in the first week is {first_week:.4f}.", cv, sep="\n\n")

# %% [markdown]
# ## 5.8: a simulated quadratic
#
# Leave-one-out finds the true degree, and gives the same errors under any seed.
#
# ```r
# set.seed(1)
# x <- rnorm(100)
# y <- x - 2 * x^2 + rnorm(100)
# simulated <- data.frame(x, y)
# by_degree <- sapply(1:4, function(d)
#   cv.glm(simulated, glm(y ~ poly(x, d), data = simulated))$delta[1])
# ```

# %%
set_seed(1)
x = rnorm(100)
simulated = pd.DataFrame({"x": x, "y": x - 2 * x**2 + rnorm(100)})
by_degree = np.array([cv_glm(simulated, "y ~ poly(x, d)").delta[0] for d in range(1, 5)])
print(by_degree, glm("y ~ poly(x, 4)", simulated).summary(), sep="\n\n")

# %% [markdown]
# ## 5.9: house values in Boston
#
# The mean has a formula for its standard error. The median and the tenth percentile have none.
#
# ```r
# by_formula <- sd(Boston$medv) / sqrt(506)
# set.seed(1)
# values <- boot(Boston$medv, function(x, i)
#   c(mean(x[i]), median(x[i]), quantile(x[i], 0.1)), 1000)
# limits <- boot.ci(values, type = "norm", index = 1)$normal[2:3]
# ```

# %%
by_formula = Boston.medv.std() / 506**0.5
set_seed(1)
values = boot(Boston, "c(mean(medv), median(medv), quantile(medv, 0.1))", 1000)
limits = boot_ci(values, type="norm", index=0).norm
print(
    values, f"The mean: standard error {by_formula:.4f} by formula, interval {limits}", sep="\n\n"
)

# %% [markdown]
# ## 7.6: polynomials, steps and splines for Wage
#
# Knots and breaks are learned from each training set. R's `cv.glm` can fail on `cut`, so its
# steps are cut beforehand, which gives the same bins while each training set has the whole
# range of ages.
#
# ```r
# ten_fold <- function(formula, data = Wage) {
#   set.seed(1)
#   cv.glm(data, do.call(glm, list(formula, data = data)), K = 10)$delta[1]
# }
# polynomials <- sapply(2:8, function(k) ten_fold(wage ~ poly(age, k)))
# steps <- sapply(2:8, function(k) ten_fold(wage ~ bin, transform(Wage, bin = cut(age, k))))
# natural <- sapply(2:8, function(k) ten_fold(wage ~ ns(age, df = k)))
# cubic <- sapply(2:8, function(k) ten_fold(wage ~ bs(age, df = k + 1)))
# ```


# %%
def ten_fold(formula, k):
    set_seed(1)
    return cv_glm(Wage, formula, 10).delta[0]


terms = ["poly(age, k)", "cut(age, k)", "ns(age, df = k)", "bs(age, df = k + 1)"]
errors = pd.DataFrame(
    {term: {k: ten_fold(f"wage ~ {term}", k) for k in range(2, 9)} for term in terms}
)
polynomials, steps, natural, cubic = errors.T.to_numpy()
print(errors.rename_axis("k").round(1))
