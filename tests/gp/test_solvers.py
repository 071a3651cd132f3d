"""The separable model's three solvers, against a dense computation and scikit-learn."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from sklearn.exceptions import ConvergenceWarning
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import RBF, ConstantKernel, WhiteKernel

from sklearn_anova_rkhs import SpaceTimeGPRegressor
from sklearn_anova_rkhs._core.kernels import ProductKernel
from sklearn_anova_rkhs.gp._separable.dense import DenseSolver
from sklearn_anova_rkhs.gp._separable.kronecker import IterativeSolver, KroneckerSolver
from sklearn_anova_rkhs.gp._separable.likelihood import SeparableData, loss_and_gradient
from sklearn_anova_rkhs.gp._separable.surface import Hyperparameters, Trend

from .curves import PAPER, TIMES, curves, design, noisy_runs, to_long
from .textbook import Textbook, correlations

NEW, NEW_TIMES = design(4, seed=1), np.array([[0.0], [0.31], [0.77]])
TRENDS = {"constant": TIMES[:1], "splines": np.linspace(0, 1, 5), "free": TIMES}
EXACT = [(KroneckerSolver, "grid"), (DenseSolver, "grid"), (DenseSolver, "both")]


def parameters(logs=(0,) * 7):
    *lengths, time_length, variance, mu, noise = np.exp(logs) * [0.5, 0.8, 2, 0.3, 1.5, 0.02, 1]
    kernel = ProductKernel.plain("matern52", np.arange(3), np.array(lengths))
    time_kernel = ProductKernel.plain("matern32", np.arange(1), np.array([time_length]))
    return Hyperparameters(kernel, time_kernel, variance, mu, noise)


def make_table(case, trend):
    (X, Y), rng = noisy_runs(15), np.random.default_rng(2)
    noise = 0.01 * np.outer(np.linspace(1, 3, 15), 1 + TIMES)
    if case in ("noise", "both"):
        noise = noise * rng.chisquare(14, Y.shape) / 14
    seen = rng.random(Y.shape) > (0.1 if case in ("missing", "both") else 0)
    return SeparableData(X, TIMES[:, None], Y * seen, seen, noise, Trend.through(TRENDS[trend]))


def textbook(table, p):
    """The fit, and its means and variances at the new cells."""
    seen, in_time = table.seen.ravel(), correlations(p.time_kernel, table.times, table.times)
    in_inputs = correlations(p.kernel, table.points, table.points) + p.mu * np.eye(15)
    covariance = p.variance * np.kron(in_inputs, in_time) + np.diag(p.noise * table.noise.ravel())
    basis = np.tile(table.trend(TIMES), (15, 1))
    fit = Textbook(covariance[seen][:, seen], basis[seen], table.values[table.seen])
    cross = p.variance * np.kron(
        correlations(p.kernel, NEW, table.points),
        correlations(p.time_kernel, NEW_TIMES, table.times),
    )
    new_basis = np.tile(table.trend(NEW_TIMES[:, 0]), (4, 1))
    mean, covariance = fit.predict(cross[:, seen], p.variance * np.eye(12), new_basis)
    return fit, mean, covariance.diagonal()


def solved(kind, table, p):
    solver = kind(table.system(p))
    cross_x = p.variance * p.kernel(NEW, table.points)
    cross_t, basis = p.time_kernel(NEW_TIMES, table.times), table.trend(NEW_TIMES[:, 0])
    mean = cross_x @ solver.weights @ cross_t.T + basis @ solver.trend
    return solver, mean.ravel(), p.variance - solver.explained(cross_x, cross_t, basis).ravel()


@pytest.mark.parametrize("trend", TRENDS)
@pytest.mark.parametrize(("kind", "case"), EXACT)
def test_exact_solvers_match_the_textbook(kind, case, trend):
    table = make_table(case, trend)
    solver, *found = solved(kind, table, parameters())
    fit, *expected = textbook(table, parameters())
    assert_allclose(solver.loss, fit.loss)
    assert_allclose(found, expected, rtol=1e-6)
    left_out = solver.leave_one_out()[table.seen]
    assert_allclose(left_out, fit.leave_out(np.nonzero(table.seen)[0])[0], atol=1e-7)


@pytest.mark.parametrize(("kind", "case"), EXACT)
def test_gradient_matches_differences_of_the_textbook_likelihood(kind, case):
    table = make_table(case, "splines")
    gradients = [
        (textbook(table, parameters(h))[0].loss - textbook(table, parameters(-h))[0].loss) / 2e-5
        for h in 1e-5 * np.eye(7)
    ]
    assert_allclose(loss_and_gradient(table, parameters(), kind)[1], gradients, atol=1e-5)


@pytest.mark.parametrize("trend", TRENDS)
@pytest.mark.parametrize("case", ["missing", "noise", "both"])
def test_iterative_mean_is_exact_and_the_rest_is_close(case, trend):
    table = make_table(case, trend)
    solver, mean, variance = solved(IterativeSolver, table, parameters())
    fit, expected_mean, expected_variance = textbook(table, parameters())
    assert_allclose(mean, expected_mean, atol=1e-6)
    assert_allclose(np.sqrt(variance), np.sqrt(expected_variance), rtol=0.1)
    errors = solver.leave_one_out()[table.seen]
    expected_errors, _ = fit.leave_out(np.nonzero(table.seen)[0])
    assert np.std(errors - expected_errors) < 0.1 * np.std(expected_errors)


def test_the_data_choose_the_solver():
    def chosen(X, Y, **options):
        model = SpaceTimeGPRegressor(kernel="matern52", time_kernel="matern52", **options)
        return type(model.fit(X, Y).outputs_[0].surface.solver)

    X, Y = noisy_runs(140)
    assert chosen(X, Y) is KroneckerSolver
    assert chosen(*noisy_runs(140, replicates=3), noise="sample") is IterativeSolver
    Y[3, 4] = np.nan
    assert chosen(X, Y) is IterativeSolver
    assert chosen(X[:10], Y[:10]) is DenseSolver


def test_running_out_of_steps_is_reported(monkeypatch):
    monkeypatch.setattr("sklearn_anova_rkhs.gp._separable.kronecker._MOST_STEPS", 1)
    with pytest.warns(ConvergenceWarning, match="ran out of steps"):
        SpaceTimeGPRegressor(**PAPER).fit(*noisy_runs(140, replicates=3))


def test_white_noise_model_is_scikit_learns():
    X, Y = noisy_runs(20)
    X = (X[:, :2] - X[:, :2].min(axis=0)) / np.ptp(X[:, :2], axis=0)
    model = SpaceTimeGPRegressor(**PAPER | {"noise": "white"}, times=TIMES).fit(X, Y)
    surface = model.outputs_[0].surface
    p, scale = surface.parameters, surface.scale[0]
    lengths = np.append(p.kernel.lengths, p.time_kernel.lengths)
    kernel = ConstantKernel(p.variance * scale**2) * RBF(lengths) + WhiteKernel(p.noise * scale**2)
    cells, y = to_long(X, Y)
    level = surface.offset[0] + scale * surface.solver.trend[0]
    centred = GaussianProcessRegressor(kernel, optimizer=None).fit(cells, y - level)
    likelihood, gradient = centred.log_marginal_likelihood(kernel.theta, eval_gradient=True)
    assert_allclose(-surface.solver.loss - y.size * np.log(scale), likelihood, rtol=1e-6)
    assert np.abs(gradient).max() < 0.1

    # A constant of very large variance is a trend by generalised least squares.
    vague = GaussianProcessRegressor(kernel + ConstantKernel(1e6), optimizer=None).fit(cells, y)
    new, _ = to_long(NEW[:, :2], np.zeros((4, 3)), NEW_TIMES[:, 0])
    own, times = model.outputs_[0], NEW_TIMES[:, 0]
    found = (
        model.predict(NEW[:, :2], times=times),
        np.sqrt(own.variance(NEW[:, :2], times) + own.noise(times)),
    )
    assert_allclose(np.reshape(found, (2, -1)), vague.predict(new, return_std=True), atol=1e-4)


def test_the_papers_model_is_stochastic_kriging_of_the_replicate_means():
    X, Y = noisy_runs(15, replicates=6, noise=0.2)
    model = SpaceTimeGPRegressor(**PAPER, times=TIMES).fit(X, Y)
    surface, runs = model.outputs_[0].surface, Y.reshape(15, 6, -1)
    p = replace(surface.parameters, variance=surface.parameters.variance * surface.scale[0] ** 2)

    def covariance(A, B):
        inputs = correlations(p.kernel, model.inputs_.to_unit(A), model.inputs_.to_unit(B))
        return p.variance * np.kron(inputs, correlations(p.time_kernel, *[TIMES[:, None]] * 2))

    noise = np.diag(runs.var(axis=1, ddof=1).ravel() / 6)
    fit = Textbook(covariance(X[::6], X[::6]) + noise, np.ones((180, 1)), runs.mean(1).ravel())
    mean, joint = fit.predict(covariance(NEW, X[::6]), covariance(NEW, NEW), np.ones((48, 1)))
    found = np.reshape(
        [model.predict(NEW), np.sqrt(model.outputs_[0].variance(NEW, TIMES))], (2, -1)
    )
    assert_allclose(found, [mean, np.sqrt(joint.diagonal())], atol=1e-6)
    assert_allclose(mean, curves(NEW).ravel(), atol=0.3)
    errors, _ = fit.leave_out(np.repeat(np.arange(15), 12))
    assert_allclose(
        model.outputs_[0].error ** 2, np.mean(errors.reshape(15, 12) ** 2, axis=0), atol=1e-6
    )
