"""Partial rank correlation coefficients, for every input and response from one factorisation."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import betainc, ndtri, stdtr
from sklearn.utils import check_consistent_length

from .._data.categories import encode_inputs
from .._data.problems import data_law, read_problem
from .._data.responses import Responses, read_responses
from .._data.tables import as_pandas
from .._utils.arrays import is_constant, unit_ranks
from .._utils.messages import listed, warn
from .._utils.typing import Floats, Problem
from ._results import SensitivityResult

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

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn_anova_rkhs.sensitivity import prcc
    >>> X = np.random.default_rng(0).random((40, 2))
    >>> prcc(X, X[:, 0] - X[:, 1] ** 2)["p_value"] < 0.001
    array([ True,  True])
    """

    def __init__(self, names: list[str], r: Floats, freedom: int, responses: Responses) -> None:
        self.responses, self.degrees_of_freedom = responses, freedom
        with np.errstate(divide="ignore"):
            t = np.abs(r) * np.sqrt(freedom / (1 - r**2))
        self.update(names=names, PRCC=r, PRCC_conf=r, p_value=2 * stdtr(freedom, -t))
        self.set_level(0.95)

    def set_level(self, level: float) -> None:
        """Make `interval` and "PRCC_conf" those of another confidence level.

        Parameters
        ----------
        level : float
            Between 0 and 1.
        """
        r, reach = (
            self["PRCC"],
            ndtri((1 + level) / 2) / np.sqrt(max(self.degrees_of_freedom - 1, 1e-6)),
        )
        with np.errstate(divide="ignore"):
            low, high = self.interval = (
                np.tanh(np.arctanh(r) - reach),
                np.tanh(np.arctanh(r) + reach),
            )
        self["PRCC_conf"] = np.maximum(high - r, r - low)


def prcc(
    X: ArrayLike, Y: ArrayLike, problem: Problem | None = None, *, times: ArrayLike | None = None
) -> PRCCResult:
    """The partial rank correlation of each input with each response.

    It is the correlation between the ranks of an input and of a response, once both are
    regressed on the ranks of the other inputs. It measures monotone effects only.
    Each row is one observation, so average replicates first to test against the design points.

    Parameters
    ----------
    X : array-like of shape (runs, inputs)
    Y : array-like of shape (runs,), (runs, k) or (runs, times, outputs)
        Or a DataFrame whose columns are outputs, times, or (output, time) pairs.
    problem : mapping, optional
        For its names.
    times : array-like of shape (times,), optional
        The labels of the second axis of `Y`.

    Returns
    -------
    PRCCResult
        NaN for a constant input or response.

    References
    ----------
    Chen et al. (2019), doi:10.3389/fams.2019.00004.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn_anova_rkhs.sensitivity import prcc
    >>> X = np.random.default_rng(0).random((40, 2))
    >>> np.sign(prcc(X, X[:, 0] - X[:, 1] ** 2)["PRCC"])
    array([ 1., -1.])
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
        warn(f"Constant responses have NaN PRCC: {responses.describe(constant)}.")
    return PRCCResult(names, r.reshape(len(names), *responses.shape), freedom, responses)


def group_prcc(X: ArrayLike, Y: ArrayLike, problem: Problem) -> PRCCResult:
    """The multiple partial correlation of each of the problem's groups, with an F-test."""
    inputs, values, responses = _read_inputs(X, problem)[0], *read_responses(Y)
    check_consistent_length(inputs, values)
    ranks, targets = unit_ranks(inputs), unit_ranks(values.reshape(len(values), -1))
    coef, _, rank, _ = np.linalg.lstsq(ranks, targets)
    left, dof = np.sum((targets - ranks @ coef) ** 2, axis=0), len(inputs) - int(rank) - 1
    if dof < 1:
        raise ValueError(f"PRCC needs more rows than inputs, but X has {len(inputs)}.")
    units, r, p = read_problem(problem).units, [], []
    for unit in units.values():
        others = np.delete(ranks, unit, axis=1)
        fewer, _, rank_without, _ = np.linalg.lstsq(others, targets)
        without = np.sum((targets - others @ fewer) ** 2, axis=0)
        unexplained = np.minimum(left / np.where(without > 0, without, np.nan), 1)
        r.append(np.sign(coef[list(unit)].sum(axis=0)) * np.sqrt(1 - unexplained))
        p.append(betainc(dof / 2, (rank - rank_without) / 2, unexplained))
    result = PRCCResult(list(units), np.reshape(r, (-1, *responses.shape)), dof, responses)
    result["p_value"] = np.reshape(p, (-1, *responses.shape))
    return result


def _read_inputs(X: Any, problem: Problem | None) -> tuple[Floats, list[str]]:
    X = as_pandas(X)
    if np.ndim(X) != 2:
        raise ValueError(f"X must have shape (runs, inputs), not {np.shape(X)}.")
    inputs, categories = encode_inputs(X)
    law = data_law(inputs[:1], np.ones(1), getattr(X, "columns", None), categories)
    names = read_problem(problem, law).names
    if unordered := [
        repr(name) for name, own in zip(names, categories, strict=True) if own and not own.ordered
    ]:
        raise ValueError(
            f"PRCC needs ranks, but the levels of {listed(unordered)} have no order. Make it an "
            "ordered categorical column, drop it, or use sobol_indices."
        )
    return inputs, names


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
