"""Runs a user's Python function once for a whole block, on stand-ins for its arguments.

`blocks` drives it. `screening` copies the function, so that it can reach nothing else.
`standins` turn each operation into an `Operation` (`trace`), and look up its twin in `vocabulary`.
Twins read their arguments with `operands`, and judge their errors with `rounding`.
"""
