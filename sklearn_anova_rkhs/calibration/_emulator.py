"""Any model, with its errors, at the times and outputs of the observations."""

from dataclasses import dataclass
from typing import cast

import numpy as np

from .._core.posterior import Posterior
from .._core.queries import Query
from .._data.transforms import Link
from .._study.subject import Subject
from .._utils.interpolation import at_times
from .._utils.typing import Floats
from ._observed import Observations


@dataclass(frozen=True)
class Emulator:
    """The model at the cells of the observations' table, flattened, on the scale of its fit."""

    subject: Subject
    table: Observations

    @property
    def is_own(self) -> bool:
        """Whether the table's times and outputs are those of a posterior, with nothing after it."""
        posterior = self.subject.posterior
        return bool(
            posterior
            and self.subject.is_direct
            and (posterior.layout.has_times or self.table.labels is None)
        )

    @property
    def links(self) -> list[Link]:
        if self.is_own:
            return [output.link for output in cast(Posterior, self.subject.posterior).outputs]
        return [Link()] * self.table.values.shape[1]

    def mean(self, X: Floats) -> Floats:
        if not self.is_own:
            return self._at_all_times(self.subject.evaluate(X))
        query = Query(self.subject.received(X), self.table.times)
        return cast(Posterior, self.subject.posterior).fitted_mean(query).reshape(len(X), -1)

    def deviations(self, X: Floats) -> Floats:
        """(2, rows, cells): of the mean response, and of one run about it."""
        subject = self.subject
        if (posterior := subject.posterior) is None:
            return np.zeros((2, len(X), self.table.values.size))
        query, outputs = Query(subject.received(X), self._read_at), posterior.validated().outputs
        found = np.sqrt(
            [
                np.stack(
                    [query.evaluate(one.noise if noisy else one.variance) for one in outputs],
                    axis=2,
                )
                for noisy in (False, True)
            ]
        )
        if self.is_own:
            return found.reshape(2, len(X), -1)
        centre = posterior.fitted_mean(query)
        return np.array(
            [
                np.abs(self._at_all_times(subject.respond(centre + step) - subject.respond(centre)))
                for step in found
            ]
        )

    def shapes(self, of_noise: bool) -> Floats:
        """(cells, shapes) whose products are the errors' correlations."""
        posterior = self.subject.posterior
        if posterior is None:
            return np.zeros((self.table.values.size, 0))
        shapes = posterior.shapes(self._read_at, of_noise)
        if self.is_own:
            return shapes.reshape(len(shapes), -1).T
        centre = posterior.fitted_mean(Query(posterior.points[:1], self._read_at))
        sizes = np.sqrt([[one.held_out.mean_square.mean() for one in posterior.outputs]])
        shapes = self._at_all_times(
            self.subject.respond(centre + shapes * sizes) - self.subject.respond(centre)
        )
        return (shapes / np.maximum(np.linalg.norm(shapes, axis=0), 1e-300)).T

    @property
    def _read_at(self) -> Floats:
        return self.table.times if self.is_own else self.subject.grid

    def _at_all_times(self, responses: Floats) -> Floats:
        table = self.table
        block = responses.reshape(len(responses), table.n_own, -1)
        if len(table.times) > table.n_own:
            order, failed = np.argsort(table.times[: table.n_own]), np.isnan(block).any(axis=(1, 2))
            block = at_times(
                table.times[order], np.nan_to_num(block[:, order].swapaxes(1, 2)), table.times
            ).swapaxes(1, 2)
            block[failed] = np.nan
        return block.reshape(len(block), -1)
