"""The gut model's public face."""

from collections.abc import Mapping, Sequence
from typing import Literal

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from .._fba.flux_map import FluxMap
from .._model.protocols import FluxSources
from .._results.grid_run import GridRun
from .._space.grid import Grid
from .._surrogates.database import Database
from .._surrogates.fitting import Penalties
from .._surrogates.surrogate import Regressor, Surrogate
from .._utils.frozen import Frozen
from .._utils.typing import ModelSource, Table
from .._utils.validation import check_known, check_size, count, non_negative
from .equations import DOSE, HOST, INITIAL, gut_community
from .organisms import SALMONELLA_UPTAKES, commensal_map, salmonella_map
from .parameters import GutParameters

_HOURS = 100.0
_RTOL, _ATOL = 1e-5, 1e-8  # runs are then within about 2e-6 of converged ones


class GutModel(Frozen):
    """Salmonella infecting a gut that holds a butyrate producer, after [1]_.

    The methods are those of `Community`, with the gut's defaults: 100 h reported hourly, and the
    paper's random starts.

    Parameters
    ----------
    parameters : GutParameters, optional
    commensal : path, cobra.Model or FluxMap, optional
        The iFap484 model of Faecalibacterium prausnitzii, or a flux map from glucose and galactose
        to butyrate. The default is a reduced model with the yields of iFap484.

    Attributes
    ----------
    parameters : GutParameters
    community : Community
        Its runs also have tables of limits and fluxes.
    states : list of str

    References
    ----------
    .. [1] Frioux et al. (2022), hal-03635862.

    Examples
    --------
    >>> from dfba_models import GutModel
    >>> gut = GutModel()
    >>> run = gut.simulate()
    >>> run.salmonella[[39, 40, 100]].round(4).tolist()
    [0.0, 0.0086, 0.0305]
    >>> list(gut.epithelial_flows(run))
    ['neutrophils', 'nitric_oxide', 'oxygen', 'butyrate']
    """

    def __init__(
        self,
        parameters: GutParameters | None = None,
        commensal: ModelSource | FluxMap | None = None,
    ) -> None:
        self.parameters = GutParameters() if parameters is None else parameters
        if not isinstance(self.parameters, GutParameters):
            raise TypeError(f"parameters must be a GutParameters; got {parameters!r}.")
        self.community = gut_community(self.parameters, salmonella_map(), commensal_map(commensal))
        self.states = list(INITIAL)
        self._columns = pd.Index(self.states)
        self._order = [self.community.states.index(name) for name in self.states]

    def __repr__(self) -> str:
        usual = vars(GutParameters())
        changed = {
            name: value for name, value in vars(self.parameters).items() if value != usual[name]
        }
        return f"<GutModel with {changed or 'the usual parameters'}>"

    def simulate(
        self,
        t_end: float = _HOURS,
        *,
        initial: Mapping[str, float] | None = None,
        dose: float = DOSE,
        times: ArrayLike | None = None,
        until: str | Sequence[str] | None = None,
        fluxes: FluxSources | None = None,
        check: bool = True,
    ) -> pd.DataFrame:
        """Return the 17 states, with one row for each time.

        Parameters
        ----------
        t_end : float, default=100
            The run is reported hourly up to this time, unless `times` are given.
        initial : dict, optional
            The initial values to change.
        dose : float, default=0.00864
            Salmonella added at 40 h, in g/l. The row for that time shows it.
        times, until, fluxes, check
            As in `Community.simulate`.

        Returns
        -------
        DataFrame of shape (times, 17)
            Its ``attrs`` hold ``"redone"`` and ``"stopped_by"``, as in `Run`.
        """
        run = self.community.simulate(
            initial=initial,
            parameters={"dose": dose},
            times=_hourly(t_end, times),
            until=until,
            fluxes=fluxes,
            check=check,
            rtol=_RTOL,
            atol=_ATOL,
        )
        table = pd.DataFrame(
            run._trajectory.states[:, 0, self._order], run._index(), self._columns.view()
        )
        table.attrs = {"redone": run.redone, "stopped_by": run.stopped_by}
        return table

    def epithelial_flows(self, states: pd.DataFrame) -> pd.DataFrame:
        """Return what crosses from the epithelium into the lumen, per hour.

        Parameters
        ----------
        states : DataFrame
            A run of this model, from `simulate` or `GridRun.to_frame`.

        Returns
        -------
        DataFrame of shape (rows, 4)
            ``gamma * (epithelial - luminal)`` for neutrophils, nitric oxide, oxygen and butyrate.
            Butyrate's is negative, since the host takes it up.
        """
        if not isinstance(states, pd.DataFrame):
            raise TypeError(
                "states must be a table: a Run's `states`, or a GridRun's `to_frame()`."
            )
        check_known([*HOST, *(f"epithelial_{name}" for name in HOST)], list(states), "column")
        rates = {
            name: getattr(self.parameters, f"{prefix}_transfer") for name, prefix in HOST.items()
        }
        return pd.DataFrame(
            {
                name: rate * (states[f"epithelial_{name}"] - states[name])
                for name, rate in rates.items()
            }
        )

    def simulate_grid(
        self,
        grid: Grid,
        t_end: float = _HOURS,
        *,
        dose: ArrayLike = DOSE,
        initial: Mapping[str, ArrayLike] | None = None,
        parameters: Mapping[str, ArrayLike] | None = None,
        times: ArrayLike | None = None,
        fluxes: FluxSources | None = None,
        check: bool = True,
        rtol: float = 1e-4,
        atol: float = 1e-7,
        progress: bool = True,
    ) -> GridRun:
        """Run the gut in every cell of a grid. Each has its own epithelium, which does not move.

        Parameters
        ----------
        grid : Grid
        t_end : float, default=100
        dose : float or array-like of the grid's shape, default=0.00864
        initial, parameters, times, fluxes, check, rtol, atol, progress
            As in `Community.simulate_grid`.

        Returns
        -------
        GridRun
        """
        run = self.community.simulate_grid(
            grid,
            initial=initial,
            parameters={"dose": dose, **(parameters or {})},
            times=_hourly(t_end, times),
            fluxes=fluxes,
            check=check,
            rtol=rtol,
            atol=atol,
            progress=progress,
        )
        run.states, run.values = list(self.states), run.values[..., self._order]
        return run

    def ensemble(
        self,
        table: Table,
        *,
        t_end: float = _HOURS,
        times: ArrayLike | None = None,
        outputs: Sequence[str] | None = None,
        fluxes: FluxSources | None = None,
        check: bool = True,
        n_jobs: int | None = None,
        progress: bool = True,
    ) -> pd.DataFrame:
        """Run once for each row of a table.

        Parameters
        ----------
        table : DataFrame or dict of columns
            Its columns are fields of `GutParameters`, states or ``"dose"``.
        t_end : float, default=100
        times, outputs, fluxes, check, n_jobs, progress
            As in `Community.ensemble`.

        Returns
        -------
        DataFrame of shape (runs, outputs * times)
        """
        return self.community.ensemble(
            table,
            times=_hourly(t_end, times),
            outputs=self.states if outputs is None else outputs,
            fluxes=fluxes,
            check=check,
            rtol=_RTOL,
            atol=_ATOL,
            n_jobs=n_jobs,
            progress=progress,
        )

    def random_starts(
        self, n_runs: int, *, random_state: int | np.random.Generator | None = 0
    ) -> pd.DataFrame:
        """Draw initial values and doses as in the paper.

        Parameters
        ----------
        n_runs : int
        random_state : int, Generator or None, default=0

        Returns
        -------
        DataFrame of shape (n_runs, 12)
        """
        rng = np.random.default_rng(random_state)
        metabolites = [*SALMONELLA_UPTAKES, "butyrate"]
        shape = count(n_runs, "n_runs"), len(metabolites)
        check_size(4 * n_runs * len(metabolites), "Lower n_runs.")
        values = rng.uniform(0.001, 0.05, shape) * (rng.random(shape) < 0.85)
        starts = pd.DataFrame(values, columns=metabolites)
        starts[["faecalibacterium", "dose"]] = rng.uniform(0.0, 0.02, (n_runs, 2))
        return starts

    def learning_database(
        self,
        n_runs: int = 60,
        n_obs: int = 2000,
        *,
        design: Literal["runs", "latin", "sobol"] = "runs",
        random_state: int | None = 0,
    ) -> Database:
        """Return limits along runs from `random_starts`, and their exact fluxes.

        Parameters
        ----------
        n_runs, n_obs, design, random_state
            As in `Community.learning_database`.

        Returns
        -------
        dict
            ``{species: (X, Y)}``.
        """
        starts = self.random_starts(n_runs, random_state=random_state)
        return self.community.learning_database(
            n_obs=n_obs, t_end=_HOURS, starts=starts, design=design, random_state=random_state
        )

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
        regressor, database, mu, progress
            As in `Community.fit_surrogates`.

        Returns
        -------
        dict
            ``{species: Surrogate}``.
        """
        return self.community.fit_surrogates(regressor, database, mu=mu, progress=progress)

    def refine_surrogates(
        self,
        surrogates: Mapping[str, Surrogate],
        database: Database,
        *,
        n_runs: int = 60,
        n_obs: int = 500,
        t_end: float = _HOURS,
        starts: Table | None = None,
        random_state: int | None = 1,
        progress: bool = True,
    ) -> tuple[dict[str, Surrogate], Database]:
        """Add rows from the surrogates' own runs, from `random_starts`, and fit again.

        Parameters
        ----------
        surrogates, database, n_runs, n_obs, t_end, starts, random_state, progress
            As in `Community.refine_surrogates`.

        Returns
        -------
        surrogates, database : dict
        """
        if starts is None:
            starts = self.random_starts(n_runs, random_state=random_state)
        return self.community.refine_surrogates(
            surrogates,
            database,
            n_obs=n_obs,
            t_end=t_end,
            starts=starts,
            random_state=random_state,
            progress=progress,
        )


def _hourly(t_end: float, times: ArrayLike | None) -> ArrayLike:
    if times is not None:
        return times
    t_end = non_negative(t_end, "t_end")
    check_size(t_end * len(INITIAL), "Give `times`.")
    return np.append(np.arange(t_end), t_end)
