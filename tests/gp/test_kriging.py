"""The kernel, the likelihood and the posterior of the temporal components."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.linalg import block_diag, null_space
from scipy.special import expit, logit

from sklearn_anova_rkhs._core.kernels import STATIONARY_KERNELS, ProductKernel, gram
from sklearn_anova_rkhs._core.kriging import fit_kriging
from sklearn_anova_rkhs._core.likelihood import Block, Covariance, Likelihood
from sklearn_anova_rkhs._core.optimiser import newton_descent

from .curves import design, noisy_runs
from .textbook import SHAPES, Textbook, correlations

POINTS, TABLE = noisy_runs(20)
VALUES, NEW = TABLE[:, [0, 8]], design(6, seed=1)
WEIGHTS = np.linspace(0.5, 2, 20)
ONES = np.ones((20, 1))


def kernel(name="matern52"):
    lengths, shares, warps = np.array([[0.4, 0.9, 0.2], [0.9, 0.5, 0.1], [1.5, 0, -0.7]])
    return ProductKernel(name, np.arange(3), lengths, shares, warps, np.zeros(3, bool))


@pytest.mark.parametrize("name", STATIONARY_KERNELS)
def test_kernels_follow_their_formulas(name):
    far = 8 * NEW - 4
    assert_allclose(kernel(name)(POINTS, far), correlations(kernel(name), POINTS, far), atol=1e-14)
    u, v = POINTS[:, 0], NEW[:, 0]
    assert_allclose(gram(name, u, v, 0.3), SHAPES[name](np.abs(u[:, None] - v) / 0.3))


def textbook_matrix(covariance):
    return correlations(covariance.kernel, POINTS, POINTS) + np.diag(covariance.noise(WEIGHTS))


def textbook_loss(covariance):
    matrix, loss = textbook_matrix(covariance), 0
    for y in VALUES.T:
        fit = Textbook(matrix, ONES, y)
        loss += np.linalg.slogdet(matrix)[1] - np.log(fit.trend_covariance[0, 0])
        loss += 19 * np.log(fit.residual @ fit.inverse @ fit.residual)
    return loss / 2


def moved(name, step):
    start, (lengths, odds, warps) = kernel(name), step[:9].reshape(3, 3)
    lengths, shares = start.lengths * np.exp(lengths), expit(logit(start.shares) + odds)
    changed = replace(start, lengths=lengths, shares=shares, warps=start.warps + warps)
    return Covariance(changed, *(np.exp(step[9:]) * [0.01, 0.03]))


def differences(function, name):
    steps = 1e-5 * np.eye(11)
    return np.array([function(moved(name, h)) - function(moved(name, -h)) for h in steps]) / 2e-5


def likelihood(name, values):
    return Likelihood([Block.of(POINTS, values, WEIGHTS, np.arange(20))], moved(name, np.zeros(11)))


@pytest.mark.parametrize("name", STATIONARY_KERNELS)
def test_restricted_likelihood_and_its_gradient(name):
    found = likelihood(name, VALUES)
    assert_allclose(found.loss, textbook_loss(moved(name, np.zeros(11))))
    assert_allclose(
        found.derivatives(np.full(11, True))[0], differences(textbook_loss, name), atol=1e-5
    )


@pytest.mark.parametrize("name", STATIONARY_KERNELS)
def test_average_information_and_left_out_error(name):
    y, matrix = VALUES[:, 0], textbook_matrix(moved(name, np.zeros(11)))
    contrasts = null_space(ONES.T)
    precision = contrasts @ np.linalg.solve(contrasts.T @ matrix @ contrasts, contrasts.T)
    # The last variate is the variance's, which a Schur complement profiles out.
    variates = np.vstack([differences(textbook_matrix, name) @ precision @ y, y])
    whole = variates @ precision @ variates.T * 19 / (y @ precision @ y) / 2
    profiled = whole[:-1, :-1] - np.outer(whole[-1, :-1], whole[-1, :-1]) / whole[-1, -1]
    found = likelihood(name, y[:, None])
    assert_allclose(found.derivatives(np.full(11, True))[1], profiled, atol=1e-5)
    left_out = Textbook(matrix, ONES, y).leave_out(np.arange(20))[0]
    assert_allclose(found.left_out_error(), np.sum(left_out**2))


@pytest.mark.parametrize("name", STATIONARY_KERNELS)
def test_information_of_like_columns_is_never_negative(name):
    information = likelihood(name, VALUES[:, :1] + 0.1 * VALUES).derivatives(np.full(11, True))[1]
    assert np.linalg.eigvalsh(information)[0] > -1e-9


def test_newton_descent_finds_a_bounded_minimum():
    def objective(x):
        residuals = np.array([10 * (x[1] - x[0] ** 2), 1 - x[0], x[2] - 5])
        jacobian = block_diag([[-20 * x[0], 10], [-1, 0]], 1)
        return residuals @ residuals / 2, lambda: (residuals @ jacobian, jacobian.T @ jacobian)

    bounds = np.full(3, -2.0), np.full(3, 2.0)
    found, loss = newton_descent(objective, np.array([-1.2, 1, 0]), bounds, np.ones(3), 1e-9)
    assert_allclose([*found, loss], [1, 1, 2, 4.5], atol=1e-3)


@pytest.mark.parametrize("column", [0, 1])
def test_posterior_and_leave_one_out(column):
    fit = fit_kriging(kernel(), POINTS, 0.01 * WEIGHTS, VALUES, fixed_ratio=False)
    signal, noise = fit.signal[column], fit.noise[column] * WEIGHTS / WEIGHTS.mean()
    covariance = signal * correlations(kernel(), POINTS, POINTS) + np.diag(noise)
    dense = Textbook(covariance, ONES, VALUES[:, column])
    cross, prior = (signal * correlations(kernel(), NEW, other) for other in (POINTS, NEW))
    mean, covariance = dense.predict(cross, prior, ONES[:6])
    assert_allclose(fit.mean(NEW)[:, column], mean)
    assert_allclose(fit.variance(NEW)[:, column], covariance.diagonal())
    assert_allclose(fit.leave_one_out()[:, column], dense.leave_out(np.arange(20))[0])
    assert_allclose(fit.covariance(NEW, np.eye(2)[column]), covariance)
