"""R's answers, as tests/r/record.R recorded them."""

import json
from pathlib import Path

import numpy as np


def answers(topic):
    return json.loads((Path(__file__).parent / "r" / f"{topic}.json").read_text())


def flat(value):
    """Nested lists and arrays as one vector, like R's unlist()."""
    if isinstance(value, list | tuple) and value:
        return np.concatenate([flat(part) for part in value])
    return np.asarray(value, dtype=float).ravel()


def agree(got, want, rtol=1e-8, atol=1e-12):
    np.testing.assert_allclose(flat(got), flat(want), rtol=rtol, atol=atol, strict=True)
