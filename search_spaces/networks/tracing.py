"""Counts for networks that have no description of their layers, found by running them."""

import math
import warnings
from collections.abc import Sequence
from functools import cache
from typing import Any

import torch
from torch import nn
from torch.overrides import TorchFunctionMode

# Parts of the names of all else that fvcore counts.
_OTHER_COUNTED = ("conv", "mm", "matmul", "einsum", "norm", "attention", "interpolate", "upsample", "grid_sample")


class _Counter(TorchFunctionMode):
    """Counts what plain convolutional networks and ViTs are made of as fvcore does, for each image of a batch."""

    flops = 0

    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        output, name = function(*args, **(kwargs or {})), function.__name__
        if name in ("conv2d", "linear"):
            self.flops += output.shape[1:].numel() * args[1].shape[1:].numel()
        elif name == "batch_norm":
            self.flops += (1 + (kwargs["weight"] is not None)) * output.shape[1:].numel()
        elif name == "adaptive_avg_pool2d":
            self.flops += args[0].shape[1:].numel()
        elif name == "layer_norm":
            self.flops += (4 + (kwargs["weight"] is not None)) * output.shape[1:].numel()
        elif name == "scaled_dot_product_attention":
            self.flops += _attention_flops(*(tensor.shape[1:] for tensor in args[:3]))
        elif any(part in name for part in _OTHER_COUNTED):
            raise NotImplementedError(name)
        return output


class Unfilled(TorchFunctionMode):
    """Builds a network that is only to be counted. Drawing its random weights would take most of the time."""

    def __torch_function__(self, function: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        if function.__name__.endswith(("uniform_", "normal_", "erfinv_")):
            return args[0] if args else kwargs["tensor"]
        return function(*args, **(kwargs or {}))


def _attention_flops(queries: Sequence[int], keys: Sequence[int], values: Sequence[int]) -> int:
    """Its two products, as fvcore counts them where they are written out. It passes over torch's fused form."""
    return math.prod(queries[:-1]) * keys[-2] * (queries[-1] + values[-1])


def counted_flops(network: nn.Module, channels: int, size: int) -> int:
    """The same as `traced_flops`. Most networks take a batch of no images, which costs milliseconds."""
    try:
        with torch.no_grad(), _Counter() as counter:
            network.eval()(torch.zeros(0, channels, size, size))
    except Exception:  # Any layer may object to the empty batch.
        return traced_flops(network, channels, size)
    return counter.flops


def traced_flops(network: nn.Module, channels: int, size: int) -> int:
    with warnings.catch_warnings(action="ignore"):  # fvcore uses the deprecated torch.jit.
        from fvcore.nn import FlopCountAnalysis
        from fvcore.nn.jit_handles import get_shape

        analysis = FlopCountAnalysis(network.eval(), torch.zeros(1, channels, size, size))
        analysis.set_op_handle(
            "aten::scaled_dot_product_attention", lambda inputs, _: _attention_flops(*map(get_shape, inputs[:3]))
        )
        return int(analysis.unsupported_ops_warnings(False).uncalled_modules_warnings(False).total())


def traced_depth(network: nn.Module, size: int) -> int:
    with torch.enable_grad():
        return depth_behind(network.eval()(torch.zeros(1, 3, size, size)))


def depth_behind(output: torch.Tensor) -> int:
    """The most convolutions and linear layers on any path from input to output."""

    @cache
    def depth(node: Any) -> int:
        before = max((depth(parent) for parent, _ in node.next_functions if parent), default=0)
        return before + node.name().startswith(("Convolution", "Addmm", "MmBackward"))

    # Visiting the nodes from the input's end keeps the recursion shallow.
    nodes: list[Any] = [output.grad_fn]
    seen = set[Any]()
    for node in nodes:
        parents = {parent for parent, _ in node.next_functions if parent} - seen
        seen |= parents
        nodes.extend(parents)
    return max(depth(node) for node in reversed(nodes))
