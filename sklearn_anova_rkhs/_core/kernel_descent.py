"""Priors on a kernel and its noise, and the descent to the nearest most probable values."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy.special import expit, logit

from .._utils.typing import Bools, Floats, Ints
from .kernels import ProductKernel
from .likelihood import (
    JITTER,
    Block,
    Covariance,
    Likelihood,
    n_points,
    noise_price,
    noise_price_slope,
)
from .optimiser import Derivatives, newton_descent

_LOG_NOISE_BOUNDS = (np.log(JITTER), np.log(1e3))
# Rows: log length, log odds of the share, warp. Columns: bounds, then a Student prior's centre,
# scale and degrees of freedom. Most inputs of a real simulator act slowly and need no warp, but a
# few act very differently, which heavy tails allow.
_LOW, _HIGH, _PRIOR_CENTRE, _PRIOR_SCALE, _PRIOR_DOF = np.array(
    [[-4.5, 5.0, 0.7, 0.5, 2.0], [-14.0, 7.0, -0.5, 2.0, 8.0], [-6.0, 6.0, 0.0, 0.4, 1.0]]
).T
_PLAIN_PRIOR_SCALE = 3.0
_LONGEST_STEP, _LONGEST_NOISE_STEP = 1.5, 4.5  # longer ones leap into poorer optima


@dataclass(frozen=True)
class KernelTargets:
    """Values at the design points, and what is settled about their covariance."""

    points: Floats  # (n, inputs)
    values: Floats  # (n, columns)
    weights: Floats  # (n,) relative variance of each point's replicate mean; 0 if there is none
    mu: float | None
    flexible: bool  # whether shares and warps are fitted
    nominal: Bools  # (inputs,)
    interpolates: bool = False  # whether values that may be signal or noise are taken for signal
    slack: float = 1.0  # multiplies the search's tolerance

    @cached_property
    def varying(self) -> Ints:
        return np.flatnonzero(np.ptp(self.points, axis=0) > 0)

    @cached_property
    def spacing(self) -> Floats:
        """Of each input's levels. The data cannot tell shorter length scales apart."""
        n_gaps = (np.diff(np.sort(self.points, axis=0), axis=0) > 0).sum(axis=0)
        # Points that are not on a grid have some gaps much shorter than their mean.
        least = np.where(2 * n_gaps < len(self.points), 1, 0.5) / np.maximum(n_gaps, 1)
        return np.where(self.nominal, 0.2, np.maximum(least, np.exp(_LOW[0])))


def descend(
    columns: KernelTargets,
    blocks: list[Block],
    start: Covariance,
    warped: bool,
    tolerance: float,
) -> Covariance:
    """Keep the kernel's inputs and smoothness, and move the rest of `start`."""
    kernel, n_inputs = start.kernel, len(start.kernel.inputs)

    def each(rows: Any, noises: Any) -> Any:
        """One value for each parameter, in the order of `Likelihood.derivatives`."""
        return np.concatenate([np.repeat(rows, n_inputs), noises])

    noises = np.log(np.maximum([start.nugget, start.scatter], JITTER))
    odds = np.minimum(logit(kernel.shares), 40)  # finite, for a share of 1
    first = np.concatenate([np.log(kernel.lengths), odds, kernel.warps, noises])
    scatters = np.ptp(columns.weights) > 0 or (columns.mu is not None and columns.weights.any())
    rows = [True, columns.flexible, columns.flexible and warped]
    free = each(rows, [columns.mu is None, scatters])
    free[2 * n_inputs : -2] &= ~kernel.nominal
    low, high = each(_LOW, [_LOG_NOISE_BOUNDS[0]] * 2), each(_HIGH, [_LOG_NOISE_BOUNDS[1]] * 2)
    low[:n_inputs] = np.log(columns.spacing[kernel.inputs])

    # The more inputs there are, the smaller the share that each is likely to have.
    centres = each(_PRIOR_CENTRE - [0, np.log(max(len(columns.varying), 2) / 2), 0], [0, 0])
    prior_scale = _PRIOR_SCALE if columns.flexible else _PLAIN_PRIOR_SCALE
    widths = each(_PRIOR_DOF * prior_scale**2, [1, 1])
    powers = each((_PRIOR_DOF + 1) * rows, [0, 0])
    is_priced = columns.interpolates and columns.mu is None

    def completed(values: Floats) -> Floats:
        parameters = first.copy()
        parameters[free] = values
        return parameters

    def unpack(parameters: Floats) -> Covariance:
        lengths, odds, warps = parameters[:-2].reshape(3, -1)
        nugget, scatter = np.exp(parameters[-2:])
        return Covariance(
            ProductKernel(
                kernel.name, kernel.inputs, np.exp(lengths), expit(odds), warps, kernel.nominal
            ),
            nugget if columns.mu is None else columns.mu,
            scatter if scatters else 0.0,
        )

    def objective(values: Floats) -> tuple[float, Derivatives]:
        covariance = unpack(parameters := completed(values))
        likelihood, offsets = Likelihood(blocks, covariance), parameters - centres
        spread = widths + offsets**2

        def derivatives() -> tuple[Floats, Floats]:
            gradient, information = likelihood.derivatives(free)
            pull = powers / spread * offsets
            pull[-2] = is_priced * noise_price_slope(covariance.nugget)
            return gradient + pull[free], information + np.diag((powers / spread)[free])

        penalty = powers @ np.log(spread / widths) / 2 + is_priced * noise_price(covariance.nugget)
        return likelihood.loss + penalty, derivatives

    tolerance *= columns.slack * max(1, n_points(blocks) * columns.values.shape[1] / 100)
    steps = each([_LONGEST_STEP] * 3, [_LONGEST_NOISE_STEP] * 2)
    found, loss = newton_descent(
        objective, first[free], (low[free], high[free]), steps[free], tolerance
    )
    return replace(unpack(completed(found)), loss=loss)
