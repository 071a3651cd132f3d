"""The kernel, the likelihood and the posterior of the temporal components."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose

from sklearn_anova_rkhs._core.kernel_search import Covariance, KernelTargets, restricted_loss
from sklearn_anova_rkhs._core.kernels import STATIONARY_KERNELS, ProductKernel, gram
from sklearn_anova_rkhs._core.kriging import fit_kriging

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


def textbook_loss(covariance):
    matrix = correlations(covariance.kernel, POINTS, POINTS) + np.diag(covariance.noise(WEIGHTS))
    loss = 0
    for y in VALUES.T:
        fit = Textbook(matrix, ONES, y)
        loss += np.linalg.slogdet(matrix)[1] - np.log(fit.trend_covariance[0, 0])
        loss += 19 * np.log(fit.residual @ fit.inverse @ fit.residual)
    return loss / 2


@pytest.mark.parametrize("name", STATIONARY_KERNELS)
def test_restricted_likelihood_and_its_gradient(name):
    start = kernel(name)

    def moved(step):
        lengths, shares, warps = step[:9].reshape(3, 3)
        lengths, shares = start.lengths * np.exp(lengths), start.shares + shares
        changed = replace(start, lengths=lengths, shares=shares, warps=start.warps + warps)
        return Covariance(changed, *(np.exp(step[9:]) * [0.01, 0.03]))

    columns = KernelTargets(POINTS, VALUES, WEIGHTS, None, True, np.zeros(3, bool))
    loss, by_kernel, by_noise = restricted_loss(columns, [np.arange(20)], moved(np.zeros(11)))
    assert_allclose(loss, textbook_loss(moved(np.zeros(11))))
    gradients = [textbook_loss(moved(h)) - textbook_loss(moved(-h)) for h in 1e-5 * np.eye(11)]
    assert_allclose(np.append(by_kernel, by_noise), np.array(gradients) / 2e-5, atol=1e-5)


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
