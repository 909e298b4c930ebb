"""From the arguments of `cv_glm` to its folds: drawn, or the caller's own."""

from dataclasses import dataclass
from typing import Any

from pyboot.checks import show, whole
from pyboot.crossval.control import TrainControl, as_control
from pyboot.crossval.folds import draw_labels, nearest_even_split
from pyboot.crossval.given_folds import given_plan, is_splitter, needs_seed, shuffles
from pyboot.crossval.plans import Plan, check_size
from pyboot.crossval.resamples import Resamples, draw_resamples
from pyboot.crossval.rows import Rows
from pyboot.random import RStream, Source


@dataclass(frozen=True)
class Folds:
    """`source` is None if nothing was drawn.

    Folds are exchangeable if they treat all rows alike, which splits in time do not.
    """

    plan: Plan
    K: int
    source: Source | None = None
    notes: tuple[str, ...] = ()
    are_exchangeable: bool = True

    @classmethod
    def of(cls, resamples: Resamples, given: Any, source: Source | None = None) -> "Folds":
        plan = resamples.plan
        are_exchangeable = source is not None or shuffles(given) or plan.is_symmetric
        return cls(plan, len(plan) // plan.repeats, source, resamples.notes, are_exchangeable)


@dataclass(frozen=True)
class Request:
    K: int | None
    repeats: int
    rows: Rows
    source: Source

    def draw(self) -> Folds:
        rows, n = self.rows, len(self.rows)
        K = rows.fold_count("K", None if self.K is None else whole("K", self.K, minimum=2))
        if rows.units == K:
            return self._leave_each_out()
        check_size(n, self.repeats)
        notes: tuple[str, ...] = ()
        if self._follows_r and (moved := nearest_even_split(n, K)) != K:
            K, notes = moved, (f"As in R, K has moved from {K} to {moved}, to suit {n} rows.",)
        runs = [
            draw_labels(self.source, n, K, rows.strata, rows.groups) for _ in range(self.repeats)
        ]
        return Folds(rows.k_fold(runs, K, rows.strata is not None), K, self.source, notes)

    @property
    def _follows_r(self) -> bool:
        is_plain = self.rows.strata is None and self.rows.groups is None
        return is_plain and isinstance(self.source, RStream)

    def _leave_each_out(self) -> Folds:
        rows = self.rows
        if self.repeats > 1 or rows.strata is not None:
            option = "repeats" if self.repeats > 1 else "strata"
            raise ValueError(f"{option} cannot change leave-one-out. Give a smaller K.")
        if rows.groups is None and isinstance(self.source, RStream):
            self.source.skip_distinct(len(rows), len(rows))
        return Folds(rows.leave_each_out(), rows.units)

    def accept(self, folds: Any) -> Folds:
        self._refuse_unused(folds)
        if isinstance(folds, TrainControl) or needs_seed(folds):
            return self._follow(as_control(folds))
        return Folds.of(Resamples.of(*given_plan(folds, self.rows), self.rows), folds)

    def _refuse_unused(self, folds: Any) -> None:
        unused: dict[str, Any] = {
            "K": self.K,
            "repeats": None if self.repeats == 1 else self.repeats,
        }
        if not is_splitter(folds) and not isinstance(folds, TrainControl):
            strata, groups = self.rows.strata, self.rows.given_groups
            unused |= {"strata": strata and "...", "groups": groups and "..."}
        for name, value in unused.items():
            if value is not None:
                raise ValueError(
                    f"{name}={show(value)} cannot go with folds=, which settles the splits."
                )

    def _follow(self, control: TrainControl) -> Folds:
        """The splits that `train` would draw from the same seed."""
        if control.method == "none":
            raise ValueError("folds=train_control('none') has no splits.")
        drawn = draw_resamples(control, self.rows, self.source)
        return Folds.of(drawn, control.folds, self.source if control.is_random else None)
