"""Pixels from 0 to 255 and from 0 to 1: in a mean and a deviation, and in the arrays that a bundle is given."""

import json

import numpy as np
import pytest
from PIL import Image

import references
from c_api import FAILED, call, handle, sized
from onnx_graphs import compile_f32, graph, node, noise, save

SHAPE = 1, 3, 8, 8
MEAN, STD = np.array([123.675, 116.28, 103.53]), np.array([58.395, 57.12, 57.375])
LEVELS = np.random.default_rng(0).integers(0, 256, SHAPE, np.uint8)


def flags_for(mean, std):
    given = {"--mean": mean, "--std": std}.items()
    return [f"{flag}={','.join(map(str, np.ravel(values)))}" for flag, values in given if values is not None]


def normalized(mean, std):
    return (LEVELS - np.reshape(mean, (-1, 1, 1))) / np.reshape(std, (-1, 1, 1))


@pytest.fixture(scope="module")
def home(hexport, sdk, tmp_path_factory):
    """model.onnx, whose output is its input; that as m.hxp and npu.hxp with ImageNet's statistics; and photo.png."""
    folder = tmp_path_factory.mktemp("pixels")
    model = save(folder, graph([node("Conv", "x w")], {"x": SHAPE}, w=np.eye(3, dtype="f").reshape(3, 3, 1, 1)))
    Image.fromarray(LEVELS[0].transpose(1, 2, 0)).save(folder / "photo.png")
    compile_f32(hexport, model, folder, *flags_for(MEAN, STD))
    flags = "--target", "iq-9075", "--precision", "fp16", "--emulate", 0, *flags_for(MEAN / 255, STD / 255)
    hexport("compile", model, *flags, "-o", folder / "npu.hxp")
    return folder


@pytest.mark.parametrize(
    ("mean", "std", "expected"),
    [
        (MEAN, STD, normalized(MEAN, STD)),
        (MEAN / 255, STD / 255, normalized(MEAN, STD)),
        (127.5, 127.5, normalized(127.5, 127.5)),
        (MEAN, 1, normalized(MEAN, 1)),
        (0, 255, LEVELS / 255),
        (None, 255, LEVELS / 255),
        (0.5, 2, normalized(127.5, 510)),
        (0, 1, LEVELS / 255),
    ],
)
def test_statistics_are_understood_in_either_unit(run_f32, home, mean, std, expected):
    actual = run_f32(home / "model.onnx", home / "photo.png", *flags_for(mean, std))["y"]
    np.testing.assert_allclose(actual, expected, atol=1e-4)


@pytest.mark.parametrize(
    ("mean", "std", "cause"),
    [
        (MEAN, None, "without --std"),
        (MEAN, STD / 255, "mix levels"),
        (MEAN / 255, STD, "mix levels"),
        ([123.675, 0.456, 103.53], STD, "mix levels"),
        (MEAN * 257, STD * 257, "beyond white"),
    ],
)
def test_ambiguous_statistics_are_refused(hexport, home, tmp_path, mean, std, cause):
    assert cause in compile_f32(hexport, home / "model.onnx", tmp_path, *flags_for(mean, std), status=2).stderr


@pytest.mark.parametrize("rescales", [True, False])
def test_a_processors_statistics_may_be_levels(hexport, run_f32, editable_checkpoint, photos, tmp_path, rescales):
    expected = references.pixels(editable_checkpoint, photos / "photo0.png")
    path = editable_checkpoint / "preprocessor_config.json"
    config = json.loads(path.read_text())
    mean, std = ({key: [255 * value for value in config[key]]} for key in ("image_mean", "image_std"))
    path.write_text(json.dumps(config | mean | std | {"do_rescale": rescales}))
    np.testing.assert_allclose(run_f32(editable_checkpoint, photos / "photo0.png")["pixel_values"], expected, atol=0.02)
    path.write_text(json.dumps(config | mean))
    assert f"{path}: a mean of" in compile_f32(hexport, editable_checkpoint, tmp_path, status=1).stderr


@pytest.mark.parametrize(
    "pixels",
    [LEVELS, LEVELS.astype("i8"), LEVELS.astype("f2"), LEVELS * 1.04 - 5, LEVELS // 40, LEVELS.astype("u2") * 257],
    ids=["u8", "i64", "f16", "resized", "dark", "16 bits"],
)
def test_raw_pixels_of_any_type_are_refused(hexport, hx, home, tmp_path, pixels):
    np.save(tmp_path / "x.npy", pixels)
    error = hexport("run", home / "m.hxp", tmp_path / "x.npy", "-o", tmp_path / "out", status=1).stderr
    assert "x.npy holds raw pixels" in error and "from -2.12 to 2.64" in error and not (tmp_path / "out").exists()
    with pytest.raises(hx.Error, match="holds raw pixels"):
        hx.Model(home / "m.hxp").run(pixels)


@pytest.mark.parametrize(
    "command",
    [
        "run npu.hxp x.npz -o out",
        "run npu.hxp x.raw -o out --backend sim",
        "run m.hxp list.txt -o out",
        "verify npu.hxp x.npz --against model.onnx",
        "compile model.onnx --target cpu --mean 0.5 --std 0.5 --calibrate x.npz -o out",
    ],
)
def test_every_command_refuses_raw_pixels(hexport, home, command):
    np.savez(home / "x.npz", x=LEVELS)
    LEVELS.astype("f").tofile(home / "x.raw")
    (home / "list.txt").write_text("x.raw\n")
    assert "holds raw pixels, from" in hexport(*command.split(), cwd=home, status=1).stderr
    assert not (home / "out").exists()


@pytest.mark.parametrize("bundle", ["m.hxp", "npu.hxp"])
def test_the_library_looks_at_a_bound_buffer_in_every_run(home, bundle):
    model = handle("Model", "model_load", bytes(home / bundle), sized("HexportLoadOptions"))
    pixels = normalized(MEAN, STD).astype("f")
    call("model_bind_input", model, b"x", pixels, pixels.nbytes)
    call("model_run", model)
    pixels[:] = LEVELS
    assert "holds raw pixels" in call("model_run", model, status=FAILED)


def test_only_what_preprocessing_cannot_give_is_refused(hx, home, tmp_path):
    def model_with(mean, std):
        hx.compile(home / "model.onnx", tmp_path / "m.hxp", target="cpu", precision="f32", mean=mean, std=std)
        return hx.Model(tmp_path / "m.hxp")

    for model, pixels in [
        (model_with(MEAN, STD), 5 * noise(*SHAPE)),
        (model_with(MEAN, STD), normalized(MEAN, STD)),
        (model_with([0], [1 / 255]), LEVELS),
        (model_with(MEAN, [1]), normalized(MEAN, 1)),
    ]:
        np.testing.assert_allclose(model.run(pixels)["y"], pixels, atol=1e-4)
    with pytest.raises(hx.Error, match="holds raw pixels"):
        model_with(MEAN, [1]).run(LEVELS)
