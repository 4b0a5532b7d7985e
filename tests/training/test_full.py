import pytest
import torch
from helpers import TINY_ARCH

from nas.data import load_dataset
from nas.training.batches import Batches
from nas.training.full import FullTraining, Learner
from nas.training.processes import Processes
from nas.training.recipe import FullRecipe, load_full_recipe


def training(images, recipe, checkpoint, teacher=None):
    torch.manual_seed(0)
    data = load_dataset(images)
    student = Learner(TINY_ARCH.build(3), *data.normalisation, 16)
    return FullTraining(student, data, recipe, "accuracy", 0, Processes(torch.device("cpu")), checkpoint, teacher)


@pytest.mark.parametrize("name", ["default", "comnet-200"])
def test_a_resumed_training_ends_with_the_same_weights(images, tmp_path, name):
    recipe = load_full_recipe(name).model_copy(update={"epochs": 2, "batch_size": 32})

    def stop(history):
        if history.step == 6:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        training(images, recipe, tmp_path / "resumed").run(stop)
    resumed, straight, steps = *(training(images, recipe, tmp_path / file) for file in ("resumed", "straight")), []
    resumed.run(lambda history: steps.append(history.step))
    straight.run()
    assert steps == [5, 6, 7, 8]
    torch.testing.assert_close(resumed.student.network.state_dict(), straight.student.network.state_dict())


def test_the_student_follows_its_teacher(images, tmp_path):
    class Liar(torch.nn.Module):
        def forward(self, x):
            return 20 * x.mean((2, 3)).roll(1, dims=1)

    recipe = FullRecipe(epochs=5, batch_size=16, teacher_weight=1)
    data = load_dataset(images)
    honest = training(images, recipe, tmp_path / "honest").run()
    misled = training(images, recipe, tmp_path / "misled", Learner(Liar(), *data.normalisation, 8)).run()
    assert honest.curve[-1]["score"] > 0.8 > 0.4 > misled.curve[-1]["score"]


def test_processes_share_each_batch_without_overlap(images):
    data, recipe = load_dataset(images), FullRecipe(batch_size=16, crop="none")
    halves = [Batches(data, recipe, 0, rank, processes=2)[3][0] for rank in (0, 1)]
    assert torch.equal(torch.cat(halves), Batches(data, recipe, 0)[3][0])
