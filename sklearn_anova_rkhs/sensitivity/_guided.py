"""Sample only the gap between a metamodel and a guide whose variances are exact.

A guide is a GP, or for numbers an ANOVA model too, fitted to the metamodel's own predictions. As a
control variate, it leaves a sampling error that is as small a share of the plain one as its own
error is of the response. Each response takes the guide that leaves the least.
"""

from typing import cast

import numpy as np
from scipy.stats import qmc

from .._core.product_form import ProductSum
from .._core.queries import Query
from .._core.surface import Learner, Surface
from .._data.design_points import distinct_rows
from .._data.inputs import describe_inputs
from .._data.runs import wide_runs
from .._study.subject import Subject
from .._utils.arrays import is_constant
from .._utils.typing import Floats
from ..anova._model.fit import AnovaLearner
from ..anova._settings import AnovaSettings
from ..gp._learner import GPLearner
from ..gp._mean_response import GPSettings
from ._exact import exact_variances
from ._saltelli import saltelli_variances
from ._variances import Table, Variances

_N_POINTS = 256
_CROWDING = 0.8  # under 1, so that no point lies very far out in a tail


def guided_variances(subject: Subject, second_order: bool, n_samples: int, seed: int) -> Variances:
    law, shape, units = subject.law, subject.responses.shape, list(subject.law.units.values())
    # On a Sobol' net, some interactions are aliases of others.
    levels = qmc.Halton(len(law.names), seed=seed + 1).random(_N_POINTS)
    # As Chebyshev's nodes do, they crowd the ends, where a skewed response has its variance.
    levels += _CROWDING * (np.sin(np.pi / 2 * levels) ** 2 - levels)
    points = distinct_rows(law.quantiles(levels))[0]
    n, inputs = len(points), describe_inputs(points, law)
    Y = subject.evaluate(points).reshape(n, -1)
    centre, size = (
        Y.mean(axis=0),
        np.where(is_constant(Y), np.abs(Y[0]) + (Y[0] == 0), np.ptp(Y, axis=0)),
    )
    columns = np.arange(float(Y.shape[1]))

    def fit(learner: Learner, table: Floats) -> Surface:
        times = columns[: table.shape[1]]
        return learner.fit(wide_runs(points, np.arange(n), np.ones(n), times, table))

    # A guide is one surface over all the columns, or one for each.
    table, gp = (Y - centre) / size, GPLearner(inputs, GPSettings(inputs.n_levels > 0, align=False))
    guides = [([fit(gp, table)], columns)]
    if "time" not in subject.responses.axes:
        anova = AnovaLearner(inputs, AnovaSettings(), None, seed)
        guides.append(([fit(anova, column[:, None]) for column in table.T], columns[:1]))

    def with_guides(X: Floats) -> Floats:
        own = subject.evaluate(X).reshape(len(X), -1) / size
        theirs = (
            np.hstack([Query(X, times).evaluate(part.mean) for part in parts])
            for parts, times in guides
        )
        return np.stack([own, *theirs], axis=1)

    sampled = saltelli_variances(
        with_guides,
        law.quantiles,
        (1 + len(guides), len(columns)),
        units,
        second_order,
        n_samples,
        seed,
    )
    best = plain = {key: values[:, :, 0] for key, values in sampled.found.items()}
    for k, (parts, times) in enumerate(guides, 1):
        sums = [cast(ProductSum, part.product_sum(times)) for part in parts]
        exact = exact_variances(sums, law.marginals, units, second_order, [])
        guided = {
            key: plain[key] - values[:, :, k] + exact[key].reshape(values.shape[1], len(columns))
            for key, values in sampled.found.items()
        }
        helps = (_spread(guided) < _spread(best)) & (guided["total"][0, 0] > 0)
        best = {key: np.where(helps, guided[key], own) for key, own in best.items()}
    unit = np.clip(size, 1e-100, 1e100) ** 2
    found = {key: (own * unit).reshape(*own.shape[:2], *shape) for key, own in best.items()}
    # The few samples that carry the variance can change it only by their gap from the guide.
    gain = np.sqrt((_spread(plain) + 1e-100) / (_spread(best) + 1e-100))
    return Variances(found, (cast(Floats, sampled.carrying)[0] * gain).reshape(shape))


def _spread(table: Table) -> Floats:
    return np.concatenate([table["S1"], table["ST"]], axis=1).var(axis=0).sum(axis=0)
