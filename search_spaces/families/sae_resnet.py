"""ResNet and ResNeXt (32×4d) with SaE after each bottleneck's last BatchNorm."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any, ClassVar, Literal

from pydantic import Field

from search_spaces.architecture import Architecture, Shape
from search_spaces.documents import Schema
from search_spaces.layers import Conv, Layer, OptionalSaE, SaE, classifier_cost, halved

if TYPE_CHECKING:
    from torch import nn

_STEM_CHANNELS = 64
# Groups in the 3×3 convolution, and channels per group when a stage is 64 wide.
_GROUPS = {"resnet": (1, 64), "resnext": (32, 4)}


class Stage(Schema):
    blocks: int = Field(ge=1, le=64)
    sae: OptionalSaE = None


class SaEResNet(Architecture):
    name_of_family: ClassVar[str] = "sae-resnet"
    stage_schema: ClassVar[type[Schema]] = Stage
    stage_count: ClassVar[int] = 4

    backbone: Literal["resnet", "resnext"] = "resnet"
    width: int = Field(64, ge=16, le=256)
    stages: tuple[Stage, ...] = Field(min_length=4, max_length=4)

    @classmethod
    def presets(cls) -> dict[str, Architecture]:
        stages = tuple(Stage(blocks=blocks, sae=SaE(cardinality=4, reduction=32)) for blocks in (3, 4, 6, 3))
        return {"sae-resnet50": cls(stages=stages), "sae-resnext50": cls(backbone="resnext", stages=stages)}

    def layers(self, shape: Shape) -> Iterator[Layer]:
        groups, group_width = _GROUPS[self.backbone]
        yield Conv(shape.channels, _STEM_CHANNELS, kernel=7).cost("stem", halved(shape.size))
        inputs, size = _STEM_CHANNELS, halved(halved(shape.size))
        for index, stage in enumerate(self.stages):
            name, planes = f"stage {index + 1}", self.width << index
            inner, outputs = planes * group_width // 64 * groups, 4 * planes
            for block in range(stage.blocks):
                yield Conv(inputs, inner).cost(name, size)
                if index and not block:
                    size = halved(size)
                yield Conv(inner, inner, kernel=3, groups=groups).cost(name, size)
                yield Conv(inner, outputs).cost(name, size)
                if stage.sae:
                    yield stage.sae.cost(name, outputs, size)
                if inputs != outputs:
                    yield Conv(inputs, outputs).cost(name, size)
                inputs = outputs
        yield classifier_cost(inputs, shape.classes, size)

    def depth(self) -> int:
        return 3 * sum(stage.blocks for stage in self.stages) + 2

    def canonical(self) -> dict[str, Any]:
        settings = super().canonical()
        for written, hidden in zip(settings["stages"], self._hidden_by_channels().values(), strict=True):
            if hidden:
                written["sae"] = hidden
        return settings

    def summary(self) -> str:
        stages = (f"{stage.blocks}{'s' if stage.sae else ''}" for stage in self.stages)
        return f"{self.backbone} w{self.width} {' '.join(stages)}"

    def _hidden_by_channels(self) -> dict[int, int | None]:
        outputs = [4 * self.width << index for index in range(4)]
        return {out: stage.sae.hidden(out) if stage.sae else None for out, stage in zip(outputs, self.stages)}  # noqa: B905

    def build(self, num_classes: int = 1000, in_chans: int = 3, **options: Any) -> "nn.Module":
        from timm.models.resnet import Bottleneck, ResNet

        from search_spaces.networks.blocks import Excitation

        hidden = self._hidden_by_channels()

        def attention(channels: int, **placement: Any) -> Excitation | None:
            return Excitation(channels, width) if (width := hidden[channels]) else None

        groups, group_width = _GROUPS[self.backbone]
        return ResNet(
            Bottleneck,  # type: ignore[arg-type]
            layers=tuple(stage.blocks for stage in self.stages),
            channels=tuple(self.width << index for index in range(4)),
            cardinality=groups,
            base_width=group_width,
            block_args={"attn_layer": attention},
            num_classes=num_classes,
            in_chans=in_chans,
            **options,
        )
