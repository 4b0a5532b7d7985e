"""Training recipes, as data."""

import math
from pathlib import Path
from typing import Literal

from pydantic import Field

from search_spaces.documents import Schema, find_file, read_document

_SHIPPED = Path(__file__).parent / "recipes"


class Optimisation(Schema):
    """What proxy and full recipes share. Points in the schedule are shares of it, so `epochs` rescales them."""

    epochs: int = Field(3, ge=1, le=10_000)
    batch_size: int = Field(128, ge=2, le=65_536)
    optimizer: Literal["adamw", "sgd"] = "adamw"
    learning_rate: float = Field(0.004, gt=0)
    momentum: float = Field(0.9, ge=0, lt=1)
    nesterov: bool = True
    weight_decay: float = Field(0.05, ge=0)
    schedule: Literal["one-cycle", "cosine", "step"] = "one-cycle"
    warmup: float = Field(0.25, ge=0, lt=1)
    step_every: float = Field(0.3, gt=0, le=1)
    step_factor: float = Field(0.1, gt=0, le=1)
    label_smoothing: float = Field(0, ge=0, lt=1)
    flip: bool = False

    def rate(self, step: int, steps: int) -> float:
        """The learning rate at a step, counted from 0."""
        progress = (step + 0.5) / steps
        if progress < self.warmup:
            return self.learning_rate * progress / self.warmup
        if self.schedule == "step":
            return self.learning_rate * self.step_factor ** (progress // self.step_every)
        decayed = (progress - self.warmup) / (1 - self.warmup)
        factor = (1 + math.cos(math.pi * decayed)) / 2 if self.schedule == "cosine" else 1 - decayed
        return self.learning_rate * factor


class ProxyRecipe(Optimisation):
    images: int = Field(10_000, ge=2)
    validation_images: int = Field(2_000, ge=1)
    size: int = Field(32, ge=1, le=1024)
    min_steps: int = Field(0, ge=0, le=10_000_000)
    shift: int = Field(0, ge=0, le=256)


class FullRecipe(Optimisation):
    epochs: int = Field(30, ge=1, le=10_000)
    crop: Literal["none", "shift", "resized"] = "shift"
    augment: Literal["none", "trivial", "autoaugment"] = "none"
    erase: float = Field(0, ge=0, le=1)
    mixup: float = Field(0, ge=0)
    teacher_weight: float = Field(0.7, ge=0, le=1)
    teacher_temperature: float = Field(2, gt=0)


def load_proxy_recipe(path: str | Path | None = None) -> ProxyRecipe:
    return ProxyRecipe.parse(read_document(Path(path or _SHIPPED / "proxy.yaml").expanduser()), path)


def load_full_recipe(name: str | Path, epochs: int | None = None) -> FullRecipe:
    """A shipped recipe by its name, or a recipe file. `epochs` replaces its own."""
    recipe = FullRecipe.parse(read_document(find_file(name, _SHIPPED / "full", "recipe")), name)
    return FullRecipe.parse(recipe.model_dump() | {"epochs": epochs}, "--epochs") if epochs else recipe
