"""`train` and `confusion_matrix`. No other package imports from this one.

A call reads its `inputs`, lays out the `grid` of candidates, and has one of the `learners` fit
them on every split. `tuning` scores and chooses, `final_model` refits, and `result` reports.
"""
