"""Tell the user what is wrong with a model's medium."""

import numpy as np

from .._utils.typing import Floats
from .._utils.validation import abridged, warn
from .linear_program import LinearProgram
from .optima import Optima
from .solver import Solver

_OPEN_LIMIT = 1000.0
_NO_FLUX = 1e-7
_TRACE = 1e-8  # a coefficient that HiGHS's tolerances may hide


def check_medium(solver: Solver, uptakes: list[str]) -> None:
    """Try the model with its limits wide open, and closed. Bounds that are formulas are open."""
    program = solver.program
    is_formula = program.plus >= program.n_limits
    forced = program.costs[:, :-2].any(axis=1)

    def optimum(limit: float) -> tuple[Floats, Floats | None]:
        inputs = np.append(np.full(program.n_limits, limit), np.zeros(len(program.bound_inputs)))
        upper = np.where(is_formula, _OPEN_LIMIT * ~forced, program.upper_at(inputs))
        return upper, solver.estimate(upper)

    def is_short(upper: Floats, x: Floats) -> np.ndarray:
        return program.required & (x < upper * (1 - _NO_FLUX))

    listed = abridged(uptakes)
    upper, x = optimum(_OPEN_LIMIT)
    has_traces = (np.abs(program.matrix.data) < _TRACE).any()
    if (
        x is None
        or x.max() > 1e5 * _OPEN_LIMIT
        or has_traces
        or is_short(upper, x).any()
        or (program.outputs @ x)[0] < _NO_FLUX
    ):
        if program.bound_inputs and x is None:
            return
        # The estimate blends the objectives. The exact solver has the last word, or says why not.
        x = Solver(program.with_upper(upper)).values(np.zeros(0))
        if short := sorted({program.owners[j] for j in np.flatnonzero(is_short(upper, x))}):
            raise ValueError(
                f"The bounds of {short} force a flux that can never be met, even with {listed} "
                "wide open. Relax those bounds, or open the reactions that the flux needs."
            )
    if (program.outputs @ x)[0] < _NO_FLUX:
        warn(
            f"The model does not grow even with {listed} wide open. Its medium probably lacks a "
            "nutrient: open that exchange, or list it among the uptakes. Or else its objective "
            "does not reward growth."
        )
        return
    upper, x = optimum(0.0)
    if x is None or program.bound_inputs or is_short(upper, x).any():
        return
    if (unfed := (program.outputs @ x)[0]) > _NO_FLUX:
        warn(
            f"The model grows at {unfed:.3g} with no uptake of {listed}. Other exchanges "
            "are probably open and feed it without limit: see model.medium."
        )


def lacking(program: LinearProgram, limits: Floats, most: Floats, sizes: Floats) -> list[int]:
    """Limits to raise to `most` for the cell to grow, none of them needless; [] if it does grow.

    Where several sets would do, the larger `sizes` are left out first.
    """
    optima = Optima(program)
    if optima.grows(limits) or not optima.grows(most):
        return []
    fluxes = (program.outputs @ optima.solver.values(most))[1 : 1 + program.n_limits]
    used = fluxes < -limits[: program.n_limits]
    used = np.pad(used, (0, len(limits) - len(used)))
    trial = np.where(used, most, limits)
    for limit in sorted(np.flatnonzero(used), key=lambda limit: -np.nan_to_num(sizes[limit])):
        trial[limit] = limits[limit]
        if not optima.grows(trial):
            trial[limit] = most[limit]
    return np.flatnonzero(trial > limits).tolist()
