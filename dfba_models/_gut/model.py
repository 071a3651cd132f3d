"""The gut model's public face."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from .._fba.flux_map import FluxMap
from .._model.protocols import FluxSources
from .._results.grid_run import GridRun
from .._space.grid import Grid
from .._surrogates.database import Database
from .._surrogates.surrogate import Surrogate
from .._utils.typing import ModelSource
from .._utils.validation import check_size, count, non_negative
from .equations import DOSE, INITIAL, gut_community
from .organisms import SALMONELLA_UPTAKES, commensal_map, salmonella_map
from .parameters import GutParameters

_HOURS = 100.0


class GutModel:
    """Salmonella infecting a gut that holds a butyrate producer, after Frioux et al. (2022).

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
    community : Community
        Its runs also have tables of limits and fluxes.
    states : list of str
    """

    def __init__(
        self,
        parameters: GutParameters | None = None,
        commensal: ModelSource | FluxMap | None = None,
    ) -> None:
        self._parameters = GutParameters() if parameters is None else parameters
        if not isinstance(self._parameters, GutParameters):
            raise TypeError(f"parameters must be a GutParameters; got {parameters!r}.")
        self.community = gut_community(self._parameters, salmonella_map(), commensal_map(commensal))
        self.states = list(INITIAL)
        self._columns = pd.Index(self.states)
        self._order = [self.community.states.index(name) for name in self.states]

    @property
    def parameters(self) -> GutParameters:
        return self._parameters

    def simulate(
        self,
        t_end: float = _HOURS,
        *,
        initial: Mapping[str, float] | None = None,
        dose: float = DOSE,
        times: ArrayLike | None = None,
        fluxes: FluxSources | None = None,
    ) -> pd.DataFrame:
        """Return the 17 states, with one row for each time.

        Parameters
        ----------
        t_end : float
            The run is reported hourly up to this time, unless `times` are given.
        initial : dict, optional
            The initial values to change.
        dose : float
            Salmonella added at 40 h, in g/l. The row for that time shows it.
        times : array-like, optional
        fluxes : dict, optional
            Surrogates from `fit_surrogates`, for one species or both.
        """
        states = self.community.simulate(
            initial=initial, parameters={"dose": dose}, times=_hourly(t_end, times), fluxes=fluxes
        ).states
        return pd.DataFrame(states.to_numpy()[:, self._order], states.index, self._columns.view())

    def simulate_grid(
        self,
        grid: Grid,
        t_end: float = _HOURS,
        *,
        dose: ArrayLike = DOSE,
        parameters: Mapping[str, ArrayLike] | None = None,
        times: ArrayLike | None = None,
        **options: Any,
    ) -> GridRun:
        """`Community.simulate_grid`, with a dose that may differ between cells.

        Each cell has its own epithelium, which does not move.
        """
        parameters = {"dose": dose, **(parameters or {})}
        times = _hourly(t_end, times)
        run = self.community.simulate_grid(grid, parameters=parameters, times=times, **options)
        return GridRun(grid, run.times, self.states, run.values[..., self._order])

    def ensemble(
        self,
        table: pd.DataFrame,
        *,
        t_end: float = _HOURS,
        times: ArrayLike | None = None,
        outputs: Sequence[str] | None = None,
        **options: Any,
    ) -> pd.DataFrame:
        """`Community.ensemble`. Columns are fields of `GutParameters`, states or ``"dose"``."""
        outputs = self.states if outputs is None else outputs
        return self.community.ensemble(
            table, times=_hourly(t_end, times), outputs=outputs, **options
        )

    def random_starts(self, n_runs: int, *, random_state: Any = 0) -> pd.DataFrame:
        """Initial values and doses drawn as in the paper, one row for each run."""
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
        design: str = "runs",
        random_state: int | None = 0,
    ) -> Database:
        """`Community.learning_database`, along runs from `random_starts`."""
        starts = self.random_starts(n_runs, random_state=random_state)
        return self.community.learning_database(
            n_obs=n_obs, t_end=_HOURS, starts=starts, design=design, random_state=random_state
        )

    def fit_surrogates(
        self, regressor: Any, database: Database, *, progress: bool = True
    ) -> dict[str, Surrogate]:
        """See `Community.fit_surrogates`."""
        return self.community.fit_surrogates(regressor, database, progress=progress)

    def refine_surrogates(
        self,
        surrogates: Mapping[str, Surrogate],
        database: Database,
        *,
        n_runs: int = 60,
        random_state: int | None = 1,
        **options: Any,
    ) -> tuple[dict[str, Surrogate], Database]:
        """`Community.refine_surrogates`, along runs from `random_starts`."""
        starts = self.random_starts(n_runs, random_state=random_state)
        options = {"t_end": _HOURS, "starts": starts, "random_state": random_state} | options
        return self.community.refine_surrogates(surrogates, database, **options)


def _hourly(t_end: float, times: ArrayLike | None) -> ArrayLike:
    if times is not None:
        return times
    t_end = non_negative(t_end, "t_end")
    check_size(t_end * len(INITIAL), "Give `times`.")
    return np.append(np.arange(t_end), t_end)
