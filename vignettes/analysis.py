# %% [markdown]
# # From data to the tables of a report
#
# Who has no health insurance, and what does college add to wages? Five answers from a survey of
# 3,000 men, each beside its R original and with R's numbers. Tables and figures go to `output/`.
#
# ```r
# men <- transform(Wage,
#   uninsured = as.numeric(health_ins == "2. No"),
#   college = as.numeric(education %in% c("4. College Grad", "5. Advanced Degree")),
#   office = as.numeric(jobclass == "2. Information"))
# limits <- function(b, type, j, ...) tail(c(boot.ci(b, type = type, index = j, ...)[[4]]), 2)
# ```

# %%
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

from pyboot import boot, boot_ci, envelope, lm, set_seed
from pyboot.datasets import load

Wage, output = load("Wage"), Path("output")
men = Wage.assign(
    uninsured=1 * (Wage.health_ins == "2. No"),
    college=1 * Wage.education.isin(["4. College Grad", "5. Advanced Degree"]),
    office=1 * (Wage.jobclass == "2. Information"),
)
output.mkdir(exist_ok=True)
tables = {}

# %% [markdown]
# ## Odds ratios
#
# `hinv=np.exp` turns the table of a logistic model into one of odds ratios, tested against 1.
#
# ```r
# model <- uninsured ~ college + office + I(age / 10)
# refit <- function(d, i) glm(model, binomial, d[i, ], epsilon = 1e-12)
# set.seed(1)
# logistic <- boot(men, function(d, i) coef(refit(d, i)), 999)
# odds_ratios <- exp(cbind(logistic$t0[-1], t(sapply(2:4, limits, b = logistic, type = "perc"))))
# ```

# %%
set_seed(1)
logistic = boot(men, "uninsured ~ college + office + I(age / 10)", 999, family="binomial")
odds = logistic.summary(hinv=np.exp, index=[1, 2, 3])
tables["Odds ratios of having no insurance"] = odds
odds_ratios = odds.to_frame()[["estimate", "lower", "upper"]].T
print(odds)

ax = boot_ci(logistic, type="perc", index=[1, 2, 3], hinv=np.exp).plot()
ax.set(xlabel="odds ratio of having no insurance", xlim=(0.4, 1.05))
ax.figure.savefig(output / "odds_ratios.png")

# %% [markdown]
# ## A risk difference, by standardisation
#
# An odds ratio is no ratio of risks. Predict each man's risk with a degree and without one, and
# average over the men. `f=` is a function of each refitted model, as in car's `Boot`. The men over
# whom it averages stay the same, so the difference is that for this sample.
#
# ```r
# risk <- function(fit, degree) mean(predict(fit, transform(men, college = degree), "response"))
# set.seed(2)
# risks <- boot(men, function(d, i) { fit <- refit(d, i); c(risk(fit, 1), risk(fit, 0)) }, 999)
# gap <- boot.ci(risks, type = "perc", t0 = -diff(risks$t0), t = risks$t[, 1] - risks$t[, 2])
# risk_difference <- c(gap$t0, gap$percent[4:5])
# ```

# %%
graduates, others = men.assign(college=1), men.assign(college=0)


def standardised(fit):
    return {
        "degree": fit.predict(graduates, type="response").mean(),
        "none": fit.predict(others, type="response").mean(),
    }


set_seed(2)
risks = boot(
    men, "uninsured ~ college + office + I(age / 10)", 999, family="binomial", f=standardised
)
gap = risks.derive("c(difference = degree - none)").summary()
tables["The risk of having no insurance, with a degree less without"] = gap
risk_difference = gap.to_frame()[["estimate", "lower", "upper"]]
print(gap)

# %% [markdown]
# ## A mediation effect
#
# How much of what college adds to wages comes by way of office jobs? That is a product of two
# models' coefficients. `derive` makes it from the replicates, with no more fitting. A product
# is skewed, so its interval is BCa.
#
# ```r
# paths <- function(d, i) {
#   pay <- coef(lm(wage ~ college + office + age, d[i, ]))
#   indirect <- coef(lm(office ~ college + age, d[i, ]))[["college"]] * pay[["office"]]
#   c(indirect, indirect / (indirect + pay[["college"]]))
# }
# set.seed(3)
# effects <- boot(men, paths, 999)
# bca <- function(j) limits(effects, "bca", j, L = empinf(effects, index = j, type = "jack"))
# mediation <- cbind(effects$t0, rbind(bca(1), bca(2)))
# ```


# %%
def paths(d, i):
    job = lm("office ~ college + age", d.iloc[i]).coef
    pay = lm("wage ~ college + office + age", d.iloc[i]).coef
    return {"a": job["college"], "b": pay["office"], "direct": pay["college"]}


set_seed(3)
effects = boot(men, paths, 999).derive("c(indirect = a * b, share = a * b / (a * b + direct))")
mediated = effects.summary(type="bca")
tables["What college adds to wages through office jobs (thousands of dollars)"] = mediated
mediation = mediated.to_frame()[["estimate", "lower", "upper"]].T
print(mediated)

# %% [markdown]
# ## A band of predictions
#
# The pointwise band holds the truth at each age, and the overall band at all ages at once.
#
# ```r
# grid <- data.frame(age = seq(25, 70, 5), college = 1)
# curve <- function(d, i) predict(lm(wage ~ ns(age, df = 4) + college, d, subset = i), grid)
# set.seed(4)
# bands <- envelope(boot(men, curve, 999))
# lower_band <- bands$overall[2, ]
# upper_band <- bands$overall[1, ]
# ```

# %%
grid = pd.DataFrame({"age": np.arange(25, 71, 5), "college": 1})
set_seed(4)
band = envelope(boot(men, "wage ~ ns(age, df = 4) + college", 999).predict(grid))
lower_band, upper_band = band.overall.lower, band.overall.upper

ax = band.plot(grid.age)
ax.set(xlabel="age", ylabel="a graduate's wage (thousands of dollars)")
ax.figure.savefig(output / "wage_by_age.png")

# %% [markdown]
# ## A test on few clusters
#
# Do graduates gain more from an office job than others do? Men who were surveyed in one year share
# its labour market, and there are only seven years. The wild bootstrap-t holds its level on so
# few clusters. It tries all 128 patterns of signs, so no seed matters.
#
# ```r
# t_value <- function(y) {
#   fit <- lm(y ~ college * office + age, men)
#   coef(fit)[[5]] / sqrt(sandwich::vcovJK(fit, men$year, center = "estimate")[5, 5])
# }
# null <- lm(wage ~ college + office + age, men)
# signs <- as.matrix(expand.grid(rep(list(c(-1, 1)), 7)))
# flipped <- apply(signs, 1, function(v) t_value(fitted(null) + resid(null) * v[men$year - 2002]))
# wild_p <- mean(abs(flipped) >= abs(t_value(men$wage)) - 1e-9)
# ```

# %%
by_year = boot(men, "wage ~ college * office + age", 999, sim="wild", cluster="year", rng=5)
wild = by_year.summary(index="college:office")
tables["What an office job adds for graduates beyond others (thousands of dollars)"] = wild
wild_p = wild.to_frame().p_value
print(wild)

# %% [markdown]
# ## The finished tables

# %%
parts = [
    f"<h2>{title}</h2>{table.to_frame().to_html(index=False, border=0, float_format='%.3f')}"
    for title, table in tables.items()
]
(output / "analysis.html").write_text("\n".join(["<!doctype html>", *parts]), encoding="utf-8")
plt.close("all")
