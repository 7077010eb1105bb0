"""`--batch N`: each photo or frame gets the result that Transformers gives it alone, whatever shares its run."""

import subprocess

import numpy as np
import pytest

import references
from onnx_graphs import graph, node, save

BATCH = 3


@pytest.fixture(scope="module")
def five_photos(tmp_path_factory):
    folder = tmp_path_factory.mktemp("five")
    for seed in range(5):
        references.make_photo(seed).save(folder / f"{seed}.png")
    return folder


@pytest.fixture(scope="module")
def batched(hexport, tiny_checkpoint, tmp_path_factory):
    bundle = tmp_path_factory.mktemp("batched") / "m.hxp"
    hexport("compile", tiny_checkpoint, "--target", "cpu", "--precision", "f32", "--batch", BATCH, "-o", bundle)
    return bundle


def alone(checkpoint, photo):
    return references.outputs(references.load(checkpoint), references.pixels(checkpoint, photo))


def assert_close(actual, expected, tolerance=2e-3):
    for name, values in actual.items():
        assert values.shape == expected[name].shape
        assert references.relative_error(values, expected[name]) < tolerance, name


@pytest.mark.parametrize(
    "kind", ["dinov2-classifier", "dinov3", "vit", "dinov3-convnext", "resnet", "resnet-classifier"]
)
def test_every_family(hexport, five_photos, tmp_path, kind):
    checkpoint = references.save_tiny(kind, tmp_path / "checkpoint")
    hexport("compile", checkpoint, "--target", "cpu", "--precision", "f32", "--batch", BATCH, "-o", tmp_path / "m.hxp")
    results = hexport("run", tmp_path / "m.hxp", five_photos, "-o", tmp_path / "out", "--json").json["results"]
    assert len(results) == 5
    for photo, result in zip(sorted(five_photos.iterdir()), results, strict=True):
        expected = alone(checkpoint, photo)
        assert_close(references.saved(tmp_path / "out" / photo.stem), expected)
        if "logits" in expected:
            assert result["top"][0]["index"] == expected["logits"].argmax()


def test_on_the_npu(hexport, sdk, tiny_checkpoint, photos, five_photos, tmp_path):
    flags = "--target", "iq-9075", "--calibrate", photos, "--batch", BATCH, "--json"
    assert hexport("compile", tiny_checkpoint, *flags, "-o", tmp_path / "m.hxp").json["import"] == {"batch": BATCH}
    hexport("run", tmp_path / "m.hxp", five_photos, "-o", tmp_path / "out", "--picture")
    for photo in five_photos.iterdir():
        assert_close(references.saved(tmp_path / "out" / photo.stem), alone(tiny_checkpoint, photo), 0.06)
        assert (tmp_path / "out" / photo.stem / "features.png").exists()
    done = hexport("verify", tmp_path / "m.hxp", five_photos, "--against", tiny_checkpoint, "--json")
    assert (done.json["samples"], "warning" in done.stderr) == (5, False)
    assert {each["part"] for each in done.json["cosines"]} >= {"class", "patches"}


def test_python_takes_any_number_of_photos(hx, batched, tiny_checkpoint, five_photos):
    model, paths = hx.Model(batched), sorted(five_photos.iterdir())
    expected = [alone(tiny_checkpoint, path) for path in paths]
    assert_close(model.run(paths[3]), expected[3])
    assert_close(model.run(paths), {name: np.concatenate([each[name] for each in expected]) for name in expected[0]})


@pytest.mark.parametrize("stray_bytes", [0, 7])
@pytest.mark.parametrize("count", [1, 6, 8])
def test_a_stream_keeps_its_frames_in_order(hexport, program, tmp_path, count, stray_bytes):
    model = save(tmp_path, graph([node("Relu", "x")], {"x": ["batch", 4, 6, 3]}))
    steps = "--mean", "0,0,0", "--std", ",".join([str(1 / 255)] * 3), "--batch", BATCH
    hexport("compile", model, *steps, "--target", "cpu", "--precision", "f32", "-o", tmp_path / "m.hxp")
    frames = np.random.default_rng(0).integers(0, 256, (count, 4, 6, 3), np.uint8)
    command = [program, "run", tmp_path / "m.hxp", "--stream", "6x4", "-o", "-"]
    done = subprocess.run(command, input=frames.tobytes() + bytes(stray_bytes), capture_output=True, check=False)
    np.testing.assert_array_equal(np.frombuffer(done.stdout, np.float32).round(), frames.ravel())
    assert done.returncode == (stray_bytes > 0)
    assert (f"ended 7 bytes into frame {count}" in done.stderr.decode()) == (stray_bytes > 0)


def test_verify_judges_an_onnx_classifier_photo_by_photo(hexport, five_photos, tmp_path):
    means = node("ReduceMean", "x axes", "logits", keepdims=0)
    model = save(tmp_path, graph([means], {"x": ["batch", 3, 60, 80]}, "logits", axes=np.array([2, 3])))
    flags = "--resize", "stretch", "--batch", BATCH, "--target", "cpu", "--precision", "f32"
    hexport("compile", model, *flags, "-o", tmp_path / "m.hxp")
    brightest = [np.mean(references.make_photo(seed), (0, 1)).argmax() for seed in range(5)]
    brightest[4] = (brightest[4] + 1) % 3
    (tmp_path / "labels.csv").write_text("".join(f"{seed}.png,{each}\n" for seed, each in enumerate(brightest)))
    verify = "verify", tmp_path / "m.hxp", five_photos, "--against", model, "--labels", tmp_path / "labels.csv"
    found = hexport(*verify, "--json").json
    assert (found["samples"], found["top1_agreement"], set(found["accuracy"].values())) == (5, 1, {0.8})


@pytest.mark.parametrize(
    "nodes",
    [
        [node("Transpose", "x", perm=[1, 0, 2, 3])],
        [node("Concat", "x x", axis=0)],
        [node("ReduceMean", "x", "mean"), node("Sub", "x mean")],
    ],
    ids=["batch-second", "stacked", "mixed"],
)
def test_photos_that_cannot_be_told_apart_are_refused(hexport, tmp_path, nodes):
    model = save(tmp_path, graph(nodes, {"x": ["batch", 3, 16, 16]}))
    flags = "--resize", "stretch", "--batch", BATCH, "--target", "cpu", "--precision", "f32"
    assert "each photo's own result" in hexport("compile", model, *flags, "-o", tmp_path / "m.hxp", status=1).stderr


def test_two_batches_hold_one_out(hexport, tiny_checkpoint, five_photos, tmp_path):
    flags = "--target", "cpu", "--batch", BATCH, "--calibrate", five_photos
    assert "on 3 held-out inputs" in hexport("compile", tiny_checkpoint, *flags, "-o", tmp_path / "m.hxp").stdout


def test_a_fixed_batch_cannot_be_changed(hexport, tmp_path):
    model = save(tmp_path, graph([node("Relu", "x")], {"x": [1, 3, 8, 8]}))
    done = hexport("compile", model, "--target", "cpu", "--batch", BATCH, "-o", tmp_path / "m.hxp", status=2)
    assert "free batch axis" in done.stderr
