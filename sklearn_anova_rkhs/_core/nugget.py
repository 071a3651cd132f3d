"""Without replicates, detail that a fit has missed looks like noise. Five things betray it.

Jumps leave errors with heavier tails than normal ones. A wave that is too fast for the design
leaves errors with no tails. Weak effects go unseen where there are few points for each input, and
more so where much is unexplained. An output with a few values has the scatter of its rounding.
And a tiny nugget is the one that keeps the fit's own arithmetic stable.
"""

import numpy as np

from .._data.cells import Cells
from .._utils.typing import Floats
from .unseen import has_few_levels

_LEAST_KURTOSIS, _MOST_KURTOSIS = 2.8, 4.0  # that a sample of normal errors shows
_WAVE_KURTOSIS = 2.4  # a sine's is 1.5, and the fit's own error adds to that
_POINTS_TO_SEE = 4  # for each input, under which no nugget is taken for noise
_TINY = 1e-6  # of the output's variance


def split_nugget(
    squares: Floats, n_held_out: int, cells: Cells, n_inputs: int, unexplained: float, nugget: float
) -> tuple[float, float]:
    """From squared standard errors: the share that is noise, and the belief in a wave."""
    kurtosis = np.mean(squares**2) / np.mean(squares) ** 2 if squares.any() else 3.0
    sparsity = _POINTS_TO_SEE * n_inputs / len(cells.ids)
    unseen = min(sparsity * (sparsity + 2 * unexplained), 1)
    noise = float(min(_MOST_KURTOSIS / kurtosis, 1) ** 2 * (1 - unseen))
    noise *= nugget / (nugget + _TINY * cells.total_variance.mean())
    if has_few_levels(values := cells.mean[cells.seen]):
        rounding = np.diff(np.unique(values)).min(initial=np.inf) ** 2 / 12
        return noise * float(np.clip(nugget / (rounding + 1e-300) - 1, 0, 1)), 0.0
    beyond_chance = kurtosis * (1 + 1.5 / np.sqrt(max(n_held_out, 1)))
    waves = float(np.interp(beyond_chance, [_WAVE_KURTOSIS, _LEAST_KURTOSIS], [1, 0]))
    return noise * (1 - waves), waves
