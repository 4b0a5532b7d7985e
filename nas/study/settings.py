"""A study, and the settings that identify it."""

import re
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from nas.cost.budget import Budgets
from nas.cost.target import AUTO, Target
from nas.study.candidates import Candidate
from nas.study.metrics import METRICS
from nas.study.sample import training_size
from nas.study.sizes import scaled
from nas.support.errors import InputError
from search_spaces.documents import Schema, digest
from search_spaces.space import INPUT_SIZE

MAX_NAME_LENGTH = 200


class DataFacts(Schema):
    source: str
    fingerprint: str
    classes: list[str]
    # The values that become black and white, for images of more than 8 bits.
    value_range: tuple[float, float] | None = None
    # The size of the proxy's images, and how many it is scored on.
    proxy_size: int
    validation_images: int


class Settings(Schema):
    """Everything that must match for results to be comparable, and where the data was last found.

    Where its networks have sizes of their own, the target has the largest.
    """

    space: dict[str, Any]
    more_spaces: list[dict[str, Any]] = []  # noqa: RUF012 (pydantic copies it)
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
    def spaces(self) -> list[dict[str, Any]]:
        """Those of pretrained networks come last."""
        return [self.space, *self.more_spaces]

    @property
    def varies_size(self) -> bool:
        """Whether its first space gives networks sizes of their own."""
        return INPUT_SIZE in self.space

    @property
    def is_stand_in(self) -> bool:
        """Whether networks are ranked on images of another size than they are timed at."""
        return not self.varies_size and self.data.proxy_size != self.target.size

    @cached_property
    def input_sizes(self) -> list[int]:
        """Every size that its spaces offer."""
        return self._sizes_in(self.spaces)

    @property
    def largest_from_scratch(self) -> int:
        """The input size. Pretrained networks may be offered larger ones."""
        from_scratch = [space for space in self.spaces if space.get("weights", "none") == "none"]
        return max(self._sizes_in(from_scratch), default=self.target.size)

    def _sizes_in(self, spaces: list[dict[str, Any]]) -> list[int]:
        written = [space.get(INPUT_SIZE, self.target.size) for space in spaces]
        return sorted({size for sizes in written for size in (sizes if isinstance(sizes, list) else [sizes])})

    def size_of(self, candidate: Candidate) -> int:
        """The input size at which it is counted and timed."""
        return candidate.input_size or self.target.size

    def proxy_size_of(self, candidate: Candidate) -> int:
        """The size of the images that gave its proxy score."""
        if not candidate.input_size:
            return self.data.proxy_size
        return scaled(candidate.input_size, 1 if candidate.is_pretrained else self.proxy.get("scale", 1))

    def precision_of(self, candidate: Candidate) -> str:
        """It stays `auto` only for a candidate that was not timed."""
        if self.target.precision == AUTO and candidate.latency and candidate.latency.precision:
            return candidate.latency.precision
        return self.target.precision

    def target_of(self, candidate: Candidate) -> Target:
        return self.target.model_copy(
            update={"size": self.size_of(candidate), "precision": self.precision_of(candidate)}
        )

    @property
    def target_text(self) -> str:
        sizes = self.input_sizes
        return self.target.described(f"inputs of {sizes[0]} to {sizes[-1]} px") if sizes[1:] else str(self.target)

    @property
    def score_name(self) -> str:
        return f"proxy {METRICS[self.metric]}"

    @property
    def full_size(self) -> int:
        """The input size of a full training, for a network with none of its own."""
        return training_size(self.data.source, self.target.size)

    @cached_property
    def training_key(self) -> str:
        """Equal for studies whose proxy trainings are interchangeable."""
        return digest([self.data.fingerprint, self.proxy, self.metric, self.seed])

    def identity(self) -> dict[str, Any]:
        return {
            "space": self.spaces if self.more_spaces else self.space,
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
        words = {name: f"{name} ({ours[name]} → {theirs[name]})" for name in ours}
        if self.varies_size != other.varies_size:
            sizes = [f"{one.target.size} px" if not one.varies_size else "searched" for one in (self, other)]
            words["space"] = f"input size ({' → '.join(sizes)}; --input-size sets it)"
        if self.data.source == other.data.source:
            words["data"] = "data (its images have changed, or are now split or scaled in a better way)"
        return [words.get(name, name) for name, value in self.identity().items() if value != other.identity()[name]]

    def _descriptions(self) -> dict[str, object]:
        data = f"{self.data.source}, fingerprint {self.data.fingerprint}"
        proxy = " ".join(f"{key}={value}" for key, value in self.proxy.items()) or "the defaults"
        plain = {"target": self.target, "budget": self.budgets, "metric": self.metric, "seed": self.seed}
        return {"data": data, "proxy recipe": proxy, **plain}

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
