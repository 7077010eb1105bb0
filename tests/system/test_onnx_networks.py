"""Whole networks against ONNX Runtime."""

import pytest

import onnx_models
from onnx_graphs import assert_matches_runtime

FLAGS = {"minilm": ["--shape", f"sequence_length={onnx_models.MINILM_TOKENS}"]}


@pytest.mark.parametrize(
    "name", ["resnet18", pytest.param("resnet50", marks=pytest.mark.long), "minilm", "mobilenet_v3", "convnext", "unet"]
)
def test_f32_matches_onnx_runtime(hexport, tmp_path, name):
    model, inputs = getattr(onnx_models, name)(tmp_path), getattr(onnx_models, f"{name}_inputs")()
    assert_matches_runtime(hexport, model, tmp_path, inputs, *FLAGS.get(name, []), tolerance=1e-4)
