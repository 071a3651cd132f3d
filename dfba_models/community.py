"""Species that share a medium."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ._dynamics.equations import write_equations
from ._dynamics.integration import integrate, lsoda, output_times
from ._dynamics.right_hand_side import RightHandSide
from ._ensemble import read_table, run_ensemble
from ._model.processes import Dose, Feed, Reaction
from ._model.protocols import FluxSources
from ._model.species import Species
from ._results.grid_run import GridRun
from ._results.run import Run
from ._space.grid import Grid
from ._space.stepping import imex_stepper
from ._surrogates.database import Database, build_database, extend_database, varied_starts
from ._surrogates.fitting import fit_surrogate
from ._surrogates.surrogate import Surrogate
from ._utils.typing import Floats, Formula
from ._utils.validation import (
    as_names,
    check_formulas,
    check_known,
    check_size,
    count,
    named_values,
    positive,
)

RTOL, ATOL = 1e-6, 1e-9
_TIMES_EXPLORED = 401


class Community:
    """Dynamic flux balance analysis of species that share metabolites.

    Time is in hours, biomass in g/l and metabolites in mmol/l. A formula is text in states,
    parameters and ``time``, such as ``"0.3 * neutrophils"``; it runs in compiled code.

    Parameters
    ----------
    species : list of Species
    initial : dict, optional
        ``{state: value}`` at time 0. The other states start at 0.
    dilution : float or str, default=0
        A chemostat's dilution rate per hour; 0 is a batch culture.
    inflow : dict, optional
        ``{state: concentration}`` in the medium that flows in, as numbers or formulas.
    feeds : list of Feed
    doses : list of Dose
    reactions : list of Reaction
        Any further processes. The new states that they name are added.
    parameters : dict, optional
        ``{name: value}`` for use in formulas. Runs and ensembles can change them.
    attached : list of str
        States that are neither washed out nor moved in space, such as a host's.

    Attributes
    ----------
    states : list of str
        The species, their metabolites, then the reactions' other states.
    """

    def __init__(
        self,
        species: Sequence[Species],
        *,
        initial: Mapping[str, float] | None = None,
        dilution: Formula = 0.0,
        inflow: Mapping[str, Formula] | None = None,
        feeds: Sequence[Feed] = (),
        doses: Sequence[Dose] = (),
        reactions: Sequence[Reaction] = (),
        parameters: Mapping[str, float] | None = None,
        attached: Sequence[str] = (),
    ) -> None:
        species = [species] if isinstance(species, Species) else list(species)
        if not species:
            raise ValueError("A community needs at least one species.")
        inflow, names = dict(inflow or {}), list(parameters or {})
        check_formulas({"dilution": dilution} | {f"inflow[{m!r}]": c for m, c in inflow.items()})
        if inflow and dilution == 0:
            raise ValueError(
                "inflow needs a dilution rate. For a supply with no outflow, use Feed."
            )
        self._equations = write_equations(
            species, names, dilution, inflow, reactions, feeds, doses, as_names(attached)
        )
        self.species = {one.name: one for one in species}
        self.states = list(self._equations.states)
        self.parameters = named_values(parameters, names, "parameter")
        self.initial = dict.fromkeys(self.states, 0.0) | named_values(initial, self.states, "state")
        self._columns = pd.Index(self.states)

    def simulate(
        self,
        t_end: float = 24.0,
        *,
        initial: Mapping[str, float] | None = None,
        parameters: Mapping[str, float] | None = None,
        times: ArrayLike | None = None,
        fluxes: FluxSources | None = None,
        rtol: float = RTOL,
        atol: float = ATOL,
    ) -> Run:
        """Integrate the well-mixed community from time 0 with LSODA.

        Parameters
        ----------
        t_end : float
            The run is reported at 101 even times up to this one, unless `times` are given.
        initial, parameters : dict, optional
            The values to change for this run.
        times : array-like, optional
        fluxes : dict, optional
            ``{species: surrogate}``, or anything with FluxMap's ``predict``, to use in its place.
        rtol, atol : float
            The integrator's tolerances.
        """
        times = output_times(t_end, times)
        check_size(len(times) * len(self.states), "Ask for fewer times.")
        system, states = self._integrate(initial, parameters, times, fluxes, rtol, atol)
        return Run(system, times, states, self._columns)

    def simulate_grid(
        self,
        grid: Grid,
        t_end: float = 24.0,
        *,
        initial: Mapping[str, ArrayLike] | None = None,
        parameters: Mapping[str, ArrayLike] | None = None,
        times: ArrayLike | None = None,
        fluxes: FluxSources | None = None,
        rtol: float = 1e-4,
        atol: float = 1e-7,
        progress: bool = True,
    ) -> GridRun:
        """Integrate the community in every cell of a grid, with diffusion and flow between them.

        As `simulate`, but a value in `initial` or `parameters` may be an array of the grid's shape.
        """
        times = output_times(t_end, times)
        n_copies = 2 * len(times) + 20  # the result, its sorted copy and the stepper's work
        check_size(n_copies * grid.n_cells * len(self.states), "Use fewer cells or times.")
        start = self.initial | grid.fields(initial, self.states, "state")
        values = self.parameters | grid.fields(parameters, self.parameters, "parameter")
        if uneven := [t for t in self._equations.restarts if np.ndim(values.get(str(t), 0))]:
            raise ValueError(f"The times {uneven} must be the same in every cell.")
        system = RightHandSide(self._equations, values, fluxes, grid.n_cells)
        y = np.column_stack([np.broadcast_to(start[name], grid.n_cells) for name in self.states])
        tolerances = positive(rtol, "rtol"), positive(atol, "atol")
        with imex_stepper(system, grid, *tolerances, times.max(), progress) as stepper:
            states = integrate(system, y, times, stepper)
        return GridRun(grid, times, self.states, states.reshape(len(times), *grid.shape, -1))

    def ensemble(
        self,
        table: pd.DataFrame,
        *,
        t_end: float = 24.0,
        times: ArrayLike | None = None,
        outputs: Sequence[str] | None = None,
        fluxes: FluxSources | None = None,
        n_jobs: int | None = None,
        progress: bool = True,
    ) -> pd.DataFrame:
        """Run once for each row of a table, on joblib's active backend.

        Parameters
        ----------
        table : DataFrame
            Its columns are parameters, and states for their initial values.
        outputs : list of str, optional
            The states to keep; all by default.

        Returns
        -------
        DataFrame
            With the table's index and (output, time) columns. A failed run is a row of NaN; a
            warning gives its values, and ``attrs["failures"]`` maps its label to the reason.
        """
        times = output_times(t_end, times)
        outputs = self.states if outputs is None else as_names(outputs)
        check_known(outputs, self.states, "state")
        table = read_table(table, [*self.states, *self.parameters])
        RightHandSide(self._equations, self.parameters, fluxes)  # wrong fluxes would fail every run
        run = partial(self._run_row, times, [self.states.index(name) for name in outputs], fluxes)
        return run_ensemble(run, table, outputs, times, n_jobs, progress)

    def learning_database(
        self,
        n_runs: int = 60,
        n_obs: int = 2000,
        *,
        t_end: float = 24.0,
        starts: pd.DataFrame | None = None,
        design: str = "runs",
        random_state: int | None = 0,
    ) -> Database:
        """Uptake limits that runs meet, and their exact fluxes.

        Parameters
        ----------
        n_runs : int
            How many runs to explore, each with initial values from half to twice the usual ones.
        n_obs : int
            Rows for each species.
        starts : DataFrame, optional
            The runs to explore in their place, as in `ensemble`.
        design : {"runs", "latin", "sobol"}
            Rows along the runs, with more at the extremes of each limit; or a design from SALib,
            from 0 to the largest limits of the runs.

        Returns
        -------
        dict
            ``{species: (X, Y)}``: DataFrames of limits and of fluxes, labelled by reaction id.
        """
        rng = np.random.default_rng(random_state)
        runs = self._explore(n_runs, starts, t_end, None, rng)
        return build_database(self.species, runs, n_obs, design, rng)

    def fit_surrogates(
        self, regressor: Any, database: Database, *, progress: bool = True
    ) -> dict[str, Surrogate]:
        """Fit a copy of a scikit-learn regressor, pipeline or search to each flux of each species.

        Returns ``{species: Surrogate}``, to pass to `simulate` as `fluxes`.
        """
        check_known(database, self.species, "species")
        return {
            name: fit_surrogate(regressor, self.species[name], X, Y, progress)
            for name, (X, Y) in database.items()
        }

    def refine_surrogates(
        self,
        surrogates: Mapping[str, Surrogate],
        database: Database,
        *,
        n_runs: int = 60,
        n_obs: int = 500,
        t_end: float = 24.0,
        starts: pd.DataFrame | None = None,
        random_state: int | None = 1,
        progress: bool = True,
    ) -> tuple[dict[str, Surrogate], Database]:
        """Add `n_obs` rows from where the surrogates' own runs go, and fit again.

        Rows are drawn more often where a surrogate is further from the exact fluxes. Returns the
        new surrogates and the longer database.
        """
        check_known(surrogates, database, "species of the database")
        rng = np.random.default_rng(random_state)
        runs = self._explore(n_runs, starts, t_end, surrogates, rng)
        database = extend_database(database, self.species, surrogates, runs, n_obs, rng)
        refined: dict[str, Surrogate] = {}
        for name, old in surrogates.items():
            refined |= self.fit_surrogates(old.regressor, {name: database[name]}, progress=progress)
        return refined, database

    def _integrate(
        self, initial: Any, parameters: Any, times: Floats, fluxes: Any, rtol: float, atol: float
    ) -> tuple[RightHandSide, Floats]:
        start = named_values(initial, self.states, "state")
        values = self.parameters | named_values(parameters, self.parameters, "parameter")
        system = RightHandSide(self._equations, values, fluxes)
        y = np.array([start.get(name, self.initial[name]) for name in self.states])
        stepper = lsoda(system, positive(rtol, "rtol"), positive(atol, "atol"))
        return system, integrate(system, y, times, stepper)

    def _split(self, row: Mapping[Any, float]) -> dict[str, Any]:
        return {
            "initial": {name: row[name] for name in row if name not in self.parameters},
            "parameters": {name: row[name] for name in row if name in self.parameters},
        }

    def _run_row(self, times: Floats, kept: list[int], fluxes: Any, row: Mapping) -> Floats:
        changes = self._split(row)
        _, states = self._integrate(**changes, times=times, fluxes=fluxes, rtol=RTOL, atol=ATOL)
        return states[:, kept]

    def _explore(
        self, n_runs: int, starts: Any, t_end: float, fluxes: Any, rng: np.random.Generator
    ) -> pd.DataFrame:
        """The limits along several runs, one below the other."""
        n_runs = count(n_runs, "n_runs") if starts is None else len(pd.DataFrame(starts))
        n_limits = sum(len(one.uptakes) for one in self.species.values())
        check_size(4 * n_runs * _TIMES_EXPLORED * n_limits, "Explore fewer runs.")
        starts = varied_starts(self.initial, n_runs, rng) if starts is None else starts
        rows = read_table(starts, [*self.states, *self.parameters]).to_dict("records")
        times = np.linspace(0.0, positive(t_end, "t_end"), _TIMES_EXPLORED)
        runs = (self.simulate(times=times, fluxes=fluxes, **self._split(row)) for row in rows)
        return pd.concat([run.limits for run in runs])
