"""Finds the layers of a network that 8 bits serve worst.

All channels of an activation share one scale. Where a few are far larger than the rest, as in a MobileNet's first
layers, the rest are rounded away. One pass over a few images shows where.
"""

import numpy as np
import onnx
import onnxruntime

from nas.runtimes.transformers import linear_layers

_STEPS = 255
# These run as part of the layer before them, and are never rounded apart from it.
_FUSED = ("Relu", "Clip")
_LAYERS = ("Conv", "Gemm", "MatMul")
# An input that reaches beyond so many standard deviations leaves its usual values only a few steps.
_MOST_DEVIATIONS = 64


def sensitive_layers(file: bytes, images: np.ndarray) -> list[list[str]]:
    """For each activation of an fp32 file, the nodes that write and read it. Those that rounding hurts most lead."""
    model = onnx.load_from_string(file)
    if reach := _reach_of_tokens(model, images):
        return [[name] for name in sorted(reach, key=reach.__getitem__, reverse=True)]
    writers = {name: node for node in model.graph.node if node.op_type != "Constant" for name in node.output}
    readers: dict[str, list[onnx.NodeProto]] = {name: [] for name in writers}
    for node in model.graph.node:
        for name in readers.keys() & node.input:
            readers[name].append(node)
    rounded = [name for name, nodes in readers.items() if any(node.op_type not in _FUSED for node in nodes)]
    damage = {
        name: _share_lost(values)
        for name, values in zip(rounded, _activations(model, rounded, images), strict=True)
        if isinstance(values, np.ndarray) and values.dtype == np.float32 and values.ndim > 1
        if len(values) == len(images)
    }

    def nodes_at(name: str) -> list[str]:
        writer = writers[name]
        before = [writers[writer.input[0]]] if writer.op_type in _FUSED and writer.input[0] in writers else []
        return [node.name for node in (*before, writer, *readers[name])]

    return [nodes_at(name) for name in sorted(damage, key=damage.__getitem__, reverse=True)]


def layers_with_outliers(file: bytes, images: np.ndarray) -> set[str]:
    """The few linear layers of a transformer that 8 bits cannot serve. A handful of their inputs are huge."""
    reach = _reach_of_tokens(onnx.load_from_string(file), images)
    return {name for name in reach if reach[name] > _MOST_DEVIATIONS}


def count_layers(file: bytes, nodes: set[str]) -> int:
    """How many of these nodes are convolutions or linear layers."""
    return sum(node.name in nodes and node.op_type in _LAYERS for node in onnx.load_from_string(file).graph.node)


def _reach_of_tokens(model: onnx.ModelProto, images: np.ndarray) -> dict[str, float]:
    """For each linear layer of a transformer, its largest input in standard deviations."""
    if not (layers := linear_layers(model.graph)):
        return {}
    names = list({layer.input[0] for layer in layers})
    inputs = dict(zip(names, _activations(model, names, images), strict=True))
    return {one.name: np.abs(inputs[one.input[0]]).max() / (inputs[one.input[0]].std() or 1) for one in layers}


def _activations(model: onnx.ModelProto, names: list[str], images: np.ndarray) -> list[np.ndarray]:
    model.graph.output.extend(onnx.ValueInfoProto(name=name) for name in names)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    session = onnxruntime.InferenceSession(model.SerializeToString(), options, providers=["CPUExecutionProvider"])
    return session.run(names, {model.graph.input[0].name: images})


def _share_lost(values: np.ndarray) -> float:
    """Rounding noise over the signal's variance, at most 1, averaged over the channels that vary."""
    if values.size == len(values) * values.shape[1]:  # One pixel, such as a gate: it varies little, and suffers little.
        return 0.0
    step = (max(values.max(), 0) - min(values.min(), 0)) / _STEPS
    variances = values.var(axis=(0, *range(2, values.ndim)))
    alive = variances[variances > 0]
    return float(np.minimum(1, step**2 / 12 / alive).mean()) if len(alive) else 0.0
