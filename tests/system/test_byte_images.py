"""Convolutional networks on a CPU, which keep their images in bytes where there is calibration data."""

import numpy as np
import pytest
import torch
from torch import nn

import conv_nets
from expressions import run_hexport
from onnx_graphs import runtime_outputs

SIZE = 44, 52


@pytest.fixture
def compiled(hexport, tmp_path):
    def call(make, *flags, batch=1, calibrate=True):
        model, *data = conv_nets.save(make, tmp_path, SIZE, batch=batch)
        done = hexport("compile", model, "--target", "cpu", *(data * calibrate), *flags, "-o", tmp_path / "m.hxp")
        return model, tmp_path / "m.hxp", done

    return call


def kinds_in(hexport, bundle):
    return [step["kind"] for step in hexport("bench", bundle, "--runs", 1, "--layers", "--json").json["steps"]]


def error_of(hexport, model, bundle, batch=1):
    """On pictures that calibration has not seen, as a share of how much the output varies."""
    inputs = {"x": conv_nets.pictures(batch, SIZE, seed=1)}
    actual, expected = run_hexport(hexport, bundle, inputs)["y"], runtime_outputs(model, inputs)["y"]
    return np.sqrt(np.square(actual - expected).mean() / expected.var((0, 2, 3)).mean())


@pytest.mark.parametrize(("name", "batch"), [("inverted", 1), ("inverted", 2), ("neck", 2), ("bottleneck", 1)])
def test_every_convolution_reads_bytes_and_is_right(hexport, compiled, name, batch):
    model, bundle, _ = compiled(conv_nets.NETWORKS[name], batch=batch)
    kinds = kinds_in(hexport, bundle)
    assert not [kind for kind in kinds if kind.startswith(("PackedConv", "Binary add", "Pool", "Resize"))]
    assert kinds.count("ToBytes") == (2 if name == "inverted" else 0)
    assert error_of(hexport, model, bundle, batch) < 0.08


@pytest.mark.parametrize(("precision", "most"), [("f32", 2e-5), ("int8", 0.06)])
@pytest.mark.parametrize("name", conv_nets.NETWORKS)
def test_without_data_images_stay_floats(hexport, compiled, name, precision, most):
    model, bundle, _ = compiled(conv_nets.NETWORKS[name], "--precision", precision, calibrate=False)
    kinds = kinds_in(hexport, bundle)
    assert not [kind for kind in kinds if kind.startswith("Byte")]
    assert ("WidenedDepthwise depthwise" in kinds) == (name == "inverted")
    assert error_of(hexport, model, bundle) < most


@pytest.mark.parametrize(("change", "message"), [(5, "the calibrated range"), (np.nan, "holds NaN")])
def test_an_input_that_bytes_cannot_hold_is_refused(hexport, compiled, tmp_path, change, message):
    _, bundle, _ = compiled(conv_nets.NETWORKS["neck"])
    x = conv_nets.pictures(1, SIZE)
    x[0, 1, 7, 7] = change
    np.save(tmp_path / "x.npy", x)
    assert message in hexport("run", bundle, tmp_path / "x.npy", "-o", tmp_path / "out", status=1).stderr


def test_a_trace_beyond_the_range_is_no_reason_to_refuse(hexport, compiled):
    model, bundle, _ = compiled(conv_nets.NETWORKS["neck"])
    x = conv_nets.pictures(1, SIZE)
    x[0, 1, 7, 7] = 1.5
    actual, expected = run_hexport(hexport, bundle, {"x": x})["y"], runtime_outputs(model, {"x": x})["y"]
    assert np.linalg.norm(actual - expected) < 0.03 * np.linalg.norm(expected)


@pytest.mark.parametrize(
    ("rows", "factor", "message"),
    [
        (np.s_[:], 10, "beyond its calibrated range"),
        (np.s_[:4], 30, "beyond its calibrated range"),
        (np.s_[-8:], 30, "beyond its calibrated range"),
        (np.s_[:], np.nan, "holds NaN"),
    ],
)
def test_what_clips_a_later_image_is_refused(hexport, compiled, tmp_path, rows, factor, message):
    rest = [conv_nets.conv(16, 16, 3, activation=nn.ReLU) for _ in range(2)]
    _, bundle, _ = compiled(lambda: nn.Sequential(nn.Conv2d(3, 16, 3), nn.PReLU(), *rest))
    x = conv_nets.pictures(1, SIZE)
    x[:, :, rows] *= factor
    np.save(tmp_path / "x.npy", x)
    assert message in hexport("run", bundle, tmp_path / "x.npy", "-o", tmp_path / "out", status=1).stderr


class Gated(nn.Module):
    """Its gates are half shut, unless the last colour is at its brightest all over."""

    def __init__(self):
        super().__init__()
        self.first = nn.Sequential(conv_nets.conv(2, 16, 3), conv_nets.conv(16, 16, 3, activation=nn.Tanh))
        self.rest = nn.Sequential(nn.Conv2d(16, 16, 3), nn.Sigmoid(), nn.Conv2d(16, 16, 1))

    def forward(self, x):
        opening = (x[:, 2:].amin((2, 3), keepdim=True) * 50 - 49).relu()
        return self.rest(self.first(x[:, :2]) * ((1 + opening) * torch.linspace(0.4, 0.5, 16).reshape(16, 1, 1)))


def test_gates_may_open_further_than_calibration_saw(hexport, compiled):
    model, bundle, _ = compiled(Gated)
    assert "ToBytes" in kinds_in(hexport, bundle)
    x = conv_nets.pictures(1, SIZE, seed=1)
    x[:, 2] = 1
    actual, expected = run_hexport(hexport, bundle, {"x": x})["y"], runtime_outputs(model, {"x": x})["y"]
    assert np.linalg.norm(actual - expected) < 0.03 * np.linalg.norm(expected)


class FaintDetail(nn.Module):
    """Its second image is a faint picture on a bright ground, and its next layer takes the ground away."""

    def __init__(self):
        super().__init__()
        self.fade, self.restore = nn.Conv2d(3, 3, 1), nn.Conv2d(3, 3, 3, groups=3, bias=False)
        self.rest = nn.Sequential(conv_nets.conv(3, 16, 3), conv_nets.conv(16, 16, 3), conv_nets.conv(16, 16, 3))
        with torch.no_grad():
            self.fade.bias += 300
            self.restore.weight -= self.restore.weight.mean((2, 3), keepdim=True)

    def forward(self, x):
        return self.rest(self.restore(self.fade(x).relu()))


def test_only_the_layers_that_bytes_would_ruin_keep_floats(hexport, compiled):
    model, bundle, done = compiled(FaintDetail)
    assert "with all images as bytes" in done.stderr
    kinds = kinds_in(hexport, bundle)
    assert "ByteConv depthwise" not in kinds
    assert kinds.count("ByteConv patches") >= 3
    assert error_of(hexport, model, bundle) < 0.14


def test_bench_says_where_the_time_goes(hexport, compiled, talker):
    _, bundle, _ = compiled(conv_nets.NETWORKS["neck"])
    steps = hexport("bench", bundle, "--layers", "--json").json["steps"]
    last = [step for step in steps if step["kind"] == "ByteConv patches"][-1]
    assert (last["layer"], last["result"]) == ("/mix/mix.0/Conv", "f32[1x22x26x11]")
    assert last["ms"] > 0
    text = hexport("bench", bundle, "--layers").stdout
    assert "by kind" in text
    assert "/mix/mix.0/Conv: ByteConv patches to f32[1x22x26x11]" in text
    assert "steps" not in hexport("bench", bundle, "--json").json
    assert "not for a language model" in hexport("bench", talker.bundle, "--layers", status=2).stderr
