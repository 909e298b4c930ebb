"""Pickling what holds a user's lambdas and local functions."""

import pickle
from dataclasses import dataclass, fields
from typing import Any

import cloudpickle


@dataclass(frozen=True)
class Portable:
    """A stand-in that pickles as its value, even if that holds a lambda or a local function."""

    value: Any

    def __reduce__(self) -> tuple[Any, ...]:
        return pickle.loads, (cloudpickle.dumps(self.value),)


def reduced(result: Any) -> tuple[Any, ...]:
    """The `__reduce__` of a dataclass that may hold such functions anywhere."""
    state = {field.name: getattr(result, field.name) for field in fields(result) if field.init}
    return _restored, (type(result), Portable(state))


def _restored(kind: type, state: dict[str, Any]) -> Any:
    return kind(**state)
