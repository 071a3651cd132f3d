"""Fit one regressor to each scaled flux."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np
from tqdm.auto import tqdm

from .._model.species import Species
from .._utils.typing import Floats
from .._utils.validation import as_mapping, check_known, check_limits
from .scaling import choose_parts, choose_scaling
from .surrogate import Regressor, Surrogate, check_fluxes

Penalties: TypeAlias = float | Mapping[str, float]

_ROUNDED = 1e-3  # fluxes this close to the map's own are those, perhaps by way of a file


def fit_surrogate(
    regressor: Regressor, species: Species, X: Any, Y: Any, mu: Penalties, progress: bool
) -> Surrogate:
    from sklearn.base import clone  # slow to import, and an ensemble's workers may not need it

    flux_map = species.flux_map
    limits = check_limits(X, flux_map.inputs)
    fluxes = check_fluxes(Y, flux_map.outputs, len(limits))
    scaling = choose_scaling(limits, fluxes, flux_map.carbon_atoms)
    inputs, parts, mus = scaling.inputs(limits), [], _by_part(mu, species)
    chosen = list(choose_parts(inputs, fluxes, len(flux_map.uptakes)))
    for part in tqdm(chosen, species.name, delay=1, disable=not progress):
        rows, target = part.problem(inputs, fluxes)
        if np.ptp(target) <= 1e-6 * target.max():
            parts.append(replace(part, constant=target.mean()))
            continue
        estimator = clone(regressor)
        if (name := part.name(flux_map.outputs)) in mus:
            estimator.set_params(**{_mu_parameter(estimator): mus[name]})
        parts.append(replace(part, estimator=estimator.fit(rows, target)))
    is_exact = _are_exact(species, limits, fluxes)
    return Surrogate(flux_map, clone(regressor), mus, scaling, parts, is_exact)


def _by_part(mu: Any, species: Species) -> dict[str, float]:
    """By the names of `Surrogate.estimators`, from those or from a metabolite or an exchange."""
    parts = {"growth": ["growth"]}
    for metabolite, id_ in zip(species.metabolites, species.flux_map.outputs[1:], strict=True):
        parts[metabolite] = parts[id_] = [f"uptake {id_}", f"secretion {id_}"]
        parts |= {name: [name] for name in parts[id_]}
    given = as_mapping(mu, "mu") if hasattr(mu, "items") else dict.fromkeys(parts, mu)
    check_known(given, parts, f"flux of {species.name!r}")
    return {name: value for flux, value in given.items() for name in parts[flux]}


def _mu_parameter(estimator: Any) -> str:
    names = [name for name in estimator.get_params() if name.rpartition("__")[2] == "mu"]
    if len(names) != 1:
        raise ValueError(f"mu needs a regressor with one parameter of that name: {estimator!r}.")
    return names[0]


def _are_exact(species: Species, limits: Floats, fluxes: Floats) -> bool:
    try:
        exact = species.flux_map.predict(limits)
    except ValueError:  # the model has no fluxes at some of the user's own limits
        return False
    return bool((np.abs(fluxes - exact) <= _ROUNDED * np.abs(exact).max(axis=0) + 1e-9).all())
