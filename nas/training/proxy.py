"""The short training that ranks candidates. Every candidate sees the same images in the same order."""

import math
import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

import numpy as np
import safetensors.torch
import torch
from torch import Tensor, nn
from torch.nn import functional

from nas import machine
from nas.errors import first_line
from nas.metrics import score
from nas.training import fast
from nas.training.outcome import DIVERGED, Outcome
from nas.training.recipe import ProxyRecipe
from search_spaces import Architecture, Shape

if TYPE_CHECKING:
    from nas.data import Dataset

CURVE_POINTS = 20
NORM_BATCHES = 12


@dataclass(frozen=True)
class ProxyTask:
    """All that a worker needs apart from the architecture. The arrays hold the training images first."""

    recipe: ProxyRecipe
    metric: str
    seed: int
    shape: Shape
    mean: list[float]
    std: list[float]
    pixels: np.ndarray
    labels: np.ndarray
    training_images: int

    @classmethod
    def of(cls, data: "Dataset", recipe: ProxyRecipe, metric: str, seed: int) -> "ProxyTask":
        train = _subset(data, "train", recipe.images, metric)
        rows = np.concatenate([train, _subset(data, "validation", recipe.validation_images, metric)])
        shape = data.shape(min(recipe.size, data.size))
        chunks = (torch.from_numpy(data.read(chunk)) for chunk in np.array_split(rows, math.ceil(len(rows) / 256)))
        pixels = torch.cat([fast.resized(chunk.permute(0, 3, 1, 2), shape.size) for chunk in chunks])
        images = pixels.permute(0, 2, 3, 1).contiguous().numpy()
        return cls(recipe, metric, seed, shape, *data.normalisation, images, data.labels[rows], len(train))


def _subset(data: "Dataset", split: str, most: int, metric: str) -> np.ndarray:
    """At most `most` rows, with the classes in proportion or, for the balanced metric, as level as they allow."""
    rows = data.splits[split]
    labels, counts = data.labels[rows], data.class_counts(split)
    place_in_class = np.empty(len(rows))
    place_in_class[np.argsort(labels, kind="stable")] = np.concatenate([np.arange(count) for count in counts])
    order = place_in_class if metric == "balanced" else place_in_class / counts[labels]
    return rows[np.sort(np.argsort(order, kind="stable")[:most])]


class ProxyTrainer:
    """Keeps one task's images on a device, and trains any number of candidates on them."""

    def __init__(self, task: ProxyTask, device: torch.device) -> None:
        self._task, self._device = task, device
        pixels = torch.tensor(task.pixels, device=device)
        self._images = fast.normalised(pixels, task.mean, task.std, task.shape.size)
        self._labels = torch.tensor(task.labels, dtype=torch.long, device=device)
        counts = np.bincount(task.labels[: task.training_images], minlength=task.shape.classes)
        self._class_weights = fast.class_weights(task.metric, counts, device)
        self._batch_size = min(task.recipe.batch_size, task.training_images)
        self._steps_per_epoch = task.training_images // self._batch_size

    def train(self, arch: Architecture) -> Outcome:
        run = self.start(arch)
        while not (outcome := run.advance(seconds=1)):
            pass
        return outcome

    def start(self, arch: Architecture) -> "ProxyRun":
        return ProxyRun(self._steps(arch), self._device)

    def _steps(self, arch: Architecture) -> Iterator[Outcome | None]:
        """Yields after each batch, so that the caller can pause it, and the outcome last."""
        task, recipe = self._task, self._task.recipe
        torch.manual_seed(task.seed)
        network = fast.for_training(arch.build(task.shape.classes, task.shape.channels), self._device)
        optimizer = fast.make_optimizer(network, recipe)
        steps = max(recipe.epochs * self._steps_per_epoch, recipe.min_steps)
        batches, losses, curve = self._batches(), list[Tensor](), list[dict[str, float]]()
        for step in range(steps):
            images, labels = next(batches)
            with fast.mixed_precision(self._device):
                loss = functional.cross_entropy(
                    network(images), labels, self._class_weights, label_smoothing=recipe.label_smoothing
                )
            fast.descend(optimizer, loss, recipe.rate(step, steps))
            losses.append(loss.detach())
            if len(losses) >= steps / CURVE_POINTS or step == steps - 1:
                mean_loss, losses = torch.stack(losses).mean().item(), []
                if not math.isfinite(mean_loss):
                    yield Outcome("failed", f"{DIVERGED}: the loss was {mean_loss} by step {step + 1}", curve=curve)
                    return
                curve.append({"epoch": round((step + 1) / self._steps_per_epoch, 3), "loss": round(mean_loss, 4)})
            yield None
        yield from self._recompute_norm_statistics(network, batches)
        logits = []
        for images in self._images[task.training_images :].split(256):
            with torch.no_grad():
                logits.append(network.eval()(images))
            yield None
        yield self._outcome(network, torch.cat(logits), curve)

    def _batches(self) -> Iterator[tuple[Tensor, Tensor]]:
        random = torch.Generator().manual_seed(self._task.seed)
        while True:
            order = torch.randperm(self._task.training_images, generator=random).to(self._device)
            for rows in order.split(self._batch_size)[: self._steps_per_epoch]:
                yield augment(self._images[rows], self._task.recipe, random), self._labels[rows]

    def _recompute_norm_statistics(
        self, network: nn.Module, batches: Iterator[tuple[Tensor, Tensor]]
    ) -> Iterator[None]:
        """After so few steps, the running statistics lag behind the weights."""
        for module in network.modules():
            if isinstance(module, nn.BatchNorm2d):
                module.reset_running_stats()
                module.momentum = None
        for _ in range(min(NORM_BATCHES, self._steps_per_epoch)):
            with torch.no_grad(), fast.mixed_precision(self._device):
                network(next(batches)[0])
            yield None

    def _outcome(self, network: nn.Module, logits: Tensor, curve: list[dict[str, float]]) -> Outcome:
        task = self._task
        if not logits.isfinite().all():
            return Outcome("failed", f"{DIVERGED}: its outputs are not finite", curve=curve)
        details: dict[str, Any] = {
            "size": task.shape.size,
            "mean": task.mean,
            "std": task.std,
            "training_images": task.training_images,
            "validation_images": len(logits),
            "validation_loss": functional.cross_entropy(logits, self._labels[task.training_images :]).item(),
            "device": self._device.type,
            "bf16": fast.has_bf16(self._device),
            "torch": str(torch.__version__),
        }
        accuracy = score(task.metric, logits.argmax(1).cpu().numpy(), task.labels[task.training_images :])
        weights = safetensors.torch.save(fast.weights_of(network))
        return Outcome("complete", accuracy=accuracy, curve=curve, details=details, weights=weights)


class ProxyRun:
    """One training, advanced in slices. It gives way whenever something on this machine is to be timed."""

    def __init__(self, steps: Iterator[Outcome | None], device: torch.device) -> None:
        self._steps, self._device, self._seconds = steps, device, 0.0

    def advance(self, seconds: float) -> Outcome | None:
        outcome = None
        with machine.working(wait=seconds) as may_work:
            start = time.monotonic()
            try:
                while may_work and not outcome:
                    outcome = next(self._steps)
                    may_work = time.monotonic() - start < seconds and not machine.timing_wanted()
                fast.wait_for(self._device)
            except (MemoryError, RuntimeError) as error:
                # Any other error may have left the process unfit for the next trial.
                if not fast.is_out_of_memory(error):
                    raise
                outcome = Outcome("failed", f"out of memory: {first_line(error)}")
            self._seconds += time.monotonic() - start
        return outcome and replace(outcome, seconds=self._seconds)


def augment(images: Tensor, recipe: ProxyRecipe, random: torch.Generator) -> Tensor:
    """Flips and shifts each image on its own, with one indexing operation for the whole batch."""
    if not (recipe.flip or recipe.shift):
        return images
    count, size = len(images), images.shape[-1]
    offsets = torch.randint(-recipe.shift, recipe.shift + 1, (2, count, 1), generator=random)
    rows, columns = (torch.arange(size) + offsets).clamp(0, size - 1)
    if recipe.flip:
        columns = torch.where(torch.rand(count, 1, generator=random) < 0.5, columns.flip(1), columns)
    picked = images.permute(0, 2, 3, 1)[torch.arange(count)[:, None, None], rows[:, :, None], columns[:, None, :]]
    return picked.permute(0, 3, 1, 2)
