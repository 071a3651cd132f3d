"""Test functions on the unit cube. Those marked `held_out` took no part in setting defaults."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy.stats import qmc

from sklearn_anova_rkhs._utils.typing import Floats, Problem

_G_WEIGHTS = np.array([0.2, 0.6, 0.8] + [100] * 7)


@dataclass(frozen=True)
class Case:
    name: str
    kind: str
    function: Callable[[Floats], Floats]
    n_inputs: int
    noise: float = 0.0  # deviation, as a share of the function's
    held_out: bool = False

    @property
    def problem(self) -> Problem:
        return unit_problem(self.n_inputs)

    def training_data(self, n_rows: int, seed: int) -> tuple[Floats, Floats]:
        X = qmc.LatinHypercube(self.n_inputs, seed=seed).random(n_rows)
        y = self.function(X)
        return X, y + self.noise * y.std() * np.random.default_rng([seed, 1]).normal(size=n_rows)

    def test_data(self) -> tuple[Floats, Floats]:
        """Random points and the response without noise."""
        X = np.random.default_rng(12345).random((5000, self.n_inputs))
        return X, self.function(X)


def unit_problem(n_inputs: int, **more: object) -> Problem:
    names = [f"x{a}" for a in range(n_inputs)]
    return {"num_vars": n_inputs, "names": names, "bounds": [[0, 1]] * n_inputs, **more}


def product_indices(ratios: Floats) -> Floats:
    """S1 and ST of a product of factors with these ratios of variance to squared mean."""
    whole = np.prod(1 + ratios)
    return np.array([ratios, ratios * whole / (1 + ratios)]) / (whole - 1)


def _stretch(X: Floats, low: list[float], high: list[float]) -> Floats:
    return (low + X[:, : len(low)] * np.subtract(high, low)).T


def ishigami(X: Floats) -> Floats:
    a, b, c = np.pi * (2 * X.T - 1)
    return np.sin(a) * (1 + 0.1 * c**4) + 7 * np.sin(b) ** 2


def ishigami_indices() -> Floats:
    first, second, both = (1 + np.pi**4 / 50) ** 2 / 2, 49 / 8, 8 * np.pi**8 / 22500
    return np.array([[first, second, 0], [first + both, second, both]]) / (first + second + both)


def g_function(X: Floats) -> Floats:
    return np.prod((np.abs(4 * X - 2) + _G_WEIGHTS) / (1 + _G_WEIGHTS), axis=1)


def g_indices() -> Floats:
    return product_indices(1 / 3 / (1 + _G_WEIGHTS) ** 2)


def borehole(X: Floats) -> Floats:
    well, reach, upper_flow, upper, lower_flow, lower, length, conductivity = _stretch(
        X,
        [0.05, 100, 63070, 990, 63.1, 700, 1120, 9855],
        [0.15, 50000, 115600, 1110, 116, 820, 1680, 12045],
    )
    spread = np.log(reach / well)
    resistance = 2 * length * upper_flow / (spread * well**2 * conductivity)
    return (
        2
        * np.pi
        * upper_flow
        * (upper - lower)
        / spread
        / (1 + resistance + upper_flow / lower_flow)
    )


def otl_circuit(X: Floats) -> Floats:
    b1, b2, feedback, c1, c2, gain = _stretch(
        X, [50, 25, 0.5, 1.2, 0.25, 50], [150, 70, 3, 2.5, 1.2, 300]
    )
    load = gain * (c2 + 9)
    base = 12 * b2 / (b1 + b2) + 0.74
    return (base * load + 11.35 * feedback + 0.74 * feedback * load / c1) / (load + feedback)


def robot_arm(X: Floats) -> Floats:
    return np.abs((X[:, 4:] * np.exp(2j * np.pi * np.cumsum(X[:, :4], axis=1))).sum(axis=1))


def friedman(X: Floats) -> Floats:
    a, b, c, d, e = X.T[:5]
    return 10 * np.sin(np.pi * a * b) + 20 * (c - 0.5) ** 2 + 10 * d + 5 * e


def pure_interactions(X: Floats) -> Floats:
    a, b, c, d, e = 2 * X.T[:5] - 1
    return a * b + np.sin(np.pi * b) * np.sin(2 * c) + 2 * a * d * e


def limiting_factor(X: Floats) -> Floats:
    a, b, c, d = X.T[:4]
    return np.minimum(a, 0.3 + 0.5 * b) * (1 + c) + 0.3 * np.maximum(d - 0.4, 0)


def threshold(X: Floats) -> Floats:
    a, b, c, d = X.T[:4]
    return (a > 0.37) * (1 + b) + np.sin(3 * c) + 0.5 * (d > 0.7)


def piston(X: Floats) -> Floats:
    mass, area, volume, spring, pressure, ambient, gas = _stretch(
        X, [30, 0.005, 0.002, 1000, 9e4, 290, 340], [60, 0.02, 0.01, 5000, 11e4, 296, 360]
    )
    force = pressure * area + 19.62 * mass - spring * volume / area
    energy = pressure * volume * ambient / gas
    swept = area / (2 * spring) * (np.sqrt(force**2 + 4 * spring * energy) - force)
    return 2 * np.pi * np.sqrt(mass / (spring + area**2 * energy / swept**2))


def wing_weight(X: Floats) -> Floats:
    area, fuel, aspect, sweep, pressure, taper, thickness, load, gross, paint = _stretch(
        X,
        [150, 220, 6, -10, 16, 0.5, 0.08, 2.5, 1700, 0.025],
        [200, 300, 10, 10, 45, 1, 0.18, 6, 2500, 0.08],
    )
    cosine = np.cos(np.radians(sweep))
    shape = (aspect / cosine**2) ** 0.6 * taper**0.04 * (100 * thickness / cosine) ** -0.3
    loads = fuel**0.0035 * pressure**0.006 * (load * gross) ** 0.49
    return 0.036 * area**0.758 * shape * loads + area * paint


def genz_continuous(X: Floats) -> Floats:
    return np.exp(-np.abs(X - [0.3, 0.45, 0.6, 0.7, 0.55]) @ [3, 2, 1.5, 1, 0.5])


def genz_discontinuous(X: Floats) -> Floats:
    return (X[:, 0] < 0.7) * (X[:, 1] < 0.8) * np.exp(X @ [0.8, 0.6, 1, 0.4])


def dette_pepelyshev(X: Floats) -> Floats:
    a, b, c = X.T[:3]
    curved = 4 * (a - 2 + 8 * b - 8 * b**2) ** 2 + (3 - 4 * b) ** 2
    tail = np.log1p(np.cumsum(X[:, 2:8], axis=1)[:, 1:]) @ np.arange(4, 9)
    return curved + 16 * np.sqrt(c + 1) * (2 * c - 1) ** 2 + tail


def stairs(X: Floats) -> Floats:
    return np.floor(3 * X[:, 0] + 2 * X[:, 1] * X[:, 2])


def ratio(X: Floats) -> Floats:
    return (1 + X[:, 0]) * (0.5 + X[:, 2]) / (0.02 + X[:, 1])


def sampled_indices(function: Callable[[Floats], Floats], n_inputs: int, n: int) -> Floats:
    """First-order and total indices, (2, inputs, ...), by Saltelli's and Jansen's estimators."""
    first, second = np.hsplit(qmc.Sobol(2 * n_inputs, seed=0).random(n), 2)
    at_first, at_second = function(first), function(second)
    both, indices = np.concatenate([at_first, at_second]), []
    for a in range(n_inputs):
        change = function(np.where(np.arange(n_inputs) == a, second, first)) - at_first
        indices.append(
            [
                np.mean((at_second - both.mean(axis=0)) * change, axis=0),
                np.mean(change**2, axis=0) / 2,
            ]
        )
    return np.swapaxes(indices, 0, 1) / both.var(axis=0)


@cache
def true_indices(function: Callable[[Floats], Floats], n_inputs: int, n: int = 2**18) -> Floats:
    return sampled_indices(function, n_inputs, n)


CASES = [
    Case("Ishigami", "smooth", ishigami, 3),
    Case("borehole", "smooth", borehole, 8),
    Case("robot arm", "high order", robot_arm, 8),
    Case("g-function", "kinked", g_function, 10),
    Case("limiting factor", "kinked", limiting_factor, 5),
    Case("threshold", "discontinuous", threshold, 5),
    Case("pure interactions", "interactions only", pure_interactions, 6),
    Case("noisy Friedman", "noisy", friedman, 10, noise=0.2),
    Case("noisy Ishigami", "noisy", ishigami, 3, noise=0.1),
    Case("OTL circuit", "14 inert", otl_circuit, 20),
    Case("piston", "smooth", piston, 7, held_out=True),
    Case("Genz continuous", "kinked", genz_continuous, 5, held_out=True),
    Case("Genz discontinuous", "discontinuous", genz_discontinuous, 4, held_out=True),
    Case("noisy wing weight", "noisy", wing_weight, 10, noise=0.1, held_out=True),
    Case("Dette-Pepelyshev", "12 inert", dette_pepelyshev, 20, held_out=True),
]
