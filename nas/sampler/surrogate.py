"""A Gaussian process that predicts a score from a network's settings and its cost."""

import numpy as np
from scipy.linalg import cho_factor, cho_solve, solve_triangular
from scipy.optimize import minimize
from scipy.spatial.distance import cdist

# Typical shares of the scores' variance: a smooth trend in cost, additive effects, interactions, and noise.
_PRIOR_SHARES = np.array([1.0, 0.3, 0.1, 0.03])
_PRIOR_LOG_DEVIATION = 1.5
_FIT_ON_AT_MOST = 120


class Surrogate:
    def __init__(self, features: np.ndarray, log_costs: np.ndarray, scores: np.ndarray) -> None:
        # One network that failed to learn should not flatten the differences between all the others.
        low, high = np.percentile(scores, [25, 75])
        scores = scores.clip(low - 3 * (high - low)) if high > low else scores
        self._offset, self._scale = scores.mean(), scores.std() or 1.0
        self._cost_offset, self._cost_scale = log_costs.mean(), max(log_costs.std(), 0.05)
        self._centre = features.mean(axis=0)
        self._spread = max(features.var(axis=0).sum(), 0.1)
        self._inputs, self._targets = self._encode(features, log_costs), (scores - self._offset) / self._scale
        self._shares = self._fit_shares()
        self._factorise()

    def expect(self, features: np.ndarray, log_costs: np.ndarray) -> None:
        """Adds points at their predicted scores, which narrows the uncertainty near them."""
        if len(features):
            predicted = (self.predict(features, log_costs)[0] - self._offset) / self._scale
            self._inputs = np.vstack([self._inputs, self._encode(features, log_costs)])
            self._targets = np.concatenate([self._targets, predicted])
            self._factorise()

    def predict(self, features: np.ndarray, log_costs: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The mean and the standard deviation of the noise-free score."""
        inputs = self._encode(features, log_costs)
        cross = np.tensordot(self._shares[:3], _kernels(inputs, self._inputs), 1)
        prior = self._shares[:3] @ [2 + inputs[:, 0] ** 2 / 2, (inputs[:, 1:] ** 2).sum(axis=1), np.ones(len(inputs))]
        explained = (solve_triangular(self._factor, cross.T, lower=True) ** 2).sum(axis=0)
        return self._offset + self._scale * cross @ self._alpha, self._scale * np.sqrt((prior - explained).clip(1e-9))

    def _encode(self, features: np.ndarray, log_costs: np.ndarray) -> np.ndarray:
        cost = (log_costs - self._cost_offset) / self._cost_scale
        return np.column_stack([cost, (features - self._centre) / np.sqrt(self._spread)])

    def _factorise(self) -> None:
        covariance = np.tensordot(self._shares, _with_noise(self._inputs), 1)
        self._factor = np.linalg.cholesky(covariance)
        self._alpha = cho_solve((self._factor, True), self._targets)

    def _fit_shares(self) -> np.ndarray:
        """The most probable variance of each kernel."""
        chosen = np.linspace(0, len(self._inputs) - 1, min(len(self._inputs), _FIT_ON_AT_MOST)).astype(int)
        kernels, targets, prior = _with_noise(self._inputs[chosen]), self._targets[chosen], np.log(_PRIOR_SHARES)

        def surprise(log_shares: np.ndarray) -> tuple[float, np.ndarray]:
            factor = cho_factor(np.tensordot(np.exp(log_shares), kernels, 1), lower=True)
            inverse = cho_solve(factor, np.eye(len(targets)))
            alpha, distance = inverse @ targets, (log_shares - prior) / _PRIOR_LOG_DEVIATION
            value = (targets @ alpha + distance @ distance) / 2 + np.log(np.diag(factor[0])).sum()
            slopes = np.exp(log_shares) * np.tensordot(kernels, inverse - np.outer(alpha, alpha), 2) / 2
            return value, slopes + distance / _PRIOR_LOG_DEVIATION

        fit = minimize(surprise, prior, jac=True, method="L-BFGS-B", bounds=[(-9, 3)] * 4, options={"maxiter": 20})
        return np.exp(fit.x)


def _kernels(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """The trend, additive and interaction kernels. Column 0 is the cost."""
    gaps = left[:, :1] - right[:, 0]
    trend = 1 + left[:, :1] * right[:, 0] / 2 + np.exp(-(gaps**2) / 8)
    return np.stack([trend, left[:, 1:] @ right[:, 1:].T, np.exp(-cdist(left[:, 1:], right[:, 1:], "sqeuclidean"))])


def _with_noise(inputs: np.ndarray) -> np.ndarray:
    return np.concatenate([_kernels(inputs, inputs), np.eye(len(inputs))[None]])
