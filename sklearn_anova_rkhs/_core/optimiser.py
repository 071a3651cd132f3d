"""Bounded descent on some of a model's hyperparameters."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np
from scipy.linalg import lapack
from scipy.optimize import OptimizeResult, minimize

from .._utils.typing import Bools, Floats

# The gradient and the curvature, which are worked out only where a step is accepted.
Derivatives: TypeAlias = Callable[[], tuple[Floats, Floats]]

_MOST_STEPS = 50


def minimise(
    objective: Callable[[Floats], tuple[float, Floats]],
    start: Floats,
    free: Bools,
    bounds: tuple[Floats, Floats],
    tolerance: float,
) -> tuple[Floats, float]:
    """Move the `free` parameters within bounds, until steps gain less than `tolerance`."""
    parameters = np.where(free, np.clip(start, *bounds), start)
    first, (first_loss, first_gradient) = parameters[free], objective(parameters)
    if not free.any():
        return parameters, first_loss
    # L-BFGS-B's first step is the gradient itself, which unscaled would leap to a corner and stall.
    scale, history = max(1.0, np.abs(first_gradient[free]).max()), []

    def of_free(values: Floats) -> tuple[float, Floats]:
        parameters[free] = values
        is_first = np.array_equal(values, first)
        loss, gradient = (first_loss, first_gradient) if is_first else objective(parameters)
        # A loss that cannot be had stands as a wall just high enough to turn the line search back.
        return min(loss, first_loss + 10 * scale) / scale, gradient[free] / scale

    def stop_when_flat(intermediate_result: OptimizeResult) -> None:
        history.append(intermediate_result.fun * scale)
        if len(history) > 3 and history[-4] - history[-1] < 3 * tolerance:
            raise StopIteration

    result = minimize(
        of_free,
        first,
        jac=True,
        method="L-BFGS-B",
        bounds=np.column_stack(bounds)[free],
        callback=stop_when_flat,
        options={"maxfun": 200, "maxcor": 30, "maxls": 10},
    )
    parameters[free] = result.x
    return parameters, float(result.fun * scale)


def newton_descent(
    objective: Callable[[Floats], tuple[float, Derivatives]],
    start: Floats,
    bounds: tuple[Floats, Floats],
    longest_steps: Floats,
    tolerance: float,
) -> tuple[Floats, float]:
    """Levenberg-Marquardt steps within bounds, until they gain less than `tolerance`."""
    low, high = bounds
    parameters = start.clip(low, high)
    loss, derivatives = objective(parameters)
    ridge, damping = 2 / longest_steps**2, 1.0
    step = before = np.zeros(len(start))
    for _ in range(_MOST_STEPS if np.isfinite(loss) and len(start) else 0):
        gradient, curvature = derivatives()
        _secant_update(curvature, step, gradient - before)
        held = np.where(gradient > 0, parameters <= low, parameters >= high)
        before, gradient = gradient, gradient * ~held
        curvature[held] = curvature[:, held] = 0
        gain, expected = 0.0, np.inf
        while not gain > 0 and expected > tolerance / 2:
            system = curvature + np.diag(damping * ridge)
            step = -lapack.dgesv(system.T, gradient, overwrite_a=True)[2]
            step /= max(1, np.abs(step / longest_steps).max())
            expected = -step @ (gradient + curvature @ step / 2)
            trial = (parameters + step).clip(low, high)
            trial_loss, derivatives = objective(trial)
            gain = loss - trial_loss
            if gain > expected / 2:
                damping /= 3
            elif not gain > expected / 4:
                damping = 4 * max(damping, 1)
        if gain > 0:
            parameters, loss, step = trial, trial_loss, trial - parameters
        if not gain > 0 or max(gain, expected) < tolerance:
            break
    return parameters, loss


def _secant_update(curvature: Floats, step: Floats, change: Floats) -> None:
    """Make the curvature agree with the gradient's `change` over the last step, as BFGS does."""
    foreseen = curvature @ step
    along, expected = change @ step, foreseen @ step
    if along > expected / 10 > 0:
        both = np.array([change, foreseen])
        curvature += both.T / [along, -expected] @ both
