"""Expectation maximisation, written out from the textbook."""

import numpy as np
from scipy.special import logsumexp, softmax
from scipy.stats import multivariate_normal


def climb(maximise, allowed, weights, n_steps):
    """The last log p(x, class), and each step's likelihood."""
    memberships, likelihoods = allowed * (allowed.sum(axis=1, keepdims=True) == 1), []
    for _ in range(n_steps):
        log_joint, log_prior = maximise(memberships * weights[:, None])
        masked = np.where(allowed, log_joint, -np.inf)
        memberships = softmax(masked, axis=1)
        likelihoods.append(log_prior + weights @ logsumexp(masked, axis=1))
    return log_joint, likelihoods


def words(X, prior, length, smoothing):
    X = length * X / X.sum(axis=1, keepdims=True)
    imagined = smoothing * len(prior) * np.outer(prior, X.mean(axis=0))

    def maximise(R):
        counts = R.T @ X + imagined
        logs = np.log(counts / counts.sum(axis=1, keepdims=True))
        return X @ logs.T + np.log(prior), np.sum(imagined * logs)

    return maximise


def gaussians(X, prior, shape, shrinkage):
    Z = (X - X.mean(axis=0)) / X.var(axis=0).mean() ** 0.5
    identity = np.eye(Z.shape[1])

    def maximise(R):
        means = [np.average(Z, axis=0, weights=r) for r in R.T]
        parts = [(r.sum() * np.cov(Z.T, aweights=r, bias=True), r.sum()) for r in R.T]
        parts = [tuple(map(sum, zip(*parts, strict=True)))] if shape == "tied" else parts
        Sigmas = [(S + shrinkage * identity) / (size + shrinkage) for S, size in parts]
        if shape == "diag":
            Sigmas = [identity * S for S in Sigmas]
        if shape == "spherical":
            Sigmas = [identity * S.diagonal().mean() for S in Sigmas]
        logs = [
            multivariate_normal.logpdf(Z, m, Sigmas[c % len(Sigmas)]) for c, m in enumerate(means)
        ]
        penalty = sum(np.linalg.slogdet(S)[1] + np.linalg.inv(S).trace() for S in Sigmas)
        return np.transpose(logs) + np.log(prior), -shrinkage * penalty / 2

    return maximise
