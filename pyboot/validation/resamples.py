"""The plan that a `train_control` makes for some rows, and the seeds of the fits on it."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from pyboot.checks import Array, plural
from pyboot.formula.groups import members, strata_of_groups
from pyboot.formula.values import Factor, Value, as_factor, numeric
from pyboot.random import NumpySource, RStream, Source
from pyboot.validation.control import TrainControl
from pyboot.validation.given_folds import given_plan, is_splitter
from pyboot.validation.partitions import draw_folds, draw_partitions
from pyboot.validation.plans import Plan, check_size, from_labels, from_splits, leave_one_out

_LARGEST_INTEGER = 2**31 - 1
_CARETS_SEEDS = 10**6


@dataclass(frozen=True)
class Rows:
    """What is split: the `positions` of the complete rows of `frame`, with their response."""

    frame: pd.DataFrame
    positions: Array
    y: Value
    strata: Factor | None = None
    groups: Factor | None = None

    def __len__(self) -> int:
        return len(self.positions)

    @property
    def units(self) -> int:
        return len(self if self.groups is None else self.groups.levels)

    @property
    def unit_classes(self) -> Value:
        """What is spread evenly over the splits: a value for each row, or for each group."""
        if self.groups is None:
            return self.y if self.strata is None else self.strata
        if self.strata is None:
            return as_factor(np.zeros(self.units))
        return replace(self.strata, codes=strata_of_groups(self.strata, self.groups, "group"))


@dataclass(frozen=True)
class Resamples:
    """`usable` marks the splits that were drawn, of which `plan` has those that hold rows out."""

    plan: Plan
    usable: Array
    is_pooled: bool = False

    @property
    def notes(self) -> tuple[str, ...]:
        lost = int((~self.usable).sum())
        return (f"Left out {plural(lost, 'resample')} that held out no row.",) if lost else ()

    @property
    def names(self) -> list[str]:
        """caret's names, which count from 1."""
        plan = self.plan
        if plan.repeats == len(plan):
            return _numbered("Resample", np.flatnonzero(self.usable))
        folds = _numbered("Fold", np.arange(len(plan)) - np.searchsorted(plan.repeat, plan.repeat))
        if plan.repeats == 1:
            return folds
        return list(map(".".join, zip(folds, _numbered("Rep", plan.repeat), strict=True)))


def _numbered(prefix: str, positions: Array) -> list[str]:
    width = len(str(positions.max() + 1))
    return [f"{prefix}{position + 1:0{width}}" for position in positions.tolist()]


def draw_resamples(control: TrainControl, rows: Rows, source: Source) -> Resamples:
    _refuse_unused(control, rows)
    if isinstance(source, RStream):
        source = RStream(int(source.indices(_LARGEST_INTEGER, 1)[0]) + 1, source.sample_kind)
    if control.method in ("boot", "LGOCV") and not control.is_given:
        return _draw_training_sets(control, rows, source)
    plan = _own_plan(control, rows) if control.is_given else _draw_folds(control, rows, source)
    is_pooled = control.method == "LOOCV" or (control.is_given and (plan.sizes == 1).all())
    return Resamples(plan, np.ones(len(plan), dtype=bool), bool(is_pooled))


def _refuse_unused(control: TrainControl, rows: Rows) -> None:
    if is_splitter(control.folds):
        return
    settled = control.is_given or control.method == "none"
    what = "splits of your own" if control.is_given else f"method={control.method!r}"
    if rows.strata is not None and (settled or control.method == "LOOCV"):
        raise ValueError(f"strata cannot go with {what}.")
    if rows.groups is not None and settled:
        raise ValueError(f"groups cannot go with {what}.")


def _draw_folds(control: TrainControl, rows: Rows, source: Source) -> Plan:
    n, groups, k = len(rows), rows.groups, control.number or max(rows.units, 2)
    if control.method == "none":
        return Plan(n, np.empty(0, np.intp), np.zeros(1, np.intp), np.empty(0, np.intp), "none")
    if k > rows.units:
        noun = "rows" if groups is None else "groups"
        raise ValueError(f"number={k} folds need as many {noun}, but there are {rows.units}.")
    if control.method == "LOOCV":
        if groups is None:
            return leave_one_out(n)
        return from_labels([groups.codes], "leave-one-group-out")
    check_size(n, control.repeats)
    classes = rows.unit_classes
    runs = [draw_folds(source, classes, k) for _ in range(control.repeats or 1)]
    if groups is None:
        return from_labels(runs, f"stratified {k}-fold")
    return from_labels([run[groups.codes] for run in runs], f"grouped {k}-fold")


def _draw_training_sets(control: TrainControl, rows: Rows, source: Source) -> Resamples:
    n, number = len(rows), control.number
    check_size(n, number)
    if control.method == "LGOCV":
        trains = draw_partitions(source, rows.unit_classes, number, control.p)
        label = f"validation set, training on {100 * control.p:g}%"
    else:
        trains, label = _bootstraps(source, rows, number), "bootstrap"
    if rows.groups is not None:
        within, label = members(rows.groups.codes), f"grouped {label}"
        trains = [np.concatenate([within[group] for group in train]) for train in trains]
    tests = [np.flatnonzero(np.bincount(train, minlength=n) == 0) for train in trains]
    usable = np.array([len(test) > 0 for test in tests])
    if not usable.any():
        raise ValueError(f"{control!r} holds out none of the {n} rows.")
    kept = np.flatnonzero(usable)
    plan = from_splits(n, [tests[i] for i in kept], [trains[i] for i in kept], label)
    return Resamples(replace(plan, repeat=np.arange(len(plan))), usable)


def _bootstraps(source: Source, rows: Rows, number: int) -> list[Array]:
    strata = [np.arange(rows.units)] if rows.strata is None else members(rows.unit_classes.codes)
    return [
        np.sort(np.concatenate([units[source.indices(len(units), len(units))] for units in strata]))
        for _ in range(number)
    ]


def _own_plan(control: TrainControl, rows: Rows) -> Plan:
    folds: Any = control.folds
    if control.index is not None:
        everything = np.arange(len(rows.frame))
        outs = control.index_out or [_others(everything, train) for train in control.index]
        folds = list(zip(control.index, outs, strict=True))
    y = rows.y if rows.strata is None else rows.strata
    y = y.codes if isinstance(y, Factor) else numeric(y)
    groups = None if rows.groups is None else rows.groups.codes
    return given_plan(folds, rows.frame, rows.positions, y, groups)


def _others(everything: Array, given: Any) -> Array:
    rows = np.asarray(given)
    return np.setdiff1d(everything, np.flatnonzero(rows) if rows.dtype.kind == "b" else rows)


def advance_without_resamples(source: Source, n: int, has_classes: bool, columns: int) -> None:
    """Spend what caret does under "none", with this many `columns` of probabilities and weights."""
    if isinstance(source, RStream):
        size = min(n, 10)
        for _ in range(2):
            source.skip_distinct(size if has_classes else n, size)
        source.uniforms(size * columns)
        source.skip_distinct(n, size)


@dataclass(frozen=True)
class Seeds:
    """A seed for each split and candidate, and the `final` one for fits to all rows.

    `sample_kind` is R's after `set_seed`, and otherwise None.
    """

    table: Array
    final: int
    sample_kind: str | None

    @classmethod
    def draw(cls, source: Source, resamples: Resamples, candidates: int) -> "Seeds":
        """As in caret, R's stream is left at the start of the final seed."""
        count = len(resamples.usable) * candidates + 1
        if isinstance(source, RStream) and count == 1:
            source = source.copy()
        is_r = isinstance(source, RStream)
        draw = source.distinct if is_r and count <= _CARETS_SEEDS else source.indices
        seeds = draw(_CARETS_SEEDS if is_r else _LARGEST_INTEGER, count).astype(np.intp) + 1
        table, final = seeds[:-1].reshape(-1, candidates)[resamples.usable], int(seeds[-1])
        if not isinstance(source, RStream):
            return cls(table, final, None)
        source.restart(final, source.sample_kind)
        return cls(table, final, source.sample_kind)

    def of(self, candidates: Array) -> "Seeds":
        return replace(self, table=self.table[:, candidates])

    def source(self, seed: int) -> Source:
        return RStream(int(seed), self.sample_kind) if self.sample_kind else NumpySource(int(seed))
