"""One training from its first step to its score, in pieces between which it can pause."""

import itertools
import logging
import math
import statistics
import time
from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path

from torch.nn.parallel import DistributedDataParallel

from nas.study.metrics import METRICS
from nas.support.errors import Failure
from nas.training import fast
from nas.training.checkpoint import Checkpoint
from nas.training.draws import Draw, draws, share_of_batch
from nas.training.evaluation import NORM_BATCHES, Evaluation, evaluate
from nas.training.graph import GraphedStep
from nas.training.images import Images
from nas.training.learner import Learner
from nas.training.step import Step
from nas.training.tuning_start import rate_factor, shrink_head

log = logging.getLogger(__name__)

CURVE_POINTS = 20
# A GPU is given so many steps at a time, and works them off while the others' are given.
GPU_BURST = 40
# The images' size changes only between bursts, so even a short training needs several.
_FEWEST_BURSTS = 6
# A GPU's training must see so many images to earn back the time that cuDNN takes to compile for each of its sizes.
_IMAGES_WORTH_COMPILING = 1_000_000
# The first steps are slow, and say nothing of the pace.
_WARM_STEPS = 3
# The pace is judged from so many of the latest pieces.
_FEWEST_PACES, _MOST_PACES = 3, 50
# Scoring a batch takes about this share of a step.
_SCORING_SHARE = 0.35


class Diverged(Failure):
    pass


@dataclass
class History:
    """How far a training has come. A point of `curve` holds an epoch, its loss and perhaps its validation score."""

    score_name: str
    step: int = 0
    steps: int = 0
    # The share of the schedule that is done. Under a deadline, `steps` is only the latest estimate.
    progress: float = 0.0
    seconds: float = 0.0
    curve: list[dict[str, float]] = field(default_factory=list)


class Run:
    """Iterate over `pieces()`; `evaluation` is then the result. Under `torchrun`, only rank 0 scores and saves."""

    def __init__(
        self,
        student: Learner,
        images: Images,
        *,
        teacher: Learner | None = None,
        graphs: bool = False,
        deadline: float = math.inf,
        checkpoint: Path | None = None,
        score_epochs: bool = False,
        rank: int = 0,
        processes: int = 1,
        clock: Callable[[], float] = time.monotonic,
    ) -> None:
        self._images, self._task, device = images, images.task, images.device
        self._deadline, self._score_epochs, self._leads = deadline, score_epochs, rank == 0
        self._graphs, self._clock = graphs, clock
        self._burst = min(GPU_BURST, math.ceil(self._task.steps / _FEWEST_BURSTS)) if device.type == "cuda" else 1
        shrink_head(student.network, self._task.recipe)
        self._rate_factor = rate_factor(student.network, self._task.recipe)
        self.network, self._student = student.network, student.on(device)
        self._student.freeze(self._task.recipe.freezing())
        trained = DistributedDataParallel(self._student) if processes > 1 else self._student
        teaching = teacher.on(device).fixed() if teacher else None
        if self._task.steps * self._task.batch_size < _IMAGES_WORTH_COMPILING:
            for network in filter(None, (self._student, teaching)):
                fast.avoid_compiling(network)
        self._step = Step(trained, teaching, images, share_of_batch(self._task, processes), self._burst)
        self._take_step: Callable[[], None] = self._step

        self.history = History(METRICS[self._task.metric], steps=self._task.steps)
        self.evaluation: Evaluation | None = None
        self._checkpoint = Checkpoint(checkpoint, self.network, self._step.optimiser) if checkpoint else None
        if self._checkpoint and (progress := self._checkpoint.load()):
            self.history = History(**progress)
            log.info("Resuming from step %d of %d.", self.history.step, self.history.steps)
        first = self.history.step
        self._draws: Iterator[Draw] = itertools.islice(draws(self._task, rank, processes), first, None)
        self._stream: Iterator | None = None
        if images.pixels is None:
            self._stream = images.stream(itertools.islice(draws(self._task, rank, processes), first, None), first)
        self._warm_from = first
        self._last_paced: tuple[int, float] | None = None
        self._paces: deque[float] = deque(maxlen=_MOST_PACES)

    @property
    def is_graphed(self) -> bool:
        return isinstance(self._take_step, GraphedStep) and self._take_step.graph is not None

    @property
    def share_done(self) -> float:
        return self.history.progress * self.history.steps / (self.history.steps + self._steps_for_scoring)

    @property
    def _steps_for_scoring(self) -> float:
        norm_batches = 0 if self._student.keeps_statistics else NORM_BATCHES
        return _SCORING_SHARE * (norm_batches + len(self._task.validation) / self._task.batch_size)

    def pieces(self) -> Iterator[None]:
        history, task = self.history, self._task
        started, last_point = time.monotonic() - history.seconds, history.step
        while history.step < history.steps:
            if self._score_epochs:
                to_point = task.steps_per_epoch - history.step % task.steps_per_epoch
            else:
                between_points = max(self._burst, math.ceil(history.steps / CURVE_POINTS))
                to_point = max(1, last_point + between_points - history.step)
            count = min(self._burst, to_point, history.steps - history.step)
            self._follow_size()
            self._train(count)
            yield
            self._keep_deadline()
            at_point = count == to_point or history.step == history.steps
            if at_point:
                yield from self._add_point(history.step - last_point)
                last_point = history.step
            history.seconds = time.monotonic() - started
            self._save_if_due(at_point)
        if self._leads and not self.evaluation:
            yield from self._evaluate()

    def _follow_size(self) -> None:
        """Each size has its own graph and its own pace."""
        size = self._task.recipe.size_at(self.history.progress, self._student.size)
        if not self._student.takes(size):
            size = self._student.size
        if size != self._step.size:
            self._step.size, self._warm_from = size, self.history.step + _WARM_STEPS
            self._take_step = GraphedStep(self._step) if self._graphs else self._step
            self._last_paced = None
            self._paces.clear()

    def _train(self, count: int) -> None:
        history = self.history
        stride = (1 - history.progress) / (history.steps - history.step)
        rates = [self._task.recipe.rate(history.progress + (ahead + 0.5) * stride) for ahead in range(count)]
        self._step.load(list(itertools.islice(self._draws, count)), [self._rate_factor * rate for rate in rates])
        for _ in range(count):
            if self._stream:
                self._step.batch.copy_(next(self._stream), non_blocking=True)
            self._take_step()
        history.step += count
        history.progress += count * stride
        if self._graphs:
            self._upcoming(count)  # Drawn while the GPU works.

    def _upcoming(self, count: int) -> list[Draw]:
        self._draws, ahead = itertools.tee(self._draws)
        return list(itertools.islice(ahead, count))

    def _save_if_due(self, at_point: bool) -> None:
        history, checkpoint = self.history, self._checkpoint
        if checkpoint and self._leads and (history.step == history.steps or checkpoint.is_due(at_point)):
            checkpoint.save(vars(history))

    def _keep_deadline(self) -> None:
        """Spreads the rest of the schedule over the steps that there is time for, so the rate still runs down."""
        history, now = self.history, self._clock()
        if history.step < self._warm_from:
            return
        if self._last_paced:
            step, then = self._last_paced
            self._paces.append((now - then) / (history.step - step))
        self._last_paced = history.step, now
        is_known = len(self._paces) >= _FEWEST_PACES or (self._paces and now > self._deadline)
        if math.isfinite(self._deadline) and is_known and history.step < history.steps:
            # The median, since one pause for timing says nothing of the steps to come.
            affordable = math.floor((self._deadline - now) / statistics.median(self._paces) - self._steps_for_scoring)
            history.steps = min(self._task.steps, history.step + max(0, affordable))

    def _add_point(self, steps: int) -> Iterator[None]:
        history = self.history
        loss = self._step.loss_sum.item() / steps
        self._step.loss_sum.zero_()
        if not math.isfinite(loss):
            raise Diverged(f"the loss was {loss} by step {history.step}")
        point = {"epoch": round(history.step / self._task.steps_per_epoch, 3), "loss": round(loss, 4)}
        if self._score_epochs and self._leads:
            yield from self._evaluate()
            assert self.evaluation
            point["score"] = self.evaluation.score
        history.curve.append(point)

    def _evaluate(self) -> Iterator[None]:
        count = min(NORM_BATCHES, self._task.steps_per_epoch)
        if self.history.step < self.history.steps:  # A score on the way need not be as exact.
            count = math.ceil(count / 4)
        self.evaluation = yield from evaluate(self._student, self._images, self._upcoming(count))
        if not math.isfinite(self.evaluation.loss):
            raise Diverged("its outputs are not finite")
