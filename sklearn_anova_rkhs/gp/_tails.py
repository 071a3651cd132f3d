"""Continue the curves that stop early, as the longer ones went on."""

import numpy as np

from .._data.runs import last_seen
from .._utils.typing import Bools, Floats

_MOST_STARTS = 30
_CHUNKS = 5
_FEATURES = 24
_FEWEST_EXAMPLES = 12
_PENALTIES = np.logspace(-8, 5, 14)


def continue_tails(table: Floats, seen: Bools, expected: Floats) -> Floats:
    """Predict each row of a filled table past its last seen cell, from its own past.

    `expected` is what the inputs alone predict, with the row left out. Departures from it are
    regressed on the past, over the rows that were seen for longer.
    """
    from sklearn.linear_model import RidgeCV  # slow to import, and seldom needed

    n_times, last = seen.shape[1], last_seen(seen)
    early = np.flatnonzero(last < n_times - 1)
    ends = np.unique(last[early])
    ends = ends[:: max(1, -(-len(ends) // _MOST_STARTS))]
    group = np.searchsorted(ends, last[early], side="right") - 1
    departures, continued = table - expected, table.copy()
    for g, end in enumerate(ends):
        rows, later = early[group == g], np.arange(end + 1, n_times)
        past = np.unique(end + 1 - np.geomspace(1, end + 1, _FEATURES).astype(np.int64))
        ahead = later[:: -(-len(later) // _FEATURES)]
        features = np.hstack([table[:, past], departures[:, past], expected[:, ahead]])
        features = (features - features.mean(axis=0)) / (features.std(axis=0).max() or 1)
        for chunk in np.array_split(later, min(_CHUNKS, len(later))):
            longer = last >= chunk[-1]
            if longer.sum() < _FEWEST_EXAMPLES:
                break
            ridge = RidgeCV(_PENALTIES, alpha_per_target=True, gcv_mode="svd")
            ridge.fit(features[longer], departures[np.ix_(longer, chunk)])
            guess = ridge.predict(features[rows]).reshape(len(rows), -1)
            continued[np.ix_(rows, chunk)] = expected[np.ix_(rows, chunk)] + guess
    return np.where(np.arange(n_times) > last[:, None], continued, table)
