"""Fit one regressor to each scaled flux."""

from dataclasses import replace
from typing import Any

import numpy as np
from tqdm.auto import tqdm

from .._model.species import Species
from .._utils.validation import check_limits
from .scaling import choose_parts, choose_scaling
from .surrogate import Surrogate, check_fluxes


def fit_surrogate(regressor: Any, species: Species, X: Any, Y: Any, progress: bool) -> Surrogate:
    from sklearn.base import clone  # slow to import, and an ensemble's workers may not need it

    flux_map = species.flux_map
    limits, fluxes = check_limits(X, flux_map.uptakes), check_fluxes(Y, flux_map.outputs, len(X))
    scaling = choose_scaling(limits, fluxes, flux_map.carbon_atoms)
    inputs, parts = scaling.inputs(limits), []
    chosen = list(choose_parts(inputs, fluxes))
    for part in tqdm(chosen, species.name, delay=1, disable=not progress):
        rows, target = part.problem(inputs, fluxes)
        if np.ptp(target) <= 1e-6 * target.max():
            parts.append(replace(part, constant=target.mean()))
        else:
            parts.append(replace(part, estimator=clone(regressor).fit(rows, target)))
    return Surrogate(flux_map.outputs, clone(regressor), scaling, parts)
