"""Turns an fp32 ONNX file into one of lower precision. It still takes and gives fp32, at any size."""

import tempfile
import warnings
from collections.abc import Collection, Iterable
from pathlib import Path

import numpy as np
import onnx
from onnxruntime import quantization
from onnxruntime.quantization.quant_utils import add_pre_process_metadata

from nas.runtimes.int8_pool import pools_to_convolutions
from nas.runtimes.transformers import linear_layers


class _Batches(quantization.CalibrationDataReader):
    def __init__(self, name: str, batches: Iterable[np.ndarray]) -> None:
        self._feeds = ({name: batch} for batch in batches)

    def get_next(self) -> dict[str, np.ndarray] | None:
        return next(self._feeds, None)


def quantise(
    file: bytes, calibration: Iterable[np.ndarray], in_float: Collection[str] = (), clip: bool = False
) -> bytes:
    """INT8, as QDQ, but for the nodes that are named `in_float`.

    The activations' ranges are those on `calibration`, batches as the file takes them. With `clip`, they are the means
    of the batches' ranges, which cuts off rare large values and leaves finer steps for the rest.
    """
    model = onnx.load_from_string(file)
    _give_each_layer_its_own_weights(model.graph)
    add_pre_process_metadata(model)  # The export has already folded what the quantiser would ask for.
    options: dict[str, object] = {"CalibMovingAverage": clip}
    if linear := [node.name for node in linear_layers(model.graph)]:
        options["OpTypesToExcludeOutputQuantization"] = ["MatMul"]
    with tempfile.TemporaryDirectory() as folder:
        before, after = Path(folder, "fp32.onnx"), Path(folder, "int8.onnx")
        onnx.save(model, before)
        quantization.quantize_static(
            before,
            after,
            _Batches(model.graph.input[0].name, calibration),
            per_channel=True,
            extra_options=options,
            op_types_to_quantize=["MatMul"] if linear else None,
            nodes_to_quantize=linear,
            nodes_to_exclude=list(in_float),
            # On x86, other signs are up to twice as slow.
            activation_type=quantization.QuantType.QUInt8,
            weight_type=quantization.QuantType.QInt8,
        )
        quantised = onnx.shape_inference.infer_shapes(onnx.load(after))
    pools_to_convolutions(quantised.graph)
    return quantised.SerializeToString()


def halve(file: bytes) -> bytes:
    """fp16, for a GPU."""
    from onnxruntime.transformers.float16 import convert_float_to_float16

    with warnings.catch_warnings(action="ignore"):
        return convert_float_to_float16(onnx.load_from_string(file), keep_io_types=True).SerializeToString()


def _give_each_layer_its_own_weights(graph: onnx.GraphProto) -> None:
    """The exporter stores equal tensors once, and the quantiser then leaves their layers in floating point."""
    weights = {tensor.name: tensor for tensor in graph.initializer}
    for index, node in reversed(list(enumerate(graph.node))):
        if node.op_type == "Identity" and node.input[0] in weights:
            copy = graph.initializer.add()
            copy.CopyFrom(weights[node.input[0]])
            copy.name = node.output[0]
            del graph.node[index]
