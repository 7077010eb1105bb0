"""ONNX files and heads that are given a task, against PyTorch's own decoding and Ultralytics'."""

import json

import numpy as np
import onnx
import pytest
import torch
import torchvision
from PIL import Image
from torch import nn
from torch.nn import functional
from transformers.image_utils import load_image

import task_models
from task_models import assert_same_result, ours
from test_choices import export

F32 = "--target", "cpu", "--precision", "f32"
NAMES = ["ash, dry", "élan", "lion's cub"]
SIDE = 32


@pytest.fixture(scope="module")
def shapes(tmp_path_factory):
    return task_models.photos_of_each_shape(tmp_path_factory.mktemp("shapes"))


def network(function, folder):
    with torch.no_grad():
        weights = {}

        def layer(x, channels):
            weights.setdefault(
                channels, torch.from_numpy(np.random.default_rng(channels).normal(0, 0.5, (channels, 3, 4, 4))).float()
            )
            return functional.conv2d(x - 0.5, weights[channels], stride=4)

        function(torch.zeros(1, 3, SIDE, SIDE), layer)
        return export(lambda x: function(x, layer), np.random.default_rng(0).random((1, 3, SIDE, SIDE), "f"), folder)


@pytest.fixture
def results_of(hexport, shapes, tmp_path):
    """Compiles and runs a model. For each photo: its result, raw outputs, size, and place in the input."""

    def run(model, *flags, threshold=()):
        (tmp_path / "names.txt").write_bytes(("\ufeff" + "\r\n".join(NAMES) + "\r\n\r\n").encode())
        hexport("compile", model, *F32, *flags, "-o", tmp_path / "m.hxp", cwd=tmp_path)
        for photo, result in zip(
            shapes,
            hexport("run", tmp_path / "m.hxp", *shapes, *threshold, "-o", tmp_path, "--json").json["results"],
            strict=True,
        ):
            size = np.array(load_image(str(photo)).size)
            inner = np.round(size * SIDE / size.max())
            yield (
                result,
                [torch.from_numpy(np.load(path)) for path in result["outputs"].values()],
                size,
                ((SIDE - inner) // 2, inner),
            )

    return run


def anchors(x, layer):
    table = layer(x, 7).flatten(2)
    return torch.cat([table[:, :2].sigmoid() * SIDE, table[:, 2:4].sigmoid() * 20, table[:, 4:].sigmoid()], 1)


def suppressed(table):
    scores, classes = table[0, 4:].max(0)
    boxes = torchvision.ops.box_convert(table[0, :4].T, "cxcywh", "xyxy")
    kept = torchvision.ops.nms(boxes + 100 * classes[:, None], scores, 0.7)
    return boxes[kept], scores[kept], classes[kept]


def rows(x, layer):
    boxes, scores, classes = suppressed(anchors(x, layer))
    return torch.cat([boxes, scores[:, None], classes[:, None].float()], 1)[None]


DETECTORS = {
    "anchors": (anchors, suppressed),
    "rows": (rows, lambda table: (table[0, :, :4], table[0, :, 4], table[0, :, 5])),
    "lists": (lambda x, layer: suppressed(anchors(x, layer)), lambda *lists: lists),
}


@pytest.mark.parametrize("layout", DETECTORS)
def test_boxes_come_back_from_a_letterbox(results_of, tmp_path, layout):
    function, decode = DETECTORS[layout]
    flags = "--task", "detect", "--labels", "names.txt", "--resize", "letterbox"
    for result, raw, size, (start, inner) in results_of(
        network(function, tmp_path), *flags, threshold=("--threshold", 0.6)
    ):
        boxes, scores, classes = (part.numpy() for part in decode(*raw))
        boxes = np.clip((boxes - np.tile(start, 2)) * np.tile(size / inner, 2), 0, np.tile(size, 2))
        assert_same_result(ours(result), np.column_stack([classes, scores, boxes])[scores > 0.6])
        assert all(each["label"] == NAMES[each["index"]] for each in result["detections"])


def enlarged(scores, size, mode="bilinear"):
    return functional.interpolate(scores.float(), tuple(size[::-1].tolist()), mode=mode)[0]


def nearest(pixels):
    return (2 * np.arange(pixels) + 1) * (SIDE // 4) // (2 * pixels)


MAPS = {
    "scores": (lambda x, layer: layer(x, 3), lambda y, size: enlarged(y, size).argmax(0)),
    "classes last": (
        lambda x, layer: layer(x, 3).permute(0, 2, 3, 1),
        lambda y, size: enlarged(y.permute(0, 3, 1, 2), size).argmax(0),
    ),
    "indices": (
        lambda x, layer: layer(x, 3).argmax(1),
        lambda y, size: y[0, nearest(size[1])][:, nearest(size[0])],
    ),
    "one probability": (lambda x, layer: layer(x, 1).sigmoid(), lambda y, size: (enlarged(y, size)[0] > 0.5).long()),
    "one probability, last and clipped": (
        lambda x, layer: layer(x, 1).sigmoid().clamp(0.01, 0.99).permute(0, 2, 3, 1),
        lambda y, size: (enlarged(y.permute(0, 3, 1, 2), size)[0] > 0.5).long(),
    ),
    "many": (lambda x, layer: layer(x, 700), lambda y, size: enlarged(y, size).argmax(0)),
    "depth": (lambda x, layer: layer(x, 1), lambda y, size: enlarged(y, size, "bicubic")[0]),
}


@pytest.mark.parametrize("layout", MAPS)
def test_maps_have_the_photos_size(results_of, tmp_path, layout):
    function, decode = MAPS[layout]
    labels = ("--labels", "names.txt") if layout == "scores" else ()
    flags = "--task", "depth" if layout == "depth" else "segment", "--resize", "stretch", *labels
    for result, (raw,), size, _ in results_of(network(function, tmp_path), *flags):
        assert_same_result(ours(result), decode(raw, size).numpy())


def test_a_mask_leaves_out_the_bars_of_a_letterbox(hexport, tmp_path):
    model = network(lambda x, _: torch.cat([x[:, :1], x[:, 2:], x[:, 1:2] * 1.5], 1), tmp_path)  # Grey is class 2.
    expected = np.zeros((40, 160), np.uint8)
    expected[20:], expected[:, 100:] = 1, 1
    Image.fromarray(np.array([[255, 0, 0], [0, 0, 255]], np.uint8)[expected]).save(tmp_path / "a.png")
    hexport("compile", model, *F32, "--task", "segment", "--resize", "letterbox", "-o", tmp_path / "m.hxp")
    (result,) = hexport("run", tmp_path / "m.hxp", tmp_path / "a.png", "-o", tmp_path, "--json").json["results"]
    assert_same_result(ours(result), expected.astype(int))


def test_probabilities_are_not_taken_for_logits(results_of, tmp_path):
    model = network(
        lambda x, layer: (layer(x, 3).mean((2, 3)).softmax(1) + layer(x, 3)[..., 0, 0].softmax(1)) / 2, tmp_path
    )
    for result, (raw,), *_ in results_of(model, "--labels", "names.txt", "--resize", "stretch"):
        assert {each["label"]: each["probability"] for each in result["top"]} == dict(
            zip(NAMES, raw[0].tolist(), strict=True)
        )


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda x, layer: anchors(x, layer)[:, :6].transpose(1, 2), "not two corners, a score and a class"),
        (lambda x, layer: rows(x, layer) / torch.tensor([SIDE] * 4 + [1, 1]), "in shares of the input"),
    ],
)
def test_a_layout_that_only_looks_known_gives_no_boxes(hexport, shapes, tmp_path, function, message):
    hexport(
        "compile",
        network(function, tmp_path),
        *F32,
        "--task",
        "detect",
        "--resize",
        "stretch",
        "-o",
        tmp_path / "m.hxp",
    )
    assert message in hexport("run", tmp_path / "m.hxp", shapes[0], "-o", tmp_path, status=1).stderr


def test_ultralytics_metadata_needs_no_flags(results_of, tmp_path):
    model = onnx.load(network(anchors, tmp_path))
    onnx.helper.set_model_props(
        model, {"author": "Ultralytics", "task": "detect", "names": str(dict(enumerate(NAMES)))}
    )
    onnx.save(model, tmp_path / "yolo.onnx")
    told = list(results_of(tmp_path / "m.onnx", "--task", "detect", "--labels", "names.txt", "--resize", "letterbox"))
    assert [each[0] for each in results_of(tmp_path / "yolo.onnx")] == [each[0] for each in told]


def test_a_backbones_embedding_is_verified(hexport, tiny_checkpoint, shapes, tmp_path):
    hexport("compile", tiny_checkpoint, *F32, "--task", "embed", "-o", tmp_path / "m.hxp")
    outputs = hexport("run", tmp_path / "m.hxp", shapes[0], "-o", tmp_path, "--json").json["results"][0]["outputs"]
    np.testing.assert_array_equal(np.load(outputs["embedding"]), np.load(outputs["pooler_output"]), strict=True)
    hexport("verify", tmp_path / "m.hxp", *shapes, "--against", tiny_checkpoint, "--min-cosine", 0.9999)


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--task segment", "give --mean and --std"),
        ("--task segment --resize crop", "edges of a photo"),
        ("--task segment --resize stretch --labels names.json", "with a label for each"),
        ("--task depth --resize stretch", "it takes one map"),
        ("--task detect --resize stretch", "it knows YOLO's"),
        ("--task embed", "no one row"),
    ],
)
def test_a_task_that_does_not_fit_is_refused(hexport, tmp_path, flags, message):
    (tmp_path / "names.json").write_text(json.dumps({"id2label": dict(enumerate(NAMES))}))
    model = network(lambda x, layer: layer(x, 5), tmp_path)
    assert message in hexport("check", model, "--target", "cpu", *flags.split(), cwd=tmp_path, status=2).stderr


def painted(folder, seeds, palette):
    """Photos that are red to the left of a line and blue to its right, and their masks."""
    (folder / "masks").mkdir(parents=True), (folder / "photos").mkdir()
    for seed in seeds:
        random = np.random.default_rng(seed)
        mask = np.tile(np.arange(120) > random.integers(30, 90), (60, 1)).astype(np.uint8)
        colours = np.array([[200, 40, 40], [40, 40, 200]])[mask] + random.integers(0, 40, (60, 120, 3))
        Image.fromarray(colours.astype(np.uint8)).save(folder / f"photos/{seed}.png")
        image = Image.fromarray(mask if palette else mask * 255)
        if palette:
            image.putpalette([9, 99, 9, 128, 0, 0])
        image.save(folder / f"masks/{seed}.png")
    return folder / "photos", folder / "masks"


def test_a_head_learns_masks(hexport, tiny_checkpoint, tmp_path):
    (photos, masks), (others, truths) = (
        painted(tmp_path / "a", range(8), True),
        painted(tmp_path / "b", range(8, 11), False),
    )
    head, size = ("--head", tmp_path / "head.onnx"), ("--size", "96x48")
    fit = (
        "fit",
        photos,
        "--masks",
        masks,
        "--backbone",
        tiny_checkpoint,
        *size,
        "--labels",
        "red,blue",
        "-o",
        head[1],
        "--json",
    )
    assert hexport(*fit).json["widths"] == [64, 2]
    hexport("compile", tiny_checkpoint, *head, *size, *F32, "--batch", 2, "-o", tmp_path / "m.hxp")
    results = hexport("run", tmp_path / "m.hxp", others, "-o", tmp_path / "out", "--json").json["results"]
    found, right = (
        np.array(list(map(ours, results))) == 1,
        np.array([Image.open(path) for path in sorted(truths.iterdir())]) > 0,
    )
    overlap = (found & right).sum() / (found | right).sum()
    assert overlap > 0.9
    report = hexport(
        "verify", tmp_path / "m.hxp", others, "--against", tiny_checkpoint, *head, "--labels", truths, "--json"
    ).json
    assert report["iou"]["classes"][1] == pytest.approx({"label": "blue", "float": overlap, "compiled": overlap})

    Image.new("L", (60, 120)).save(masks / "3.png")
    assert "3.png is 60x120, but its photo is 120x60" in hexport(*fit, status=1).stderr
    Image.new("RGB", (120, 60), "red").save(masks / "3.png")
    assert "it is in colour" in hexport(*fit, status=1).stderr


@pytest.mark.long
@pytest.mark.parametrize(
    ("name", "options"), [("yolo11n", {}), ("yolo11n", {"nms": True}), ("yolo11n-seg", {}), ("yolo11n-pose", {})]
)
def test_yolo_gives_ultralytics_boxes(hexport, shared, tmp_path, monkeypatch, name, options):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("YOLO_AUTOINSTALL", "false")
    monkeypatch.setenv("YOLO_OFFLINE", "true")
    from ultralytics import YOLO

    import whole_models

    torch.manual_seed(0)
    source = YOLO(f"{name}.yaml")
    with torch.no_grad():
        whole_models.settled(source.model, whole_models.photos(SIDE * 10))
        for branch in source.model.model[-1].cv3:
            branch[-1].weight *= 4
            nn.init.constant_(branch[-1].bias, -4.5)
    model = source.export(format="onnx", imgsz=SIDE * 10, simplify=False, **options)
    hexport("compile", model, *F32, "-o", "m.hxp")
    # Ultralytics drops a box whose mask is empty. hexport decodes no masks, so here each fills its box.
    monkeypatch.setattr("ultralytics.utils.ops.process_mask", lambda _, rows, *__, **___: torch.ones(len(rows), 1, 1))
    for path in sorted((shared / "data/coco/photos").iterdir())[:4]:
        Image.open(path).save("a.png")
        boxes = YOLO(model, task=source.task)("a.png", verbose=False)[0].boxes
        (result,) = hexport("run", "m.hxp", "a.png", "-o", "out", "--json").json["results"]
        assert_same_result(ours(result), torch.column_stack([boxes.cls, boxes.conf, boxes.xyxy]).numpy())
