"""Choose the uptake limits that a surrogate learns from."""

from collections.abc import Mapping
from math import ceil, log2
from typing import TypeAlias

import numpy as np
import pandas as pd

from .._fba.flux_map import FluxMap
from .._model.species import Species
from .._utils.typing import Floats
from .._utils.validation import check_known, check_size, count
from .surrogate import Surrogate

Database: TypeAlias = Mapping[str, tuple[pd.DataFrame, pd.DataFrame]]

_JITTER = 0.1
_CANDIDATES_PER_ROW = 8


def check_database(database: Database, species: Mapping[str, Species]) -> None:
    if not isinstance(database, Mapping) or not all(
        isinstance(pair, tuple | list) and len(pair) == 2 for pair in database.values()
    ):
        raise TypeError("database must be {species: (X, Y)}, as learning_database returns it.")
    check_known(database, species, "species")


def varied_starts(
    initial: Mapping[str, float], n_runs: int, rng: np.random.Generator
) -> pd.DataFrame:
    factors = 2.0 ** rng.uniform(-1, 1, (n_runs, len(initial)))
    return pd.DataFrame(factors * list(initial.values()), columns=list(initial))


def build_database(
    species: Mapping[str, Species],
    limits: Mapping[str, Floats],
    n_obs: int,
    design: str,
    rng: np.random.Generator,
) -> Database:
    """`limits` holds each species' inputs at each time of each run, NaN where it is absent."""
    check_known([design], ["runs", "latin", "sobol"], "design")
    check_size(
        8 * count(n_obs, "n_obs") * sum(one.shape[1] for one in limits.values()), "Lower n_obs."
    )
    database = {}
    for name, one in species.items():
        visited, n_limits = _visited(limits, name), len(one.uptakes)
        if design == "runs":
            points = _with_extremes(
                _with_jittered_copies(visited, n_limits, n_obs, rng), n_obs, rng
            )
        else:
            points = _unit_design(design, n_obs, visited.shape[1], rng) * visited.max(axis=0)
            points[:, n_limits:] = rng.choice(visited, n_obs)[:, n_limits:]
        database[name] = _labelled(one.flux_map, points)
    return database


def extend_database(
    database: Database,
    species: Mapping[str, Species],
    surrogates: Mapping[str, Surrogate],
    limits: Mapping[str, Floats],
    n_obs: int,
    rng: np.random.Generator,
) -> Database:
    """Add rows from the surrogates' runs, about half of them in proportion to their errors."""
    extended = dict(database)
    for name, surrogate in surrogates.items():
        pool = _with_jittered_copies(
            _visited(limits, name), len(surrogate.uptakes), count(n_obs, "n_obs"), rng
        )
        pool = rng.permutation(pool)[: _CANDIDATES_PER_ROW * n_obs]
        X, Y = _labelled(species[name].flux_map, pool)
        errors = surrogate.scaled_errors(X, Y)
        rows = _weighted_rows(errors + errors.mean() + 1e-12, n_obs, rng)
        old_X, old_Y = database[name]
        extended[name] = (
            pd.concat([old_X, X.iloc[rows]], ignore_index=True),
            pd.concat([old_Y, Y.iloc[rows]], ignore_index=True),
        )
    return extended


def _visited(limits: Mapping[str, Floats], name: str) -> Floats:
    points = pd.DataFrame(limits[name]).dropna().drop_duplicates().to_numpy()
    if not len(points):
        raise ValueError(f"{name!r} is in none of the runs: give it an initial value or a dose.")
    return points


def _with_jittered_copies(
    points: Floats, n_limits: int, n_obs: int, rng: np.random.Generator
) -> Floats:
    """Only the limits are jittered: bounds could cross."""
    copies = np.tile(points, (max(1, ceil(2 * n_obs / len(points))), 1))
    copies[:, :n_limits] *= 1 + _JITTER * rng.standard_normal((len(copies), n_limits))
    return np.vstack([points, np.clip(copies, 0.0, points.max(axis=0))])


def _with_extremes(pool: Floats, n_obs: int, rng: np.random.Generator) -> Floats:
    """Half of the rows uniformly, and half from the first and last deciles of the columns."""
    pool = rng.permutation(pool)
    even, rest = pool[: n_obs // 2], pool[n_obs // 2 :]
    low, high = np.quantile(pool, [0.1, 0.9], axis=0)
    deciles = np.hstack([rest <= low, rest >= high])
    chances = (deciles / np.maximum(deciles.sum(axis=0), 1)).sum(axis=1) + 1e-12
    extreme = rest[_weighted_rows(chances, n_obs - len(even), rng)]
    return rng.permutation(np.vstack([even, extreme]))


def _weighted_rows(weights: Floats, n_rows: int, rng: np.random.Generator) -> np.ndarray:
    return rng.choice(len(weights), n_rows, replace=False, p=weights / weights.sum())


def _unit_design(design: str, n_obs: int, n_inputs: int, rng: np.random.Generator) -> Floats:
    from SALib.sample import latin, sobol

    names, seed = [str(i) for i in range(n_inputs)], int(rng.integers(1, 2**31))
    problem = {"num_vars": n_inputs, "names": names, "bounds": [[0.0, 1.0]] * n_inputs}
    if design == "latin":
        return latin.sample(problem, n_obs, seed=seed)
    # Saltelli's scheme follows each Sobol' point with variations on it, which teach a fit less.
    sample = sobol.sample(problem, 2 ** ceil(log2(n_obs)), calc_second_order=False, seed=seed)
    return sample[:: n_inputs + 2][:n_obs]


def _labelled(flux_map: FluxMap, points: Floats) -> tuple[pd.DataFrame, pd.DataFrame]:
    fluxes = pd.DataFrame(flux_map.predict(points), columns=flux_map.outputs)
    return pd.DataFrame(points, columns=flux_map.inputs), fluxes
