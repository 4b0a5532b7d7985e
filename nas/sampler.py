"""An Optuna sampler for searches in which cost is cheap to know and accuracy is not.

It models accuracy alone, with a Gaussian process. Of a large pool of affordable settings, it proposes the one that is
expected to add most area under the accuracy-against-cost front.
"""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from optuna import Study
from optuna.distributions import BaseDistribution, CategoricalDistribution
from optuna.samplers import BaseSampler, RandomSampler
from optuna.search_space import intersection_search_space
from optuna.study import StudyDirection
from optuna.trial import FrozenTrial, TrialState
from scipy.special import ndtr

from nas.surrogate import Surrogate

Params = dict[str, Any]

MOST_OBSERVATIONS = 300
# The area is counted this far past the dearest affordable cost, as a share of the range of costs.
# That last stretch belongs to the best model alone, which is the one that most users ship.
BEYOND_LIMIT = 0.5


class FrontGainSampler(BaseSampler):
    """The study's first objective is the score to model. Further objectives are ignored.

    `cost` gives the known, positive cost of some parameters, or None if they must not be proposed.
    `search_space` lets it screen from the first trial; without it, the first trial is drawn blindly.
    """

    def __init__(
        self,
        cost: Callable[[Params], float | None],
        search_space: Mapping[str, BaseDistribution] | None = None,
        *,
        startup_trials: int = 5,
        pool_size: int = 600,
        seed: int | None = None,
    ) -> None:
        self._cost, self._search_space = cost, search_space
        self._startup_trials, self._pool_size = startup_trials, pool_size
        self._random = np.random.default_rng(seed)
        self._independent = RandomSampler(seed)

    def infer_relative_search_space(self, study: Study, trial: FrozenTrial) -> dict[str, BaseDistribution]:
        space = self._search_space or intersection_search_space(study.get_trials(deepcopy=False), include_pruned=True)
        return {name: distribution for name, distribution in space.items() if not distribution.single()}

    def sample_independent(
        self, study: Study, trial: FrozenTrial, param_name: str, param_distribution: BaseDistribution
    ) -> Any:
        return self._independent.sample_independent(study, trial, param_name, param_distribution)

    def sample_relative(self, study: Study, trial: FrozenTrial, search_space: dict[str, BaseDistribution]) -> Params:
        if not search_space:
            return {}
        trials = [t for t in study.get_trials(deepcopy=False) if search_space.keys() <= t.params.keys()]
        coder = _Coder(search_space, fixed=trials[-1].params if trials else {})
        sign = 1 if study.directions[0] == StudyDirection.MAXIMIZE else -1
        scored = [t for t in trials if t.state == TrialState.COMPLETE and np.isfinite(t.values[0])]
        scored = [t for t in scored if all(value <= 0 for value in t.constraints.values())]
        known, costs, scores = self._affordable(coder, self._most_telling(scored, sign), sign)
        parents = known[_on_front(costs, scores)] if len(known) >= self._startup_trials else known[:0]
        pool, pool_costs = self._pool(coder, parents, taken={coder.key(t.params) for t in trials})
        if not len(pool):
            return {}
        if not len(parents):
            return coder.decode(pool[0])

        running, running_costs, _ = self._affordable(coder, [t for t in trials if t.state == TrialState.RUNNING], sign)
        surrogate = Surrogate(coder.features(known), np.log(costs), scores)
        # Trials that still run are assumed to score as predicted, so that nothing like them looks new.
        surrogate.expect(coder.features(running), np.log(running_costs))
        costs = np.concatenate([costs, running_costs])
        levels, _ = surrogate.predict(coder.features(np.vstack([known, running])), np.log(costs))
        mean, deviation = surrogate.predict(coder.features(pool), np.log(pool_costs))
        return coder.decode(pool[np.argmax(expected_gain(mean, deviation, pool_costs, levels, costs))])

    def _most_telling(self, scored: list[FrozenTrial], sign: int) -> list[FrozenTrial]:
        """Bounds the work in a long study: the trials that were best when they ended, then the latest."""
        if len(scored) <= MOST_OBSERVATIONS:
            return scored
        scores = np.array([sign * trial.values[0] for trial in scored])
        # A second objective is taken for the cost here, which saves asking for every trial's.
        leaders = _on_front(np.array([trial.values[-1] for trial in scored]), scores)
        chosen = dict.fromkeys([*leaders[::-1], *np.argsort(-scores)[:50], *range(len(scored) - 1, -1, -1)])
        return [scored[index] for index in list(chosen)[:MOST_OBSERVATIONS]]

    def _affordable(self, coder: "_Coder", trials: Sequence[FrozenTrial], sign: int) -> tuple[np.ndarray, ...]:
        """The encoded parameters, costs and scores of the trials that have a cost."""
        priced = [(trial, cost) for trial in trials if (cost := self._cost(trial.params))]
        rows = np.array([coder.key(trial.params) for trial, _ in priced]).reshape(len(priced), len(coder.names))
        scores = [sign * trial.values[0] if trial.values else 0 for trial, _ in priced]
        return rows, np.array([cost for _, cost in priced], dtype=float), np.array(scores, dtype=float)

    def _pool(self, coder: "_Coder", parents: np.ndarray, taken: set[tuple[float, ...]]) -> tuple[np.ndarray, ...]:
        """New affordable settings: random ones, and variations on the front with about two changes each."""
        rows = coder.sample(self._random, self._pool_size)
        if len(parents):
            varied = rows[self._pool_size // 3 :]
            kept = self._random.random(varied.shape) > 3 / max(4, len(coder.names))
            varied[kept] = parents[self._random.integers(len(parents), size=len(varied))][kept]
        fresh = [row for row in dict.fromkeys(map(tuple, rows.tolist())) if row not in taken]
        priced = [(row, cost) for row in fresh if (cost := self._cost(coder.decode(row)))]
        return np.array([row for row, _ in priced]), np.array([cost for _, cost in priced], dtype=float)


def _on_front(costs: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """The positions of the undominated points, cheapest first."""
    order = np.lexsort((-scores, costs))
    best_before = np.concatenate([[-np.inf], np.maximum.accumulate(scores[order])])[:-1]
    return order[scores[order] > best_before]


def expected_gain(
    mean: np.ndarray, deviation: np.ndarray, cost: np.ndarray, known_scores: np.ndarray, known_costs: np.ndarray
) -> np.ndarray:
    """The area that each candidate is expected to add under the front.

    The front is a staircase. A candidate adds its expected improvement over each step, times the step's width beyond
    its own cost.
    """
    front = _on_front(known_costs, known_scores)
    cheapest, dearest = min(cost.min(), known_costs.min()), max(cost.max(), known_costs.max())
    edges = np.concatenate([[cheapest], known_costs[front], [dearest + BEYOND_LIMIT * (dearest - cheapest) + 1e-12]])
    levels = np.concatenate([[known_scores.min() - known_scores.std()], known_scores[front]])
    widths = (edges[1:] - np.maximum(edges[:-1], cost[:, None])).clip(0)
    z = (mean[:, None] - levels) / deviation[:, None]
    improvement = deviation[:, None] * (z * ndtr(z) + np.exp(-z * z / 2) / np.sqrt(2 * np.pi))
    return (widths * improvement).sum(axis=1)


class _Coder:
    """Parameters as rows of Optuna's internal numbers, and those as the surrogate's features."""

    def __init__(self, space: dict[str, BaseDistribution], fixed: Params) -> None:
        self._space: dict[str, Any] = space
        self._fixed = fixed
        self.names = list(space)

    def key(self, params: Params) -> tuple[float, ...]:
        return tuple(float(distribution.to_internal_repr(params[name])) for name, distribution in self._space.items())

    def decode(self, row: Any) -> Params:
        pairs = zip(self._space.items(), row, strict=True)
        return self._fixed | {
            name: distribution.to_external_repr(float(value)) for (name, distribution), value in pairs
        }

    def sample(self, random: np.random.Generator, count: int) -> np.ndarray:
        columns: list[np.ndarray] = []
        for d in self._space.values():
            if isinstance(d, CategoricalDistribution):
                columns.append(random.integers(len(d.choices), size=count))
            elif d.log:
                values = np.exp(random.uniform(np.log(d.low), np.log(d.high), count))
                columns.append((values.round() if d.step else values).clip(d.low, d.high))
            elif d.step:
                columns.append(d.low + d.step * random.integers(round((d.high - d.low) / d.step) + 1, size=count))
            else:
                columns.append(random.uniform(d.low, d.high, count))
        return np.column_stack(columns).astype(float)

    def features(self, rows: np.ndarray) -> np.ndarray:
        """Scaled so that the two ends of a range, like any two categories, are 1 apart."""
        columns = []
        for values, d in zip(rows.T, self._space.values(), strict=True):
            if isinstance(d, CategoricalDistribution):
                columns += [(values == index) / np.sqrt(2) for index in range(len(d.choices))]
            else:
                scale = np.log if d.log else np.asarray
                columns.append((scale(values) - scale(d.low)) / (scale(d.high) - scale(d.low)))
        return np.column_stack(columns)
