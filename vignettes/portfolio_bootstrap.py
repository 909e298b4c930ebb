# %% [markdown]
# # What the bootstrap imitates
#
# Two assets have returns X and Y. The share of X that gives the least variance is
# alpha = (var Y - cov) / (var X + var Y - 2 cov). With variances 1 and 1.25 and covariance 0.5,
# alpha is 0.6. How well do 100 observations estimate it?

# %%
from pathlib import Path
from statistics import NormalDist

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

from pyboot import boot, boot_ci, mvrnorm, set_seed

output = Path("output")
output.mkdir(exist_ok=True)


def returns():
    return mvrnorm(100, [0, 0], [[1, 0.5], [0.5, 1.25]])


def alpha(sample):
    (var_x, cov), (_, var_y) = np.cov(sample.T)
    return (var_y - cov) / (var_x + var_y - 2 * cov)


# %% [markdown]
# In a simulation we can draw 1,000 fresh samples. In practice there is one, and the bootstrap
# draws from it instead.

# %%
set_seed(1)
simulated = np.array([alpha(returns()) for _ in range(1000)])
data = pd.DataFrame(returns(), columns=["X", "Y"])
b = boot(data, "(var(Y) - cov(X, Y)) / (var(X) + var(Y) - 2 * cov(X, Y))", R=1000)
print(f"Simulation: mean {simulated.mean():.3f}, standard deviation {simulated.std(ddof=1):.3f}")
print(b)

# %% [markdown]
# The spreads are alike. The centres need not be: the replicates gather round the one sample's
# estimate, and not round the truth.

# %%
estimates = {"1,000 samples": simulated, "One sample's bootstrap": np.ravel(b.t)}
figure, axes = plt.subplots(1, 3, figsize=(12, 4), layout="constrained")
axes[1].sharey(axes[0])
bins = np.histogram_bin_edges(list(estimates.values()), 25)
for ax, (title, values), colour in zip(axes, estimates.items(), ["C1", "C0"], strict=False):
    ax.hist(values, bins, color=colour, edgecolor="white")
    ax.axvline(0.6, color="C3", label="true alpha")
    ax.set(title=title, xlabel="alpha", ylabel="count")
    ax.legend()
axes[2].boxplot(list(estimates.values()), tick_labels=list(estimates))
axes[2].axhline(0.6, color="C3")
axes[2].set_ylabel("alpha")
figure.savefig(output / "portfolio_alpha.png")

# %% [markdown]
# ## An interval for the correlation
#
# Fisher's z assumes normal data, and the BCa interval does not. These data are normal, so the
# two should be close.

# %%
correlation = boot(data, "cor(X, Y)", R=10_000)
r = data.X.corr(data.Y)
margin = NormalDist().inv_cdf(0.975) / np.sqrt(len(data) - 3)
intervals = pd.DataFrame(
    [list(boot_ci(correlation, type="bca").bca), np.tanh(np.arctanh(r) + np.r_[-margin, margin])],
    index=["BCa", "Fisher's z"],
    columns=["lower", "upper"],
)
print(intervals.round(3))

figure, ax = plt.subplots(figsize=(6.4, 2.4), layout="constrained")
ax.hlines(intervals.index, intervals.lower, intervals.upper, linewidth=3)
ax.plot([r, r], intervals.index, "ko", label="estimate")
ax.axvline(0.5 / np.sqrt(1.25), color="C3", label="true correlation")
ax.set(title="95% intervals", xlabel="correlation", ylim=(-0.6, 1.6))
ax.legend(loc="center left", fontsize="small")
figure.savefig(output / "portfolio_correlation.png")
