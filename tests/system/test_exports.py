"""`export`, with ONNX's checker and ONNX Runtime as the references."""

import numpy as np
import onnx
import onnxruntime
import pytest

import references
from expressions import make_model, node, run_hexport, run_on_qnn, run_onnx

pytestmark = pytest.mark.usefixtures("sdk")


@pytest.fixture(scope="module", params=["w8a16", "w8a8", "w16a16", "fp16"])
def compiled(request, hexport, photos, tmp_path_factory):
    """A bundle of a DINOv3 with RoPE and SwiGLU, a photo's pixels, and the emulator's outputs for them."""
    folder = tmp_path_factory.mktemp("exports")
    checkpoint = references.save_tiny("dinov3-swiglu", folder / "checkpoint")
    flags = ["--target", "iq-9075", "--precision", request.param, "--calibrate", photos, "--emulate", 0]
    hexport("compile", checkpoint, *flags, "-o", folder / "m.hxp")
    inputs = {"pixel_values": references.pixels(checkpoint, photos / "photo1.png")}
    return folder / "m.hxp", inputs, run_hexport(hexport, folder / "m.hxp", inputs), request.param


def export(hexport, bundle, kind, folder, *flags):
    path = folder / f"{kind}.onnx"
    summary = hexport("export", bundle, "--as", kind, "-o", path, "--json", *flags).json
    assert summary["file_bytes"] == path.stat().st_size
    onnx.checker.check_model(path, full_check=True)
    return path


def test_qdq_runs_in_stock_onnx_runtime(hexport, compiled, tmp_path):
    bundle, inputs, expected, precision = compiled
    path = export(hexport, bundle, "onnx-qdq", tmp_path)
    model = onnx.load(path)
    assert [(opset.domain, opset.version) for opset in model.opset_import] == [("", 21)]
    large = {tensor.data_type for tensor in model.graph.initializer if len(tensor.dims) > 1}
    assert onnx.TensorProto.FLOAT not in large
    actual = run_onnx(path, inputs)
    assert actual.keys() == expected.keys()
    for name in expected:
        assert references.cosines(actual[name], expected[name]).mean() > (0.99 if precision == "w8a8" else 0.9999)
        assert np.linalg.norm(actual[name]) == pytest.approx(np.linalg.norm(expected[name]), rel=0.02)


def test_epcontext_runs_in_the_qnn_provider(hexport, compiled, tmp_path):
    bundle, inputs, expected, _ = compiled
    actual = run_on_qnn(export(hexport, bundle, "onnx-epcontext", tmp_path), inputs)
    assert actual.keys() == expected.keys()
    for name in expected:
        np.testing.assert_allclose(actual[name], expected[name], atol=1e-6)


def test_context_is_described_as_qualcomm_reads_it(hexport, compiled, tmp_path):
    summary = hexport("export", compiled[0], "--as", "context", "-o", tmp_path / "m.bin", "--json").json
    (graph,) = hexport("inspect", tmp_path / "m.bin", "--json").json["graphs"]
    assert summary["graph"] == graph["name"]
    routes = {
        role: [route for tensor in summary[role] for route in tensor.pop("routes")] for role in ("inputs", "outputs")
    }
    for role in routes:
        assert {t["name"]: t for t in summary[role]} == {t["name"]: t for t in graph[role]}
    assert routes["inputs"][0]["input"] == "pixel_values"
    assert "Transpose" in " ".join(routes["inputs"][0]["steps"])
    assert {route["output"] for route in routes["outputs"]} == compiled[2].keys()


def test_one_size_is_chosen(hexport, tiny_checkpoint, tmp_path):
    flags = ["--target", "iq-9075", "--precision", "fp16", "--size", "16x16", "--size", "32x24", "--emulate", 0]
    hexport("compile", tiny_checkpoint, *flags, "-o", tmp_path / "m.hxp")
    command = ["export", tmp_path / "m.hxp", "--as", "onnx-qdq", "-o"]
    assert "16x16, 32x24" in hexport(*command, tmp_path / "m.onnx", status=2).stderr
    assert "would destroy an input" in hexport(*command, tmp_path / "m.hxp", "--size", "16x16", status=1).stderr
    path = export(hexport, tmp_path / "m.hxp", "onnx-qdq", tmp_path, "--size", "32x24")
    assert onnxruntime.InferenceSession(path).get_inputs()[0].shape == [1, 3, 24, 32]


@pytest.mark.parametrize("kind", ["context", "onnx-qdq", "onnx-epcontext"])
def test_a_cpu_bundle_is_told_what_to_do(hexport, tiny_checkpoint, tmp_path, kind):
    hexport("compile", tiny_checkpoint, "--target", "cpu", "-o", tmp_path / "m.hxp")
    done = hexport("export", tmp_path / "m.hxp", "--as", kind, "-o", tmp_path / "out", status=1)
    assert "--target iq-9075" in done.stderr
    assert not (tmp_path / "out").exists()


def test_damaged_host_only_weights_are_found(hexport, compiled, tmp_path):
    weights = max(
        onnx.load(export(hexport, compiled[0], "onnx-qdq", tmp_path)).graph.initializer,
        key=lambda t: t.dims[:2] == [96, 64],
    )
    data = bytearray(compiled[0].read_bytes())
    data[data.index(weights.raw_data)] ^= 1
    (tmp_path / "m.hxp").write_bytes(data)
    assert "damaged" in hexport("export", tmp_path / "m.hxp", "--as", "onnx-qdq", "-o", tmp_path / "o", status=1).stderr


def ints(*values):
    return np.array(values, np.int64)


def weights(*shape):
    return np.random.default_rng(1).normal(0, 0.3, shape).astype(np.float32)


def resize(mode, rule, **more):
    return node("Resize", "x", "", "", ints(1, 4, 11, 5), mode=mode, coordinate_transformation_mode=rule, **more)


def masked(comparison):
    return node("Where", node(comparison, "ids", ints(2)), "x", np.float32(-1))


# Each is a function of x [1, 4, 6, 8], within (0, 1), and of ids [8], within [0, 6).
OPERATORS = [
    *(node(name, "x") for name in ["Relu", "Gelu", "Sigmoid", "Tanh", "Exp", "HardSwish", "Softplus", "Erf", "Log"]),
    *(node(name, "x") for name in ["Sqrt", "Abs", "Sin", "Cos", "Tan", "Asin", "Acos", "Atan", "Sinh", "Cosh"]),
    *(node(name, "x") for name in ["Asinh", "Atanh"]),
    *(node(name, "x", np.abs(weights(8)) + 0.5) for name in ["Add", "Sub", "Mul", "Div", "Pow", "Min", "Max"]),
    *(masked(name) for name in ["Equal", "Less", "GreaterOrEqual"]),
    *(node(name, "x", ints(2, 3)) for name in ["ReduceSum", "ReduceMean", "ReduceMin", "ReduceMax"]),
    node("Where", node("And", node("Less", "ids", ints(4)), node("Greater", "ids", ints(0))), "x", np.float32(0)),
    node("Mul", "x", node("Cast", node("Mod", "ids", ints(4)), to=onnx.TensorProto.FLOAT)),
    node("Clip", "x", np.float32(0.3), np.float32(0.6)),
    node("Pad", "x", ints(0, 0, 1, 0, 0, 0, 2, 3)),
    node("Gather", "x", "ids", axis=2),
    node("Expand", node("ReduceMax", "x", ints(2)), ints(1, 4, 3, 8)),
    node("Slice", "x", ints(-1), ints(-100), ints(3), ints(-2)),
    node("Concat", "x", node("Tanh", "x"), axis=1),
    node("Softmax", node("Mul", "x", np.float32(3))),
    node("MatMul", "x", node("Transpose", "x", perm=[0, 1, 3, 2])),
    node("LayerNormalization", "x", weights(8) + 1, weights(8)),
    node("Conv", "x", weights(6, 2, 3, 2), weights(6), group=2, pads=[1, 0, 2, 1], strides=[2, 1], dilations=[1, 2]),
    node("MaxPool", "x", kernel_shape=[3, 2], pads=[1, 0, 1, 1], strides=[2, 2]),
    *(node("AveragePool", "x", kernel_shape=[3, 3], pads=[1, 1, 1, 1], count_include_pad=flag) for flag in (0, 1)),
    resize("nearest", "asymmetric", nearest_mode="floor"),
    resize("linear", "half_pixel"),
    resize("linear", "align_corners"),
    resize("cubic", "half_pixel"),
    resize("linear", "half_pixel", antialias=1),
]


@pytest.mark.parametrize("precision", ["auto", "fp16"])
def test_every_kind_of_op_survives_both_exports(hexport, tmp_path, precision):
    random = np.random.default_rng(0)
    inputs = {"x": random.uniform(0.1, 0.9, (1, 4, 6, 8)).astype(np.float32), "ids": ints(0, 5, 2, 3, 1, 2, 4, 0)}
    source = make_model(tmp_path / "source.onnx", inputs, {f"output_{i}": y for i, y in enumerate(OPERATORS)})
    np.savez(tmp_path / "inputs.npz", **inputs)
    flags = ["--target", "iq-9075", "--calibrate", tmp_path / "inputs.npz", "--allow-cpu-fallback", "--emulate", 0]
    hexport("compile", source, *flags, "--precision", precision, "-o", tmp_path / "m.hxp")

    expected, emulated = run_onnx(source, inputs), run_hexport(hexport, tmp_path / "m.hxp", inputs)
    qdq = run_onnx(export(hexport, tmp_path / "m.hxp", "onnx-qdq", tmp_path), inputs)
    context = run_on_qnn(export(hexport, tmp_path / "m.hxp", "onnx-epcontext", tmp_path), inputs)
    for name, operator in zip(expected, OPERATORS, strict=True):
        assert references.relative_error(qdq[name], expected[name]) < 0.01, operator.type
        assert references.relative_error(context[name], emulated[name]) < 1e-4, operator.type
