# %% [markdown]
# # A scripted report
#
# What does education add to wages? This script writes `output/report.html`, one file with its
# tables and figures. Results bring their own HTML, and `to_frame()` leads to pandas' writers.

# %%
import base64
import io
from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

from pyboot import boot, boot_ci, boot_pval, cv_glm, envelope, lm
from pyboot.datasets import describe, load

Wage, SEED = load("Wage"), 2024
parts = ["<h1>Wages, age and education</h1>", f"<p>Data: {describe('Wage').source}</p>"]


def add_figure(ax, description):
    buffer = io.BytesIO()
    ax.figure.savefig(buffer, format="png", dpi=110)
    encoded = base64.b64encode(buffer.getvalue()).decode()
    parts.append(f'<img alt="{description}" src="data:image/png;base64,{encoded}">')


# %% [markdown]
# ## Choose a curve for age
#
# The same `rng` gives every candidate the same folds.

# %%
candidates = [f"wage ~ {age} + education" for age in ("age", "poly(age, 2)", "ns(age, df = 4)")]
errors = pd.concat([cv_glm(Wage, formula, 10, rng=SEED).to_frame() for formula in candidates])
best = candidates[errors.delta.argmin()]
parts += [
    "<h2>The model</h2><p>Mean squared error by 10-fold cross-validation.</p>",
    errors[["formula", "delta", "se"]].to_html(index=False, border=0, float_format="{:.1f}".format),
]

# %% [markdown]
# ## Intervals for its coefficients

# %%
b = boot(Wage, best, 4999, rng=SEED)
levels = [name for name in b.names if name.startswith("education")]
intervals = boot_ci(b, type="bca", index=levels)
table = intervals.to_frame().assign(p=boot_pval(b, type="bca", index=levels).to_numpy())
parts += [
    "<h2>What education adds</h2><p>In thousands of dollars, against no high school diploma.</p>",
    table.drop(columns=["type", "conf"]).to_html(
        index=False, border=0, formatters={"p": "{:.4f}".format}, float_format="{:.1f}".format
    ),
]
add_figure(intervals.plot(), "BCa intervals for the levels of education")

# %% [markdown]
# ## A band for the curve
#
# Any function can be the statistic. This one predicts a college graduate's wage at each age.

# %%
grid = pd.DataFrame({"age": np.arange(22, 76), "education": "4. College Grad"})
curves = boot(Wage, lambda d, i: lm(best, d, subset=i).predict(grid), 999, rng=SEED)
ax = envelope(curves).plot(grid.age)
ax.set(xlabel="age", ylabel="wage (thousands of dollars)")
parts.append("<h2>A college graduate's wage by age</h2>")
add_figure(ax, "Predicted wage by age, with pointwise and overall bands")
parts += ["<h2>Details</h2>", b._repr_html_()]

# %%
STYLE = """body {font-family: sans-serif; max-width: 56em; margin: 2em auto}
table {border-collapse: collapse} td, th {padding: 0.2em 0.8em; text-align: right}
thead {border-bottom: 1px solid} img {max-width: 100%}"""
page = Path("output/report.html")
page.parent.mkdir(exist_ok=True)
head = f'<!doctype html><meta charset="utf-8"><title>Wages</title><style>{STYLE}</style>'
page.write_text("\n".join([head, *parts]), encoding="utf-8")
plt.close("all")
print(table, f"Wrote {page}", sep="\n\n")
