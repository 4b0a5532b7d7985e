"""The search loop: propose, screen, measure, train, record."""

import time
from collections.abc import Callable
from dataclasses import dataclass

from nas import machine
from nas.engine.proposer import Proposal, Proposer
from nas.engine.screen import Screen
from nas.engine.trainer import Trainer
from nas.storage.ledger import Ledger
from nas.study import REFERENCE, Candidate, Study
from nas.timing.latency import Latency
from nas.timing.paced import PacedTimer

# Candidates are timed in batches, because all training on the machine pauses meanwhile.
LARGEST_BATCH = 8


@dataclass(frozen=True)
class Limits:
    """`deadline` is on the clock of `time.monotonic`. Either may be infinite."""

    trials: float
    deadline: float

    @property
    def seconds_left(self) -> float:
        return self.deadline - time.monotonic()


@dataclass(frozen=True)
class Progress:
    study: Study
    limits: Limits
    trials: int
    rejections: int
    in_training: int
    front: list[Candidate]
    just_finished: Candidate | None = None


@dataclass
class SearchLoop:
    ledger: Ledger
    proposer: Proposer
    screen: Screen
    timer: PacedTimer
    trainer: Trainer
    limits: Limits
    on_progress: Callable[[Progress], None]
    space_ran_out: bool = False

    def run(self) -> str:
        """Searches until a limit is reached, and says which."""
        candidates = self.ledger.candidates.values()
        interrupted = [c for c in candidates if c.status == "interrupted" and c.origin != REFERENCE]
        while self.limits.seconds_left > 0:
            wanted = self._wanted()
            if wanted and interrupted:
                self.trainer.submit(self.ledger.restart(interrupted.pop(0)))
            elif wanted and not self.space_ran_out:
                for candidate in self._measure(self._propose_and_screen(wanted)):
                    self.trainer.submit(candidate)
            elif not self.trainer.unfinished:
                return "The space has no more candidates that fit." if wanted else "All trials are done."
            for candidate in self.trainer.collect(wait=0 if wanted and not self.space_ran_out else 0.5):
                self.proposer.learn(candidate)
                self._report(candidate)
            self._report()
        return "The time is up."

    def _wanted(self) -> int:
        """How many candidates to prepare. Some always wait in the queue, so that no worker idles."""
        if self.trainer.is_starting_workers:
            return 0
        slots, in_training = self.trainer.slots, self.trainer.in_training
        batch = min(slots, LARGEST_BATCH) if in_training <= slots + slots // 4 else 0
        return int(max(0, min(batch, self.limits.trials - self.ledger.trials - in_training)))

    def _propose_and_screen(self, wanted: int) -> list[Proposal]:
        passed: list[Proposal] = []
        while len(passed) < wanted and self.limits.seconds_left > 0:
            with machine.working():
                proposal = self.proposer.propose()
            if not proposal:
                self.space_ran_out = not passed
                break
            if objection := self.screen.objection(proposal.arch, proposal.arch.counts(self.screen.shape)):
                self._admit(proposal, None, objection)
            else:
                passed.append(proposal)
        return passed

    def _measure(self, proposals: list[Proposal]) -> list[Candidate]:
        """Times the proposals on the target, and returns those that clearly fit."""
        shape, budgets = self.screen.shape, self.screen.budgets
        results = self.timer.measure([proposal.arch for proposal in proposals], budgets)
        candidates = []
        for proposal, result in zip(proposals, results, strict=True):
            if isinstance(result, Latency):
                candidates.append(self._admit(proposal, result, budgets.breach(proposal.arch.counts(shape), result)))
            else:
                self._admit(proposal, None, str(result))
        return [candidate for candidate in candidates if candidate.status == "running"]

    def _admit(self, proposal: Proposal, latency: Latency | None, rejection: str | None) -> Candidate:
        counts = proposal.arch.counts(self.screen.shape)
        candidate = self.ledger.add(proposal.arch, proposal.origin, counts, proposal.point, latency, rejection)
        self.proposer.learn(candidate)
        return candidate

    def _report(self, finished: Candidate | None = None) -> None:
        ledger, in_training = self.ledger, self.trainer.in_training
        self.on_progress(
            Progress(ledger.study, self.limits, ledger.trials, ledger.rejections, in_training, ledger.front, finished)
        )
