"""Calibration, gates and the choice of precision, on cuts and small models. Whole ones are in test_accuracy.py."""

import subprocess

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import helper, numpy_helper

import onnx_graphs
import references
from standin import save_standin

pytestmark = pytest.mark.usefixtures("sdk")


@pytest.fixture
def compile_npu(hexport, photos, tmp_path):
    def run(model, *flags, data=photos, **options):
        common = ["--target", "iq-9075", "--calibrate", data, "-o", tmp_path / "m.hxp", "--json"]
        return hexport("compile", model, *common, *flags, **options)

    return run


def errors_of(found):
    return np.array([1 - each["cosine"] for each in found["cosines"]])


@pytest.fixture(scope="module")
def outlier_cut(tmp_path_factory):
    whole = save_standin(tmp_path_factory.mktemp("outliers"), outliers=True)
    return references.save_cut(whole, tmp_path_factory.mktemp("cut"), blocks=3)


@pytest.mark.parametrize(("precision", "least"), [("w8a16", 0.9995), ("fp16", 0.9995)])
def test_massive_activations(
    hexport, compile_npu, outlier_cut, calibration_photos, evaluation_photos, tmp_path, precision, least
):
    few = sorted(calibration_photos.iterdir())[:8]
    compile_npu(
        outlier_cut,
        "--precision",
        precision,
        "--emulate",
        0,
        *(f"--calibrate={photo}" for photo in few[1:]),
        data=few[0],
    )
    hexport("run", tmp_path / "m.hxp", evaluation_photos[0], "-o", tmp_path)
    assert min(references.token_cosines(outlier_cut, evaluation_photos[:1], tmp_path)) >= least


@pytest.mark.parametrize("precision", ["w8a16", "w8a8"])
def test_the_simulator_errs_as_the_emulator_does(hexport, compile_npu, tiny_checkpoint, photos, tmp_path, precision):
    verify = ["verify", tmp_path / "m.hxp", "--against", tiny_checkpoint, photos, "--json", "--backend"]

    def errors(*size):
        compile_npu(tiny_checkpoint, "--precision", precision, "--emulate", 0, *size)
        return [errors_of(hexport(*verify, backend).json) for backend in ("sim", "htp")]

    # This model's class token hardly depends on the photo, so one compile is one draw of its rounding errors.
    simulated, emulated = np.mean([errors(), *(errors("--size", size) for size in ("32x32", "48x48", "64x64"))], axis=0)
    assert simulated == pytest.approx(emulated, rel=0.25)


def test_auto_takes_the_fastest_that_meets_the_gate(compile_npu, tiny_checkpoint):
    size = ["--size", "128x128", "--emulate", 0]
    uniform = {
        name: compile_npu(tiny_checkpoint, "--precision", name, *size).json for name in ("w8a8", "w8a16", "w16a16")
    }
    error = {name: errors_of(found["accuracy"]).max() for name, found in uniform.items()}
    for allowed in (3 * error["w8a8"], 0.6 * error["w8a8"], 0.5 * error["w8a16"]):
        found = compile_npu(tiny_checkpoint, "--min-cosine", 1 - allowed, *size).json
        assert errors_of(found["accuracy"]).max() <= allowed
        passing = [uniform[name]["estimate"]["microseconds"] for name in uniform if error[name] <= allowed]
        assert found["estimate"]["microseconds"] <= min(passing)


def test_kinds_of_tensor_get_8_bits_as_the_gate_allows(
    hexport, compile_npu, calibration_photos, evaluation_photos, tmp_path
):
    cut = references.save_cut("facebook/dinov2-small", tmp_path / "cut", blocks=1)
    first, *others = sorted(calibration_photos.iterdir())[:4]

    def compiled(*flags):
        found = compile_npu(cut, *flags, "--emulate", 0, "--calibrate", *others, data=first).json
        return found["precision"], found["entries"][0]["in_8_bits"], found["estimate"]["microseconds"]

    *plain, plain_time = compiled("--precision", "w8a16", "--min-cosine", 0)
    assert plain == ["w8a16", ["keys and values"]]
    precision, kinds, time = compiled("--min-cosine", 0.98)
    assert (precision, kinds[0], len(kinds) > 1, time < plain_time) == ("mixed", "keys and values", True, True)
    hexport("run", tmp_path / "m.hxp", evaluation_photos[0], "-o", tmp_path)
    assert min(references.token_cosines(cut, evaluation_photos[:1], tmp_path)) >= 0.98


def test_an_input_that_a_residual_sum_adds_to_scores_is_no_mask(hexport, compile_npu, tmp_path):
    steps = [("MatMul", "x w", "branch"), ("Add", "x branch", "scores"), ("Softmax", "scores", "y")]
    nodes = [onnx_graphs.node(*step) for step in steps]
    model = onnx_graphs.save(tmp_path, onnx_graphs.graph(nodes, {"x": [1, 37, 64]}, w=onnx_graphs.noise(64, 64) / 16))
    np.save(tmp_path / "data.npy", onnx_graphs.noise(16, 37, 64, seed=1))
    np.save(tmp_path / "x.npy", x := onnx_graphs.noise(1, 37, 64, seed=2))
    compile_npu(model, "--precision", "w8a16", data=tmp_path / "data.npy")
    hexport("run", tmp_path / "m.hxp", tmp_path / "x.npy", "-o", tmp_path)
    expected = onnx_graphs.runtime_outputs(model, {"x": x})["y"]
    assert references.relative_error(np.load(tmp_path / "x/y.npy"), expected) < 0.02


def test_a_missed_gate_names_layers_and_remedies(compile_npu, tiny_checkpoint, tmp_path):
    message = compile_npu(tiny_checkpoint, "--min-cosine", 1, status=1).json["error"]
    assert message.startswith("even in")
    assert "most error of their own: layer." in message
    assert "try more typical inputs" in message
    assert not list(tmp_path.iterdir())


def test_an_explicit_precision_only_warns(compile_npu, calibration_photos, tmp_path):
    cut = references.save_cut("facebook/dinov2-small", tmp_path / "cut", blocks=1)
    done = compile_npu(cut, "--precision", "w8a8", "--emulate", 0, data=next(calibration_photos.iterdir()))
    assert "below 0.998" in done.stderr
    assert "only 1 input to calibrate on" in done.stderr


@pytest.mark.parametrize(
    ("pixels", "message"),
    [(np.zeros((8, 3, 48, 48)), "blank"), (np.random.default_rng(0).integers(0, 256, (8, 3, 48, 48)), "normalized")],
)
def test_poor_calibration_data_is_refused(compile_npu, tiny_checkpoint, tmp_path, pixels, message):
    np.save(tmp_path / "data.npy", pixels)
    assert message in compile_npu(tiny_checkpoint, data=tmp_path / "data.npy", status=1).stderr


def test_memory_does_not_grow_with_the_data(program, tiny_checkpoint, photos, tmp_path):
    def peak(repeats):
        command = [
            program,
            "compile",
            tiny_checkpoint,
            "--target",
            "cpu",
            "--size",
            "128x128",
            "-o",
            tmp_path / "m.hxp",
        ]
        # Through `time`, since a child's peak starts from that of the process that forked it.
        done = subprocess.run(
            ["time", "-f", "%M", *command, "--calibrate", *[photos] * repeats], capture_output=True, check=True
        )
        return int(done.stderr.split()[-1])

    assert peak(64) < 1.1 * peak(8)


def attention_model(path, offset, masked):
    """Heads of 64 on 16 tokens, as an exporter spells them. Queries and keys lie near `offset`."""
    rng = np.random.default_rng(0)
    constants = {"heads": np.array([1, 16, 2, 64]), "tokens": np.array([1, 16, 128]), "scale": np.float32(0.125)}
    constants["mask"] = np.triu(np.full((16, 16), -np.inf if masked else 0, np.float32), 1)
    nodes = []
    for name, deviation, bias in (("q", 0.1, offset), ("k", 0.1 / max(offset, 1), offset), ("v", 0.1, 0)):
        constants[f"w{name}"] = rng.normal(0, deviation, (128, 128)).astype(np.float32)
        constants[f"b{name}"] = np.full(128, bias, np.float32)
        nodes += [
            helper.make_node("MatMul", ["x", f"w{name}"], [f"{name}0"]),
            helper.make_node("Add", [f"{name}0", f"b{name}"], [f"{name}1"]),
            helper.make_node("Reshape", [f"{name}1", "heads"], [f"{name}2"]),
            helper.make_node("Transpose", [f"{name}2"], [name], perm=[0, 2, 3, 1] if name == "k" else [0, 2, 1, 3]),
        ]
    nodes += [
        helper.make_node("MatMul", ["q", "k"], ["raw"]),
        helper.make_node("Mul", ["raw", "scale"], ["scores"]),
        helper.make_node("Add", ["scores", "mask"], ["masked"]),
        helper.make_node("Softmax", ["masked"], ["weights"], axis=-1),
        helper.make_node("MatMul", ["weights", "v"], ["mixed"]),
        helper.make_node("Transpose", ["mixed"], ["merged"], perm=[0, 2, 1, 3]),
        helper.make_node("Reshape", ["merged", "tokens"], ["y"]),
    ]
    ports = [[helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [1, 16, 128])] for name in "xy"]
    weights = [numpy_helper.from_array(np.asarray(value), name) for name, value in constants.items()]
    graph = helper.make_graph(nodes, "attention", *ports, weights)
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=9), path)
    return path


@pytest.mark.parametrize(
    ("precision", "offset", "masked", "least"),
    [
        ("fp16", 40, False, 0.9999),
        ("fp16", 200, False, 0.999),
        ("fp16", 0, True, 0.9999),
        ("w16a16", 0, True, 0.9999),
        ("w8a16", 0, True, 0.9995),
        ("w8a8", 0, True, 0.995),
    ],
)
def test_large_scores_and_infinite_masks(hexport, compile_npu, tmp_path, precision, offset, masked, least):
    model = attention_model(tmp_path / "attention.onnx", offset, masked)
    x = np.random.default_rng(1).normal(size=(17, 16, 128)).astype(np.float32)
    np.save(tmp_path / "data.npy", x[1:])
    np.save(tmp_path / "x.npy", x[:1])
    compile_npu(model, "--precision", precision, data=tmp_path / "data.npy")
    hexport("run", tmp_path / "m.hxp", tmp_path / "x.npy", "-o", tmp_path)
    (expected,) = onnxruntime.InferenceSession(model).run(None, {"x": x[:1]})
    assert references.cosines(np.load(tmp_path / "x/y.npy"), expected).mean() >= least


@pytest.mark.parametrize("target", ["cpu", "iq-9075"])
def test_layers_that_get_no_rows_are_calibrated(hexport, tmp_path, target):
    node, noise = onnx_graphs.node, onnx_graphs.noise
    nodes = [
        node("Slice", "x zero zero zero", "nothing"),
        node("MatMul", "nothing up", "wide"),
        node("Relu", "wide", "hidden"),
        node("MatMul", "hidden down"),
    ]
    body = onnx_graphs.graph(nodes, {"x": [4, 8]}, zero=[0], up=noise(8, 16), down=noise(16, 8))
    np.save(tmp_path / "x.npy", noise(4, 8))
    flags = ["--target", target, "--allow-cpu-fallback", "--calibrate", "x.npy", "-o", "m.hxp"]
    hexport("compile", onnx_graphs.save(tmp_path, body), *flags, cwd=tmp_path)
    hexport("run", "m.hxp", "x.npy", "-o", ".", cwd=tmp_path)
    assert np.load(tmp_path / "x/y.npy").shape == (0, 8)
