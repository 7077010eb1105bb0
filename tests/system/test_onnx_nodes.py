"""ONNX's own conformance cases, through the command line. Each passes or is refused; none is wrong, none crashes."""

import re
import subprocess
import tarfile
from pathlib import Path

import numpy as np
import onnx
import pytest
from onnx import numpy_helper

# The cases that pass. A line is only ever added.
PASS_LIST = Path(__file__).with_name("onnx_nodes_passing.txt")
# The last are for a corner that lies outside the output, where PyTorch and ONNX Runtime align the output's own.
LEFT_OUT = re.compile(
    r"random|bernoulli|training|adagrad|adam|momentum|_sce_|nllloss|downsample_scales_\w+_align_corners"
)
NAMED_REFUSAL = re.compile(r"^  [\w.]+ '.+': |takes no inputs", re.MULTILINE)
SMALLEST_PASSING_SHARE = 0.96

# ONNX's own tolerances, but for an absolute one of a few ULPs of 1: its expected values carry NumPy's rounding.
RELATIVE, ABSOLUTE = 1e-3, 1e-6
# We compute these types in f32, while the expected values were rounded to them at every step.
NARROW_FLOATS = {onnx.TensorProto.FLOAT16: 2e-3, onnx.TensorProto.BFLOAT16: 2e-2}


@pytest.fixture(scope="module")
def cases(shared, tmp_path_factory):
    folder = tmp_path_factory.mktemp("onnx-nodes")
    with tarfile.open(shared / "data/onnx-node-tests.tar.xz") as archive:
        archive.extractall(folder)
    return sorted(folder.iterdir())


def element_type(port):
    return port.type.tensor_type.elem_type


def tensors_of(case, role, ports):
    """By name. A port that is no tensor is left out, as its model is refused."""
    paths = {port.name: case / f"test_data_set_0/{role}_{i}.pb" for i, port in enumerate(ports) if element_type(port)}
    return {name: onnx.load_tensor(path) for name, path in paths.items()}


def as_array(tensor):
    array = numpy_helper.to_array(tensor)
    return array.astype(np.float32) if tensor.data_type == onnx.TensorProto.BFLOAT16 else array


def is_float_case(case):
    graph = onnx.load(case / "model.onnx").graph
    types = {element_type(port) for port in [*graph.input[:1], *graph.output]}
    return bool(graph.input) and types == {onnx.TensorProto.FLOAT} and not LEFT_OUT.search(case.name)


def agrees(actual, expected, tolerance):
    if actual.shape != expected.shape:
        return False
    if expected.dtype.kind in "iub":
        return np.array_equal(actual, expected)
    return np.allclose(actual, expected, max(RELATIVE, tolerance), max(ABSOLUTE, tolerance), equal_nan=True)


def outcome_of(program, case, folder, constants):
    """Returns "passed", "refused", or what went wrong. With `constants`, all inputs but the first are initializers."""
    model = onnx.load(case / "model.onnx")
    graph = model.graph
    inputs = tensors_of(case, "input", graph.input)
    for port in graph.input[1:] if constants else []:
        if port.name in inputs:
            graph.initializer.append(inputs.pop(port.name))
            graph.initializer[-1].name = port.name
    folder.mkdir()
    onnx.save(model, folder / "model.onnx")

    def call(*args):
        return subprocess.run([program, *args], cwd=folder, capture_output=True, text=True, timeout=60)

    done = call("compile", "model.onnx", "--target", "cpu", "--precision", "f32", "--threads", "1", "-o", "model.hxp")
    if done.returncode != 0:
        named = done.returncode == 1 and NAMED_REFUSAL.search(done.stderr)
        return "refused" if named else f"compile exits with {done.returncode}: {done.stderr}"
    if not all(map(element_type, [*graph.input, *graph.output])):
        return "it compiles, though a port is no tensor"
    np.savez(folder / "case.npz", **{name: as_array(tensor) for name, tensor in inputs.items()})
    done = call("run", "model.hxp", "case.npz", "--threads", "1", "-o", "out")
    if done.returncode != 0:
        return f"run exits with {done.returncode}: {done.stderr}"

    tolerance = max(NARROW_FLOATS.get(element_type(port), 0) for port in [*graph.input, *graph.output])
    for name, expected in tensors_of(case, "output", graph.output).items():
        if not agrees(np.load(folder / f"out/case/{name}.npy"), as_array(expected), tolerance):
            return f"the output {name} is wrong"
    return "passed"


def check_cases(program, cases, folder, form):
    """Returns the share that passes."""
    outcomes = {
        f"{form} {case.name}": outcome_of(program, case, folder / case.name, form == "constant") for case in cases
    }
    passed = {name for name, outcome in outcomes.items() if outcome == "passed"}
    (folder / "passed.txt").write_text("".join(f"{name}\n" for name in sorted(passed)))
    listed = {line for line in PASS_LIST.read_text().splitlines() if line.startswith(form)}

    assert {name: outcome for name, outcome in outcomes.items() if outcome not in ("passed", "refused")} == {}
    assert listed - passed == set()
    assert passed - listed == set(), f"add these to {PASS_LIST.name}, from {folder / 'passed.txt'}"
    return len(passed) / len(cases)


def test_float_cases_with_constant_parameters(program, cases, tmp_path):
    assert check_cases(program, list(filter(is_float_case, cases)), tmp_path, "constant") >= SMALLEST_PASSING_SHARE


@pytest.mark.long
def test_all_cases_as_they_stand(program, cases, tmp_path):
    check_cases(program, cases, tmp_path, "dynamic")
