"""One organism of a community."""

from collections.abc import Mapping

from .._fba.flux_map import FluxMap
from .._fba.models import find_reaction, read_model, secretion_per_flux
from .._utils.typing import Formula, ModelSource
from .._utils.validation import check_distinct, check_formulas
from .uptake import DepletionLimit, MichaelisMenten


class Species:
    """A metabolic model, tied to the metabolites that it shares with a community.

    Parameters
    ----------
    name : str
        The name of its biomass, in g/l, among the community's states.
    model : cobra.Model, path or FluxMap
        Exchanges that are not listed below keep the model's bounds.
    uptakes : dict
        ``{metabolite: MichaelisMenten(...) or DepletionLimit(...)}``. These may be secreted too.
    products : dict, optional
        ``{metabolite: exchange id}``. These are never taken up.
    death : float or str, default=0
        Death rate per hour, as a number or a formula.
    washout : float or str, default=1
        Its rate of washout, as a multiple of the community's dilution rate.
    bounds : dict, optional
        ``{reaction id: (lower, upper)}``, in place of the model's own bounds.

    Attributes
    ----------
    flux_map : FluxMap
        Its stored regions last as long as it does, across runs and communities.
    metabolites : list of str
        The state behind each of the flux map's uptakes and products.
    """

    def __init__(
        self,
        name: str,
        model: ModelSource | FluxMap,
        *,
        uptakes: Mapping[str, MichaelisMenten | DepletionLimit],
        products: Mapping[str, str] | None = None,
        death: Formula = 0.0,
        washout: Formula = 1.0,
        bounds: Mapping[str, tuple[float, float]] | None = None,
    ) -> None:
        products = dict(products or {})
        for metabolite, limit in uptakes.items():
            if not hasattr(limit, "formula"):
                raise TypeError(
                    f"The uptake of {metabolite!r} needs a rule such as "
                    f"MichaelisMenten('EX_glc__D_e', vmax=10, km=0.5); got {limit!r}."
                )
        check_formulas({f"death of {name!r}": death, f"washout of {name!r}": washout})
        check_distinct([*uptakes, *products], f"The metabolites of {name!r}")
        taken, made = [limit.reaction for limit in uptakes.values()], list(products.values())
        if not isinstance(model, FluxMap):
            model = _flux_map(model, taken, made, bounds or {})
        elif bounds or (sorted(model.uptakes), sorted(model.products)) != (
            sorted(taken),
            sorted(made),
        ):
            raise ValueError(
                f"{model!r} must have the uptakes {taken} and the products {made}, "
                "and takes no further bounds."
            )
        states = dict(zip(taken + made, [*uptakes, *products], strict=True))
        self.name, self.flux_map, self.death, self.washout = name, model, death, washout
        self.metabolites = [states[reaction] for reaction in model.outputs[1:]]
        self.uptakes = {states[reaction]: uptakes[states[reaction]] for reaction in model.uptakes}

    def __repr__(self) -> str:
        return f"<Species {self.name!r}, exchanging {self.metabolites}>"


def _flux_map(
    source: ModelSource,
    uptakes: list[str],
    products: list[str],
    bounds: Mapping[str, tuple[float, float]],
) -> FluxMap:
    model, bounds = read_model(source), dict(bounds)
    for id_ in products:  # nothing would limit their uptake by what the medium holds
        reaction = find_reaction(model, id_)
        lower, upper = bounds.get(id_, reaction.bounds)
        outward = max if (secretion_per_flux(reaction) or 1.0) > 0 else min
        bounds[id_] = (outward(lower, 0.0), outward(upper, 0.0))
    return FluxMap(model, uptakes, products, bounds=bounds)
