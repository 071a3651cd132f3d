"""Bounded descent on some of a model's hyperparameters."""

from collections.abc import Callable

import numpy as np
from scipy.optimize import OptimizeResult, minimize

from .._utils.typing import Bools, Floats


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
