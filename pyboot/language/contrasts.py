"""The columns that stand for a factor's levels, under R's contrasts or patsy's."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from pyboot.checks import Array, show
from pyboot.data import Matrix, Value, label

# A row for each level, or None for plain dummies; then the suffixes of the columns' names.
Coded = tuple[Array | None, tuple[str, ...]]


@dataclass(frozen=True)
class RContrast:
    kind: str

    def __call__(self, n: Value) -> "RContrast":
        """R also spells it with the number of levels, as in `contr.sum(3)`."""
        return self

    def code(self, levels: Sequence[Any], full: bool) -> Coded:
        k = len(levels)
        if full or k == 1 or self.kind == "treatment":
            return None, tuple(map(label, levels[not full :]))
        if self.kind == "poly":
            return _trends(k), (".L", ".Q", ".C", *(f"^{j}" for j in range(4, k)))[: k - 1]
        matrix = _sum(k) if self.kind == "sum" else _helmert(k)
        return matrix, tuple(map(str, range(1, k)))


def _sum(k: int) -> Array:
    return np.vstack([np.eye(k - 1), -np.ones(k - 1)])


def _helmert(k: int) -> Array:
    return (np.diag(np.arange(k)) - np.triu(np.ones((k, k)), 1))[:, 1:]


def _trends(k: int) -> Array:
    """Orthonormal polynomials on k even points, from their Jacobi matrix (Golub and Welsch 1969).

    The recurrence itself loses every digit by about 50 levels.
    """
    j = np.arange(1.0, k)
    vectors = np.linalg.eigh(np.diag(j * np.sqrt((k * k - j * j) / (4 * j * j - 1)), -1))[1]
    return (vectors * np.sign(vectors[0]))[1:].T


R_CONTRASTS = {f"contr.{kind}": RContrast(kind) for kind in ("treatment", "sum", "helmert", "poly")}
# What a factor gets when the formula itself orders it.
TRENDS = R_CONTRASTS["contr.poly"]


@dataclass(frozen=True)
class PatsyContrast:
    """One of patsy's coding objects, taken apart because they refuse to be pickled."""

    kind: type
    state: dict[str, Any]

    def code(self, levels: Sequence[Any], full: bool) -> Coded:
        from patsy.contrasts import code_contrast_matrix

        contrast: Any = object.__new__(self.kind)
        vars(contrast).update(self.state)
        # patsy looks a reference up among the levels, and names the columns after them.
        plain = [int(x) if isinstance(x, float) and x.is_integer() else x for x in levels]
        coded = code_contrast_matrix(full, plain, contrast)
        if len(coded.matrix) != len(levels):
            raise ValueError(
                f"A contrast has {len(coded.matrix)} rows, but its factor has the "
                f"{len(levels)} levels {show(plain)}."
            )
        return coded.matrix, tuple(coded.column_suffixes)


def contrast_of(given: Any) -> RContrast | PatsyContrast:
    """The second argument of `C`: a contrast, its class, or a matrix."""
    if isinstance(given, str) and given in R_CONTRASTS:
        return R_CONTRASTS[given]
    if isinstance(given, RContrast | PatsyContrast):
        return given
    import patsy

    if isinstance(given, Matrix | np.ndarray):
        matrix = given.values if isinstance(given, Matrix) else given[:, None]
        given = patsy.ContrastMatrix(matrix, [f"[custom{j}]" for j in range(matrix.shape[1])])
    given = given() if isinstance(given, type) else given
    if not (hasattr(given, "code_with_intercept") or isinstance(given, patsy.ContrastMatrix)):
        raise TypeError(f"expected a contrast such as contr.sum or Sum, not {show(given)}.")
    return PatsyContrast(type(given), dict(vars(given)))
