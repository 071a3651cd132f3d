"""Universal kriging with explicit inverses, as in any textbook."""

import numpy as np

SHAPES = {
    "gaussian": lambda r: np.exp(-(r**2) / 2),
    "matern12": lambda r: np.exp(-r),
    "matern32": lambda r: (1 + 3**0.5 * r) * np.exp(-(3**0.5) * r),
    "matern52": lambda r: (1 + 5**0.5 * r + 5 * r**2 / 3) * np.exp(-(5**0.5) * r),
}


def correlations(kernel, U, V):
    matrix = np.ones((len(U), len(V)))
    factors = zip(kernel.inputs, kernel.lengths, kernel.shares, kernel.warps, strict=True)
    for a, length, share, warp in factors:
        u, v = (np.expm1(warp * (W[:, a] - 0.5)) / warp if warp else W[:, a] for W in (U, V))
        matrix *= 1 - share + share * SHAPES[kernel.name](np.abs(u[:, None] - v) / length)
    return matrix


class Textbook:
    def __init__(self, covariance, basis, y):
        self.covariance, self.basis, self.y = covariance, basis, y
        self.inverse = np.linalg.inv(covariance)
        self.trend_covariance = np.linalg.inv(basis.T @ self.inverse @ basis)
        self.trend = self.trend_covariance @ basis.T @ self.inverse @ y
        self.residual = y - basis @ self.trend
        misfit = self.residual @ self.inverse @ self.residual
        self.loss = (misfit + np.linalg.slogdet(2 * np.pi * covariance)[1]) / 2

    def predict(self, cross, prior, basis):
        """The mean and the covariance."""
        gap = basis - cross @ self.inverse @ self.basis
        return (
            basis @ self.trend + cross @ self.inverse @ self.residual,
            prior - cross @ self.inverse @ cross.T + gap @ self.trend_covariance @ gap.T,
        )

    def leave_out(self, groups):
        """Errors and their variances, by refitting without each group."""
        errors, variances = np.empty((2, len(self.y)))
        for out in (groups == group for group in np.unique(groups)):
            rest = Textbook(self.covariance[~out][:, ~out], self.basis[~out], self.y[~out])
            rows = self.covariance[out]
            mean, covariance = rest.predict(rows[:, ~out], rows[:, out], self.basis[out])
            errors[out], variances[out] = self.y[out] - mean, covariance.diagonal()
        return errors, variances
