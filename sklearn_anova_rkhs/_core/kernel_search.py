"""Choose the kernel and the noise that a few columns of values share, by their likelihood."""

from dataclasses import dataclass, replace
from functools import cache, cached_property
from typing import Any

import numpy as np
from scipy.special import expit, logit

from .._utils.typing import Bools, Floats, Ints
from .kernels import ProductKernel
from .likelihood import JITTER, Block, Covariance, Likelihood, noise_price, noise_price_slope
from .optimiser import Derivatives, newton_descent

_BLOCK = 320
_MOST_SEARCHED = 2048
_LOG_NOISE_BOUNDS = (np.log(JITTER), np.log(1e3))
# Rows: log length, log odds of the share, warp. Columns: bounds, then a Student prior's centre,
# scale and degrees of freedom. Most inputs of a real simulator act slowly and need no warp, but a
# few act very differently, which heavy tails allow.
_LOW, _HIGH, _PRIOR_CENTRE, _PRIOR_SCALE, _PRIOR_DOF = np.array(
    [[-4.5, 5.0, 0.7, 0.5, 2.0], [-14.0, 7.0, -0.5, 2.0, 8.0], [-6.0, 6.0, 0.0, 0.4, 1.0]]
).T
_PLAIN_PRIOR_SCALE = 3.0
_INPUT_PRICE = 2.0  # the log-likelihood that an input must add to be kept
_CHANCE_GAIN = 0.2  # what an idle input adds, on average
_TOL, _ROUGH_TOL = 0.08, 1.0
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


def search_covariance(
    columns: KernelTargets, kernel: str, known: ProductKernel | None = None
) -> Covariance:
    """The most probable covariance. With ``kernel="auto"``, its smoothness is chosen too.

    From the `known` kernel of values like these, one descent is enough.
    """
    if known is not None:
        first = Covariance(known, 0.003, 0.003)
        return _descend(columns, _blocks(columns, known, mixing=0.7), first, True, _TOL)
    inputs = columns.varying
    start = ProductKernel.plain(
        "matern52" if kernel == "auto" else kernel,
        inputs,
        np.where(columns.nominal[inputs], 1.5, 0.5),
        columns.nominal[inputs],
    )
    if columns.flexible:
        start = replace(start, shares=np.full(len(inputs), min(0.5, 2 / max(len(inputs), 1))))
    else:
        start = replace(start, lengths=start.lengths * np.sqrt(len(inputs)))
    first = Covariance(start, 0.02 if columns.mu is None else columns.mu, 0.02)
    mixed = _blocks(columns, start, mixing=1e3)
    # The first descent only finds a start for the next, and half of many blocks are enough.
    some = mixed[::2] if len(mixed) > 2 else mixed
    best = _descend(columns, some, first, warped=False, tolerance=_ROUGH_TOL)
    if columns.interpolates and _explains_little(some, best):
        first = replace(
            first,
            kernel=replace(start, lengths=start.lengths / 5),
            nugget=first.nugget / 20 if columns.mu is None else first.nugget,
        )
        rival = _descend(columns, some, first, warped=False, tolerance=_ROUGH_TOL)
        best = rival if rival.loss < best.loss else best
    best = _drop_idle_inputs(columns, mixed, best)
    blocks = _blocks(columns, best.kernel, mixing=0.7)
    best = _descend(columns, blocks, best, warped=True, tolerance=_TOL)
    if kernel == "auto":
        for name, stretch in [("gaussian", 0.6), ("matern32", 1.5)]:
            other = replace(best.kernel, name=name, lengths=stretch * best.kernel.lengths)
            rival = _descend(columns, blocks, replace(best, kernel=other), True, _TOL)
            if rival.loss < best.loss:
                best = rival
                break
    n_equal = np.unique(columns.values[:, 0].round(9), return_counts=True)[1].max()
    if n_equal > max(len(columns.values) / 10, 2) and np.abs(best.kernel.warps).max(initial=0) > 1:
        # A warp that squeezes many equal values together is likely, but may predict badly.
        straight = replace(
            best.kernel,
            name="matern52",
            warps=0 * best.kernel.warps,
            lengths=np.ones_like(best.kernel.lengths),
        )
        rival = _descend(columns, blocks, replace(first, kernel=straight), False, _TOL)
        if Likelihood(blocks, rival).left_out_error() < Likelihood(blocks, best).left_out_error():
            best = rival
    return _drop_idle_inputs(columns, blocks, best)


def _descend(
    columns: KernelTargets,
    blocks: list[Block],
    start: Covariance,
    warped: bool,
    tolerance: float,
) -> Covariance:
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

    tolerance *= columns.slack * max(1, _n_points(blocks) * columns.values.shape[1] / 100)
    steps = each([_LONGEST_STEP] * 3, [_LONGEST_NOISE_STEP] * 2)
    found, loss = newton_descent(
        objective, first[free], (low[free], high[free]), steps[free], tolerance
    )
    return replace(unpack(completed(found)), loss=loss)


def _drop_idle_inputs(
    columns: KernelTargets, blocks: list[Block], covariance: Covariance
) -> Covariance:
    kernel = covariance.kernel

    def without(idle: frozenset[int]) -> Covariance:
        kept = np.array([k not in idle for k in range(len(kernel.inputs))], bool)
        return replace(covariance, kernel=kernel.restricted(kept))

    @cache
    def loss(idle: frozenset[int]) -> float:
        return Likelihood(blocks, without(idle)).loss

    # Inputs that are each too weak to pay their price stay if together they beat chance.
    idle: frozenset[int] = frozenset()
    for price in (0.0, _INPUT_PRICE):
        more = idle
        for weakest in np.argsort(kernel.shares / kernel.lengths**2):
            if columns.interpolates and len(more | {weakest}) == len(kernel.inputs):
                break
            if loss(more | {weakest}) < loss(more) + price:
                more |= {weakest}
        if loss(more) < loss(idle) + _INPUT_PRICE + _CHANCE_GAIN * len(more):
            idle = more
    return without(idle)


def _explains_little(blocks: list[Block], covariance: Covariance) -> bool:
    """Whether the values are left mostly unexplained, as when fast change passes for noise."""
    nothing = Covariance(covariance.kernel.restricted(covariance.kernel.inputs < 0), 1, 0)
    return Likelihood(blocks, nothing).loss - covariance.loss < 0.7 * _n_points(blocks)


def _n_points(blocks: list[Block]) -> int:
    return sum(len(block.points) for block in blocks)


def _blocks(columns: KernelTargets, kernel: ProductKernel, mixing: float) -> list[Block]:
    """Halve the points along their longest side until small, so that time is linear in them.

    Near points show fine detail, but a clean cut would hide a jump that lies along it. So points
    are first displaced at random, by `mixing` times their deviation.
    """
    points, rng = columns.points, np.random.default_rng(0)
    stretched = points[:, kernel.inputs] * np.sqrt(kernel.shares) / kernel.lengths

    def halves(rows: Ints) -> list[Ints]:
        side = stretched[rows, stretched[rows].std(axis=0).argmax()]
        return np.array_split(rows[np.argsort(rng.normal(side, mixing * side.std()))], 2)

    parts = [np.arange(len(points) if len(kernel.inputs) else min(len(points), _BLOCK))]
    while len(parts[0]) > _BLOCK:
        parts = [half for rows in parts for half in halves(rows)]
    searched = parts[:: -(-len(points) // _MOST_SEARCHED)]
    return [Block.of(points, columns.values, columns.weights, rows) for rows in searched]
