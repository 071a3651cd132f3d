"""Plain answers through cobra and SciPy, which share no code with dfba_models."""

import numpy as np
from scipy.integrate import solve_ivp


class CobraParsimonious:
    """Forced fluxes, growth, then the least total flux, each objective pinned with no slack."""

    def __init__(self, model, uptakes, products=()):
        self.model = model = model.copy()
        model.tolerance = 1e-9
        (self.growth,) = [r for r in model.reactions if r.objective_coefficient]
        self.forced = sorted((r for r in model.reactions if r.lower_bound > 0), key=lambda r: r.id)
        self.exchanges = model.reactions.get_by_any([*uptakes, *products])
        self.bounds = {r: r.bounds for r in [self.growth, *self.forced, *self.exchanges]}
        self.zeros = dict.fromkeys(model.variables, 0.0)

    def _maximise(self, coefficients):
        self.model.objective.set_linear_coefficients(self.zeros | coefficients)
        return self.model.slim_optimize(error_value=None)

    def _pin(self, reaction):
        value = self._maximise({reaction.forward_variable: 1.0, reaction.reverse_variable: -1.0})
        reaction.lower_bound = np.clip(value, *reaction.bounds)
        return reaction.lower_bound

    def __call__(self, limits):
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
        self.total_flux = -self._maximise(dict.fromkeys(self.zeros, -1.0))
        return np.array([growth, *(reaction.flux for reaction in self.exchanges)])


def cobra_batch(models, community, times):
    """Integrate a batch culture with Michaelis-Menten limits, calling cobra at every step."""
    states, members = community.states, []
    for name, species in community.species.items():
        flux_map = species.flux_map
        solve = CobraParsimonious(models[name], flux_map.uptakes, flux_map.products)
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
