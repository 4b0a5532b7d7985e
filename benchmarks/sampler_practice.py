"""Made-up problems to develop the `gain` sampler on, so that NAS-Bench-Macro stays a fair test.

python benchmarks/sampler_practice.py
"""

import itertools
from dataclasses import dataclass

import moocore
import numpy as np
import optuna
from common import print_markdown
from optuna.distributions import CategoricalDistribution, IntDistribution

from nas.sampler import FrontGainSampler

PROBLEMS, CHECKPOINTS = 36, (15, 25, 50)
SHAPES = ((7, 4), (6, 5), (10, 3))


@dataclass
class Problem:
    """Each choice in each slot costs something and adds some capacity. The error is a power law of the capacity."""

    space: dict
    costs: np.ndarray
    scores: np.ndarray
    budget: float
    noise: float

    @classmethod
    def made_up(cls, seed: int) -> "Problem":
        random, (slots, choices) = np.random.default_rng(seed), SHAPES[seed % len(SHAPES)]
        points = np.array(list(itertools.product(range(choices), repeat=slots)))
        prices = np.sort(random.lognormal(0, 0.8, (slots, choices))) * random.lognormal(0, 0.4, (slots, 1))
        worth = prices**0.6 * random.lognormal(0, 0.4, (slots, 1)) * random.lognormal(0, 0.2, (slots, choices))
        costs, parts = prices[range(slots), points].sum(1), worth[range(slots), points]
        capacity = parts.sum(1) * (parts[:, :2].sum(1) * parts[:, -2:].sum(1)) ** random.uniform(0, 0.3)
        errors = (capacity / np.median(capacity)) ** -random.uniform(0.5, 2.5) * random.lognormal(0, 0.02, len(costs))
        kind = IntDistribution(0, choices - 1) if seed % 2 else CategoricalDistribution(range(choices))
        budget, shape = np.quantile(costs, random.uniform(0.05, 0.7)), (choices,) * slots
        space = {f"slot{slot}": kind for slot in range(slots)}
        return cls(
            space, costs.reshape(shape), -errors.reshape(shape), budget, random.uniform(0.02, 0.2) * errors.std()
        )

    def search(self, seed: int) -> list[tuple[int, ...]]:
        def cost(params: dict) -> float | None:
            return price if (price := self.costs[tuple(map(params.get, self.space))]) <= self.budget else None

        study = optuna.create_study(direction="maximize", sampler=FrontGainSampler(cost, self.space, seed=seed))
        random = np.random.default_rng(seed)
        for _ in range(CHECKPOINTS[-1]):
            trial = study.ask(self.space)
            study.tell(trial, self.scores[tuple(trial.params.values())] + random.normal(0, self.noise))
        self.chosen = tuple(study.best_params.values())
        return [tuple(trial.params.values()) for trial in study.trials]

    def share_of_front(self, points: list[tuple[int, ...]]) -> float:
        """Of the area above the score that 99 in 100 affordable settings reach."""
        everything, fits = np.stack([-self.scores, self.costs], axis=-1), self.costs <= self.budget
        corner = [-np.quantile(self.scores[fits], 0.01), self.budget]
        found = moocore.hypervolume([everything[point] for point in points], ref=corner)
        return found / moocore.hypervolume(everything[fits], ref=corner)


def main() -> None:
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    results = []
    for seed in range(PROBLEMS):
        problem = Problem.made_up(seed)
        points, affordable = problem.search(seed), problem.scores[problem.costs <= problem.budget]
        gap = (affordable.max() - problem.scores[problem.chosen]) / affordable.std()
        results.append([*(problem.share_of_front(points[:count]) for count in CHECKPOINTS), gap])
    *shares, gap = np.mean(results, axis=0)
    headers = (*(f"after {count}" for count in CHECKPOINTS), "best model's gap, standard deviations")
    print_markdown(headers, [(*(f"{share:.1%}" for share in shares), f"{gap:.3f}")])


if __name__ == "__main__":
    main()
