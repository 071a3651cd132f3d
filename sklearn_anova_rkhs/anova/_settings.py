"""The estimator's options, checked and with "auto" as None."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from .._typing import Floats
from ._bases import KERNELS
from ._group_lasso import PENALTIES


@dataclass(frozen=True)
class Settings:
    max_order: int | None
    kernel: str | None
    length_scale: Floats | None  # one for each input
    penalty: str
    gamma: float
    relax: bool


def read_settings(options: dict[str, Any], n_inputs: int) -> Settings:
    max_order, kernel = options["max_order"], options["kernel"]
    if not _is_auto(max_order) and not (isinstance(max_order, int | np.integer) and max_order >= 1):
        raise ValueError(
            f"max_order must be 'auto' or an integer of at least 1, not {max_order!r}."
        )
    for name, choices in (
        ("kernel", ("auto", *KERNELS)),
        ("penalty", PENALTIES),
        ("relax", (True, False)),
    ):
        if np.ndim(options[name]) or options[name] not in choices:
            raise ValueError(f"{name} must be one of {choices}, not {options[name]!r}.")
    length_scale = None
    if not _is_auto(options["length_scale"]):
        length_scale = _numbers(
            options, "length_scale", n_inputs, "'auto', or a number > 0, or one for each input"
        )
        if not length_scale.all():
            raise ValueError("length_scale must be greater than 0.")
    return Settings(
        max_order=None if _is_auto(max_order) else min(int(max_order), n_inputs),
        kernel=None if _is_auto(kernel) else kernel,
        length_scale=length_scale,
        penalty=options["penalty"],
        gamma=float(_numbers(options, "gamma", 1, "a number >= 0")[0]),
        relax=bool(options["relax"]),
    )


def read_mu(options: dict[str, Any], n_outputs: int) -> list[float | None]:
    if _is_auto(options["mu"]):
        return [None] * n_outputs
    expected = f"'auto', or a number >= 0, or one for each of the {n_outputs} outputs"
    return _numbers(options, "mu", n_outputs, expected).tolist()


def _is_auto(value: Any) -> bool:
    return isinstance(value, str) and value == "auto"


def _numbers(options: dict[str, Any], name: str, count: int, expected: str) -> Floats:
    values = np.asarray(options[name])
    if (
        values.dtype.kind not in "iuf"
        or values.shape not in ((), (count,))
        or not np.all(np.isfinite(values) & (values >= 0))
    ):
        raise ValueError(f"{name} must be {expected}, not {options[name]!r}.")
    return np.full(count, values, dtype=np.float64)
