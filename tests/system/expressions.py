"""Small ONNX models written as expressions, and the ways to run them on arrays by name."""

import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper

import references

EXAMPLES = Path(__file__).resolve().parents[2] / "examples"


@dataclass(eq=False)
class Node:
    type: str
    operands: tuple
    attributes: dict


def node(op_type, *operands, **attributes):
    """An operand is a node, an array, or the name of an input. `name` and `domain` go among the attributes."""
    return Node(op_type, operands, attributes)


def make_model(path, inputs, outputs):
    """`inputs` has an example of each, and `outputs` a node for each, which gives floats."""
    nodes, constants, names = [], [], {}

    def name_of(value, wanted=None):
        if isinstance(value, str):
            return value
        if not isinstance(value, Node):
            constants.append(numpy_helper.from_array(np.asarray(value), f"constant{len(constants)}"))
            return constants[-1].name
        if value not in names:
            operands = [name_of(operand) for operand in value.operands]
            names[value] = wanted or f"value{len(nodes)}"
            nodes.append(helper.make_node(value.type, operands, [names[value]], **value.attributes))
        return names[value]

    results = [
        helper.make_tensor_value_info(name_of(y, name), onnx.TensorProto.FLOAT, None) for name, y in outputs.items()
    ]
    ports = [
        helper.make_tensor_value_info(name, helper.np_dtype_to_tensor_dtype(x.dtype), x.shape)
        for name, x in inputs.items()
    ]
    opsets = [helper.make_opsetid(domain, 1 if domain else 21) for domain in sorted({"", *(n.domain for n in nodes)})]
    graph = helper.make_graph(nodes, "test", ports, results, constants)
    onnx.save(helper.make_model(graph, opset_imports=opsets, ir_version=10), path)
    return path


def run_onnx(path, inputs):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.add_session_config_entry("session.x64quantprecision", "1")  # Or 8-bit products saturate without VNNI.
    session = onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])
    return dict(zip([output.name for output in session.get_outputs()], session.run(None, inputs), strict=True))


def run_on_qnn(path, inputs):
    """By the example, in a process of its own, since Qualcomm's library can crash."""
    given, results = path.with_suffix(".in.npz"), path.with_suffix(".out.npz")
    np.savez(given, **inputs)
    subprocess.run([sys.executable, EXAMPLES / "onnxruntime/run_on_npu.py", path, given, results], check=True)
    return dict(np.load(results))


def run_hexport(hexport, bundle, inputs, *flags):
    np.savez(bundle.with_name("sample.npz"), **inputs)
    hexport("run", bundle, bundle.with_name("sample.npz"), "-o", bundle.parent, *flags)
    return references.saved(bundle.with_name("sample"))
