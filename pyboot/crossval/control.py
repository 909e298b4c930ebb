"""`train_control`: how to resample, what to measure, and how to choose; and the splits it makes."""

import copy
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np

from pyboot.checks import Array, flag, fraction, must_fit, one_of, show, whole
from pyboot.crossval.given import given_splits, indexed_splits, is_splitter, needs_seed
from pyboot.crossval.partitions import draw_folds, draw_partitions
from pyboot.crossval.splits import Observations, Splits, check_size
from pyboot.data import members
from pyboot.engine import Portable
from pyboot.random import Source
from pyboot.spelling import python_spelling

# R's largest integer, which bounds the seeds that caret draws.
LARGEST_INTEGER = 2**31 - 1
# Each method's settings, with caret's defaults.
_SETTINGS: dict[str, dict[str, Any]] = {
    "boot": {"number": 25},
    "boot632": {"number": 25},
    "optimism_boot": {"number": 25},
    "cv": {"number": 10},
    "repeatedcv": {"number": 10, "repeats": 1},
    "LGOCV": {"number": 25, "p": 0.75},
    "LOOCV": {},
    "timeslice": {"initial_window": None, "horizon": 1, "fixed_window": True, "skip": 0},
    "none": {},
}
# These draw the resamples of "boot", and differ in how `train` scores them.
_CORRECTED = ("boot632", "optimism_boot")
_SELECTION_RULES = ("best", "oneSE", "tolerance")
_SUMMARIES = ("defaultSummary", "twoClassSummary", "mnLogLoss")
_SAVED = {True: "all", False: "none"}


@dataclass(frozen=True, repr=False, eq=False)
class TrainControl:
    """The checked settings of `train_control`. A setting that the method lacks is 0."""

    method: str
    number: int = 0
    repeats: int = 0
    p: float = 0
    initial_window: int = 0
    horizon: int = 0
    fixed_window: bool = True
    skip: int = 0
    index: list[Any] | None = None
    index_out: list[Any] | None = None
    folds: Any = None
    selection_function: str | Callable[..., Any] = "best"
    summary_function: str | Callable[..., Any] | None = None
    class_probs: bool = False
    save_predictions: str = "final"
    sampling: str | None = None

    @property
    def is_given(self) -> bool:
        return self.index is not None or self.folds is not None

    def __repr__(self) -> str:
        values = ((field, getattr(self, field.name)) for field in fields(self))
        shown = [f"{f.name}={show(v)}" for f, v in values if repr(v) != repr(f.default)]
        return f"train_control({', '.join(shown)})"

    def __getstate__(self) -> dict[str, Any]:
        return {key: Portable(v) if callable(v) else v for key, v in vars(self).items()}


@python_spelling
def train_control(
    method: Any = None,
    number: int | None = None,
    repeats: int | None = None,
    p: float | None = None,
    *,
    initial_window: int | None = None,
    horizon: int | None = None,
    fixed_window: bool | None = None,
    skip: int | None = None,
    index: Any = None,
    index_out: Any = None,
    folds: Any = None,
    selection_function: Any = "best",
    summary_function: Any = None,
    class_probs: bool = False,
    save_predictions: bool | str = "final",
    sampling: str | None = None,
) -> TrainControl:
    """Say how `train` resamples and chooses. `cv_glm` takes the result as `folds`.

    Parameters
    ----------
    method : str or scikit-learn splitter
        "boot" (the default), "cv", "repeatedcv", "LOOCV", "LGOCV" (validation sets),
        "timeslice" or "none"; or the bootstrap's corrected "boot632" or "optimism_boot".
    number : int, optional
        The number of folds (10), or of bootstrap resamples or validation sets (25).
    repeats : int, optional
        For "repeatedcv", how many times to draw the folds (1).
    p : float, optional
        For "LGOCV", the share of the rows to train on (0.75).
    initial_window, horizon : int, optional
        For "timeslice", how many rows the first slice trains on, and how many of the rows that
        follow each slice holds out (1). The rows must be in the order of time.
    fixed_window : bool, optional
        For "timeslice", whether the training rows move along (True) or grow from the first.
    skip : int, optional
        For "timeslice", how many slices to pass over after each one that is used (0).
    index, index_out : list or dict of arrays, optional
        Each split's training positions, and its held-out ones (by default, all the others).
    folds : optional
        Your own folds in any form that `cv_glm` takes, such as a label for each row.
    selection_function : str or callable
        "best"; "oneSE" or "tolerance", for the simplest candidate within one standard error
        or 1.5% of the best; or a function of the results that returns a row's position.
    summary_function : str or callable, optional
        "twoClassSummary", "mnLogLoss", or a function that returns a dict of metrics from a
        data frame of one split's `obs`, `pred` and, with `class_probs`, probabilities.
        As in caret it may also take `lev`, the classes, and `model`, the method's name.
    class_probs : bool
        Keep each class's held-out probability, for `pred` and for `summary_function`.
    save_predictions : {"final", "all", "none"} or bool
        Whose held-out predictions the result keeps: the chosen candidate's, or everyone's.
    sampling : {"down", "up"}, optional
        Even out the classes of each training set and of the final fit, by thinning the common
        ones or repeating rows of the rare ones. Held-out rows stay as they are.

    Returns
    -------
    TrainControl

    Examples
    --------
    >>> train_control("repeatedcv", number=5, repeats=3)
    train_control(method='repeatedcv', number=5, repeats=3)
    """
    if is_splitter(method) and folds is None:
        method, folds = None, method
    index, index_out = _positions("index", index), _positions("index_out", index_out)
    given = {"number": number, "repeats": repeats, "p": p, "initial_window": initial_window}
    given |= {"horizon": horizon, "fixed_window": fixed_window, "skip": skip}
    given = {name: value for name, value in given.items() if value is not None}
    # A single run is what every method makes, so scripts that say so lose nothing.
    if repeats is not None and whole("repeats", repeats) == 1:
        del given["repeats"]
    is_drawn = index is None and index_out is None and folds is None
    method = one_of("method", method or ("boot" if is_drawn else "cv"), _SETTINGS)
    if not is_drawn:
        _check_own_splits(method, given, index, index_out, folds)
    saved = _SAVED[save_predictions] if isinstance(save_predictions, bool) else save_predictions
    return TrainControl(
        method,
        **(_settings(method, given) if is_drawn else {}),
        index=index,
        index_out=index_out,
        folds=folds,
        selection_function=_function("selection_function", selection_function, _SELECTION_RULES),
        summary_function=summary_function
        and _function("summary_function", summary_function, _SUMMARIES),
        class_probs=flag("class_probs", class_probs),
        save_predictions=one_of("save_predictions", saved, ["final", "all", "none"]),
        sampling=None if sampling is None else one_of("sampling", sampling, ["down", "up"]),
    )


def as_control(given: Any) -> TrainControl:
    if isinstance(given, TrainControl):
        return given
    if given is None or is_splitter(given):
        return train_control(given)
    raise TypeError(
        f"tr_control must be a train_control(...) or a scikit-learn splitter, not {show(given)}."
    )


def _function(argument: str, given: Any, names: Collection[str]) -> Any:
    return given if callable(given) else one_of(argument, given, names)


def _settings(method: str, given: dict[str, Any]) -> dict[str, Any]:
    if name := min(given.keys() - _SETTINGS[method].keys(), default=None):
        takers = ", ".join(repr(other) for other in _SETTINGS if name in _SETTINGS[other])
        raise ValueError(
            f"{name}={show(given[name])} has no meaning for method={method!r}, only for {takers}."
        )
    settings = _SETTINGS[method] | given
    return {name: _setting(method, name, value) for name, value in settings.items()}


def _setting(method: str, name: str, value: Any) -> Any:
    if value is None:
        raise ValueError(f"method={method!r} needs {name}.")
    if name == "p":
        return fraction(name, value)
    if name == "fixed_window":
        return flag(name, value)
    fewest = {"number": 2 if method.endswith("cv") else 1, "skip": 0}
    return whole(name, value, fewest.get(name, 1))


def _positions(argument: str, given: Any) -> list[Any] | None:
    if given is None:
        return None
    splits = given.values() if isinstance(given, Mapping) else given
    splits = list(splits) if isinstance(splits, Iterable) else []
    if not splits or not all(isinstance(s, Iterable) and not isinstance(s, str) for s in splits):
        raise TypeError(
            f"{argument} must be a list with an array of positions for each split, "
            f"not {show(given)}."
        )
    return splits


def _check_own_splits(
    method: str, given: dict[str, Any], index: Any, index_out: Any, folds: Any
) -> None:
    if index_out is not None and len(index_out) != len(index or []):
        raise ValueError(f"index_out has {len(index_out)} splits, so index needs as many.")
    if index is not None and folds is not None:
        raise ValueError("index and folds each settle the splits. Give only one of them.")
    if method == "none":
        raise ValueError("method='none' does not resample, so it takes no index or folds.")
    if method in _CORRECTED and (folds is not None or index_out is not None):
        raise ValueError(f"method={method!r} needs bootstrap resamples. Give yours as index alone.")
    if name := min(given.keys() - _restated(method, given, index), default=None):
        raise ValueError(f"{name}={show(given[name])} cannot go with splits of your own.")


def _restated(method: str, given: dict[str, Any], index: Any) -> set[str]:
    """The settings that only say how `index` was made, as R scripts often do."""
    if index is None:
        return set()
    settings = _SETTINGS[method] | given
    agrees = settings.get("number", 0) * settings.get("repeats", 1) == len(index)
    counts = {"number", "repeats"} if agrees else set()
    return counts | (_SETTINGS[method].keys() & {"p"})


# The splits of a control


def splits_of(control: TrainControl, rows: Observations, source: Source) -> Splits:
    """The splits of a control, for a function that takes nothing else from it."""
    if control.sampling is not None:
        raise ValueError(
            f"Only train applies sampling={control.sampling!r}. Use train with method='glm', or "
            "a control without sampling."
        )
    if control.method in _CORRECTED:
        raise ValueError(
            f"Only train takes method={control.method!r}, which corrects the held-out error. "
            "Use train or validate, or method='boot' for the error on the same resamples."
        )
    return draw_splits(control, rows, source)


def draw_splits(control: TrainControl, rows: Observations, source: Source) -> Splits:
    """The splits that `train` uses. After `set_seed` they are caret's."""
    _refuse_unused(control, rows)
    if source.follows_r:
        # caret draws a seed, and then its splits from that seed.
        source = source.reseeded(int(source.indices(LARGEST_INTEGER, 1)[0]) + 1)
    if control.is_given:
        splits = _own_splits(control, rows, source)
    elif control.method == "none":
        splits = Splits.none(rows)
    elif control.method == "timeslice":
        splits = _time_slices(control, rows)
    elif control.method in ("boot", "LGOCV", *_CORRECTED):
        splits = _training_sets(control, rows, source)
    else:
        splits = _folds(control, rows, source)
    return replace(splits, is_always_pooled=control.method == "LOOCV")


def _refuse_unused(control: TrainControl, rows: Observations) -> None:
    if is_splitter(control.folds):
        return
    is_fixed = control.is_given or control.method in ("none", "timeslice")
    what = "splits of your own" if control.is_given else f"method={control.method!r}"
    if rows.strata is not None and (is_fixed or control.method == "LOOCV"):
        raise ValueError(f"strata cannot go with {what}.")
    if rows.given_groups is not None and is_fixed:
        raise ValueError(f"groups cannot go with {what}.")


def _own_splits(control: TrainControl, rows: Observations, source: Source) -> Splits:
    if control.index is not None:
        return indexed_splits(control.index, control.index_out, rows)
    if not needs_seed(control.folds):
        return given_splits(control.folds, rows)
    splitter = copy.copy(control.folds)
    splitter.random_state = int(source.indices(LARGEST_INTEGER, 1)[0])
    return replace(given_splits(splitter, rows), is_seeded=True)


def _folds(control: TrainControl, rows: Observations, source: Source) -> Splits:
    k = rows.fold_count("number", control.number or None)
    if control.method == "LOOCV":
        return Splits.leave_each_out(rows)
    check_size(len(rows), control.repeats)
    classes = rows.unit_classes
    by_unit = [draw_folds(source, classes, k) for _ in range(control.repeats or 1)]
    by_row = by_unit if rows.groups is None else [run[rows.groups.codes] for run in by_unit]
    return Splits.k_fold(rows, by_row, k, is_stratified=rows.given_groups is None)


def _training_sets(control: TrainControl, rows: Observations, source: Source) -> Splits:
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
    if not any(map(len, tests)):
        raise ValueError(f"{control!r} holds out none of the {n} rows.")
    splits = Splits.from_positions(rows, tests, trains, label, are_independent=True)
    return replace(splits, is_seeded=True, is_shuffled=True)


def _time_slices(control: TrainControl, rows: Observations) -> Splits:
    window, horizon = control.initial_window, control.horizon
    if rows.originals is not None:
        raise ValueError("method='timeslice' needs rows in the order of time, not a resample.")
    if window + horizon > len(rows):
        raise ValueError(
            f"initial_window={window} and horizon={horizon} need {window + horizon:,} rows, "
            f"but there are {len(rows):,}."
        )
    stops = np.arange(window, len(rows) - horizon + 1, control.skip + 1)
    must_fit(f"{len(stops):,} time slices", 8 * len(stops) * horizon, "Use a larger skip.")
    tests = list(stops[:, None] + np.arange(horizon))
    label = f"time slices, {'moving' if control.fixed_window else 'growing'} window"
    starts = (stops - window) * control.fixed_window
    splits = Splits.from_positions(rows, tests, None, label)
    return replace(splits, train=_Windows(starts, stops), never_held_out=window)


@dataclass(frozen=True)
class _Windows(Sequence[Array]):
    """Runs of rows, listed only when asked for: all together they could fill the memory."""

    starts: Array
    stops: Array

    def __len__(self) -> int:
        return len(self.starts)

    def __getitem__(self, split: Any) -> Any:
        return np.arange(self.starts[split], self.stops[split])


def _bootstraps(source: Source, rows: Observations, number: int) -> list[Array]:
    strata = [np.arange(rows.units)] if rows.strata is None else members(rows.unit_classes.codes)
    return [
        np.sort(np.concatenate([units[source.indices(len(units), len(units))] for units in strata]))
        for _ in range(number)
    ]
