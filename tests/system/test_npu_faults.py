"""What Qualcomm's kernels get wrong, on its emulator, against ONNX Runtime."""

import itertools
import os
import subprocess
import sys
from collections import Counter

import numpy as np
import onnx
import pytest

import random_models
from onnx_graphs import runtime_outputs
from sketches import Sketch

pytestmark = pytest.mark.usefixtures("sdk")
NPU = "--target", "iq-9075"
UNCHECKED = "--precision", "w8a16", "--emulate", 0  # So that nothing mends the fault but knowing of it.


@pytest.fixture
def outputs_of(hexport, tmp_path):
    """Calibrates on noise, and gives hexport's output for a sample and ONNX Runtime's."""

    def run(s, result, *flags, sample=None):
        onnx.save(s.model(result), tmp_path / "model.onnx")
        np.save(tmp_path / "data.npy", s.normal(12, *s.shape("x")[1:]).astype("f"))
        np.save(tmp_path / "x.npy", x := (s.normal(*s.shape("x")) if sample is None else sample).astype("f"))
        hexport("compile", "model.onnx", *flags, "--calibrate", "data.npy", "-o", "m.hxp", cwd=tmp_path)
        hexport("run", "m.hxp", "x.npy", "-o", "out", cwd=tmp_path)
        return np.load(tmp_path / "out/x/y.npy"), runtime_outputs(tmp_path / "model.onnx", {"x": x})["y"]

    return run


def assert_close(actual, expected, share=0.05):
    assert np.abs(actual - expected).max() <= share * np.ptp(expected)


def silu(s, x):
    return s.Mul(x, s.Sigmoid(x))


def unit_length(s, x):
    return s.Div(x, s.Max(s.ReduceL2(x, [-1]), 1e-9))


def pooled_by_one_query(s, x):
    return s.dense(s.attention(s.ReduceMean(x, [1]), x, 2, 16), 32)


FAULTS = {
    "silu_ten_high": ([1, 32, 20, 20], lambda s, x: silu(s, s.conv(x, 256, stride=2))),
    "silu_four_wide": ([1, 8, 40, 4], lambda s, x: silu(s, s.conv(x, 128, taps=1))),
    "mean_pool_rounded_up": (
        [1, 8, 13, 13],
        lambda s, x: s.AveragePool(s.Add(s.Abs(x), 2.0), kernel_shape=[2, 2], strides=[2, 2], ceil_mode=1),
    ),
    "mean_pool_with_padding": (
        [1, 8, 18, 18],
        lambda s, x: s.AveragePool(x, kernel_shape=[2, 2], strides=[2, 2], pads=[1] * 4, count_include_pad=1),
    ),
    "relu_of_a_quotient": ([1, 200], lambda s, x: s.Relu(unit_length(s, x))),
    "extreme_of_two_axes": ([1, 33, 12, 1], lambda s, x: s.ReduceMin(s.Tanh(s.Mul(x, 0.3)), [2, 3])),
    "padded_with_its_edge": (
        [1, 20, 16],
        lambda s, x: s.Abs(s.Pad(s.ReduceMin(x, [2]), [0, 0, 0, 0, 1, 0], mode="edge")),
    ),
    "strided_pointwise": ([1, 32, 24, 23], lambda s, x: s.conv(x, 64, taps=1, stride=2)),
    "one_query": ([1, 16, 32], pooled_by_one_query),
}


@pytest.mark.parametrize("name", FAULTS)
def test_a_known_fault_is_avoided_unchecked(outputs_of, name):
    s, (shape, build) = Sketch(), FAULTS[name]
    assert_close(*outputs_of(s, build(s, s.input("x", shape)), *NPU, *UNCHECKED))


def test_a_quotient_beyond_its_range_keeps_its_sign(outputs_of):
    s, spiked = Sketch(), np.zeros((1, 4096))
    spiked[0, :2] = -3, 3
    actual, expected = outputs_of(s, unit_length(s, s.input("x", [1, 4096])), *NPU, *UNCHECKED, sample=spiked)
    assert np.sign(actual[0, :2]).tolist() == np.sign(expected[0, :2]).tolist() == [-1, 1]


def test_a_subnormal_bias_in_fp16(outputs_of):
    s = Sketch()
    sums = s.Add(s.MatMul(s.Relu(s.input("x", [1, 9, 32])), np.eye(32)), 3e-5)
    assert_close(*outputs_of(s, s.Log(sums), *NPU, "--precision", "fp16", "--emulate", 0))


@pytest.mark.parametrize("target", [NPU, ("--target", "cpu", "--precision", "f32")])
@pytest.mark.parametrize(
    ("side", "scale", "mode", "coordinates"),
    [(21, 0.5, "linear", "align_corners"), (50, 0.8, "nearest", "asymmetric"), (7, 1.1, "linear", "half_pixel")],
)
def test_resizing_by_an_awkward_scale(outputs_of, target, side, scale, mode, coordinates):
    s = Sketch()
    options = {"mode": mode, "coordinate_transformation_mode": coordinates, "nearest_mode": "floor"}
    resized = s.Resize(s.input("x", [1, 3, side, side]), None, [1, 1, scale, scale], **options)
    assert_close(*outputs_of(s, resized, *target), share=0.02 if target == NPU else 1e-5)


def test_a_fault_that_only_the_emulator_shows_is_mended(hexport, outputs_of):
    """In 8 bits, RMSNorm gives garbage for rows of this length."""
    s = Sketch()
    x = s.input("x", [1, 16, 24, 24])
    normed = s.Div(x, s.Sqrt(s.Add(s.ReduceMean(s.Mul(x, x), [-1]), 1e-5)))
    actual, expected = outputs_of(s, normed, *NPU, "--precision", "w8a8", "--emulate", 0)
    assert np.abs(actual - expected).max() > 1
    assert_close(*outputs_of(s, normed, *NPU, "--precision", "w8a8"), share=0.15)


def test_a_model_too_slow_to_emulate_is_checked_in_pieces(hexport, tmp_path):
    s = Sketch()
    x = s.input("x", [1, 64, 64, 64])
    for _ in range(330):
        x = s.Tanh(s.conv(x, 64))
    onnx.save(s.model(x), tmp_path / "model.onnx")
    np.save(tmp_path / "x.npy", s.normal(1, 64, 64, 64).astype("f"))
    flags = "--precision", "fp16", "--min-cosine", 0, "--optimization-level", 1, "--calibrate", "x.npy", "--json"
    check = hexport("compile", "model.onnx", *NPU, *flags, "-o", "m.hxp", cwd=tmp_path).json["check"]
    assert (check["how"], check["pieces"], check["cosines"]) == ("emulated", 1, [])


def count_outcomes(program, seeds, flags, tmp_path):
    verdicts = {}
    for seed in seeds:
        (tmp_path / str(seed)).mkdir()
        verdicts[seed] = random_models.judge(program, seed, flags, tmp_path / str(seed))
    assert {seed: each.detail for seed, each in verdicts.items() if each.outcome == "wrong"} == {}
    return Counter(each.outcome for each in verdicts.values())


@pytest.mark.parametrize("flags", [NPU, ("--target", "cpu"), ("--target", "cpu", "--precision", "f32")])
def test_some_random_models(program, tmp_path, flags):
    assert count_outcomes(program, range(10, 40), flags, tmp_path) == {"right": 30}


def test_an_exponential_is_right_for_inputs_that_fill_their_range(hexport, tmp_path):
    s = Sketch()
    hidden = s.dense(s.Relu(s.dense(s.input("x", [1, 12]), 32)), 16)
    onnx.save(s.model(s.dense(s.Div(s.Exp(hidden), s.Sqrt(s.Add(s.Mul(hidden, hidden), 1.0))), 8)), tmp_path / "m.onnx")
    np.save(tmp_path / "data.npy", s.normal(32, 12).astype("f"))
    np.save(tmp_path / "x.npy", corners := 3 * np.sign(s.normal(40, 12)).astype("f"))
    hexport("compile", "m.onnx", *NPU, "--calibrate", "data.npy", "-o", "m.hxp", cwd=tmp_path)
    results = hexport("run", "m.hxp", "x.npy", "-o", "out", "--json", cwd=tmp_path).json["results"]
    for x, result in zip(corners, results, strict=True):
        expected = runtime_outputs(tmp_path / "m.onnx", {"x": x[None]})["y"]
        assert np.abs(np.load(tmp_path / result["outputs"]["y"]) - expected).max() < 0.03 * np.abs(expected).max()


def test_values_that_outgrow_their_calibration_are_not_clipped(program, tmp_path):
    """In these, inputs half as wide again take some value far beyond its calibrated range."""
    assert count_outcomes(program, [2753, 3039, 3313], NPU, tmp_path) == {"right": 3}


@pytest.mark.long
def test_many_random_models(program, tmp_path):
    outcomes = count_outcomes(program, range(2000, 3500), NPU, tmp_path)
    print(outcomes)
    assert outcomes["refused"] <= 15


ACTIVATIONS = {
    "silu": silu,
    "relu6": lambda s, x: s.Clip(x, 0.0, 1.5),
    **{
        name: lambda s, x, name=name: getattr(s, name)(x)
        for name in ("Relu", "Gelu", "HardSwish", "Sigmoid", "Tanh", "LeakyRelu")
    },
}


@pytest.mark.long
@pytest.mark.parametrize("precision", ["w8a16", "w8a8", "fp16"])
@pytest.mark.parametrize("activation", ACTIVATIONS)
@pytest.mark.parametrize("depthwise", [False, True])
def test_a_layer_and_its_activation_at_many_shapes(outputs_of, depthwise, activation, precision):
    """One graph holds them all, each on its own corner of the input."""
    s = Sketch()
    x, results = s.input("x", [1, 64, 40, 40]), []
    for height, width in itertools.product([*range(1, 15), 16, 20, 25, 40], [1, 4, 8, 10, 20, 40]):
        corner = s.Slice(x, [0, 0], [height, width], [2, 3])
        layer = (
            s.Conv(corner, s.normal(64, 1, 3, 3) / 3, group=64, pads=[1] * 4) if depthwise else s.conv(corner, 64, 1)
        )
        results.append(s.Reshape(ACTIVATIONS[activation](s, layer), [1, -1]))
    flags = "--precision", precision, "--emulate", 0, "--min-cosine", 0
    actual, expected = outputs_of(s, s.Concat(*results, axis=1), *NPU, *flags)
    wrong = np.abs(actual - expected) > 0.25
    ends = np.cumsum([s.shape(result)[1] for result in results])
    assert max(part.mean() for part in np.split(wrong[0], ends[:-1])) < 0.04  # 8 bits clip a few.


@pytest.mark.long
@pytest.mark.parametrize("side", [320, 640])
def test_yolo_on_the_emulator_is_as_simulated(hexport, shared, tmp_path, side):
    pytest.importorskip("ultralytics")
    script = f"""
import pathlib, zoo
photos = zoo.photos
zoo.photos = lambda _: photos({side})
zoo.write_graph(pathlib.Path(), "yolo11n")
"""
    path = os.pathsep.join([str(shared / "tools"), *sys.path])
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, env=os.environ | {"PYTHONPATH": path}, check=True)
    # Its weights are random, so it magnifies any rounding, and only the two backends' agreement means anything.
    flags = "--precision", "w8a16", "--min-cosine", 0, "--calibrate", "yolo11n"
    hexport("compile", "yolo11n.onnx", *NPU, *flags, "-o", "m.hxp", cwd=tmp_path)

    def boxes_by(backend):
        found = hexport("run", "m.hxp", "yolo11n/0.npz", "-o", backend, "--backend", backend, "--json", cwd=tmp_path)
        (path,) = found.json["results"][0]["outputs"].values()
        return np.load(tmp_path / path)[0, :4]

    simulated, emulated = boxes_by("sim"), boxes_by("htp")
    assert (np.sqrt(np.mean((emulated - simulated) ** 2, 1)) / simulated.std(1)).max() < 0.02
