"""Choose the kernel and the noise that a few columns of values share, by their likelihood."""

from dataclasses import replace
from functools import cache

import numpy as np

from .._utils.typing import Ints
from .kernel_descent import KernelTargets, descend
from .kernels import ProductKernel
from .likelihood import Block, Covariance, Likelihood, n_points

_BLOCK = 320
_MOST_SEARCHED = 2048
_INPUT_PRICE = 2.0  # the log-likelihood that an input must add to be kept
_CHANCE_GAIN = 0.2  # what an idle input adds, on average
_QUICKER = (6, 30)
_TOL, _ROUGH_TOL = 0.08, 1.0


def search_covariance(
    columns: KernelTargets, kernel: str, known: ProductKernel | None = None
) -> Covariance:
    """The most probable covariance. With ``kernel="auto"``, its smoothness is chosen too.

    From the `known` kernel of values like these, one descent is enough.
    """
    if known is not None:
        first = Covariance(known, 0.003, 0.003)
        return descend(columns, _blocks(columns, known, mixing=0.7), first, True, _TOL)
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
    best = descend(columns, some, first, warped=False, tolerance=_ROUGH_TOL)
    if columns.interpolates and _explains_little(some, best):
        first = replace(
            first,
            kernel=replace(start, lengths=start.lengths / 5),
            nugget=first.nugget / 20 if columns.mu is None else first.nugget,
        )
        rival = descend(columns, some, first, warped=False, tolerance=_ROUGH_TOL)
        best = rival if rival.loss < best.loss else best
    best = _drop_idle_inputs(columns, mixed, best)
    if columns.interpolates:
        best = _quicken_an_input(columns, some, best)
    blocks = _blocks(columns, best.kernel, mixing=0.7)
    best = descend(columns, blocks, best, warped=True, tolerance=_TOL)
    if kernel == "auto":
        for name, stretch in [("gaussian", 0.6), ("matern32", 1.5)]:
            other = replace(best.kernel, name=name, lengths=stretch * best.kernel.lengths)
            rival = descend(columns, blocks, replace(best, kernel=other), True, _TOL)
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
        rival = descend(columns, blocks, replace(first, kernel=straight), False, _TOL)
        if Likelihood(blocks, rival).left_out_error() < Likelihood(blocks, best).left_out_error():
            best = rival
    return _drop_idle_inputs(columns, blocks, best)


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


def _quicken_an_input(
    columns: KernelTargets, blocks: list[Block], covariance: Covariance
) -> Covariance:
    """Try each input on a far shorter scale, since a descent may take a ripple for noise."""
    kernel = covariance.kernel
    rivals = (
        replace(covariance, kernel=replace(kernel, lengths=lengths))
        for factor in _QUICKER
        for lengths in kernel.lengths / factor ** np.eye(len(kernel.inputs))
        if (lengths >= columns.spacing[kernel.inputs]).all()
    )
    return min([covariance, *rivals], key=lambda own: Likelihood(blocks, own).loss)


def _explains_little(blocks: list[Block], covariance: Covariance) -> bool:
    """Whether the values are left mostly unexplained, as when fast change passes for noise."""
    nothing = Covariance(covariance.kernel.restricted(covariance.kernel.inputs < 0), 1, 0)
    return Likelihood(blocks, nothing).loss - covariance.loss < 0.7 * n_points(blocks)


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
