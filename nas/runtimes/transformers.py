"""What INT8 must do differently for a transformer.

Rounding what passes between its blocks ruins it, so only the inputs and weights of its linear layers are rounded.
"""

import onnx


def linear_layers(graph: onnx.GraphProto) -> list[onnx.NodeProto]:
    """Those of a transformer that work on its tokens. Any other network has none."""
    if not {"Softmax", "LayerNormalization"} <= {node.op_type for node in graph.node}:
        return []
    weights = {tensor.name for tensor in graph.initializer}
    return [node for node in graph.node if node.op_type == "MatMul" and node.input[1] in weights]
