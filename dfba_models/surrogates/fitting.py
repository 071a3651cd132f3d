"""Fit one regressor to each scaled flux."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from tqdm.auto import tqdm

from .._typing import Floats
from .._validation import check_limits
from ..species import Species
from .surrogate import Part, Scaling, Surrogate

_NEGLIGIBLE = 1e-7  # of the largest value: the solver's round-off would swamp a ratio
_OUT_OF_PROPORTION = 50


def fit_surrogate(regressor: Any, species: Species, X: Any, Y: Any, progress: bool) -> Surrogate:
    from sklearn.base import clone  # slow to import, and an ensemble's workers may not need it

    flux_map = species.flux_map
    limits, fluxes = check_limits(X, flux_map.uptakes), _check_fluxes(Y, flux_map.outputs, len(X))
    scaling = _scaling(limits, fluxes, flux_map.carbon_atoms)
    problems = list(learning_problems(scaling, limits, fluxes))
    parts = []
    for part, inputs, target in tqdm(problems, species.name, delay=1, disable=not progress):
        if not len(target) or np.ptp(target) <= 1e-6 * target.max():
            parts.append(replace(part, constant=target.mean() if len(target) else 0.0))
        else:
            parts.append(replace(part, estimator=clone(regressor).fit(inputs, target)))
    return Surrogate(flux_map.outputs, clone(regressor), scaling, parts)


def learning_problems(
    scaling: Scaling, limits: Floats, fluxes: Floats
) -> Iterator[tuple[Part, Floats, Floats]]:
    """Each part of a surrogate, with the inputs and the target that its regressor is given."""
    inputs = scaling.inputs(limits)
    for output, flux in enumerate(fluxes.T):
        for is_uptake in [True, False] if 0 < output <= limits.shape[1] else [False]:
            part = Part(output, is_uptake)
            units = part.units(inputs)
            rows = np.abs(units) > _NEGLIGIBLE * np.abs(units).max()
            target = np.maximum(flux[rows] / units[rows], 0.0)
            if (target * np.abs(units[rows]) > _NEGLIGIBLE * np.abs(fluxes).max()).any():
                yield part, inputs[rows], target


def _check_fluxes(Y: Any, outputs: list[str], n_rows: int) -> Floats:
    if isinstance(Y, pd.DataFrame) and set(Y.columns) == set(outputs):
        Y = Y[outputs]
    elif isinstance(Y, pd.DataFrame) and any(isinstance(column, str) for column in Y):
        raise ValueError(f"Y has the columns {list(Y.columns)}, not {outputs}.")
    fluxes = np.asarray(Y, dtype=np.float64)
    if fluxes.shape != (n_rows, len(outputs)) or not n_rows:
        raise ValueError(f"Y must have a row for each row of X, and the columns {outputs}.")
    if len(bad := np.flatnonzero(~np.isfinite(fluxes).all(axis=1))):
        raise ValueError(f"Y is not finite in the rows {bad[:10].tolist()}.")
    return fluxes


def _scaling(limits: Floats, fluxes: Floats, carbon_atoms: Floats) -> Scaling:
    known = np.isfinite(carbon_atoms).all() and carbon_atoms.any()
    weights = carbon_atoms / carbon_atoms.max() if known else np.ones(len(carbon_atoms))
    supply, activity = limits @ weights, np.abs(fluxes).max(axis=1)
    active = activity > _NEGLIGIBLE * activity.max()
    offset = 0.0
    if active.any():
        # A cell that is busy with next to no listed carbon lives on something else in its medium.
        needed = supply[active] / activity[active]
        if needed.min() * _OUT_OF_PROPORTION <= np.median(needed):
            offset = float(supply.mean()) or 1.0
    supply = np.maximum(supply + offset, _NEGLIGIBLE * supply.max() + 1e-300)
    uptakes = -fluxes[:, 1 : 1 + len(weights)]
    return Scaling(weights, 1.05 * np.maximum(uptakes / supply[:, None], 0.0).max(axis=0), offset)
