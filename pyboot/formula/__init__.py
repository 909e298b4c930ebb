"""R's dialect of formulas and expressions, and the checks on a data frame."""
