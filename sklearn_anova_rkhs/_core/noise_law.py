"""The law of a run's standardised error, where the runs show that it is far from normal."""

from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr, ndtri
from scipy.stats import kurtosis, skew

from .._data.runs import Runs
from .._utils.typing import Floats
from .held_out import HeldOut

_SCORES = np.linspace(-3, 3, 61)


@dataclass(frozen=True)
class NoiseLaw:
    """The rising map from a normal score to an error; past the runs, a normal law's."""

    scores: Floats
    errors: Floats

    def __call__(self, scores: Floats) -> Floats:
        return (
            np.interp(scores, self.scores, self.errors)
            + scores
            - np.clip(scores, *self.scores[[0, -1]])
        )


def fit_noise_law(runs: Runs, held: HeldOut, deviation: Floats) -> NoiseLaw | None:
    """None unless the held-out runs are skewed or heavy-tailed, by much and beyond chance."""
    row = held.rows_of(runs.design)
    errors = (runs.values[row >= 0] - held.mean[row[row >= 0]]) / deviation[row[row >= 0]]
    n_runs, errors = len(errors), errors[np.isfinite(errors)]
    if n_runs < 50 or not len(errors) or not errors.std() > 0:
        return None
    # The statistic of Jarque and Bera, for a run; a few extreme values are not left to decide it.
    held_in = np.clip(errors, *np.quantile(errors, [0.005, 0.995]))
    departure = skew(held_in) ** 2 / 6 + kurtosis(held_in) ** 2 / 24
    if not (departure > 0.1 and n_runs * departure > 25):
        return None
    scores = _SCORES[np.abs(_SCORES) <= -ndtri(1 / len(errors))]
    return NoiseLaw(scores, np.quantile(errors, ndtr(scores), method="weibull"))
