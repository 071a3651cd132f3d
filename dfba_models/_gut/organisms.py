"""The flux maps of the pathogen and the commensal."""

from functools import cache
from importlib.resources import files
from typing import TYPE_CHECKING

from .._fba.flux_map import FluxMap
from .._fba.models import find_reaction, read_model
from .._utils.typing import ModelSource

if TYPE_CHECKING:
    import cobra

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
# Grams of biomass and mmol of butyrate that iFap484 makes from a mmol of each sugar
_YIELDS = {"glucose": (0.0391502, 1.613185), "galactose": (0.0288475, 1.241294)}


def salmonella_model() -> "cobra.Model":
    """iYS1720, as cobra ships it."""
    return read_model(str(files("cobra") / "data" / "salmonella.xml.gz"))


def reduced_commensal_model() -> "cobra.Model":
    """A reduced model of F. prausnitzii: one reaction for each sugar, with iFap484's yields."""
    import cobra

    model = cobra.Model("reduced_faecalibacterium")
    biomass, butyrate = (cobra.Metabolite(id_, compartment="e") for id_ in ("biomass", "butyrate"))
    reactions = {"Biomass": {biomass: -1.0}, BUTYRATE: {butyrate: -1.0}}
    for name, (grams, made) in _YIELDS.items():
        sugar = cobra.Metabolite(name, compartment="e")
        reactions[COMMENSAL_UPTAKES[name]] = {sugar: -1.0}
        reactions[f"{name}_fermentation"] = {sugar: -1.0, biomass: grams, butyrate: made}
    model.add_reactions([cobra.Reaction(id_, upper_bound=float("inf")) for id_ in reactions])
    for id_, metabolites in reactions.items():
        model.reactions.get_by_id(id_).add_metabolites(metabolites)
    model.objective = "Biomass"
    return model


@cache  # every gut in a process shares one reading of the file, and its regions
def salmonella_map() -> FluxMap:
    model = salmonella_model()
    return FluxMap(model, SALMONELLA_UPTAKES.values(), bounds=_lower_bounds_at_0(model, ["ATPM"]))


@cache
def reduced_commensal_map() -> FluxMap:
    return FluxMap(reduced_commensal_model(), COMMENSAL_UPTAKES.values(), [BUTYRATE])


def commensal_map(commensal: ModelSource | FluxMap | None) -> FluxMap:
    if commensal is None:
        return reduced_commensal_map()
    if not isinstance(commensal, FluxMap):
        model = read_model(commensal)
        present = [id_ for id_ in ("ATPM", *OTHER_SUGARS) if model.reactions.has_id(id_)]
        bounds = _lower_bounds_at_0(model, present)
        return FluxMap(model, COMMENSAL_UPTAKES.values(), [BUTYRATE], bounds=bounds)
    if (len(commensal.uptakes), len(commensal.products)) != (2, 1):
        raise ValueError(
            f"The commensal must take up glucose, then galactose, and make butyrate: {commensal!r}."
        )
    return commensal


def _lower_bounds_at_0(model: "cobra.Model", ids: list[str]) -> dict[str, tuple[float, float]]:
    """Bounds with no maintenance or uptake. Death and washout stand for maintenance in the gut."""
    return {id_: (0.0, find_reaction(model, id_).upper_bound) for id_ in ids}
