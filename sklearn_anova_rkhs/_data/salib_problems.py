"""SALib problems, checked, with their laws as SciPy's."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import stats

from .._utils.messages import listed
from .._utils.typing import Floats
from .laws import InputLaw, JointLaw, continuous_law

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


@dataclass(frozen=True)
class SALibDistribution:
    """One entry of a problem's `dists` and `bounds`. Unlike SciPy's, it is plain data to save."""

    dist: str
    bounds: tuple[float, ...]

    def ppf(self, levels: Floats) -> Floats:
        a, b, *rest = self.bounds
        match self.dist:
            case "unif":
                return a + (b - a) * levels
            case "logunif":
                return stats.loguniform.ppf(levels, a, b)
            case "norm":
                return stats.norm.ppf(levels, a, b)
            case "lognorm":
                return np.exp(stats.norm.ppf(levels, a, b))
            case "truncnorm":
                return stats.truncnorm.ppf(levels, *np.subtract([a, b], rest[0]) / rest[1], *rest)
            case "triang":  # SALib's two numbers are the width from 0, and the peak
                low, high, peak = self.bounds if rest else (0, a, b)
                return stats.triang.ppf(levels, peak, low, high - low)
        return stats.weibull_min.ppf(levels, a, rest[0] if rest else 0, b)


def is_salib(problem: Mapping[Any, Any]) -> bool:
    return any(key in problem for key in ("names", "bounds", "num_vars"))


def read_salib(problem: Mapping[str, Any]) -> JointLaw:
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
    if problem.get("corr") is not None:
        raise ValueError(
            "The problem has a 'corr' key, but its inputs are taken as independent. For dependent "
            "inputs, pass a table of their draws to shapley_effects or propagate."
        )
    dists = _entries(problem, "dists", len(names), ["unif"] * len(names))
    bounds = _entries(problem, "bounds", len(names))
    groups = _entries(problem, "groups", len(names), names)
    # An empty cell of a table of inputs leaves that input on its own.
    groups = [
        name if str(group) in ("", "None", "nan", "<NA>") else str(group)
        for name, group in zip(names, groups, strict=True)
    ]
    laws = [_read_law(*law) for law in zip(names, bounds, dists, strict=True)]
    return JointLaw(names, laws, [None] * len(names), groups)


def _entries(
    problem: Mapping[str, Any], key: str, count: int | None, default: list | None = None
) -> list:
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


def _read_law(name: str, given: Any, dist: Any) -> InputLaw:
    if not isinstance(dist, str) or dist not in _BOUNDS:
        raise ValueError(f"Input {name!r} has the law {dist!r}. Choose from {listed(_BOUNDS)}.")
    sizes, meaning = _BOUNDS[dist]
    fault = f"Input {name!r} has bounds {given}; for {dist!r} they are {meaning}."
    try:
        bounds = np.asarray(given, dtype=np.float64)
        if bounds.ndim != 1 or len(bounds) not in sizes or not np.isfinite(bounds).all():
            raise ValueError(f"Give {sizes[-1]} finite numbers.")
        if (
            _BOUNDS[dist][1].startswith("low")
            and len(bounds) == sizes[-1]
            and bounds[0] > bounds[1]
        ):
            raise ValueError("The lower bound must be less than the upper one.")
        if dist == "logunif" and bounds[0] <= 0:
            raise ValueError("Both must be > 0.")
        distribution = SALibDistribution(dist, tuple(bounds.tolist()))
        with np.errstate(all="ignore"):
            if not np.isfinite(distribution.ppf(_EXTREME_LEVELS)).all():
                raise ValueError("These give no law with finite quantiles.")
    except (TypeError, ValueError) as error:
        raise ValueError(f"{fault} {error}") from error
    return continuous_law(distribution)
