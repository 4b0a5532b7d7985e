"""Chooses which pretrained networks to probe next, from the counts, timings and scores so far."""

import math
from collections.abc import Callable, Mapping
from enum import Enum, auto

from nas.cost.latency import LEAST_MARGIN, Latency
from nas.storage.ledger import Ledger
from nas.study import Origin, Status
from nas.study.sizes import FLOPS_PER_MS
from search_spaces import Counts
from search_spaces.families.stock import Stock

# The factors by which a time may be off, if it is estimated from timings of the same network or only of others.
DOUBT, DOUBT_OF_A_STRANGER = 1.1, 1.4
# A network that fits only below this share of the size at which another does is left out.
LEAST_SHARE_OF_SIZE = 0.4
# A transformer is left out instead if it fits only with fewer patches to a side.
LEAST_PATCHES = 6
# What may score within this of the best is probed before the rest of the front.
NEAR_THE_BEST = 0.02
# At best, errors are in inverse proportion to these powers of the size: as it grows, and as it shrinks.
_GROWING, _SHRINKING = 1.0, 0.3


class Aim(Enum):
    """What is worth probing: networks with no probe yet, then what may be near the best, then the whole front."""

    NEW_NETWORKS = auto()
    BEST = auto()
    FRONT = auto()


def estimated(arch: Stock, known: Mapping[Stock, float], counts: Mapping[Stock, Counts]) -> float | None:
    """A time, from those of the same network's nearest relatives, or else at the best pace of any other."""
    flops = counts[arch].flops
    own = {counts[other].flops: time for other, time in known.items() if other.weights == arch.weights}
    if not own:
        return min((time * flops / counts[other].flops for other, time in known.items()), default=None)
    nearest, *others = sorted(own, key=lambda theirs: abs(math.log(theirs / flops)))
    # Part of the time is fixed, and on a GPU nearly all. Two timings tell how much, if they lie far enough apart.
    power = 0.85
    if second := next((theirs for theirs in others if abs(math.log(theirs / nearest)) > 0.3), None):
        power = min(1, max(0.1, math.log(own[second] / own[nearest]) / math.log(second / nearest)))
    return own[nearest] * (flops / nearest) ** power


def size_of(arch: Stock) -> int:
    assert arch.input_size
    return arch.input_size


def _is_too_small(arch: Stock, fitted: list[Stock]) -> bool:
    """Beside other networks that are known to fit."""
    others = [size_of(other) for other in fitted if other.weights != arch.weights]
    if not others:
        return False
    return size_of(arch) < (LEAST_PATCHES * arch.patch if arch.patch else LEAST_SHARE_OF_SIZE * max(others))


class ProbePlan:
    """First each network at the largest size that fits, the cheapest first. Then whatever could still move the front.

    `open` holds what has been neither probed nor ruled out.
    """

    def __init__(self, ledger: Ledger, counts: dict[Stock, Counts], offered: set[Stock]) -> None:
        self._ledger, self.counts, self._budgets = ledger, counts, ledger.study.settings.budgets
        self.open = [arch for arch in counts if arch in offered and not self._budgets.breach(counts[arch])]
        # The weights that cannot be used at all.
        self.lost: set[str | None] = set()
        self.latencies: dict[Stock, Latency] = {}
        self._scores: dict[Stock, float] = {}
        self._started: set[str | None] = set()
        ours = {arch.id: arch for arch in counts}
        for candidate in ledger.candidates.values():
            if (arch := ours.get(candidate.id)) and candidate.origin != Origin.REFERENCE:
                if candidate.latency:
                    self.latencies[arch] = candidate.latency
                if candidate.status != Status.INTERRUPTED:
                    self.close(arch)
                if candidate.status == Status.COMPLETE:
                    self.learn(arch, candidate.score)

    def close(self, arch: Stock) -> None:
        self.open = [other for other in self.open if other != arch]

    def close_network(self, weights: str | None) -> None:
        self.lost.add(weights)
        self.open = [arch for arch in self.open if arch.weights != weights]

    def learn(self, arch: Stock, score: float) -> None:
        self._scores[arch] = score
        self._started.add(arch.weights)

    def next_pass(self, busy: set[Stock], is_affordable: Callable[[Stock], bool], aim: Aim = Aim.FRONT) -> list[Stock]:
        """One network at one size, with the further cuts that the same pass serves. Empty if nothing is worth it."""
        fitting = [arch for arch in self.open if arch not in busy and self.may_fit(arch)]
        if not self.latencies and self.open and not fitting:  # Only a timing can tell that nothing fits.
            fitting = [min(self.open, key=lambda arch: self.counts[arch].flops)]
        options = list(filter(is_affordable, fitting))
        started = self._started | {arch.weights for arch in busy}
        chosen = self._first_of_a_network([arch for arch in options if arch.weights not in started])
        if not chosen and aim != Aim.NEW_NETWORKS:
            chosen = self._most_promising([arch for arch in options if arch.weights in self._started], aim)
        if not chosen:
            return []
        same_pass = [arch for arch in fitting if (arch.weights, arch.input_size) == (chosen.weights, chosen.input_size)]
        wanted = [arch for arch in same_pass if arch.cut >= chosen.cut or self._gain(arch) > 0]
        return sorted(wanted, key=lambda arch: arch.cut)

    def _first_of_a_network(self, options: list[Stock]) -> Stock | None:
        options = self._large_enough(options)
        if not options:
            return None
        cheapest = min({arch.weights for arch in options}, key=self._heft)
        return max((arch for arch in options if arch.weights == cheapest), key=lambda arch: (-arch.cut, size_of(arch)))

    def _large_enough(self, options: list[Stock]) -> list[Stock]:
        fitted = [
            arch for arch, latency in self.latencies.items() if not self._budgets.breach(self.counts[arch], latency)
        ]
        return [arch for arch in options if not _is_too_small(arch, fitted)]

    def _heft(self, weights: str | None) -> tuple[int, str | None]:
        return max(counts.flops for arch, counts in self.counts.items() if arch.weights == weights), weights

    def _most_promising(self, options: list[Stock], aim: Aim) -> Stock | None:
        best = max((model.score for model in self._ledger.pretrained_front), default=0)
        hopeful = [arch for arch in options if self._gain(arch) > 0]
        near_the_best = [arch for arch in self._large_enough(hopeful) if self._hope(arch) > best - NEAR_THE_BEST]
        return max(near_the_best or (hopeful if aim == Aim.FRONT else []), key=self._gain, default=None)

    def _gain(self, arch: Stock) -> float:
        return self._hope(arch) - self.score_to_beat(arch)

    def _hope(self, arch: Stock) -> float:
        """The most that it is likely to score, from the same network and cut at the nearest sizes on either side."""
        size = size_of(arch)
        errors = {
            size_of(o): 1 - score for o, score in self._scores.items() if (o.weights, o.cut) == (arch.weights, arch.cut)
        }
        smaller = max((other for other in errors if other < size), default=None)
        larger = min((other for other in errors if other > size), default=None)
        if smaller and larger:
            share = math.log(size / smaller) / math.log(larger / smaller)
            return 1 - errors[smaller] ** (1 - share) * errors[larger] ** share
        if larger:
            return 1 - min(1, errors[larger] * (larger / size) ** _SHRINKING)
        return 1 - errors[smaller] * (smaller / size) ** _GROWING if smaller else 1

    def score_to_beat(self, arch: Stock) -> float:
        """Without a higher score, it cannot reach the front."""
        axis = self._budgets.axis
        least = self._least_ms(arch) if axis == "latency" else getattr(self.counts[arch], axis)
        return max(
            (model.score for model in self._ledger.pretrained_front if model.known_cost(axis) <= least), default=-1
        )

    def may_fit(self, arch: Stock) -> bool:
        return all(budget.allows(self._least_ms(arch) * (1 + LEAST_MARGIN)) for budget in self._budgets.timed)

    def needs_timing_first(self, arch: Stock) -> bool:
        """Otherwise it is timed only if its score could put it on the front."""
        if arch in self.latencies:
            return False
        is_sure = all(budget.allows(self._ms(arch) * DOUBT_OF_A_STRANGER) for budget in self._budgets.timed)
        return not (is_sure and arch.weights in self._started)

    def _ms(self, arch: Stock) -> float:
        medians = {other: latency.median_ms for other, latency in self.latencies.items()}
        return estimated(arch, medians, self.counts) or self.counts[arch].flops / FLOPS_PER_MS

    def _least_ms(self, arch: Stock) -> float:
        if arch in self.latencies:
            return self.latencies[arch].median_ms
        is_known = any(other.weights == arch.weights for other in self.latencies)
        return self._ms(arch) / (DOUBT if is_known else DOUBT_OF_A_STRANGER)
