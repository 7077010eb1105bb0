"""Writes snake.onnx, a small network with an operator that hexport lacks, and samples.npy to calibrate it with."""

import sys
from pathlib import Path

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

TOKENS, CHANNELS = 16, 32


def main(folder: Path) -> None:
    random = np.random.default_rng(0)
    weights = [
        numpy_helper.from_array(random.normal(0, CHANNELS**-0.5, (CHANNELS, CHANNELS)).astype(np.float32), name)
        for name in ("w1", "w2")
    ]
    nodes = [
        helper.make_node("MatMul", ["x", "w1"], ["hidden"], name="first"),
        helper.make_node("Snake", ["hidden"], ["activated"], name="snake", domain="com.example", alpha=1.5),
        helper.make_node("MatMul", ["activated", "w2"], ["y"], name="second"),
    ]
    x, y = (helper.make_tensor_value_info(name, TensorProto.FLOAT, [1, TOKENS, CHANNELS]) for name in "xy")
    opsets = [helper.make_opsetid("", 21), helper.make_opsetid("com.example", 1)]
    model = helper.make_model(helper.make_graph(nodes, "snake", [x], [y], weights), opset_imports=opsets)
    onnx.save(model, folder / "snake.onnx")
    np.save(folder / "samples.npy", random.normal(size=(16, TOKENS, CHANNELS)).astype(np.float32))


if __name__ == "__main__":
    main(Path(sys.argv[1] if len(sys.argv) > 1 else "."))
