"""A photo in, an answer out: boxes, masks and depths against Transformers', from the command, a stream and a board."""

import io
import json
import subprocess

import numpy as np
import pytest
import transformers
from PIL import Image
from transformers.image_utils import load_image

import devices
import references
import task_models
from task_models import LABELS, assert_same_result, ours, result_of

F32 = "--target", "cpu", "--precision", "f32"
TASKS = {"detr": "detect", "segformer": "segment", "depth anything": "depth"}
THRESHOLD = 0.2


@pytest.fixture(scope="module")
def shapes(tmp_path_factory):
    return task_models.photos_of_each_shape(tmp_path_factory.mktemp("shapes"))


def flags_for(name):
    return ("--threshold", THRESHOLD) if "detr" in name else ()


@pytest.mark.parametrize("name", task_models.VISION)
def test_a_family_gives_transformers_results(hexport, shapes, tmp_path, name):
    model, processor = task_models.save_vision(name, tmp_path / "model")
    batch = ("--batch", 2) if name in ("rt-detr", "dpt", "detr") else ()
    hexport("compile", tmp_path / "model", *F32, *batch, "-o", tmp_path / "m.hxp")
    results = hexport("run", tmp_path / "m.hxp", *shapes, *flags_for(name), "-o", tmp_path, "--json").json["results"]
    for photo, result in zip(shapes, results, strict=True):
        assert_same_result(ours(result), result_of(model, processor, photo, THRESHOLD))
        assert all(
            each["label"] == LABELS[each["index"]] for each in result.get("detections", result.get("classes", []))
        )


def test_segformer_as_a_classifier(run_f32, shapes, tmp_path):
    model, processor = task_models.segformer(transformers.SegformerForImageClassification)
    references.randomize(model).save_pretrained(tmp_path / "model"), processor.save_pretrained(tmp_path / "model")
    saved = run_f32(tmp_path / "model", shapes[0])
    assert references.relative_error(saved["logits"], references.outputs(model, saved["pixel_values"])["logits"]) < 1e-4


@pytest.mark.parametrize("name", ["detr", "rt-detr", "segformer", "depth anything"])
def test_the_gate_speaks_of_the_task_on_the_npu(hexport, sdk, photos, tmp_path, name):
    task_models.save_vision(name, tmp_path / "model")
    flags = "--target", "iq-9075", "--calibrate", photos, "-o", tmp_path / "m.hxp", "--json"
    report = hexport("compile", tmp_path / "model", *flags).json
    assert report["npu"]["graph_count"] == 1
    for score in report["accuracy"], report["check"]:
        assert score.get("boxes_kept", 1) >= 0.9 and score.get("mask_iou", 1) >= 0.9
        assert ("mask_iou" in score, "depth_relative_error" in score) == (name == "segformer", name == "depth anything")


@pytest.fixture(scope="module", params=TASKS)
def compiled(hexport, tmp_path_factory, request):
    """The name, its folder with model/ and m.hxp, and the reference for a photo."""
    folder = tmp_path_factory.mktemp("compiled")
    model, processor = task_models.save_vision(request.param, folder / "model")
    assert (
        hexport("compile", folder / "model", *F32, "-o", folder / "m.hxp", "--json").json["task"]
        == TASKS[request.param]
    )
    return request.param, folder, lambda photo, threshold=THRESHOLD: result_of(model, processor, photo, threshold)


def test_a_picture_is_of_the_upright_photo_and_is_no_input(hexport, compiled, tmp_path):
    name, folder, _ = compiled
    photos = task_models.photos_of_each_shape(tmp_path / "data")
    for _ in range(2):
        command = (
            "run",
            folder / "m.hxp",
            tmp_path / "data",
            *flags_for(name),
            "--picture",
            "-o",
            tmp_path / "data",
            "--json",
        )
        results = hexport(*command).json["results"]
        assert len(results) == len(photos)
    for photo, result in zip(photos, results, strict=True):
        upright, picture = np.array(load_image(str(photo))), np.array(Image.open(result["picture"]))
        assert picture.shape == (upright.shape[0], upright.shape[1] * (2 if "depth" in result else 1), 3)
        same = (picture[:, : upright.shape[1]] == upright).all(-1).mean()
        assert {"detr": 0 < same < 1, "segformer": same < 0.1, "depth anything": same == 1}[name]


def test_a_stream_gives_lines_or_pictures(program, hexport, compiled, shapes, tmp_path):
    name, folder, reference = compiled
    frame = Image.open(shapes[-1])

    def stream(*flags):
        command = [program, "run", folder / "m.hxp", "--stream", "{}x{}".format(*frame.size), *flags_for(name), *flags]
        return subprocess.run(
            list(map(str, command)), input=frame.tobytes() * 2, capture_output=True, check=True
        ).stdout

    lines = list(map(json.loads, stream("-o", tmp_path).splitlines()))
    assert [line["frame"] for line in lines] == [0, 1]
    assert_same_result(ours(lines[1]), reference(shapes[-1]))
    assert json.loads(stream("--json").splitlines()[0]).keys() == lines[0].keys() - {"outputs", "mask", "depth"}

    shown = subprocess.run(
        ["ffmpeg", "-i", "-", "-frames:v", "1", "-c:v", "png", "-f", "image2pipe", "-"],
        input=stream("--picture"),
        capture_output=True,
        check=True,
    )
    hexport("run", folder / "m.hxp", shapes[-1], *flags_for(name), "--picture", "-o", tmp_path)
    assert Image.open(io.BytesIO(shown.stdout)).tobytes() == Image.open(tmp_path / "wide/picture.png").tobytes()


def test_a_board_gives_the_same(hexport, compiled, shapes, tmp_path, request):
    name, folder, reference = compiled
    server = devices.Sshd(tmp_path)
    request.addfinalizer(server.stop)
    board = devices.Device(server, tmp_path / "board")
    flags = "--device", board.address, *flags_for(name), "--runs", 1, "-o", tmp_path / "out", "--json"
    report = hexport("deploy", folder / "m.hxp", *shapes, *flags, env=board.env).json
    assert report["comparison"]["identical"]
    for photo, result in zip(shapes, report["results"], strict=True):
        assert_same_result(ours(result), reference(photo))
        assert Image.open(result["picture"]).height == load_image(str(photo)).height


def test_python_gives_the_same(hx, compiled, shapes):
    name, folder, reference = compiled
    model = hx.Model(folder / "m.hxp")
    model.run(shapes[0])
    found = model.predict(shapes[1], threshold=THRESHOLD if name == "detr" else None)
    boxes = np.array([[each.index, each.score, *each.box] for each in found.detections])
    assert_same_result({"detect": boxes, "segment": found.mask, "depth": found.depth}[model.task], reference(shapes[1]))
    with pytest.raises(hx.UsageError, match="cannot match"):
        model.predict(shapes[0], texts=["a cat"])


def test_verify_reports_in_the_tasks_terms(hexport, compiled, shapes, tmp_path):
    name, folder, _ = compiled
    hexport("compile", folder / "model", "--target", "cpu", "--precision", "int8", "-o", tmp_path / "m.hxp")
    flags = "--against", folder / "model", "--report", tmp_path / "r.html", "--json"
    report = hexport("verify", tmp_path / "m.hxp", *shapes, *flags).json
    assert (tmp_path / "r.html").read_text().count("compiled result") == len(shapes)
    if name == "detr":
        return
    pairs = []
    for bundle in tmp_path / "m.hxp", folder / "m.hxp":  # At the input's own size.
        for photo in shapes:
            hexport("run", bundle, photo, "--save-inputs", "-o", tmp_path)
        arrays = [tmp_path / photo.stem / "pixel_values.npy" for photo in shapes]
        results = hexport("run", bundle, *arrays, "-o", tmp_path / "again", "--json").json["results"]
        pairs.append(np.array([ours(result) for result in results]))
    actual, expected = pairs
    if name == "segformer":
        overlaps = [
            ((actual == c) & (expected == c)).sum() / ((actual == c) | (expected == c)).sum() for c in np.unique(pairs)
        ]
        assert report["mean_iou"] == pytest.approx(np.mean(overlaps))
    else:
        assert report["depth_relative_error"] == pytest.approx(
            np.abs(actual - expected).mean() / np.abs(expected).mean(), 1e-3
        )


def test_the_map_is_that_of_pycocotools(hexport, photos, tmp_path):
    model, processor = task_models.save_vision("rt-detr", tmp_path / "model")
    random, images, truths, found = np.random.default_rng(0), [], [], []
    for index, photo in enumerate(sorted(photos.iterdir())):
        images.append({"id": index, "file_name": f"elsewhere/{photo.name}", "width": 80, "height": 60})
        for label, score, left, top, right, bottom in result_of(model, processor, photo, 0.001).tolist():
            box = np.array([left, top, right - left, bottom - top])
            found.append({"image_id": index, "category_id": 7 + int(label), "bbox": box.tolist(), "score": score})
            if random.random() < 0.4:
                moved = box + random.normal(0, 0.05, 4) * box[[2, 3, 2, 3]]
                truths.append(
                    found[-1]
                    | {"id": len(truths) + 1, "bbox": moved.tolist(), "area": 1, "iscrowd": int(random.random() < 0.2)}
                )
    categories = [{"id": 7 + index, "name": name.upper()} for index, name in LABELS.items()]
    (tmp_path / "coco.json").write_text(json.dumps({"images": images, "annotations": truths, "categories": categories}))
    hexport("compile", tmp_path / "model", *F32, "-o", tmp_path / "m.hxp")
    flags = "--against", tmp_path / "model", "--labels", tmp_path / "coco.json", "--json"
    report = hexport("verify", tmp_path / "m.hxp", photos, *flags).json
    expected = task_models.mean_average_precision(tmp_path / "coco.json", found)
    assert 0.05 < expected < 0.9
    assert report["map"] == pytest.approx({"float": expected, "compiled": expected}, abs=2e-3)
    assert report["boxes_kept"] == 1
