"""What a training hands back."""

from dataclasses import dataclass, field
from typing import Any

DIVERGED = "diverged"
WORKER_LOST = "crashed: its worker died, perhaps killed for lack of memory"


@dataclass(frozen=True)
class Outcome:
    """`accuracy` is the study's metric on the validation split. `weights` is a safetensors file.

    `details` holds the input size and normalisation that go with the weights, and what they were trained on.
    """

    status: str
    reason: str | None = None
    accuracy: float | None = None
    seconds: float = 0.0
    curve: list[dict[str, float]] = field(default_factory=list)
    details: dict[str, Any] = field(default_factory=dict)
    weights: bytes | None = field(default=None, repr=False)
