"""Structural reparameterisation: the form in which a network is timed and exported."""

from copy import deepcopy

from timm.models.resnet import ResNet
from timm.utils import reparameterize_model
from torch import nn
from torch.fx.experimental.optimization import fuse


def inference_form(network: nn.Module) -> nn.Module:
    """A copy with equal outputs, with BatchNorms and residual identities folded into the convolutions."""
    network = reparameterize_model(deepcopy(network).eval(), inplace=True)
    return (fuse(network, inplace=True) if isinstance(network, ResNet) else network).eval()
