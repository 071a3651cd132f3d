"""One organism of a community."""

from collections.abc import Iterator, Mapping

from .._fba.biomass import find_biomass
from .._fba.files import read_network
from .._fba.flux_map import DEFAULT_MEMORY, FluxMap
from .._fba.linear_program import Bounds, listed_exchanges
from .._fba.network import Network
from .._utils.frozen import Frozen, FrozenDict
from .._utils.typing import Formula, ModelSource
from .._utils.validation import abridged, as_mapping, check_bounds, check_distinct
from .formulas import check_formulas, quoted, term
from .protocols import Process, Term, Vessel
from .uptake import UptakeRule


class Species(Frozen, Process):
    """A metabolic model, tied to the metabolites that it shares with a community.

    A species cannot be changed once it is built. Write what must vary as a parameter.

    Parameters
    ----------
    name : str
        The name of its biomass, in g/l, among the community's states.
    model : cobra.Model, path or FluxMap
        Exchanges that are not listed below keep the model's bounds, and never run out.
    uptakes : dict
        ``{metabolite: MichaelisMenten(...) or DepletionLimit(...)}``. These may be secreted too.
    products : dict, optional
        ``{metabolite: exchange id}``. These are never taken up.
    death : float or str, default=0
        Death rate per hour, as a number or a formula.
    washout : float or str, default=1
        Its rate of washout, as a multiple of the community's dilution rate.
    bounds : dict, optional
        ``{reaction id: (lower, upper)}``, in place of the model's own bounds. Each is a number or a
        formula, as in ``{"ATPM": ("maintenance", 1000)}``.
    biomass : str, optional
        The id of the reaction whose flux is growth, where the objective does not show it.
    memory : float, default=64
        The most that its flux map may store, in MB.

    Attributes
    ----------
    flux_map : FluxMap
        Its stored regions last as long as it does, across runs and communities.
    metabolites : list of str
        The state behind each of the flux map's uptakes and products.

    Examples
    --------
    >>> from importlib.resources import files
    >>> from dfba_models import MichaelisMenten, Species
    >>> Species(
    ...     "ecoli",
    ...     files("cobra") / "data" / "textbook.xml.gz",
    ...     uptakes={"glucose": MichaelisMenten("EX_glc__D_e", vmax=10, km=0.015)},
    ...     products={"acetate": "EX_ac_e"},
    ...     bounds={"EX_o2_e": ("-oxygen_uptake", 0)},
    ... )
    <Species 'ecoli', exchanging ['glucose', 'acetate']>
    """

    def __init__(
        self,
        name: str,
        model: ModelSource | FluxMap | Network,
        *,
        uptakes: Mapping[str, UptakeRule],
        products: Mapping[str, str] | None = None,
        death: Formula = 0.0,
        washout: Formula = 1.0,
        bounds: Bounds | None = None,
        biomass: str | None = None,
        memory: float = DEFAULT_MEMORY,
    ) -> None:
        uptakes, products = as_mapping(uptakes, "uptakes"), as_mapping(products, "products")
        for metabolite, rule in uptakes.items():
            if not isinstance(rule, UptakeRule):
                raise TypeError(
                    f"The uptake of {metabolite!r} needs a rule such as "
                    f"MichaelisMenten('EX_glc__D_e', vmax=10, km=0.5); got {rule!r}."
                )
        check_formulas({f"death of {name!r}": death, f"washout of {name!r}": washout})
        check_distinct([*uptakes, *products], f"The metabolites of {name!r}")
        taken, made = [rule.reaction for rule in uptakes.values()], list(products.values())
        if not isinstance(model, FluxMap):
            network = read_network(model)
            bounds = _secreting_only(network, biomass, made, check_bounds(bounds))
            model = FluxMap(network, taken, made, bounds=bounds, biomass=biomass, memory=memory)
        elif (sorted(model.uptakes), sorted(model.products)) != (sorted(taken), sorted(made)):
            raise ValueError(
                f"The flux map must have the uptakes {taken} and the products {made}, "
                f"not {model.uptakes} and {model.products}."
            )
        elif bounds or biomass not in (None, model.biomass):
            raise ValueError("A flux map takes no further bounds or biomass: give them to FluxMap.")
        elif (model.program.outputs[1 + len(taken) :] < 0).nnz:
            bounds = _secreting_only(model.network, model.biomass, made, model.bounds)
            model = FluxMap(
                model.network,
                taken,
                made,
                bounds=bounds,
                biomass=model.biomass,
                memory=model.memory,
            )
        states = dict(zip(taken + made, [*uptakes, *products], strict=True))
        self.name, self.flux_map, self.death, self.washout = name, model, death, washout
        self.metabolites = [states[reaction] for reaction in model.outputs[1:]]
        self.uptakes = FrozenDict({states[id_]: uptakes[states[id_]] for id_ in model.uptakes})

    def __repr__(self) -> str:
        return f"<Species {self.name!r}, exchanging {abridged(self.metabolites, 10)}>"

    def without_regions(self) -> "Species":
        """A copy whose flux map has stored nothing yet.

        :meta private:
        """
        copy = object.__new__(Species)
        vars(copy).update(vars(self), flux_map=self.flux_map.without_regions())
        return copy

    def terms(self, vessel: Vessel) -> Iterator[Term]:
        if self.death != 0:
            yield Term(self.name, f"-{term(self.death)}", quoted(self.name))


def _secreting_only(
    network: Network, biomass: str | None, products: list[str], bounds: Bounds
) -> Bounds:
    """Nothing would limit the uptake of products by what the medium holds."""
    closed = dict(bounds)
    for exchange in listed_exchanges(
        network, find_biomass(network, biomass), [], products
    ).values():
        for reaction, secretion in exchange.parallel.items():
            id_, outward = network.reactions[reaction], max if secretion > 0 else min
            lower, upper = (
                f"{outward.__name__}({term(side)}, 0)"
                if isinstance(side, str)
                else outward(side, 0)
                for side in bounds.get(id_, network.flux_bounds(reaction))
            )
            closed[id_] = lower, upper
    return closed
