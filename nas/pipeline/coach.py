"""Trains models in full for a given time, each from its best weights so far and with the best teacher there is."""

import logging
import time
from typing import Any

from nas.engine.session import Session
from nas.engine.trainer import FullJob
from nas.pipeline.teaching import teacher_for
from nas.pipeline.trained import Trained, best_weights, teachers
from nas.study import Candidate, Outcome, Status
from nas.training.recipe import FullRecipe, load_full_recipe
from nas.training.task import Job, Task, Teacher

log = logging.getLogger(__name__)

# The clock sets a training's length, up to so many epochs.
MOST_SCRATCH_EPOCHS, MOST_PRETRAINED_EPOCHS = 200, 60
# Without a teacher, a fine-tuning overfits beyond the first. It has made most of its gain after the second, or on
# a large set after one epoch for so many images.
MOST_UNTAUGHT_EPOCHS, ENOUGH_UNTAUGHT_EPOCHS, IMAGES_WORTH_AN_EPOCH = 30, 5, 1000


def train(session: Session, models: list[Candidate], seconds: float, images: float) -> None:
    """`images` is the effective size of the validation split."""
    if not models:
        return
    deadline, ledger = time.monotonic() + seconds, session.ledger
    known = teachers(ledger)
    earlier = {one.candidate.id: one for one in (*known, *best_weights(ledger))}
    # Every round has a seed of its own. The proxy, the finalists and the proxy's check have the first three.
    seed = ledger.study.settings.seed + 3 + len(ledger.store.second_trainings(ledger.study))
    size = max(map(ledger.study.settings.size_of, models))
    core_seconds = seconds * session.trainer.workers.count / len(models)
    tasks: dict[tuple[FullRecipe, int | None], Task] = {}
    jobs = []
    for model in models:
        teacher = teacher_for(session, model, earlier.get(model.id), known, core_seconds, images)
        recipe = _recipe(model, has_weights=model.id in earlier, is_taught=bool(teacher))
        if (kind := (recipe, teacher.training.id if teacher else None)) not in tasks:
            tasks[kind] = _task(session, recipe, teacher, seed, size)
        jobs.append(_job(session, tasks[kind], model, earlier.get(model.id), teacher))
        taught = f", taught by {_described(teacher.candidate)}" if teacher else ""
        log.info("Training %s (%s) for up to %.0f s%s.", _described(model), model.id, seconds, taught)
    session.train_in_full(jobs, deadline)


def without_crowding(session: Session, leaders: list[Candidate], seconds: float, images: float) -> list[Candidate]:
    """As many of the first as leave the very first the time for its teacher. All, if it could have none."""
    known, first = teachers(session.ledger), leaders[0]
    earlier = next(one for one in best_weights(session.ledger) if one.candidate.id == first.id)
    for count in range(len(leaders), 0, -1):
        if teacher_for(session, first, earlier, known, seconds * session.trainer.workers.count / count, images):
            return leaders[:count]
    return leaders


def is_spent(session: Session, model: Trained, seconds: float, images: float) -> bool:
    """Whether it is pretrained, has learnt most of what it can alone, and could have no teacher."""
    enough = max(ENOUGH_UNTAUGHT_EPOCHS, len(session.data.splits["train"]) / IMAGES_WORTH_AN_EPOCH)
    if not (model.candidate.is_pretrained and model.is_full and model.training.epochs >= enough):
        return False
    core_seconds = seconds * session.trainer.workers.count
    return not teacher_for(session, model.candidate, model, teachers(session.ledger), core_seconds, images)


def _described(model: Candidate) -> str:
    return f"{model.arch.summary()} at {model.input_size} px"


def _recipe(model: Candidate, has_weights: bool, is_taught: bool) -> FullRecipe:
    if not model.is_pretrained:
        return load_full_recipe("distil" if is_taught else "default", MOST_SCRATCH_EPOCHS)
    if is_taught:
        return load_full_recipe("taught-after-probe", MOST_PRETRAINED_EPOCHS)
    return load_full_recipe("after-probe" if has_weights else "fine-tune", MOST_UNTAUGHT_EPOCHS)


def _task(session: Session, recipe: FullRecipe, teacher: Trained | None, seed: int, size: int) -> Task:
    taught_by = None
    if teacher:
        weights = session.ledger.store.weights(teacher.training.id)
        outcome = Outcome(Status.COMPLETE, details=teacher.training.details, weights=weights)
        taught_by = Teacher.of(teacher.candidate.arch, outcome)
    return Task.full(session.data, recipe, session.ledger.study.settings.metric, seed % 2**32, size, taught_by)


def _job(session: Session, task: Task, model: Candidate, earlier: Trained | None, teacher: Trained | None) -> FullJob:
    store = session.ledger.store
    notes: dict[str, Any] = {"earlier_epochs": 0}
    weights = store.weights(earlier.training.id) if earlier else None
    if earlier and earlier.is_full:
        before = earlier.training
        notes = {"earlier_epochs": before.epochs, "earlier_seconds": earlier.seconds, "earlier_training": before.id}
        notes["initial_weights"] = f"its own, after {before.epochs:.0f} epochs"
        notes |= {key: before.details[key] for key in ("teacher", "sources") if before.details.get(key)}
    if teacher:
        notes["teacher"] = teacher.candidate.arch.summary()
    return FullJob(task, Job(model.number, model.arch, weights), notes)
