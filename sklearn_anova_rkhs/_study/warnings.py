"""Warnings for results that should not be taken at face value."""

from typing import cast

import numpy as np
from numpy.random import Generator
from scipy.stats import binom

from .._core.posterior import Posterior
from .._core.queries import Query
from .._data.inputs import describe_inputs
from .._data.problems import data_law
from .._data.responses import Responses
from .._utils.arrays import is_constant, unit_ranks
from .._utils.messages import listed, warn
from .._utils.typing import Floats
from .model_error import ModelError
from .subject import Subject

POOR_R2 = 0.5
_STRONG_CORRELATION = 0.5
_MOST_ROWS = 2000
_MARGIN = 0.15  # of the training range, over which a model extrapolates well enough


def warn_of_poor_fit(error: ModelError | None, responses: Responses) -> None:
    if error is None:
        return
    scores = np.ravel((error.pooled(error.known) if "time" in responses.axes else error).cv_r2)
    poor = [
        f"{name!r} ({r2:.2f})"
        for name, r2 in zip(responses.output_names, scores, strict=True)
        if r2 < POOR_R2
    ]
    if poor:
        warn(
            f"The model's cross-validated R^2 is low for {listed(poor)}. The result describes the "
            "model, which may have missed what the simulator does: add runs or replicates."
        )


def warn_if_law_outside(subject: Subject, refuse: str | None = None) -> None:
    """Warn of a law that reaches past the runs. With `refuse`, raise if most of it does."""
    if (posterior := subject.posterior) is None or subject.law.source != "problem":
        return
    sample, inputs = subject.law.sample(1024, np.random.default_rng(0)), posterior.inputs
    if subject.chain.steps and subject.runs is not None:
        inputs = describe_inputs(
            subject.runs,
            data_law(
                subject.runs, np.ones(len(subject.runs)), subject.law.names, subject.law.categories
            ),
        )
    else:
        sample = subject.received(sample)
    slack = 1e-9 * np.maximum(np.abs(inputs.low), np.abs(inputs.high))
    beyond = np.mean((sample < inputs.low - slack) | (sample > inputs.high + slack), axis=0)
    far = np.mean(np.abs(inputs.to_unit(sample) - 0.5) > 0.5 + _MARGIN, axis=0) * inputs.varies
    outside = np.flatnonzero(
        (far > 0.05 + 2 / inputs.n_points) | (beyond > 0.35 + 4 / inputs.n_points)
    )
    names = subject.law.names if not subject.chain.steps else inputs.names
    if refuse and (mostly := np.flatnonzero((far > 0.4) | (beyond > 0.9))).size:
        ranges = (
            f"{names[a]!r} (runs from {inputs.low[a]:.4g} to {inputs.high[a]:.4g})" for a in mostly
        )
        raise ValueError(
            f"The {refuse} lies outside the runs for {listed(ranges)}. Narrow it, or add runs "
            "there."
        )
    if len(outside):
        warn(
            f"The law of {listed(repr(names[a]) for a in outside)} reaches well outside the "
            "training data, where the model extrapolates. Narrow the law, or add runs there."
        )


def describe_dependence(subject: Subject) -> str | None:
    """What shows that the runs' inputs depend on one another, if anything does."""
    if subject.posterior is None:
        return None
    raw = subject.runs is not None
    runs = subject.posterior.points if subject.runs is None else subject.runs
    names = subject.law.names if raw else subject.posterior.inputs.names
    varies = np.flatnonzero(~is_constant(runs))
    rng = np.random.default_rng(0)
    runs = runs[rng.choice(len(runs), min(len(runs), _MOST_ROWS), replace=False)]
    n, ranks = len(runs), unit_ranks(runs[:, varies])
    correlation, names = ranks.T @ ranks, [repr(names[a]) for a in varies]
    if len(varies) < 2:
        return None

    # Chance alone gives correlations of a few times 1 / sqrt(n).
    strong = np.argwhere(
        np.triu(np.abs(correlation), 1) > np.clip(4.5 / n**0.5, _STRONG_CORRELATION, 0.99)
    )
    if len(strong):
        pairs = (f"{names[a]} and {names[b]} ({correlation[a, b]:.2f})" for a, b in strong)
        return f"have strong rank correlations: {listed(pairs)}"
    # Chance leaves no eigenvalue far under the edge of Marchenko and Pastur's law.
    values, vectors = np.linalg.eigh(correlation)
    if values[0] < 0.6 * max(1 - (len(varies) ** 0.5 + 1.5) / n**0.5, 0) ** 2:
        tied = np.flatnonzero(np.abs(vectors[:, 0]) > np.abs(vectors[:, 0]).max() / 3)
        return f"tie {listed(names[a] for a in tied)} together"
    if raw and _leaves_the_runs(subject, runs, rng):
        return (
            "lack results that the same values give when they are mixed, as if rows were filtered"
        )
    return None


def _leaves_the_runs(subject: Subject, runs: Floats, rng: Generator) -> bool:
    """Whether shuffling each input apart gives results past the runs', beyond chance."""
    posterior = cast(Posterior, subject.posterior)
    times = posterior.layout.times[:: -(-len(posterior.layout.times) // 8)]
    mixed = rng.permuted(np.resize(runs, (max(len(runs), 512), runs.shape[1])), axis=0)
    seen, found = (posterior.fitted_mean(Query(subject.received(X), times)) for X in (runs, mixed))
    # The fit blurs the edge of what the runs hold, so that is taken a little way inside.
    low, high = np.quantile(seen, [0.02, 0.98], axis=0)
    # No filter leaves runs piled on one value, as a floor, a cap or a yes-or-no output does.
    tables = (
        one.cells.mean[:, np.searchsorted(one.cells.times[:-1], times)] for one in posterior.outputs
    )
    ends = np.stack([np.nanquantile(own, [0, 0.05, 0.95, 1], axis=0) for own in tables], axis=2)
    share = np.maximum(
        np.mean(found < low - 1e-9 * np.abs(low), axis=0) * (ends[0] < ends[1]),
        np.mean(found > high + 1e-9 * np.abs(high), axis=0) * (ends[2] < ends[3]),
    )
    return bool(
        binom.cdf(np.ceil(0.02 * len(runs)), len(runs), share.max()) < 1e-3 / share.size
        and share.max() > 0.1
    )
