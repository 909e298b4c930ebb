"""The methods of `train`. To add one, subclass `Learner` and list the class in `_BUILT_IN`."""

from typing import Any

from pyboot.checks import one_of, show
from pyboot.models import family_of
from pyboot.spelling import caret_advice
from pyboot.training.learners.base import (
    Fitted,
    FoldFits,
    Learner,
    Settings,
    Trial,
    Wrapper,
    first_line,
    predictions_of,
    unchanged,
)
from pyboot.training.learners.discriminant import LinearDiscriminant, QuadraticDiscriminant
from pyboot.training.learners.estimator import Estimator
from pyboot.training.learners.knn import NearestNeighbours
from pyboot.training.learners.linear import GeneralizedLinear, Linear
from pyboot.training.learners.spline import SmoothingSpline

__all__ = [
    "Fitted",
    "FoldFits",
    "Learner",
    "Settings",
    "Trial",
    "Wrapper",
    "first_line",
    "learner_of",
    "predictions_of",
    "unchanged",
]

_BUILT_IN: list[type[Learner]] = [
    Linear,
    GeneralizedLinear,
    NearestNeighbours,
    LinearDiscriminant,
    QuadraticDiscriminant,
    SmoothingSpline,
]


def learner_of(method: Any, family: Any, link: Any) -> Learner:
    """The learner for `train`'s arguments."""
    if family is not None or link is not None:
        if method != "glm":
            raise ValueError(f"family and link go only with method='glm', not {show(method)}.")
        if family is None:
            raise ValueError(f"link={show(link)} needs a family.")
        return GeneralizedLinear(family_of(family, link))
    if isinstance(method, type):
        raise TypeError(f"method must be an estimator, {method.__name__}(), and not its class.")
    # Until it is fitted, a stack shows its predict only on its class.
    predicts = hasattr(method, "predict") or hasattr(type(method), "predict")
    if predicts and hasattr(method, "fit") and hasattr(method, "get_params"):
        return Estimator(method)
    by_name = {kind.name: kind for kind in _BUILT_IN}
    try:
        return by_name[one_of("method", method, by_name)]()
    except ValueError as error:
        advice = caret_advice(method) or " For any other, pass a scikit-learn estimator."
        raise ValueError(f"{error}{advice}") from None
