"""The plan that a `train_control` makes for some rows."""

from dataclasses import dataclass, replace

import numpy as np

from pyboot.checks import Array, plural
from pyboot.crossval.control import TrainControl
from pyboot.crossval.given_folds import given_plan, indexed_plan, is_splitter, needs_seed, seeded
from pyboot.crossval.partitions import draw_folds, draw_partitions
from pyboot.crossval.plans import Plan, check_size, from_splits
from pyboot.crossval.rows import Rows
from pyboot.data import members
from pyboot.random import RStream, Source

LARGEST_INTEGER = 2**31 - 1


@dataclass(frozen=True)
class Resamples:
    """`usable` marks the splits that were drawn, of which `plan` has those that hold rows out.

    `sizes` counts the distinct rows that each split holds out.
    """

    plan: Plan
    usable: Array
    sizes: Array
    is_pooled: bool

    @classmethod
    def of(cls, plan: Plan, usable: Array, rows: Rows, always_pool: bool = False) -> "Resamples":
        is_pooled = len(plan) > 0 and (always_pool or rows.needs_pooling(plan))
        return cls(plan, usable, rows.distinct_sizes(plan), is_pooled)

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
        source = RStream(int(source.indices(LARGEST_INTEGER, 1)[0]) + 1, source.sample_kind)
    if control.is_given:
        plan, usable = _own_splits(control, rows, source)
    elif control.method in ("boot", "LGOCV"):
        plan, usable = _draw_training_sets(control, rows, source)
    else:
        plan = _draw_folds(control, rows, source)
        usable = np.ones(len(plan), dtype=bool)
    return Resamples.of(plan, usable, rows, always_pool=control.method == "LOOCV")


def _refuse_unused(control: TrainControl, rows: Rows) -> None:
    if is_splitter(control.folds):
        return
    settled = control.is_given or control.method == "none"
    what = "splits of your own" if control.is_given else f"method={control.method!r}"
    if rows.strata is not None and (settled or control.method == "LOOCV"):
        raise ValueError(f"strata cannot go with {what}.")
    if rows.given_groups is not None and settled:
        raise ValueError(f"groups cannot go with {what}.")


def _draw_folds(control: TrainControl, rows: Rows, source: Source) -> Plan:
    n, groups = len(rows), rows.groups
    if control.method == "none":
        return Plan(n, np.empty(0, np.intp), np.zeros(1, np.intp), np.empty(0, np.intp), "none")
    k = rows.fold_count("number", control.number or None)
    if control.method == "LOOCV":
        return rows.leave_each_out()
    check_size(n, control.repeats)
    classes = rows.unit_classes
    runs = [draw_folds(source, classes, k) for _ in range(control.repeats or 1)]
    by_row = runs if groups is None else [run[groups.codes] for run in runs]
    return rows.k_fold(by_row, k, is_stratified=rows.given_groups is None)


def _draw_training_sets(control: TrainControl, rows: Rows, source: Source) -> tuple[Plan, Array]:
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
    return replace(plan, repeat=np.arange(len(plan))), usable


def _bootstraps(source: Source, rows: Rows, number: int) -> list[Array]:
    strata = [np.arange(rows.units)] if rows.strata is None else members(rows.unit_classes.codes)
    return [
        np.sort(np.concatenate([units[source.indices(len(units), len(units))] for units in strata]))
        for _ in range(number)
    ]


def _own_splits(control: TrainControl, rows: Rows, source: Source) -> tuple[Plan, Array]:
    if control.index is not None:
        return indexed_plan(control.index, control.index_out, rows)
    if needs_seed(control.folds):
        seed = int(source.indices(LARGEST_INTEGER, 1)[0])
        return given_plan(seeded(control.folds, seed), rows)
    return given_plan(control.folds, rows)
