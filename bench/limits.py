"""The work in a model, and the most that a core can do."""

import json
import math
import subprocess
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory

import onnx


def multiply_adds(path: Path) -> int:
    """Those of a float model's products and convolutions, as written."""
    graph = onnx.shape_inference.infer_shapes(onnx.load(path), data_prop=True).graph
    shapes = {tensor.name: list(tensor.dims) for tensor in graph.initializer}
    for value in [*graph.input, *graph.value_info, *graph.output]:
        shapes[value.name] = [axis.dim_value or 1 for axis in value.type.tensor_type.shape.dim]  # A free batch is 1.

    def depth(node: onnx.NodeProto) -> int:
        return math.prod(shapes[node.input[1]][1:]) if node.op_type == "Conv" else shapes[node.input[0]][-1]

    products = [node for node in graph.node if node.op_type in {"Conv", "Gemm", "MatMul"}]
    return sum(math.prod(shapes[node.output[0]]) * depth(node) for node in products)


@cache
def peaks(isa: str) -> dict[str, float]:
    """One core's multiply-adds a second in each precision, as peak.cpp measures them on x86."""
    with TemporaryDirectory() as folder:
        program = Path(folder) / "peak"
        subprocess.run(["c++", "-std=c++20", "-O2", Path(__file__).with_name("peak.cpp"), "-o", program], check=True)
        return dict(json.loads(subprocess.run([program, isa], stdout=subprocess.PIPE, check=True).stdout))
