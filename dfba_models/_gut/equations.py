"""The gut as a community: two species, the lumen's chemistry and the host."""

from dataclasses import asdict

from .._fba.flux_map import FluxMap
from .._model.processes import Dose, Reaction
from .._model.species import Species
from .._model.uptake import DepletionLimit
from ..community import Community
from .organisms import COMMENSAL_UPTAKES, SALMONELLA_UPTAKES
from .parameters import GutParameters

DOSE = 8.64e-3
INITIAL = {
    "salmonella": 0.0,
    "faecalibacterium": 0.0156,
    "neutrophils": 0.0,
    "glucose": 0.0200,
    "galactose": 0.0076,
    "glucarate": 0.0402,
    "galactarate": 0.0491,
    "nitric_oxide": 0.0245,
    "nitrate": 0.0310,
    "thiosulfate": 0.0,
    "tetrathionate": 0.0219,
    "oxygen": 0.0,
    "butyrate": 0.0,
    "epithelial_neutrophils": 0.0,
    "epithelial_nitric_oxide": 0.0,
    "epithelial_oxygen": 0.0,
    "epithelial_butyrate": 0.0,
}
_OXIDISED = {
    "glucose": ("glucarate", 1.0),
    "galactose": ("galactarate", 1.0),
    "nitric_oxide": ("nitrate", 1.0),
    "thiosulfate": ("tetrathionate", 0.5),  # two make one, which conserves sulphur
}
# The luminal states with an epithelial twin, and how their parameters' names begin
HOST = {
    "neutrophils": "neutrophil",
    "nitric_oxide": "nitric_oxide",
    "oxygen": "oxygen",
    "butyrate": "butyrate",
}


def gut_community(parameters: GutParameters, salmonella: FluxMap, commensal: FluxMap) -> Community:
    return Community(
        _species(salmonella, commensal),
        initial=INITIAL,
        dilution="dilution_rate",
        inflow={name: f"{name}_inflow" for name in ("glucose", "galactose", "thiosulfate")},
        doses=[Dose("dose_time", {"salmonella": "dose"})],
        reactions=_oxidation() + _host(),
        parameters=asdict(parameters) | {"dose": DOSE},
        attached=[f"epithelial_{name}" for name in HOST],
    )


def _species(salmonella: FluxMap, commensal: FluxMap) -> list[Species]:
    def limited(reactions: dict[str, str]) -> dict[str, DepletionLimit]:
        return {
            name: DepletionLimit(
                id_, time="depletion_time", vmax="max_uptake", offset="uptake_offset"
            )
            for name, id_ in reactions.items()
        }

    sugars = COMMENSAL_UPTAKES
    if set(commensal.uptakes) != set(sugars.values()):  # another model's ids: go by their order
        sugars = dict(zip(sugars, commensal.uptakes, strict=True))
    killing = "neutrophil_killing * neutrophils"
    poisoning = "oxygen_toxicity * oxygen / (oxygen_toxicity_half_saturation + oxygen)"
    return [
        Species(
            "salmonella",
            salmonella,
            uptakes=limited(SALMONELLA_UPTAKES),
            death=killing,
            washout="salmonella_washout",
        ),
        Species(
            "faecalibacterium",
            commensal,
            uptakes=limited(sugars),
            products={"butyrate": commensal.products[0]},
            death=f"{killing} + {poisoning}",
            washout="faecalibacterium_washout",
        ),
    ]


def _oxidation() -> list[Reaction]:
    return [
        Reaction({name: -1, product: made}, f"{name}_oxidation * {name} * oxygen")
        for name, (product, made) in _OXIDISED.items()
    ]


def _host() -> list[Reaction]:
    reactions = []
    for name, prefix in HOST.items():
        inner = f"epithelial_{name}"
        reactions.append(Reaction({name: 1, inner: -1}, f"{prefix}_transfer * ({inner} - {name})"))
        if name != "butyrate":
            reactions.append(Reaction({inner: -1}, f"{prefix}_decay * {inner}"))
        if name in ("neutrophils", "nitric_oxide"):
            # Bistable: butyrate raises the threshold past which inflammation sustains itself.
            calm = "epithelial_butyrate / (butyrate_half_saturation + epithelial_butyrate)"
            threshold, room = f"{prefix}_capacity * ({calm})", f"{prefix}_capacity - {inner}"
            activation = f"{prefix}_activation * {inner} * ({inner} - {threshold}) * ({room})"
            alarm = "virulence * (salmonella > virulence_threshold)"
            reactions.append(Reaction({inner: 1}, f"{activation} + {alarm}"))
    return [
        *reactions,
        Reaction({"neutrophils": -1}, "neutrophil_decay * neutrophils"),
        Reaction({"epithelial_oxygen": 1}, "oxygen_supply"),
        Reaction(
            {"epithelial_oxygen": -1, "epithelial_butyrate": -1},
            "butyrate_oxidation * epithelial_butyrate * epithelial_oxygen",
        ),
    ]
