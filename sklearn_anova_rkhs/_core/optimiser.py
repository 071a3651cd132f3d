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
    parameters, history = np.where(free, np.clip(start, *bounds), start), []

    def of_free(values: Floats) -> tuple[float, Floats]:
        parameters[free] = values
        loss, gradient = objective(parameters)
        return loss, gradient[free]

    def stop_when_flat(intermediate_result: OptimizeResult) -> None:
        history.append(intermediate_result.fun)
        if len(history) > 3 and history[-4] - history[-1] < 3 * tolerance:
            raise StopIteration

    if not free.any():
        return parameters, objective(parameters)[0]
    result = minimize(
        of_free,
        parameters[free],
        jac=True,
        method="L-BFGS-B",
        bounds=np.column_stack(bounds)[free],
        callback=stop_when_flat,
        options={"maxfun": 200, "maxcor": 30, "maxls": 10},
    )
    parameters[free] = result.x
    return parameters, float(result.fun)
