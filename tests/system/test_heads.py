"""A backbone with a joined head gives what the two give in PyTorch."""

import runpy

import numpy as np
import onnx
import pytest
import torch

import references
from conftest import ROOT

SEGMENT = ROOT / "examples/segmentation/segment.py"


def save_graph(path, inputs, body, output="y"):
    header = '<ir_version: 8, opset_import: ["": 17, "example": 1]>'
    onnx.save(onnx.parser.parse_model(f"{header} graph ({inputs}) => (float[1, 64] {output}) {{ {body} }}"), path)
    return path


@pytest.fixture(scope="module")
def segmentation_head(tmp_path_factory):
    path = tmp_path_factory.mktemp("head") / "head.onnx"
    runpy.run_path(SEGMENT)["export"](path, channels=64, layers=[0, 1], weights=None)
    return path


def test_segmentation_example_matches_pytorch(run_f32, segmentation_head, photos, tmp_path):
    checkpoint, photo = references.save_tiny("dinov3", tmp_path / "checkpoint"), photos / "photo0.png"
    actual = run_f32(checkpoint, photo, "--head", segmentation_head, "--size", "40x24")
    assert actual.keys() == {"pixel_values", "scores"}

    example, model = runpy.run_path(SEGMENT), references.load(checkpoint)
    torch.manual_seed(0)
    with torch.no_grad():
        head = example["Head"](64, 2)
        states = model(torch.from_numpy(actual["pixel_values"]), output_hidden_states=True).hidden_states
        last = model(torch.from_numpy(actual["pixel_values"])).last_hidden_state
        expected = head(*(x[:, 5:].transpose(1, 2).reshape(1, 64, 3, 5) for x in (model.norm(states[1]), last)))
    assert references.relative_error(actual["scores"], expected.numpy()) < 1e-4


def test_backbone_and_head_are_one_npu_graph(hexport, sdk, tiny_checkpoint, segmentation_head, photos, tmp_path):
    flags = ["--head", segmentation_head, "--target", "iq-9075", "--precision", "w8a16", "--calibrate", photos]
    done = hexport("compile", tiny_checkpoint, *flags, "-o", tmp_path / "m.hxp", "--json")
    assert done.json["npu"]["graph_count"] == 1
    assert [output["shape"] for output in done.json["outputs"]] == [[1, 8, 24, 24]]


def test_inputs_are_joined_by_name_and_lose_the_prefix(run_f32, tiny_checkpoint, photos, tmp_path):
    inputs = "float[n, c] pooler_output, float[n, c, rows, columns] last_hidden_state"
    body = "m = ReduceMax<axes=[2, 3], keepdims=0>(last_hidden_state) y = Sub(m, pooler_output)"
    actual = run_f32(tiny_checkpoint, photos / "photo0.png", "--head", save_graph(tmp_path / "h.onnx", inputs, body))
    features = references.outputs(references.load(tiny_checkpoint), actual["pixel_values"])
    expected = features["last_hidden_state"][:, 1:].max(axis=1) - features["pooler_output"]
    assert references.relative_error(actual["y"], expected) < 1e-4


def test_backbone_may_be_an_onnx_file(run_f32, tmp_path):
    backbone = save_graph(tmp_path / "backbone.onnx", "float[1, 64] x", "y = Sin(x)")
    head = save_graph(tmp_path / "head.onnx", "float[n, c] y", "z = Mul(y, y)", "z")
    x = np.arange(64, dtype=np.float32)[None]
    np.save(tmp_path / "x.npy", x)
    actual = run_f32(backbone, tmp_path / "x.npy", "--head", head)
    assert references.relative_error(actual["z"], np.sin(x) ** 2) < 1e-5


@pytest.mark.parametrize(
    ("inputs", "body", "messages"),
    [
        ("float[1, 64] features", "y = Relu(features)", ["'features'", "pooler_output (1x64)", "--layers"]),
        ("float[1, 32] pooler_output", "y = Relu(pooler_output)", ["as 1x32, but the backbone gives 1x64"]),
        ("int64[1, 64] pooler_output", "y = Cast<to=1>(pooler_output)", ["as i64[1x64]"]),
        ("float[1, 36, 64] layer_2", "y = ReduceMax<axes=[1], keepdims=0>(layer_2)", ["no layer_2", "2 blocks"]),
        ("float[1, 64] pooler_output", "y = Det(pooler_output)", ["Det"]),
    ],
)
def test_a_head_that_does_not_fit_is_explained(hexport, tiny_checkpoint, tmp_path, inputs, body, messages):
    head = save_graph(tmp_path / "head.onnx", inputs, body)
    done = hexport("compile", tiny_checkpoint, "--head", head, "--target", "cpu", "-o", tmp_path / "m", status=1)
    for message in messages:
        assert message in done.stderr


def test_missing_operators_of_both_are_listed(hexport, tmp_path):
    backbone = save_graph(tmp_path / "backbone.onnx", "float[1, 64] x", "y = example.First(x)")
    head = save_graph(tmp_path / "head.onnx", "float[1, 64] y", "z = example.Second(y)", "z")
    done = hexport("check", backbone, "--head", head, status=1)
    assert "example.First 'y'" in done.stdout + done.stderr
    assert "example.Second 'z'" in done.stdout + done.stderr
