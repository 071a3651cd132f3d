"""The model under study, with the names, groups and laws of its inputs settled."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from .._typing import Floats, Problem
from .._validation import listed
from ..input_laws import InputLaw, problem_laws
from ..problems import check_problem, quantiles
from ..product_form import ProductForm
from ..training_inputs import check_problem_names
from ._integrals import Unit
from ._pipelines import Chain, Columns, unwrap
from ._responses import Responses, read_responses


@dataclass(frozen=True)
class Subject:
    """Any model or function, and the law of its raw inputs."""

    chain: Chain
    names: list[str]
    problem: Problem | None
    laws: list[InputLaw]
    times: Any
    form: ProductForm | None  # for this package's estimators
    columns: Columns | None  # what the form takes, if it can be integrated

    @property
    def units(self) -> dict[str, Unit]:
        """The inputs behind each row of the result."""
        labels = self.names if self.problem is None else self.problem["groups"]
        members: dict[str, Unit] = {}
        for a, label in enumerate(labels):
            members[label] = (*members.get(label, ()), a)
        return members

    def quantiles(self, levels: Floats) -> Floats:
        if self.problem is not None:
            return quantiles(self.problem, levels)
        return np.column_stack(
            [law.quantile(u) for law, u in zip(self.laws, levels.T, strict=True)]
        )

    def responses(self) -> Responses:
        if self.form is not None:
            times = None if self.form.times is None else pd.Index(self.form.times)
            return Responses(self.form.shape, times, self.form.output_names)
        levels = np.linspace(0.3, 0.7, len(self.names) + 1)[:, None].repeat(len(self.names), 1)
        return self._predict(self.quantiles(levels))[1]

    def evaluate(self, X: Floats) -> Floats:
        """The responses at raw inputs, each up to a constant, on the scale of the indices."""
        form = self.form
        # `predict` undoes a transform, and in the long layout it wants a time in every row.
        if form is None or not (form.scale != "original" or _time_column(self.chain) is not None):
            return self._predict(X)[0]
        return form.evaluate(np.asarray(self.chain.transform(X) if self.chain.steps else X))

    def _predict(self, X: Floats) -> tuple[Floats, Responses]:
        final = self.chain.final
        options = {} if self.form is None or self.times is None else {"times": self.times}
        Y = getattr(final, "predict", final)(self.chain.transform(X.copy()), **options)
        if np.shape(Y)[:1] != (len(X),):
            raise ValueError(
                f"The model returned shape {np.shape(Y)} for X of shape {X.shape}. It must give a "
                "row for each row of X. Wrap a function of one point as "
                "lambda X: np.apply_along_axis(f, 1, X)."
            )
        failed = np.flatnonzero(
            np.asarray(pd.isna(Y) | (np.abs(Y) == np.inf)).reshape(len(X), -1).any(1)
        )
        if len(failed):
            point = (f"{name}={x:.6g}" for name, x in zip(self.names, X[failed[0]], strict=True))
            raise ValueError(
                f"The model returned NaN or inf in rows {listed(failed)} of a block of samples, "
                f"first at {', '.join(point)}. Narrow the problem's bounds, or fit a metamodel to "
                "the runs that succeed."
            )
        return read_responses(Y, self.times, "The model's output")


def examine(model: Any, problem: Problem | None, times: Any) -> Subject:
    """Check `model` against `problem`, and find out whether it can be integrated."""
    chain = unwrap(model)
    final = chain.final
    if not hasattr(final, "predict") and not callable(final):
        raise TypeError(
            "model must be a fitted regressor, Pipeline or search with refit=True, or a "
            f"function, not a {type(final).__name__}."
        )
    if isinstance(final, BaseEstimator):
        check_is_fitted(final)
    form = final.product_form(times) if hasattr(final, "product_form") else None
    if form is not None and not chain.steps:
        problem = getattr(final, "problem", None) if problem is None else problem
        names, laws = form.inputs.names, form.inputs.laws
        if problem is not None:
            problem = check_problem(problem)
            names = check_problem_names(problem, names if form.inputs.named else None, len(names))
            laws = problem_laws(problem)
        return Subject(
            chain, names, problem, laws, times, form, Columns(laws, list(range(len(laws))))
        )
    if _time_column(chain) is not None:
        raise ValueError(
            "Indices through a Pipeline need the wide layout, since its steps would transform "
            "the time column too. The estimator scales its inputs itself: pass it alone."
        )
    if problem is not None:
        problem = check_problem(problem)
        names = check_problem_names(problem, chain.columns, chain.n_inputs or problem["num_vars"])
        laws = problem_laws(problem)
        columns = None if form is None else chain.carry(laws)
        return Subject(chain, names, problem, laws, times, form, columns)
    if form and (raw := chain.raw_laws(form.inputs.laws)) and (columns := chain.carry(raw)):
        return Subject(chain, chain.columns or form.inputs.names, None, raw, times, form, columns)
    raise ValueError(
        "This model does not record the law of its raw inputs. Pass a SALib problem, such as "
        "{'names': ['a', 'b'], 'bounds': [[0, 1], [0, 1]]}."
    )


def _time_column(chain: Chain) -> Any:
    return (
        getattr(chain.final, "time_column", None) if hasattr(chain.final, "product_form") else None
    )
