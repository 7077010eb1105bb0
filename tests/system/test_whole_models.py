"""Whole models as people export them, compiled with default settings and run against ONNX Runtime."""

import numpy as np
import pytest
import transformers as hf

import architectures
import whole_models
from expressions import run_hexport
from onnx_graphs import runtime_outputs

pytestmark = pytest.mark.long

TARGETS = {"f32": ("--target", "cpu", "--precision", "f32"), "cpu": ("--target", "cpu"), "npu": ("--target", "iq-9075")}
CHOOSERS = "rt_detr", "d_fine", "ssdlite", "yolo_nms"


def error_of(actual, expected):
    """The worst output's, as a share of how much that output varies."""
    assert {name: x.shape for name, x in actual.items()} == {name: x.shape for name, x in expected.items()}
    return max(np.sqrt(np.square(actual[name] - x).mean()) / x.std() for name, x in expected.items())


def share_found(actual, expected, tolerance):
    """Of a detector's rows. Random weights make near ties, which rounding reorders, or puts across a threshold."""

    def rows_of(outputs):
        parts = [outputs[name] for name in expected]
        rows = np.column_stack([part[0] if part.ndim == 3 else part for part in parts])
        return rows[rows.any(1)]

    ours, theirs = rows_of(actual), rows_of(expected)
    distances = np.sqrt(np.square((ours[:, None] - theirs) / (theirs.std(0) + 1e-3)).mean(-1))
    assert len(theirs) >= 20
    return min((distances.min(axis) < tolerance).mean() for axis in (0, 1))


def compile_and_run(hexport, model, folder, target, *flags):
    inputs = dict(np.load(folder / "test.npz"))
    flags = *TARGETS[target], *flags, "--calibrate", folder / "calibration", "-o", folder / "m.hxp", "--json"
    report = hexport("compile", model, *flags).json
    if target == "npu":
        assert report["npu"]["graph_count"] == 1
        assert "split" not in report
    print(folder.name, target, report["precision"], report.get("estimate", ""))
    return run_hexport(hexport, folder / "m.hxp", inputs), inputs


@pytest.mark.parametrize("exporter", whole_models.EXPORTERS)
@pytest.mark.parametrize("name", whole_models.MODELS)
def test_a_whole_model(hexport, sdk, shared, tmp_path, name, exporter):
    model = whole_models.write(name, tmp_path / name, exporter)
    for target, tolerance in {"f32": 1e-3, "cpu": 0.15, "npu": 0.15}.items():
        actual, inputs = compile_and_run(hexport, model, model.parent, target)
        expected = runtime_outputs(model, inputs)
        if name in CHOOSERS:
            assert share_found(actual, expected, 2 * tolerance) >= (0.99 if target == "f32" else 0.85), target
        else:
            assert error_of(actual, expected) < tolerance, target


def test_a_quantized_file_from_the_hub(hexport, sdk, shared, tmp_path):
    from huggingface_hub import hf_hub_download

    repository, file = "Xenova/all-MiniLM-L6-v2", "onnx/model_quantized.onnx"
    tokenizer = hf.AutoTokenizer.from_pretrained(repository)
    (tmp_path / "calibration").mkdir()
    for index, line in enumerate(whole_models.paragraphs(17)):
        text = " ".join(line.split()[: 8 + 3 * index])
        ids = tokenizer(text, padding="max_length", truncation=True, max_length=64, return_tensors="np")
        np.savez(tmp_path / (f"calibration/{index}.npz" if index != 8 else "test.npz"), **ids)
    for target, tolerance in {"f32": 0.1, "cpu": 0.2, "npu": 0.2}.items():
        actual, inputs = compile_and_run(
            hexport, f"{repository}/{file}", tmp_path, target, "--shape", "sequence_length=64"
        )
        assert error_of(actual, runtime_outputs(hf_hub_download(repository, file), inputs)) < tolerance, target


@pytest.mark.parametrize("name", architectures.NAMES)
def test_an_architecture(hexport, sdk, shared, tmp_path, name):
    model = architectures.write(name, tmp_path / name)
    for target, tolerance in {"f32": 1e-3, "npu": 0.1}.items():
        actual, inputs = compile_and_run(hexport, model, model.parent, target)
        assert error_of(actual, runtime_outputs(model, inputs)) < tolerance, target
