"""What every source of randomness can draw."""

from abc import ABC, abstractmethod
from contextlib import AbstractContextManager, nullcontext
from typing import NoReturn, Self

from pyboot.checks import Array


class Source(ABC):
    """A stream of draws. Its methods trust their arguments: public functions check them."""

    __slots__ = ()

    @property
    @abstractmethod
    def label(self) -> str:
        """How the caller would ask for this source, for printouts."""

    def reserved(self) -> AbstractContextManager[Self]:
        """This source, for a series of draws that no other thread may come between.

        Draw from what it gives, and run none of the caller's code meanwhile.
        """
        return nullcontext(self)

    @abstractmethod
    def uniforms(self, size: int) -> Array:
        """Uniform draws between 0 and 1."""

    @abstractmethod
    def normals(self, size: int) -> Array:
        """Standard normal draws."""

    @abstractmethod
    def exponentials(self, size: int) -> Array:
        """Exponential draws of mean 1."""

    @abstractmethod
    def indices(self, n: int, size: int) -> Array:
        """Positions below `n`, with replacement, in any integer dtype."""

    @abstractmethod
    def distinct(self, n: int, size: int) -> Array:
        """Positions below `n`, without replacement, in random order."""

    @abstractmethod
    def permutations(self, n: int, count: int) -> Array:
        """`count` rows, equal to as many successive calls of `distinct(n, n)`."""

    @abstractmethod
    def weighted(self, prob: Array, size: int, replace: bool) -> Array:
        """Positions in `prob`, which sums to 1, drawn with those probabilities."""

    @abstractmethod
    def binomials(self, trials: Array, prob: Array) -> Array:
        """One binomial draw for each pair of elements."""

    @abstractmethod
    def poissons(self, mean: Array) -> Array:
        """One Poisson draw for each element."""

    @abstractmethod
    def geometrics(self, prob: float, size: int) -> Array:
        """Counts of failures before a first success."""

    @abstractmethod
    def gammas(self, shape: Array) -> Array:
        """One gamma draw of scale 1 for each element."""


class NeedsSerial(BaseException):
    """A worker used R's stream or another generator, which only a serial run keeps in order.

    It is no `Exception`, so that a statistic's own handlers let it through.
    """


class _SerialOnly(Source):
    __slots__ = ()

    @property
    def label(self) -> str:
        return "serial only"

    def _refuse(self, *args: object, **kwargs: object) -> NoReturn:
        raise NeedsSerial

    uniforms = normals = exponentials = indices = distinct = permutations = _refuse
    weighted = binomials = poissons = geometrics = gammas = _refuse

    def __reduce__(self) -> str:
        return "SERIAL_ONLY"


SERIAL_ONLY: Source = _SerialOnly()
