"""Solve with the covariance C_x (x) C_t + diag(noise), and a trend by generalised least squares."""

from dataclasses import dataclass
from typing import Protocol

from ..._utils.typing import Bools, Floats


@dataclass(frozen=True)
class System:
    """Values on n design points by T times, with their covariance. Cells not `seen` are ignored."""

    input_covariance: Floats  # (n, n)
    time_covariance: Floats  # (T, T)
    noise: Floats  # (n, T) > 0
    basis: Floats  # (T, p) of the trend
    values: Floats  # (n, T); a first guess where not seen
    seen: Bools


class Solver(Protocol):
    """The mean at new cells is ``cross_x @ weights @ cross_t.T + basis @ trend``."""

    weights: Floats  # (n, T)
    trend: Floats  # (p,)
    loss: float  # minus the log-likelihood

    def solve(self, values: Floats) -> tuple[Floats, Floats]:
        """The weights and the trend for other values."""

    def gradients(self) -> tuple[Floats, Floats, Floats]:
        """The derivatives of the loss for each entry of the two covariances and of the noise."""

    def explained(self, cross_x: Floats, cross_t: Floats, basis: Floats) -> Floats:
        """What the data take off the prior variance, less what the unknown trend adds."""

    def leave_one_out(self) -> Floats:
        """(n, T) errors, with all of one design point's cells left out."""
