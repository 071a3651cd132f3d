"""Orthogonal arrays of strength 2, for any prime power of levels.

With p^s levels, the runs are the vectors (u, v) of digits modulo p, where v has s digits. Reading
u as an element of a finite field, each c in that field gives the column v + (s digits of c u).
Two such columns differ by digits of (c - c') u, which are uniform, so they are independent. The
same is then done inside u, for more columns. With four levels, 128 runs hold 41.
"""

from itertools import product
from numbers import Integral
from typing import Any, cast

import numpy as np
import pandas as pd
from scipy.stats import qmc

from .._data.problems import read_problem
from .._data.salib_problems import is_salib
from .._utils.typing import Floats, Ints, Problem

MOST_RUNS = 16_384
MOST_INPUTS = 1000
_TRIALS, _TRIAL_OPERATIONS = 30, 1e8
_TAIL = 0.025  # of an unbounded law, left beyond each outer level


def orthogonal_array(
    problem: Problem | int,
    n_runs: int | None = None,
    *,
    n_levels: int = 4,
    random_state: int | np.random.Generator | None = 0,
) -> Floats | Ints | pd.DataFrame:
    """A design in which any two inputs take every pair of their levels equally often.

    Parameters
    ----------
    problem : mapping or int
        The inputs' law, or their number. Levels are evenly spaced quantiles of each law,
        from bound to bound, or from 2.5% to 97.5% if it is unbounded. `groups` play no part.
    n_runs : int, optional
        A power of the prime that divides `n_levels`. By default the least that holds the inputs:
        128 for 25 inputs at four levels.
    n_levels : int
        A prime, or a power of one.
    random_state : int, numpy Generator or None
        Columns and the order of their levels are drawn several times, and the design that fills
        the space best is kept.

    Returns
    -------
    ndarray of shape (n_runs, inputs)
        In the problem's units or, given a number of inputs, the levels 0, 1, 2, ... A mapping of
        distributions gives a DataFrame.

    Examples
    --------
    >>> from sklearn_anova_rkhs.sensitivity import orthogonal_array
    >>> orthogonal_array(25).shape
    (128, 25)
    """
    checked = None if isinstance(problem, Integral | int) else read_problem(problem)
    n_inputs: Any = problem if checked is None else len(checked.names)
    if not 1 <= n_inputs <= MOST_INPUTS:
        raise ValueError(f"The number of inputs must be from 1 to {MOST_INPUTS}, not {n_inputs}.")
    prime, width = _prime_power(n_levels)
    n_digits = _run_digits(prime, width, int(n_inputs), n_runs)
    runs = np.array(list(product(range(prime), repeat=n_digits)))
    maps = _column_maps(prime, width, n_digits)

    rng = np.random.default_rng(random_state)
    designs = []
    for _ in range(int(np.clip(_TRIAL_OPERATIONS / len(runs) ** 2 / n_inputs, 1, _TRIALS))):
        chosen = _choose_columns(maps, n_inputs, runs, prime, rng)
        designs.append(np.column_stack([rng.permutation(n_levels)[column] for column in chosen]))
    if len(designs) > 1:
        designs.sort(key=lambda levels: qmc.discrepancy((levels + 0.5) / n_levels))
    if checked is None:
        return designs[0]
    with np.errstate(all="ignore"):
        tails = _TAIL * ~np.isfinite(
            checked.quantiles(np.repeat([[0.0], [1.0]], n_inputs, axis=1))
        ).all(axis=0)
    levels = tails + (1 - 2 * tails) * designs[0] / (n_levels - 1)
    # A listed law takes the middles of equal shares, so that each value can be one level.
    is_listed = [law.distribution is None for law in checked.marginals]
    design = checked.quantiles(np.where(is_listed, (designs[0] + 0.5) / n_levels, levels))
    return design if is_salib(cast(Problem, problem)) else checked.table(design)


def _prime_power(n_levels: int) -> tuple[int, int]:
    if isinstance(n_levels, Integral) and 2 <= n_levels <= MOST_RUNS**0.5:
        prime = next(p for p in range(2, n_levels + 1) if n_levels % p == 0)
        width = round(np.log(n_levels) / np.log(prime))
        if prime**width == n_levels:
            return prime, width
    raise ValueError(
        f"n_levels must be a prime or a power of one (2, 3, 4, 5, 7, 8, 9, ...) up to "
        f"{MOST_RUNS**0.5:.0f}, not {n_levels!r}."
    )


def _run_digits(prime: int, width: int, n_inputs: int, n_runs: int | None) -> int:
    sizes = {
        prime**n: n
        for n in range(width, min(width * n_inputs, MOST_RUNS.bit_length()) + 1)
        if prime**n <= MOST_RUNS
        and 1 + sum(prime**m for m in range(n - width, width - 1, -width)) >= n_inputs
    }
    if not sizes:
        raise ValueError(
            f"{n_inputs} inputs need more than the limit of {MOST_RUNS:,} runs. Lower n_levels."
        )
    if n_runs is not None and n_runs not in sizes:
        raise ValueError(
            f"For {n_inputs} inputs at {prime**width} levels, n_runs must be one of "
            f"{list(sizes)}, not {n_runs!r}."
        )
    return sizes[min(sizes) if n_runs is None else n_runs]


def _column_maps(prime: int, width: int, n_digits: int) -> Ints:
    """(columns, width, n_digits): the linear map from a run's digits to each column's."""
    maps = []
    size = n_digits - width
    while size >= width:
        powers = _field_powers(prime, size)
        block = np.zeros((len(powers) + 1, width, n_digits), dtype=np.int64)
        # Digit i of c u, in the dual basis, is the product of u with the digits of c x^i.
        for i in range(width):
            block[1:, i, :size] = np.roll(powers, -i, axis=0)
            block[:, i, size + i] = 1
        maps.append(block)
        size -= width
    return np.concatenate([*maps, np.eye(width, n_digits, dtype=np.int64)[None]])


def _field_powers(prime: int, degree: int) -> Ints:
    """The digits of 1, x, x^2, ... for an x whose powers are all the nonzero elements."""
    one = (1,) + (0,) * (degree - 1)
    for rule in product(range(1, prime), *[range(prime)] * (degree - 1)):  # the digits of x^degree
        powers = [one]
        while True:
            *lower, top = powers[-1]
            power = tuple((d + top * r) % prime for d, r in zip([0, *lower], rule, strict=True))
            if power == one:
                break
            powers.append(power)
        if len(powers) == prime**degree - 1:
            break
    return np.array(powers)


def _choose_columns(
    maps: Ints, n_inputs: int, runs: Ints, prime: int, rng: np.random.Generator
) -> list[Ints]:
    """Random columns, taking first those that best tell the runs apart, so that none repeats."""
    place = prime ** np.arange(maps.shape[1])
    unused = rng.permutation(len(maps)).tolist()
    chosen: list[Ints] = []
    alike = runs  # those that no column so far tells from run 0
    while len(chosen) < n_inputs:
        candidates = unused[: 64 if len(alike) > 1 else 1]
        best = min(candidates, key=lambda j: (~(alike @ maps[j].T % prime).any(axis=1)).sum())
        unused.remove(best)
        alike = alike[~(alike @ maps[best].T % prime).any(axis=1)]
        chosen.append(runs @ maps[best].T % prime @ place)
    return [chosen[j] for j in rng.permutation(n_inputs)]
