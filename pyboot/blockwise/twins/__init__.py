"""The blockwise twins of NumPy's, pandas' and other libraries' operations.

A twin takes the `Operation` and then the real call's arguments, with `Traced` for those that vary.
It returns the result's value for the block. An argument that it does not name means the plain loop.
"""

from pyboot.blockwise.twins import (  # noqa: F401  (each enters its twins in the table)
    correlations,
    elementwise,
    fixed_arguments,
    groups,
    linear_algebra,
    metrics,
    models,
    ordering,
    picking,
    query,
    recipes,
    regression,
    scikit_learn,
    scipy_stats,
    shapes,
    statsmodels_fits,
    summaries,
    tallies,
)
