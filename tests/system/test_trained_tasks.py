"""Trained models for the IQ-9075 with default settings, in the terms of their tasks."""

import json

import numpy as np
import pytest
import timm
import torch
import transformers as t
from PIL import Image

import task_models
import whole_models
from references import cosines
from task_models import assert_same_result, ours, result_of
from test_texts import embeddings_in, text_flags

pytestmark = pytest.mark.long

F32, NPU = ("--target", "cpu", "--precision", "f32"), ("--target", "iq-9075")
DETR, SIGLIP, MINILM = (
    "facebook/detr-resnet-50",
    "google/siglip-base-patch16-224",
    "sentence-transformers/all-MiniLM-L6-v2",
)


@pytest.fixture
def coco(shared):
    return sorted((shared / "data/coco/photos").iterdir()), shared / "data/coco/instances.json"


@pytest.fixture
def run(hexport, tmp_path):
    """Compiles m.hxp, if there are flags for that, and runs it."""

    def call(compiled, *inputs):
        if compiled:
            print(hexport("compile", *compiled, "-o", tmp_path / "m.hxp").stdout)
        return hexport("run", tmp_path / "m.hxp", *inputs, "-o", tmp_path / "out", "--json").json["results"]

    return call


def test_detr_in_f32(run, coco):
    model, processor = t.DetrForObjectDetection.from_pretrained(DETR), t.AutoImageProcessor.from_pretrained(DETR)
    for photo, result in zip(coco[0][:3], run((DETR, *F32), *coco[0][:3]), strict=True):
        assert_same_result(ours(result), result_of(model, processor, photo, size={"height": 800, "width": 800}))


def coco_results(results):
    for result in results:
        for each in result["detections"]:
            left, top, right, bottom = each["box"]
            box = [left, top, right - left, bottom - top]
            yield {
                "image_id": int(result["input"][-16:-4]),
                "category_id": each["index"],
                "bbox": box,
                "score": each["score"],
            }


def share_kept(results, references):
    from torchvision.ops import box_iou

    kept = []
    for result, reference in zip(results, references, strict=True):
        own, confident = (
            torch.from_numpy(rows[rows[:, 1] > least]) for rows, least in ((ours(result), 0.5), (ours(reference), 0.7))
        )
        kept += ((box_iou(confident[:, 2:], own[:, 2:]) >= 0.7) & (confident[:, :1] == own[:, 0])).any(1).tolist()
    return np.mean(kept)


def test_detr_keeps_its_boxes(run, sdk, coco, calibration_photos):
    (photos, truth), everything = coco, ("--threshold", 0)
    expected = run((DETR, *F32), *photos, *everything)
    simulated = run(
        (DETR, *NPU, "--calibrate", *sorted(calibration_photos.iterdir())[::3]),
        *photos,
        *everything,
        "--backend",
        "sim",
    )
    maps = [task_models.mean_average_precision(truth, list(coco_results(each))) for each in (expected, simulated)]
    print("kept", share_kept(simulated, expected), "mAP", maps)
    assert share_kept(simulated, expected) >= 0.95
    assert abs(maps[0] - maps[1]) <= 0.01
    assert share_kept(run((), photos[1]), expected[1:2]) >= 0.95


def test_siglip_in_f32(run, coco):
    texts = ["a photo of a toilet.", "A street, with CARS", "a cat"]
    processor = t.SiglipImageProcessor.from_pretrained(SIGLIP)
    tokenizer = t.PreTrainedTokenizerFast.from_pretrained(SIGLIP)
    _, expected = task_models.matches_of(
        t.SiglipModel.from_pretrained(SIGLIP), processor, tokenizer, coco[0][:3], texts
    )
    for result, row in zip(run((SIGLIP, *F32), *coco[0][:3], *text_flags(texts)), expected, strict=True):
        np.testing.assert_allclose([each["probability"] for each in result["top"]], np.sort(row)[::-1], 0.05)
        assert result["top"][0]["index"] == row.argmax()


def imagenet_texts(labels):
    names = timm.data.ImageNetInfo()
    classes = [int(line.split(",")[-1]) for line in labels.read_text().splitlines() if line[-1].isdigit()]
    return [f"a photo of a {names.index_to_description(index)}." for index in classes]


def test_siglip_keeps_its_answers(hexport, sdk, shared, calibration_photos, evaluation_photos, tmp_path):
    hexport(
        "compile", SIGLIP, *NPU, "--calibrate", *sorted(calibration_photos.iterdir())[::2], "-o", tmp_path / "m.hxp"
    )
    texts = text_flags(imagenet_texts(shared / "data/imagenet/evaluation-labels.csv"))
    report = hexport("verify", tmp_path / "m.hxp", *evaluation_photos, "--against", SIGLIP, *texts, "--json").json
    print("same answers", report["top1_agreement"])
    assert report["top1_agreement"] >= 0.97


@pytest.mark.parametrize(("flags", "least"), [(F32, 0.99999), (NPU, 0.998)], ids=["f32", "npu"])
def test_minilm(run, sdk, shared, flags, least):
    model, tokenizer = t.AutoModel.from_pretrained(MINILM), t.AutoTokenizer.from_pretrained(MINILM)
    texts = ["A cat sleeps.", "How do I reset my password?", *(line.strip() for line in whole_models.paragraphs(3))]
    expected = np.array([task_models.tokens_of(model, tokenizer, text, 256).mean(0) for text in texts])
    actual = embeddings_in(
        run((MINILM, *flags, "--calibrate", shared / "data/wikitext-2/calibration.txt"), *text_flags(texts))
    )
    print("cosines", cosines(actual, expected))
    assert cosines(actual, expected).min() >= least
    np.testing.assert_allclose(np.linalg.norm(actual, axis=1), 1, atol=0.01)


def test_a_head_finds_people(hexport, sdk, coco, tmp_path):
    from pycocotools.coco import COCO

    (photos, truth), backbone = coco, ("facebook/dinov2-small", "--size", "336x336")
    known, head = COCO(truth), ("--head", tmp_path / "head.onnx")
    for name in "masks", "training":
        (tmp_path / name).mkdir()
    for photo in photos:
        people = [known.annToMask(each) for each in known.loadAnns(known.getAnnIds(int(photo.stem), [1]))]
        mask = np.max([np.zeros(Image.open(photo).size[::-1], np.uint8), *people], 0)
        Image.fromarray(mask).save(tmp_path / f"masks/{photo.stem}.png")
    for photo in photos[:40]:
        (tmp_path / "training" / photo.name).symlink_to(photo)
    masks = "--masks", tmp_path / "masks", "--labels", "background,person"
    hexport("fit", tmp_path / "training", *masks, "--backbone", *backbone, "-o", head[1])
    hexport("compile", *backbone, *head, *NPU, "--calibrate", *photos[:40:2], "-o", tmp_path / "m.hxp")
    flags = "--against", backbone[0], *head, "--labels", masks[1], "--json"
    report = hexport("verify", tmp_path / "m.hxp", *photos[40:], *flags).json
    print(json.dumps(report["iou"]), report["estimate"])
    people = report["iou"]["classes"][1]
    assert people["float"] > 0.2  # They are small: a hundredth of these photos' pixels, which a guess would score.
    assert people["compiled"] > people["float"] - 0.02
