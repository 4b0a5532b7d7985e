"""How a study's front grew with time."""

import moocore

from nas.front import eligible
from nas.study import Candidate, Settings


def hypervolume_over_time(
    settings: Settings, candidates: list[Candidate], axis: str, ceiling: float, cost_scale: float = 1
) -> list[tuple[float, float]]:
    """Seconds of searching, and the share of the box from no cost to `ceiling` that lay under the front by then."""
    front: list[tuple[float, float]] = []
    curve: list[tuple[float, float]] = []
    finished = sorted(eligible(candidates, settings.budgets), key=lambda c: c.elapsed or 0)
    for candidate in finished:
        cost, error = (candidate.cost(axis) or 0) * cost_scale / ceiling, 1 - (candidate.accuracy or 0)
        if not any(other_cost <= cost and other_error <= error for other_cost, other_error in front):
            front = [point for point in front if point[0] < cost or point[1] < error] + [(cost, error)]
            curve.append((candidate.elapsed or 0, float(moocore.hypervolume(front, ref=[1, 1]))))
    return [*curve, (finished[-1].elapsed or 0, curve[-1][1])] if curve else []


def pace_ratio(ours: list[Candidate], theirs: list[Candidate]) -> float:
    """The factor that restates another study's latencies at the pace of ours."""
    paces = [next((c.latency.usual_ms for c in group if c.latency), None) for group in (ours, theirs)]
    return paces[0] / paces[1] if paces[0] and paces[1] else 1
