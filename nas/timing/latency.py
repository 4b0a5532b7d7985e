"""A measured latency with its uncertainty."""

import math
import statistics
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

# A machine's speed drifts over minutes, which passes a moment apart cannot show.
DRIFT = 0.08
# With fewer runs, even the slowest is no 95% upper bound on the 99th percentile.
TAIL_RUNS = 300


class Reading(NamedTuple):
    """A time in milliseconds, and the range that another measurement should fall in."""

    value: float
    low: float
    high: float


@dataclass(frozen=True)
class Latency:
    """`median_ms` is the median of the passes' medians, and `spread_ms` their robust standard deviation."""

    median_ms: float
    spread_ms: float
    passes: int
    runs: int
    p99_ms: float | None = None
    p99_low_ms: float | None = None
    p99_high_ms: float | None = None

    @classmethod
    def from_passes(cls, passes: Sequence[Sequence[float]]) -> "Latency":
        medians = [statistics.median(runs) for runs in passes]
        median = statistics.median(medians)
        # The mean absolute deviation, scaled to a standard deviation. Of five passes or more, the oddest is left out.
        deviations = sorted(abs(value - median) for value in medians)
        spread = 1.25 * statistics.fmean(deviations[:-1] if len(medians) >= 5 else deviations)
        runs = sorted(run for one_pass in passes for run in one_pass)
        if len(runs) < TAIL_RUNS:
            return cls(median, spread, len(passes), len(runs))
        rank, error = 0.99 * len(runs), 1.645 * math.sqrt(0.99 * 0.01 * len(runs))
        tail = [runs[min(len(runs), math.ceil(position)) - 1] for position in (rank, rank - error, rank + error)]
        return cls(median, spread, len(passes), len(runs), *tail)

    @property
    def margin_ms(self) -> float:
        return max(DRIFT * self.median_ms, 2 * self.spread_ms)

    @property
    def is_steady(self) -> bool:
        """Whether the passes agree to within the drift that is allowed for anyway."""
        return 2 * self.spread_ms <= DRIFT * self.median_ms

    def reading(self, metric: str) -> Reading | None:
        """The `latency` or the `p99`, which is None after too few runs."""
        if metric == "latency":
            return Reading(self.median_ms, self.median_ms - self.margin_ms, self.median_ms + self.margin_ms)
        if self.p99_ms is None or self.p99_low_ms is None or self.p99_high_ms is None:
            return None
        return Reading(self.p99_ms, self.p99_low_ms * (1 - DRIFT), self.p99_high_ms * (1 + DRIFT))
