"""A study's settings, and the records of its candidates."""

import re
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

from nas.budget import Budgets
from nas.errors import InputError
from nas.metrics import METRICS
from nas.sample import training_size
from nas.timing.latency import Latency
from nas.timing.target import Target
from search_spaces import Architecture, Counts, parse_architecture, presets
from search_spaces.documents import Schema, digest

FINISHED = ("complete", "stopped", "failed")
REFERENCE, USER = "reference", "user"
# Why a network was trained: to rank it, as a finalist, to test the ranking, or to ship it.
PROXY, CONFIRMATION, CHECK, FULL = "proxy", "confirmation", "check", "full"
MAX_NAME_LENGTH = 200


class DataFacts(Schema):
    source: str
    fingerprint: str
    classes: list[str]
    # The size of the proxy's images, and how many it is scored on.
    proxy_size: int
    validation_images: int


class Settings(Schema):
    """Everything that must match for results to be comparable, and where the data was last found."""

    space: dict[str, Any]
    data: DataFacts
    target: Target
    budget: list[str]
    proxy: dict[str, Any]
    metric: str
    seed: int

    @cached_property
    def budgets(self) -> Budgets:
        return Budgets.parse(self.budget)

    def tightened(self, extra: Budgets) -> Budgets:
        """The study's budgets together with further ones."""
        return Budgets.parse([*self.budget, *extra.texts()])

    @property
    def score_name(self) -> str:
        return f"proxy {METRICS[self.metric]}"

    @property
    def full_size(self) -> int:
        """The input size of a full training."""
        return training_size(self.data.source, self.target.size)

    @cached_property
    def training_key(self) -> str:
        """Equal for studies whose proxy trainings are interchangeable."""
        return digest([self.data.fingerprint, self.proxy, self.metric, self.seed])

    def identity(self) -> dict[str, Any]:
        return {
            "space": self.space,
            "data": self.data.fingerprint,
            "target": self.target.id,
            "budget": [self.budgets.axis, sorted(self.budget)],
            "proxy recipe": self.proxy,
            "metric": self.metric,
            "seed": self.seed,
        }

    def default_name(self) -> str:
        """It depends on the identity alone, which is how the same search finds its study again."""
        main = self.budgets.on(self.budgets.axis) or self.budgets.on("p99") or "study"
        words = re.sub(r"[^\w.]+", "-", str(main))
        return f"{words}-{digest(self.identity())[:6]}"

    def differences(self, other: "Settings") -> list[str]:
        """What `other` changes, in words."""
        ours, theirs = self._descriptions(), other._descriptions()
        return [
            f"{name} ({ours[name]} → {theirs[name]})" if name in ours else name
            for name, value in self.identity().items()
            if value != other.identity()[name]
        ]

    def _descriptions(self) -> dict[str, object]:
        data = f"{self.data.source}, fingerprint {self.data.fingerprint}"
        return {"data": data, "target": self.target, "budget": self.budgets, "metric": self.metric, "seed": self.seed}

    def comparable(self, other: "Settings") -> bool:
        """Whether scores and costs mean the same in both, so that they may share a plot."""
        ours, theirs = ((s.data.fingerprint, s.proxy, s.metric, s.target.id) for s in (self, other))
        return ours == theirs


def check_study_name(name: str) -> str:
    if not 0 < len(name.strip()) <= MAX_NAME_LENGTH or not name.isprintable():
        raise InputError(f"a study's name must have 1 to {MAX_NAME_LENGTH} printable characters")
    return name


@dataclass(frozen=True)
class Study:
    id: int
    name: str
    settings: Settings


class Confirmation(NamedTuple):
    """A finalist's longer training. `accuracy` is None if it diverged. Its noise is that of so many `images`."""

    training: int
    accuracy: float | None
    images: float


@dataclass(frozen=True)
class Candidate:
    """One architecture's part in one study. `elapsed` is the study's running time when it finished."""

    number: int
    id: str
    document: dict[str, Any]
    origin: str
    counts: Counts
    status: str
    reason: str | None = None
    point: dict[str, int] | None = None
    latency: Latency | None = None
    accuracy: float | None = None
    training: int | None = None
    elapsed: float | None = None
    confirmation: Confirmation | None = field(default=None, compare=False)

    @cached_property
    def arch(self) -> Architecture:
        return parse_architecture(self.document)

    @property
    def label(self) -> str:
        """A reference model's own name, and otherwise the id."""
        if self.origin != REFERENCE:
            return self.id
        return next((name for name, arch in presets().items() if arch.id == self.id), self.arch.summary())

    @property
    def confirmed_accuracy(self) -> float | None:
        return self.confirmation.accuracy if self.confirmation else None

    @property
    def is_trial(self) -> bool:
        """Whether it counts towards `--trials`."""
        return self.status in FINISHED and self.origin != REFERENCE

    def at_pace(self, usual_ms: float | None) -> "Candidate":
        latency = self.latency and self.latency.at_pace(usual_ms)
        return self if latency is self.latency else replace(self, latency=latency)

    def cost(self, axis: str) -> float | None:
        if axis == "latency":
            return self.latency.median_ms if self.latency else None
        return getattr(self.counts, axis)
