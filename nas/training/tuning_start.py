"""Fits a fine-tuning's first steps to the weights that it starts from."""

import statistics
from typing import Any

import torch
from torch import nn

from nas.training.recipe import FullRecipe, Recipe


def shrink_head(network: nn.Module, recipe: Recipe) -> None:
    """A probe's weights are large, and their gradients undo trained features. Smaller ones give the same answers."""
    if not isinstance(recipe, FullRecipe) or recipe.head_scale == 1 or not _can_rescale(network):
        return
    from nas.pretrained.weights import last_layers  # It imports timm, which takes a second.

    with torch.no_grad():
        for layer in last_layers(network):
            for weight in layer.parameters():
                weight.mul_(recipe.head_scale)


def _can_rescale(network: Any) -> bool:
    """Whether a hidden layer or a transformer's norm precedes the head. Any other would bend its features to regrow."""
    has_hidden_layer = getattr(network, "head_hidden_size", 0) > getattr(network, "num_features", 0)
    return has_hidden_layer or _is_transformer(network)


def _is_transformer(network: nn.Module) -> bool:
    return hasattr(network, "patch_embed")


def rate_factor(network: Any, recipe: Recipe) -> float:
    """On the recipe's learning rate. Transformers' weights differ fourfold in size, and so do the rates they bear."""
    if not isinstance(recipe, FullRecipe) or not recipe.transformer_rate or not _is_transformer(network):
        return 1
    spreads = [float(layer.weight.detach().std()) for layer in network.modules() if isinstance(layer, nn.Linear)]
    return recipe.transformer_rate * statistics.median(spreads) / recipe.learning_rate
