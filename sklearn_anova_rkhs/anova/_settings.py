"""The estimator's options, checked and with "auto" as None."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .._utils.options import is_auto, read_numbers, require_choice
from .._utils.typing import Floats
from ._basis.bases import KERNELS
from ._lasso.group_lasso import PENALTIES


@dataclass(frozen=True)
class AnovaSettings:
    max_order: int | None = None
    kernel: str | None = None
    length_scale: Floats | None = None  # one for each input
    penalty: str = "rkhs"
    gamma: float = 0.0
    relax: bool = True


def read_settings(options: dict[str, Any], n_inputs: int) -> AnovaSettings:
    max_order, kernel = options["max_order"], options["kernel"]
    if not is_auto(max_order) and not (isinstance(max_order, int | np.integer) and max_order >= 1):
        raise ValueError(
            f"max_order must be 'auto' or an integer of at least 1, not {max_order!r}."
        )
    require_choice("kernel", kernel, ("auto", *KERNELS))
    require_choice("penalty", options["penalty"], PENALTIES)
    require_choice("relax", options["relax"], (True, False))
    length_scale = None
    if not is_auto(options["length_scale"]):
        expected = "'auto', or a number > 0, or one for each input"
        length_scale = read_numbers("length_scale", options["length_scale"], n_inputs, expected)
        if not length_scale.all():
            raise ValueError("length_scale must be greater than 0.")
    return AnovaSettings(
        max_order=None if is_auto(max_order) else min(int(max_order), n_inputs),
        kernel=None if is_auto(kernel) else kernel,
        length_scale=length_scale,
        penalty=options["penalty"],
        gamma=float(read_numbers("gamma", options["gamma"], 1, "a number >= 0")[0]),
        relax=bool(options["relax"]),
    )


def read_mu(options: dict[str, Any], n_outputs: int) -> list[float | None]:
    if is_auto(options["mu"]):
        return [None] * n_outputs
    expected = f"'auto', or a number >= 0, or one for each of the {n_outputs} outputs"
    return read_numbers("mu", options["mu"], n_outputs, expected).tolist()
