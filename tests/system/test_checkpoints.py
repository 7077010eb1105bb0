"""Checkpoints in f32 on the CPU give Transformers' outputs."""

import json

import numpy as np
import pytest
import torch

import references

KINDS = [
    "dinov2",
    "dinov2-swiglu",
    "dinov2-registers",
    "dinov2-classifier",
    "dinov3",
    "dinov3-swiglu",
    "dinov3-no-registers",
    "vit",
    "vit-classifier",
]
TRAINED = ["facebook/dinov2-small", "facebook/dinov2-with-registers-small", "google/vit-base-patch16-224", "standin"]


@pytest.fixture
def run_f32(hexport, tmp_path):
    def run(checkpoint, photo, *flags):
        hexport("compile", checkpoint, "--target", "cpu", "--precision", "f32", "-o", tmp_path / "m.hxp", *flags)
        hexport("run", tmp_path / "m.hxp", photo, "-o", tmp_path / "out", "--save-inputs")
        return references.saved(tmp_path / "out" / photo.stem)

    return run


def assert_matches_transformers(checkpoint, actual):
    expected = references.outputs(references.load(checkpoint), actual.pop("pixel_values"))
    assert actual.keys() == expected.keys()
    for name in expected:
        assert actual[name].dtype == np.float32
        assert references.relative_error(actual[name], expected[name]) < 1e-4, name


@pytest.mark.parametrize("size", [None, "75x26"])
@pytest.mark.parametrize("kind", KINDS)
def test_small_random_models(run_f32, photos, tmp_path, kind, size):
    checkpoint = references.save_tiny(kind, tmp_path / "checkpoint")
    actual = run_f32(checkpoint, photos / "photo0.png", *(["--size", size] if size else []))
    assert_matches_transformers(checkpoint, actual)


@pytest.mark.parametrize("size", [None, "336x176", pytest.param("1280x720", marks=pytest.mark.long)])
@pytest.mark.parametrize("name", TRAINED)
def test_trained_models(run_f32, evaluation_photos, request, name, size):
    checkpoint = request.getfixturevalue("standin") if name == "standin" else name
    photo = evaluation_photos[3]
    actual = run_f32(checkpoint, photo, *(["--size", size] if size else []))

    whole = {}
    if size:
        width, height = map(int, size.split("x"))
        whole = {"size": {"height": height, "width": width}, "do_center_crop": False}
    one_grey_level = 1 / 255 / (0.5 if "vit-base" in name else 0.224)
    assert np.abs(actual["pixel_values"] - references.pixels(checkpoint, photo, **whole)).max() < 1.001 * one_grey_level
    assert_matches_transformers(checkpoint, actual)


@pytest.mark.parametrize(
    "options",
    [{"dtype": torch.float16}, {"dtype": torch.bfloat16, "max_shard_size": "40KB"}, {"save_original_format": False}],
    ids=["f16", "bf16-sharded", "new-names"],
)
@pytest.mark.parametrize("kind", ["dinov2-swiglu", "dinov3", "vit-classifier"])
def test_ways_of_saving(run_f32, photos, tmp_path, kind, options):
    checkpoint = references.save_tiny(kind, tmp_path / "checkpoint", **options)
    assert ("max_shard_size" in options) == (checkpoint / "model.safetensors.index.json").exists()
    assert_matches_transformers(checkpoint, run_f32(checkpoint, photos / "photo0.png"))


def test_layers_are_normed_patch_features(run_f32, photos, tmp_path):
    checkpoint = references.save_tiny("dinov3", tmp_path / "checkpoint")
    actual = run_f32(checkpoint, photos / "photo0.png", "--layers", "1,0")
    model = references.load(checkpoint)
    with torch.no_grad():
        states = model(torch.from_numpy(actual["pixel_values"]), output_hidden_states=True).hidden_states
        assert references.relative_error(actual["layer_0"], model.norm(states[1])[:, 5:].numpy()) < 1e-4
    assert np.array_equal(actual["layer_1"], actual["last_hidden_state"][:, 5:])


def test_missing_image_processor_warns(hexport, editable_checkpoint, tmp_path):
    (editable_checkpoint / "preprocessor_config.json").unlink()
    done = hexport("compile", editable_checkpoint, "--target", "cpu", "-o", tmp_path / "m.hxp", "--json")
    assert "no preprocessor_config.json" in done.stderr
    assert done.json["inputs"][0]["shape"] == [1, 3, 32, 32]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"model_type": "swin"}, "architecture 'swin'"),
        ({"num_hidden_layers": 3}, "lacks the weight 'layer.2.norm1"),
        ({"num_attention_heads": 5}, "do not divide into the heads"),
        ({"num_attention_heads": "two"}, "num_attention_heads"),
        ({"hidden_act": "mystery"}, "hidden_act 'mystery'"),
    ],
)
def test_bad_configurations_are_named(hexport, editable_checkpoint, tmp_path, change, message):
    config = editable_checkpoint / "config.json"
    config.write_text(json.dumps(json.loads(config.read_text()) | change))
    assert message in hexport("compile", editable_checkpoint, "--target", "cpu", "-o", tmp_path / "m", status=1).stderr
    assert not (tmp_path / "m").exists()
