"""A flux map made of regressors."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from typing import Any, Protocol

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from .._fba.flux_map import FluxMap
from .._utils.compile import c_function
from .._utils.summary import Summarised
from .._utils.typing import Floats
from .._utils.validation import as_floats, as_pandas, check_limits
from .._utils.version import Versioned
from .scaling import Part, Scaling, call_rows, evaluate, flux_rows


class Regressor(Protocol):
    """A scikit-learn regressor, pipeline or search."""

    def fit(self, X: Floats, y: Floats, /) -> object: ...

    def predict(self, X: Floats, /) -> ArrayLike: ...


class Surrogate(Summarised, Versioned):
    """Regressors that stand in for one species' flux map, from ``fit_surrogates``.

    They follow [1]_. Whatever they predict, uptake stays within its limit, and growth and products
    are 0 or more.

    Attributes
    ----------
    uptakes, products, inputs, outputs : list of str
        As in `FluxMap`.
    regressor : estimator
        The unfitted regressor that was copied for each flux.
    mu : dict
        The fluxes that were given a ``mu`` of their own, with its value.
    learnt_exact_fluxes : bool
        Whether it was fitted to the flux map's own values. Only then are its runs checked.

    References
    ----------
    .. [1] Frioux et al. (2022), hal-03635862.

    Examples
    --------
    >>> from sklearn.linear_model import LinearRegression
    >>> from dfba_models import GutModel
    >>> gut = GutModel()
    >>> surrogates = gut.fit_surrogates(LinearRegression(), gut.learning_database(3, 50))
    >>> list(surrogates["faecalibacterium"].estimators)
    ['growth', 'secretion Ex_Butyrate']
    >>> surrogates["faecalibacterium"].predict([[1, 0]]).round(2).tolist()
    [[0.04, -1.0, 0.0, 1.61]]
    """

    def __init__(
        self,
        flux_map: FluxMap,
        regressor: Regressor,
        mu: Mapping[str, float],
        scaling: Scaling,
        parts: Sequence[Part],
        learnt_exact_fluxes: bool,
    ) -> None:
        self.uptakes, self.products = list(flux_map.uptakes), list(flux_map.products)
        self.inputs, self.outputs = list(flux_map.inputs), list(flux_map.outputs)
        self.regressor, self.mu, self.scaling, self.parts = regressor, mu, scaling, parts
        self.learnt_exact_fluxes = learnt_exact_fluxes

    def __getstate__(self) -> dict[str, Any]:  # addresses hold in one process only
        state = super().__getstate__()
        return {name: state[name] for name in state.keys() - {"_functions", "_packed"}}

    @property
    def estimators(self) -> dict[str, Regressor]:
        """The fitted regressors, by ``"growth"``, ``"uptake <id>"`` and ``"secretion <id>"``."""
        return {
            self._name(part): part.estimator for part in self.parts if part.estimator is not None
        }

    def _name(self, part: Part) -> str:
        return part.name(self.outputs)

    def _summary(self) -> tuple[str, pd.DataFrame]:
        rows = {
            self._name(part): {
                "learnt as": "share of the limit" if part.is_uptake else "per unit of supply",
                "by": "a constant" if part.estimator is None else type(part.estimator).__name__,
            }
            for part in self.parts
        }
        title = f"Surrogate from {len(self.inputs)} inputs to {len(self.outputs)} fluxes"
        return title, pd.DataFrame.from_dict(rows, orient="index")

    def predict(self, limits: ArrayLike) -> Floats:
        """Return growth, then each flux, with the signs of `FluxMap.predict`.

        Parameters
        ----------
        limits : array-like of shape (n, inputs)

        Returns
        -------
        ndarray of shape (n, outputs)
        """
        points = check_limits(limits, self.inputs)
        if any(addresses := self.addresses()):  # as in a run
            return call_rows(*addresses, points, len(self.outputs))
        inputs = self.scaling.inputs(points)
        values = np.zeros((len(inputs), len(self.parts)))
        for column, part in enumerate(self.parts):
            if part.estimator is None or not len(inputs):
                values[:, column] = part.constant
            else:
                values[:, column] = np.ravel(part.estimator.predict(inputs))
        return flux_rows(self._packed, inputs, values)

    def training_data(self, X: ArrayLike, Y: ArrayLike) -> dict[str, tuple[pd.DataFrame, Floats]]:
        """Return limits and fluxes as each of `estimators` sees them, for lasso paths and the like.

        Parameters
        ----------
        X : array-like of shape (n, inputs)
        Y : array-like of shape (n, outputs)

        Returns
        -------
        dict
            ``{flux: (scaled inputs, target)}``, for the rows in which the target is defined.
        """
        inputs = self.scaling.inputs(check_limits(X, self.inputs))
        fluxes, data = check_fluxes(Y, self.outputs, len(inputs)), {}
        for part in self.parts:
            if part.estimator is not None:
                rows, target = part.problem(inputs, fluxes)
                data[self._name(part)] = (
                    pd.DataFrame(
                        rows, columns=[*self.uptakes, "supply", *self.inputs[len(self.uptakes) :]]
                    ),
                    target,
                )
        return data

    def scaled_errors(self, X: pd.DataFrame, Y: pd.DataFrame) -> Floats:
        """For each row, the size of the error relative to that of the exact fluxes.

        :meta private:
        """
        exact = Y.to_numpy()
        spread = np.abs(exact).mean(axis=0) + 1e-6 * np.abs(exact).mean() + 1e-300
        sizes = np.linalg.norm(exact / spread, axis=1)
        errors = np.linalg.norm((self.predict(X) - exact) / spread, axis=1)
        return errors / (sizes + 0.05 * sizes.mean() + 1e-300)

    def addresses(self) -> tuple[int, int]:
        """Where compiled code finds this map and its data; zeros if it must call `predict`.

        :meta private:
        """
        for part, function in zip(self.parts, self._functions, strict=True):
            if part.estimator is not None and not hasattr(function, "address"):
                return 0, 0
        return c_function(evaluate).address, self._packed.ctypes.data

    @cached_property
    def _functions(self) -> list[Callable[[Floats], Floats] | None]:
        best = [getattr(part.estimator, "best_estimator_", part.estimator) for part in self.parts]
        return [model.as_function() if hasattr(model, "as_function") else None for model in best]

    @cached_property
    def _packed(self) -> Floats:
        rows = [part.packed(f) for part, f in zip(self.parts, self._functions, strict=True)]
        return self.scaling.packed(len(self.outputs), rows)


def check_fluxes(Y: Any, outputs: list[str], n_rows: int) -> Floats:
    Y = as_pandas(Y)
    if isinstance(Y, pd.DataFrame) and set(Y.columns) == set(outputs):
        Y = Y[outputs]
    elif isinstance(Y, pd.DataFrame) and any(isinstance(column, str) for column in Y):
        raise ValueError(f"Y has the columns {list(Y.columns)}, not {outputs}.")
    fluxes = as_floats(Y, "Y")
    if fluxes.shape != (n_rows, len(outputs)) or not n_rows:
        raise ValueError(f"Y must have a row for each row of X, and the columns {outputs}.")
    if len(bad := np.flatnonzero(~np.isfinite(fluxes).all(axis=1))):
        raise ValueError(f"Y is not finite in the rows {bad[:10].tolist()}.")
    return fluxes
