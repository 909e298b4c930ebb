"""The response of `train`: numbers, or classes that are held as their codes."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from pyboot.checks import Array, show
from pyboot.data import Factor, Logical, Matrix, Value, as_factor, numeric


@dataclass(frozen=True)
class Outcome:
    """`levels` is empty for numbers.

    A *prediction* is an array whose last axis has the number or the class's code, and then,
    if they were kept, the probabilities of the classes. One that failed is NaN.
    """

    name: str
    y: Array
    levels: tuple[Any, ...] = ()

    @classmethod
    def of(cls, name: str, value: Value, as_classes: bool) -> "Outcome":
        """With `as_classes`, whole numbers are labels too."""
        if isinstance(value, Matrix):
            raise ValueError(f"train needs a response of one column, which {name} is not.")
        if not isinstance(value, Factor | Logical) and not (as_classes and is_whole(value)):
            return cls(name, numeric(value).copy())
        classes = as_factor(value).used()
        classes.check(as_numbers=classes.is_text and len(classes.levels) > 20)
        if len(classes.levels) < 2:
            raise ValueError(f"The response {name} has only the class {show(classes.labels[0])}.")
        return cls(name, classes.codes, plain_levels(classes))

    @property
    def value(self) -> Value:
        return Factor(self.y, self.levels) if self.levels else self.y

    @property
    def width(self) -> int:
        return 1 + len(self.levels)

    def labelled(self, values: Array) -> Any:
        """Numbers as they are, and codes as a categorical."""
        if not self.levels:
            return np.array(values)
        codes = np.nan_to_num(values, nan=-1).astype(np.intp)
        return pd.Categorical.from_codes(codes, self.levels)

    def frame(self, y: Array, predictions: Array) -> pd.DataFrame:
        """caret's table of `pred`, `obs` and any probabilities."""
        columns = {"pred": self.labelled(predictions[:, 0]), "obs": self.labelled(y)}
        probabilities = dict(zip(self.levels, predictions.T[1:], strict=False))
        return pd.concat([pd.DataFrame(columns), pd.DataFrame(probabilities)], axis=1)

    def coded(self, value: Value) -> Array:
        """The response of other rows, in these terms."""
        if not self.levels:
            return numeric(value)
        found = as_factor(value)
        codes = found.with_levels(self.levels).codes
        if (codes < 0).any():
            new = found.labels[found.codes[codes.argmin()]]
            raise ValueError(f"{self.name} has the new class {new!r}.")
        return codes


def is_whole(value: Value) -> bool:
    return not (np.nan_to_num(numeric(value)) % 1).any()


def plain_levels(classes: Factor) -> tuple[Any, ...]:
    """The levels, with whole numbers as integers again."""
    levels = classes.levels
    return tuple(int(v) if isinstance(v, float) and v.is_integer() else v for v in levels)


def with_choice(probabilities: Array) -> Array:
    """The prediction of the likeliest class, from each class's probability."""
    return np.concatenate([probabilities.argmax(axis=-1)[..., None], probabilities], axis=-1)
