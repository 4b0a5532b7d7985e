"""Structural reparameterisation: the form in which a network is timed and exported."""

from copy import deepcopy

from torch import nn

from search_spaces.networks.blocks import ConvBlock
from search_spaces.networks.staged import StagedNetwork


def inference_form(network: nn.Module, in_place: bool = False) -> nn.Module:
    """A copy with equal outputs, with BatchNorms and residual identities folded into the convolutions."""
    network = (network if in_place else deepcopy(network)).eval()
    if isinstance(network, StagedNetwork):  # It needs no timm, which takes seconds to import.
        for block in [module for module in network.modules() if isinstance(module, ConvBlock)]:
            block.reparameterize()
        return network.eval()
    from timm.models.resnet import ResNet
    from timm.utils import reparameterize_model
    from torch.fx.experimental.optimization import fuse

    from search_spaces.networks.transformers import streamline

    streamline(network)
    network = reparameterize_model(network, inplace=True)
    return (fuse(network, inplace=True) if isinstance(network, ResNet) else network).eval()
