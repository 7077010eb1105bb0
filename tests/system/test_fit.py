"""Networks that `fit` trains, as ONNX Runtime and then as hexport runs them."""

import csv
import shutil

import numpy as np
import onnx
import onnxruntime
import pytest
from PIL import Image

import references

COLOURS = {"blue": (0, 0, 255), "café crème": (255, 200, 120), 'green, "lime"': (0, 255, 0)}


def logits(network, x):
    return onnxruntime.InferenceSession(network).run(["logits"], {"input": x.astype("f")})[0]


def accuracy(scores, classes):
    return (scores.argmax(1) == classes).mean()


def rings(count, seed=0):
    """Two classes that no line divides."""
    x = np.random.default_rng(seed).normal(size=(count, 2))
    return {"x": x, "y": np.hypot(*x.T) > 1.2}


@pytest.fixture
def fit(hexport, tmp_path):
    """Fits net.onnx to these arrays."""

    def run(arrays, *flags, **options):
        np.savez(tmp_path / "data.npz", **arrays)
        return hexport("fit", tmp_path / "data.npz", "-o", tmp_path / "net.onnx", *flags, **options)

    return run


def test_fashion_mnist_in_float_and_in_int8(hexport, fashion, run_batch, tmp_path):
    assert fashion.report["widths"] == [784, 256, 10]
    assert (fashion.report["training_examples"], fashion.report["validation_examples"]) == (54000, 6000)
    onnx.checker.check_model(fashion.network, full_check=True)
    in_float = accuracy(logits(fashion.network, fashion.test_images), fashion.test_classes)
    in_int8 = accuracy(run_batch(fashion.network, fashion.test_images), fashion.test_classes)
    print(f"float {in_float:.2%}, int8 {in_int8:.2%}")
    assert in_float >= 0.87
    assert in_int8 >= in_float - 0.003
    hexport("compile", fashion.network, "--target", "raspberry-pi-4", "-o", tmp_path / "m.hxp")
    assert 4 * fashion.report["parameters"] / (tmp_path / "m.hxp").stat().st_size >= 3.8


def test_hidden_layers_learn_what_a_line_cannot(fit, tmp_path):
    unseen = rings(1000, seed=1)
    report = fit(rings(1000), "--hidden", "32,16", "--json").json
    assert report["widths"] == [2, 32, 16, 2]
    assert report["validation"]["accuracy"] == max(epoch["validation"]["accuracy"] for epoch in report["history"])
    assert accuracy(logits(tmp_path / "net.onnx", unseen["x"]), unseen["y"]) > 0.95
    assert fit(rings(1000), "--hidden", 8, "--hidden", "4,3", "--epochs", 1, "--json").json["widths"] == [2, 8, 4, 3, 2]
    assert fit(rings(1000), "--hidden", "0", "--json").json["widths"] == [2, 2]
    assert accuracy(logits(tmp_path / "net.onnx", unseen["x"]), unseen["y"]) < 0.7


def test_squared_error_finds_least_squares_whatever_the_units(fit, tmp_path):
    random = np.random.default_rng(0)
    unit = random.normal(size=(2000, 3))
    x = np.c_[unit * [1e-3, 1, 1e4] + [0, -50, 1e5], np.full(2000, 7)]
    y = (unit @ random.normal(size=(3, 2)) + 0.1 * random.normal(size=(2000, 2))) * [1, 1000] + [5, 0]
    flags = ["--hidden", "0", "--validation", "0", "--weight-decay", "0", "--learning-rate", "0.02", "--json"]
    report = fit({"x": x, "y": y}, *flags).json
    best = x @ np.linalg.lstsq(x, y, rcond=None)[0]
    assert (report["loss"], report["validation"]) == ("squared-error", None)
    assert report["training"]["loss"] == pytest.approx(np.mean((best - y) ** 2), rel=0.01)
    assert (np.abs(logits(tmp_path / "net.onnx", x) - best).max(0) < 0.01 * y.std(0)).all()


def test_columns_of_unlike_units_survive_int8(fit, run_batch, tmp_path):
    data = rings(2000)
    data["x"] = data["x"] * [0.01, 3e4] + [1, 5e4]
    fit(data, "--hidden", "32")
    assert accuracy(run_batch(tmp_path / "net.onnx", data["x"]), data["y"]) > 0.95


def test_the_seed_alone_decides_the_file(fit, tmp_path):
    random = np.random.default_rng(0)
    data = {"x": random.normal(size=(700, 90)), "y": random.integers(0, 5, 700)}

    def network(arrays, *flags, env=None):
        fit(arrays, "--epochs", "2", "--batch-size", "300", *flags, env=env)
        return (tmp_path / "net.onnx").read_bytes()

    first = network(data, "--threads", "1")
    assert network(data, "--threads", "3", env={"HEXPORT_ISA": "scalar"}) == first
    assert network({"x": np.asfortranarray(data["x"].astype(">f4")), "y": data["y"].astype("u1")[:, None]}) == first
    assert network(data, "--seed", "1") != first


X, Y = np.arange(12.0).reshape(6, 2), np.arange(6) % 2


@pytest.mark.parametrize(
    ("arrays", "flags", "status", "message"),
    [
        ({"images": X, "y": Y}, [], 1, "no array named 'x', but images, y"),
        ({"x": X, "y": Y[:5]}, [], 1, "x has 6 examples and y has 5"),
        ({"x": X[:0], "y": Y[:0]}, [], 1, "x holds no examples"),
        ({"x": np.where(X == 7, np.nan, X), "y": Y}, [], 1, "x holds NaN in example 3, at element 1"),
        ({"x": X, "y": Y - 1}, [], 1, "y holds -1 in example 0"),
        ({"x": X, "y": Y * 0}, [], 1, "every example is of class 0"),
        ({"x": X, "y": np.eye(2, dtype=int)[Y]}, [], 1, "for one-hot rows give their argmax"),
        ({"x": X, "y": Y * 2}, ["--labels", "a,b"], 1, "a class is a whole number from 0 to 1"),
        ({"x": X, "y": Y}, ["--learning-rate", "1e6"], 1, "lower the learning rate"),
        ({"x": X, "y": Y}, ["--validation", "1"], 2, "the validation share"),
        ({"x": X, "y": Y}, ["--hidden", "8,0"], 2, "a hidden layer must have"),
        ({"x": X, "y": Y}, ["--feature", "layer_1"], 2, "--backbone"),
    ],
)
def test_what_cannot_be_learned_is_explained_and_nothing_is_lost(fit, tmp_path, arrays, flags, status, message):
    fit({"x": X, "y": Y}, "--epochs", 1)
    earlier = (tmp_path / "net.onnx").read_bytes()
    assert message in fit(arrays, *flags, status=status).stderr
    assert (tmp_path / "net.onnx").read_bytes() == earlier


def test_classes_saved_as_floats_are_pointed_out(fit):
    assert "give --loss cross-entropy" in fit({"x": X, "y": Y * 1.0}).stderr
    assert fit({"x": X, "y": Y * 1.0}, "--loss", "cross-entropy", "--json").json["widths"] == [2, 256, 2]


def save_tinted(folder, seeds):
    for name, colour in COLOURS.items():
        (folder / name).mkdir(parents=True)
        for seed in seeds:
            photo = references.make_photo(seed)
            Image.blend(photo, Image.new("RGB", photo.size, colour), 0.5).save(folder / name / f"{name[0]}{seed}.png")
    return folder


@pytest.fixture(scope="module")
def tinted(tmp_path_factory):
    """Photos to learn from, and others."""
    folder = tmp_path_factory.mktemp("tinted")
    save_tinted(folder / "known", range(10))
    (folder / "known/__MACOSX").mkdir()
    (folder / "known/blue/Thumbs.db").write_text("not a photo")
    return folder / "known", sorted(save_tinted(folder / "unseen", [10, 11]).glob("*/*"))


def classify(hexport, backbone, head, photos, folder, *flags):
    """The top label for each photo, from one bundle."""
    hexport("compile", backbone, "--head", head, "-o", folder / "joined.hxp", *flags)
    done = hexport("run", folder / "joined.hxp", *photos, "-o", folder / "out", "--json").json
    assert done["emulated"] == ("iq-9075" in flags)
    return [result["top"][0]["label"] for result in done["results"]]


def test_a_head_joins_its_backbone_on_any_target(hexport, sdk, tiny_checkpoint, tinted, tmp_path):
    (known, unseen), head = tinted, tmp_path / "head.onnx"
    report = hexport("fit", known, "--backbone", tiny_checkpoint, "--hidden", "16", "-o", head, "--json").json
    assert (report["labels"], report["feature"]) == (list(COLOURS), "pooler_output")
    for flags in [["--target", "cpu"], ["--target", "iq-9075", "--precision", "w8a16", "--calibrate", known]]:
        assert classify(hexport, tiny_checkpoint, head, unseen, tmp_path, *flags) == [p.parent.name for p in unseen]


@pytest.mark.parametrize("feature", ["last_hidden_state", "layer_1"])
def test_a_head_on_tokens_reads_the_class_token(hexport, run_f32, tiny_checkpoint, tinted, tmp_path, feature):
    (known, unseen), head = tinted, tmp_path / "head.onnx"
    hexport("fit", known, "--backbone", tiny_checkpoint, "--feature", feature, "--hidden", "0", "-o", head)
    actual = run_f32(tiny_checkpoint, unseen[0], "--head", head)
    tokens = references.outputs(references.load(tiny_checkpoint), actual["pixel_values"])["last_hidden_state"]
    row = tokens[:, 0] if feature == "last_hidden_state" else tokens[:, 1:].mean(1)
    assert references.relative_error(actual["logits"], logits(head, row)) < 1e-4


def test_mistakes_with_folders_are_explained(hexport, tiny_checkpoint, tinted, tmp_path):
    known, output = tinted[0], ["-o", tmp_path / "head.onnx"]
    backbone = ["--backbone", tiny_checkpoint, *output]
    assert "name a model with --backbone" in hexport("fit", known, *output, status=2).stderr
    assert "a folder of photos for each class" in hexport("fit", known / "blue", *backbone, status=1).stderr
    assert "pooler_output" in hexport("fit", known, *backbone, "--feature", "pooled", status=2).stderr
    copy = shutil.copytree(known, tmp_path / "copy")
    (copy / "blue/broken.png").write_bytes((known / "blue/b0.png").read_bytes()[:100])
    assert "broken.png" in hexport("fit", copy, *backbone, status=1).stderr
    (copy / "blue/broken.png").unlink()
    (copy / "empty").mkdir()
    assert "empty" in hexport("fit", copy, *backbone, status=1).stderr
    assert not (tmp_path / "head.onnx").exists()

    hexport("fit", known, *backbone)
    other = shutil.copytree(tiny_checkpoint, tmp_path / "other")
    done = hexport("compile", other, "--head", tmp_path / "head.onnx", "--target", "cpu", "-o", tmp_path / "m.hxp")
    assert "the head was fitted on" in done.stderr


@pytest.mark.long
def test_a_head_on_dinov2_classifies_unseen_photos(hexport, sdk, shared, calibration_photos, tmp_path):
    """ImageNet's classes in coarse groups. It has one photo of each, so even the breeds are unseen."""
    groups = {
        "bird": [*range(7, 25), *range(80, 101), *range(127, 147)],
        "dog": range(151, 269),
        "object": range(398, 920),
    }
    with (shared / "data/imagenet/evaluation-labels.csv").open() as file:
        rows = list(csv.DictReader(file))
    unseen = {}
    for name, classes in groups.items():
        photos = [shared / "data/imagenet/evaluation" / row["file"] for row in rows if int(row["class"]) in classes]
        unseen[name] = photos[1::2]
        (tmp_path / "known" / name).mkdir(parents=True)
        for photo in photos[::2]:
            shutil.copy(photo, tmp_path / "known" / name)

    backbone, head = "facebook/dinov2-small", tmp_path / "head.onnx"
    print(hexport("fit", tmp_path / "known", "--backbone", backbone, "-o", head).stdout)
    typical = sorted(calibration_photos.iterdir())[::4]
    on_npu = ["--target", "iq-9075", "--precision", "w8a16", "--calibrate", *typical, "--emulate", "0"]
    for flags, most in [(["--target", "cpu"], None), (on_npu, 3)]:
        photos, names = zip(*[(photo, name) for name in groups for photo in unseen[name][:most]], strict=True)
        right = np.equal(classify(hexport, backbone, head, photos, tmp_path, *flags), names)
        print(f"{flags[1]}: {right.sum()} of {len(right)}", {n: right[np.equal(names, n)].mean() for n in groups})
        assert right.mean() >= 0.85
        assert all(right[np.equal(names, name)].mean() > 0.5 for name in groups)
