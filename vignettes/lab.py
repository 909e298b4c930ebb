# %% [markdown]
# # Cross-validation and the bootstrap
#
# The resampling lab of *An Introduction to Statistical Learning* (James, Witten, Hastie and
# Tibshirani, 2nd edition, section 5.3). Each step stands beside its R original, and prints
# R's numbers.

# %%
import numpy as np

from pyboot import boot, boot_ci, cv_glm, glm, lm, sample, set_seed
from pyboot.datasets import load

np.set_printoptions(precision=5, floatmode="fixed", linewidth=100)
Auto, Portfolio = load("Auto"), load("Portfolio")

# %% [markdown]
# ## The validation set approach
#
# Fit on a random half of the cars and test on the other half. Positions count from 0, and a
# formula sees the caller's `d`.
#
# ```r
# validate <- function(seed) {
#   set.seed(seed)
#   train <- sample(392, 196)
#   sapply(1:3, function(d) {
#     fit <- lm(mpg ~ poly(horsepower, d), data = Auto, subset = train)
#     mean((Auto$mpg - predict(fit, Auto))[-train]^2)
#   })
# }
# (first_split <- validate(1))
# (second_split <- validate(2))
# ```


# %%
def validate(seed):
    set_seed(seed)
    train = sample(392, 196)
    fits = [lm("mpg ~ poly(horsepower, d)", Auto, subset=train) for d in (1, 2, 3)]
    return np.array([((Auto.mpg - fit.predict(Auto)).drop(train) ** 2).mean() for fit in fits])


first_split, second_split = validate(1), validate(2)
print("Validation errors, degrees 1 to 3:", first_split)
print("On another split:", second_split)

# %% [markdown]
# ## Leave-one-out cross-validation
#
# The two deltas are the raw estimate and one adjusted for the smaller training sets.
#
# ```r
# library(boot)
# (deltas <- cv.glm(Auto, glm(mpg ~ horsepower, data = Auto))$delta)
# (loocv <- sapply(1:10, function(d)
#   cv.glm(Auto, glm(mpg ~ poly(horsepower, d), data = Auto))$delta[1]))
# ```

# %%
deltas = cv_glm(Auto, glm("mpg ~ horsepower", Auto)).delta
loocv = np.array([cv_glm(Auto, "mpg ~ poly(horsepower, d)").delta[0] for d in range(1, 11)])
print("\nLeave-one-out deltas:", deltas)
print("Degrees 1 to 10:", loocv)

# %% [markdown]
# ## k-fold cross-validation
#
# ```r
# set.seed(17)
# (ten_fold <- sapply(1:10, function(d)
#   cv.glm(Auto, glm(mpg ~ poly(horsepower, d), data = Auto), K = 10)$delta[1]))
# ```

# %%
set_seed(17)
ten_fold = np.array([cv_glm(Auto, "mpg ~ poly(horsepower, d)", 10).delta[0] for d in range(1, 11)])
print("10-fold:        ", ten_fold)

# %% [markdown]
# ## The accuracy of a statistic
#
# Alpha is the share of money in X that makes a portfolio of X and Y vary least.
#
# ```r
# alpha.fn <- function(data, index) {
#   X <- data$X[index]
#   Y <- data$Y[index]
#   (var(Y) - cov(X, Y)) / (var(X) + var(Y) - 2 * cov(X, Y))
# }
# (alpha <- alpha.fn(Portfolio, 1:100))
# set.seed(7)
# (resampled <- alpha.fn(Portfolio, sample(100, 100, replace = TRUE)))
# (portfolio <- boot(Portfolio, alpha.fn, R = 1000))
# ```


# %%
def alpha_fn(data, index):
    X, Y = data.X.to_numpy()[index], data.Y.to_numpy()[index]
    c = np.cov(X, Y)
    return (c[1, 1] - c[0, 1]) / (c[0, 0] + c[1, 1] - 2 * c[0, 1])


alpha = alpha_fn(Portfolio, np.arange(100))
set_seed(7)
resampled = alpha_fn(Portfolio, sample(100, 100, replace=True))
portfolio = boot(Portfolio, alpha_fn, R=1000)
print(f"\nAlpha is {alpha:.7f}, and {resampled:.7f} in one resample.", portfolio, sep="\n\n")

# %% [markdown]
# R's own expression needs no function at all.
#
# ```r
# set.seed(7)
# (again <- boot(Portfolio, alpha.fn, R = 1000))
# boot.ci(again, type = c("norm", "perc", "bca"))
# ```

# %%
set_seed(7)
again = boot(Portfolio, "c(alpha = (var(Y) - cov(X, Y)) / (var(X) + var(Y) - 2 * cov(X, Y)))", 1000)
print("", again, boot_ci(again, type=["norm", "perc", "bca"]), sep="\n\n")

# %% [markdown]
# ## The accuracy of a regression
#
# A formula as the statistic gives its coefficients. The bootstrap's standard errors are larger
# than the summary's, which assume that the line is right.
#
# ```r
# boot.fn <- function(data, index) coef(lm(mpg ~ horsepower, data = data, subset = index))
# set.seed(1)
# (two_fits <- replicate(2, boot.fn(Auto, sample(392, 392, replace = TRUE))))
# (line <- boot(Auto, boot.fn, 1000))
# summary(lm(mpg ~ horsepower, data = Auto))
# ```

# %%
set_seed(1)
two_fits = [lm("mpg ~ horsepower", Auto, subset=sample(392, 392, True)).coef for _ in range(2)]
line = boot(Auto, "mpg ~ horsepower", 1000)
print("", np.array(two_fits), line, lm("mpg ~ horsepower", Auto).summary(), sep="\n\n")

# %% [markdown]
# The quadratic fits better, and the two kinds of standard error come closer.
#
# ```r
# boot.fn <- function(data, index)
#   coef(lm(mpg ~ horsepower + I(horsepower^2), data = data, subset = index))
# set.seed(1)
# (quadratic <- boot(Auto, boot.fn, 1000))
# summary(lm(mpg ~ horsepower + I(horsepower^2), data = Auto))
# ```

# %%
set_seed(1)
fit = lm("mpg ~ horsepower + I(horsepower^2)", Auto)
quadratic = boot(Auto, fit, 1000)
print("", quadratic, fit.summary(), sep="\n\n")
