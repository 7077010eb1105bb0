"""Small ONNX graphs written by hand, and their comparison with ONNX Runtime."""

import numpy as np
import onnx
import onnxruntime
from onnx import TensorProto, helper, numpy_helper

IR_VERSION = 10  # ONNX Runtime lags behind the onnx package's default.


def node(operator, inputs, outputs="y", **attributes):
    """Names are separated by spaces, and `_` is an absent input."""
    return helper.make_node(operator, [name.strip("_") for name in inputs.split()], outputs.split(), **attributes)


def port(name, shape=None, dtype=TensorProto.FLOAT):
    return helper.make_tensor_value_info(name, dtype, shape)


def graph(nodes, inputs=None, outputs="y", value_info=(), **constants):
    """`inputs` are shapes or whole ports, by name. Plain Python numbers become f32 and i64."""

    def tensor(name, value):
        array = np.asarray(value)
        is_plain_float = array.dtype == np.float64 and not isinstance(value, np.ndarray)
        return numpy_helper.from_array(array.astype(np.float32) if is_plain_float else array, name)

    return helper.make_graph(
        nodes,
        "graph",
        [
            given if isinstance(given, onnx.ValueInfoProto) else port(name, given)
            for name, given in (inputs or {}).items()
        ],
        list(map(port, outputs.split())) if isinstance(outputs, str) else outputs,
        [tensor(name, value) for name, value in constants.items()],
        value_info=value_info,
    )


def save(folder, body, opset=21, functions=(), **options):
    domains = {item.domain for item in [*body.node, *functions]} - {""}
    opsets = [helper.make_opsetid("", opset), *(helper.make_opsetid(domain, 1) for domain in sorted(domains))]
    model = helper.make_model(body, opset_imports=opsets, functions=functions, ir_version=IR_VERSION)
    onnx.save(model, folder / "model.onnx", **options)
    return folder / "model.onnx"


def noise(*shape, seed=0):
    return np.random.default_rng([seed, *shape]).standard_normal(shape, np.float32)


def compile_f32(hexport, model, folder, *flags, status=0):
    return hexport(
        "compile", model, "--target", "cpu", "--precision", "f32", "-o", folder / "m.hxp", *flags, status=status
    )


def our_outputs(hexport, model, folder, inputs, *flags):
    compile_f32(hexport, model, folder, *flags)
    np.savez(folder / "sample.npz", **inputs)
    paths = hexport("run", folder / "m.hxp", folder / "sample.npz", "-o", folder, "--json").json["results"][0][
        "outputs"
    ]
    return {name: np.load(path) for name, path in paths.items()}


def runtime_session(model):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])


def runtime_outputs(model, inputs):
    session = runtime_session(model)
    return dict(zip((output.name for output in session.get_outputs()), session.run(None, inputs), strict=True))


def assert_matches_runtime(hexport, model, folder, inputs, *flags, tolerance=1e-5):
    import references  # It takes seconds, which a hunt among random models can spare.

    actual, expected = our_outputs(hexport, model, folder, inputs, *flags), runtime_outputs(model, inputs)
    assert {name: array.shape for name, array in actual.items()} == {name: a.shape for name, a in expected.items()}
    for name, array in expected.items():
        assert references.relative_error(actual[name], array.astype(np.float32)) < tolerance, name
