"""R's `poly`, of one variable or several."""

import math
from dataclasses import dataclass

import numpy as np

from pyboot.checks import Array
from pyboot.data import Matrix, Value, numeric
from pyboot.language.transforms import Learned, Reach, column_count, flag, known, numbered

_MAX_VARIABLES = 100


@dataclass
class _Orthogonal:
    """Orthonormal polynomials by their three-term recurrence (Forsythe 1957)."""

    centre: float
    shifts: list[float]
    norms: list[float]

    @classmethod
    def learn(cls, x: Array, degree: int) -> "_Orthogonal":
        distinct = 1 + np.count_nonzero(np.diff(np.sort(x)))
        if degree >= distinct:
            raise ValueError(f"degree {degree} needs more than the {distinct} distinct values.")
        learned = cls(x.mean(), [], [np.sqrt(len(x))])
        x = x - learned.centre
        before, current = np.zeros_like(x), np.full_like(x, 1 / learned.norms[0])
        for _ in range(degree):
            following = x * current - learned.norms[-1] * before
            learned.shifts.append(float(following @ current))
            following -= learned.shifts[-1] * current
            learned.norms.append(float(following @ following) ** 0.5)
            before, current = current, following / learned.norms[-1]
        return learned

    def columns(self, x: Array) -> list[Array]:
        x = x - self.centre
        found = [np.zeros_like(x), np.full_like(x, 1 / self.norms[0])]
        for shift, norm, next_norm in zip(self.shifts, self.norms, self.norms[1:], strict=False):
            found.append(((x - shift) * found[-1] - norm * found[-2]) / next_norm)
        return found[2:]


@dataclass
class _Polynomial(Learned):
    degree: int
    bases: list[_Orthogonal | None]

    def __post_init__(self) -> None:
        self.reach = Reach.BASIS if self.bases[0] else Reach.NOTHING

    def __call__(self, *args: Value) -> Value:
        tables = [
            basis.columns(x) if basis else [x**power for power in range(1, self.degree + 1)]
            for basis, x in zip(self.bases, _variables(args), strict=False)
        ]
        if len(tables) == 1:
            return numbered(np.array(tables[0]).T)
        powers = _powers(len(tables), self.degree)[1:]
        columns = [
            np.prod([table[k - 1] for table, k in zip(tables, row, strict=True) if k], axis=0)
            for row in powers
        ]
        return Matrix(np.array(columns).T, tuple(".".join(map(str, row)) for row in powers))


def _powers(count: int, degree: int) -> list[tuple[int, ...]]:
    """The exponents of `count` variables that sum to `degree` or less, the first fastest."""
    if count == 0:
        return [()]
    return [(*row, k) for k in range(degree + 1) for row in _powers(count - 1, degree - k)]


def _variables(args: tuple[Value, ...]) -> list[Array]:
    found = (arg.values.T if isinstance(arg, Matrix) else [numeric(arg)] for arg in args)
    return [x for part in found for x in part if x.ndim]


def poly(*args: Value, degree: Value = 1, raw: bool = False) -> Learned:
    variables = _variables(args)
    if not 0 < len(variables) <= _MAX_VARIABLES:
        raise TypeError(f"poly needs from 1 to {_MAX_VARIABLES} columns, not {len(variables)}.")
    settings = [arg for arg in args if not isinstance(arg, Matrix) and not numeric(arg).ndim]
    if len(settings) > 1:
        raise TypeError("name the arguments after the degree, as in poly(x, 2, raw = TRUE).")
    rows = len(variables[0])
    degree = column_count("degree", settings[0] if settings else degree, rows)
    column_count("the number of columns", math.comb(len(variables) + degree, degree) - 1, rows)
    if flag("raw", raw):
        return _Polynomial(degree, [None] * len(variables))
    return _Polynomial(degree, [_Orthogonal.learn(known(x), degree) for x in variables])
