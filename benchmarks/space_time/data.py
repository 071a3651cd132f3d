"""Synthetic curves with known answers, and readers for the public data sets."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.integrate import solve_ivp
from scipy.special import erfc
from scipy.stats import qmc

from sklearn_anova_rkhs._utils.typing import Floats


def shifting(X: Floats, t: Floats) -> Floats:
    """Six inputs whose ranking changes over t in [0, 1]."""
    a, b, c, d, e, f = X.T[:6, :, None]
    early = 2 * (1 - t) * np.sin(2.5 * a)
    middle = np.sin(np.pi * t) * np.cos(3 * c) + 4 * t * (1 - t) * a * d
    late = 3 * t * b**2 + 2 * np.exp(-(((t - 0.7) / 0.1) ** 2)) * e + 0.7 * t * np.exp(f)
    return early + middle + late


def oscillator(X: Floats, t: Floats) -> Floats:
    a, b, c, d = X.T[:4, :, None]
    return (1 + a) * np.exp(-(0.5 + 2 * b) * t) * np.cos(6 * (1 + c) * t + d)


def pulse(X: Floats, t: Floats) -> Floats:
    a, b, c, d = X.T[:4, :, None]
    return (1 + a) * np.exp(-(((t - 0.25 - 0.4 * b - 0.1 * d) / (0.08 + 0.1 * c)) ** 2))


def logistic(X: Floats, t: Floats) -> Floats:
    a, b, c, d, e = X.T[:5, :, None]
    return (1 + 2 * a) / (1 + 10 ** (1 + 2 * b) * np.exp(-(6 + 14 * c) * t)) * np.exp(-d * e * t)


def kinked(X: Floats, t: Floats) -> Floats:
    a, b, c, d = X.T[:4, :, None]
    return np.abs(a - 0.2 - 0.6 * t) * (1 + b) + np.maximum(c + d - 1, 0) * t


def drug(X: Floats, t: Floats) -> Floats:
    """The concentration after one oral dose."""
    a, b, c = X.T[:3, :, None]
    uptake, loss = 10 * 4**a, 5**b
    return uptake / (uptake - loss) * (np.exp(-loss * t) - np.exp(-uptake * t)) / (0.5 + c)


def front(X: Floats, t: Floats) -> Floats:
    a, b, c, d = X.T[:4, :, None]
    return (1 + c) * np.tanh((t - 0.2 - 0.3 * a - 0.3 * b * d) / 0.04)


def switch(X: Floats, t: Floats) -> Floats:
    """A jump between two regimes."""
    a, b, c, d = X.T[:4, :, None]
    return (a + 0.3 * b > 0.6) * t * (1 + c) + d * np.sin(5 * t)


def beats(X: Floats, t: Floats) -> Floats:
    """Ten inputs, each with its own frequency in time."""
    order = np.arange(1, 11)
    return (np.sin(order * 0.7 * X[:, :10] + order) / order) @ np.cos(np.outer(order, 3 * t))


def total_indices(curves: Callable[..., Floats], n_active: int, t: Floats) -> Floats:
    """(n_active, times) under uniform laws, by Jansen's formula on a Sobol' sequence."""
    A, B = np.split(qmc.Sobol(2 * n_active, seed=0).random(2**14), 2, axis=1)
    base = curves(A, t)
    moved = [curves(np.where(np.arange(n_active) == a, B, A), t) for a in range(n_active)]
    return np.array([np.mean((base - other) ** 2, axis=0) for other in moved]) / 2 / base.var(0)


def persistent_noise(shape: tuple[int, int], memory: float, rng: np.random.Generator) -> Floats:
    """Rows of unit variance, whose neighbouring values have the correlation `memory`."""
    noise = rng.standard_normal(shape)
    for k in range(1, shape[1]):
        noise[:, k] = memory * noise[:, k - 1] + np.sqrt(1 - memory**2) * noise[:, k]
    return noise


def citycovid(folder: Path) -> tuple[pd.DataFrame, pd.DataFrame]:
    X = pd.read_csv(folder / "citycovid/citycovid_parameters.csv", index_col=0)
    return X, pd.read_csv(folder / "citycovid/citycovid_results.csv", header=[0, 1], index_col=0)


def sicopolis(folder: Path) -> tuple[pd.DataFrame, pd.DataFrame]:
    Y = pd.read_csv(folder / "sicopolis/output.csv", index_col=0).T
    return pd.read_csv(folder / "sicopolis/design.csv"), Y


def metawards(folder: Path) -> tuple[pd.DataFrame, pd.Series]:
    table = pd.read_csv(folder / "metawards/results_E_I.csv.gz")
    return table[["beta[2]", "too_ill_to_move[2]", "progress[2]", "day"]], table["I"]


def whole_runs(X: pd.DataFrame, y: pd.Series) -> tuple[pd.DataFrame, Floats]:
    """metawards as one row a run, each held at its last value."""
    run = (X["day"].diff() <= 0).cumsum()
    table = y.set_axis([run, X["day"]]).unstack().ffill(axis=1)
    return X.drop(columns="day").groupby(run).first(), table.to_numpy()


def sir(folder: Path, part: str) -> tuple[Floats, Floats]:
    """Inputs, and (runs, times, outputs) values of I and R at times 10, 25 and 50."""
    table = pd.read_csv(folder / f"sir/{part}.csv").to_numpy()
    return table[:, :3], table[:, 3:].reshape(-1, 2, 3).swapaxes(1, 2)


def seir(X: Floats, t: Floats) -> Floats:
    """The infectious in a million for 300 days, from R0, two periods and the first cases."""
    r0, latent, infectious, first = (
        1.3 + 2.7 * X[:, 0],
        2 + 4 * X[:, 1],
        3 + 5 * X[:, 2],
        1 + 99 * X[:, 3],
    )

    def rates(_: float, flat: Floats) -> Floats:
        susceptible, exposed, ill = flat.reshape(3, -1)
        new = r0 / infectious * susceptible * ill / 1e6
        return np.concatenate([-new, new - exposed / latent, exposed / latent - ill / infectious])

    start = np.concatenate([1e6 - first, 0 * first, first])
    states = solve_ivp(rates, (0, 300), start, t_eval=300 * t, rtol=1e-8, atol=1e-10).y
    return states[2 * len(X) :].clip(0)


def chromatogram(X: Floats, t: Floats) -> Floats:
    """A skewed peak whose skew changes too."""
    a, b, c, d = X.T[:4, :, None]
    return (1 + c) * np.exp(
        -((np.log((t + 1e-9) / (0.15 + 0.4 * a + 0.2 * a * b)) / (0.1 + 0.1 * d)) ** 2) / 2
    )


def breakthrough(X: Floats, t: Floats) -> Floats:
    """A solute's front at the end of a column, over a background level."""
    a, b, c, d = X.T[:4, :, None]
    arrival = 0.2 / (0.3 + 0.7 * a)
    return 0.3 * d + (1 + c) * erfc((arrival - t) / np.sqrt((0.001 + 0.003 * b) * (t + 1e-9))) / 2


def ringing(X: Floats, t: Floats) -> Floats:
    """An oscillation of three to seven periods."""
    a, b, c, d = X.T[:4, :, None]
    return (1 + a) * np.exp(-(0.5 + b) * t) * np.sin((20 + 15 * c + 8 * c * d) * t)
