"""Replays finished studies, to see what stopping trials that cannot reach the front would have saved and lost.

python benchmarks/early_stopping.py DATABASE...

A trial's final score is predicted from its loss so far, by a line through the trials that finished before it. It is
stopped if that score, plus a margin, is below the front at its own cost. The oracle knows the final score.
"""

import itertools
import sys
from typing import NamedTuple

import numpy as np
from common import print_markdown

from nas.storage import Store

LEAST_HISTORY = 8
SHARES, MARGINS = (0.25, 0.5, 0.75), (2, 3)


class Trial(NamedTuple):
    cost: float
    accuracy: float
    seconds: float
    losses: list[float]

    def loss_after(self, share: float) -> float:
        return self.losses[round(share * len(self.losses)) - 1]


def finished_trials(database: str) -> list[Trial]:
    with Store(database) as store:
        study = store.study()
        complete = [c for c in store.candidates(study) if c.is_trial and c.status == "complete"]
        pairs = [(c, store.training(c.training)) for c in sorted(complete, key=lambda c: c.elapsed)]
    axis = study.settings.budgets.axis
    return [Trial(c.cost(axis), c.accuracy, t.seconds, [point["loss"] for point in t.curve]) for c, t in pairs]


def best_within(cost: float, trials: list[Trial]) -> float:
    return max((trial.accuracy for trial in trials if trial.cost <= cost), default=0)


def highest_likely(trial: Trial, history: list[Trial], share: float, margin: float) -> float:
    losses, scores = np.array([(other.loss_after(share), other.accuracy) for other in history]).T
    line = np.polynomial.Polynomial.fit(losses, scores, 1)
    return line(trial.loss_after(share)) + margin * np.std(scores - line(losses), ddof=2)


def stopped(trials: list[Trial], share: float, margin: float | None) -> list[Trial]:
    """A `margin`, in standard deviations, of None is the oracle."""
    finished, ended = trials[:LEAST_HISTORY], []
    for trial in trials[LEAST_HISTORY:]:
        hope = trial.accuracy if margin is None else highest_likely(trial, finished, share, margin)
        (ended if hope < best_within(trial.cost, finished) else finished).append(trial)
    return ended


def main() -> None:
    studies, rows = list(map(finished_trials, sys.argv[1:])), []
    everything = list(itertools.chain(*studies))
    front = [trial for trials in studies for trial in trials if trial.accuracy == best_within(trial.cost, trials)]
    for share, margin in itertools.product(SHARES, (*MARGINS, None)):
        ended = [trial for trials in studies for trial in stopped(trials, share, margin)]
        saved = (1 - share) * sum(trial.seconds for trial in ended) / sum(trial.seconds for trial in everything)
        lost = sum(trial in front for trial in ended)
        counts = f"{len(ended)} of {len(everything)}", f"{saved:.0%}", f"{lost} of {len(front)}"
        rows.append((f"{share:.0%}", "the oracle" if margin is None else f"{margin} sd", *counts))
    print_markdown(("judged after", "margin", "stopped", "time saved", "front models lost"), rows)


if __name__ == "__main__":
    main()
