"""From `method=` to a learner, and whether that learner suits the request."""

from typing import Any

from pyboot.checks import one_of, show
from pyboot.models import family_of
from pyboot.training.learners.base import Learner
from pyboot.training.learners.discriminant import LinearDiscriminant, QuadraticDiscriminant
from pyboot.training.learners.estimator import Estimator
from pyboot.training.learners.knn import NearestNeighbours
from pyboot.training.learners.linear import Linear
from pyboot.training.learners.spline import SmoothingSpline
from pyboot.training.samples import Sample

_BUILT_IN = {
    kind.name: kind
    for kind in (NearestNeighbours, LinearDiscriminant, QuadraticDiscriminant, SmoothingSpline)
}
_NAMES = ("lm", "glm", *_BUILT_IN)


def learner_of(method: Any, family: Any, link: Any) -> Learner:
    if method == "glm":
        if family is None and link is not None:
            raise ValueError(f"link={show(link)} needs a family.")
        return Linear("glm", None if family is None else family_of(family, link))
    if family is not None or link is not None:
        raise ValueError(f"family and link go only with method='glm', not {show(method)}.")
    if isinstance(method, type):
        raise TypeError(f"method must be an estimator, {method.__name__}(), and not its class.")
    # Until it is fitted, a stack shows its predict only on its class.
    predicts = hasattr(method, "predict") or hasattr(type(method), "predict")
    if predicts and hasattr(method, "fit") and hasattr(method, "get_params"):
        return Estimator(method)
    try:
        one_of("method", method, _NAMES)
    except ValueError as error:
        raise ValueError(f"{error} For any other, pass a scikit-learn estimator.") from None
    return Linear("lm", None) if method == "lm" else _BUILT_IN[method]()


def check_suits(learner: Learner, sample: Sample, steps: tuple[str, ...]) -> None:
    outcome, start = sample.outcome, f"The method {learner.name}"
    if not (learner.takes_classes if outcome.levels else learner.takes_numbers):
        has, needs = ("classes", "numbers") if outcome.levels else ("numbers", "classes")
        raise ValueError(f"{start} predicts {needs}, but the response {outcome.name} has {has}.")
    if sample.weights is not None and not learner.takes_weights:
        raise ValueError(f"{start} takes no weights.")
    if sample.offset is not None and not learner.takes_offset:
        raise ValueError(f"{start} takes no offset.")
    if not sample.width and (steps or learner.needs_predictors):
        raise ValueError(f"{'pre_process' if steps else start} needs at least one predictor.")
    if steps and not learner.takes_pre_process:
        raise ValueError(f"{start} does not depend on the scale of x, so it takes no pre_process.")
