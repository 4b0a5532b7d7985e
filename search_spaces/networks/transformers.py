"""The inference form of timm's plain vision transformers: the same outputs for less work."""

from typing import Any

from timm.models.vision_transformer import Block, VisionTransformer
from torch import Tensor, nn


class _LastBlock(nn.Module):
    """Only the class token is read after it, so the other tokens need not pass through its MLP."""

    def __init__(self, block: Any) -> None:
        super().__init__()
        self.block = block

    def forward(self, tokens: Tensor) -> Tensor:
        block = self.block
        first = (tokens + block.ls1(block.attn(block.norm1(tokens))))[:, :1]
        return first + block.ls2(block.mlp(block.norm2(first)))


def streamline(network: Any) -> None:
    """In place. Any other network stays as it is."""
    if type(network) is not VisionTransformer or any(type(block) is not Block for block in network.blocks):
        return
    for block in network.blocks:  # The fused form is exported with its scale worked out anew in every run.
        block.attn.fused_attn = False  # type: ignore[union-attr]
    if network.global_pool == "token":
        network.blocks[-1] = _LastBlock(network.blocks[-1])
