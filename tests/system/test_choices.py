"""Models that rank, threshold and suppress, or whose shapes otherwise depend on the data, against ONNX Runtime."""

import numpy as np
import pytest
import torch
import torchvision
from torch import nn
from torch.nn import functional

from expressions import run_hexport, run_onnx
from onnx_graphs import assert_matches_runtime, compile_f32, graph, node, noise, runtime_outputs, save

NPU = "--target", "iq-9075"
WEIGHTS = torch.from_numpy(noise(6, 6))
PHOTO = torch.from_numpy(noise(1, 3, 9, 11))


class Function(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, x):
        return self.function(x)


def export(function, example, folder, **exporter):
    options = {"dynamo": False, "opset_version": 17, "input_names": ["x"], "verbose": False} | exporter
    torch.onnx.export(Function(function).eval(), (torch.from_numpy(example),), folder / "m.onnx", **options)
    return folder / "m.onnx"


def kept(x):
    return x[x[:, 0] > 0.5]


def corners(x):
    return torch.cat([x[:, 1:3], x[:, 1:3] + x[:, 3:5].abs() + 1], 1)


def overwritten(x):
    y = x.clone()
    y[x[:, 0] > 0.5] = kept(x) * 2
    return y


# Each takes x [20, 6].
VARYING = {
    "mask": kept,
    "columns": lambda x: x.T[:, x[:, 0] > 0.5],
    "nonzero": lambda x: (x > 0.5).nonzero(),
    "two masks": lambda x: x[x[:, 0] > 0.5][:, x[0] > 0],
    "mask of a mask": lambda x: kept(x)[kept(x)[:, 1] < 0],
    "arithmetic": lambda x: (kept(x)[:, :3] * kept(x)[:, 3:4]).sigmoid() + WEIGHTS[0, :3],
    "pairs": lambda x: kept(x)[:, None, 0] - kept(x)[None, :, 1],
    "joined": lambda x: torch.cat([kept(x), x[:2], kept(-x)]),
    "reshaped": lambda x: (kept(x).reshape(-1, 3), kept(x).flatten(), kept(x).reshape(kept(x).shape[0], 2, 3)),
    "sliced": lambda x: (kept(x)[:3], kept(x)[2:], kept(x)[-2:], kept(x)[1:-1:2], x[: kept(x).shape[0]]),
    "reduced": lambda x: (torch.cat([kept(x), x[:1]]).amax(0), kept(x).sum(0), kept(x).mean(1), kept(x).argmax(1)),
    "last": lambda x: torch.cat([x[:1], kept(x)])[-1],
    "ranked": lambda x: kept(x)[kept(x)[:, 1].argsort(descending=True)],
    "counted": lambda x: torch.arange(kept(x).shape[0]) + torch.ones_like(kept(x)[:, 0]).long(),
    "padded": lambda x: functional.pad(kept(x), (0, 0, 1, 20 - kept(x).shape[0]), value=7.0),
    "layers": lambda x: functional.layer_norm(kept(x) @ WEIGHTS, [6]).softmax(1),
    "overwritten": overwritten,
    "added": lambda x: torch.zeros(6).scatter_add(0, kept(x).argmax(1), kept(x)[:, 0]),
    "suppressed": lambda x: x[torchvision.ops.nms(corners(x), x[:, 0], 0.3)],
    "by class": lambda x: torchvision.ops.batched_nms(corners(kept(x)), kept(x)[:, 0], kept(x).argmax(1), 0.3),
    "regions": lambda x: torchvision.ops.roi_align(
        PHOTO, functional.pad(corners(kept(x)) * 3, (1, 0)), 2, aligned=True
    ),
}


@pytest.mark.parametrize("name", VARYING)
def test_results_come_out_at_their_true_length(hexport, tmp_path, name):
    model = export(VARYING[name], noise(20, 6), tmp_path)
    compile_f32(hexport, model, tmp_path)
    one = np.where(np.arange(20)[:, None] == 7, 1, -1).astype("f") * np.abs(noise(20, 6)) + np.eye(20, 6, -7, "f")
    samples = [noise(20, 6, seed=1), noise(20, 6, seed=2), np.abs(noise(20, 6)) + 1, one, -np.abs(noise(20, 6))]
    for index, x in enumerate(samples):
        np.save(tmp_path / f"{index}.npy", x)
    files = [tmp_path / f"{index}.npy" for index in range(len(samples))]
    results = hexport("run", tmp_path / "m.hxp", *files, "-o", tmp_path / "out", "--json").json["results"]
    for x, result in zip(samples, results, strict=True):
        for output, expected in runtime_outputs(model, {"x": x}).items():
            np.testing.assert_allclose(np.load(result["outputs"][output]), expected, 1e-4, 1e-5, strict=True)


def test_an_operator_that_cannot_follow_a_length_is_named(hexport, tmp_path):
    model = export(lambda x: kept(x).cumsum(0), noise(20, 6), tmp_path)
    (obstacle,) = hexport("check", model, "--target", "cpu", "--json", status=1).json["obstacles"]
    assert obstacle["op"] == "CumSum"
    assert "depends on the data" in obstacle["reason"]


@pytest.mark.parametrize(("centred", "most"), [(0, 3), (1, 100)])
def test_suppression_for_several_images_and_classes(hexport, tmp_path, centred, most):
    nodes = [node("NonMaxSuppression", "boxes scores most overlap least", "rows", center_point_box=centred)]
    inputs = {"boxes": np.abs(noise(2, 30, 4)), "scores": noise(2, 3, 30)}
    shapes = {name: x.shape for name, x in inputs.items()}
    body = graph([*nodes, node("Cast", "rows", to=1)], shapes, most=[most], overlap=[0.2], least=[-0.5])
    model = save(tmp_path, body)
    compile_f32(hexport, model, tmp_path)
    np.testing.assert_array_equal(run_hexport(hexport, tmp_path / "m.hxp", inputs)["y"], run_onnx(model, inputs)["y"])


def layer(*shape, seed=0):
    return torch.from_numpy(noise(*shape, seed=seed)) / shape[0] ** 0.5


def detector(x, threshold=0.8):
    rows = x @ layer(16, 5)
    rows = rows[rows[:, 0].sigmoid() > threshold]
    return rows[torchvision.ops.nms(corners(rows), rows[:, 0], 0.3)]


def best_boxes(x):
    rows = (x @ layer(16, 5)).sigmoid()
    best, where = rows[:, 4:].topk(5, 0)
    return torch.cat([rows[:, :4].gather(0, where.repeat(1, 4)), best], 1)


def deformable(x):
    """As in RT-DETR: the best tokens become queries, which sample two levels of the others with two heads."""
    tokens = (x @ layer(16, 64))[None]
    where = (tokens @ layer(64, 3)).amax(-1).topk(8).indices
    queries = tokens.gather(1, where[..., None].repeat(1, 1, 64))
    grid = (queries @ layer(64, 24)).view(1, 8, 2, 2, 3, 2) * 0.02 + (queries @ layer(64, 2)).view(
        1, 8, 1, 1, 1, 2
    ) * 0.02
    weights = (queries @ layer(64, 12, seed=1)).view(1, 8, 2, 6).softmax(-1).transpose(1, 2).reshape(2, 1, 8, 6)
    levels = (tokens @ layer(64, 64)).view(1, 80, 2, 32).split([64, 16], 1)
    images = [
        level.flatten(2).transpose(1, 2).reshape(2, 32, side, side) for level, side in zip(levels, (8, 4), strict=True)
    ]
    samples = [
        functional.grid_sample(image, grid[:, :, :, level].transpose(1, 2).flatten(0, 1), align_corners=False)
        for level, image in enumerate(images)
    ]
    mixed = (torch.stack(samples, -2).flatten(-2) * weights).sum(-1).view(1, 64, 8).transpose(1, 2)
    return ((mixed + queries) @ layer(64, 16))[0]


@pytest.fixture
def compiled(hexport, sdk, tmp_path):
    """Compiles a function of x [80, 16], and gives the report, our result and ONNX Runtime's."""

    def run(function, *flags):
        model, x = export(function, noise(80, 16), tmp_path, output_names=["y"]), {"x": noise(80, 16, seed=1)}
        np.save(tmp_path / "data.npy", noise(32, 80, 16))
        command = "compile", model, *flags, "--calibrate", tmp_path / "data.npy", "-o", tmp_path / "m.hxp", "--json"
        return hexport(*command).json, run_hexport(hexport, tmp_path / "m.hxp", x)["y"], run_onnx(model, x)["y"]

    return run


@pytest.mark.parametrize("target", [NPU, ("--target", "cpu")], ids=["npu", "cpu"])
@pytest.mark.parametrize("function", [best_boxes, detector, deformable])
def test_a_quantized_model_makes_the_same_choices(hexport, compiled, tmp_path, function, target):
    report, actual, expected = compiled(function, *target)
    np.testing.assert_allclose(actual, expected, atol=0.06 * np.abs(expected).max(), strict=True)
    assert "split" not in report
    if target == NPU:
        assert report["npu"]["graph_count"] == 1
        wanted = {best_boxes: "TopK", detector: "NonMaxSuppression"}.get(function)
        assert wanted in report["on_host"]["tail"] if wanted else "on_host" not in report
    gate = "--min-cosine", 0.99
    hexport("verify", tmp_path / "m.hxp", tmp_path / "data.npy", "--against", tmp_path / "m.onnx", *gate)


def test_a_tail_is_the_same_in_every_form(hexport, compiled, hx, tmp_path):
    report, actual, _ = compiled(detector, *NPU)
    bundle, x = tmp_path / "m.hxp", {"x": noise(80, 16, seed=1)}
    assert report["outputs"] == [{"name": "y", "dtype": "f32", "shape": [80, 5], "varies": True}]
    np.testing.assert_allclose(run_hexport(hexport, bundle, x, "--backend", "sim")["y"], actual, atol=0.01, strict=True)
    np.testing.assert_array_equal(hx.Model(bundle).run(x)["y"], actual, strict=True)
    hexport("export", bundle, "--as", "onnx-qdq", "-o", tmp_path / "qdq.onnx")
    np.testing.assert_allclose(run_onnx(tmp_path / "qdq.onnx", x)["y"], actual, atol=0.01, strict=True)

    other = export(lambda x: detector(x, 0.6), noise(80, 16), tmp_path, output_names=["y"])
    assert (
        "chooses another 'y'" in hexport("verify", bundle, tmp_path / "data.npy", "--against", other, status=1).stderr
    )


def test_results_that_vary_are_not_stacked(hx, tmp_path):
    model = export(lambda x: kept(x[0]), noise(1, 20, 6), tmp_path)
    with pytest.raises(hx.UsageError, match="one input at a time"):
        hx.Model(hx.compile(model, tmp_path / "m.hxp", target="cpu")["file"]).run(noise(2, 20, 6))


def test_what_the_npu_lacks_at_either_end_needs_no_flag(compiled):
    report, actual, expected = compiled(lambda x: ((x * 4).floor() @ layer(16, 8)).atan() * 2 + 1, *NPU)
    assert (report["npu"]["graph_count"], report["on_host"]["head"][-1], report["on_host"]["tail"][0]) == (
        1,
        "Floor",
        "Atan",
    )
    np.testing.assert_allclose(actual, expected, atol=0.1)


def test_a_split_in_the_middle_takes_the_fewest_pieces(hexport, compiled, tmp_path):
    def function(x):
        x = x @ layer(16, 16)
        for _ in range(5):
            x = x.atan() * 1.5 + x.sigmoid()
        return x @ layer(16, 8)

    report, actual, expected = compiled(function, *NPU, "--allow-cpu-fallback")
    assert report["split"]["graph_count"] == 2
    np.testing.assert_allclose(actual, expected, atol=0.15)
    lines = hexport("check", tmp_path / "m.onnx", status=1).stdout.splitlines()
    assert lines[1] == "  Atan '/Atan', '/Atan_1', '/Atan_2' and 2 more: the NPU lacks this operator"
    assert len(lines) == 3


def test_an_assignment_to_a_run_of_rows_needs_no_gather(hexport, tmp_path):
    nodes = [node("Neg", "x", "all"), node("Slice", "all first two", "some"), node("ScatterND", "x rows some")]
    model = save(tmp_path, graph(nodes, {"x": [5, 3]}, first=[0], two=[2], rows=[[2], [3]]))
    assert_matches_runtime(hexport, model, tmp_path, {"x": noise(5, 3)})
    hexport("compile", model, "--target", "cpu", "-o", tmp_path / "m.hxp")
    assert "Gather" not in hexport("inspect", tmp_path / "m.hxp", "--json").json["steps"]
