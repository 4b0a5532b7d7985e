"""How well do timings repeat, does the margin hold, and how well is latency predicted?

python benchmarks/latency.py
"""

from random import Random

import numpy as np
from common import print_markdown

from nas.budget import Budgets
from nas.timing.latency import slowdown_of
from nas.timing.paced import PacedTimer
from nas.timing.predictor import LatencyPredictor, work
from nas.timing.timer import Timer
from search_spaces import Shape, load_space

NETWORKS, LEARNT_FROM, BATCH, SPLITS = 100, 40, 2, 50


def main() -> None:
    space, random = load_space("comnet"), Random(0)
    archs = [space.architecture(space.sample(random)) for _ in range(NETWORKS)]
    with Timer(Shape(224, 3, 10)) as timer:
        paced, twice = PacedTimer(timer), archs + archs[:LEARNT_FROM]
        results = [r for i in range(0, len(twice), BATCH) for r in paced.measure(twice[i : i + BATCH], Budgets())]
    first, again = results[:NETWORKS], results[NETWORKS:]
    rows = []
    for name, field in (("as measured", "raw_ms"), ("against the yardstick", "median_ms")):
        gaps = [abs(getattr(b, field) / getattr(a, field) - 1) for a, b in zip(first, again, strict=False)]
        rows.append((name, f"{np.median(gaps):.1%}", f"{np.quantile(gaps, 0.9):.1%}"))
    print(timer.target)
    print_markdown(("two timings of a network differ by", "median", "90th percentile"), rows)
    allowed = [result.allowing_for(slowdown_of(first)) for result in first]
    held = np.mean([b.raw_ms <= a.high_ms for a, b in zip(allowed, again, strict=False)])
    margin = np.median([result.high_ms / result.median_ms - 1 for result in allowed])
    print(
        f"The later raw timing was within the first one's allowance for {held:.0%}; the median margin was {margin:.0%}."
    )

    works, times = np.array([work(arch, timer.target.shape) for arch in archs]), np.array([r.median_ms for r in first])
    shares = []
    for split in range(SPLITS):
        order, predictor = np.random.default_rng(split).permutation(NETWORKS), LatencyPredictor()
        for index in order[:LEARNT_FROM]:
            predictor.learn(works[index], times[index])
        shares.append(np.mean([abs(predictor.predict(works[i]) / times[i] - 1) <= 0.1 for i in order[LEARNT_FROM:]]))
    print(f"After {LEARNT_FROM} measurements, {np.mean(shares):.0%} of unseen networks are predicted within ±10%.")
    print(f"The networks took {times.min():.1f} to {times.max():.1f} ms.")


if __name__ == "__main__":
    main()
