"""The search step for pretrained spaces: time, probe and record, in the order that `ProbePlan` gives."""

import itertools
import logging
import math
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property

from nas.cost.latency import Latency
from nas.data import Dataset
from nas.engine.probe_plan import Aim, ProbePlan, estimated, size_of
from nas.pretrained.files import HubUnreachable, folder_of, is_at_hand
from nas.pretrained.survey import in_whole_patches, members, survey
from nas.storage.ledger import Ledger
from nas.study import Candidate, Origin, Outcome, Purpose, Status, Training
from nas.support.errors import Failure, InputError
from nas.timing.exporters import Exporters
from nas.timing.paced import PacedTimer
from nas.training.task import FURTHER_CUTS, Job, Task
from nas.workers import Workers
from search_spaces import Space
from search_spaces.families.stock import Stock

log = logging.getLogger(__name__)

# ImageNet's features need at least the first size. A CPU affords a teacher of at most the second.
TEACHER_SIZES = (96, 160)
# What a probe is taken to get through until one has shown it, on a CPU core and on a GPU.
_CPU_FLOPS_PER_SECOND, _GPU_FLOPS_PER_SECOND = 40e9, 2e12


class Probing:
    """Its methods need the workers to themselves, and leave no job on them. `skipped` gives reasons by name."""

    def __init__(
        self,
        ledger: Ledger,
        paced: PacedTimer,
        exporters: Exporters,
        workers: Workers,
        data: Dataset,
        spaces: Sequence[Space],
    ) -> None:
        self._ledger, self._paced, self._exporters, self._workers, self._data = ledger, paced, exporters, workers, data
        self._settings = ledger.study.settings
        self._offered = members(spaces, self._settings.target.size)
        self.skipped: dict[str, str] = {}
        # A probe becomes a candidate only when it ends, so its job has a number that no candidate has.
        self._numbers, self._running = itertools.count(-1, -1), dict[int, list[Stock]]()
        self._seconds: dict[Stock, float] = {}
        self._usual_ms: float | None = None

    @property
    def is_done(self) -> bool:
        return not self._plan.next_pass(set(), lambda _: True)

    def run(
        self,
        deadline: float,
        on_finished: Callable[[Candidate], None] = lambda _: None,
        most_trials: float = math.inf,
        aim: Aim = Aim.FRONT,
    ) -> None:
        """Until the deadline, on the clock of `time.monotonic`, or beyond it while there is no front."""
        for candidate in self._settle():
            on_finished(candidate)
        while True:
            room = most_trials - self._ledger.trials - sum(map(len, self._running.values()))
            has_slot = len(self._running) < self._workers.slots
            # Without a front, one probe goes on whatever the time.
            end = deadline if self._ledger.pretrained_front or self._running else math.inf
            if room > 0 and time.monotonic() < end and (reused := self._reuse_a_front_model()):
                finished = [reused]
            elif has_slot and room > 0 and (archs := self._next_pass(deadline, end, aim)):
                finished = self._advance(archs[: int(min(len(archs), room))], end)
            elif self._running:
                self._workers.wait(0.25)
                finished = []
            else:
                return
            finished += [self._record(arch, outcome) for arch, outcome in self._collect()]
            for candidate in self._settle(finished):
                on_finished(candidate)

    def teacher(self, seconds: float) -> Candidate | None:
        """The best probe that so many seconds afford, over budget or not. The store has its weights."""
        deadline, plan, best = time.monotonic() + seconds, self._plan, self._best_with_weights()
        whole = [arch for arch in plan.counts if arch.cut == 0 and arch.input_size == self._as_teacher(arch).input_size]
        affordable = [arch for arch in whole if self._seconds_for(arch) < seconds]
        to_beat = best.score if best else -1
        beaten = {c.id for c in self._probes() if c.score <= to_beat}
        # A teacher is of use only if it is heavier than the best, and it runs at each of its student's steps.
        least_flops, spare = best.counts.flops if best else 0, seconds * self._workers.slots
        for arch in (arch for arch in affordable if plan.counts[arch].flops > least_flops and arch.id not in beaten):
            if (needed := self._seconds_for(arch)) < spare and self._fetch(arch):
                self._submit([arch], deadline, to_beat)
                spare -= needed
        self._record_references()
        return self._best_with_weights()

    def outsider(self, arch: Stock, seconds: float) -> Candidate | None:
        """The probe of a network that no space holds, on all cores. It is on no front, and keeps its weights."""
        deadline = time.monotonic() + seconds
        if all(known.id != arch.id for known in self._probes()) and self._fetch(arch):
            counts, problems = self._exporters.call(survey, [arch], self._settings.target.shape)
            if problems:
                self._skip([arch.weights_name], "; ".join(problems.values()))
                return None
            self._plan.counts |= counts
            self._submit([arch], deadline, keep_above=-1, threads=self._workers.threads_for(jobs=1))
            self._record_references()
            self._seconds.pop(arch, None)  # Its pace says nothing of the others'.
        return next((known for known in self._probes() if known.id == arch.id), None)

    def _record_references(self) -> None:
        while self._running:
            self._workers.wait(0.25)
            for arch, outcome in self._collect():
                self._ledger.finish(self._ledger.add(arch, Origin.REFERENCE, self._plan.counts[arch]), outcome)

    @cached_property
    def _plan(self) -> ProbePlan:
        teachers = map(self._as_teacher, self._offered)
        counts, problems = self._exporters.call(survey, [*{*self._offered, *teachers}], self._settings.target.shape)
        if not counts:
            raise InputError(f"no pretrained network of the space can be used: {'; '.join(problems.values())}")
        for name, problem in sorted(problems.items()):
            self._skip([name], problem)
        counts = dict(sorted(counts.items(), key=lambda pair: (pair[1].flops, pair[0].id)))
        named = {(arch.summary(), arch.input_size) for arch in self._offered}
        offered = [arch for arch in counts if (arch.summary(), arch.input_size) in named]
        plan = ProbePlan(self._ledger, counts, set(offered))
        if offered and all(self._settings.budgets.breach(counts[arch]) for arch in offered):
            log.warning(
                "No pretrained network fits: for the cheapest, %s.", self._settings.budgets.breach(counts[offered[0]])
            )
        return plan

    @cached_property
    def _task(self) -> Task:
        return Task.probe(self._data, self._settings.metric, max(map(size_of, self._offered)))

    def _as_teacher(self, arch: Stock) -> Stock:
        least, most = TEACHER_SIZES
        size = max(least, self._data.size if self._workers.on_gpu else min(most, self._data.size))
        return in_whole_patches(arch.changed(cut=0, input_size=size), most=size)

    @property
    def _busy(self) -> set[Stock]:
        return {arch for archs in self._running.values() for arch in archs}

    def _next_pass(self, deadline: float, end: float, aim: Aim) -> list[Stock]:
        busy = self._busy
        in_time = self._plan.next_pass(busy, lambda arch: time.monotonic() + self._seconds_for(arch) < deadline, aim)
        return in_time or (self._plan.next_pass(busy, lambda _: True) if math.isinf(end) else [])

    def _seconds_for(self, arch: Stock) -> float:
        counts, images = self._plan.counts, len(self._task.train) + len(self._task.validation)
        pace = _GPU_FLOPS_PER_SECOND if self._workers.on_gpu else _CPU_FLOPS_PER_SECOND
        at_usual_pace = images * counts[arch].flops / pace
        seen = estimated(arch, self._seconds, counts)
        if any(other.weights == arch.weights for other in self._seconds):
            return seen or at_usual_pace
        # Small networks get through few FLOPs a second, so they would make a large one look dearer than it is.
        return math.sqrt((seen or at_usual_pace) * at_usual_pace)

    def _advance(self, archs: list[Stock], deadline: float) -> list[Candidate]:
        """Takes a pass one step on. A timing may change what is best to probe, so the plan is then asked again."""
        first = archs[0]
        if self._plan.needs_timing_first(first):
            if reason := self._time(first):
                self._plan.close(first)
                self._admit(first, reason)
            return []
        if reused := self._from_store(first):
            return [reused]
        if self._fetch(first):
            self._submit(archs, deadline, min(map(self._plan.score_to_beat, archs)))
        return []

    def _time(self, arch: Stock) -> str | None:
        """Returns why it is not for the front, if it is not."""
        self._workers.wait_until_started()
        [result] = self._paced.measure([arch], self._settings.budgets)
        if not isinstance(result, Latency):
            if not any(other.weights == arch.weights for other in self._plan.latencies):
                self._skip([arch.weights_name], str(result))
                self._plan.close_network(arch.weights)
            return str(result)
        self._plan.latencies[arch], self._usual_ms = result, result.usual_ms
        return self._settings.budgets.breach(self._plan.counts[arch], result)

    def _fetch(self, arch: Stock) -> bool:
        """Whether its weights are on this machine now."""
        if arch.weights in self._plan.lost:
            return False
        try:
            folder_of(arch)
        except Failure as error:
            is_offline = isinstance(error, HubUnreachable)
            lost = [other for other in (arch, *self._offered) if not is_at_hand(other)] if is_offline else [arch]
            self._skip(sorted({other.weights_name for other in lost} - self.skipped.keys()), str(error))
            for other in lost:
                self._plan.close_network(other.weights)
            return False
        return True

    def _skip(self, names: list[str], reason: str) -> None:
        log.warning("Skipped %s: %s.", ", ".join(names), reason.rstrip("."))
        self.skipped |= dict.fromkeys(names, reason)

    def _submit(self, archs: list[Stock], deadline: float, keep_above: float, threads: int = 1) -> None:
        cuts = tuple(arch.cut for arch in archs[1:])
        job = Job(
            next(self._numbers), archs[0], deadline=deadline, keep_above=keep_above, threads=threads, further_cuts=cuts
        )
        self._running[job.number] = archs
        self._workers.submit(self._task, [job])

    def _collect(self) -> Iterator[tuple[Stock, Outcome]]:
        """A pass that ran out of time leaves no trace. A failure is that of its first network."""
        while self._workers.finished:
            number, outcome = self._workers.finished.popleft()
            archs, details = self._running.pop(number), dict(outcome.details)
            if outcome.status == Status.INTERRUPTED:
                continue
            if outcome.status == Status.COMPLETE:
                self._seconds[archs[0]] = outcome.seconds
            elif not any(arch.weights == archs[0].weights for arch in self._seconds):
                self._skip([archs[0].weights_name], f"its probe {outcome.reason}")
                self._plan.close_network(archs[0].weights)
            further = details.pop(FURTHER_CUTS, [])
            yield from zip(archs, [replace(outcome, details=details), *further], strict=False)

    def _admit(self, arch: Stock, rejection: str | None = None) -> Candidate:
        for known in self._ledger.candidates.values():
            if known.id == arch.id and known.status == Status.INTERRUPTED and known.origin != Origin.REFERENCE:
                return known if rejection else self._ledger.restart(known)
        latency = self._plan.latencies.get(arch)
        latency = latency and latency.at_pace(self._usual_ms)
        return self._ledger.add(arch, Origin.SAMPLER, self._plan.counts[arch], None, latency, rejection)

    def _record(self, arch: Stock, outcome: Outcome, training: int | None = None) -> Candidate:
        self._plan.close(arch)
        if outcome.accuracy is not None:
            self._plan.learn(arch, outcome.accuracy)
            if outcome.accuracy <= self._plan.score_to_beat(arch):
                outcome = replace(outcome, weights=None)
        return self._ledger.finish(self._admit(arch), outcome, training)

    def _from_store(self, arch: Stock) -> Candidate | None:
        """Another study's probe. One that could reach this front is run again if its weights were not kept."""
        stored = self._stored.get(arch)
        if stored and (
            self._ledger.store.has_weights(stored.id) or (stored.accuracy or 0) <= self._plan.score_to_beat(arch)
        ):
            return self._record(arch, Outcome(stored.status, stored.reason, stored.accuracy), stored.id)
        return None

    def _reuse_a_front_model(self) -> Candidate | None:
        """Other studies' fronts come first, since they show which stored probes need no weights."""
        plan, busy = self._plan, self._busy
        for arch, stored in self._stored.items():
            if (
                arch in plan.open
                and arch not in busy
                and plan.may_fit(arch)
                and self._ledger.store.has_weights(stored.id)
            ):
                return self._from_store(arch)
        return None

    @cached_property
    def _stored(self) -> dict[Stock, Training]:
        """Each one's latest probe from before this search, the most accurate first."""
        latest = {one.architecture: one for one in self._ledger.store.stored(self._ledger.study, Purpose.PROXY)}
        found = [(arch, latest[arch.id]) for arch in self._plan.open if arch.id in latest]
        return dict(sorted(found, key=lambda pair: -(pair[1].accuracy or 0)))

    def _settle(self, finished: list[Candidate] | None = None) -> list[Candidate]:
        """Times those that could reach the front, and returns them all as they now are.

        With none given, it looks for what an interrupted run left untimed.
        """
        ledger, plan = self._ledger, self._plan
        ours = {arch.id: arch for arch in plan.counts} if finished != [] else {}
        pending = list(ledger.candidates.values()) if finished is None else finished
        untimed = [c for c in pending if c.id in ours and c.is_trial and c.training and not (c.latency or c.reason)]
        for candidate in sorted(untimed, key=lambda c: c.counts.flops):
            arch = ours[candidate.id]
            is_contender = plan.may_fit(arch) and candidate.score > plan.score_to_beat(arch)
            if is_contender and ledger.store.has_weights(candidate.training):
                reason = self._time(arch)
                ledger.add_timing(candidate, plan.latencies.get(arch), reason)
        if untimed:
            ledger.prune_weights(spare=[c for c in ledger.candidates.values() if not (c.latency or c.id in ours)])
        return [ledger.candidates[candidate.number] for candidate in finished or []]

    def _probes(self) -> list[Candidate]:
        return [c for c in self._ledger.candidates.values() if c.is_pretrained and c.status == Status.COMPLETE]

    def _best_with_weights(self) -> Candidate | None:
        ranked = sorted(self._probes(), key=lambda c: (-c.score, c.counts.flops))
        return next((c for c in ranked if self._ledger.store.has_weights(c.training)), None)
