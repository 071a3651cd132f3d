"""Sample only the gap between a metamodel and a guide whose variances are exact.

The guide is kriging of the metamodel's own predictions. As a control variate, it leaves a sampling
error that is as small a share of the plain one as its own error is of the response.
"""

from typing import cast

import numpy as np

from .._core.product_form import ProductSum
from .._core.queries import Query
from .._data.design_points import distinct_rows
from .._data.inputs import describe_inputs
from .._data.runs import wide_runs
from .._study.subject import Subject
from .._utils.arrays import is_constant
from .._utils.typing import Floats
from ..gp._learner import GPLearner
from ..gp._mean_response import GPSettings
from ._exact import exact_variances
from ._saltelli import saltelli_variances
from ._variances import Table, Variances

_N_POINTS = 256


def guided_variances(subject: Subject, second_order: bool, n_samples: int, seed: int) -> Variances:
    law, shape, units = subject.law, subject.responses.shape, list(subject.law.units.values())
    points = distinct_rows(law.sample(_N_POINTS, np.random.default_rng(seed + 1)))[0]
    n, inputs = len(points), describe_inputs(points, law)
    Y = subject.evaluate(points).reshape(n, -1)
    centre, size = (
        Y.mean(axis=0),
        np.where(is_constant(Y), np.abs(Y[0]) + (Y[0] == 0), np.ptp(Y, axis=0)),
    )
    columns = np.arange(float(Y.shape[1]))
    learner = GPLearner(inputs, GPSettings(inputs.n_levels > 0, align=False))
    guide = learner.fit(wide_runs(points, np.arange(n), np.ones(n), columns, (Y - centre) / size))

    def both(X: Floats) -> Floats:
        own = subject.evaluate(X).reshape(len(X), -1) / size
        return np.stack([own, Query(X, columns).evaluate(guide.mean)], axis=1)

    sampled = saltelli_variances(
        both, law.quantiles, (2, len(columns)), units, second_order, n_samples, seed
    )
    exact = exact_variances(
        [cast(ProductSum, guide.product_sum(columns))], law.marginals, units, second_order, []
    )
    plain = {key: values[:, :, 0] for key, values in sampled.found.items()}
    guided = {
        key: plain[key] - values[:, :, 1] + exact[key][..., 0]
        for key, values in sampled.found.items()
    }
    helps = (_spread(guided) < _spread(plain)) & (guided["total"][0, 0] > 0)
    unit = np.clip(size, 1e-100, 1e100) ** 2
    found = {
        key: (np.where(helps, guided[key], own) * unit).reshape(*own.shape[:2], *shape)
        for key, own in plain.items()
    }
    return Variances(found, cast(Floats, sampled.carrying)[0].reshape(shape))


def _spread(table: Table) -> Floats:
    return np.concatenate([table["S1"], table["ST"]], axis=1).var(axis=0).sum(axis=0)
