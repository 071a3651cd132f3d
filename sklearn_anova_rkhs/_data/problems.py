"""SALib problems: checked, and mapped from quantile levels to inputs."""

from collections import Counter
from collections.abc import Mapping
from typing import Any

import numpy as np

from .._utils.messages import listed
from .._utils.typing import Floats, Problem

_BOUNDS = {
    "unif": ((2,), "low, high"),
    "logunif": ((2,), "low, high"),
    "norm": ((2,), "mean, deviation"),
    "lognorm": ((2,), "mean and deviation of the logarithm"),
    "truncnorm": ((4,), "low, high, mean, deviation"),
    "triang": ((2, 3), "low, high, peak as a fraction of the range"),
    "weibull": ((2, 3), "shape, scale and optionally location"),
}
_EXTREME_LEVELS = np.array([1e-12, 1 - 1e-12])


def check_problem(problem: Problem) -> dict[str, Any]:
    """A copy of `problem` with plain lists of `names`, `bounds`, `dists` and `groups`."""
    if not isinstance(problem, Mapping):
        raise TypeError(
            "`problem` must be a SALib problem, such as {'names': ['a', 'b'], "
            f"'bounds': [[0, 1], [0, 1]]}}, not a {type(problem).__name__}."
        )
    names = [str(name) for name in _entries(problem, "names", None)]
    if repeated := [name for name, count in Counter(names).items() if count > 1]:
        raise ValueError(f"The problem lists these names more than once: {listed(repeated)}.")
    if problem.get("num_vars", len(names)) != len(names):
        raise ValueError(
            f"The problem has num_vars={problem['num_vars']!r}, but {len(names)} names."
        )
    for typed, key in (("dist", "dists"), ("distributions", "dists"), ("group", "groups")):
        if typed in problem and problem.get(key) is None:
            raise ValueError(f"The problem has the key {typed!r}, which SALib spells {key!r}.")
    dists = _entries(problem, "dists", len(names), ["unif"] * len(names))
    bounds = _entries(problem, "bounds", len(names))
    groups = _entries(problem, "groups", len(names), names)
    return {
        "num_vars": len(names),
        "names": names,
        "bounds": [_check_law(*law) for law in zip(names, bounds, dists, strict=True)],
        "dists": dists,
        # An empty cell of a table of inputs leaves that input on its own.
        "groups": [
            name if str(group) in ("", "None", "nan", "<NA>") else str(group)
            for name, group in zip(names, groups, strict=True)
        ],
    }


def quantiles(problem: Problem, levels: Floats) -> Floats:
    """The inputs of a checked problem at (rows, inputs) quantile levels."""
    laws = zip(levels.T, problem["bounds"], problem["dists"], strict=True)
    return np.column_stack([_quantile(*law) for law in laws])


def _quantile(levels: Floats, bounds: list[float], dist: str) -> Floats:
    from SALib.util import scale_samples

    if dist == "unif" and bounds[0] == bounds[1]:  # a fixed input, which SALib refuses
        return np.full(len(levels), bounds[0])
    return scale_samples(levels[:, None].copy(), {"bounds": [bounds], "dists": [dist]})[:, 0]


def _entries(problem: Problem, key: str, count: int | None, default: list | None = None) -> list:
    given: Any = problem.get(key)
    if given is None or (hasattr(given, "__len__") and len(given) == 0):
        if default is None:
            raise ValueError(f"The problem has no {key!r}.")
        return default
    if isinstance(given, str | Mapping | set) or not np.iterable(given):
        raise ValueError(f"The problem's {key!r} must be a list with one entry for each input.")
    entries = list(given.to_numpy() if hasattr(given, "to_numpy") else given)
    if count is not None and len(entries) != count:
        raise ValueError(f"The problem has {count} names, but {len(entries)} {key!r}.")
    return entries


def _check_law(name: str, given: Any, dist: Any) -> list[float]:
    if not isinstance(dist, str) or dist not in _BOUNDS:
        raise ValueError(f"Input {name!r} has the law {dist!r}. Choose from {listed(_BOUNDS)}.")
    sizes, meaning = _BOUNDS[dist]
    fault = f"Input {name!r} has bounds {given}; for {dist!r} they are {meaning}."
    try:
        bounds = np.asarray(given, dtype=np.float64)
        if bounds.ndim != 1 or len(bounds) not in sizes or not np.isfinite(bounds).all():
            raise ValueError(f"Give {sizes[-1]} finite numbers.")
        with np.errstate(all="ignore"):
            if not np.isfinite(_quantile(_EXTREME_LEVELS, bounds.tolist(), dist)).all():
                raise ValueError("Its quantiles are not finite.")
    except (TypeError, ValueError) as error:
        raise ValueError(f"{fault} {' '.join(str(error).split())}") from error
    return bounds.tolist()
