from types import SimpleNamespace

import pytest

from nas.pipeline import teaching
from nas.pipeline.options import FitOptions
from nas.pipeline.teaching import strong_teacher, teacher_for
from nas.pipeline.trained import Trained, best_of_each_network
from search_spaces.families.stock import Stock


def session_with(images, bf16=True, on_gpu=False):
    details = {"bf16": bf16, "training_images": min(images, 3000), "validation_images": 500, "processor_seconds": 45}
    store = SimpleNamespace(training_of=lambda _: SimpleNamespace(details=details))
    return SimpleNamespace(
        trainer=SimpleNamespace(workers=SimpleNamespace(on_gpu=on_gpu, count=2, threads_for=lambda jobs: 2)),
        ledger=SimpleNamespace(store=store, pretrained_front=["a probe"]),
        data=SimpleNamespace(splits={"train": range(images)}, size=192),
    )


def model(score, loss, flops=50e6):
    candidate = SimpleNamespace(counts=SimpleNamespace(flops=flops), is_pretrained=True, cost=lambda _: None)
    return Trained(candidate, SimpleNamespace(accuracy=score, details={"calibrated_loss": loss}))


@pytest.mark.parametrize(
    ("session", "seconds", "size"),
    [
        (session_with(2500), 500, 126),
        (session_with(2500), 100, None),
        (session_with(2500, bf16=False), 500, None),
        (session_with(45_000), 500, None),
        (session_with(45_000, on_gpu=True), 100, 224),
    ],
)
def test_the_strong_teacher_is_fetched_only_if_it_can_be_used(session, seconds, size):
    arch = strong_teacher(session, seconds)
    assert (arch and arch.input_size) == size


def test_a_space_of_ones_own_asks_for_no_other_weights():
    changes = [{}, {"space": "mine.yaml"}, {"pretrained": False}]
    asked = [FitOptions(data="photos", budget="latency<1ms", **one).has_shipped_weights for one in changes]
    assert asked == [True, False, False]


def test_a_teacher_must_be_clearly_better_and_leave_time():
    session, student = session_with(2500), model(0.92, 0.25)
    strong, cheap, equal = model(0.95, 0.15, flops=2e9), model(0.94, 0.2), model(0.925, 0.245)

    def chosen(known, seconds):
        return teacher_for(session, student.candidate, student, known, seconds, images=500)

    assert [chosen([strong, cheap], seconds) for seconds in (600, 100, 10)] == [strong, cheap, None]
    assert chosen([equal], 600) is None


@pytest.mark.parametrize(
    ("seconds", "then", "is_tuned", "expected"),
    [(100, 250, False, True), (30, 250, False, False), (100, 60, False, False), (100, 250, True, False)],
)
def test_a_teacher_is_fine_tuned_once_and_only_if_it_can_then_teach(monkeypatch, seconds, then, is_tuned, expected):
    student, teacher = model(0.93, 0.2), model(0.92, 0.2, flops=2e9)
    teacher.candidate.confirmation = is_tuned
    monkeypatch.setattr(teaching, "teachers", lambda _: [student, teacher])
    found = teaching.teacher_worth_tuning(session_with(2500), student.candidate, seconds, then)
    assert found is (teacher.candidate if expected else None)


def test_a_network_is_fine_tuned_at_its_largest_size_unless_that_is_clearly_worse():
    def probe(name, size, score, loss):
        one = model(score, loss)
        vars(one.candidate).update(arch=Stock(name=name), input_size=size)
        one.training.as_confirmation = lambda: SimpleNamespace(is_full=False)
        return one

    tied = [probe("a", 192, 0.905, 0.31), probe("a", 224, 0.9, 0.315)]
    apart = [probe("b", 128, 0.92, 0.26), probe("b", 224, 0.88, 0.35)]
    chosen = best_of_each_network([*tied, *apart, probe("vit_patch16", 160, 0.9, 0.28)], images=500)
    assert [(one.arch.name, one.input_size) for one in chosen] == [("vit_patch16", 160), ("b", 128), ("a", 224)]
