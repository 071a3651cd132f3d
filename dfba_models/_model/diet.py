"""Whole models on a medium, with every exchange shared by its id."""

from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import numpy as np
import pandas as pd

from .._fba.biomass import find_biomass
from .._fba.exchanges import all_exchanges
from .._fba.files import read_network
from .._fba.linear_program import Bounds
from .._fba.medium import lacking
from .._utils.typing import Floats, Formula, ModelSource
from .._utils.validation import abridged, as_mapping, check_known, non_negative, warn
from .species import Species
from .uptake import MichaelisMenten

DEFAULT_VMAX, DEFAULT_KM = 10.0, 0.01


def read_medium(medium: Any) -> dict[str, float]:
    """From a mapping, a Series or a table of one column, with its rows as they were published."""
    if isinstance(medium, pd.DataFrame) and medium.shape[1] == 1:
        medium = medium.iloc[:, 0]
    if not hasattr(medium, "items") or isinstance(medium, pd.DataFrame):
        raise TypeError(
            "medium must map exchange ids to mmol/l: a dict, or a Series such as "
            "table.set_index('id')['mmol_per_l']."
        )
    rows = [(id_, level) for id_, level in medium.items() if not (pd.isna(id_) and pd.isna(level))]
    if odd := [id_ for id_, _ in rows if not isinstance(id_, str)]:
        raise ValueError(f"medium must be indexed by exchange ids, not by {abridged(odd, 3)}.")
    levels = [non_negative(level, f"The medium's {id_!r}") for id_, level in rows]
    return as_mapping(pd.Series(levels, [id_.strip() for id_, _ in rows], float), "The medium")


def species_on_medium(
    models: Mapping[str, ModelSource],
    medium: Mapping[str, float],
    vmax: Formula | Mapping[str, Formula],
    km: Formula | Mapping[str, Formula],
    bounds: Mapping[str, Bounds],
    biomass: Mapping[str, str],
    memory: float,
) -> tuple[list[Species], dict[str, float]]:
    """Also returns the medium by the ids of the states, where it names another step or a twin."""
    check_known([*bounds, *biomass], models, "species")
    networks, exchanges, species = {}, {}, []
    for name, model in models.items():
        with _naming(name):
            networks[name] = network = read_network(model)
            exchanges[name] = all_exchanges(network, find_biomass(network, biomass.get(name)))
    shared = {id_: id_ for own in exchanges.values() for id_ in own}
    state_of = {
        other: id_ for own in exchanges.values() for id_, others in own.items() for other in others
    } | shared
    renamed = pd.Series(medium, dtype=float).rename(state_of)
    medium = as_mapping(renamed, "The medium")
    _check_shared({name: list(own) for name, own in exchanges.items()}, medium)
    ids = {*shared, *medium}
    vmaxes, kms = _by_exchange(vmax, DEFAULT_VMAX, ids), _by_exchange(km, DEFAULT_KM, ids)
    for name, own in exchanges.items():
        uptakes = {id_: MichaelisMenten(id_, vmax=vmaxes[id_], km=kms[id_]) for id_ in own}
        options: dict[str, Any] = {"bounds": bounds.get(name), "biomass": biomass.get(name)}
        with _naming(name):
            species.append(Species(name, networks[name], uptakes=uptakes, memory=memory, **options))
    return species, medium


@contextmanager
def _naming(species: str) -> Iterator[None]:
    try:
        yield
    except ValueError as error:
        raise ValueError(f"In the model of {species!r}: {error}") from None


def _by_exchange(value: Any, default: float, ids: set[str]) -> dict[str, Formula]:
    if not hasattr(value, "items"):
        return dict.fromkeys(ids, value)
    check_known(given := as_mapping(value, "vmax or km"), ids, "exchange")
    return dict.fromkeys(ids, default) | given


def _check_shared(exchanges: Mapping[str, list[str]], medium: Mapping[str, float]) -> None:
    counts = Counter(id_ for own in exchanges.values() for id_ in own)
    for name, own in exchanges.items():
        if not own:
            raise ValueError(f"The model of {name!r} has no exchange reactions.")
    for name, own in exchanges.items():
        others = [id_ for id_ in counts if counts[id_] > (id_ in own)]
        if others and all(counts[id_] == 1 for id_ in own):
            raise ValueError(
                f"{name!r} shares no exchange ids with the others: it has {own[:3]}, and they "
                f"have {others[:3]}. Translate the models to one set of ids, such as BiGG's."
            )
        if medium and not medium.keys() & own:
            raise ValueError(
                f"The medium shares no exchange ids with {name!r}: it has {list(medium)[:3]}, and "
                f"the model has {own[:3]}."
            )


def warn_of_hunger(species: Species, inputs: Floats) -> None:
    """`inputs` are those of its flux map in the fresh medium."""
    flux_map = species.flux_map
    most = inputs.copy()
    most[: len(flux_map.uptakes)] = np.maximum(inputs[: len(flux_map.uptakes)], DEFAULT_VMAX)
    if needed := lacking(flux_map.program, inputs, most, flux_map.carbon_atoms):
        warn(
            f"{species.name!r} cannot grow on the medium alone. It lacks "
            f"{[flux_map.uptakes[limit] for limit in needed]}, or others that would do as well. "
            "It will grow only if other species supply them."
        )
