"""The bundle's format is a promise: what an earlier release wrote still runs."""

import json
import struct
import subprocess

import numpy as np
import pytest

import plugins
from conftest import ROOT
from references import relative_error

SCHEMA, STORED = ROOT / "src/core/executor/bundle.fbs", ROOT / "tests/format"
CASES = [
    pytest.param(path.parent, case, id=f"{path.parent.relative_to(STORED)}-{number}")
    for path in sorted(STORED.glob("*/*/cases.json"))
    for number, case in enumerate(json.loads(path.read_text()))
]


@pytest.mark.parametrize(("folder", "case"), CASES)
def test_a_stored_bundle_gives_the_answer_of_its_reference(hexport, folder, case, tmp_path):
    bundle = folder.with_suffix(".hxp")
    if "generate" in case:
        assert hexport("generate", bundle, *case["generate"], "--json", cwd=folder).json["tokens"] == case["tokens"]
        return
    plugin = ["--plugin", plugins.build_example(tmp_path)] if "plugin" in case else []
    (result,) = hexport("run", bundle, *case["run"], *plugin, "-o", tmp_path, "--json", cwd=folder).json["results"]
    expected = np.load(folder / case["outputs"])
    assert set(result["outputs"]) == set(expected)
    for name, path in result["outputs"].items():
        assert relative_error(np.load(path), expected[name]) < case["tolerance"], name
    if "label" in case:
        assert result["top"][0]["label"] == case["label"]
    if "detection" in case:
        assert [[each["label"], each["box"]] for each in result["detections"]] == [case["detection"]]


def test_the_version_that_is_written_has_stored_bundles(hexport, classifier):
    version = hexport("inspect", classifier[1], "--json").json["format_version"]
    bundles = list(STORED.glob(f"v{version}/*.hxp"))
    assert {hexport("inspect", bundle, "--json").json["format_version"] for bundle in bundles} == {version}
    assert all((bundle.with_suffix("") / "cases.json").exists() for bundle in bundles)


def test_a_bundle_records_its_task_and_how_it_was_imported(hexport, classifier, talker, tiny_checkpoint, tmp_path):
    flags = "--target", "cpu", "--precision", "f32", "--layers", "1,0", "--outputs", "layer_1"
    hexport("compile", tiny_checkpoint, *flags, "-o", tmp_path / "m.hxp")
    found = [hexport("inspect", path, "--json").json for path in (tmp_path / "m.hxp", classifier[1], talker.bundle)]
    assert [each["task"] for each in found] == ["tensors", "classify", "generate"]
    assert [each["import"] for each in found] == [{"layers": [1, 0], "outputs": ["layer_1"]}, {}, {}]


@pytest.mark.parametrize(
    ("name", "task"), [("npu", "tensors"), ("classifier", "classify"), ("language_model_npu", "generate")]
)
def test_a_bundle_of_version_1_has_its_task_too(hexport, name, task):
    found = hexport("inspect", STORED / f"v1/{name}.hxp", "--json").json
    assert (found["format_version"], found["task"], found["import"]) == (1, task, {})


def conforms(schema, frozen):
    return subprocess.run(["flatc", "--conform", frozen, schema], capture_output=True).returncode == 0


@pytest.mark.parametrize("frozen", sorted(STORED.glob("*/bundle.fbs")), ids=lambda path: path.parent.name)
def test_the_schema_has_only_grown(frozen, tmp_path):
    assert conforms(SCHEMA, frozen)
    (tmp_path / "broken.fbs").write_text(SCHEMA.read_text().replace("table Node {", "table Node { first: int;"))
    assert not conforms(tmp_path / "broken.fbs", frozen)


@pytest.mark.parametrize("command", [["inspect"], ["run", "x.npy", "-o", "out"], ["generate", "--prompt", "a"]])
def test_a_newer_format_is_refused_by_its_number(hexport, command, tmp_path):
    data = bytearray((STORED / "v1/operators.hxp").read_bytes())
    struct.pack_into("<I", data, 8, 1000)
    (tmp_path / "new.hxp").write_bytes(data)
    np.save(tmp_path / "x.npy", np.zeros(1))
    message = hexport(command[0], "new.hxp", *command[1:], status=1, cwd=tmp_path).stderr
    assert "its format is version 1000" in message
    assert "update hexport" in message
