"""Confidence intervals and p-values.

`limits` has the formulas, `terms` applies them to one term's replicates, and `options` supplies
what only a result has. The schemes import their own tests from here, so this file imports nothing.
"""
