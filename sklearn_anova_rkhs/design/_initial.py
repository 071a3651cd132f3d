"""A first design, for any law."""

import pandas as pd
from scipy.special import ndtri
from scipy.stats import qmc

from .._data.problems import read_problem
from .._study.scores import from_scores
from .._utils.options import read_seed, require_count
from .._utils.typing import Problem, Seed

MOST_VALUES = 50_000_000
_MOST_OPTIMISED = 4000  # runs x inputs


def initial_design(problem: Problem, n_runs: int, random_state: Seed = 0) -> pd.DataFrame:
    """A first design: a Latin hypercube under the inputs' law, spread evenly.

    Parameters
    ----------
    problem : mapping
        A SALib problem, or SciPy distributions and lists by name.
    n_runs : int
        Ten for each input is a common start.
    random_state : int, Generator, RandomState or None, default=0
        Seeds the design.

    Returns
    -------
    DataFrame of shape (n_runs, n_inputs)

    Examples
    --------
    >>> from scipy import stats
    >>> from sklearn_anova_rkhs.design import initial_design
    >>> X = initial_design({"dose": stats.uniform(0, 5), "site": ["A", "B"]}, 10)
    >>> X["site"].value_counts().tolist()
    [5, 5]
    """
    require_count("n_runs", n_runs)
    law = read_problem(problem)
    n_inputs = int(law.varies.sum())
    if n_runs * len(law.names) > MOST_VALUES:
        raise ValueError(
            f"{n_runs:,} runs x {len(law.names)} inputs are past the limit of {MOST_VALUES:,} "
            "values."
        )
    optimization = (
        "random-cd"
        if n_inputs > 1 and n_runs > 2 and n_runs * n_inputs <= _MOST_OPTIMISED
        else None
    )
    levels = qmc.LatinHypercube(
        n_inputs, optimization=optimization, seed=read_seed(random_state)
    ).random(n_runs)
    return law.table(from_scores(law, ndtri(levels)))
