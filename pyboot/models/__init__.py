"""Families, the batched solver, and the `lm` and `glm` fits."""
