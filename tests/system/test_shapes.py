"""Several --shape values, and models by the id of a repository of ONNX files."""

import shlex

import numpy as np
import pytest

import onnx_models
from onnx_graphs import graph, node, noise, runtime_outputs, save
from references import relative_error

LENGTHS = "--shape", "seq=16", "--shape", "seq=8"


def mixer(folder, masked):
    """Each token gains the mean of all, or of those that its mask keeps."""
    nodes = [
        node("MatMul", "x w", "h"),
        node("Unsqueeze", "mask last", "weights"),
        node("Mul", "h weights", "kept") if masked else node("Sigmoid", "h", "kept"),
        node("ReduceSum", "kept tokens", "sum"),
        node("ReduceSum", "weights tokens", "count"),
        node("Div", "sum count", "mean"),
        node("Add", "h mean"),
    ]
    inputs = {"x": [1, "seq", 12], "mask": [1, "seq"]}
    return save(folder, graph(nodes, inputs, "y mean", w=noise(12, 16), last=[2], tokens=[1]))


def sample(folder, length, seed=0):
    arrays = {"x": noise(1, length, 12, seed=seed), "mask": np.ones((1, length), "f")}
    folder.mkdir(exist_ok=True)
    np.savez(folder / f"{length}.{seed}.npz", **arrays)
    return folder / f"{length}.{seed}.npz", arrays


@pytest.mark.parametrize("target", ["cpu", "iq-9075"])
def test_an_input_takes_the_smallest_entry_that_fits(hexport, sdk, tmp_path, target):
    model, bundle = mixer(tmp_path, masked=True), tmp_path / "m.hxp"
    for seed in range(32):
        sample(tmp_path / "data", 3 + seed % 16, seed)
    report = hexport(
        "compile", model, "--target", target, *LENGTHS, "--calibrate", tmp_path / "data", "-o", bundle, "--json"
    )
    assert [(entry["name"], entry["pads"]) for entry in report.json["entries"]] == [("seq=8", True), ("seq=16", True)]
    for length, entry in (5, "seq=8"), (8, "seq=8"), (9, "seq=16"):
        path, arrays = sample(tmp_path, length)
        (result,) = hexport("run", bundle, path, "-o", tmp_path / "out", "--json").json["results"]
        assert result["entry"] == entry
        for name, expected in runtime_outputs(model, arrays).items():
            actual = np.load(result["outputs"][name])
            assert actual.shape == expected.shape
            assert relative_error(actual, expected) < 0.03
    hexport("verify", bundle, tmp_path / "5.0.npz", tmp_path / "9.0.npz", "--against", model, "--min-cosine", 0.99)
    assert "seq=8, seq=16" in hexport("run", bundle, sample(tmp_path, 17)[0], "-o", tmp_path / "out", status=1).stderr


def test_no_input_is_padded_where_that_would_change_the_result(hexport, tmp_path):
    model, bundle = mixer(tmp_path, masked=False), tmp_path / "m.hxp"
    hexport("compile", model, "--target", "cpu", "--precision", "f32", *LENGTHS, "-o", bundle)
    refusal = hexport("run", bundle, sample(tmp_path, 5)[0], "-o", tmp_path / "out", status=1)
    assert "padding could change" in refusal.stderr
    (result,) = hexport("run", bundle, sample(tmp_path, 16)[0], "-o", tmp_path / "out", "--json").json["results"]
    assert result["entry"] == "seq=16"


def test_names_with_several_shapes_have_equally_many(hexport, tmp_path):
    flags = *LENGTHS, "--shape", "x=1x8x12", "--shape", "x=1x16x12", "--shape", "x=1x4x12"
    assert "one for every entry" in hexport("check", mixer(tmp_path, masked=True), *flags, status=2).stderr


def test_a_repository_of_onnx_files_is_a_model(hexport, tmp_path):
    name, inputs = "Xenova/all-MiniLM-L6-v2", onnx_models.minilm_inputs()
    flags = "--target", "cpu", "--precision", "f32", "--shape", "sequence_length=32", "--shape", "sequence_length=48"
    report = hexport("compile", name, *flags, "-o", tmp_path / "m.hxp", "--json").json
    assert (report["model"], report["entries"][0]["pads"]) == (name, True)
    np.savez(tmp_path / "x.npz", **{key: array[:, :21] for key, array in inputs.items()})
    hexport("run", tmp_path / "m.hxp", tmp_path / "x.npz", "-o", tmp_path)
    expected = runtime_outputs(onnx_models.minilm(tmp_path), inputs)["last_hidden_state"][:, :21]
    np.testing.assert_allclose(np.load(tmp_path / "x/last_hidden_state.npy"), expected, atol=1e-4)
    hexport("verify", tmp_path / "m.hxp", tmp_path / "x.npz", "--against", name, "--min-cosine", 0.9999)


def test_an_unknown_architecture_is_answered_with_the_command_to_export_it(hexport, tmp_path):
    folder = tmp_path / "it's mine"
    folder.mkdir()
    (folder / "config.json").write_text('{"model_type": "whisper"}')
    command = hexport("check", folder, status=1).stderr.splitlines()[-1].partition("&&")[2]
    assert shlex.split(command) == ["optimum-cli", "export", "onnx", f"--model={folder}", "exported"]
