"""Predicts latency on one target from the measurements made so far. It screens; it never decides a fit."""

import numpy as np
from scipy.optimize import nnls

from search_spaces import Architecture, Shape

_KINDS = ("pointwise", "dense", "grouped", "grouped-unaligned")
# How strongly each weight is drawn to an equal share, in measurements. It matters only while there are few.
_SHRINKAGE = 0.1


def work(arch: Architecture, shape: Shape) -> np.ndarray:
    """FLOPs by kind of layer; values moved by pools, by SaE, by grouped layers and by the rest; weights; layers; 1."""
    moved_by = {"pool": 0, "sae": 1, "grouped-unaligned": 2}
    flops, moved, params, layers = dict.fromkeys(_KINDS, 0), [0, 0, 0, 0], 0, 0
    for layer in arch.layers(shape):
        flops[layer.kind if layer.kind in flops else "pointwise"] += layer.flops
        moved[moved_by.get(layer.kind, 3)] += layer.activations
        params += layer.params
        layers += 1
    return np.array([*flops.values(), *moved, params, layers, 1], dtype=float)


class LatencyPredictor:
    """A non-negative linear fit of time to `work`, for the least relative error."""

    def __init__(self) -> None:
        self._work_per_ms: list[np.ndarray] = []
        self._weights: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self._work_per_ms)

    def learn(self, work: np.ndarray, milliseconds: float) -> None:
        self._work_per_ms.append(work / milliseconds)
        self._weights = None

    def predict(self, work: np.ndarray) -> float:
        if self._weights is None:
            self._weights = self._fit()
        return float(work @ self._weights)

    def _fit(self) -> np.ndarray:
        rows = np.array(self._work_per_ms)
        scale = rows.mean(axis=0)
        seen = scale > 0
        rows, count = rows[:, seen] / scale[seen], int(seen.sum())
        prior = np.sqrt(_SHRINKAGE) * np.eye(count)
        shares, _ = nnls(np.vstack([rows, prior]), np.concatenate([np.ones(len(rows)), prior.sum(axis=1) / count]))
        weights = np.zeros(len(scale))
        weights[seen] = shares / scale[seen]
        return weights
