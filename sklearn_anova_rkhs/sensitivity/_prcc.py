"""Partial rank correlation coefficients, for every input and response from one factorisation."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy.special import ndtri, stdtr

from .._data.inputs import check_problem_names
from .._data.problems import check_problem
from .._data.responses import Responses, read_responses
from .._data.tables import check_numbers
from .._utils.arrays import is_constant, unit_ranks
from .._utils.messages import listed
from .._utils.typing import Floats, Problem
from ._results import SensitivityResult
from ._trust import warn

MOST_INPUTS = 5000
_BLOCK_VALUES = 1_000_000
_ROUND_OFF = 1e-10  # beside columns of length 1


class PRCCResult(SensitivityResult):
    """Partial rank correlations, as `prcc` returns them.

    The keys are "names", "PRCC", "PRCC_conf" and "p_value". Each array has shape (inputs,),
    (inputs, outputs), (inputs, times) or (inputs, times, outputs).

    Attributes
    ----------
    times : pandas.Index or None
    output_names : list of str
    interval : (ndarray, ndarray)
        The ends of the 95% interval, from Fisher's transform. It is not symmetric, and
        "PRCC_conf" is its longer side.
    degrees_of_freedom : int
        Of the two-sided t-test behind "p_value".
    """

    def __init__(self, names: list[str], r: Floats, freedom: int, responses: Responses) -> None:
        self.responses, self.degrees_of_freedom = responses, freedom
        with np.errstate(divide="ignore"):
            t = np.abs(r) * np.sqrt(freedom / (1 - r**2))
            z, reach = np.arctanh(r), ndtri(0.975) / np.sqrt(max(freedom - 1, 1e-6))
        low, high = self.interval = np.tanh(z - reach), np.tanh(z + reach)
        self.update(
            names=names,
            PRCC=r,
            PRCC_conf=np.maximum(high - r, r - low),
            p_value=2 * stdtr(freedom, -t),
        )


def prcc(
    X: ArrayLike, Y: ArrayLike, problem: Problem | None = None, *, times: Any = None
) -> PRCCResult:
    """The partial rank correlation of each input with each response.

    It is the correlation between the ranks of an input and of a response, once both are
    regressed on the ranks of the other inputs. It measures monotone effects only.

    Parameters
    ----------
    X : array-like of shape (runs, inputs)
    Y : array-like of shape (runs,), (runs, k) or (runs, times, outputs)
        Or a DataFrame whose columns are outputs, times, or (output, time) pairs.
    problem : dict, optional
        A SALib problem, for its names.
    times : array-like of shape (times,), optional
        The labels of the second axis of `Y`.

    Returns
    -------
    PRCCResult
        NaN for a constant input or response.
    """
    inputs, names = _read_inputs(X, problem)
    values, responses = read_responses(Y, times)
    if len(values) != len(inputs):
        raise ValueError(f"X has {len(inputs)} rows, but Y has {len(values)}.")
    varies = np.flatnonzero(~is_constant(inputs))
    freedom = len(inputs) - len(varies) - 1
    if len(varies) > MOST_INPUTS:
        raise ValueError(
            f"X has {len(varies):,} inputs that vary, past the limit of {MOST_INPUTS:,}."
        )
    if freedom < 1:
        raise ValueError(
            f"PRCC needs more rows than inputs: at least {len(varies) + 2} rows for "
            f"{len(varies)} inputs that vary, but X has {len(inputs)}."
        )
    basis, directions = _factorise(inputs[:, varies], [names[a] for a in varies])

    values = values.reshape(len(values), -1)
    constant = is_constant(values)
    r = np.full((len(names), values.shape[1]), np.nan)
    live, step = np.flatnonzero(~constant), max(1, _BLOCK_VALUES // len(values))
    for start in range(0, len(live), step):
        chosen = live[start : start + step]
        ranks = unit_ranks(values[:, chosen])
        explained = basis.T @ ranks
        rest = np.linalg.norm(ranks - basis @ explained, axis=0)
        own = directions @ explained
        # Where the other inputs explain all of a response, none of it is left to correlate.
        size = np.hypot(own, rest)
        r[np.ix_(varies, chosen)] = own / np.where(size > _ROUND_OFF, size, np.inf)
    if constant.any():
        warn([f"Constant responses have NaN PRCC: {responses.describe(constant)}."])
    return PRCCResult(names, r.reshape(len(names), *responses.shape), freedom, responses)


def _read_inputs(X: ArrayLike, problem: Problem | None) -> tuple[Floats, list[str]]:
    inputs = check_numbers(X, "X")
    if inputs.ndim != 2:
        raise ValueError(f"X must have shape (runs, inputs), not {inputs.shape}.")
    named = isinstance(X, pd.DataFrame) and not isinstance(X.columns, pd.RangeIndex)
    columns = [str(name) for name in pd.DataFrame(X).columns] if named else None
    if problem is not None:
        return inputs, check_problem_names(check_problem(problem), columns, inputs.shape[1])
    return inputs, columns or [f"x{a}" for a in range(inputs.shape[1])]


def _factorise(inputs: Floats, names: list[str]) -> tuple[Floats, Floats]:
    """An orthonormal basis of the ranks and, in it, each input's direction away from the rest."""
    basis, singular, rotation = np.linalg.svd(unit_ranks(inputs), full_matrices=False)
    null = rotation[singular < _ROUND_OFF]
    if len(null):
        tied = (repr(names[a]) for a in np.flatnonzero(np.abs(null).max(axis=0) > 1e-6))
        raise ValueError(
            f"The ranks of {listed(tied)} are collinear, so PRCC cannot tell these inputs apart. "
            "Drop one of them, or draw them independently (without SALib's `groups`)."
        )
    directions = rotation.T / singular
    return basis, directions / np.linalg.norm(directions, axis=1, keepdims=True)
