"""Training recipes, as data."""

import math
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal, NamedTuple, Self

from pydantic import Field

from nas.study.sizes import scaled
from search_spaces.documents import Schema, as_document, find_file, read_document

if TYPE_CHECKING:
    from nas.data import Dataset

_SHIPPED = Path(__file__).parent / "recipes"
SMALLEST_BATCH = 16
# Growing images pass through so many sizes, none of them smaller than this.
_SIZES, _SMALLEST_SIZE = 3, 32


class Augmentation(NamedTuple):
    """`shift` is in pixels, `smallest_crop` a share of the area, `erase` a chance and `mixup` an α.

    `policy` is applied image by image, on the CPU.
    """

    shift: int = 0
    flip: bool = False
    crop_chance: float = 0
    smallest_crop: float = 1
    erase: float = 0
    mixup: float = 0
    policy: str | None = None


class Freezing(NamedTuple):
    """What stays as it is: a share of the layers, counted from the input, and perhaps BatchNorm's statistics."""

    share: float = 0
    statistics: bool = False


class Recipe(Schema):
    """What proxy and full recipes share. Points in the schedule are shares of it, so `epochs` rescales them."""

    epochs: int = Field(3, ge=1, le=10_000)
    batch_size: int = Field(128, ge=2, le=65_536)
    optimizer: Literal["adamw", "sgd", "muon"] = "adamw"
    learning_rate: float = Field(0.004, gt=0)
    # Muon's own rate, as a multiple of that.
    muon_factor: float = Field(5, gt=0)
    momentum: float = Field(0.9, ge=0, lt=1)
    nesterov: bool = True
    weight_decay: float = Field(0.05, ge=0)
    schedule: Literal["one-cycle", "cosine", "step"] = "one-cycle"
    warmup: float = Field(0.25, ge=0, lt=1)
    step_every: float = Field(0.3, gt=0, le=1)
    step_factor: float = Field(0.1, gt=0, le=1)
    label_smoothing: float = Field(0, ge=0, lt=1)
    flip: bool | Literal["auto"] = False
    teacher_weight: float = Field(0.7, ge=0, le=1)
    teacher_temperature: float = Field(2, gt=0)

    def for_data(self, data: "Dataset") -> Self:
        """The recipe as it is trained and stored, with `flip: auto` settled."""
        return self.model_copy(update={"flip": data.mirror_is_safe}) if self.flip == "auto" else self

    def batch_for(self, images: int) -> int:
        return min(self.batch_size, images)

    def steps_for(self, steps_per_epoch: int) -> int:
        return self.epochs * steps_per_epoch

    def size_seen(self, input_size: int) -> int:
        """The size at which it trains a network that has its own."""
        return input_size

    def augmentation(self, size: int) -> Augmentation:
        """For images that are stored at that size."""
        raise NotImplementedError

    def freezing(self) -> Freezing:
        return Freezing()

    def size_at(self, progress: float, size: int) -> int:
        """Of the images at that share of the schedule, for a network whose input has that size."""
        return size

    def rate(self, progress: float) -> float:
        """The learning rate at that share of the schedule."""
        if progress < self.warmup:
            return self.learning_rate * progress / self.warmup
        if self.schedule == "step":
            return self.learning_rate * self.step_factor ** (progress // self.step_every)
        decayed = (progress - self.warmup) / (1 - self.warmup)
        factor = (1 + math.cos(math.pi * decayed)) / 2 if self.schedule == "cosine" else 1 - decayed
        return self.learning_rate * factor


class ProxyRecipe(Recipe):
    images: int = Field(10_000, ge=2)
    validation_images: int = Field(2_000, ge=1)
    size: int = Field(32, ge=1, le=1024)
    scale: float = Field(1, gt=0, le=1)
    min_steps: int = Field(0, ge=0, le=10_000_000)
    shift: int = Field(0, ge=0, le=256)

    def size_seen(self, input_size: int) -> int:
        return scaled(input_size, self.scale)

    def steps_for(self, steps_per_epoch: int) -> int:
        return max(super().steps_for(steps_per_epoch), self.min_steps)

    def augmentation(self, size: int) -> Augmentation:
        return Augmentation(self.shift, self.flip is True)


class ProbeRecipe(Recipe):
    """A linear probe takes no steps. It is fitted on so many images for each class, within limits."""

    batch_size: int = 32
    images_of_a_class: int = 30
    fewest_images: int = 3_000
    most_images: int = 20_000
    validation_images: int = 5_000

    def images_for(self, classes: int) -> int:
        return min(max(self.images_of_a_class * classes, self.fewest_images), self.most_images)

    def augmentation(self, size: int) -> Augmentation:
        return Augmentation()


class FullRecipe(Recipe):
    epochs: int = Field(30, ge=1, le=10_000)
    crop: Literal["none", "shift", "resized"] = "shift"
    smallest_crop: float = Field(0.08, gt=0, le=1)
    crop_chance: float = Field(1, gt=0, le=1)
    first_size: float = Field(1, gt=0, le=1)
    frozen: float = Field(0, ge=0, lt=1)
    frozen_statistics: bool = False
    head_scale: float = Field(1, ge=0, le=1)
    transformer_rate: float | None = Field(None, gt=0)
    augment: Literal["none", "trivial", "autoaugment"] = "none"
    erase: float = Field(0, ge=0, le=1)
    mixup: float = Field(0, ge=0)
    min_batches: int = Field(0, ge=0, le=10_000)

    def batch_for(self, images: int) -> int:
        """On a small set the batch shrinks, or an epoch would be too few steps to learn in."""
        return min(super().batch_for(images), max(SMALLEST_BATCH, images // max(1, self.min_batches)))

    def augmentation(self, size: int) -> Augmentation:
        shift = max(1, size // 10) if self.crop == "shift" else 0
        policy = None if self.augment == "none" else self.augment
        crop_chance = self.crop_chance if self.crop == "resized" else 0
        return Augmentation(shift, self.flip is True, crop_chance, self.smallest_crop, self.erase, self.mixup, policy)

    def freezing(self) -> Freezing:
        return Freezing(self.frozen, self.frozen_statistics)

    def size_at(self, progress: float, size: int) -> int:
        """It grows from `first_size` to the whole in equal parts of the schedule."""
        grown = min(1, math.floor(progress * _SIZES) / (_SIZES - 1))
        share = self.first_size + (1 - self.first_size) * grown
        return size if share >= 1 else min(size, max(_SMALLEST_SIZE, 8 * round(share * size / 8)))


def load_proxy_recipe(
    path: str | Path | dict[str, Any] | None = None, on_gpu: bool = False, for_sizes: bool = False
) -> ProxyRecipe:
    """The user's file, or the default for the device, and for networks with or without sizes of their own."""
    if isinstance(path, dict):
        return ProxyRecipe.parse(as_document(path, "proxy"), "proxy")
    on_cpu = "proxy-sizes.yaml" if for_sizes else "proxy.yaml"
    default = _SHIPPED / ("proxy-gpu.yaml" if on_gpu else on_cpu)
    return ProxyRecipe.parse(read_document(Path(path or default).expanduser()), path)


def load_full_recipe(name: str | Path | dict[str, Any], epochs: int | None = None) -> FullRecipe:
    """A shipped recipe by its name, or a recipe file. `epochs` replaces its own."""
    if isinstance(name, dict):
        recipe = FullRecipe.parse(as_document(name, "recipe"), "recipe")
    else:
        recipe = FullRecipe.parse(read_document(find_file(name, _SHIPPED / "full", "recipe")), name)
    return FullRecipe.parse(recipe.model_dump() | {"epochs": epochs}, "--epochs") if epochs else recipe
