"""Species that share a medium."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import Any, Literal, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from tqdm.auto import tqdm

from ._dynamics.equations import Equations, write_equations
from ._dynamics.integration import output_times
from ._dynamics.lsoda import Lsoda
from ._dynamics.simulation import N_CHECKPOINTS, Simulation, with_checkpoints
from ._ensemble import Outcome, read_table, run_ensemble
from ._fba.flux_map import DEFAULT_MEMORY
from ._fba.linear_program import Bounds
from ._model.diet import DEFAULT_KM, DEFAULT_VMAX, read_medium, species_on_medium, warn_of_hunger
from ._model.processes import Chemostat, Dose, Feed, Reaction, Transfer
from ._model.protocols import VOLUME, FluxSources, Process
from ._model.species import Species
from ._model.vessel import gather_vessel
from ._results.grid_run import GridRun
from ._results.run import Run
from ._space.grid import Grid
from ._space.stepping import Extrapolation
from ._surrogates.checking import Checked, checked_run
from ._surrogates.database import (
    Database,
    build_database,
    check_database,
    extend_database,
    varied_starts,
)
from ._surrogates.fitting import Penalties, fit_surrogate
from ._surrogates.surrogate import Regressor, Surrogate
from ._utils.frozen import Frozen, FrozenDict
from ._utils.summary import Summarised
from ._utils.typing import Floats, Formula, ModelSource, Table
from ._utils.validation import (
    as_list,
    as_mapping,
    as_names,
    check_known,
    check_size,
    count,
    named_values,
    positive,
)

RTOL, ATOL = 1e-6, 1e-9
_TIMES_EXPLORED = 401


class Community(Summarised, Frozen):
    """Dynamic flux balance analysis [1]_ of species that share metabolites.

    Time is in hours, biomass in g/l and metabolites in mmol/l. A formula is text in states,
    parameters, ``time`` and growth rates, such as ``"0.3 * drug * growth('ecoli')"``; it runs in
    compiled code.

    Parameters
    ----------
    species : list of Species
    initial : dict, optional
        ``{state: value}`` at time 0. The other states start at 0.
    dilution : float or str, default=0
        A chemostat's dilution rate per hour; 0 is a batch culture.
    inflow : dict, optional
        ``{state: concentration}`` in the medium that flows in, as numbers or formulas.
    volume : float, optional
        Litres at time 0, for feeds with a flow. It becomes the state ``"volume"``.
    feeds : list of Feed
    doses : list of Dose
    transfers : list of Transfer
    reactions : list of Reaction
        Any further processes. The new states that they name are added.
    parameters : dict, optional
        ``{name: value}`` for use in formulas. Runs and ensembles can change them.
    attached : list of str
        States that are not washed out, transferred or moved in space, such as a host's.

    Attributes
    ----------
    species : dict
        ``{name: Species}``.
    states : list of str
        The species, their metabolites, then the other states.
    initial, parameters : dict
        The values that runs start from. These two alone may be changed.

    References
    ----------
    .. [1] Mahadevan, Edwards and Doyle (2002). Dynamic flux balance analysis of diauxic growth in
       Escherichia coli. Biophysical Journal 83:1331.

    Examples
    --------
    >>> from importlib.resources import files
    >>> from dfba_models import Community, MichaelisMenten, Species
    >>> uptakes = {"glucose": MichaelisMenten("EX_glc__D_e", vmax=10, km=0.015)}
    >>> ecoli = Species("ecoli", files("cobra") / "data" / "textbook.xml.gz", uptakes=uptakes)
    >>> batch = Community([ecoli], initial={"ecoli": 0.01, "glucose": 10})
    >>> batch.simulate(12, until="glucose < 1").states.tail(1).round(2).to_numpy().tolist()
    [[0.8, 1.0]]
    """

    _changeable = ("initial", "parameters")

    def __init__(
        self,
        species: Sequence[Species],
        *,
        initial: Mapping[str, float] | None = None,
        dilution: Formula = 0.0,
        inflow: Mapping[str, Formula] | None = None,
        volume: float | None = None,
        feeds: Sequence[Feed] = (),
        doses: Sequence[Dose] = (),
        transfers: Sequence[Transfer] = (),
        reactions: Sequence[Reaction] = (),
        parameters: Mapping[str, float] | None = None,
        attached: Sequence[str] = (),
    ) -> None:
        species = as_list(species, Species, "species")
        if not species:
            raise ValueError("A community needs at least one species.")
        washouts = {one.name: one.washout for one in species}
        self._processes: list[Process] = [
            Chemostat(dilution, as_mapping(inflow, "inflow"), washouts),
            *as_list(feeds, Feed, "feeds"),
            *as_list(reactions, Reaction, "reactions"),
            *as_list(transfers, Transfer, "transfers"),
            *as_list(doses, Dose, "doses"),
        ]
        names = list(as_mapping(parameters, "parameters"))
        self._vessel = gather_vessel(
            species, self._processes, names, as_names(attached), volume is not None
        )
        self.species = FrozenDict({one.name: one for one in species})
        self.states = list(self._vessel.states)
        self.parameters = named_values(parameters, names, "parameter")
        self.initial = dict.fromkeys(self.states, 0.0)
        self.initial |= {} if volume is None else {VOLUME: positive(volume, "volume")}
        self.initial |= named_values(initial, self.initial, "state")
        self._written: dict[tuple, Equations] = {}
        self._equations()

    @classmethod
    def from_models(
        cls,
        models: Mapping[str, ModelSource],
        medium: "Mapping[str, float] | pd.Series",
        *,
        inoculum: float | Mapping[str, float] = 0.001,
        vmax: Formula | Mapping[str, Formula] = DEFAULT_VMAX,
        km: Formula | Mapping[str, Formula] = DEFAULT_KM,
        dilution: Formula = 0.0,
        bounds: Mapping[str, Bounds] | None = None,
        biomass: Mapping[str, str] | None = None,
        memory: float = DEFAULT_MEMORY,
        volume: float | None = None,
        feeds: Sequence[Feed] = (),
        doses: Sequence[Dose] = (),
        transfers: Sequence[Transfer] = (),
        reactions: Sequence[Reaction] = (),
        parameters: Mapping[str, float] | None = None,
    ) -> Self:
        """Put whole models on a medium, with every exchange shared by its id.

        Each exchange id becomes a state, and every uptake follows `MichaelisMenten`. A species that
        cannot grow on the medium gets a warning that names what it lacks.

        Parameters
        ----------
        models : dict
            ``{name: cobra.Model or path}``. Their own media are ignored.
        medium : dict or Series
            ``{exchange id: mmol/l}``, at time 0 and in the inflow. Rows that no species uses are
            kept. An id may stand twice, with one value. An exchange that is written as several
            reactions may be named by any of them.
        inoculum : float or dict, default=0.001
            In g/l, for every species or by name.
        vmax : float, str or dict, default=10
        km : float, str or dict, default=0.01
            For every uptake, or by exchange id with the default for the rest.
        dilution : float or str, default=0
        bounds, biomass : dict, optional
            By species, as in `Species`.
        memory : float, default=64
            The most that each species' flux map may store, in MB.
        volume, feeds, doses, transfers, reactions, parameters
            As in `Community`.

        Returns
        -------
        Community

        Examples
        --------
        >>> from importlib.resources import files
        >>> from dfba_models import Community
        >>> medium = {"EX_glc__D_e": 10, "EX_nh4_e": 10, "EX_pi_e": 5, "EX_h2o_e": 100}
        >>> path = files("cobra") / "data" / "textbook.xml.gz"
        >>> culture = Community.from_models({"ecoli": path}, medium, inoculum=0.05)
        >>> round(float(culture.simulate(24).states.ecoli.iloc[-1]), 2)
        0.26
        """
        medium, models = read_medium(medium), as_mapping(models, "models")
        choices = as_mapping(bounds, "bounds"), as_mapping(biomass, "biomass")
        species, medium = species_on_medium(models, medium, vmax, km, *choices, memory)
        cells = inoculum if hasattr(inoculum, "items") else dict.fromkeys(models, inoculum)
        community = cls(
            species,
            initial=medium | named_values(cells, models, "inoculum of"),
            dilution=dilution,
            inflow=medium if dilution != 0 else None,
            volume=volume,
            feeds=feeds,
            doses=doses,
            transfers=transfers,
            reactions=[
                Reaction(dict.fromkeys(medium, 0), 0),
                *as_list(reactions, Reaction, "reactions"),
            ],
            parameters=parameters,
        )
        present = {name: community.initial[name] or 1e-9 for name in models}
        start = community.simulate(0, initial=present)
        for index, one in enumerate(species):
            warn_of_hunger(one, start._inputs(index)[0])
        return community

    def simulate(
        self,
        t_end: float = 24.0,
        *,
        initial: Mapping[str, float] | None = None,
        parameters: Mapping[str, float] | None = None,
        times: ArrayLike | None = None,
        until: str | Sequence[str] | None = None,
        fluxes: FluxSources | None = None,
        check: bool = True,
        rtol: float = RTOL,
        atol: float = ATOL,
    ) -> Run:
        """Integrate the well-mixed community from time 0 with LSODA.

        Parameters
        ----------
        t_end : float, default=24
            The run is reported at 101 even times up to this one, unless `times` are given.
        initial, parameters : dict, optional
            The values to change for this run.
        times : array-like of shape (times,), optional
        until : str or list of str, optional
            A condition, such as ``"glucose < 0.01"``, that ends the run early.
        fluxes : dict, optional
            ``{species: Surrogate or other FluxSource}``, in place of its flux map.
        check : bool, default=True
            Whether to check a run on surrogates against the exact flux maps, and to redo it with
            those if it is more than about 1% off.
        rtol, atol : float
            The integrator's tolerances.

        Returns
        -------
        Run
        """
        times = output_times(t_end, times)
        check_size(len(times) * len(self.states), "Ask for fewer times.")
        conditions = () if until is None else tuple(as_names(until))
        return Run(*self._run(initial, parameters, times, fluxes, check, conditions, rtol, atol))

    def simulate_grid(
        self,
        grid: Grid,
        t_end: float = 24.0,
        *,
        initial: Mapping[str, ArrayLike] | None = None,
        parameters: Mapping[str, ArrayLike] | None = None,
        times: ArrayLike | None = None,
        fluxes: FluxSources | None = None,
        check: bool = True,
        rtol: float = 1e-4,
        atol: float = 1e-7,
        progress: bool = True,
    ) -> GridRun:
        """Integrate the community in every cell of a grid, with diffusion and flow between them.

        Parameters
        ----------
        grid : Grid
        t_end, times, fluxes, check, rtol, atol
            As in `simulate`.
        initial, parameters : dict, optional
            The values to change for this run: numbers, or arrays of the grid's shape.
        progress : bool, default=True
            Whether to show a progress bar.

        Returns
        -------
        GridRun
        """
        if not isinstance(grid, Grid):
            raise TypeError(f"grid must be a Grid, such as Grid((50, 50), (1, 1)); got {grid!r}.")
        shown = output_times(t_end, times)
        times = (
            with_checkpoints(shown, N_CHECKPOINTS // 4) if check and fluxes else np.unique(shown)
        )
        n_copies = 2 * len(times) + 20  # the result, its sorted copy and the stepper's work
        check_size(n_copies * grid.n_cells * len(self.states), "Use fewer cells or times.")
        start, values = self._usual_values()
        start |= grid.fields(initial, start, "state")
        values |= grid.fields(parameters, values, "parameter")
        formulas = grid.diffusion_of(self._vessel.suspended).values()
        equations = self._equations(extras=tuple(one for one in formulas if isinstance(one, str)))
        if equations.has_volume or equations.has_state_triggers:
            raise ValueError("A grid takes no volume, and no doses on a condition of the states.")
        y = np.column_stack([start[name] * ~grid.barriers.ravel() for name in equations.states])
        layout = "{l_bar}{bar}| {n:.1f}/{total:.1f} h [{elapsed}<{remaining}]"
        with tqdm(
            total=times[-1], desc="grid", bar_format=layout, delay=1, disable=not progress
        ) as bar:
            stepper = partial(Extrapolation, grid=grid, bar=bar)
            _, run, redone = checked_run(
                Simulation(equations, values, y, fluxes, stepper, rtol, atol), times, shown, check
            )
        fields = run.states.reshape(len(shown), *grid.shape, -1)
        return GridRun(grid, shown, list(equations.states), fields, list(self.species), redone)

    def ensemble(
        self,
        table: Table,
        *,
        t_end: float = 24.0,
        times: ArrayLike | None = None,
        outputs: Sequence[str] | None = None,
        fluxes: FluxSources | None = None,
        check: bool = True,
        rtol: float = RTOL,
        atol: float = ATOL,
        n_jobs: int | None = None,
        progress: bool = True,
    ) -> pd.DataFrame:
        """Run once for each row of a table, on joblib's active backend.

        Parameters
        ----------
        table : DataFrame or dict of columns
            Its columns are parameters, and states for their initial values.
        t_end, times, fluxes, check, rtol, atol
            As in `simulate`.
        outputs : list of str, optional
            The states to keep; all by default.
        n_jobs : int, optional
            The number of processes, as in joblib.
        progress : bool, default=True
            Whether to show a progress bar.

        Returns
        -------
        DataFrame of shape (runs, outputs * times)
            With the table's index and (output, time) columns. A failed run is a row of NaN; a
            warning gives its values, and ``attrs["failures"]`` maps its label to the reason.
            ``attrs["redone"]`` lists the runs that the check made again with exact fluxes.
        """
        times = output_times(t_end, times)
        outputs = self.states if outputs is None else as_names(outputs)
        check_known(outputs, self.initial, "state")
        table = read_table(table, [*self.states, *self.parameters])
        self._simulation(None, None, fluxes, (), rtol, atol).system  # noqa: B018  # or every run fails
        kept = [self._vessel.states.index(name) for name in outputs]
        run = partial(self._run_row, times, kept, fluxes=fluxes, check=check, rtol=rtol, atol=atol)
        return run_ensemble(run, table, outputs, times, n_jobs, progress)

    def learning_database(
        self,
        n_runs: int = 60,
        n_obs: int = 2000,
        *,
        t_end: float = 24.0,
        starts: Table | None = None,
        design: Literal["runs", "latin", "sobol"] = "runs",
        random_state: int | None = 0,
    ) -> Database:
        """Return uptake limits that runs meet, and their exact fluxes.

        Parameters
        ----------
        n_runs : int, default=60
            How many runs to explore, each with initial values from half to twice the usual ones.
        n_obs : int, default=2000
            Rows for each species.
        t_end : float, default=24
        starts : DataFrame, optional
            The runs to explore in their place, as in `ensemble`.
        design : {"runs", "latin", "sobol"}, default="runs"
            Rows along the runs, with more at the extremes of each limit; or a design from SALib,
            from 0 to the largest limits of the runs.
        random_state : int or None, default=0

        Returns
        -------
        dict
            ``{species: (X, Y)}``: DataFrames of shape (n_obs, inputs) and (n_obs, outputs), with
            the columns of the species' `FluxMap`.
        """
        rng = np.random.default_rng(random_state)
        visited = self._explore(n_runs, starts, t_end, None, rng)
        return build_database(self.species, visited, n_obs, design, rng)

    def fit_surrogates(
        self,
        regressor: Regressor,
        database: Database,
        *,
        mu: Mapping[str, Penalties] | None = None,
        progress: bool = True,
    ) -> dict[str, Surrogate]:
        """Fit a copy of a regressor to each flux of each species.

        Parameters
        ----------
        regressor : estimator
            A scikit-learn regressor, pipeline or search.
        database : dict
            From `learning_database`. You may replace its fluxes with your own.
        mu : dict, optional
            ``{species: {flux: mu}}`` or ``{species: mu}``: the regressor's parameter ``mu``, for
            the fluxes that need their own. A flux is ``"growth"``, a metabolite or an exchange id.
        progress : bool, default=True
            Whether to show a progress bar.

        Returns
        -------
        dict
            ``{species: Surrogate}``, to pass to `simulate` as `fluxes`.
        """
        check_database(database, self.species)
        mu = as_mapping(mu, "mu")
        check_known(mu, database, "species of the database")
        return {
            name: fit_surrogate(regressor, self.species[name], X, Y, mu.get(name, {}), progress)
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
        starts: Table | None = None,
        random_state: int | None = 1,
        progress: bool = True,
    ) -> tuple[dict[str, Surrogate], Database]:
        """Add rows from where the surrogates' own runs go, and fit again.

        Rows are drawn more often where a surrogate is further from the exact fluxes.

        Parameters
        ----------
        surrogates : dict
            From `fit_surrogates`.
        database : dict
            What they were fitted to.
        n_runs, t_end, starts, random_state
            As in `learning_database`.
        n_obs : int, default=500
            New rows for each species.
        progress : bool, default=True
            Whether to show a progress bar.

        Returns
        -------
        surrogates, database : dict
            The new surrogates and the longer database.
        """
        check_database(database, self.species)
        surrogates = as_mapping(surrogates, "surrogates")
        as_list(surrogates.values(), Surrogate, "The values of surrogates")
        check_known(surrogates, database, "species of the database")
        rng = np.random.default_rng(random_state)
        visited = self._explore(n_runs, starts, t_end, surrogates, rng)
        database = extend_database(database, self.species, surrogates, visited, n_obs, rng)
        refined = {
            name: fit_surrogate(
                old.regressor, self.species[name], *database[name], old.mu, progress
            )
            for name, old in surrogates.items()
        }
        return refined, database

    def _summary(self) -> tuple[str, pd.DataFrame]:
        rows = {
            name: {
                "initial, g/l": self.initial[name],
                "reactions": len(one.flux_map.network.reactions),
                "uptakes": len(one.uptakes),
                "products": len(one.flux_map.products),
                "regions": one.flux_map.n_regions,
            }
            for name, one in self.species.items()
        }
        title = f"Community of {len(rows)} species and {len(self.states)} states"
        return title, pd.DataFrame.from_dict(rows, orient="index")

    def _equations(self, until: tuple[str, ...] = (), extras: tuple[str, ...] = ()) -> Equations:
        if (equations := self._written.get((until, extras))) is None:
            species = list(self.species.values())
            equations = write_equations(species, self._processes, self._vessel, until, extras)
            # The plain equations and the latest others are kept.
            self._written = {key: one for key, one in self._written.items() if key == ((), ())}
            self._written[until, extras] = equations
        return equations

    def _usual_values(self) -> tuple[dict[str, Any], dict[str, Any]]:
        """`initial` and `parameters`, which the user may have changed."""
        states, names = dict.fromkeys(self._vessel.states, 0.0), self._vessel.parameters
        if missing := [name for name in names if name not in self.parameters]:
            raise ValueError(f"The parameters {missing} have no values.")
        start = states | named_values(self.initial, states, "state")
        return start, named_values(self.parameters, set(names), "parameter")

    def _simulation(
        self,
        initial: Any,
        parameters: Any,
        fluxes: Any,
        until: tuple[str, ...],
        rtol: float,
        atol: float,
    ) -> Simulation:
        start, values = self._usual_values()
        start |= named_values(initial, start, "state")
        values |= named_values(parameters, values, "parameter")
        if self._vessel.has_volume:
            positive(start[VOLUME], "volume")
        y = np.array([list(start.values())])
        return Simulation(self._equations(until), values, y, fluxes, Lsoda, rtol, atol)

    def _run(
        self,
        initial: Any,
        parameters: Any,
        times: Floats,
        fluxes: Any,
        check: bool,
        until: tuple[str, ...] = (),
        rtol: float = RTOL,
        atol: float = ATOL,
    ) -> Checked:
        simulation = self._simulation(initial, parameters, fluxes, until, rtol, atol)
        return checked_run(simulation, with_checkpoints(times), times, check)

    def _split(self, row: Mapping[Any, float]) -> tuple[dict[str, float], dict[str, float]]:
        initial = {name: row[name] for name in row if name not in self.parameters}
        return initial, {name: row[name] for name in row if name in self.parameters}

    def _run_row(self, times: Floats, kept: list[int], row: Mapping, **options: Any) -> Outcome:
        _, run, redone = self._run(*self._split(row), times, **options)
        return run.states[:, 0, kept], bool(redone)

    def _explore(
        self, n_runs: int, starts: Any, t_end: float, fluxes: Any, rng: np.random.Generator
    ) -> dict[str, Floats]:
        """Each species' inputs along several runs, one below the other."""
        starts = None if starts is None else read_table(starts, [*self.states, *self.parameters])
        n_runs = count(n_runs, "n_runs") if starts is None else len(starts)
        n_inputs = sum(len(one.flux_map.inputs) for one in self.species.values())
        check_size(4 * n_runs * _TIMES_EXPLORED * n_inputs, "Explore fewer runs.")
        starts = varied_starts(self.initial, n_runs, rng) if starts is None else starts
        times = np.linspace(0.0, positive(t_end, "t_end"), _TIMES_EXPLORED)
        rows = starts.to_dict("records")
        runs = [Run(*self._run(*self._split(row), times, fluxes, False)) for row in rows]
        return {
            name: np.vstack([run._inputs(i) for run in runs]) for i, name in enumerate(self.species)
        }
