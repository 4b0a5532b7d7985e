"""What can be said about a candidate's cost before it is measured."""

import math
import statistics
from functools import lru_cache

from nas.budget import Budgets
from nas.errors import Failure, InputError
from nas.timing.latency import DRIFT, Latency
from nas.timing.predictor import LatencyPredictor, work
from nas.timing.timer import Timer
from nas.units import format_cost
from search_spaces import Architecture, Counts, Shape, Space

# A prediction rejects a candidate only when it rests on so many measurements, and is so far over the limit.
TRUSTED_AFTER = 8
HOPELESS = 1.5


class Screen:
    def __init__(self, budgets: Budgets, shape: Shape) -> None:
        self.budgets, self.shape = budgets, shape
        self._predictor = LatencyPredictor()
        self._tail_ratios = [1.0]
        self._tail_ratio = 1.0

    def learn(self, arch: Architecture, latency: Latency) -> None:
        self._predictor.learn(work(arch, self.shape), latency.median_ms)
        if latency.p99_high_ms:
            self._tail_ratios = [*self._tail_ratios[-50:], latency.p99_high_ms / latency.median_ms]
            self._tail_ratio = statistics.median(self._tail_ratios)

    def estimate(self, arch: Architecture, metric: str) -> float:
        """A count, or a predicted time. A time is 0 until something has been measured."""
        if metric not in ("latency", "p99"):
            return getattr(arch.counts(self.shape), metric)
        median = self._predictor.predict(work(arch, self.shape)) if len(self._predictor) else 0
        return median * self._tail_ratio if metric == "p99" else median

    def load(self, arch: Architecture) -> float:
        """The largest share of any budget that the candidate is expected to take, with the timing margin."""
        counted = (self.estimate(arch, budget.metric) / budget.limit for budget in self.budgets.counted)
        timed = (self.estimate(arch, budget.metric) * (1 + DRIFT) / budget.limit for budget in self.budgets.timed)
        return max((*counted, *timed), default=0)

    def objection(self, arch: Architecture, counts: Counts) -> str | None:
        """Why the candidate is not worth measuring, or None."""
        if breach := self.budgets.breach(counts):
            return breach
        for budget in self.budgets.timed if len(self._predictor) >= TRUSTED_AFTER else ():
            if (predicted := self.estimate(arch, budget.metric)) > HOPELESS * budget.limit:
                return f"predicted {budget.metric} {format_cost(budget.metric, predicted)} is far over {budget}"
        return None


def check_reachable(space: Space, budgets: Budgets, timer: Timer) -> None:
    """Refuses a budget that even the cheapest networks of the space break."""
    shape = timer.target.shape

    @lru_cache
    def cheapest(metric: str) -> Architecture:
        def cost(arch: Architecture) -> float:
            counts = arch.counts(shape)
            return getattr(counts, metric) - 1 / math.log(2 + counts.flops)  # Ties go to fewer FLOPs.

        return space.architecture(space.cheapest(cost))

    for budget in budgets.counted:
        if not budget.allows(least := getattr(cheapest(budget.metric).counts(shape), budget.metric)):
            raise InputError(
                f"nothing in the space meets {budget}: the cheapest network, {cheapest(budget.metric).summary()}, "
                f"has {budget.metric} {format_cost(budget.metric, least)} ({least:,})"
            )
    if not budgets.timed:
        return
    archs = list(dict.fromkeys(map(cheapest, ("flops", "params", "depth"))))
    results = timer.measure([timer.prepare(arch.build(shape.classes, shape.channels)) for arch in archs], budgets)
    timed = [(result, arch) for result, arch in zip(results, archs, strict=True) if isinstance(result, Latency)]
    if not timed:
        raise Failure(f"even the cheapest network does not run on {timer.target.address}: {results[0]}")
    latency, arch = min(timed, key=lambda pair: pair[0].median_ms)
    if breach := Budgets(tuple(budgets.timed)).breach(arch.counts(shape), latency):
        raise InputError(
            f"nothing in the space meets the budget. For the cheapest network, {arch.summary()}, {breach} "
            f"on {timer.target}. Raise the budget, or lower --input-size"
        )
