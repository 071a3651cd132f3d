"""Warnings for indices that should not be taken at face value."""

import warnings
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from .._data.inputs import Inputs
from .._data.laws import InputLaw
from .._utils.messages import listed
from .._utils.typing import Floats
from ._results import SobolResult

_POOR_R2 = 0.5
_STRONG_CORRELATION = 0.5
_MARGIN = 0.15  # of the training range, over which a model extrapolates well enough


def warn(messages: Iterable[str]) -> None:
    """Warn, on behalf of the public function that calls this one."""
    for message in messages:
        warnings.warn(message, UserWarning, stacklevel=3)


def result_warnings(result: SobolResult) -> Iterator[str]:
    """Responses that are constant, and outputs that the model fits badly."""
    constant = np.isnan(result["ST"]).all(axis=0)
    if constant.any():
        yield f"Constant responses have NaN indices: {result.responses.describe(constant)}."
    overall = result.aggregate() if "time" in result.responses.axes else result
    scores = zip(result.output_names, np.ravel(overall.cv_r2), strict=True)
    flat = constant.reshape(-1, len(result.output_names)).all(axis=0)
    poor = [
        f"{name!r} ({score:.2f})"
        for (name, score), is_flat in zip(scores, flat, strict=True)
        if score < _POOR_R2 and not is_flat
    ]
    if poor:
        yield (
            f"The model's cross-validated R^2 is low for {listed(poor)}. The indices describe the "
            "model, which may have missed what the simulator does: add runs or replicates."
        )


def input_warnings(inputs: Inputs, laws: Sequence[InputLaw], names: Sequence[str]) -> Iterator[str]:
    """Dependence in the training data, and laws that reach where there were none."""
    # Chance alone gives correlations of a few times 1 / sqrt(n).
    limit = np.clip(4.5 / np.sqrt(inputs.n_points), _STRONG_CORRELATION, 0.99)
    strong = np.argwhere(np.triu(np.abs(inputs.rank_correlation), 1) > limit)
    if len(strong):
        pairs = (
            f"{names[a]!r} and {names[b]!r} ({inputs.rank_correlation[a, b]:.2f})"
            for a, b in strong
        )
        yield (
            "Sobol' indices assume independent inputs, but the training data have strong rank "
            f"correlations: {listed(pairs)}."
        )
    outside = [repr(names[a]) for a, law in enumerate(laws) if _reaches_out(law, inputs, a)]
    if outside:
        yield (
            f"The law of {listed(outside)} reaches well outside the training data, where the "
            "model extrapolates. Narrow the law, or add runs there."
        )


def _reaches_out(law: InputLaw, inputs: Inputs, a: int) -> bool:
    slack = 1e-9 * max(abs(inputs.low[a]), abs(inputs.high[a]))
    beyond = law.weights @ (
        (law.nodes < inputs.low[a] - slack) | (law.nodes > inputs.high[a] + slack)
    )
    unit: Floats = inputs.scales[a](law.nodes)
    far = law.weights @ (np.abs(unit - 0.5) > 0.5 + _MARGIN)
    return bool(far > 0.05 + 2 / inputs.n_points or beyond > 0.35 + 4 / inputs.n_points)
