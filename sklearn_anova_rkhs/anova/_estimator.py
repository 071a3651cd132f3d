"""The scikit-learn estimator, and its lasso path."""

from typing import Any, Literal, cast

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from .._base import Metamodel
from .._core.folds import Folds, Splits
from .._core.posterior import Posterior, fit_posterior
from .._data.responses import Layout, read_numbers_layout
from .._data.tables import as_pandas, check_numbers
from .._data.training import TrainingData
from .._data.transforms import Link, OutputRange, TransformName
from .._utils.limits import require_anova_size
from .._utils.options import require_choice
from .._utils.threads import Workers, blas_threads
from .._utils.typing import Floats, Problem, Seed
from ._basis.bases import Kernel
from ._lasso.group_lasso import Penalty
from ._lasso.path import LEAST_PATH_POINTS, LassoPath, held_out_path
from ._model.expansion import Expansion
from ._model.fit import MANY_ROWS, AnovaLearner
from ._settings import read_mu, read_settings


class AnovaRKHSRegressor(Metamodel):
    """Sparse ANOVA-kernel metamodel, whose terms are its own Hoeffding decomposition.

    By default it solves no lasso, and `penalty` changes nothing: kernels and terms are chosen by
    marginal likelihood. The model is ``f0 + sum_p f_p`` over groups p of inputs, each f_p in the
    RKHS of a product of zero-mean kernels. y has shape (n_rows,) or (n_rows, n_outputs).

    A numeric `mu`, a `gamma` or ``relax=False`` keeps the groups that minimise, with y scaled to
    unit variance::

        mean((y - f)^2) + mu sum_p pen(f_p) + gamma sum_p ||f_p||_n

    Parameters
    ----------
    mu : "auto", float or array of shape (n_outputs,), default="auto"
        Weight of the penalty; larger keeps fewer groups. ``np.logspace(-1.5, 0, 4)`` is a good
        grid, and smaller values matter only with ``relax=False``. The mu of Frioux et al. is this
        one times the standard deviation of y.
    n_obs : int, optional
        How many distinct rows to learn from: a seeded subset, nested as it grows.
    max_order : "auto" or int, default="auto"
        Most inputs in one group. "auto" adds orders while the data support them, up to 10.
    kernel : str, default="auto"
        "matern12", "matern32", "matern52", "gaussian", "brownian", "linear" or "polynomial" (degree
        10: a sparse polynomial chaos). "auto" learns one for each input.
    length_scale : "auto", float or array of shape (n_inputs,), default="auto"
        Of a named kernel, as a share of the input's range; "auto" is the likeliest power of two.
        A number with ``kernel="auto"`` chooses among the Matérn and Gaussian kernels.
    penalty : {"rkhs", "coef", "empirical"}, default="rkhs"
        The RKHS norm of f_p, the norm of its kernel coefficients as in Frioux et al., or its root
        mean square. The last does not smooth within a group.
    gamma : float, default=0.0
        Weight of a second penalty, on each group's root mean square.
    relax : bool, default=True
        Refit the groups kept by marginal likelihood, which removes the lasso's shrinkage.
    input_scale : {"auto", "linear"}, default="auto"
        "auto" takes logarithms of inputs that spread over decades. Frioux et al. use "linear".
    transform : {None, "log", "log1p", "logit"}, default=None
        The scale on which to fit. Predictions are medians on the original scale, and indices are
        on the fitted one. Read it back with `get_params`.
    output_range : "auto", (low, high) or None, default=None
        Holds predictions, quantiles and draws. "auto" sets a floor of 0 where the data rest on it,
        and likewise a cap. `components` sum to the prediction only within it.
    cv : int or splitter, default=5
        The folds of design points whose refits give every error and interval.
    problem : mapping, optional
        The inputs' law: a SALib problem, or SciPy distributions and lists by name. An input left
        out keeps the law of its training values.
    random_state : int, Generator, RandomState or None, default=0
        Seeds the folds, the subset of `n_obs` rows, and internal samples.
    n_jobs : int, optional
        How many outputs and folds to fit at once, in processes.

    Attributes
    ----------
    groups_ : list of tuples
        The input positions of each group kept; one such list for each output if y is 2-D.
    mu_ : float or ndarray of shape (n_outputs,)
        Under "auto", the least weight with which the lasso would keep about the same groups.
    cv_r2_ : float or ndarray of shape (n_outputs,)
        R^2 on held-out design points.
    validation_ : DataFrame of shape (n_outputs, 4)
        "r2", "rmse", "coverage" and "interval_score" on held-out design points.
    noise_variance_ : float or ndarray shaped as one run
        The variance of a run about the mean response, on the scale of `transform`.
    categories_ : dict
        The levels of each categorical input.
    output_names_ : list of str
        The name of each output.
    inputs_ : Inputs
        The inputs' `names`, and the `low` and `high` ends of their runs.

    References
    ----------
    Frioux et al. (2022), hal-03635862.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn_anova_rkhs import AnovaRKHSRegressor
    >>> X = np.random.default_rng(0).random((60, 3))
    >>> model = AnovaRKHSRegressor().fit(X, X[:, 0] * X[:, 1])
    >>> model.groups_
    [(0,), (1,), (0, 1)]
    >>> model.predict([[0.5, 0.4, 0.9]]).round(3)
    array([0.2])
    """

    def __init__(
        self,
        mu: Literal["auto"] | ArrayLike = "auto",
        *,
        n_obs: int | None = None,
        max_order: Literal["auto"] | int = "auto",
        kernel: Literal["auto"] | Kernel = "auto",
        length_scale: Literal["auto"] | ArrayLike = "auto",
        penalty: Penalty = "rkhs",
        gamma: float = 0.0,
        relax: bool = True,
        input_scale: Literal["auto", "linear"] = "auto",
        transform: TransformName | None = None,
        output_range: OutputRange = None,
        cv: Splits = 5,
        problem: Problem | None = None,
        random_state: Seed = 0,
        n_jobs: int | None = None,
    ) -> None:
        self.mu = mu
        self.n_obs = n_obs
        self.max_order = max_order
        self.kernel = kernel
        self.length_scale = length_scale
        self.penalty = penalty
        self.gamma = gamma
        self.relax = relax
        self.input_scale = input_scale
        self.transform = transform
        self.output_range = output_range
        self.cv = cv
        self.problem = problem
        self.random_state = random_state
        self.n_jobs = n_jobs

    def components(self, X: ArrayLike) -> pd.DataFrame:
        """The Hoeffding terms, which sum to ``predict(X)``.

        The columns are "intercept" and then `groups_`, named like "a" and "a:b". If y is 2-D they
        are (output, term) pairs. With a `transform`, the terms are on its scale.

        Parameters
        ----------
        X : table or array of shape (n_rows, n_inputs)

        Returns
        -------
        DataFrame of shape (n_rows, n_terms)
        """
        X = as_pandas(X)
        points, tables = self._query(X, None).X, []
        for output in self.posterior_.outputs:
            expansion = cast(Expansion, output.surface)
            names = ["intercept", *map(self.inputs_.group_name, expansion.groups)]
            terms = expansion.components(points) * output.link.unit
            tables.append(
                pd.DataFrame(terms, X.index if isinstance(X, pd.DataFrame) else None, names)
            )
        if not self.posterior_.layout.has_outputs:
            return tables[0]
        return pd.concat(tables, axis=1, keys=self.output_names_, names=["output", "term"])

    def _check_before_reading(self, X: Any, y: Any) -> None:
        require_choice("input_scale", self.input_scale, ("auto", "linear"))
        require_anova_size(getattr(X, "shape", ()), getattr(y, "shape", ()), self.n_obs)

    def _read_responses(self, y: Any) -> tuple[Floats, Layout]:
        return read_numbers_layout(y, allow_nan=False)

    def _learners(self, data: TrainingData, seed: int) -> list[AnovaLearner]:
        require_anova_size(data.points.shape, data.values.shape[::2], None)
        settings = read_settings(self.get_params(), len(data.inputs.names))
        mus = read_mu(self.get_params(), data.values.shape[2])
        return [AnovaLearner(data.inputs, settings, mu, seed) for mu in mus]

    def _fit_posterior(self, data: TrainingData, links: list[Link], folds: Folds) -> Posterior:
        workers = Workers(self.n_jobs, "processes", large=len(data.points) > MANY_ROWS)
        posterior = fit_posterior(
            data, "missing", links, folds, self._learners(data, self._seed), workers
        )
        expansions = [cast(Expansion, output.surface) for output in posterior.outputs]
        groups, mus = [one.groups for one in expansions], np.array([one.mu for one in expansions])
        self.groups_: list[Any] = groups if data.layout.has_outputs else groups[0]
        self.mu_: Any = mus if data.layout.has_outputs else mus[0]
        return posterior


def anova_rkhs_path(
    X: ArrayLike,
    y: ArrayLike,
    mus: ArrayLike | None = None,
    *,
    sample_weight: ArrayLike | None = None,
    **options: Any,
) -> LassoPath:
    """Solve the group lasso, without the refit, on 80% of the points and score it on the rest.

    Parameters
    ----------
    X : table or array of shape (n_rows, n_inputs)
    y : array of shape (n_rows,)
    mus : array of shape (n_mus,), optional
        By default from the empty model down to where the held-out loss stops improving.
    sample_weight : array of shape (n_rows,), optional
    **options
        Those of `AnovaRKHSRegressor`.

    Returns
    -------
    LassoPath

    References
    ----------
    Frioux et al. (2022), hal-03635862.

    Examples
    --------
    >>> import numpy as np
    >>> from sklearn_anova_rkhs import anova_rkhs_path
    >>> X = np.random.default_rng(0).random((40, 2))
    >>> path = anova_rkhs_path(X, 3 * X[:, 0] + X[:, 1], mus=[1, 0.01])
    >>> (path.norms > 0).sum(axis=1).tolist()
    [1, 2]
    """
    estimator = AnovaRKHSRegressor(**options)
    data, links = estimator._prepare(as_pandas(X), as_pandas(y), sample_weight)
    if len(links) != 1:
        raise ValueError(f"A path follows one output, but y has {len(links)}.")
    (learner,) = estimator._learners(data, estimator._seed)
    rows, offset, scale = learner.standard_rows(data.runs(0, "missing").linked_by(links[0]))
    if len(rows) < LEAST_PATH_POINTS or not rows.y.any():
        raise ValueError(
            f"A path needs at least {LEAST_PATH_POINTS} distinct rows, and a y that varies."
        )
    grid = None if mus is None else np.unique(check_numbers(mus, "mus"))[::-1]
    if grid is not None and grid[-1] < 0:
        raise ValueError(f"mus must be >= 0, not {grid[-1]}.")
    with blas_threads(many=False):
        return held_out_path(data.inputs, rows, learner.settings, grid, offset, scale)
