"""Plain answers through cobra and SciPy, which share no code with dfba_models."""

import numpy as np
from scipy.integrate import solve_ivp


class CobraOrdered:
    """The ordered objectives and the starvation rule, each objective pinned with no slack."""

    def __init__(self, model, uptakes, products=()):
        self.model = model = model.copy()
        model.tolerance = 1e-9
        self.uptakes, self.listed = list(uptakes), [*uptakes, *products]
        (self.growth,) = [r for r in model.reactions if r.objective_coefficient]
        self.forced = [
            model.reactions.get_by_id(id_) for id_ in sorted(model.reactions.list_attr("id"))
        ]
        self.forced = [r for r in self.forced if r.lower_bound > 0]
        self.exchanges = model.reactions.get_by_any(self.listed)
        self.total = model.problem.Constraint(sum(r.flux_expression for r in self.exchanges))
        model.add_cons_vars(self.total)
        self.bounds = {r: r.bounds for r in [self.growth, *self.forced, *self.exchanges]}

    def _maximise(self, reactions):
        coefficients = {}
        for r in self.bounds:
            weight = float(r in reactions)
            coefficients |= {r.forward_variable: weight, r.reverse_variable: -weight}
        self.model.objective.set_linear_coefficients(coefficients)
        return self.model.slim_optimize(error_value=None)

    def _pin(self, reaction):
        value = np.clip(self._maximise([reaction]), *reaction.bounds)
        reaction.lower_bound = value
        return value

    def __call__(self, limits):
        self.total.lb = None
        for reaction, bounds in self.bounds.items():
            reaction.bounds = bounds
        for reaction, limit in zip(self.exchanges, limits, strict=False):
            reaction.lower_bound = -limit
        for reaction in self.forced:
            reaction.bounds = 0, reaction.lower_bound
        for reaction in self.forced:
            required, most = self.bounds[reaction]
            if self._pin(reaction) >= required:
                reaction.upper_bound = most
        growth = self._pin(self.growth)
        self.total.lb = self._maximise(self.exchanges)
        fluxes = {r.id: self._pin(r) for r in sorted(self.exchanges, key=lambda r: r.id)}
        return np.array([growth, *(fluxes[id_] for id_ in self.listed)])


def cobra_batch(models, community, times):
    """Integrate a batch culture with Michaelis-Menten limits, calling cobra at every step."""
    states, members = community.states, []
    for name, species in community.species.items():
        flux_map = species.flux_map
        solve = CobraOrdered(models[name], flux_map.uptakes, flux_map.products)
        members.append((species, solve, [states.index(m) for m in [name, *species.metabolites]]))

    def rates(_, y):
        level, change = dict(zip(states, np.maximum(y, 0), strict=True)), np.zeros(len(y))
        for species, solve, rows in members:
            limits = [u.vmax * level[m] / (u.km + level[m]) for m, u in species.uptakes.items()]
            # Below its tolerance GLPK may call a pinned problem infeasible.
            change[rows] += solve(np.round(limits, 7)) * level[species.name]
        return change

    start = [community.initial[name] for name in states]
    return solve_ivp(rates, (0, times[-1]), start, "LSODA", times, rtol=1e-6, atol=1e-7).y.T


def relative_error(run, exact):
    return np.linalg.norm(np.asarray(run) - np.asarray(exact)) / np.linalg.norm(exact)
