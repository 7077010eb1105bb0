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


def output_of(source: str, argument: str) -> bytes:
    """Builds one of the programs beside this file, and runs it."""
    with TemporaryDirectory() as folder:
        program = Path(folder) / "program"
        subprocess.run(["c++", "-std=c++20", "-O2", Path(__file__).with_name(source), "-o", program], check=True)
        return subprocess.run([program, argument], stdout=subprocess.PIPE, check=True).stdout


@cache
def peaks(isa: str) -> dict[str, float]:
    """One core's multiply-adds a second in each precision, as peak.cpp measures them on x86."""
    return dict(json.loads(output_of("peak.cpp", isa)))


@cache
def bandwidth(threads: int) -> float:
    """The bytes a second that so many threads read from memory."""
    return float(output_of("bandwidth.cpp", str(threads)))
