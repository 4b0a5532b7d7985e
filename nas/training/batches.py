"""Streams augmented batches from the memory-mapped cache. A step's batch depends on the seed and the step alone."""

import random
from functools import lru_cache
from typing import TYPE_CHECKING, Any

import numpy as np
import torch
from PIL import Image
from timm.data import Mixup
from torch import Tensor
from torchvision import transforms

from nas.training.augment import shifted_and_flipped
from nas.training.recipe import FullRecipe

if TYPE_CHECKING:
    from nas.data import Dataset


def _per_image_steps(recipe: FullRecipe, size: int) -> transforms.Compose:
    steps: list[Any] = []
    if recipe.crop == "resized":
        steps.append(transforms.RandomResizedCrop(size))
    if recipe.augment != "none":
        steps.append(transforms.TrivialAugmentWide() if recipe.augment == "trivial" else transforms.AutoAugment())
    steps.append(transforms.PILToTensor())
    if recipe.erase:
        steps.append(transforms.RandomErasing(recipe.erase, value=127))
    return transforms.Compose(steps)


class Batches(torch.utils.data.Dataset[tuple[Tensor, Tensor]]):
    """Item `step` is one process's share of that step's batch: pixels from 0 to 255, channels last, and targets."""

    def __init__(self, data: "Dataset", recipe: FullRecipe, seed: int, rank: int = 0, processes: int = 1) -> None:
        self._data, self._seed, self._rank, self._processes = data, seed, rank, processes
        images = len(data.splits["train"])
        # Even, since mixup pairs the images up.
        self._share = max(2, min(recipe.batch_size, images) // processes // 2 * 2)
        self.batch_size = self._share * processes
        self.steps_per_epoch = max(1, images // self.batch_size)
        size = data.pixels.shape[1]
        self._per_image = _per_image_steps(recipe, size)
        self._shift, self._flip = max(1, size // 10) if recipe.crop == "shift" else 0, recipe.flip
        self._mixup = recipe.mixup and Mixup(recipe.mixup, label_smoothing=0, num_classes=len(data.classes))
        self._order = lru_cache(1)(lambda epoch: np.random.default_rng([seed, epoch]).permutation(data.splits["train"]))

    def __getitem__(self, step: int) -> tuple[Tensor, Tensor]:
        epoch, position = divmod(step, self.steps_per_epoch)
        start = position * self.batch_size + self._rank * self._share
        rows = self._order(epoch).take(range(start, start + self._share), mode="wrap")
        seed = random.Random(f"{self._seed}/{step}/{self._rank}").getrandbits(32)
        pixels = torch.from_numpy(self._data.read(rows))
        labels = torch.from_numpy(self._data.labels[rows]).long()
        # torchvision draws from torch's global generator, and timm from NumPy's.
        with torch.random.fork_rng(devices=[]):
            torch.default_generator.manual_seed(seed)
            pixels = shifted_and_flipped(pixels, self._shift, self._flip)
            if len(self._per_image.transforms) > 1:  # More than the conversion back to a tensor.
                pictures = (Image.fromarray(image.squeeze(-1).numpy()) for image in pixels)
                pixels = torch.stack([self._per_image(picture).permute(1, 2, 0) for picture in pictures])
        if not self._mixup:
            return pixels, labels
        np.random.seed(seed)
        return self._mixup(pixels.float(), labels)
