"""What a method must offer, for all the rest to be built on it."""

from typing import Protocol

from .._data.runs import Runs
from .._utils.typing import Floats
from .product_form import ProductSum
from .program import Program


class Surface(Protocol):
    """One output's fitted mean response. `X` is in the inputs' units; tables are (len(X), times).

    The variances are the method's own claims. Refitted folds put them to scale.
    """

    def mean(self, X: Floats, times: Floats) -> Floats: ...

    def variance(self, X: Floats, times: Floats) -> Floats: ...

    def noise(self, times: Floats) -> Floats:
        """The variance of a typical design point's replicate mean about the surface."""

    def covariance(self, X: Floats) -> Floats:
        """Between the rows of `X`, as a mean over the fitted times."""

    def product_sum(self, times: Floats) -> ProductSum | None:
        """The mean in the form that is integrated exactly; None if it has no such form."""

    def emit(self, program: Program, times: Floats) -> int:
        """Add steps that compute the mean at one point, and return their registers."""


class Learner(Protocol):
    """A method with its options settled, so that any fold can be given the whole search."""

    def fit(self, runs: Runs) -> Surface: ...
