"""The terms of a statsmodels fit: whether the data are its rows, and what they learn from rows."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from pyboot.checks import Array
from pyboot.data import Table

_SAME = 1e-10  # columns that differ by less than this share of their size differ by rounding
_FIT_AGAIN = "Fit it to the data, or pass the frame that it was fitted to, in the same order."


@dataclass(frozen=True)
class PatsyTerms:
    """patsy's terms in a form that pickles: each factor's code, and the variables that it sees.

    `learned` are the factors with one of patsy's stateful transforms, such as `standardize(x)`.
    `is_rowwise` says that otherwise a row's values depend on no other row.
    """

    codes: list[list[str]]
    variables: dict[str, Any]
    columns: list[str]
    frame: pd.DataFrame
    learned: list[str]
    is_rowwise: bool

    def relearned(self, rows: Array) -> Array:
        """The design of all the model's rows, with terms that have learned from `rows` alone."""
        import patsy

        terms = [patsy.Term(map(patsy.EvalFactor, codes)) for codes in self.codes]
        environment = patsy.EvalEnvironment([self.variables])
        training = self.frame.iloc[rows]
        try:
            (info,) = patsy.design_matrix_builders([terms], lambda: iter([training]), environment)
            return _matrix(info, self.frame)[:, [info.column_name_indexes[c] for c in self.columns]]
        except (patsy.PatsyError, KeyError) as error:
            raise ValueError(
                f"patsy cannot code the held-out rows as it did the training rows: {error}"
            ) from error


def terms_of(theirs: Any, table: Table, positions: Array) -> PatsyTerms | None:
    """The terms of a model whose rows are at `positions` in `table`. None if not patsy's."""
    import patsy

    frame = _same_columns(theirs, table)
    # statsmodels 0.15 renamed it.
    info = getattr(theirs.data, "model_spec", None) or getattr(theirs.data, "design_info", None)
    if not isinstance(info, patsy.DesignInfo):
        return None
    exog = np.asarray(theirs.data.exog)
    # The fit keeps no copy of its frame, which may since have been sorted or edited in place.
    if not _gives(info, frame, positions, exog):
        raise ValueError(f"The data have changed since the statsmodels fit was made. {_FIT_AGAIN}")
    states = {factor.code: found.state for factor, found in info.factor_infos.items()}
    spaces = [space for state in states.values() for space in state["eval_env"]._namespaces]
    frame, half = frame.iloc[positions], len(positions) // 2
    parts = slice(half), slice(half, None), slice(1), slice(-1, None)
    return PatsyTerms(
        codes=[[factor.code for factor in term.factors] for term in info.terms],
        variables={name: value for space in spaces for name, value in space.items()},
        columns=info.column_names,
        frame=frame,
        learned=[code for code, state in states.items() if state["transforms"]],
        is_rowwise=all(_gives(info, frame.iloc[part], slice(None), exog[part]) for part in parts),
    )


def _same_columns(theirs: Any, table: Table) -> pd.DataFrame:
    """The columns that the formula may use, once the table is known to have the same."""
    fitted = Table.of_frame(theirs.data.frame)
    if len(fitted) != len(table):
        raise ValueError(
            f"The statsmodels fit was made on {len(fitted):,} rows, but the data have "
            f"{len(table):,}. {_FIT_AGAIN}"
        )
    names = [name for name in fitted.names if name in theirs.formula]
    for name in filter(table.__contains__, names):
        ours, other = (each.series(name).astype(object).to_numpy() for each in (table, fitted))
        known = ~pd.isna(ours)
        if (known == pd.isna(other)).any() or (ours[known] != other[known]).any():
            raise ValueError(f"The statsmodels fit was made on another {name}. {_FIT_AGAIN}")
    return fitted.data.loc[:, fitted.data.columns.isin(names)].copy()


def _matrix(info: Any, frame: pd.DataFrame) -> Array:
    """A row for each row of the frame, with NaN in those that are incomplete."""
    import patsy

    frame = frame.reset_index(drop=True)
    with np.errstate(all="ignore"):
        (found,) = patsy.build_design_matrices([info], frame, return_type="dataframe")
    return np.asarray(found.reindex(frame.index))


def _gives(info: Any, frame: pd.DataFrame, rows: Array | slice, exog: Array) -> bool:
    """Whether these rows of the frame have the design `exog`."""
    import patsy

    try:
        found = _matrix(info, frame)[rows]
    except patsy.PatsyError:
        return False
    return bool((abs(found - exog) <= _SAME * abs(exog).max(axis=0, initial=0)).all())
