"""Add a fitted model's own error to its variances, and warn of what limits them."""

from dataclasses import replace
from itertools import compress
from typing import cast

import numpy as np

from .._core.posterior import Posterior
from .._study.model_error import model_error
from .._study.subject import Subject
from .._study.warnings import warn_if_law_outside, warn_of_poor_fit
from .._utils.interpolation import linear_at_times
from .._utils.messages import listed, warn
from .._utils.typing import Floats
from ._columns import ReceivedColumns, carry_law
from ._integrals import Unit
from ._variances import Variances

_USELESS = 0.15  # half-width
_PAST, _BETWEEN, _APART = range(3)  # the runs, their levels, and inputs that never move together


def with_model_error(variances: Variances, subject: Subject, units: dict[str, Unit]) -> Variances:
    responses, error = subject.responses, model_error(subject)
    constant = variances.total <= 0
    if error is not None:
        found = {key: values * error.known for key, values in variances.found.items()}
        fixed = tuple(
            j for j, unit in enumerate(units.values()) if not subject.law.varies[list(unit)].any()
        )
        variances = replace(variances, found=found, error=error, fixed=fixed)
        constant &= ~(error.run_variance > 0) & (error.known > 0)
        if not error.known.all():
            warn(
                "Responses past the times of their runs have NaN indices: "
                f"{responses.describe(error.known == 0)}."
            )
    if constant.any():
        warn(f"Constant responses have NaN indices: {responses.describe(constant)}.")
    warn_of_poor_fit(error, responses)
    warn_if_law_outside(subject)
    if error is None or (columns := carry_law(subject)) is None:
        return variances

    by_column = _unseen_errors(subject, columns, variances.total)
    unseen = np.array(
        [
            np.linalg.norm(by_column[:, list(columns.fed_by(unit))], axis=1)
            for unit in units.values()
        ]
    )

    def left_vague(cause: int) -> list[str]:
        own = replace(variances, unseen=unseen[:, cause])
        widths = (own.pooled("variance") if responses.shape else own).unseen_widths()
        return list(compress(units, widths.reshape(len(units), -1).max(axis=1) > _USELESS))

    if vague := left_vague(_BETWEEN):
        warn(
            f"The runs hold {listed(map(repr, vague))} at a few levels, which do not show the "
            "response between them, so the intervals are wide. Add runs between the levels or, if "
            f"only those occur, state them: problem={{{vague[0]!r}: [level, level, ...]}}."
        )
    if vague := left_vague(_APART):
        warn(
            f"The runs move {listed(map(repr, vague))} one at a time, which cannot show "
            "interactions, so the intervals are wide. Add runs from initial_design."
        )
    return replace(variances, unseen=np.linalg.norm(unseen, axis=1))


def _unseen_errors(subject: Subject, columns: ReceivedColumns, total: Floats) -> Floats:
    """(3, columns, *responses): the error in a variance, from each cause."""
    posterior = cast(Posterior, subject.posterior)
    errors = np.zeros((3, len(columns.laws), len(subject.grid), len(posterior.outputs)))
    typical = np.zeros(errors.shape[2:])
    for k, output in enumerate(posterior.outputs):
        unseen = output.errors.unseen
        typical[:, k] = linear_at_times(unseen.grid, unseen.typical, subject.grid)
        for own in unseen.by_input:
            squares = own.variance_errors(columns.laws[own.input])
            found = np.sqrt([squares[:2].sum(axis=0), squares[2:].sum(axis=0)])
            errors[[_PAST, _BETWEEN], own.input, :, k] = linear_at_times(
                unseen.grid, found, subject.grid
            )
        if unseen.star:
            errors[_APART, :, :, k] = np.outer(
                unseen.star.variance_errors(columns.laws), typical[:, k]
            )
    if subject.is_linear:
        return errors.reshape(*errors.shape[:2], *total.shape)
    # Behind a summary or a transform, the error is taken as the same share of the variance.
    share = (errors.sum(axis=2) / np.maximum(typical.sum(axis=0), 1e-300)).max(axis=2)
    return np.multiply.outer(share, total)
