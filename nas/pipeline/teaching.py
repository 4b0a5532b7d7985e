"""Which model teaches which, and whether there is time for it."""

import math

from nas.engine.session import Session
from nas.pipeline.choice import contenders
from nas.pipeline.trained import Trained, teachers
from nas.study import Candidate
from search_spaces.families.stock import Stock

# Its probe often beats fine-tuned mobile networks.
STRONG_TEACHER = "vit_small_patch14_dinov2.lvd142m"
# Multiples of its patch. The larger is for a GPU and large images.
_STRONG_SIZE, _LARGER_STRONG_SIZE = 126, 224
# About how many images of the smaller size it reads in a second on a CPU core, with bf16 and without.
_STRONG_PACE, _STRONG_PACE_IN_FP32 = 85, 25
# The most of the time left that its probe may take, and the least that is expected to remain for its student.
STRONG_PROBE_SHARE, _STUDENT_SHARE = 0.12, 0.5
# In less time than so many taught epochs take, a student learns more from the further epochs that it gets alone.
LEAST_TAUGHT_EPOCHS, LEAST_TAUGHT_EPOCHS_IF_PRETRAINED = 30, 8
# Fine-tuning a teacher is worth it from two epochs on, which cost as much as reading the images so many times.
_LEAST_TUNING_PASSES = 5
# A cheaper teacher may trail the best one by so much.
MOST_TEACHER_GAP = 0.03
# About how many FLOPs of a student a CPU core trains through in a second.
_FLOPS_PER_SECOND = 30e9


def strong_teacher(session: Session, seconds_left: float) -> Stock | None:
    """If there is time to probe it, and for a student to learn from it."""
    workers, ledger, data = session.trainer.workers, session.ledger, session.data
    if not ledger.pretrained_front:
        return None
    if not workers.on_gpu:
        probe = ledger.store.training_of(ledger.pretrained_front[-1]).details
        pace = (_STRONG_PACE if probe["bf16"] else _STRONG_PACE_IN_FP32) * workers.threads_for(jobs=1)
        probing = (probe["training_images"] + probe["validation_images"]) / pace
        teaching = LEAST_TAUGHT_EPOCHS_IF_PRETRAINED * len(data.splits["train"]) / pace
        if probing > STRONG_PROBE_SHARE * seconds_left or teaching > _STUDENT_SHARE * seconds_left:
            return None
    size = _LARGER_STRONG_SIZE if workers.on_gpu and data.size > _STRONG_SIZE else _STRONG_SIZE
    return Stock(weights=STRONG_TEACHER, input_size=size, img_size=size)


def teacher_for(
    session: Session, student: Candidate, earlier: Trained | None, known: list[Trained], seconds: float, images: float
) -> Trained | None:
    """The best of the `known`, who come best first, that so many seconds of one core afford."""
    for teacher in known:
        is_near_the_best = teacher.score >= known[0].score - MOST_TEACHER_GAP
        is_better = is_clearly_better(teacher, earlier, images) if earlier else not student.is_pretrained
        if is_near_the_best and is_better and _has_time_for(session, teacher.candidate, student, seconds):
            return teacher
    return None


def teacher_worth_tuning(session: Session, student: Candidate, seconds: float, then: float) -> Candidate | None:
    """The best teacher, if it is only a probe so far, `seconds` can better it, and the student `then` has its time."""
    ledger, workers = session.ledger, session.trainer.workers
    others = [one for one in teachers(ledger) if one.candidate.counts.flops > student.counts.flops]
    if not others or (teacher := others[0].candidate).confirmation:
        return None
    tuning = _LEAST_TUNING_PASSES * len(session.data.splits["train"]) * _seconds_to_read(session, teacher)
    can_be_tuned = workers.on_gpu or tuning < seconds * workers.count
    return teacher if can_be_tuned and _has_time_for(session, teacher, student, then * workers.count) else None


def is_clearly_better(one: Trained, other: Trained, images: float) -> bool:
    return contenders([one.offer(one.score), other.offer(other.score)], images) == [0]


def _seconds_to_read(session: Session, teacher: Candidate) -> float:
    """One image. It gets through FLOPs as fast as a student, or as its probe did, which for a transformer is faster."""
    probe = session.ledger.store.training_of(teacher).details
    probed = probe.get("processor_seconds", math.inf) / (probe["training_images"] + probe["validation_images"])
    return min(probed, teacher.counts.flops / _FLOPS_PER_SECOND)


def _has_time_for(session: Session, teacher: Candidate, student: Candidate, seconds: float) -> bool:
    an_image = _seconds_to_read(session, teacher) + student.counts.flops / _FLOPS_PER_SECOND
    an_epoch = len(session.data.splits["train"]) * an_image
    epochs = LEAST_TAUGHT_EPOCHS_IF_PRETRAINED if student.is_pretrained else LEAST_TAUGHT_EPOCHS
    return session.trainer.workers.on_gpu or seconds > epochs * an_epoch
