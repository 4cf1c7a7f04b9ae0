"""The phase diagram by classical Runge–Kutta in float64, with fixed short steps.

It shares only its starts with `phase_diagram`. The tests and the benchmark both use it.
"""

import numpy as np

import mflib


def reference_shares(n, d, beta, times, *, trials, seed, step=0.16):
    """The share of close pairs at each time. A step ends on every one of the times."""
    x = mflib.uniform_sphere(trials * n, d, seed=seed).reshape(trials, n, d)
    if d > n:  # coordinates in an orthonormal basis of the span
        x = np.linalg.qr(x.transpose(0, 2, 1))[1].transpose(0, 2, 1).copy()

    def field(x):
        kernel = np.exp(x @ (beta * x).transpose(0, 2, 1))
        v = kernel @ x / (kernel @ np.ones((n, 1)))
        return v - np.einsum("tid,tid->ti", v, x)[..., None] * x

    shares = np.ones(len(times))
    for k, gap in enumerate(np.diff(times, prepend=0)):
        steps = int(np.ceil(gap / step))
        for _ in range(steps):
            h = gap / steps
            k1 = field(x)
            k2 = field(x + h / 2 * k1)
            k3 = field(x + h / 2 * k2)
            k4 = field(x + h * k3)
            x = x + h / 6 * (k1 + 2 * k2 + 2 * k3 + k4)
            x /= np.linalg.norm(x, axis=2, keepdims=True)
        cosines = x @ x.transpose(0, 2, 1)
        shares[k] = 1 - (cosines <= 0.999).sum() / (trials * n * (n - 1))
        x = x[cosines.min(axis=(1, 2)) <= 0.9999]  # one tight cluster stays so
        if not len(x):
            break
    return shares
