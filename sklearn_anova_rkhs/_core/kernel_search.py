"""Choose the kernel and the noise that a few columns of values share, by their likelihood."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy.linalg import lapack
from scipy.special import expit, logit

from .._utils.typing import Bools, Floats, Ints
from .kernels import ProductKernel
from .optimiser import minimise

JITTER = 1e-10
_BLOCK = 320
_MOST_SEARCHED = 2048
_LOG_NOISE_BOUNDS = (np.log(JITTER), np.log(1e3))
# Rows: log length, log odds of the share, warp. Columns: bounds, then a Student prior's centre,
# scale and degrees of freedom. Most inputs of a real simulator act slowly and need no warp, but a
# few act very differently, which heavy tails allow.
_LOW, _HIGH, _PRIOR_CENTRE, _PRIOR_SCALE, _PRIOR_DOF = np.array(
    [[-4.5, 5.0, 0.7, 0.5, 2.0], [-14.0, 7.0, -0.5, 2.0, 8.0], [-6.0, 6.0, 0.0, 0.4, 1.0]]
).T[:, :, None]
_PLAIN_PRIOR_SCALE = 3.0
_INPUT_PRICE = 2.0  # the log-likelihood that an input must add to be kept
_CHANCE_GAIN = 0.2  # what an idle input adds, on average
_NOISE_PRICE, _SMALL_NOISE = 0.3, 1e-2
_TOL = 0.04


@dataclass(frozen=True)
class Covariance:
    """kernel + diag(nugget + scatter * weights), up to a factor for each column."""

    kernel: ProductKernel
    nugget: float
    scatter: float
    loss: float = np.inf

    def noise(self, weights: Floats) -> Floats:
        return JITTER + self.nugget + self.scatter * weights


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
        return _descend(columns, _blocks(columns.points, known, mixing=0.7), first, True, _TOL)
    inputs = np.flatnonzero(np.ptp(columns.points, axis=0) > 0)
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
    mixed = _blocks(columns.points, start, mixing=1e3)
    # The first descent only finds a start for the next, and half of many blocks are enough.
    some = mixed[::2] if len(mixed) > 2 else mixed
    best = _descend(columns, some, first, warped=False, tolerance=5 * _TOL)
    if columns.interpolates and _explains_little(columns, some, best):
        first = replace(
            first,
            kernel=replace(start, lengths=start.lengths / 5),
            nugget=first.nugget / 20 if columns.mu is None else first.nugget,
        )
        rival = _descend(columns, some, first, warped=False, tolerance=5 * _TOL)
        best = rival if rival.loss < best.loss else best
    best = _drop_idle_inputs(columns, mixed, best)
    blocks = _blocks(columns.points, best.kernel, mixing=0.7)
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
        if _left_out_error(columns, blocks, rival) < _left_out_error(columns, blocks, best):
            best = rival
    return _drop_idle_inputs(columns, blocks, best)


def noise_price(ratio: Any) -> Any:
    """A weak prior for little noise, as in most simulators. It settles what few runs cannot."""
    return _NOISE_PRICE * np.log1p(ratio / _SMALL_NOISE)


def _left_out_error(columns: KernelTargets, blocks: list[Ints], covariance: Covariance) -> float:
    """The sum of the squared leave-one-out errors, within the blocks."""
    total = 0.0
    for block in blocks:
        points = columns.points[block]
        inverse = np.linalg.inv(
            covariance.kernel(points, points) + np.diag(covariance.noise(columns.weights)[block])
        )
        inverse -= np.outer(inverse.sum(axis=0), inverse.sum(axis=0)) / inverse.sum()
        total += np.sum((inverse @ columns.values[block] / inverse.diagonal()[:, None]) ** 2)
    return total


def restricted_loss(
    columns: KernelTargets, blocks: list[Ints], covariance: Covariance, with_gradient: bool = True
) -> tuple[float, Floats, Floats]:
    """Minus the restricted log-likelihood of independent blocks, up to a constant.

    Each column's mean and variance are profiled out. Also returns the derivatives for the kernel,
    as `ProductKernel.gradient` gives them, and those for the log nugget and log scatter.
    """
    kernel, noise = covariance.kernel, covariance.noise(columns.weights)
    n_columns = columns.values.shape[1]
    log_det, squares, solved = 0.0, np.full(n_columns, 1e-300), []
    for block in blocks:
        matrix = kernel.lower(columns.points[block])
        matrix.flat[:: len(block) + 1] += noise[block]
        factor, failed = lapack.dpotrf(matrix.T)
        if failed:
            return 1e30, np.zeros((3, len(kernel.inputs))), np.zeros(2)
        values = columns.values[block]
        both = lapack.dpotrs(factor, np.column_stack([np.ones(len(block)), values]))[0]
        level, total = both[:, :1], both[:, 0].sum()
        coef = both[:, 1:] - level * (both[:, 1:].sum(axis=0) / total)
        log_det += 2 * np.log(factor.diagonal()).sum() + np.log(total)
        squares += np.abs((coef * values).sum(axis=0))
        solved.append((block, matrix, factor, level / np.sqrt(total), coef))
    freedom = sum(len(block) - 1 for block in blocks)
    loss = profiled_loss(log_det, squares, freedom).sum()

    by_kernel, by_noise = np.zeros((3, len(kernel.inputs))), np.zeros(2)
    for block, matrix, factor, level, coef in solved if with_gradient else []:
        outer = np.hstack([level, coef * np.sqrt(freedom / squares / n_columns)])
        slope = lapack.dpotri(factor, overwrite_c=True)[0].T
        slope -= outer @ outer.copy().T
        by_noise += slope.diagonal().sum(), slope.diagonal() @ columns.weights[block]
        slope *= matrix
        by_kernel += kernel.gradient(columns.points[block], slope)
    by_noise *= covariance.nugget / 2, covariance.scatter / 2
    return loss, n_columns * by_kernel, n_columns * by_noise


def _descend(
    columns: KernelTargets, blocks: list[Ints], start: Covariance, warped: bool, tolerance: float
) -> Covariance:
    kernel, n_inputs = start.kernel, len(start.kernel.inputs)
    table = np.array([np.log(kernel.lengths), logit(kernel.shares), kernel.warps])
    first = np.append(table, np.log(np.maximum([start.nugget, start.scatter], JITTER)))
    rows = np.array([True, columns.flexible, columns.flexible and warped])
    scatters = np.ptp(columns.weights) > 0 or (columns.mu is not None and columns.weights.any())
    free = np.append(np.repeat(rows, n_inputs), [columns.mu is None, scatters])
    free[2 * n_inputs : -2] &= ~kernel.nominal
    low = np.append(np.repeat(_LOW, n_inputs), [_LOG_NOISE_BOUNDS[0]] * 2)
    low[:n_inputs] = np.log(columns.spacing[kernel.inputs])
    high = np.append(np.repeat(_HIGH, n_inputs), [_LOG_NOISE_BOUNDS[1]] * 2)
    prior_scale = _PRIOR_SCALE if columns.flexible else _PLAIN_PRIOR_SCALE

    # The more inputs there are, the smaller the share that each is likely to have.
    centres = _PRIOR_CENTRE - [
        [0],
        [np.log(max(int(np.ptp(columns.points, axis=0).astype(bool).sum()), 2) / 2)],
        [0],
    ]

    def unpack(parameters: Floats) -> Covariance:
        lengths, odds, warps = parameters[:-2].reshape(3, -1).copy()
        nugget, scatter = np.exp(parameters[-2:])
        return Covariance(
            replace(kernel, lengths=np.exp(lengths), shares=expit(odds), warps=warps),
            nugget if columns.mu is None else columns.mu,
            scatter if scatters else 0.0,
        )

    def objective(parameters: Floats) -> tuple[float, Floats]:
        covariance = unpack(parameters)
        loss, by_kernel, by_noise = restricted_loss(columns, blocks, covariance)
        by_kernel[1] *= covariance.kernel.shares * (1 - covariance.kernel.shares)
        offsets = np.where(rows[:, None], parameters[:-2].reshape(3, -1) - centres, 0)
        widths = _PRIOR_DOF * prior_scale**2
        penalty = np.sum((_PRIOR_DOF + 1) / 2 * np.log1p(offsets**2 / widths))
        by_kernel += (_PRIOR_DOF + 1) * offsets / (widths + offsets**2)
        if columns.interpolates and columns.mu is None:
            penalty += noise_price(covariance.nugget)
            by_noise[0] += _NOISE_PRICE * covariance.nugget / (covariance.nugget + _SMALL_NOISE)
        return loss + penalty, np.append(by_kernel, by_noise)

    n_values = sum(map(len, blocks)) * columns.values.shape[1]
    tolerance *= columns.slack * max(1, n_values / 100)
    found, loss = minimise(objective, first, free, (low, high), tolerance)
    return replace(unpack(found), loss=loss)


def _drop_idle_inputs(
    columns: KernelTargets, blocks: list[Ints], covariance: Covariance
) -> Covariance:
    def loss_with(kernel: ProductKernel) -> float:
        return restricted_loss(columns, blocks, replace(covariance, kernel=kernel), False)[0]

    kernel = covariance.kernel
    loss = loss_with(kernel)
    # Inputs that are each too weak to pay their price stay if together they beat chance.
    for price in (0.0, _INPUT_PRICE):
        fewest, lowest = kernel, loss
        for weakest in kernel.inputs[np.argsort(kernel.shares / kernel.lengths**2)]:
            fewer = fewest.restricted(fewest.inputs != weakest)
            if columns.interpolates and not len(fewer.inputs):
                break
            if (loss_without := loss_with(fewer)) < lowest + price:
                fewest, lowest = fewer, loss_without
        n_dropped = len(covariance.kernel.inputs) - len(fewest.inputs)
        if lowest < loss + _INPUT_PRICE + _CHANCE_GAIN * n_dropped:
            kernel, loss = fewest, lowest
    return replace(covariance, kernel=kernel)


def _explains_little(columns: KernelTargets, blocks: list[Ints], covariance: Covariance) -> bool:
    """Whether the values are left mostly unexplained, as when fast change passes for noise."""
    nothing = Covariance(covariance.kernel.restricted(covariance.kernel.inputs < 0), 1, 0)
    gain = restricted_loss(columns, blocks, nothing, False)[0] - covariance.loss
    return gain < 0.7 * sum(map(len, blocks))


def _blocks(points: Floats, kernel: ProductKernel, mixing: float) -> list[Ints]:
    """Halve the points along their longest side until small, so that time is linear in them.

    Near points show fine detail, but a clean cut would hide a jump that lies along it. So points
    are first displaced at random, by `mixing` times their deviation.
    """
    if not len(kernel.inputs):
        return [np.arange(min(len(points), _BLOCK))]
    stretched = points[:, kernel.inputs] * np.sqrt(kernel.shares) / kernel.lengths
    rng = np.random.default_rng(0)

    def halves(block: Ints) -> list[Ints]:
        side = stretched[block, stretched[block].std(axis=0).argmax()]
        return np.array_split(block[np.argsort(rng.normal(side, mixing * side.std()))], 2)

    blocks = [np.arange(len(points))]
    while len(blocks[0]) > _BLOCK:
        blocks = [half for block in blocks for half in halves(block)]
    return blocks[:: -(-len(points) // _MOST_SEARCHED)]


def profiled_loss(log_det: Any, squares: Any, dof: int) -> Any:
    """Minus a restricted log-likelihood, up to a constant, at its likeliest variance."""
    return (log_det + dof * np.log(squares)) / 2
