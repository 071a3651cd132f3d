"""A flux map made of regressors."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from .._utils.compile import c_function
from .._utils.typing import Floats
from .._utils.validation import check_limits
from .scaling import Part, Scaling, evaluate, flux_rows


class Surrogate:
    """Regressors that stand in for one species' flux map, from ``fit_surrogates``.

    Whatever they predict, uptake stays within its limit, and growth and products are 0 or more.

    Attributes
    ----------
    uptakes, products, outputs : list of str
        As in `FluxMap`.
    regressor : estimator
        The unfitted regressor that was copied for each flux.
    """

    def __init__(
        self, outputs: list[str], regressor: Any, scaling: Scaling, parts: Sequence[Part]
    ) -> None:
        self.outputs, self.regressor, self.scaling, self.parts = outputs, regressor, scaling, parts
        n_uptakes = len(scaling.weights)
        self.uptakes, self.products = outputs[1 : 1 + n_uptakes], outputs[1 + n_uptakes :]

    def __getstate__(self) -> dict[str, Any]:  # addresses hold in one process only
        return {name: value for name, value in vars(self).items() if not name.startswith("_")}

    @property
    def estimators(self) -> dict[str, Any]:
        """The fitted regressors, by ``"growth"``, ``"uptake <id>"`` and ``"secretion <id>"``."""
        return {
            self._name(part): part.estimator for part in self.parts if part.estimator is not None
        }

    def _name(self, part: Part) -> str:
        kind = "uptake " if part.is_uptake else "secretion " if part.output else ""
        return kind + self.outputs[part.output]

    def predict(self, limits: ArrayLike) -> Floats:
        """Return growth, then each flux, with the shapes and signs of `FluxMap.predict`."""
        inputs = self.scaling.inputs(check_limits(limits, self.uptakes))
        values = np.zeros((len(inputs), len(self.parts)))
        for column, (part, function) in enumerate(zip(self.parts, self._functions, strict=True)):
            if part.estimator is None or not len(inputs):
                values[:, column] = part.constant
            elif function is not None and len(inputs) == 1:
                values[:, column] = function(inputs[0])
            else:
                values[:, column] = np.ravel(part.estimator.predict(inputs))
        return flux_rows(self._packed, inputs, values)

    def training_data(self, X: Any, Y: Any) -> dict[str, tuple[pd.DataFrame, Floats]]:
        """Limits and fluxes as each of `estimators` sees them, for lasso paths and the like."""
        inputs = self.scaling.inputs(check_limits(X, self.uptakes))
        fluxes, data = check_fluxes(Y, self.outputs, len(inputs)), {}
        for part in self.parts:
            if part.estimator is not None:
                rows, target = part.problem(inputs, fluxes)
                data[self._name(part)] = (
                    pd.DataFrame(rows, columns=[*self.uptakes, "supply"]),
                    target,
                )
        return data

    def scaled_errors(self, X: pd.DataFrame, Y: pd.DataFrame) -> Floats:
        """For each row, the size of the error relative to that of the exact fluxes."""
        exact = Y.to_numpy()
        spread = np.abs(exact).mean(axis=0) + 1e-6 * np.abs(exact).mean() + 1e-300
        sizes = np.linalg.norm(exact / spread, axis=1)
        errors = np.linalg.norm((self.predict(X) - exact) / spread, axis=1)
        return errors / (sizes + 0.05 * sizes.mean() + 1e-300)

    def addresses(self) -> tuple[int, int]:
        """Where compiled code finds this map and its data; zeros if it must call `predict`."""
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
    if isinstance(Y, pd.DataFrame) and set(Y.columns) == set(outputs):
        Y = Y[outputs]
    elif isinstance(Y, pd.DataFrame) and any(isinstance(column, str) for column in Y):
        raise ValueError(f"Y has the columns {list(Y.columns)}, not {outputs}.")
    fluxes = np.asarray(Y, dtype=np.float64)
    if fluxes.shape != (n_rows, len(outputs)) or not n_rows:
        raise ValueError(f"Y must have a row for each row of X, and the columns {outputs}.")
    if len(bad := np.flatnonzero(~np.isfinite(fluxes).all(axis=1))):
        raise ValueError(f"Y is not finite in the rows {bad[:10].tolist()}.")
    return fluxes
