"""The model under study, as a function of raw inputs that follow a law."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeAlias, cast

import numpy as np
import pandas as pd

from .._core.posterior import Posterior
from .._core.queries import Query
from .._data.categories import encode_inputs
from .._data.laws import JointLaw
from .._data.responses import Responses, read_responses
from .._data.tables import as_pandas, require_numbers
from .._utils.messages import listed
from .._utils.typing import Floats, Regressor
from .pipelines import Chain

Summary: TypeAlias = Callable[[Floats], float]
Summaries: TypeAlias = Summary | Mapping[str, Summary]


Model: TypeAlias = Regressor | Callable[[Any], Any]


@dataclass(frozen=True)
class Subject:
    """Any regressor or function. `X` is raw, with its categories coded as in `law`."""

    chain: Chain
    law: JointLaw
    runs: Floats | None  # the raw design points, where they can be had
    times: Any  # as the user gave them
    of: Summaries | None
    original_scale: bool  # false leaves an estimator's `transform` in place
    prefers_table: bool
    allows_failures: bool = False  # whether a function may return NaN for a run

    @property
    def posterior(self) -> Posterior | None:
        return self.chain.metamodel and self.chain.metamodel.posterior_

    @property
    def n_refits(self) -> int:
        if (posterior := self.posterior) is None:
            return 0
        posterior.refit(posterior.outputs)
        return len(posterior.outputs[0].folds.needed)

    @property
    def is_direct(self) -> bool:
        """Whether the responses are those of the posterior, with nothing after them."""
        return self.of is None and not self.chain.target_steps

    @property
    def is_linear(self) -> bool:
        """Whether they are the values on the fitted scale."""
        links = (output.link for output in cast(Posterior, self.posterior).outputs)
        return self.is_direct and not (
            self.original_scale
            and any(link.kind != "identity" or link.width != 1 for link in links)
        )

    @property
    def scale(self) -> str:
        return (
            "original"
            if self.posterior is None or self.undoes_link
            else self.posterior.outputs[0].link.name
        )

    @property
    def undoes_link(self) -> bool:
        return self.original_scale or not self.is_direct

    @cached_property
    def grid(self) -> Floats:
        """The times at which the posterior is read."""
        layout = cast(Posterior, self.posterior).layout
        return layout.read_times(
            self.times if layout.has_times and not self.chain.target_steps else None
        )

    @cached_property
    def responses(self) -> Responses:
        return self._summarise(*self._at_probe)[1]

    def received(self, X: Floats) -> Floats:
        """The inputs that the posterior takes for these raw ones."""
        if not self.chain.steps:
            return X
        categories = cast(Posterior, self.posterior).inputs.law.categories
        return encode_inputs(self.chain.transform(self._as_given(X)), categories)[0]

    def evaluate(self, X: Floats, refit: int | None = None) -> Floats:
        """The (rows, *shape) responses, of the whole fit or of one fold's."""
        if self.posterior is None:
            return self._summarise(*self._read(X))[0]
        return self.respond(self.posterior.fitted_mean(Query(self.received(X), self.grid), refit))

    def respond(self, block: Floats) -> Floats:
        """The responses that a (rows, times, outputs) block on the fitted scale stands for."""
        return self._summarise(self._unlinked(block), self._at_probe[1])[0]

    def respond_to_runs(self, block: Floats) -> Floats:
        """The same for a block on the original scale."""
        shape = cast(Posterior, self.posterior).layout.shape(block.shape[1])
        return self._summarise(
            self.chain.restore_targets(block.reshape(len(block), *shape)), self._at_probe[1]
        )[0]

    @cached_property
    def _probe(self) -> Floats:
        n = len(self.law.names)
        return self.law.quantiles(np.linspace(0.3, 0.7, n + 1)[:, None].repeat(n, 1))

    @cached_property
    def _at_probe(self) -> tuple[Floats, Responses]:
        return self._read(self._probe)

    def _unlinked(self, block: Floats) -> Floats:
        posterior = cast(Posterior, self.posterior)
        if self.undoes_link:
            block = np.stack(
                [one.link.back(block[:, :, k]) for k, one in enumerate(posterior.outputs)], axis=2
            )
        return self.chain.restore_targets(
            block.reshape(len(block), *posterior.layout.shape(block.shape[1]))
        )

    def _read(self, X: Floats) -> tuple[Floats, Responses]:
        """The values before any summary, with their labels."""
        if (posterior := self.posterior) is None:
            return read_responses(
                self._checked(self._call(X), X),
                self.times,
                "The model's output",
                self.allows_failures,
            )
        Y, layout = (
            self._unlinked(posterior.fitted_mean(Query(self.received(X), self.grid))),
            posterior.layout,
        )
        if self.chain.target_steps:
            return read_responses(Y, self.times)
        if layout.has_outputs and not layout.has_times:  # the columns may be labelled by times
            return read_responses(pd.DataFrame(Y, columns=layout.output_names), self.times)
        return Y, layout.responses(self.times if layout.has_times else None)

    def _summarise(self, Y: Floats, responses: Responses) -> tuple[Floats, Responses]:
        if self.of is None:
            return Y, responses
        if not responses.shape:
            raise ValueError("`of` sums up a curve, but this model gives one number for each run.")
        named = isinstance(self.of, Mapping)
        summaries = (
            dict(self.of)
            if isinstance(self.of, Mapping)
            else {getattr(self.of, "__name__", "y").strip("<>"): self.of}
        )
        curves = np.ascontiguousarray(np.moveaxis(Y.reshape(*Y.shape[:2], -1), 2, 0))
        outputs = [f"{name} " for name in responses.output_names] if Y.ndim > 2 else [""]
        found = {
            f"{output}{name}": _apply(name, summary, own)
            for output, own in zip(outputs, curves, strict=True)
            for name, summary in summaries.items()
        }
        shape = (len(found),) if named or Y.ndim > 2 else ()
        return np.column_stack(list(found.values())).reshape(len(Y), *shape), Responses(
            shape, None, list(found)
        )

    def _as_given(self, X: Floats, table: bool | None = None) -> Any:
        if table is None:
            table = self.chain.columns is not None
        return (
            self.law.table(X)
            if table
            else self.law.table(X).to_numpy()
            if any(self.law.categories)
            else X.copy()
        )

    def _call(self, X: Floats) -> Any:
        final = self.chain.final
        if hasattr(final, "predict"):
            return self.chain.restore_targets(
                final.predict(self.chain.transform(self._as_given(X)))
            )
        takes_table, first = self._first_call
        return first if X is self._probe else final(self._as_given(X, takes_table))

    @cached_property
    def _first_call(self) -> tuple[bool, Any]:
        """Whether a function takes a table, and its result. The first form's error stands."""
        try:
            return self.prefers_table, self.chain.final(
                self._as_given(self._probe, self.prefers_table)
            )
        except (
            AttributeError,
            LookupError,
            TypeError,
            ValueError,
            pd.errors.InvalidIndexError,
        ) as error:
            try:
                return not self.prefers_table, self.chain.final(
                    self._as_given(self._probe, not self.prefers_table)
                )
            except Exception:
                raise error from None

    def _checked(self, Y: Any, X: Floats) -> Any:
        Y = as_pandas(Y)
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
        if len(failed) and not self.allows_failures:
            point = (
                f"{name}={x:.6g}" for name, x in zip(self.law.names, X[failed[0]], strict=True)
            )
            raise ValueError(
                f"The model returned NaN or inf in rows {listed(failed)} of a block of samples, "
                f"first at {', '.join(point)}. Narrow the problem's bounds, or fit a metamodel to "
                "the runs that succeed."
            )
        return Y


def _apply(name: str, summary: Summary, curves: Floats) -> Floats:
    values = np.array([summary(curve) for curve in curves], dtype=np.float64)
    if values.ndim != 1 or not np.isfinite(values).all():
        raise ValueError(
            f"The function {name!r} in `of` must give one finite number for each curve."
        )
    return values
