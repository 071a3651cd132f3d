"""The model under study, with the names, groups and laws of its inputs settled."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from .._core.product_form import ProductForm
from .._data.inputs import check_problem_names
from .._data.laws import InputLaw, problem_laws
from .._data.problems import check_problem, quantiles
from .._data.responses import Responses, read_responses
from .._data.tables import require_numbers
from .._utils.messages import listed
from .._utils.typing import Floats, Problem
from ._integrals import Unit
from ._pipelines import Chain, ReceivedColumns, unwrap

_NO_LAW = (
    "This model does not record the law of its raw inputs. Pass a SALib problem, such as "
    "{'names': ['a', 'b'], 'bounds': [[0, 1], [0, 1]]}."
)


@dataclass(frozen=True)
class Subject:
    """Any model or function, and the law of its raw inputs."""

    chain: Chain
    names: list[str]
    groups: list[str]  # the row of the result that each input belongs to
    problem: Problem | None
    laws: list[InputLaw]
    law_source: str
    times: Any
    form: ProductForm | None  # for this package's estimators
    columns: ReceivedColumns | None  # what the form takes, if it can be integrated

    @property
    def units(self) -> dict[str, Unit]:
        """The inputs behind each row of the result."""
        members: dict[str, Unit] = {}
        for a, label in enumerate(self.groups):
            members[label] = (*members.get(label, ()), a)
        return members

    def quantiles(self, levels: Floats) -> Floats:
        if self.problem is not None:
            return quantiles(self.problem, levels)
        return np.column_stack(
            [law.quantile(u) for law, u in zip(self.laws, levels.T, strict=True)]
        )

    def responses(self) -> Responses:
        form = self.form
        if form is None:
            levels = np.linspace(0.3, 0.7, len(self.names) + 1)[:, None].repeat(len(self.names), 1)
            return self._predict(self.quantiles(levels))[1]
        if form.responses.times is None and form.responses.shape:
            return read_responses(pd.DataFrame(0, [0], form.responses.output_names), self.times)[1]
        return form.responses

    def evaluate(self, X: Floats) -> Floats:
        """The responses at raw inputs, each up to a constant, on the scale of the indices."""
        # `predict` undoes a transform, and in the long layout it wants a time in every row.
        if self.form and (self.form.scale != "original" or _is_long(self.chain.final)):
            return self.form.evaluate(np.asarray(self.chain.transform(X)))
        return self._predict(X)[0]

    def _predict(self, X: Floats) -> tuple[Floats, Responses]:
        final = self.chain.final
        options = {"times": self.times} if _knows_time(final) else {}
        Y = getattr(final, "predict", final)(self.chain.transform(X.copy()), **options)
        if np.shape(Y)[:1] != (len(X),):
            raise ValueError(
                f"The model returned shape {np.shape(Y)} for X of shape {X.shape}. It must give a "
                "row for each row of X. Wrap a function of one point as "
                "lambda X: np.apply_along_axis(f, 1, X)."
            )
        require_numbers(Y, "The model's output")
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
    form = _product_form(chain, times)
    fitted = getattr(chain.final, "problem", None) if form else None
    if problem is None and not chain.steps:
        problem = fitted
    labels, n_inputs = chain.columns, chain.n_inputs
    if form and not chain.steps:
        labels, n_inputs = form.inputs.names if form.inputs.named else None, len(form.inputs.names)

    if problem is not None:
        problem = source = check_problem(problem)
        names = check_problem_names(problem, labels, n_inputs or problem["num_vars"])
        laws = problem_laws(problem)
    elif form and (recorded := chain.raw_laws(form.inputs.laws)):
        source = {} if fitted is None else check_problem(fitted)
        names, laws = labels or form.inputs.names, recorded
    else:
        raise ValueError(_NO_LAW)
    columns = chain.carry(laws) if form else None
    if problem is None and columns is None:
        raise ValueError(_NO_LAW)
    grouped = source and source["groups"] != source["names"]
    return Subject(
        chain=chain,
        names=names,
        groups=source["groups"] if grouped else names,
        problem=problem,
        laws=laws,
        law_source="problem" if source else "training data",
        times=times,
        form=form,
        columns=columns,
    )


def _product_form(chain: Chain, times: Any) -> ProductForm | None:
    final = chain.final
    if not hasattr(final, "predict") and not callable(final):
        raise TypeError(
            "model must be a fitted regressor, Pipeline or search with refit=True, or a "
            f"function, not a {type(final).__name__}."
        )
    if isinstance(final, BaseEstimator):
        check_is_fitted(final)
    if times is not None and np.size(times) == 0:
        raise ValueError("`times` is empty.")
    if chain.steps and _is_long(final):
        raise ValueError(
            "Indices through a Pipeline need the wide layout, since its steps would transform "
            "the time column too. The estimator scales its inputs itself: pass it alone."
        )
    if not hasattr(final, "product_form"):
        return None
    return final.product_form(times if _knows_time(final) else None)


def _knows_time(model: Any) -> bool:
    """Whether `times` chooses what the model predicts, and does not merely label its columns."""
    return hasattr(model, "product_form") and hasattr(model, "time_column")


def _is_long(model: Any) -> bool:
    return _knows_time(model) and model.time_column is not None
