"""The end of a search: keeps time for the finalists, and sends them to their longer training."""

import logging
import math
import time
from functools import cache, cached_property
from typing import NamedTuple

from nas.data import Dataset
from nas.engine.checkpoints import checkpoint_for
from nas.engine.limits import Limits
from nas.engine.trainer import FullJob, Trainer, time_to_finish
from nas.storage.ledger import Ledger
from nas.study import Candidate
from nas.study.finalists import FEWEST, IN_FULL, LONGER, LONGER_AGAIN, finalists
from nas.study.metrics import sampling_error
from nas.training.recipe import load_full_recipe
from nas.training.task import Job, Task

log = logging.getLogger(__name__)

MOST_SHARE_OF_RUN = 0.4
# The first two finalists start with time for so much of their training, and the others only with time for all of it.
LEAST_SHARE_OF_STEPS = 0.5
# A step's time grows with about this power of its pixels. A few jobs fill a GPU less well than many.
_PIXEL_POWER, _GPU_FEW_JOBS = 0.75, 1.5
# Beyond it, a batch can take each core a gigabyte, and half the batch is as quick.
_MOST_PIXELS_OF_A_CPU_BATCH = 32 * 160**2


class _Rung(NamedTuple):
    """A training for finalists, which takes `factor` times as long as their proxy did.

    It has `length` times the proxy's steps, or None for the full recipe.
    """

    length: int | None
    factor: float

    @property
    def is_full(self) -> bool:
        return self.length is None


def fine_tunings(ledger: Ledger, data: Dataset, count: int | None) -> list[FullJob]:
    """For the best pretrained networks. Each goes on from its probe."""
    settings, best = ledger.study.settings, ledger.pretrained_front[::-1][: FEWEST if count is None else count]
    if not (waiting := [model for model in best if not (model.confirmation and model.confirmation.is_whole)]):
        return []
    size = max(map(settings.size_of, waiting))
    task = Task.full(data, load_full_recipe("after-probe"), settings.metric, settings.seed + 1, size)
    probes = [ledger.store.weights(ledger.store.training_of(model).id) for model in waiting]
    return [FullJob(task, Job(m.number, m.arch, weights)) for m, weights in zip(waiting, probes, strict=True)]


class Finals:
    def __init__(self, ledger: Ledger, trainer: Trainer, data: Dataset, count: int | None, limits: Limits) -> None:
        """`count` is the number of finalists, if the user gave one."""
        self._ledger, self._trainer, self._workers = ledger, trainer, trainer.workers
        self._data, self._count, self._limits = data, count, limits
        self._proxy_seconds = cache(lambda training: ledger.store.training(training).seconds)
        self._longer_task = cache(self._make_longer_task)
        self._rung: _Rung | None = None
        self._started: set[int] = set()

    def seconds_to_keep(self) -> float:
        """For as many finalists as the run affords. It is 0 if that is less than two, or the only one there is."""
        if not (rung := self._affordable_rung()):
            return 0
        # Even if none is waiting, the last trial may bring a new leader.
        models = self._waiting(self._chosen(), rung) or self._chosen()[:1]
        needs = (self._seconds(models[:count], rung) for count in range(1, len(models) + 1))
        return max((seconds for seconds in needs if seconds <= self._most_seconds), default=0)

    def begin(self) -> bool:
        """Call it after the last trial. Returns False if the first two cannot both finish; then none starts."""
        if rung := self._affordable_rung():
            needed = LEAST_SHARE_OF_STEPS * self._seconds(self._waiting(self._chosen()[:FEWEST], rung), rung)
            self._rung = rung if needed <= self._limits.seconds_left_with_grace else None
        return self._rung is not None

    def fill_workers(self, use_spare_time: bool) -> None:
        """Starts finalists on the free workers. With `use_spare_time`, the rest of the front may follow them."""
        rung, slots, left = self._rung, self._workers.free_slots, self._limits.seconds_left_with_grace
        if not rung or not slots:
            return
        pool = self._spare() if use_spare_time and self._count is None else self._chosen()
        waiting = [model for model in self._waiting(pool, rung) if model.number not in self._started]
        first_two, starting = self._chosen()[:FEWEST], list[Candidate]()
        for model in waiting:
            if len(starting) < slots and (model in first_two or self._seconds([*starting, model], rung) <= left):
                starting.append(model)
        if not starting:
            return
        if self._workers.slots == 1:  # They take turns, so one must leave time for the other.
            turns = [model for model in waiting if model in first_two or model in starting]
            left *= self._seconds(starting, rung) / self._seconds(turns, rung)
        self._start(starting, rung, time.monotonic() + left)

    def _start(self, models: list[Candidate], rung: _Rung, deadline: float) -> None:
        names = ", ".join(model.id for model in models)
        log.info("Training the finalists %s: %s.", IN_FULL if rung.is_full else LONGER_AGAIN, names)
        task, study = self._longer_task(rung.length) if rung.length else self._full_task, self._ledger.study
        jobs = []
        for model in models:
            resumable = rung.is_full and math.isinf(deadline)
            checkpoint = checkpoint_for(study, task, model.arch, self._workers) if resumable else None
            jobs.append(FullJob(task, Job(model.number, model.arch, deadline=deadline, checkpoint=checkpoint)))
        self._started.update(model.number for model in models)
        self._trainer.confirm(jobs)

    def _chosen(self) -> list[Candidate]:
        # Trials under way count, or one of them could add a finalist for which no time was kept.
        under_way = 0 if self._rung else self._trainer.unfinished
        return finalists(self._ledger.front, self._ledger.trials + under_way, self._count)

    def _spare(self) -> list[Candidate]:
        """A small input is learnt sooner, so a short training at the real size would flatter those far behind."""
        models, data = self._ledger.front[::-1], self._ledger.study.settings.data
        if self._scale == 1:
            return models
        least = models[0].score - sampling_error(models[0].score, data.validation_images)
        return [model for model in models if model.score >= least or model in self._chosen()]

    def _waiting(self, models: list[Candidate], rung: _Rung) -> list[Candidate]:
        steps = rung.length * self._trainer.task.steps if rung.length else None
        return [model for model in models if not (model.confirmation and model.confirmation.serves(steps))]

    def _affordable_rung(self) -> _Rung | None:
        """The longest training that the run can give the first two finalists."""
        if not (first_two := self._chosen()[:FEWEST]):
            return None
        rungs = [self._full_rung] if self._workers.on_gpu and self._workers.can_take(self._full_task) else []
        slowdown = self._slowdown(pixels=1 / self._scale**2)
        # At the real size, even the proxy's own steps say something new.
        rungs += [_Rung(length, length * slowdown) for length in ((LONGER, 1) if self._scale < 1 else (LONGER,))]
        return next((rung for rung in rungs if self._seconds(first_two, rung) <= self._most_seconds), None)

    def _seconds(self, models: list[Candidate], rung: _Rung) -> float:
        lengths = [rung.factor * self._proxy_seconds(model.training) for model in models]
        return time_to_finish(lengths, self._workers.count)

    @property
    def _most_seconds(self) -> float:
        return MOST_SHARE_OF_RUN * self._limits.seconds

    def _slowdown(self, pixels: float) -> float:
        """Of a finalist's step, which has so many times the pixels of a proxy's."""
        return max(1, pixels) ** _PIXEL_POWER * (_GPU_FEW_JOBS if self._workers.on_gpu else 1)

    @property
    def _scale(self) -> float:
        """By which the proxy shrinks the networks' own input sizes."""
        return self._ledger.study.settings.proxy.get("scale", 1)

    def _make_longer_task(self, length: int) -> Task:
        largest = self._ledger.study.settings.largest_from_scratch
        task = self._trainer.task.lengthened(self._data, length, largest if self._scale < 1 else None)
        if not self._workers.on_gpu and task.batch_size * task.shape.size**2 > _MOST_PIXELS_OF_A_CPU_BATCH:
            return task.in_half_batches()
        return task

    @cached_property
    def _full_task(self) -> Task:
        settings = self._ledger.study.settings
        recipe = load_full_recipe("default")
        return Task.full(self._data, recipe, settings.metric, settings.seed + 1, settings.full_size)

    @cached_property
    def _full_rung(self) -> _Rung:
        full, proxy = self._full_task, self._trainer.task
        is_sized = self._ledger.study.settings.varies_size
        enlarged = 1 / self._scale if is_sized else full.shape.size / proxy.shape.size
        return _Rung(None, full.steps / proxy.steps * self._slowdown(full.batch_size / proxy.batch_size * enlarged**2))
