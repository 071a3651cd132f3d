"""Values so far from all the others that they are slips or codes for a failure, such as -999."""

import numpy as np

from .._utils.typing import Bools, Floats
from .scales import choose_scale

_FEWEST_ROWS = 15
_MOST_SHARE = 0.02
_GAP = 5.0  # in ranges of the other values


def stray_values(values: Floats) -> Bools:
    """Marks the cells of a (rows, columns) table that a few rows hold far from all the rest.

    The gap must be wide on a logarithmic scale too, where that suits the rest: a long tail is data.
    """
    stray = np.zeros(values.shape, dtype=bool)
    if len(values) < _FEWEST_ROWS:
        return stray
    low, high = np.fmin.reduce(values, axis=1), np.fmax.reduce(values, axis=1)
    low, high = np.sort(low[~np.isnan(low)]), np.sort(high[~np.isnan(high)])[::-1]
    if len(low) < _FEWEST_ROWS:
        return stray
    most = max(1, int(_MOST_SHARE * len(low)))
    bottom, top = low[most], high[most]
    if not top - bottom > 1e-9 * max(abs(top), abs(bottom)):
        return stray
    for sign, ends, other in ((1, high, bottom), (-1, -low, -top)):
        gaps = np.flatnonzero(
            ends[:most] - ends[1 : most + 1] > _GAP * (ends[1 : most + 1] - other)
        )
        if len(gaps):
            signed, edge = sign * values, ends[gaps[-1] + 1]
            scale = choose_scale(signed[(signed <= edge) & (signed >= other)])
            # A curve that climbs to its height has values in the gap.
            nearest = signed[signed > edge].min(keepdims=True)
            if nearest - edge > _GAP * (edge - other) and scale(nearest) > 2:
                stray |= signed > edge
    return stray
