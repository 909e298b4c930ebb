"""The forms of a statistic: a function, an expression, and a model's coefficients."""
