"""Cross-validation: plans of splits, costs, `cv_glm`, and `train` with its learners."""
