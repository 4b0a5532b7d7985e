"""Any of timm's own networks, by name, so that it can be timed, trained and exported like a searched one."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, ClassVar

from pydantic import Field

from search_spaces.architecture import Architecture, Shape
from search_spaces.documents import InputError
from search_spaces.layers import Layer

if TYPE_CHECKING:
    from torch import nn


class Stock(Architecture):
    """Unlike the other families, this one has to build the network to count it."""

    name_of_family: ClassVar[str] = "timm"

    name: str = Field(pattern=r"^[a-z0-9_]+$")
    # For networks that are built for one resolution, such as vision transformers.
    img_size: int | None = Field(None, ge=1, le=4096)

    def layers(self, shape: Shape) -> Iterator[Layer]:
        from search_spaces.networks.tracing import traced_flops

        network = self.build(shape.classes, shape.channels)
        params = sum(parameter.numel() for parameter in network.parameters())
        yield Layer("dense", "network", params, traced_flops(network, shape.channels, shape.size), 0)

    def depth(self) -> int:
        from search_spaces.networks.tracing import traced_depth

        network: Any = self.build()
        return traced_depth(network, self.img_size or network.pretrained_cfg["input_size"][-1])

    def summary(self) -> str:
        return self.name

    def options(self) -> dict[str, Any]:
        """Arguments for `timm.create_model`."""
        return {"img_size": self.img_size} if self.img_size else {}

    def build(self, num_classes: int = 1000, in_chans: int = 3, **options: Any) -> "nn.Module":
        import timm

        if not timm.is_model(self.name):
            raise InputError(f"timm has no model named '{self.name}'")
        return timm.create_model(self.name, num_classes=num_classes, in_chans=in_chans, **self.options(), **options)
