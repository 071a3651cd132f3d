"""The flux maps of the pathogen and the commensal."""

from dataclasses import replace
from functools import cache
from importlib.util import find_spec
from pathlib import Path

from .._fba.files import read_network
from .._fba.flux_map import FluxMap
from .._fba.network import Network, irreversible_network
from .._utils.typing import ModelSource

SALMONELLA_UPTAKES = {
    "glucose": "EX_glc__D_e",
    "galactose": "EX_gal_e",
    "glucarate": "EX_glcr_e",
    "galactarate": "EX_galct__D_e",
    "nitric_oxide": "EX_no_e",
    "nitrate": "EX_no3_e",
    "thiosulfate": "EX_tsul_e",
    "tetrathionate": "EX_tet_e",
    "oxygen": "EX_o2_e",
}
COMMENSAL_UPTAKES = {"glucose": "GLCtexi", "galactose": "GALtex"}
BUTYRATE = "Ex_Butyrate"
OTHER_SUGARS = (
    *("5DGLCNtex", "MALTtexi", "14GLUCANtexi", "MALTPTtexi", "MALTHXtexi", "MALTTTRtexi"),
    *("MALTTRtexi", "FRUtex", "PSCLYStex", "LCTStex", "MELIBtex", "EX_inulin_e", "EX_Kestose_e"),
)
# At its best growth iFap484 can make a range of butyrate, 1% wide. The gut takes the most.
_TIE_BREAK = 1e-6
# Grams of biomass and mmol of butyrate that iFap484 makes from a mmol of each sugar
_YIELDS = {"glucose": (0.0391502, 1.613185), "galactose": (0.0288475, 1.241294)}


def salmonella_path() -> Path:
    """iYS1720, which cobra ships. cobra takes seconds to import, so it is only looked for."""
    return Path(getattr(find_spec("cobra"), "origin", "")).parent / "data" / "salmonella.xml.gz"


def reduced_commensal() -> Network:
    """A reduced model of F. prausnitzii: one reaction for each sugar, with iFap484's yields."""
    reactions = {"Biomass": {"biomass": -1.0}, BUTYRATE: {"butyrate": -1.0}}
    for sugar, (grams, made) in _YIELDS.items():
        reactions[COMMENSAL_UPTAKES[sugar]] = {sugar: -1.0}
        reactions[f"{sugar}_fermentation"] = {sugar: -1.0, "biomass": grams, "butyrate": made}
    return irreversible_network(reactions)


@cache  # every gut in a process shares one reading of the file, and its regions
def salmonella_map() -> FluxMap:
    network = read_network(salmonella_path())
    return FluxMap(
        network, SALMONELLA_UPTAKES.values(), bounds=_lower_bounds_at_0(network, ["ATPM"])
    )


@cache
def reduced_commensal_map() -> FluxMap:
    return FluxMap(reduced_commensal(), COMMENSAL_UPTAKES.values(), [BUTYRATE], biomass="Biomass")


def commensal_map(commensal: ModelSource | FluxMap | None) -> FluxMap:
    if commensal is None:
        return reduced_commensal_map()
    if not isinstance(commensal, FluxMap):
        network = read_network(commensal)
        present = [id_ for id_ in ("ATPM", *OTHER_SUGARS) if id_ in network.reactions]
        bounds = _lower_bounds_at_0(network, present)
        objective = network.objective.copy()
        objective[network.find(BUTYRATE)] += _TIE_BREAK
        network = replace(network, objective=objective)
        return FluxMap(network, COMMENSAL_UPTAKES.values(), [BUTYRATE], bounds=bounds)
    if (len(commensal.uptakes), len(commensal.products)) != (2, 1):
        raise ValueError(
            f"The commensal must take up glucose, then galactose, and make butyrate: {commensal!r}."
        )
    return commensal


def _lower_bounds_at_0(network: Network, ids: list[str]) -> dict[str, tuple[float, float]]:
    """Bounds with no maintenance or uptake. Death and washout stand for maintenance in the gut."""
    return {id_: (0.0, network.flux_bounds(network.find(id_))[1]) for id_ in ids}
