"""Confidence intervals and the p-values that invert them."""
