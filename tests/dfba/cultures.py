"""Communities that several tests and benchmarks use."""

from functools import cache
from importlib.resources import files

import cobra
import pandas as pd

from dfba_models import Community, MichaelisMenten, Species

GLUCOSE, OXYGEN, ACETATE, ETHANOL = "EX_glc__D_e", "EX_o2_e", "EX_ac_e", "EX_etoh_e"


def shipped_path(name):
    return str(files("cobra") / "data" / f"{name}.xml.gz")


@cache
def shipped(name):
    """One of cobra's models. Copy it before changing it."""
    return cobra.io.read_sbml_model(shipped_path(name))


def diauxie(model):
    """E. coli short of oxygen: it spills acetate on glucose, and then grows on the acetate."""
    model = model.copy()
    model.reactions.get_by_id(OXYGEN).lower_bound = -12
    uptakes = {
        "glucose": MichaelisMenten(GLUCOSE, vmax=10, km=0.015),
        "acetate": MichaelisMenten(ACETATE, vmax=5, km=0.1),
    }
    species = Species("ecoli", model, uptakes=uptakes)
    return Community([species], initial={"ecoli": 0.01, "glucose": 10}), {"ecoli": model}


def cross_feeding(model):
    """A fermenter makes acetate and ethanol, for a respirer that cannot use glucose."""
    fermenter, respirer = model.copy(), model.copy()
    fermenter.reactions.get_by_id(OXYGEN).lower_bound = 0
    respirer.reactions.get_by_id(GLUCOSE).lower_bound = 0
    species = [
        Species(
            "fermenter",
            fermenter,
            uptakes={"glucose": MichaelisMenten(GLUCOSE, vmax=12, km=0.5)},
            products={"acetate": ACETATE, "ethanol": ETHANOL},
        ),
        Species(
            "respirer",
            respirer,
            uptakes={
                "acetate": MichaelisMenten(ACETATE, vmax=8, km=0.5),
                "ethanol": MichaelisMenten(ETHANOL, vmax=6, km=0.5),
            },
        ),
    ]
    initial = {"fermenter": 0.05, "respirer": 0.02, "glucose": 15}
    return Community(species, initial=initial), {"fermenter": fermenter, "respirer": respirer}


def toy_model(reactions, objective="growth"):
    """A cobra model from ``{id: equation}``."""
    model = cobra.Model("toy")
    model.add_reactions([cobra.Reaction(id_) for id_ in reactions])
    names = {word for text in reactions.values() for word in text.split() if word.isidentifier()}
    model.add_metabolites([cobra.Metabolite(name, compartment="c") for name in sorted(names)])
    for id_, equation in reactions.items():
        model.reactions.get_by_id(id_).reaction = equation
    model.objective = objective
    return model


def monod(name="cells", vmax=2.0, km=0.5, **options):
    """Turns 1 of sugar into 0.25 of biomass and 0.75 of waste."""
    reactions = {"EX_s": "s -->", "growth": "4 s --> 3 w", "EX_w": "w -->"}
    uptakes = {"sugar": MichaelisMenten("EX_s", vmax=vmax, km=km)}
    return Species(
        name, toy_model(reactions), uptakes=uptakes, products={"waste": "EX_w"}, **options
    )


def ecoli(model=None, vmax=10, km=0.015, uptakes=(), **options):
    """The textbook model on glucose."""
    uptakes = {"glucose": MichaelisMenten(GLUCOSE, vmax=vmax, km=km), **dict(uptakes)}
    return Species("ecoli", model or shipped_path("textbook"), uptakes=uptakes, **options)


def five_species(folder):
    """Published models and a diet on which they all grow, from the folder of public data."""
    models = {
        "bacteroides": folder / "models" / "BU_carveme_hom.xml.gz",
        "plantarum": folder / "models" / "LP_carveme_model.xml.gz",
        "reuteri": folder / "models" / "iHL622.json.gz",
        "ecoli": shipped_path("iJO1366"),
        "salmonella": shipped_path("salmonella"),
    }
    return models, pd.read_csv(folder / "media" / "five_species.csv", index_col=0).squeeze()
