"""Build every input's basis, choosing a named kernel or its scale by marginal likelihood."""

from dataclasses import replace

import numpy as np

from ..._core.kernels import STATIONARY_KERNELS
from ..._core.star import is_one_at_a_time
from ..._data.inputs import Inputs
from ..._utils.typing import Floats
from .._basis.bases import adaptive_basis, empty_basis, kernel_basis, level_basis
from .._basis.dictionary import Dictionary
from .._basis.rows import BLOCK_ROWS, Rows
from .._basis.tables import covering_grid, likely_span
from .._settings import AnovaSettings
from .terms import TermSearch

MOST_AUTOMATIC_ORDER = 10
_MOST_FACTORS = 276
_MOST_FACTOR_VALUES = 2e7  # held at once for a block of rows
_WAVE_PRICE = 3.0  # the log evidence by which fine detail must beat noise, which it can mimic
_FEW_ROWS, _FEW_INPUTS, _LITTLE_EXPLAINED = 60, 3, 0.1
_LENGTH_SCALES = 2.0 ** np.arange(-5, 4)


def build_dictionary(
    inputs: Inputs, X: Floats, kernel: str | None, length_scale: Floats | None
) -> Dictionary:
    n_values = max(inputs.varies.sum(), 1) * min(len(X), BLOCK_ROWS)
    size = int(np.clip(_MOST_FACTOR_VALUES / n_values, 12, _MOST_FACTORS))
    bases = []
    for a, (scale, law) in enumerate(zip(inputs.scales, inputs.law.marginals, strict=True)):
        levels = np.unique(X[:, a])
        if not inputs.varies[a] or len(levels) == 1:
            bases.append(empty_basis(scale))
            continue
        if inputs.n_levels[a]:
            bases.append(
                level_basis(scale, law, int(inputs.n_levels[a]), with_shape=kernel is None)
            )
            continue
        span = likely_span(scale, law, levels)
        grid = covering_grid(scale, span)
        if kernel is None or length_scale is None:
            bases.append(adaptive_basis(grid, span, law, len(levels), size))
        else:
            bases.append(kernel_basis(grid, law, kernel, length_scale[a], size))
    return Dictionary(bases)


def best_search(inputs: Inputs, rows: Rows, settings: AnovaSettings) -> TermSearch:
    """The finished search under the likeliest of the kernels that the settings leave open."""
    return _likeliest(inputs, rows, settings).widen()


def _likeliest(inputs: Inputs, rows: Rows, settings: AnovaSettings) -> TermSearch:
    n_inputs = len(inputs.names)
    # On a star a product mimics main effects, and would be wrong everywhere else.
    automatic = 1 if is_one_at_a_time(rows.X) else min(n_inputs, MOST_AUTOMATIC_ORDER)
    max_order = settings.max_order or automatic

    def search(kernel: str | None, length_scale: Floats | None) -> TermSearch:
        dictionary = build_dictionary(inputs, rows.X, kernel, length_scale)
        return TermSearch(replace(rows, dictionary=dictionary), max_order).run()

    if settings.length_scale is not None:
        kernels = STATIONARY_KERNELS if settings.kernel is None else [settings.kernel]
        searches = (search(kernel, settings.length_scale) for kernel in kernels)
        return max(searches, key=lambda found: found.posterior.log_evidence)
    if settings.kernel is None:
        best = search(None, None)
        if (
            len(rows) > _FEW_ROWS
            or inputs.varies.sum() > _FEW_INPUTS
            or best.noise < _LITTLE_EXPLAINED
        ):
            return best
        # With few rows a fast wave passes for noise, unless the search starts from a short scale.
        spacing = len(rows) ** (-1 / inputs.varies.sum())
        rival = search("gaussian", np.full(n_inputs, spacing))
        return (
            rival
            if rival.posterior.log_evidence > best.posterior.log_evidence + _WAVE_PRICE * best.noise
            else best
        )

    best = search(settings.kernel, np.ones(n_inputs))
    if settings.kernel in ("linear", "brownian"):  # their scale only multiplies the variance
        return best
    for ladder in (_LENGTH_SCALES[_LENGTH_SCALES < 1][::-1], _LENGTH_SCALES[_LENGTH_SCALES > 1]):
        start = best
        for length_scale in ladder:
            trial = search(settings.kernel, np.full(n_inputs, length_scale))
            price = max(1, _WAVE_PRICE * best.noise)
            if trial.posterior.log_evidence > best.posterior.log_evidence + price:
                best = trial
            elif best.noise < _LITTLE_EXPLAINED or length_scale > 1:
                break
        if best is not start:
            break
    return best
